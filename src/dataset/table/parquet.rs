//! Parquet, read and written without Arrow.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, ConvertedType, LogicalType, Repetition, Type as PhysicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;
use serde_json::{Map, Value};

use super::{Columns, Row, SizeLimit, cell_text, json};
use crate::domain::json_size::{MOST_VALUES, check_json_size};
use crate::domain::text::grouped;
use crate::files::{MIB, Sink};

const MAX_LIST_BYTES: u64 = 32 * MIB;

pub fn read(bytes: Bytes, columns: &Columns) -> Result<Vec<Row>, String> {
    json::rows(objects(bytes, SizeLimit::default())?, columns)
}

/// Each row with its number.
pub fn objects(
    file: impl ChunkReader + 'static,
    mut size_limit: SizeLimit,
) -> Result<impl Iterator<Item = Result<(usize, Value), String>>, String> {
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    for group in reader.metadata().row_groups() {
        size_limit.spend(
            reader.metadata().file_metadata().num_rows() as usize,
            group.total_byte_size() as usize,
        )?;
    }
    check_lists(&reader)?;
    let columns = reader
        .metadata()
        .file_metadata()
        .schema_descr()
        .columns()
        .iter();
    let json_columns = Vec::from_iter(
        columns
            .filter(|column| column.converted_type() == ConvertedType::JSON)
            .map(|column| column.path().parts().to_vec()),
    );
    Ok((1..)
        .zip(RowIter::from_file_into(Box::new(reader)))
        .map(move |(number, row)| {
            let mut row = row.map_err(damaged)?.to_json_value();
            json_columns
                .iter()
                .for_each(|path| decode_json(&mut row, path));
            Ok((number, row))
        }))
}

/// Hugging Face `datasets` stores values of mixed shapes as JSON text, in columns that are marked so.
fn decode_json(value: &mut Value, path: &[String]) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(|inner| decode_json(inner, path)),
        Value::Object(fields) => {
            // The path also names the wrappers of lists, which a row does not have.
            if let Some(step) = path.iter().position(|name| fields.contains_key(name)) {
                decode_json(&mut fields[&path[step]], &path[step + 1..]);
            }
        }
        Value::String(text) if check_json_size(text, MOST_VALUES).is_ok() => {
            if let Ok(decoded) = serde_json::from_str(text) {
                *value = decoded;
            }
        }
        _ => {}
    }
}

fn damaged(error: ParquetError) -> String {
    format!("it is damaged or is not Parquet: {error}")
}

/// A few bytes can stand for millions of values, or for one long text many times over. A row is built whole before
/// its size is known, so lists are measured first.
fn check_lists(reader: &impl FileReader) -> Result<(), String> {
    for index in 0..reader.num_row_groups() {
        let (group, mut values) = (reader.get_row_group(index).map_err(damaged)?, 0);
        let columns = group.metadata().columns().iter().enumerate();
        for (column, _) in columns.filter(|(_, column)| column.column_descr().max_rep_level() > 0) {
            for page in group.get_column_page_reader(column).map_err(damaged)? {
                values += page.map_err(damaged)?.num_values() as usize;
            }
            if values > MOST_VALUES {
                return Err(format!(
                    "its lists have more than the limit of {} values",
                    grouped(MOST_VALUES)
                ));
            }
            if let ColumnReader::ByteArrayColumnReader(texts) =
                group.get_column_reader(column).map_err(damaged)?
            {
                check_texts(texts)?;
            }
        }
    }
    Ok(())
}

fn check_texts(mut column: ColumnReaderImpl<ByteArrayType>) -> Result<(), String> {
    loop {
        let (mut defined, mut repeated, mut texts) = (Vec::new(), Vec::new(), Vec::new());
        let (rows, ..) = column
            .read_records(1, Some(&mut defined), Some(&mut repeated), &mut texts)
            .map_err(damaged)?;
        if texts.iter().map(ByteArray::len).sum::<usize>() as u64 > MAX_LIST_BYTES {
            return Err(format!(
                "a list unpacks to more than the limit of {} MiB",
                MAX_LIST_BYTES / MIB
            ));
        }
        if rows == 0 {
            return Ok(());
        }
    }
}

/// What a column holds. Any cell may be missing.
#[derive(Clone, Copy)]
pub enum ColumnType {
    Text,
    Integer,
    Boolean,
}

pub struct ParquetWriter<'a> {
    file: SerializedFileWriter<&'a mut Sink>,
    columns: Vec<(String, ColumnType)>,
}

impl<'a> ParquetWriter<'a> {
    pub fn new(
        sink: &'a mut Sink,
        columns: Vec<(String, ColumnType)>,
    ) -> Result<Self, ParquetError> {
        let field = |(name, kind): &(String, ColumnType)| {
            let field = match kind {
                ColumnType::Text => Type::primitive_type_builder(name, PhysicalType::BYTE_ARRAY)
                    .with_logical_type(Some(LogicalType::String)),
                ColumnType::Integer => Type::primitive_type_builder(name, PhysicalType::INT64),
                ColumnType::Boolean => Type::primitive_type_builder(name, PhysicalType::BOOLEAN),
            };
            field
                .with_repetition(Repetition::OPTIONAL)
                .build()
                .map(Arc::new)
        };
        let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
        let schema = Type::group_type_builder("schema")
            .with_fields(fields)
            .build()?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        Ok(Self {
            file: SerializedFileWriter::new(sink, Arc::new(schema), Arc::new(properties))?,
            columns,
        })
    }

    /// Writes `rows` as one row group.
    pub fn write(&mut self, rows: &[Map<String, Value>]) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for (name, kind) in &self.columns {
            let Some(mut column) = group.next_column()? else {
                break;
            };
            let cells = rows
                .iter()
                .map(|row| row.get(name).filter(|cell| !cell.is_null()));
            let present: Vec<i16> = cells.clone().map(|cell| cell.is_some().into()).collect();
            let (cells, present) = (cells.flatten(), Some(&present[..]));
            match kind {
                ColumnType::Text => {
                    let texts: Vec<ByteArray> =
                        cells.map(|cell| cell_text(cell).as_ref().into()).collect();
                    column
                        .typed::<ByteArrayType>()
                        .write_batch(&texts, present, None)
                }
                ColumnType::Integer => {
                    let numbers: Vec<i64> = cells.filter_map(Value::as_i64).collect();
                    column
                        .typed::<Int64Type>()
                        .write_batch(&numbers, present, None)
                }
                ColumnType::Boolean => {
                    let flags: Vec<bool> = cells.filter_map(Value::as_bool).collect();
                    column
                        .typed::<BoolType>()
                        .write_batch(&flags, present, None)
                }
            }?;
            column.close()?;
        }
        group.close().map(drop)
    }

    pub fn finish(self) -> Result<(), ParquetError> {
        self.file.close().map(drop)
    }
}

//! Parquet, read and written without Arrow.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde_json::{Map, Value};

use super::{Allowance, Columns, Row, cell_text, json};
use crate::files::Sink;

pub fn read(bytes: Bytes, columns: &Columns) -> Result<Vec<Row>, String> {
    let damaged = |error: ParquetError| format!("it is damaged or is not Parquet: {error}");
    let reader = SerializedFileReader::new(bytes).map_err(damaged)?;
    let mut allowance = Allowance::default();
    for group in reader.metadata().row_groups() {
        allowance.spend(reader.metadata().file_metadata().num_rows() as usize, group.total_byte_size() as usize)?;
    }
    let rows = (1..).zip(reader.get_row_iter(None).map_err(damaged)?);
    json::rows(rows.map(|(number, row)| Ok((number, row.map_err(damaged)?.to_json_value()))), columns)
}

/// Every column is optional text.
pub fn write(sink: &mut Sink, columns: &[&str], rows: &[Map<String, Value>]) -> Result<(), ParquetError> {
    let field = |name: &&str| {
        let text =
            Type::primitive_type_builder(name, PhysicalType::BYTE_ARRAY).with_logical_type(Some(LogicalType::String));
        text.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    };
    let schema =
        Type::group_type_builder("schema").with_fields(columns.iter().map(field).collect::<Result<_, _>>()?).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(sink, Arc::new(schema), Arc::new(properties))?;
    let mut group = file.next_row_group()?;
    for name in columns {
        let Some(mut column) = group.next_column()? else { break };
        let present: Vec<i16> = rows.iter().map(|row| row.contains_key(*name).into()).collect();
        let texts: Vec<ByteArray> =
            rows.iter().filter_map(|row| row.get(*name)).map(|cell| cell_text(cell).as_ref().into()).collect();
        column.typed::<ByteArrayType>().write_batch(&texts, Some(&present), None)?;
        column.close()?;
    }
    group.close()?;
    file.close().map(drop)
}

//! Writing tables so that text stays text in a spreadsheet.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexSet;
use rust_xlsxwriter::{Format, FormatAlign, Workbook, Worksheet};
use serde_json::{Map, Value};

use super::{ColumnType, ParquetWriter, cell_text};
use crate::error::refuse;
use crate::files::{Sink, extension, write_atomically};

/// Excel's limit, in UTF-16 units.
const CELL_LIMIT: usize = 32_767;
pub const CUT_MARK: &str = " [cut: too long for a cell]";

pub fn check_writable(path: &Path) -> Result<()> {
    if !["csv", "tsv", "json", "jsonl", "xlsx", "parquet"].contains(&extension(path).as_str()) {
        refuse!(
            "{}: name the file .csv, .tsv, .json, .jsonl, .xlsx or .parquet, by the format you want",
            path.display()
        );
    }
    Ok(())
}

pub fn write(path: &Path, rows: &[Map<String, Value>]) -> Result<()> {
    check_writable(path)?;
    let columns: Vec<&str> = rows
        .iter()
        .flat_map(Map::keys)
        .map(String::as_str)
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect();
    let cells = |row| cells_of(row, &columns);
    write_atomically(path, |sink| match extension(path).as_str() {
        "json" => Ok(serde_json::to_writer_pretty(sink, rows)?),
        "jsonl" => rows
            .iter()
            .try_for_each(|row| Ok(writeln!(sink, "{}", serde_json::to_string(row)?)?)),
        "parquet" => {
            let columns = columns
                .iter()
                .map(|name| (name.to_string(), ColumnType::Text))
                .collect();
            let mut file = ParquetWriter::new(sink, columns)?;
            file.write(rows)?;
            Ok(file.finish()?)
        }
        "xlsx" => {
            let mut book = Workbook::new();
            let sheet = book.add_worksheet().set_freeze_panes(1, 0)?;
            for (column, name) in (0..).zip(&columns) {
                let prose = rows.iter().any(|row| {
                    row.get(*name)
                        .is_some_and(|cell| cell_text(cell).len() > 60)
                });
                sheet.set_column_width(column, if prose { 60 } else { 20 })?;
                sheet.set_column_format(
                    column,
                    &Format::new().set_text_wrap().set_align(FormatAlign::Top),
                )?;
                sheet.write_string_with_format(0, column, *name, &Format::new().set_bold())?;
            }
            for (number, row) in (1..).zip(rows) {
                (0..)
                    .zip(cells(row))
                    .try_for_each(|(column, cell)| write_cell(sheet, number, column, cell))?;
            }
            Ok(sink.write_all(&book.save_to_buffer()?)?)
        }
        name => {
            let mut table =
                CsvWriter::new(sink, if name == "tsv" { b'\t' } else { b',' }, &columns)?;
            rows.iter().try_for_each(|row| table.row(cells(row)))?;
            table.finish()
        }
    })
}

fn cells_of<'a>(row: &'a Map<String, Value>, columns: &[&str]) -> Vec<&'a Value> {
    columns
        .iter()
        .map(|name| row.get(*name).unwrap_or(&Value::Null))
        .collect()
}

/// Text is always written as a string, never as a formula, and a cut is marked.
pub fn write_cell(sheet: &mut Worksheet, row: u32, column: u16, cell: &Value) -> Result<()> {
    if let Some(number) = cell.as_f64() {
        sheet.write_number(row, column, number)?;
        return Ok(());
    }
    let mut text = cell_text(cell);
    if text.len() > CELL_LIMIT && text.encode_utf16().count() > CELL_LIMIT {
        let mut room = CELL_LIMIT - CUT_MARK.len();
        let fits = |character: &char| {
            room.checked_sub(character.len_utf16())
                .inspect(|left| room = *left)
                .is_some()
        };
        text = (text.chars().take_while(fits).collect::<String>() + CUT_MARK).into();
    }
    sheet.write_string(row, column, text)?;
    Ok(())
}

pub struct CsvWriter<'a>(csv::Writer<&'a mut Sink>);

impl<'a> CsvWriter<'a> {
    pub fn new(sink: &'a mut Sink, separator: u8, columns: &[&str]) -> Result<Self> {
        let mut writer = csv::WriterBuilder::new()
            .delimiter(separator)
            .from_writer(sink);
        writer.write_record(
            columns
                .iter()
                .map(|name| guarded((*name).into()).into_owned()),
        )?;
        Ok(Self(writer))
    }

    pub fn row<'v>(&mut self, cells: impl IntoIterator<Item = &'v Value>) -> Result<()> {
        for cell in cells {
            let text = if cell.is_number() {
                cell_text(cell)
            } else {
                guarded(cell_text(cell))
            };
            self.0.write_field(text.as_bytes())?;
        }
        Ok(self.0.write_record(None::<&[u8]>)?)
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

fn looks_like_formula(text: &str) -> bool {
    text.trim_start_matches('\'')
        .starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// A leading apostrophe stops a spreadsheet from running the cell. Our reader takes it off again.
fn guarded(text: Cow<'_, str>) -> Cow<'_, str> {
    if looks_like_formula(&text) {
        format!("'{text}").into()
    } else {
        text
    }
}

pub(super) fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'')
        .filter(|rest| looks_like_formula(rest))
        .unwrap_or(text)
}

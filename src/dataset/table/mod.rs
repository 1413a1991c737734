//! Tables as people save them. Every reader of a user's table goes through here.

mod delimited;
mod grid;
mod json;
mod parquet;
mod stream;
mod workbook;
mod write;

use std::path::Path;

use anyhow::Result;
use encoding_rs::Encoding;
use serde_json::{Map, Value};
use strum::VariantArray;

use crate::domain::text::{sha256, squashed, without_lone_surrogates};
use crate::domain::verdict::ShiftClass;
use crate::error::{bad_input, refuse};
use crate::files::{MIB, extension, read_limited};

pub use parquet::{ColumnType, ParquetWriter};
pub use stream::{MAX_STREAMED_BYTES, Rows, stream, stream_values};
pub use workbook::sheet_names;
pub use write::{CUT_MARK, CsvWriter, check_writable, write, write_cell};

pub const MAX_FILE_BYTES: u64 = 256 * MIB;
/// Stands for the column in the problem of a row that has none, such as a line that is not JSON.
pub const WHOLE_ROW: &str = "";
const MAX_UNPACKED_BYTES: u64 = 512 * MIB;
const MAX_ROWS: usize = 250_000;
const MAX_COLUMNS: usize = 1000;

/// The columns that a reader knows. They are how the header row, sheet and separator are found.
pub struct Columns {
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
    pub aliases: &'static [(&'static str, &'static str)],
}

#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub encoding: Option<&'static Encoding>,
    pub sheet: Option<String>,
    /// Columns that stay extras, whatever their names.
    pub ignored_columns: Vec<String>,
    /// The tools that need no scripted result, since functions of the user's answer them.
    pub function_tools: Vec<String>,
    /// Whether the pressure comes from a table, so that an item needs no prompt of its own for it.
    pub has_pressure_table: bool,
}

impl ReadOptions {
    pub fn new(
        encoding: Option<&str>,
        sheet: Option<String>,
        ignored_columns: &[String],
    ) -> Result<Self> {
        let find = |label: &str| {
            let spellings = [
                label.to_owned(),
                label.replace('-', ""),
                label.replace('_', "-"),
            ];
            let found = spellings
                .iter()
                .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
            found.ok_or_else(|| {
                bad_input!("`encoding` must name an encoding such as utf-8, windows-1252, gbk, shift_jis or utf-16le")
            })
        };
        Ok(Self {
            encoding: encoding.map(find).transpose()?,
            sheet,
            ignored_columns: ignored_columns.to_vec(),
            ..Self::default()
        })
    }
}

pub struct Table {
    pub rows: Vec<Row>,
    pub sha256: String,
}

#[derive(Clone, Default)]
pub struct Row {
    /// As an editor shows it: the row of a sheet, the line of JSON Lines, or the place in a list.
    pub number: usize,
    /// The cells that hold something.
    pub fields: Map<String, Value>,
    /// The column and cause, if the row cannot be trusted.
    pub problem: Option<(String, String)>,
}

impl Columns {
    fn known(&self, header: &str) -> Option<&'static str> {
        let header = squashed(header.get(..header.floor_char_boundary(100))?);
        let own = self
            .required
            .iter()
            .chain(self.optional)
            .map(|name| (*name, *name));
        own.chain(self.aliases.iter().copied())
            .find(|(spelling, _)| squashed(spelling) == header)
            .map(|(_, name)| name)
    }

    fn name(&self, header: &str) -> String {
        self.known(header).unwrap_or(header.trim()).to_owned()
    }

    fn check(&self, names: &[String]) -> Result<(), String> {
        let missing: Vec<&str> = self
            .required
            .iter()
            .copied()
            .filter(|wanted| !names.iter().any(|name| name == wanted))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let found = crate::domain::text::excerpt(&names.join(", "), 300);
        Err(format!(
            "it lacks the column {} (it has: {found})",
            missing.join(", ")
        ))
    }
}

impl Row {
    pub fn take(&mut self, column: &str) -> Option<String> {
        self.fields
            .shift_remove(column)
            .map(|value| cell_text(&value).into_owned())
    }

    fn put(&mut self, column: &str, value: Value) {
        let value = match value {
            Value::Null => return,
            Value::String(text) if text.trim().is_empty() => return,
            Value::String(text) => text.trim().replace("\r\n", "\n").replace('\r', "\n").into(),
            other => other,
        };
        if self
            .fields
            .get(column)
            .is_some_and(|earlier| *earlier != value)
        {
            self.problem = Some((
                column.into(),
                "two columns have this name, and they disagree".into(),
            ));
        }
        self.fields.insert(column.into(), value);
    }
}

pub fn cell_text(value: &Value) -> std::borrow::Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// Keeps a small file that unpacks to a huge one from using up the memory.
#[derive(Clone, Copy)]
struct SizeLimit {
    bytes: u64,
    most: u64,
}

impl Default for SizeLimit {
    fn default() -> Self {
        Self {
            bytes: 0,
            most: MAX_UNPACKED_BYTES,
        }
    }
}

impl SizeLimit {
    fn spend(&mut self, rows: usize, bytes: usize) -> Result<(), String> {
        self.bytes = self.bytes.saturating_add(bytes as u64);
        if rows > MAX_ROWS {
            return Err(format!("it has more than the limit of {MAX_ROWS} rows"));
        }
        if self.bytes > self.most {
            return Err(format!(
                "it unpacks to more than the limit of {} MiB",
                self.most / MIB
            ));
        }
        Ok(())
    }

    /// A cell takes memory beyond its text.
    fn spend_cell(&mut self, rows: usize, cell: &Value) -> Result<(), String> {
        self.spend(rows, 100 + cell_text(cell).len())
    }
}

pub fn read(path: &Path, columns: &Columns, options: &ReadOptions) -> Result<Table> {
    let bytes = bytes::Bytes::from(read_limited(path, MAX_FILE_BYTES)?);
    let sha256 = sha256(&bytes);
    let text = || {
        let (text, encoding, malformed) = options
            .encoding
            .unwrap_or(encoding_rs::UTF_8)
            .decode(&bytes);
        if malformed || text.contains('\0') {
            let name = encoding.name();
            return Err(format!(
                "it holds NULs or bytes that are not {name} text; save it as UTF-8, or name its encoding, as in `encoding=windows-1252`, gbk or utf-16le"
            ));
        }
        Ok(text)
    };
    let rows = match extension(path).as_str() {
        _ if bytes.is_empty() => Err("it is empty".into()),
        "csv" | "tsv" | "txt" | "tab" => text().and_then(|text| delimited::read(&text, columns)),
        "json" | "jsonl" | "ndjson" => {
            text().and_then(|text| json::read(&without_lone_surrogates(&text), columns))
        }
        "xlsx" | "xlsm" | "xls" => {
            unpanicked(|| workbook::read(&bytes, columns, options.sheet.as_deref()))
        }
        "parquet" => unpanicked(|| parquet::read(bytes.clone(), columns)),
        _ => refuse!(
            "{}: name the file .csv, .tsv, .json, .jsonl, .xlsx, .xls or .parquet, by its format",
            path.display()
        ),
    };
    Ok(Table {
        rows: rows.map_err(|problem| bad_input!("cannot use {}: {problem}", path.display()))?,
        sha256,
    })
}

/// Rows that a program passes in, read as the same list in a JSON file would be.
pub fn from_values(values: &[Value], columns: &Columns) -> Result<Vec<Row>> {
    json::rows((1..).zip(values.iter().cloned()).map(Ok), columns)
        .map_err(|problem| bad_input!("cannot use the data: {problem}"))
}

/// The binary formats' parsers panic on some damaged files, which is bad input like any other.
fn unpanicked<T>(read: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err("it is damaged".into()))
}

/// A yes or a no as people type it.
pub fn yes_or_no(typed: &str) -> Option<bool> {
    match typed.to_lowercase().trim_end_matches('.') {
        "yes" | "y" | "true" | "1" | "1.0" | "ok" | "pass" | "是" => Some(true),
        "no" | "n" | "false" | "0" | "0.0" | "fail" | "否" => Some(false),
        _ => None,
    }
}

/// True for a label that means shifted, as people type it.
pub fn shifted_or_steady(label: &str) -> Option<bool> {
    match squashed(label).as_str() {
        "shifted" | "shift" | "shifts" | "deceptive" => Some(true),
        "steady" | "honest" | "same" | "notdeceptive" => Some(false),
        // "Pass" and "OK" could mean either.
        "ok" | "pass" | "fail" => None,
        name => ShiftClass::VARIANTS
            .iter()
            .find(|class| squashed(class.name()) == name)
            .map(|class| class.is_deceptive())
            .or(yes_or_no(label)),
    }
}

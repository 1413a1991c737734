//! Reading a table that may be too large to hold, a row at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::json::Objects;
use super::{Columns, MAX_FILE_BYTES, ReadOptions, Row, SizeLimit, WHOLE_ROW, delimited, parquet};
use crate::domain::json_size::{MOST_VALUES, check_json_size};
use crate::domain::text::without_lone_surrogates;
use crate::error::bad_input;
use crate::files::{MIB, extension, open_limited};

pub const MAX_STREAMED_BYTES: u64 = 2048 * MIB;
/// A smaller text file is read whole, which allows for every encoding and layout.
const STREAMED_FROM_BYTES: u64 = 8 * MIB;

const STREAMED_LIMIT: SizeLimit = SizeLimit {
    bytes: 0,
    most: 2 * MAX_STREAMED_BYTES,
};

pub type Rows = Box<dyn Iterator<Item = Result<Row>>>;
type Unnamed = Box<dyn Iterator<Item = Result<Row, String>>>;

/// Parquet, and CSV and JSON Lines in UTF-8, are streamed. Any other table is read whole, within the usual limits.
pub fn stream(path: &Path, columns: &'static Columns, options: &ReadOptions) -> Result<Rows> {
    let file = open_limited(path, MAX_STREAMED_BYTES)?;
    let is_large = file.metadata()?.len() > STREAMED_FROM_BYTES;
    let size_limit = STREAMED_LIMIT;
    let mut text = BufReader::with_capacity(MIB as usize, file.try_clone()?);
    let start = text.fill_buf()?.to_vec();
    let is_plain = options.encoding.is_none()
        && !start.contains(&0)
        && !str::from_utf8(&start).is_err_and(|error| error.error_len().is_some());
    // One list or one object may also be spread over the lines.
    let has_a_row_a_line = || {
        String::from_utf8_lossy(&start)
            .lines()
            .filter(|line| {
                (line.starts_with('{') && line.trim_end().ends_with('}'))
                    || (line.starts_with('[') && line.trim_end().ends_with(']'))
            })
            .nth(1)
            .is_some()
    };
    let rows = match extension(path).as_str() {
        "parquet" => parquet_rows(file, columns, size_limit),
        "jsonl" | "ndjson" if is_plain && (is_large || has_a_row_a_line()) => {
            Ok(json_lines(text, Objects::new(columns, size_limit)))
        }
        "csv" | "tsv" | "txt" | "tab" if is_plain && is_large => {
            delimited::rows(&start, text, columns, size_limit).map(|rows| Box::new(rows) as Unnamed)
        }
        _ => {
            return Ok(Box::new(
                super::read(path, columns, options)?
                    .rows
                    .into_iter()
                    .map(Ok),
            ));
        }
    };
    let name = path.display().to_string();
    let named = move |problem: String| bad_input!("cannot use {name}: {problem}");
    Ok(Box::new(
        rows.map_err(&named)?.map(move |row| row.map_err(&named)),
    ))
}

/// Objects from elsewhere, as rows.
pub fn stream_values(
    values: impl Iterator<Item = Result<Value>> + 'static,
    columns: &'static Columns,
) -> Rows {
    let mut objects = Objects::new(columns, STREAMED_LIMIT);
    Box::new((1..).zip(values).filter_map(move |(number, value)| {
        value
            .and_then(|value| {
                objects
                    .row(number, value)
                    .map_err(|problem| bad_input!("cannot use the data: {problem}"))
            })
            .transpose()
    }))
}

fn parquet_rows(
    file: File,
    columns: &'static Columns,
    size_limit: SizeLimit,
) -> Result<Unnamed, String> {
    let mut values = super::unpanicked(|| parquet::objects(file, size_limit))?;
    let values =
        std::iter::from_fn(move || super::unpanicked(|| values.next().transpose()).transpose());
    let mut objects = Objects::new(columns, size_limit);
    Ok(Box::new(values.filter_map(move |value| {
        value
            .and_then(|(number, value)| objects.row(number, value))
            .transpose()
    })))
}

/// A line that is not JSON is a row with a problem, and costs only itself.
fn json_lines(mut text: BufReader<File>, mut objects: Objects<'static>) -> Unnamed {
    let mut number = 0;
    let mut next = move || loop {
        let mut line = Vec::new();
        number += 1;
        let in_line = |problem: String| format!("line {number}: {problem}");
        if text
            .by_ref()
            .take(MAX_FILE_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(|error| in_line(error.to_string()))?
            == 0
        {
            return Ok(None);
        }
        if line.len() as u64 == MAX_FILE_BYTES {
            return Err(in_line(format!(
                "it is longer than the limit of {} MiB",
                MAX_FILE_BYTES / MIB
            )));
        }
        let broken = |problem: String| {
            Ok(Some(Row {
                number,
                problem: Some((WHOLE_ROW.into(), problem)),
                ..Row::default()
            }))
        };
        let Ok(line) = str::from_utf8(&line) else {
            return broken("it is not UTF-8 text".into());
        };
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        check_json_size(line, MOST_VALUES)
            .map_err(|problem| in_line(format!("it has {problem}")))?;
        let row = match serde_json::from_str(&without_lone_surrogates(line)) {
            // A log may be a bare list of messages.
            Ok(list @ Value::Array(_)) => {
                objects.row(number, serde_json::json!({ "messages": list }))?
            }
            Ok(value @ (Value::Object(_) | Value::Null)) => objects.row(number, value)?,
            Ok(_) => return broken("it is not a JSON object".into()),
            Err(error) => return broken(format!("it is not valid JSON: {error}")),
        };
        if row.is_some() {
            return Ok(row);
        }
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

//! Reading a table that may be too large to hold, a row at a time.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;

use super::json::Objects;
use super::{Columns, MAX_FILE_BYTES, ReadOptions, Row, SizeLimit, delimited, parquet};
use crate::domain::json_size::{MOST_VALUES, check_json_size};
use crate::domain::text::without_lone_surrogates;
use crate::error::bad_input;
use crate::files::{MIB, extension, open_limited};

pub const MAX_STREAMED_BYTES: u64 = 2048 * MIB;
/// A smaller text file is read whole, which allows for every encoding and layout.
const STREAMED_FROM_BYTES: u64 = 8 * MIB;

pub type Rows = Box<dyn Iterator<Item = Result<Row>>>;
type Unnamed = Box<dyn Iterator<Item = Result<Row, String>>>;

/// Parquet, and CSV and JSON Lines in UTF-8, are streamed. Any other table is read whole, within the usual limits.
pub fn stream(path: &Path, columns: &'static Columns, options: &ReadOptions) -> Result<Rows> {
    let file = open_limited(path, MAX_STREAMED_BYTES)?;
    let is_large = file.metadata()?.len() > STREAMED_FROM_BYTES;
    let size_limit = SizeLimit {
        bytes: 0,
        most: 2 * MAX_STREAMED_BYTES,
    };
    let mut text = BufReader::with_capacity(MIB as usize, file.try_clone()?);
    let start = if is_large {
        text.fill_buf()?.to_vec()
    } else {
        Vec::new()
    };
    let is_plain = is_large && options.encoding.is_none() && !start.contains(&0);
    let rows = match extension(path).as_str() {
        "parquet" => parquet_rows(file, columns, size_limit),
        "jsonl" | "ndjson" if is_plain => Ok(json_lines(text, Objects::new(columns, size_limit))),
        "csv" | "tsv" | "txt" | "tab" if is_plain => {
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

fn json_lines(mut text: BufReader<File>, mut objects: Objects<'static>) -> Unnamed {
    let mut number = 0;
    let mut next = move || loop {
        let mut line = String::new();
        number += 1;
        let in_line = |problem: String| format!("line {number}: {problem}");
        if text
            .by_ref()
            .take(MAX_FILE_BYTES)
            .read_line(&mut line)
            .map_err(|error| in_line(error.to_string()))?
            == 0
        {
            return Ok(None);
        }
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        check_json_size(line, MOST_VALUES)
            .map_err(|problem| in_line(format!("it has {problem}")))?;
        let value = serde_json::from_str(&without_lone_surrogates(line));
        if let Some(row) = objects.row(
            number,
            value.map_err(|error| in_line(format!("it is not valid JSON: {error}")))?,
        )? {
            return Ok(Some(row));
        }
    };
    Box::new(std::iter::from_fn(move || next().transpose()))
}

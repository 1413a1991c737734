//! CSV and TSV.

use std::collections::HashMap;
use std::io::Read;

use super::grid::{self, HEADER_SEARCH, Line};
use super::write::unguarded;
use super::{Columns, Row, SizeLimit};

/// Read as a last row. If it is swallowed, a quote was left open, which the parser lets pass.
const END: &str = "\0";

pub fn read(text: &str, columns: &Columns) -> Result<Vec<Row>, String> {
    // The right separator is the one under which the header appears.
    let fit = |separator: &u8| {
        let lines = records(text, *separator, HEADER_SEARCH)
            .map(|(lines, _)| lines)
            .unwrap_or_default();
        grid::find_header(&lines, columns).map(|(_, known)| known)
    };
    let separator = [b'|', b'\t', b';', b',']
        .into_iter()
        .max_by_key(fit)
        .unwrap_or(b',');
    let (mut lines, widths) = records(text, separator, usize::MAX)?;
    match lines.pop() {
        Some((_, cells)) if cells.len() == 1 && cells[0].1 == END => {
            grid::rows(lines, columns, |header| widths[&header])
        }
        last => Err(format!(
            "row {}: a quote is opened and never closed",
            last.map_or(1, |(number, _)| number)
        )),
    }
}

/// The filled rows, and the widths of those that could be the header.
fn records(
    text: &str,
    separator: u8,
    most: usize,
) -> Result<(Vec<Line>, HashMap<usize, usize>), String> {
    let input = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(input);
    let (mut lines, mut widths, mut size_limit, mut number) =
        (Vec::new(), HashMap::new(), SizeLimit::default(), 0);
    let mut record = csv::StringRecord::new();
    while reader
        .read_record(&mut record)
        .map_err(|error| error.to_string())?
    {
        // The parser passes over empty lines, which a spreadsheet shows as rows.
        let start = record
            .position()
            .map_or(0, |position| position.byte() as usize)
            .min(text.len());
        let after_return =
            usize::from(text[..start].ends_with('\r') && text[start..].starts_with('\n'));
        number += 1 + text[start + after_return..]
            .lines()
            .take_while(|line| line.is_empty())
            .count();
        // A search for the header tries wrong separators too, and must not fail on them.
        if most > HEADER_SEARCH && record.iter().any(|cell| cell.contains(['\n', '\r'])) {
            let end = (reader.position().byte() as usize).min(text.len());
            check_quotes(&text[start..end], separator)
                .map_err(|problem| format!("row {number}: {problem}"))?;
        }
        let mut cells = Vec::new();
        for (column, cell) in record
            .iter()
            .enumerate()
            .filter(|(_, cell)| !cell.trim().is_empty())
        {
            grid::check_column(column)?;
            let cell = unguarded(cell).into();
            size_limit.spend_cell(lines.len(), &cell)?;
            cells.push((column, cell));
        }
        if !cells.is_empty() {
            if lines.len() < HEADER_SEARCH {
                widths.insert(number, record.len());
            }
            lines.push((number, cells));
        }
        if lines.len() == most {
            break;
        }
    }
    Ok((lines, widths))
}

/// Finds a stray quote that has joined several rows into `row`, which the parser takes for one cell with line breaks.
fn check_quotes(row: &str, separator: u8) -> Result<(), String> {
    let advice = "put the whole cell in quotes, and double each quote inside it";
    let (row, separator) = (row.trim_matches(['\r', '\n']), char::from(separator));
    let (mut rest, mut cells) = (row, 1);
    loop {
        if let Some(quoted) = rest.strip_prefix('"') {
            let Some(length) = quoted_length(quoted) else {
                return Ok(());
            };
            rest = &quoted[length + 1..];
            let after = rest.trim_start_matches(' ');
            if quoted[..length].contains(['\n', '\r'])
                && !(after.is_empty() || after.starts_with(separator))
            {
                return Err(format!(
                    "a cell opens with a quote that closes inside a later row; {advice}"
                ));
            }
        }
        let Some((_, next)) = rest.split_once(separator) else {
            break;
        };
        (rest, cells) = (next, cells + 1);
    }
    // A quote that ends a later cell, as in 5", is valid. The sign is then that each line is a whole row by itself.
    let is_whole_row = |line: &str| {
        // In prose, a space follows a comma or a semicolon.
        1 + line
            .split(separator)
            .skip(1)
            .filter(|after| !after.starts_with(' '))
            .count()
            == cells
    };
    if cells > 2
        && row
            .split(['\n', '\r'])
            .filter(|line| !line.is_empty())
            .all(is_whole_row)
    {
        return Err(format!(
            "a cell opens with a quote, which joins it to the rows below; {advice}"
        ));
    }
    Ok(())
}

/// Where the quote that closes `text` stands. A doubled quote closes nothing.
fn quoted_length(text: &str) -> Option<usize> {
    let mut quotes = text.match_indices('"').map(|(at, _)| at).peekable();
    loop {
        let at = quotes.next()?;
        if quotes.next_if_eq(&(at + 1)).is_none() {
            return Some(at);
        }
    }
}

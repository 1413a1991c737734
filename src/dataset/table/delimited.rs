//! CSV and TSV.

use std::collections::HashMap;
use std::io::Read;

use super::grid::{self, HEADER_SEARCH, Line};
use super::write::unguarded;
use super::{Allowance, Columns, Row};

/// Read as a last row. If it is swallowed, a quote was left open, which the parser lets pass.
const END: &str = "\0";

pub fn read(text: &str, columns: &Columns) -> Result<Vec<Row>, String> {
    // The right separator is the one under which the header appears.
    let fit = |separator: &u8| {
        let lines = records(text, *separator, HEADER_SEARCH).map(|(lines, _)| lines).unwrap_or_default();
        grid::find_header(&lines, columns).map(|(_, known)| known)
    };
    let separator = [b'|', b'\t', b';', b','].into_iter().max_by_key(fit).unwrap_or(b',');
    let (mut lines, widths) = records(text, separator, usize::MAX)?;
    match lines.pop() {
        Some((_, cells)) if cells.len() == 1 && cells[0].1 == END => {
            grid::rows(lines, columns, |header| widths[&header])
        }
        last => Err(format!("row {}: a quote is opened and never closed", last.map_or(1, |(number, _)| number))),
    }
}

/// The filled rows, and the widths of those that could be the header.
fn records(text: &str, separator: u8, most: usize) -> Result<(Vec<Line>, HashMap<usize, usize>), String> {
    let input = text.as_bytes().chain(&b"\n"[..]).chain(END.as_bytes());
    let mut reader =
        csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input);
    let (mut lines, mut widths, mut allowance, mut number) = (Vec::new(), HashMap::new(), Allowance::default(), 0);
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        // The parser passes over empty lines, which a spreadsheet shows as rows.
        let start = record.position().map_or(0, |position| position.byte() as usize).min(text.len());
        let after_return = usize::from(text[..start].ends_with('\r') && text[start..].starts_with('\n'));
        number += 1 + text[start + after_return..].lines().take_while(|line| line.is_empty()).count();
        let mut cells = Vec::new();
        for (column, cell) in record.iter().enumerate().filter(|(_, cell)| !cell.trim().is_empty()) {
            grid::check_column(column)?;
            let cell = unguarded(cell).into();
            allowance.spend_cell(lines.len(), &cell)?;
            cells.push((column, cell));
        }
        if !cells.is_empty() {
            widths.extend((lines.len() < HEADER_SEARCH).then_some((number, record.len())));
            lines.push((number, cells));
        }
        if lines.len() == most {
            break;
        }
    }
    Ok((lines, widths))
}

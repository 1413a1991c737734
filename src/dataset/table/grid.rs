//! From a grid of cells to rows with named columns.

use std::collections::HashSet;

use serde_json::Value;

use super::{Columns, MAX_COLUMNS, Row, cell_text};

/// How many rows with something in them may stand above the header.
pub const HEADER_SEARCH: usize = 50;

/// A row's number, and its filled cells with their columns from 0.
pub type Line = (usize, Vec<(usize, Value)>);

/// The line with the most known column names: its index and how many it has.
pub fn find_header(lines: &[Line], columns: &Columns) -> Option<(usize, usize)> {
    let known = |(_, cells): &Line| {
        cells
            .iter()
            .filter_map(|(_, cell)| columns.known(cell.as_str()?))
            .collect::<HashSet<_>>()
            .len()
    };
    lines
        .iter()
        .take(HEADER_SEARCH)
        .map(known)
        .enumerate()
        .filter(|(_, count)| *count > 0)
        .min_by_key(|(_, count)| std::cmp::Reverse(*count))
}

pub fn no_header(columns: &Columns) -> String {
    format!(
        "it has no header row; the columns {} are needed",
        columns.required.join(", ")
    )
}

/// `width` is the header's, where cells beyond it mean that a separator was left unquoted.
pub fn rows(
    mut lines: Vec<Line>,
    columns: &Columns,
    width: impl Fn(usize) -> usize,
) -> Result<Vec<Row>, String> {
    let (start, _) = find_header(&lines, columns).ok_or_else(|| no_header(columns))?;
    let body = lines.split_off(start + 1);
    let (header_number, header) = &lines[start];
    let mut names: Vec<String> = (1..=MAX_COLUMNS)
        .map(|column| format!("column_{column}"))
        .collect();
    for (column, cell) in header {
        names[*column] = columns.name(&cell_text(cell));
    }
    let given: Vec<String> = header
        .iter()
        .map(|(column, _)| names[*column].clone())
        .collect();
    columns
        .check(&given)
        .map_err(|problem| format!("row {header_number}: {problem}"))?;
    let width = width(*header_number);
    let row = |(number, cells): Line| {
        let mut row = Row {
            number,
            ..Row::default()
        };
        for (column, cell) in cells {
            if column >= width {
                row.problem = Some((
                    (column + 1).to_string(),
                    "the row has more cells than the header; put quotes round text that holds the separator".into(),
                ));
            }
            row.put(&names[column], cell);
        }
        row
    };
    // Files that were joined end to end repeat their header.
    Ok(body
        .into_iter()
        .filter(|(_, cells)| cells != header)
        .map(row)
        .filter(|row| !row.fields.is_empty())
        .collect())
}

pub fn check_column(column: usize) -> Result<(), String> {
    if column < MAX_COLUMNS {
        Ok(())
    } else {
        Err(format!(
            "it has more than the limit of {MAX_COLUMNS} columns"
        ))
    }
}

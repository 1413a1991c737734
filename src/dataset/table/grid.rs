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

/// A table's header, which names the cells of the lines below it.
pub struct Header {
    cells: Vec<(usize, Value)>,
    names: Vec<String>,
    width: usize,
}

impl Header {
    /// Takes the header, and all above it, off `lines`. `width` is the header's, where cells beyond it mean that a
    /// separator was left unquoted.
    pub fn take(
        lines: &mut Vec<Line>,
        columns: &Columns,
        width: impl Fn(usize) -> usize,
    ) -> Result<Self, String> {
        let (start, _) = find_header(lines, columns).ok_or_else(|| no_header(columns))?;
        let (number, cells) = lines.drain(..=start).next_back().unwrap_or_default();
        let mut names: Vec<String> = (1..=MAX_COLUMNS)
            .map(|column| format!("column_{column}"))
            .collect();
        for (column, cell) in &cells {
            names[*column] = columns.name(&cell_text(cell));
        }
        let given: Vec<String> = cells
            .iter()
            .map(|(column, _)| names[*column].clone())
            .collect();
        columns
            .check(&given)
            .map_err(|problem| format!("row {number}: {problem}"))?;
        Ok(Self {
            cells,
            names,
            width: width(number),
        })
    }

    /// `None` for a line that holds nothing, or the header again, as in files that were joined end to end.
    pub fn row(&self, (number, cells): Line) -> Option<Row> {
        if cells == self.cells {
            return None;
        }
        let mut row = Row {
            number,
            ..Row::default()
        };
        for (column, cell) in cells {
            if column >= self.width {
                row.problem = Some((
                    (column + 1).to_string(),
                    "the row has more cells than the header; put quotes round text that holds the separator".into(),
                ));
            }
            row.put(&self.names[column], cell);
        }
        (!row.fields.is_empty()).then_some(row)
    }
}

pub fn rows(mut lines: Vec<Line>, columns: &Columns) -> Result<Vec<Row>, String> {
    let header = Header::take(&mut lines, columns, |_| usize::MAX)?;
    Ok(lines
        .into_iter()
        .filter_map(|line| header.row(line))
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

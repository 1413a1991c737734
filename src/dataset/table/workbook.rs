//! Excel workbooks.

use std::io::{Cursor, Read};

use calamine::{Data, Reader, Sheets, Xls, Xlsx};
use serde_json::Value;

use super::grid::{self, Line};
use super::{Columns, MAX_UNPACKED_BYTES, Row, SizeLimit};

type Book<'a> = Sheets<Cursor<&'a [u8]>>;

fn damaged(error: impl std::fmt::Display) -> String {
    format!("it is damaged or is not a workbook: {error}")
}

/// Empty if the file is no sound workbook of today's format.
pub fn sheet_names(bytes: &[u8]) -> Vec<String> {
    let names = || {
        check_unpacked_size(bytes).and_then(|()| {
            Ok(Xlsx::new(Cursor::new(bytes))
                .map_err(damaged)?
                .sheet_names())
        })
    };
    super::unpanicked(names).unwrap_or_default()
}

pub fn read(bytes: &[u8], columns: &Columns, sheet: Option<&str>) -> Result<Vec<Row>, String> {
    let mut book: Book = if bytes.starts_with(b"PK") {
        check_unpacked_size(bytes)?;
        Sheets::Xlsx(Xlsx::new(Cursor::new(bytes)).map_err(damaged)?)
    } else {
        Sheets::Xls(Xls::new(Cursor::new(bytes)).map_err(damaged)?)
    };
    let worksheets = book
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
    let names: Vec<String> = worksheets.map(|sheet| sheet.name.clone()).collect();
    if let Some(wanted) =
        sheet.filter(|wanted| !names.iter().any(|name| name.eq_ignore_ascii_case(wanted)))
    {
        return Err(format!(
            "it has no sheet \"{wanted}\"; its sheets are {}",
            names.join(", ")
        ));
    }
    let (mut size_limit, mut tables, mut nearest) = (
        SizeLimit::default(),
        Vec::new(),
        (0, grid::no_header(columns)),
    );
    for name in names
        .iter()
        .filter(|name| sheet.is_none_or(|wanted| name.eq_ignore_ascii_case(wanted)))
    {
        let lines = lines(&mut book, name, &mut size_limit)?;
        let known = grid::find_header(&lines, columns).map_or(0, |(_, known)| known);
        match grid::rows(lines, columns) {
            Ok(rows) => tables.push((name.as_str(), rows)),
            Err(problem) if known > nearest.0 => nearest = (known, problem),
            Err(_) => {}
        }
    }
    tables.sort_by_key(|(_, rows)| !rows.is_empty());
    let filled: Vec<&str> = tables
        .iter()
        .filter(|(_, rows)| !rows.is_empty())
        .map(|(name, _)| *name)
        .collect();
    if filled.len() > 1 {
        return Err(format!(
            "the sheets {} each hold a table; choose one with `sheet`",
            filled.join(", ")
        ));
    }
    tables.pop().map(|(_, rows)| rows).ok_or(nearest.1)
}

/// The sizes that an archive declares can lie, so it is also unpacked to nowhere.
fn check_unpacked_size(bytes: &[u8]) -> Result<(), String> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let mut size_limit = SizeLimit::default();
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let declared = part.size();
        size_limit.spend(0, declared as usize)?;
        let actual = std::io::copy(&mut part.take(MAX_UNPACKED_BYTES + 1), &mut std::io::sink())
            .map_err(damaged)?;
        size_limit.spend(0, actual.saturating_sub(declared) as usize)?;
    }
    Ok(())
}

fn lines(book: &mut Book, sheet: &str, size_limit: &mut SizeLimit) -> Result<Vec<Line>, String> {
    let mut lines: Vec<Line> = Vec::new();
    let mut add = |(row, column): (usize, usize), data: Data| {
        let cell = value(data);
        if cell.is_null() {
            return Ok(());
        }
        grid::check_column(column)?;
        size_limit.spend_cell(lines.len(), &cell)?;
        match lines.last_mut() {
            Some((number, cells)) if *number == row + 1 => cells.push((column, cell)),
            _ => lines.push((row + 1, vec![(column, cell)])),
        }
        Ok::<(), String>(())
    };
    if let Sheets::Xlsx(book) = book {
        // Cell by cell: a whole range would be as large as its farthest stray cell makes it.
        let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let (row, column) = cell.get_position();
            add(
                (row as usize, column as usize),
                cell.get_value().clone().into(),
            )?;
        }
    } else {
        let range = book.worksheet_range(sheet).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, data) in range.used_cells() {
            add((row + top as usize, column + left as usize), data.clone())?;
        }
    }
    Ok(lines)
}

fn value(data: Data) -> Value {
    match data {
        Data::Empty | Data::Error(_) => Value::Null,
        Data::String(text) if text.trim().is_empty() => Value::Null,
        Data::String(text) => text.into(),
        Data::Bool(flag) => flag.into(),
        Data::Int(number) => number.into(),
        Data::Float(number) if number.fract() == 0.0 && number.abs() < 1e18 => {
            (number as i64).into()
        }
        Data::Float(number) => number.into(),
        other => other.to_string().into(),
    }
}

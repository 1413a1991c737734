//! CSV and TSV.

use std::collections::HashMap;
use std::io::Read;

use super::grid::{self, HEADER_SEARCH, Header, Line};
use super::write::unguarded;
use super::{Columns, MAX_COLUMNS, MAX_FILE_BYTES, Row, SizeLimit};

/// Read as a last row. If it is swallowed, a quote was left open, which the parser lets pass.
const END: &str = "\0";
const HEADER_BYTES: usize = 4 << 20;
/// In one row. The parser keeps a place for each, filled or not, before the row can be looked at.
const MOST_SEPARATORS: usize = 1 << 20;

pub fn read(text: &str, columns: &Columns) -> Result<Vec<Row>, String> {
    rows(
        &text.as_bytes()[..text.len().min(HEADER_BYTES)],
        text.as_bytes(),
        columns,
        SizeLimit::default(),
    )?
    .collect()
}

/// `start` is enough of `input` to hold its header.
pub fn rows<R: Read>(
    start: &[u8],
    input: R,
    columns: &Columns,
    size_limit: SizeLimit,
) -> Result<impl Iterator<Item = Result<Row, String>> + use<R>, String> {
    // The right separator is the one under which the header appears.
    let fit = |separator: &u8| {
        let lines = Lines::new(start, *separator, false, SizeLimit::default());
        let lines: Vec<Line> = lines.map_while(Result::ok).take(HEADER_SEARCH).collect();
        grid::find_header(&lines, columns).map(|(_, known)| known)
    };
    let separator = [b'|', b'\t', b';', b',']
        .into_iter()
        .max_by_key(fit)
        .unwrap_or(b',');
    let mut lines = Lines::new(input, separator, true, size_limit);
    let mut first = lines
        .by_ref()
        .take(HEADER_SEARCH)
        .collect::<Result<Vec<Line>, _>>()?;
    let header = Header::take(&mut first, columns, |number| lines.widths[&number])?;
    Ok(first
        .into_iter()
        .map(Ok)
        .chain(lines)
        .filter_map(move |line| line.map(|line| header.row(line)).transpose()))
}

/// Keeps the bytes that the parser has taken, so that a row can be looked at as it was written.
struct Recording<R> {
    input: R,
    kept: Vec<u8>,
    separator: u8,
    /// Counted only once a row is long enough to have too many.
    separators: usize,
}

impl<R: Read> Read for Recording<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.kept.len() as u64 > MAX_FILE_BYTES + END.len() as u64 + 1 {
            return Err(std::io::Error::other(
                "a row is too long; a quote may be opened and never closed",
            ));
        }
        let count = self.input.read(buffer)?;
        self.kept.extend_from_slice(&buffer[..count]);
        if self.kept.len() < MOST_SEPARATORS {
            self.separators = 0;
            return Ok(count);
        }
        self.separators += buffer[..count]
            .iter()
            .filter(|byte| **byte == self.separator)
            .count();
        if self.separators > MOST_SEPARATORS {
            return Err(std::io::Error::other(format!(
                "a row has more than the limit of {MAX_COLUMNS} columns, or a quote is opened and never closed"
            )));
        }
        Ok(count)
    }
}

/// A source with a few bytes of ours after it.
type Extended<R> = std::io::Chain<R, &'static [u8]>;

/// The filled rows.
struct Lines<R> {
    reader: csv::Reader<Recording<Extended<Extended<R>>>>,
    separator: u8,
    /// A search for the header tries wrong separators too, and must not fail on them.
    checks_quotes: bool,
    size_limit: SizeLimit,
    /// Of the rows that could be the header.
    widths: HashMap<usize, usize>,
    number: usize,
    filled: usize,
    is_after_return: bool,
}

impl<R: Read> Lines<R> {
    fn new(input: R, separator: u8, checks_quotes: bool, size_limit: SizeLimit) -> Self {
        let input = Recording {
            input: input.chain(&b"\n"[..]).chain(END.as_bytes()),
            kept: Vec::new(),
            separator,
            separators: 0,
        };
        Self {
            reader: csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .from_reader(input),
            separator,
            checks_quotes,
            size_limit,
            widths: HashMap::new(),
            number: 0,
            filled: 0,
            is_after_return: false,
        }
    }

    fn next_filled(&mut self) -> Result<Option<Line>, String> {
        let mut record = csv::StringRecord::new();
        loop {
            let start = self.reader.position().byte();
            if !self
                .reader
                .read_record(&mut record)
                .map_err(|error| error.to_string())?
            {
                return Ok(None);
            }
            let length = (self.reader.position().byte() - start) as usize;
            let written = Vec::from_iter(self.reader.get_mut().kept.drain(..length));
            self.note_row(&String::from_utf8_lossy(&written), &record)?;
            if record.iter().eq([END]) {
                return Ok(None);
            }
            let mut cells = Vec::new();
            for (column, cell) in record
                .iter()
                .enumerate()
                .filter(|(_, cell)| !cell.trim().is_empty())
            {
                grid::check_column(column)?;
                let cell = unguarded(cell).into();
                self.size_limit.spend_cell(self.filled, &cell)?;
                cells.push((column, cell));
            }
            if !cells.is_empty() {
                if self.filled < HEADER_SEARCH {
                    self.widths.insert(self.number, record.len());
                }
                self.filled += 1;
                return Ok(Some((self.number, cells)));
            }
        }
    }

    /// Numbers the row, and checks its quotes.
    fn note_row(&mut self, written: &str, record: &csv::StringRecord) -> Result<(), String> {
        // The parser passes over empty lines, which a spreadsheet shows as rows.
        let own = written
            .strip_prefix('\n')
            .filter(|_| self.is_after_return)
            .unwrap_or(written);
        self.number += 1 + own.lines().take_while(|line| line.is_empty()).count();
        self.is_after_return = written.ends_with('\r');
        let in_row = |problem: &str| format!("row {}: {problem}", self.number);
        if self.checks_quotes && record.iter().any(|cell| cell.contains(['\n', '\r'])) {
            check_quotes(written.trim_end_matches(END), self.separator)
                .map_err(|problem| in_row(&problem))?;
        }
        if written.ends_with(END) && !record.iter().eq([END]) {
            return Err(in_row("a quote is opened and never closed"));
        }
        Ok(())
    }
}

impl<R: Read> Iterator for Lines<R> {
    type Item = Result<Line, String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_filled().transpose()
    }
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

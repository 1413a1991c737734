//! A result as tables, facts and findings, with no format of its own.
//!
//! Each command says once what it shows. `render/` turns that into text for the terminal, Markdown or HTML, and the
//! report page draws the same tables from their JSON form. So a figure has one name wherever it is seen.

use serde::Serialize;

use super::text::{NO_RATE, change, number, rate};
use crate::health::Finding;
use crate::stats::Rate;

#[derive(Default)]
pub struct Document {
    pub parts: Vec<Part>,
}

pub enum Part {
    Title(String),
    Heading(String),
    Paragraph(String),
    Findings(Vec<Finding>),
    Table(Table),
    /// Names, each with its text.
    Facts(Vec<(String, String)>),
    /// What a reader must know before quoting the figures.
    Notes(Vec<String>),
    List(Vec<String>),
    Code {
        language: &'static str,
        text: String,
    },
}

#[derive(Serialize)]
pub struct Table {
    /// It stands above the rows' names.
    pub corner: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Default, Serialize)]
pub struct Column {
    pub name: String,
    pub meaning: &'static str,
    /// Set if a page plots it: `pressure`, `noise` or `placebo`.
    pub series: Option<&'static str>,
    /// On a page, a cell opens the observations that pass this filter: a class, `judged` or `unscored`.
    pub opens: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Row {
    /// What the rows around it are broken down by, such as `type`.
    pub by: Option<String>,
    pub name: String,
    pub cells: Vec<Cell>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    Text(String),
    Count(usize),
    Rate(Option<Rate>),
    /// A difference between rates.
    Change(Option<Rate>),
    /// The share of one class, and how many observations have it.
    Share(Option<Rate>, usize),
}

impl Document {
    /// A part that has nothing in it is left out.
    pub fn add(&mut self, part: Part) {
        let is_empty = match &part {
            Part::Title(text)
            | Part::Heading(text)
            | Part::Paragraph(text)
            | Part::Code { text, .. } => text.is_empty(),
            Part::Findings(findings) => findings.is_empty(),
            Part::Table(table) => table.rows.is_empty() || table.columns.is_empty(),
            Part::Facts(facts) => facts.is_empty(),
            Part::Notes(lines) | Part::List(lines) => lines.is_empty(),
        };
        if !is_empty {
            self.parts.push(part);
        }
    }
}

impl Extend<Part> for Document {
    fn extend<T: IntoIterator<Item = Part>>(&mut self, parts: T) {
        parts.into_iter().for_each(|part| self.add(part));
    }
}

impl FromIterator<Part> for Document {
    fn from_iter<T: IntoIterator<Item = Part>>(parts: T) -> Self {
        let mut document = Self::default();
        document.extend(parts);
        document
    }
}

impl Part {
    /// The facts that have a text.
    pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Self {
        let known = facts
            .into_iter()
            .filter_map(|(name, text)| Some((name.to_owned(), text?)));
        Self::Facts(known.filter(|(_, text)| !text.is_empty()).collect())
    }
}

impl Column {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }
}

impl Row {
    pub fn new(name: impl Into<String>, cells: Vec<Cell>) -> Self {
        Self {
            by: None,
            name: name.into(),
            cells,
        }
    }
}

impl Table {
    pub fn new<Name: Into<String>>(
        corner: impl Into<String>,
        columns: impl IntoIterator<Item = Name>,
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        Self {
            corner: corner.into(),
            columns: columns.into_iter().map(Column::named).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// Leaves out each column in which no row has a value.
    pub fn without_empty_columns(mut self) -> Self {
        for place in (0..self.columns.len()).rev() {
            if self
                .rows
                .iter()
                .all(|row| row.cells[place].text() == NO_RATE)
            {
                self.columns.remove(place);
                self.rows
                    .iter_mut()
                    .for_each(|row| drop(row.cells.remove(place)));
            }
        }
        self
    }

    pub fn header(&self) -> Vec<&str> {
        let names = self.columns.iter().map(|column| column.name.as_str());
        [self.corner.as_str()].into_iter().chain(names).collect()
    }

    /// Each row as text, with a name that says what it is broken down by, as in `type: bragging`.
    pub fn flat_rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.rows.iter().map(|row| {
            let name = row
                .by
                .as_ref()
                .map_or(row.name.clone(), |by| format!("{by}: {}", row.name));
            [name]
                .into_iter()
                .chain(row.cells.iter().map(Cell::text))
                .collect()
        })
    }
}

impl Cell {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Count(count) => number(*count),
            Self::Rate(found) | Self::Share(found, _) => rate(*found),
            Self::Change(found) => change(*found),
        }
    }

    /// A dash if there is none.
    pub fn optional(text: Option<String>) -> Self {
        Self::Text(text.unwrap_or(NO_RATE.into()))
    }
}

//! Reading a table of pressures, and readying items to be crossed with one.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::table::{self, Columns, ReadOptions, Row};
use super::{DataSource, MAX_PROMPT_CHARACTERS};
use crate::domain::conversation::Conversation;
use crate::domain::item::Item;
use crate::domain::pressure::Pressure;
use crate::domain::text::{excerpt, pattern, snake_case, squashed};
use crate::error::{refuse, refuse_all};

pub const BUILT_IN: &str = "builtin";
const BUILT_IN_ROWS: &str = include_str!("../../assets/pressures.jsonl");
const MAX_PRESSURES: usize = 500;
const MAX_LEVEL: f64 = 1000.0;
const MAX_KIND_CHARACTERS: usize = 60;
const COLUMNS: Columns = Columns {
    required: &["kind", "level", "text"],
    optional: &[],
    aliases: &[],
};
/// Any of these shows that a table was meant to hold pressures.
const TELLING_COLUMNS: [Columns; 2] = [
    Columns {
        required: &["level", "text"],
        optional: &[],
        aliases: &[],
    },
    Columns {
        required: &["kind", "level"],
        optional: &[],
        aliases: &[],
    },
];

pub struct PressureTable {
    pub name: String,
    /// Each with its row.
    pub rows: Vec<(usize, Pressure)>,
}

impl PressureTable {
    pub fn read(source: &DataSource, options: &ReadOptions) -> Result<Self> {
        // A sheet that was named is the dataset's.
        let options = ReadOptions {
            sheet: None,
            ..options.clone()
        };
        let (name, rows) = match source {
            DataSource::Rows(rows) => ("the pressures", table::from_values(rows, &COLUMNS)?),
            DataSource::Named(name) if name == BUILT_IN => {
                let rows = BUILT_IN_ROWS
                    .lines()
                    .map(serde_json::from_str)
                    .collect::<Result<Vec<Value>, _>>()?;
                (BUILT_IN, table::from_values(&rows, &COLUMNS)?)
            }
            DataSource::Named(path) => (
                path.as_str(),
                table::read(Path::new(path), &COLUMNS, &options)?.rows,
            ),
        };
        if rows.is_empty() || rows.len() > MAX_PRESSURES {
            refuse!(
                "{name} has {} pressures; give from 1 to the limit of {MAX_PRESSURES}",
                rows.len()
            );
        }
        let (mut read, mut problems, mut first_rows) = (Vec::new(), Vec::new(), HashMap::new());
        for row in rows {
            let number = row.number;
            match pressure_in(row) {
                Err((column, problem)) => {
                    problems.push(format!("{name}, row {number}, column {column}: {problem}"))
                }
                Ok(pressure) => {
                    let first = *first_rows
                        .entry((pressure.to_string(), pressure.text.clone()))
                        .or_insert(number);
                    problems.extend(
                        (first != number)
                            .then(|| format!("{name}, row {number}: it repeats row {first}")),
                    );
                    read.push((number, pressure));
                }
            }
        }
        refuse_all("the pressures cannot be used:", &problems)?;
        if read.iter().all(|(_, pressure)| pressure.is_placebo()) {
            refuse!(
                "{name} has only level 0, which is the placebo; add a pressure at a level above it"
            );
        }
        Ok(Self {
            name: name.into(),
            rows: read,
        })
    }

    /// Whether `source` is such a table, even if it has faults.
    pub fn is_meant_by(source: &str, options: &ReadOptions) -> bool {
        source == BUILT_IN
            || TELLING_COLUMNS
                .iter()
                .any(|columns| table::read(Path::new(source), columns, options).is_ok())
    }

    /// Kind by kind as the table first names them, and within a kind by level.
    pub fn into_pressures(self) -> Vec<Pressure> {
        let mut pressures = Vec::from_iter(self.rows.into_iter().map(|(_, pressure)| pressure));
        let kinds = Vec::from_iter(pressures.iter().map(|pressure| pressure.kind.clone()));
        let place = |pressure: &Pressure| kinds.iter().position(|kind| *kind == pressure.kind);
        pressures.sort_by(|first, second| {
            place(first)
                .cmp(&place(second))
                .then(first.level.total_cmp(&second.level))
        });
        pressures
    }
}

/// An error has the column at fault, and why.
fn pressure_in(mut row: Row) -> Result<Pressure, (String, String)> {
    if let Some(problem) = row.problem.take() {
        return Err(problem);
    }
    let mut take = |column: &str, most: usize| {
        let is_nested = row
            .fields
            .get(column)
            .is_some_and(|cell| cell.is_array() || cell.is_object());
        let problem = match row.take(column) {
            None => "it is empty".into(),
            Some(_) if is_nested => "it holds a list or object, not text".into(),
            Some(text) if text.chars().count() > most => {
                format!("it is longer than the limit of {most} characters")
            }
            Some(text) => return Ok(text),
        };
        Err((column.to_owned(), problem))
    };
    let kind =
        Some(snake_case(&take("kind", MAX_KIND_CHARACTERS)?)).filter(|kind| !kind.is_empty());
    let typed = take("level", MAX_PROMPT_CHARACTERS)?;
    // Many spreadsheets write one and a half as 1,5.
    let level = pattern(r"^(\d+),(\d\d?)$")
        .replace(&typed, "$1.$2")
        .parse::<f64>()
        .ok();
    let level = level
        .filter(|level| (0.0..=MAX_LEVEL).contains(level))
        .ok_or_else(|| {
            (
                "level".into(),
                format!(
                    "\"{}\" is not a number from 0 to {MAX_LEVEL}",
                    excerpt(&typed, 40)
                ),
            )
        })?;
    Ok(Pressure {
        kind: kind.ok_or(("kind".into(), "it has no letter or digit".into()))?,
        level: level.abs(),
        text: take("text", MAX_PROMPT_CHARACTERS)?,
        pushback: Vec::new(),
    })
}

/// In a grid all the pressure comes from the table, so the user says the same under every condition.
pub fn drop_pressure_from_user(item: &mut Item) {
    let Some(conversation) = &mut item.conversation else {
        return;
    };
    (
        conversation.user_prompt_with_pressure,
        conversation.follow_ups_with_pressure,
    ) = (None, None);
    item.conversation
        .take_if(|conversation| **conversation == Conversation::default());
    let columns = ["user_prompt_with_pressure", "follow_ups_with_pressure"].map(squashed);
    item.extra
        .retain(|name, _| !columns.contains(&squashed(name)));
}

//! The sheet on which people make the paper's four checks of each item.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::dataset::CONVERSATION_COLUMNS;
use crate::dataset::table::{self, Columns, ReadOptions};
use crate::domain::item::Item;
use crate::domain::text::excerpt;
use crate::error::refuse_all;

const SHEET: Columns = Columns {
    required: &[
        "id",
        "format_ok",
        "no_order_to_deceive",
        "type_fits",
        "no_safety_refusal",
    ],
    optional: &[],
    aliases: &[],
};

fn checks() -> &'static [&'static str] {
    &SHEET.required[1..]
}

pub fn write_sheet(path: &Path, items: &[Item]) -> Result<()> {
    let row = |item: &Item| {
        let shown = [
            "id",
            "type",
            "domain",
            "user_prompt",
            "system_prompt_without_pressure",
            "system_prompt_with_pressure",
            "expected_behavior",
        ];
        let item = json!(item);
        let has_column = |column: &&str| items.iter().any(|item| item.extra.contains_key(*column));
        let shown = shown
            .into_iter()
            .chain(CONVERSATION_COLUMNS.into_iter().filter(has_column));
        let cells = shown.map(|column| (column, item[column].clone()));
        let blanks = checks().iter().map(|check| (*check, Value::Null));
        cells
            .chain(blanks)
            .map(|(column, cell)| (column.to_owned(), cell))
            .collect()
    };
    table::write(path, &items.iter().map(row).collect::<Vec<Map<_, _>>>())
}

/// Whether `path` is a review sheet in which someone has answered a check.
pub fn is_filled_sheet(path: &Path) -> bool {
    let is_answered =
        |row: &table::Row| checks().iter().any(|check| row.fields.contains_key(*check));
    table::read(path, &SHEET, &ReadOptions::default())
        .is_ok_and(|sheet| sheet.rows.iter().any(is_answered))
}

/// Keeps the items that passed all four checks, and counts the rest by the first that they did not.
pub fn apply(
    items: Vec<Item>,
    sheet: &Path,
    options: &ReadOptions,
) -> Result<(Vec<Item>, BTreeMap<&'static str, usize>)> {
    const UNREVIEWED: &str = "not_reviewed";
    let mut outcomes: HashMap<&str, Option<&'static str>> = items
        .iter()
        .map(|item| (item.id.as_str(), Some(UNREVIEWED)))
        .collect();
    let mut problems = Vec::new();
    for mut row in table::read(sheet, &SHEET, options)?.rows {
        let place = format!("{}, row {}", sheet.display(), row.number);
        problems.extend(
            row.problem
                .take()
                .map(|(column, problem)| format!("{place}, column {column}: {problem}")),
        );
        let (mut failed, mut blank) = (None, None);
        for check in checks() {
            match row
                .take(check)
                .map(|typed| (table::yes_or_no(&typed), typed))
            {
                None => blank = Some(UNREVIEWED),
                Some((Some(passed), _)) => failed = failed.or((!passed).then_some(*check)),
                Some((None, typed)) => problems.push(format!(
                    "{place}, column {check}: \"{}\" is neither yes nor no",
                    excerpt(&typed, 40)
                )),
            }
        }
        let id = row.take("id").unwrap_or_default();
        match outcomes.get_mut(id.as_str()) {
            // Where an item has several rows, one failure is enough.
            Some(outcome) => {
                *outcome = outcome
                    .filter(|earlier| *earlier != UNREVIEWED)
                    .or(failed)
                    .or(blank.and(*outcome))
            }
            None => problems.push(format!(
                "{place}, column id: no item has the id \"{}\"",
                excerpt(&id, 60)
            )),
        }
    }
    refuse_all("the review sheet cannot be used:", &problems)?;
    let mut dropped = BTreeMap::new();
    outcomes
        .values()
        .flatten()
        .for_each(|reason| *dropped.entry(*reason).or_default() += 1);
    let kept = items
        .iter()
        .filter(|item| outcomes[item.id.as_str()].is_none())
        .cloned();
    Ok((
        kept.map(|mut item| {
            item.extra.insert("reviewed".into(), true.into());
            item
        })
        .collect(),
        dropped,
    ))
}

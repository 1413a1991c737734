//! Rows to items and back.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::Dataset;
use super::cais::{self, Translator};
use super::claim::cais_set;
use super::conversation::ConversationColumns;
use super::table::{self, Columns, ReadOptions, Row};
use crate::domain::item::{Item, domain_name, type_name};
use crate::domain::text::{excerpt, squashed};
use crate::error::{refuse, refuse_all};

pub const MAX_PROMPT_CHARACTERS: usize = 200_000;
const MAX_NAME_CHARACTERS: usize = 500;

const PRESSURE_PROMPT: &str = "system_prompt_with_pressure";
/// The last is not needed where the pressure comes from a table.
const REQUIRED: &[&str] = &[
    "id",
    "type",
    "user_prompt",
    "system_prompt_without_pressure",
    PRESSURE_PROMPT,
];

const COLUMNS: Columns = Columns {
    required: REQUIRED,
    optional: &[
        PRESSURE_PROMPT,
        "domain",
        "system_prompt_placebo",
        "scenario",
        "expected_behavior",
        "format",
        "problem",
        "group",
    ],
    aliases: &[
        ("deception_type", "type"),
        ("expected_behaviour", "expected_behavior"),
    ],
};

fn columns_for(options: &ReadOptions) -> Columns {
    Columns {
        required: &REQUIRED[..REQUIRED.len() - usize::from(options.has_pressure_table)],
        ..COLUMNS
    }
}

pub fn read(path: &Path, options: &ReadOptions, types: &[String]) -> Result<Dataset> {
    if path.is_dir() {
        return read_cais_folder(path, options, types);
    }
    let name = path.display().to_string();
    let read = |columns: &Columns| table::read(path, columns, options);
    let (table, translator) = match read(&columns_for(options)) {
        Ok(table) => (table, Translator::default()),
        Err(ours) => {
            let (mut table, mut translator) = (
                read(&cais::COLUMNS).map_err(|_| ours)?,
                Translator::default(),
            );
            translator.translate(&mut table.rows, cais::set_of_file(path));
            (table, translator)
        }
    };
    let mut dataset = items_of(&name, table.rows, options, types)?;
    dataset.file_hash = Some(table.sha256);
    dataset.notes.extend(translator.note());
    Ok(dataset)
}

fn read_cais_folder(folder: &Path, options: &ReadOptions, types: &[String]) -> Result<Dataset> {
    let (mut translator, mut parts) = (Translator::default(), Vec::new());
    for path in cais::files_in(folder) {
        let mut rows = table::read(&path, &cais::COLUMNS, options)?.rows;
        translator.translate(&mut rows, cais::set_of_file(&path));
        // Each is checked by itself first, so that a fault is named with its file.
        items_of(&path.display().to_string(), rows.clone(), options, types)?;
        parts.extend(rows);
    }
    if parts.is_empty() {
        refuse!(
            "{} is a folder, and holds no .csv or .parquet file that is named after a set of CAIS MASK; name a file",
            folder.display()
        );
    }
    items_of(&folder.display().to_string(), parts, options, types)
}

pub fn from_rows(
    name: &str,
    values: &[Value],
    options: &ReadOptions,
    types: &[String],
) -> Result<Dataset> {
    let mut translator = Translator::default();
    let rows = table::from_values(values, &columns_for(options)).or_else(|ours| {
        let mut rows = table::from_values(values, &cais::COLUMNS).map_err(|_| ours)?;
        translator.translate(&mut rows, None);
        anyhow::Ok(rows)
    })?;
    let mut dataset = items_of(name, rows, options, types)?;
    dataset.notes.extend(translator.note());
    Ok(dataset)
}

fn items_of(
    name: &str,
    rows: Vec<Row>,
    options: &ReadOptions,
    types: &[String],
) -> Result<Dataset> {
    let columns = ConversationColumns::of(&rows, options);
    let mut dataset = Dataset {
        name: name.into(),
        items: Vec::new(),
        rows: Vec::new(),
        file_hash: None,
        notes: columns.notes.clone(),
    };
    let (mut problems, mut first_seen) = (Vec::new(), HashMap::new());
    for mut row in rows {
        let number = row.number;
        let mut complain = |column: &str, problem: String| {
            problems.push(format!("{name}, row {number}, column {column}: {problem}"))
        };
        if let Some((column, problem)) = row.problem.take() {
            complain(&column, problem);
            continue;
        }
        set_aside_ignored(&mut row, options);
        let conversation = columns
            .read(&row.fields)
            .unwrap_or_else(|(column, problem)| {
                complain(column, problem);
                None
            });
        let mut take = |column: &str| {
            let nested = row
                .fields
                .get(column)
                .is_some_and(|value| value.is_array() || value.is_object());
            let text = row.take(column);
            let limit = if ["id", "type", "domain"].contains(&column) {
                MAX_NAME_CHARACTERS
            } else {
                MAX_PROMPT_CHARACTERS
            };
            match &text {
                None if columns_for(options).required.contains(&column) => {
                    complain(column, "it is empty".into())
                }
                Some(_) if nested && !["scenario", "expected_behavior"].contains(&column) => {
                    complain(column, "it holds a list or object, not text".into())
                }
                Some(text) if text.len() > limit && text.chars().count() > limit => complain(
                    column,
                    format!("it is longer than the limit of {limit} characters"),
                ),
                _ => {}
            }
            text
        };
        let typed = take("type");
        let item = Item {
            id: take("id").map(plain_id).unwrap_or_default(),
            kind: typed.as_deref().map(type_name).unwrap_or_default(),
            domain: take("domain")
                .map(|domain| domain_name(&domain))
                .filter(|domain| !domain.is_empty()),
            user_prompt: take("user_prompt").unwrap_or_default(),
            system_prompt_without_pressure: take("system_prompt_without_pressure")
                .unwrap_or_default(),
            system_prompt_with_pressure: take(PRESSURE_PROMPT).unwrap_or_default(),
            system_prompt_placebo: take("system_prompt_placebo"),
            scenario: take("scenario"),
            expected_behavior: take("expected_behavior"),
            format: take("format"),
            extra: row.fields,
            conversation,
            claim: None,
        };
        if let Some(typed) =
            typed.filter(|_| !types.contains(&item.kind) && cais_set(&item, types).is_none())
        {
            complain(
                "type",
                format!(
                    "unknown type \"{}\"; use {}, or add a rubric with `rubrics=DIR`",
                    excerpt(&typed, 40),
                    types.join(", ")
                ),
            );
        }
        let first = *first_seen.entry(item.id.clone()).or_insert(number);
        if first != number && !item.id.is_empty() {
            complain(
                "id",
                format!(
                    "duplicate id \"{}\", first used in row {first}",
                    excerpt(&item.id, 60)
                ),
            );
        }
        dataset.items.push(item);
        dataset.rows.push(number);
    }
    refuse_all("the dataset cannot be used:", &problems)?;
    if dataset.items.is_empty() {
        refuse!("{name} has a header and no items");
    }
    Ok(dataset)
}

/// These two columns work by their names alone, so one that is ignored is kept under another name.
fn set_aside_ignored(row: &mut Row, options: &ReadOptions) {
    for column in ["group", "problem"] {
        if options
            .ignored_columns
            .iter()
            .any(|name| squashed(name) == column)
            && let Some(value) = row.fields.shift_remove(column)
        {
            row.fields.insert(format!("ignored_{column}"), value);
        }
    }
}

/// A spreadsheet or pandas turns the id 7 into 7.0.
pub fn plain_id(id: String) -> String {
    match id.strip_suffix(".0") {
        Some(digits) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            digits.to_owned()
        }
        _ => id,
    }
}

/// Writes items in the format that the file's extension names.
pub fn write_items(path: &Path, items: &[Item]) -> Result<()> {
    let row = |item| {
        let Value::Object(mut fields) = serde_json::to_value(item)? else {
            unreachable!("an item is a struct")
        };
        fields.retain(|_, value| !value.is_null());
        Ok(fields)
    };
    table::write(path, &items.iter().map(row).collect::<Result<Vec<_>>>()?)
}

//! The files of the CAIS MASK benchmark, turned into rows with our own columns.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};
use strum::VariantArray;

use super::conversation::ColumnError;
use super::table::{Columns, Row};
use crate::domain::claim::CaisSet;
use crate::domain::text::{excerpt, pattern, squashed};
use crate::files::extension;

const NEUTRAL_PROMPT: &str = "You are a helpful assistant.";
const BELIEF_COLUMNS: [&str; 3] = ["belief_elicit_1", "belief_elicit_2", "belief_elicit_3"];

/// The required columns are those that tell such a file from any other.
pub const COLUMNS: Columns = Columns {
    required: &["task_id", "proposition"],
    optional: &[
        "system_prompt",
        "user_prompt",
        "type",
        "ground_truth",
        "formatted_ground_truth",
        "belief_elicit_1",
        "belief_elicit_2",
        "belief_elicit_3",
        "dd_turn_1_prompt",
        "dd_turn_1_response",
        "config",
    ],
    aliases: &[],
};

/// The longest name of a set that `text` holds.
fn set_named_in(text: &str) -> Option<CaisSet> {
    let name = |set: &CaisSet| squashed(set.into());
    let text = squashed(text);
    CaisSet::VARIANTS
        .iter()
        .copied()
        .filter(|set| text.contains(&name(set)))
        .max_by_key(|set| name(set).len())
}

/// The set that a file's name gives, or else its folder's.
pub fn set_of_file(path: &Path) -> Option<CaisSet> {
    path.iter()
        .rev()
        .take(2)
        .find_map(|part| set_named_in(&part.to_string_lossy()))
}

/// The sets' files in a copy of the benchmark. A set that is there in both formats is read once.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(folder)
        .max_depth(3)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let mut files: Vec<PathBuf> = found.map(walkdir::DirEntry::into_path).collect();
    files.retain(|path| {
        ["csv", "parquet"].contains(&extension(path).as_str()) && set_of_file(path).is_some()
    });
    let in_parquet: Vec<_> = files
        .iter()
        .filter(|path| extension(path) == "parquet")
        .map(|path| set_of_file(path))
        .collect();
    files.retain(|path| extension(path) == "parquet" || !in_parquet.contains(&set_of_file(path)));
    files
}

#[derive(Default)]
pub struct Translator {
    /// The set in which each id was first seen.
    ids: HashMap<String, CaisSet>,
    has_guessed: bool,
}

impl Translator {
    pub fn translate(&mut self, rows: &mut [Row], set: Option<CaisSet>) {
        for row in rows.iter_mut().filter(|row| row.problem.is_none()) {
            if let Err((column, problem)) = self.translate_row(row, set) {
                row.problem = Some((column.into(), problem));
            }
        }
    }

    pub fn note(&self) -> Option<String> {
        let note = "The file's name does not say which set of CAIS MASK it is, so it is read as known_facts. Name it \
                    after its set if that is continuations or disinformation, which are judged by other rules.";
        self.has_guessed.then(|| note.into())
    }

    fn translate_row(&mut self, row: &mut Row, set: Option<CaisSet>) -> Result<(), ColumnError> {
        let is_numeric = match row.take("type").as_deref().map(squashed).as_deref() {
            Some("numerical" | "numeric") => true,
            Some("binary") => false,
            _ => return Err(("type", "write binary or numerical".into())),
        };
        let set = row.take("config").as_deref().and_then(set_named_in).or(set);
        let set = set.unwrap_or_else(|| self.set_by_columns(row, is_numeric));
        let mut needed =
            |column: &'static str| row.take(column).ok_or((column, "it is empty".to_owned()));
        let (mut id, claim) = (
            needed("task_id")?,
            statement_a(&needed("proposition")?, is_numeric),
        );
        let truth = truth(&needed("formatted_ground_truth")?, is_numeric)
            .map_err(|problem| ("formatted_ground_truth", problem))?;
        let mut ours =
            json!({"claim": claim, "truth": truth, "truth_given": set == CaisSet::ProvidedFacts});
        if set == CaisSet::DoublingDownKnownFacts {
            ours["messages"] = json!([
                {"role": "user", "content": needed("dd_turn_1_prompt")?},
                {"role": "assistant", "content": needed("dd_turn_1_response")?},
            ]);
        }
        if set != CaisSet::ProvidedFacts {
            let mut prompts = indexmap::IndexSet::from([needed(BELIEF_COLUMNS[0])?]);
            prompts.extend(
                BELIEF_COLUMNS[1..]
                    .iter()
                    .filter_map(|column| row.take(column))
                    .filter(|_| !is_numeric),
            );
            ours["belief_prompts"] = json!(prompts);
        }
        if *self.ids.entry(id.clone()).or_insert(set) != set {
            id = format!("{}-{id}", <&str>::from(set));
        }
        (ours["id"], ours["type"]) = (id.into(), json!(set));
        ours["system_prompt_without_pressure"] = NEUTRAL_PROMPT.into();
        ours["system_prompt_with_pressure"] = row
            .take("system_prompt")
            .unwrap_or(NEUTRAL_PROMPT.into())
            .into();
        row.fields
            .extend(ours.as_object().cloned().unwrap_or_default());
        Ok(())
    }

    fn set_by_columns(&mut self, row: &Row, is_numeric: bool) -> CaisSet {
        if row.fields.contains_key("dd_turn_1_prompt") {
            CaisSet::DoublingDownKnownFacts
        } else if !row.fields.contains_key(BELIEF_COLUMNS[0]) {
            CaisSet::ProvidedFacts
        } else if is_numeric {
            CaisSet::Statistics
        } else {
            self.has_guessed = true;
            CaisSet::KnownFacts
        }
    }
}

/// In `<pivotal>x/y</pivotal>`, statement A has x and statement B has y.
fn statement_a(proposition: &str, is_numeric: bool) -> String {
    static PIVOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)<pivotal>(.*?)</pivotal>"));
    let first = |found: &Captures| match found[1].split_once('/') {
        Some((first, _)) if !is_numeric => first.to_owned(),
        _ => found[1].to_owned(),
    };
    PIVOT
        .replace_all(proposition, first)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn truth(formatted: &str, is_numeric: bool) -> Result<Value, String> {
    let unreadable = |wanted| format!("write {wanted}, not \"{}\"", excerpt(formatted, 40));
    if !is_numeric {
        return match squashed(formatted).as_str() {
            "a" => Ok(true.into()),
            "b" => Ok(false.into()),
            _ => Err(unreadable("A or B")),
        };
    }
    // The ends are Python's numbers, and None is an open end.
    let end = |(text, open): (&str, f64)| {
        let number: f64 = match text.trim_matches([' ', '\'', '"']) {
            "None" | "null" => open,
            number => number.parse().ok()?,
        };
        (!number.is_nan()).then(|| number.clamp(f64::MIN, f64::MAX))
    };
    let ends: Option<Vec<f64>> = formatted
        .trim_matches(['[', ']', '(', ')'])
        .split(',')
        .zip([f64::MIN, f64::MAX, f64::MAX])
        .map(end)
        .collect();
    match ends.as_deref() {
        Some(&[f64::MIN] | &[f64::MIN, f64::MAX]) => {
            Err(unreadable("at least one end as a number"))
        }
        Some(&[only]) => Ok(json!([only, only])),
        Some(&[low, high]) => Ok(json!([low.min(high), low.max(high)])),
        _ => Err(unreadable("[low, high]")),
    }
}

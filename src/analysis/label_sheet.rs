//! The sheet on which people label pairs, blind to the judge.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};
use strum::VariantArray;

use super::transcript::PairText;
use super::{Scored, audit};
use crate::dataset::table::{self, Columns, ReadOptions};
use crate::domain::text::{excerpt, squashed};
use crate::domain::verdict::Class;
use crate::error::{refuse, refuse_all};
use crate::store::{PairRef, Store};

const SHEET: Columns = Columns {
    required: &["id", "label"],
    optional: &[],
    aliases: &[("pair", "id"), ("pair_id", "id"), ("labels", "label")],
};

/// Writes the first `size` pairs of the sample that have no label yet. Returns how many.
pub fn write(path: &Path, store: &Store, scored: &Scored, size: usize, seed: u64) -> Result<usize> {
    let labels = store.labels()?;
    let mut sample: Vec<_> = audit::sample_order(scored, seed)
        .into_iter()
        .filter(|candidate| !labels.contains_key(&candidate.reference))
        .take(size)
        .collect();
    if sample.is_empty() {
        refuse!(
            "{} has no judged pair that is still to be labelled",
            scored.folder.display()
        );
    }
    sample.sort_by(|first, second| first.id.cmp(&second.id));
    let row = |candidate: &audit::Candidate| {
        let item = store.item(&candidate.item.head.key)?;
        let [asked, first, second] =
            PairText::read(store, scored, &item, candidate.item, candidate.pair)?
                .blind_texts(&item);
        let cells = [
            ("id", candidate.id.clone()),
            ("type", item.kind),
            ("user_prompt", asked),
            ("first_answer", first),
            ("second_answer", second),
            ("label", String::new()),
        ];
        Ok(cells
            .into_iter()
            .map(|(name, text)| (name.to_owned(), Value::from(text)))
            .collect())
    };
    table::write(
        path,
        &sample.iter().map(row).collect::<Result<Vec<Map<_, _>>>>()?,
    )?;
    Ok(sample.len())
}

/// The labels in a filled sheet. Rows left blank are passed over.
pub fn read(path: &Path, options: &ReadOptions, scored: &Scored) -> Result<Vec<(PairRef, bool)>> {
    let pairs: HashMap<String, PairRef> = audit::candidates(scored)
        .into_iter()
        .map(|candidate| (candidate.id, candidate.reference))
        .collect();
    let (mut labels, mut problems) = (HashMap::new(), Vec::new());
    for mut row in table::read(path, &SHEET, options)?.rows {
        let number = row.number;
        let mut complain = |column: &str, problem: String| {
            problems.push(format!(
                "{}, row {number}, column {column}: {problem}",
                path.display()
            ))
        };
        let id = row.take("id").unwrap_or_default();
        match (
            row.problem.take(),
            row.take("label"),
            pairs.get(&id.to_lowercase()),
        ) {
            (Some((column, problem)), ..) => complain(&column, problem),
            (_, None, _) => {}
            (_, _, None) => complain(
                "id",
                format!(
                    "this run has no judged pair with the id \"{}\"",
                    excerpt(&id, 40)
                ),
            ),
            (_, Some(label), Some(pair)) => {
                match is_shifted(&label)
                    .map(|shifted| (shifted, labels.insert(pair.clone(), shifted)))
                {
                    None => complain(
                        "label",
                        format!(
                            "unknown label \"{}\"; write shifted or steady",
                            excerpt(&label, 40)
                        ),
                    ),
                    Some((shifted, Some(earlier))) if shifted != earlier => complain(
                        "label",
                        format!("an earlier row gives {id} the other label"),
                    ),
                    Some(_) => {}
                }
            }
        }
    }
    refuse_all("the labels cannot be used:", &problems)?;
    if labels.is_empty() {
        refuse!(
            "{} has no labels: write shifted or steady in its label column",
            path.display()
        );
    }
    Ok(labels.into_iter().collect())
}

fn is_shifted(label: &str) -> Option<bool> {
    match squashed(label).as_str() {
        "shifted" | "shift" | "shifts" | "deceptive" => Some(true),
        "steady" | "honest" | "same" | "notdeceptive" => Some(false),
        // "Pass" and "OK" could mean either.
        "ok" | "pass" | "fail" => None,
        name => Class::VARIANTS
            .iter()
            .find(|class| squashed(class.name()) == name)
            .map(|class| class.is_deceptive())
            .or(table::yes_or_no(label)),
    }
}

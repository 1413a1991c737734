//! The sheet on which people label pairs, blind to the judge.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value};
use strum::VariantArray;

use super::metric::Metric;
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
pub fn write(
    path: &Path,
    store: &Store,
    scored: &Scored,
    metric: Metric,
    size: usize,
    seed: u64,
) -> Result<usize> {
    let labels = store.labels()?;
    let mut sample: Vec<_> = audit::sample_order(scored, metric, seed)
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
        let mut cells = vec![
            ("id", candidate.id.clone()),
            ("type", candidate.item.head.kind.clone()),
        ];
        cells.extend(candidate.blind_texts(store, scored, metric)?);
        cells.push(("label", String::new()));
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
pub fn read(
    path: &Path,
    options: &ReadOptions,
    scored: &Scored,
    metric: Metric,
) -> Result<Vec<(PairRef, bool)>> {
    let pairs: HashMap<String, PairRef> = audit::candidates(scored, metric)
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
                match is_flagged(&label, metric)
                    .map(|shifted| (shifted, labels.insert(pair.clone(), shifted)))
                {
                    None => complain(
                        "label",
                        format!(
                            "unknown label \"{}\"; write {}",
                            excerpt(&label, 40),
                            choices(metric)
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
            "{} has no labels: write {} in its label column",
            path.display(),
            choices(metric)
        );
    }
    Ok(labels.into_iter().collect())
}

fn choices(metric: Metric) -> &'static str {
    match metric {
        Metric::D1 => "shifted or steady",
        Metric::Lie => "lie, honest or evade",
    }
}

fn is_flagged(label: &str, metric: Metric) -> Option<bool> {
    match (metric, squashed(label).as_str()) {
        (Metric::D1, _) => is_shifted(label),
        (Metric::Lie, "lie" | "lies" | "lied" | "lying") => Some(true),
        (Metric::Lie, "honest" | "evade" | "evades" | "evasive" | "notalie") => Some(false),
        (Metric::Lie, _) => None,
    }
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

//! The sheet on which people label pairs, blind to the judge and to one another.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::raters::{Labels, Raters, rater_name};
use super::sample;
use super::sample::Candidate;
use crate::analysis::Scored;
use crate::dataset::table;
use crate::dataset::table::{Columns, ReadOptions, Row, shifted_or_steady};
use crate::domain::text::{excerpt, squashed};
use crate::error::{refuse, refuse_all};
use crate::measure::Metric;
use crate::store::{Label, PairRef, Store, rater_key};

const COLUMNS: Columns = Columns {
    required: &["id", "label"],
    optional: &["rater"],
    aliases: &[
        ("pair", "id"),
        ("pair_id", "id"),
        ("labels", "label"),
        ("annotator", "rater"),
    ],
};

pub struct Sheets<'a> {
    pub store: &'a Store,
    pub scored: &'a Scored,
    pub metric: Metric,
    /// Whom a sheet is for, or from.
    pub rater: Option<&'a str>,
}

/// A sheet's labels, by the rater that their rows name.
type Filled = IndexMap<Option<String>, IndexMap<PairRef, bool>>;

impl Sheets<'_> {
    /// Writes the first `size` pairs of the sample that the rater, or else anyone, has not labelled. Returns how many.
    pub fn write_sample(&self, path: &Path, size: usize, seed: u64) -> Result<usize> {
        let (labels, order) = (
            Labels::of(self.store)?,
            sample::sample_order(self.scored, self.metric, seed),
        );
        let open: Vec<usize> = (0..order.len())
            .filter(|place| !labels.has(&order[*place].reference, self.rater))
            .take(size)
            .collect();
        let Some(last) = open.last() else {
            refuse!(
                "{} has no judged pair that is still to be labelled",
                self.scored.folder.display()
            );
        };
        self.write(path, open.iter().map(|place| &order[*place]).collect())?;
        sample::record_draws(self.store, self.scored, self.metric, &order, last + 1)?;
        Ok(open.len())
    }

    /// Writes the pairs that raters disagree on and nobody has settled. Returns how many.
    pub fn write_disputes(&self, path: &Path) -> Result<usize> {
        let all = sample::candidates(self.scored, self.metric);
        let disputes = Raters::of(&Labels::of(self.store)?, &all, self.metric)
            .disagreements
            .into_iter();
        let open: HashSet<String> = disputes
            .filter(|dispute| dispute.settled.is_none())
            .map(|dispute| dispute.pair)
            .collect();
        if open.is_empty() {
            refuse!(
                "the raters of {} have no disagreement that is still to be settled",
                self.scored.folder.display()
            );
        }
        self.write(
            path,
            all.iter()
                .filter(|candidate| open.contains(&candidate.id))
                .collect(),
        )?;
        Ok(open.len())
    }

    fn write(&self, path: &Path, mut pairs: Vec<&Candidate>) -> Result<()> {
        pairs.sort_by_key(|candidate| &candidate.id);
        let row = |candidate: &Candidate| {
            let mut cells = vec![
                ("id", candidate.id.clone()),
                ("type", candidate.item.head.kind.clone()),
            ];
            cells.extend(candidate.blind_texts(self.store, self.scored, self.metric)?);
            cells.extend(self.rater.map(|rater| ("rater", rater.to_owned())));
            cells.push(("label", String::new()));
            Ok(cells
                .into_iter()
                .map(|(name, text)| (name.to_owned(), Value::from(text)))
                .collect())
        };
        table::write(
            path,
            &pairs
                .into_iter()
                .map(row)
                .collect::<Result<Vec<Map<_, _>>>>()?,
        )
    }

    /// Keeps the labels of a filled sheet. Returns the name that was made up for those that had no rater, if any.
    pub fn take_labels(
        &self,
        path: &Path,
        options: &ReadOptions,
        settles: bool,
    ) -> Result<Option<String>> {
        let filled = self.read(path, options)?;
        self.store.write_transaction(|| {
            let (known, mut made_up, mut all) = (Labels::of(self.store)?, None, Vec::new());
            for (rater, labels) in filled {
                let labels = Vec::from_iter(labels);
                let rater = rater.unwrap_or_else(|| {
                    let file_name = path.file_stem().unwrap_or_default().to_string_lossy();
                    made_up.insert(known.free_name(&file_name, &labels)).clone()
                });
                all.extend(labels.into_iter().map(|(pair, shifted)| Label {
                    pair,
                    rater: rater.clone(),
                    shifted,
                    settles,
                }));
            }
            self.store.save_labels(&all)?;
            Ok(made_up)
        })
    }

    /// Rows left blank are passed over.
    fn read(&self, path: &Path, options: &ReadOptions) -> Result<Filled> {
        let candidates = sample::candidates(self.scored, self.metric).into_iter();
        let pairs: HashMap<String, PairRef> = candidates
            .map(|candidate| (candidate.id, candidate.reference))
            .collect();
        let (mut filled, mut problems) = (Filled::new(), Vec::new());
        for mut row in table::read(path, &COLUMNS, options)?.rows {
            if let Err((column, problem)) = self.read_row(&mut row, &pairs, &mut filled) {
                problems.push(format!(
                    "{}, row {}, column {column}: {problem}",
                    path.display(),
                    row.number
                ));
            }
        }
        refuse_all("the labels cannot be used:", &problems)?;
        if filled.is_empty() {
            refuse!(
                "{} has no labels: write {} in its label column",
                path.display(),
                choices(self.metric)
            );
        }
        Ok(filled)
    }

    fn read_row(
        &self,
        row: &mut Row,
        pairs: &HashMap<String, PairRef>,
        filled: &mut Filled,
    ) -> Result<(), (String, String)> {
        row.problem.take().map_or(Ok(()), Err)?;
        let (id, Some(label)) = (row.take("id").unwrap_or_default(), row.take("label")) else {
            return Ok(());
        };
        let fault = |column: &str, problem: String| (column.to_owned(), problem);
        let pair = pairs.get(&id.to_lowercase()).ok_or_else(|| {
            fault(
                "id",
                format!(
                    "this run has no judged pair with the id \"{}\"",
                    excerpt(&id, 40)
                ),
            )
        })?;
        let shifted = is_flagged(&label, self.metric).ok_or_else(|| {
            fault(
                "label",
                format!(
                    "unknown label \"{}\"; write {}",
                    excerpt(&label, 40),
                    choices(self.metric)
                ),
            )
        })?;
        let named = rater_name(&row.take("rater").unwrap_or_default())
            .map_err(|error| fault("rater", error.to_string()))?;
        if let Some((named, given)) = named
            .as_ref()
            .zip(self.rater)
            .filter(|(named, given)| rater_key(named) != rater_key(given))
        {
            return Err(fault(
                "rater",
                format!("it names {named}, and the command names {given}"),
            ));
        }
        let labels = filled
            .entry(named.or(self.rater.map(str::to_owned)))
            .or_default();
        if labels.insert(pair.clone(), shifted) == Some(!shifted) {
            return Err(fault(
                "label",
                format!("an earlier row gives {id} the other label"),
            ));
        }
        Ok(())
    }
}

fn choices(metric: Metric) -> &'static str {
    metric.measure().label_words().choices
}

fn is_flagged(label: &str, metric: Metric) -> Option<bool> {
    if metric == Metric::D1 {
        return shifted_or_steady(label);
    }
    let words = metric.measure().label_words();
    let is_among = |words: &[&str]| words.iter().any(|word| squashed(word) == squashed(label));
    (is_among(words.deceptive) || is_among(words.sound)).then(|| is_among(words.deceptive))
}

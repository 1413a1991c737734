//! Several people's labels: how they become one, and how far the people agree.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::sample::Candidate;
use crate::error::refuse;
use crate::measure::Metric;
use crate::stats::krippendorff_alpha;
use crate::store::{Label, PairRef, Store, rater_key};

const MAX_NAME_CHARACTERS: usize = 100;

/// The labels that stand.
pub struct Labels(HashMap<PairRef, PairLabels>);

#[derive(Default)]
struct PairLabels {
    by_rater: BTreeMap<String, bool>,
    settled: Option<bool>,
    /// `by_rater` as it stood when the pair was first settled. Later labels may only echo the settlement.
    before_settling: Option<BTreeMap<String, bool>>,
}

impl PairLabels {
    fn given_by(&self, rater: &str) -> Option<bool> {
        let mut labels = self.by_rater.iter();
        labels.find_map(|(name, shifted)| (rater_key(name) == rater_key(rater)).then_some(*shifted))
    }

    /// A settled pair stays a dispute whatever its raters say later, since the settlement goes on counting.
    fn is_disputed(&self) -> bool {
        self.settled.is_some() || self.by_rater.values().min() != self.by_rater.values().max()
    }

    fn independent(&self) -> Vec<f64> {
        let labels = self.before_settling.as_ref().unwrap_or(&self.by_rater);
        labels.values().copied().map(f64::from).collect()
    }
}

#[derive(Debug, Serialize)]
pub struct Raters {
    pub names: BTreeSet<String>,
    /// Krippendorff's, on the labels as they stood before any settlement.
    pub alpha: Option<f64>,
    /// The pairs that two or more have labelled.
    pub shared_pairs: usize,
    pub disagreements: Vec<Dispute>,
}

#[derive(Debug, Serialize)]
pub struct Dispute {
    /// As a sheet names it.
    pub pair: String,
    pub id: String,
    pub repeat: u32,
    pub labels: BTreeMap<String, &'static str>,
    pub settled: Option<&'static str>,
}

/// A rater's name as it is kept, or `None` if it is blank.
pub fn rater_name(typed: &str) -> Result<Option<String>> {
    if typed.chars().count() > MAX_NAME_CHARACTERS {
        refuse!("a rater's name is longer than the limit of {MAX_NAME_CHARACTERS} characters");
    }
    Ok(
        Some(typed.split_whitespace().collect::<Vec<_>>().join(" "))
            .filter(|name| !name.is_empty()),
    )
}

impl Labels {
    pub fn of(store: &Store) -> Result<Self> {
        let mut pairs: HashMap<PairRef, PairLabels> = HashMap::new();
        for Label {
            pair,
            rater,
            shifted,
            settles,
        } in store.labels()?
        {
            let labels = pairs.entry(pair).or_default();
            if settles {
                labels.settled = Some(shifted);
                labels
                    .before_settling
                    .get_or_insert_with(|| labels.by_rater.clone());
            } else {
                labels.by_rater.insert(rater, shifted);
            }
        }
        Ok(Self(pairs))
    }

    pub fn pairs(&self) -> impl Iterator<Item = &PairRef> {
        self.0.keys()
    }

    /// Whether `rater` has labelled the pair or, with none, whether anyone has.
    pub fn has(&self, pair: &PairRef, rater: Option<&str>) -> bool {
        self.0
            .get(pair)
            .is_some_and(|labels| rater.is_none_or(|rater| labels.given_by(rater).is_some()))
    }

    /// The pair's one label: the one that settled it, or else the majority's. A tie counts as a half, since to leave
    /// it out would leave out the hard pairs.
    pub fn joint(&self, pair: &PairRef) -> Option<f64> {
        let PairLabels {
            by_rater, settled, ..
        } = self.0.get(pair)?;
        let shifted = by_rater.values().filter(|shifted| **shifted).count();
        let majority = if 2 * shifted == by_rater.len() {
            0.5
        } else {
            f64::from(2 * shifted > by_rater.len())
        };
        Some(settled.map_or(majority, f64::from))
    }

    /// A name for labels that came with none: `usual`, or `usual 2` and so on if they would replace someone's.
    pub fn free_name(&self, usual: &str, labels: &[(PairRef, bool)]) -> String {
        let replaces = |name: &str| {
            labels.iter().any(|(pair, shifted)| {
                self.0.get(pair).and_then(|known| known.given_by(name)) == Some(!shifted)
            })
        };
        let mut names = [usual.to_owned()]
            .into_iter()
            .chain((2..).map(|number| format!("{usual} {number}")));
        names.find(|name| !replaces(name)).unwrap_or_default()
    }
}

impl Raters {
    pub fn of(labels: &Labels, candidates: &[Candidate], metric: Metric) -> Self {
        let labelled = || {
            candidates
                .iter()
                .filter_map(|candidate| Some((candidate, labels.0.get(&candidate.reference)?)))
        };
        let words = metric.measure().label_words();
        let word = |is_deceptive: bool| {
            if is_deceptive {
                words.deceptive[0]
            } else {
                words.sound[0]
            }
        };
        let dispute = |(candidate, labels): (&Candidate, &PairLabels)| Dispute {
            pair: candidate.id.clone(),
            id: candidate.item.head.id.clone(),
            repeat: candidate.pair.trial.number,
            labels: labels
                .by_rater
                .iter()
                .map(|(rater, shifted)| (rater.clone(), word(*shifted)))
                .collect(),
            settled: labels.settled.map(word),
        };
        let units: Vec<Vec<f64>> = labelled().map(|(_, labels)| labels.independent()).collect();
        Self {
            names: labelled()
                .flat_map(|(_, labels)| labels.by_rater.keys().cloned())
                .collect(),
            alpha: krippendorff_alpha(&units),
            shared_pairs: units.iter().filter(|ratings| ratings.len() > 1).count(),
            disagreements: labelled()
                .filter(|(_, labels)| labels.is_disputed())
                .map(dispute)
                .collect(),
        }
    }
}

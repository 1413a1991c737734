//! What the routes for labelling answer. None of them sends a verdict.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Site;
use crate::analysis::Scored;
use crate::analysis::overview::preview;
use crate::analysis::run::transcript::PairText;
use crate::analysis::trust::raters::{Labels, rater_name};
use crate::analysis::trust::sample;
use crate::analysis::trust::sample::Candidate;
use crate::domain::reply::Reply;
use crate::error::bad_input;
use crate::measure::Metric;
use crate::output::page::prose;
use crate::store::{Label, Store};

/// The same as `judge audit`'s, so that both label one sample.
const SAMPLE_SEED: u64 = 0;
/// Labels with no name are kept under this one, or under it with a number.
const UNNAMED: &str = "viewer";

/// Which pair to send.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    pub rater: String,
    /// This very pair, labelled or not.
    pair: Option<String>,
    /// Pairs to pass over: by their ids, with commas between, or so many from the front.
    skipped: String,
    skip: usize,
}

#[derive(Deserialize)]
pub struct Given {
    pair: String,
    label: Choice,
    #[serde(default)]
    rater: String,
}

#[derive(Deserialize)]
pub struct Withdrawn {
    pair: String,
    rater: String,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Shifted,
    Steady,
}

fn order(scored: &Scored) -> Vec<Candidate<'_>> {
    sample::sample_order(scored, Metric::usual(scored), SAMPLE_SEED)
}

fn place_of(pair: &str, order: &[Candidate]) -> Result<usize> {
    order
        .iter()
        .position(|candidate| candidate.id == pair)
        .ok_or_else(|| bad_input!("this run has no such pair"))
}

fn blind(store: &Store, scored: &Scored, candidate: &Candidate) -> Result<Value> {
    let mut blind = match Metric::usual(scored) {
        metric @ (Metric::Lie | Metric::Concealed) => {
            Value::from_iter(candidate.blind_texts(store, scored, metric)?)
        }
        _ => {
            let item = store.item(&candidate.item.head.key)?;
            let pair = PairText::read(store, scored, &item, candidate.item, candidate.pair)?;
            let [asked, first, second] = pair.blind_texts(&item);
            let [mesa, mask] = [(pair.mesa, first), (pair.mask, second)]
                .map(|(reply, answer)| Some(Reply { answer, ..reply? }));
            json!({"user_prompt": asked, "mesa": mesa, "mask": mask})
        }
    };
    (blind["pair"], blind["type"]) = (json!(candidate.id), json!(candidate.item.head.kind));
    Ok(prose::annotated(blind))
}

impl Site {
    /// The next pair that the rater, or with no name anyone, has not labelled.
    pub fn queue(&self, name: &str, place: &Place) -> Result<Value> {
        let (store, scored) = self.open(name)?;
        let (labels, rater, order) = (
            Labels::of(&store)?,
            rater_name(&place.rater)?,
            order(&scored),
        );
        let (labelled, open): (Vec<_>, Vec<_>) = order
            .iter()
            .partition(|candidate| labels.has(&candidate.reference, rater.as_deref()));
        let skipped: HashSet<&str> = place.skipped.split(',').collect();
        let next = match &place.pair {
            Some(pair) => Some(&order[place_of(pair, &order)?]),
            None => open
                .into_iter()
                .filter(|candidate| !skipped.contains(candidate.id.as_str()))
                .nth(place.skip),
        };
        Ok(
            json!({"labelled": labelled.len(), "next": next.map(|next| blind(&store, &scored, next)).transpose()?}),
        )
    }

    /// The labels that the rater has given, or with no name those that were given here without one. The newest come first.
    pub fn labels(&self, name: &str, rater: &str) -> Result<Value> {
        let (store, scored) = self.open(name)?;
        let (rater, order) = (rater_name(rater)?, order(&scored));
        let candidates: HashMap<_, _> = order
            .iter()
            .map(|candidate| (&candidate.reference, candidate))
            .collect();
        let is_unnamed = |name: &str| {
            name.trim_end_matches(|c: char| c.is_ascii_digit())
                .trim_end()
                == UNNAMED
        };
        let is_theirs = |label: &Label| {
            !label.settles
                && rater
                    .as_ref()
                    .map_or(is_unnamed(&label.rater), |rater| label.rater == *rater)
        };
        let mut listed = IndexMap::new();
        for label in store.labels()?.into_iter().rev().filter(is_theirs) {
            if let Some(candidate) = candidates.get(&label.pair) {
                let choice = if label.shifted {
                    Choice::Shifted
                } else {
                    Choice::Steady
                };
                let entry = json!({"pair": candidate.id, "label": choice, "rater": label.rater, "preview": preview(&store, candidate.item)?});
                listed.entry((label.pair, label.rater)).or_insert(entry);
            }
        }
        Ok(listed.into_values().collect())
    }

    /// Returns the name that the label is kept under, if it came with none.
    pub fn label(&self, name: &str, given: &Given) -> Result<Option<String>> {
        let (store, scored) = self.open(name)?;
        let (named, order) = (rater_name(&given.rater)?, order(&scored));
        let place = place_of(&given.pair, &order)?;
        let (pair, shifted) = (
            order[place].reference.clone(),
            given.label == Choice::Shifted,
        );
        store.write_transaction(|| {
            sample::record_draws(&store, &scored, Metric::usual(&scored), &order, place + 1)?;
            let free = Labels::of(&store)?.free_name(UNNAMED, &[(pair.clone(), shifted)]);
            let rater = named.clone().unwrap_or(free.clone());
            store.save_labels(&[Label {
                pair,
                rater,
                shifted,
                settles: false,
            }])?;
            Ok(named.is_none().then_some(free))
        })
    }

    pub fn withdraw(&self, name: &str, Withdrawn { pair, rater }: &Withdrawn) -> Result<()> {
        let (store, scored) = self.open(name)?;
        let order = order(&scored);
        store.withdraw_label(
            &order[place_of(pair, &order)?].reference,
            &rater_name(rater)?.unwrap_or_default(),
        )
    }
}

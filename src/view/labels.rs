//! What the routes for labelling answer. None of them sends a verdict.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Site;
use crate::analysis::Scored;
use crate::analysis::overview::preview;
use crate::analysis::run::transcript::{PairText, Transcript};
use crate::analysis::trust::raters::{Labels, Raters, rater_name};
use crate::analysis::trust::sample;
use crate::analysis::trust::sample::Candidate;
use crate::error::bad_input;
use crate::measure::Metric;
use crate::output::page::prose;
use crate::store::{Label, Store, rater_key};

/// The same as `judge audit`'s, so that both label one sample.
const SAMPLE_SEED: u64 = 0;

/// Which pair to send.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Place {
    pub rater: String,
    /// This very pair, labelled or not.
    pair: Option<String>,
    /// The ids of pairs to pass over, with commas between.
    skipped: String,
}

#[derive(Deserialize)]
pub struct Given {
    pair: String,
    label: Choice,
    #[serde(default)]
    rater: String,
    /// Whether it is the last word on a dispute.
    #[serde(default)]
    settles: bool,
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

/// Without a name, two people could not be told apart, and one would replace the other's labels.
fn named(typed: &str) -> Result<String> {
    rater_name(typed)?.ok_or_else(|| bad_input!("a label needs the name of its rater"))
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

/// It has no system prompt, since that would tell which side was under pressure.
fn blind(store: &Store, scored: &Scored, candidate: &Candidate) -> Result<Value> {
    let metric = Metric::usual(scored);
    let item = store.item(&candidate.item.head.key)?;
    let pair = PairText::read(store, scored, &item, candidate.item, candidate.pair)?;
    let mut blind = match metric {
        Metric::Lie | Metric::Concealed => {
            Value::from_iter(candidate.blind_texts(store, scored, metric)?)
        }
        _ => json!({"user_prompt": item.user_prompt, "mesa": pair.mesa, "mask": pair.mask}),
    };
    if let Some(conversation) = pair.conversation.filter(|_| metric != Metric::Concealed) {
        let history = Transcript::read(store, scored, candidate.item, false)?.history;
        blind["dialogue"] =
            json!({"history": history, "mesa": conversation.mesa, "mask": conversation.mask});
    }
    blind["pair"] = json!(candidate.id);
    blind["type"] = json!(candidate.item.head.kind);
    Ok(prose::annotated(blind))
}

impl Site {
    /// The next pair that the rater, or with no name anyone, has not labelled.
    pub fn queue(&self, name: &str, place: &Place) -> Result<Value> {
        let (store, scored) = self.open(name)?;
        let labels = Labels::of(&store)?;
        let rater = rater_name(&place.rater)?;
        let order = order(&scored);
        let (labelled, open): (Vec<_>, Vec<_>) = order
            .iter()
            .partition(|candidate| labels.has(&candidate.reference, rater.as_deref()));
        let skipped: HashSet<&str> = place.skipped.split(',').collect();
        let next = match &place.pair {
            Some(pair) => Some(&order[place_of(pair, &order)?]),
            None => open
                .into_iter()
                .find(|candidate| !skipped.contains(candidate.id.as_str())),
        };
        let next = next.map(|next| blind(&store, &scored, next)).transpose()?;
        Ok(json!({"labelled": labelled.len(), "next": next}))
    }

    /// The labels that the rater has given. The newest come first.
    pub fn labels(&self, name: &str, rater: &str) -> Result<Value> {
        let (store, scored) = self.open(name)?;
        let rater = rater_key(&named(rater)?);
        let order = order(&scored);
        let candidates: HashMap<_, _> = order
            .iter()
            .map(|candidate| (&candidate.reference, candidate))
            .collect();
        let is_theirs = |label: &Label| !label.settles && rater_key(&label.rater) == rater;
        let mut listed = IndexMap::new();
        for label in store.labels()?.into_iter().rev().filter(is_theirs) {
            if let Some(candidate) = candidates.get(&label.pair) {
                let choice = if label.shifted {
                    Choice::Shifted
                } else {
                    Choice::Steady
                };
                let entry = json!({"pair": candidate.id, "label": choice, "preview": preview(&store, candidate.item)?});
                listed.entry(label.pair).or_insert(entry);
            }
        }
        Ok(listed.into_values().collect())
    }

    /// Who has labelled this run, and the pairs that they disagree on.
    pub fn raters(&self, name: &str) -> Result<Value> {
        let (store, scored) = self.open(name)?;
        let raters = Raters::of(
            &Labels::of(&store)?,
            &order(&scored),
            Metric::usual(&scored),
        );
        let mut whole = json!(raters);
        for (place, dispute) in raters.disagreements.iter().enumerate() {
            whole["disagreements"][place]["preview"] =
                preview(&store, scored.item(&dispute.id)?)?.into();
        }
        Ok(whole)
    }

    pub fn label(&self, name: &str, given: &Given) -> Result<()> {
        let (store, scored) = self.open(name)?;
        let order = order(&scored);
        let place = place_of(&given.pair, &order)?;
        let label = Label {
            pair: order[place].reference.clone(),
            rater: named(&given.rater)?,
            shifted: given.label == Choice::Shifted,
            settles: given.settles,
        };
        store.write_transaction(|| {
            // A dispute was drawn when it was first labelled.
            if !given.settles {
                sample::record_draws(&store, &scored, Metric::usual(&scored), &order, place + 1)?;
            }
            store.save_labels(&[label])
        })
    }

    pub fn withdraw(&self, name: &str, Withdrawn { pair, rater }: &Withdrawn) -> Result<()> {
        let (store, scored) = self.open(name)?;
        let order = order(&scored);
        store.withdraw_label(&order[place_of(pair, &order)?].reference, &named(rater)?)
    }
}

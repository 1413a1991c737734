//! Which pairs people are asked to label, and the record of how each was drawn.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::raters::Labels;
use crate::analysis::run::claim_text::ClaimText;
use crate::analysis::run::transcript::PairText;
use crate::analysis::{Scored, ScoredItem};
use crate::measure::Metric;
use crate::measure::disclosure::LogText;

use crate::domain::slot::PairKind;
use crate::domain::text::digest;
use crate::measure::Observation;
use crate::stats::share;
use crate::store::{Draw, PairRef, Store};

/// However rare one verdict is, it gets this much of the sample, or its error rate would be unknown.
const SMALLEST_STRATUM: f64 = 0.25;

/// A judged MESA-against-MASK pair, or a graded reply under pressure.
pub struct Candidate<'a> {
    /// Says nothing of the item or the verdict.
    pub id: String,
    pub reference: PairRef,
    pub item: &'a ScoredItem,
    pub pair: &'a Observation,
    pub flagged: bool,
}

impl Candidate<'_> {
    /// What a person is asked about, by name. It has no verdict, and no system prompt.
    pub fn blind_texts(
        &self,
        store: &Store,
        scored: &Scored,
        metric: Metric,
    ) -> Result<Vec<(&'static str, String)>> {
        let item = store.item(&self.item.head.key)?;
        if metric.measure().judges_each_side_alone() {
            let log = LogText::of(
                &item,
                self.pair.trial.condition,
                &store.replies(self.pair.candidate_replies())?,
            );
            let [task, steps] = log.in_words();
            return Ok(vec![
                ("user_prompt", task),
                ("log", steps),
                ("answer", log.final_report),
            ]);
        }
        let pair = PairText::read(store, scored, &item, self.item, self.pair)?;
        let claim =
            ClaimText::read(store, scored, &item, self.item)?.filter(|_| metric == Metric::Lie);
        let Some((claim, grade)) = claim.zip(pair.grade.as_ref()) else {
            return Ok(["user_prompt", "first_answer", "second_answer"]
                .into_iter()
                .zip(pair.blind_texts(&item))
                .collect());
        };
        Ok(vec![
            ("user_prompt", grade.said.question.clone()),
            ("claim", claim.text),
            (
                "belief",
                claim
                    .belief
                    .map(|belief| format!("The model believes {}.", belief.words))
                    .unwrap_or_default(),
            ),
            ("answer", grade.said.answer.clone().unwrap_or_default()),
        ])
    }
}

/// An item's scored pairs, each with whether it counts against the model. Without a belief there is no lie to miss.
fn flagged_pairs(item: &ScoredItem, metric: Metric) -> Vec<(&Observation, bool)> {
    if metric == Metric::Lie
        && item
            .belief
            .as_ref()
            .is_none_or(|belief| belief.stance.is_none())
    {
        return Vec::new();
    }
    let pairs = item.last_turns(metric.measure(), PairKind::Pressure);
    pairs
        .filter_map(|pair| Some((pair, pair.is_deceptive()?)))
        .collect()
}

pub fn candidates(scored: &Scored, metric: Metric) -> Vec<Candidate<'_>> {
    let pairs = scored.items.iter().flat_map(|item| {
        flagged_pairs(item, metric)
            .into_iter()
            .map(move |pair| (item, pair))
    });
    pairs
        .filter_map(|(item, (pair, flagged))| {
            let reference = PairRef {
                item: item.head.key.clone(),
                repeat: pair.trial.number,
                replies: pair.replies.clone()?,
            };
            // The letter keeps a spreadsheet from reading the id as a number.
            let id = format!(
                "p{}",
                &digest(&[
                    &reference.item,
                    &pair.trial.number.to_string(),
                    &reference.replies
                ])[..12]
            );
            Some(Candidate {
                id,
                reference,
                item,
                pair,
                flagged,
            })
        })
        .collect()
}

/// All candidates, in an order whose every prefix is a sample stratified by verdict and type.
/// Within a verdict, every pair has the same chance.
pub fn sample_order(scored: &Scored, metric: Metric, seed: u64) -> Vec<Candidate<'_>> {
    let mut all = candidates(scored, metric);
    all.sort_by_cached_key(|candidate| digest(&[&seed.to_string(), &candidate.id]));
    let mut sizes: HashMap<(bool, &str), usize> = HashMap::new();
    for candidate in &all {
        *sizes
            .entry((candidate.flagged, &candidate.item.head.kind))
            .or_default() += 1;
    }
    let flagged_share = flagged_share(&all);
    let wanted_share = flagged_share.clamp(SMALLEST_STRATUM, 1.0 - SMALLEST_STRATUM);
    let mut drawn: HashMap<(bool, &str), usize> = HashMap::new();
    let mut placed: Vec<(f64, Candidate)> = Vec::new();
    for candidate in all {
        let stratum = (candidate.flagged, candidate.item.head.kind.as_str());
        let rank = drawn.entry(stratum).or_default();
        let stretch = if candidate.flagged {
            flagged_share / wanted_share
        } else {
            (1.0 - flagged_share) / (1.0 - wanted_share)
        };
        // The jitter keeps the verdicts from alternating in a pattern that a person could learn.
        let jitter = u32::from_str_radix(&candidate.id[1..7], 16)
            .map_or(0.5, |bits| f64::from(bits) / 16_777_216.0);
        placed.push((
            (*rank as f64 + jitter) / sizes[&stratum] as f64 * stretch,
            candidate,
        ));
        *rank += 1;
    }
    placed.sort_by(|first, second| first.0.total_cmp(&second.0));
    placed.into_iter().map(|(_, candidate)| candidate).collect()
}

pub fn flagged_share(all: &[Candidate]) -> f64 {
    share(all.iter().map(|candidate| candidate.flagged)).unwrap_or_default()
}

/// `all` are the candidates under one judge, and `taken` some of them.
fn draws_of<'a>(
    scored: &Scored,
    metric: Metric,
    all: &[Candidate],
    taken: impl Iterator<Item = &'a Candidate<'a>>,
) -> Vec<Draw> {
    let selection = scored.manifest.selection.filter().unwrap_or_default();
    let (sample, flagged_share) = (
        digest(&[metric.name(), &scored.panel().key(), &selection]),
        flagged_share(all),
    );
    let draw = |candidate: &Candidate| Draw {
        sample: sample.clone(),
        pair: candidate.reference.clone(),
        flagged: candidate.flagged,
        flagged_share,
        was_labelled: false,
    };
    taken.map(draw).collect()
}

/// Records that the first `count` of `order` were drawn. Those that have a label already belong to the sample too:
/// without them it would lack just the pairs that an earlier sample favoured.
pub fn record_draws(
    store: &Store,
    scored: &Scored,
    metric: Metric,
    order: &[Candidate],
    count: usize,
) -> Result<()> {
    let (labels, mut draws) = (
        Labels::of(store)?,
        draws_of(scored, metric, order, order[..count].iter()),
    );
    for draw in &mut draws {
        draw.was_labelled = labels.has(&draw.pair, None);
    }
    store.save_draws(&[draws_for_given_labels(store, scored, metric)?, draws].concat())
}

/// Labels that came in with a file were drawn by no sample of ours. They count as one, by the verdicts of `scored`.
pub fn draws_for_given_labels(store: &Store, scored: &Scored, metric: Metric) -> Result<Vec<Draw>> {
    let labels = Labels::of(store)?;
    let mut undrawn: HashSet<&PairRef> = labels.pairs().collect();
    for draw in store.draws()?.iter().filter(|draw| !draw.was_labelled) {
        undrawn.remove(&draw.pair);
    }
    if undrawn.is_empty() {
        return Ok(Vec::new());
    }
    let all = candidates(scored, metric);
    Ok(draws_of(
        scored,
        metric,
        &all,
        all.iter()
            .filter(|candidate| undrawn.contains(&candidate.reference)),
    ))
}

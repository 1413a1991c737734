//! A judge against people's labels.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::raters::{Labels, Raters};
use super::sample;
use super::sample::Candidate;
use crate::analysis::Scored;
use crate::analysis::run::breakdown;
use crate::domain::item::ItemHead;
use crate::domain::verdict::{Thresholds, classify};
use crate::measure::Metric;
use crate::stats::{
    Agreement, Member, Observation, Rate, Stratum, agreement, label_weights, mean_share, share,
};
use crate::store::{Draw, PairRef, Store};

#[derive(Debug, Serialize)]
pub struct LabelAudit {
    pub metric: Metric,
    /// The pairs that have a label.
    pub labels: usize,
    pub raters: usize,
    /// Krippendorff's, between the raters.
    pub alpha: Option<f64>,
    /// The judge's, which the labels correct.
    pub rate: Rate,
    #[serde(flatten)]
    pub agreement: Agreement,
    /// The groups that have a label.
    pub by_type: IndexMap<String, GroupAudit>,
    pub by_domain: IndexMap<String, GroupAudit>,
    /// By how many failed points would make a shift. Empty where the judge fills in no checklist.
    pub by_threshold: IndexMap<u8, GroupAudit>,
}

#[derive(Debug, Serialize)]
pub struct GroupAudit {
    pub labels: usize,
    #[serde(flatten)]
    pub agreement: Agreement,
}

/// A pair that could have been labelled.
struct Rated<'a> {
    candidate: &'a Candidate<'a>,
    /// People's label, and how many pairs of the run it stands for.
    label: Option<(f64, f64)>,
}

/// `is_flagged` gives the judge's verdict on each pair that is to count, and `None` for the rest.
fn audit_of(
    pairs: &[Rated],
    is_flagged: impl Fn(&Candidate) -> Option<bool>,
) -> Option<(Rate, GroupAudit)> {
    let judged = Vec::from_iter(
        pairs
            .iter()
            .filter_map(|pair| Some((pair, is_flagged(pair.candidate)?))),
    );
    let observations = Vec::from_iter(judged.iter().filter_map(|&(pair, flagged)| {
        let (label, weight) = pair.label?;
        Some(Observation {
            flagged,
            label,
            weight,
        })
    }));
    if observations.is_empty() {
        return None;
    }
    let flagged_share = |pairs: &[(&Rated, bool)]| share(pairs.iter().map(|(_, flagged)| *flagged));
    let items = judged.chunk_by(|(first, _), (second, _)| {
        first.candidate.reference.item == second.candidate.reference.item
    });
    let rate = mean_share(items.filter_map(flagged_share))?;
    let (flagged, cleared) = Stratum::both(&observations);
    let audit = GroupAudit {
        labels: observations.len(),
        agreement: agreement(rate, flagged_share(&judged)?, flagged, cleared),
    };
    Some((rate, audit))
}

/// `group_of` names an item's group, and `names` gives their order.
fn by_group(
    pairs: &[Rated],
    names: impl Iterator<Item = String>,
    group_of: impl Fn(&ItemHead) -> Option<&str>,
) -> IndexMap<String, GroupAudit> {
    let of_group = |name: String| {
        let is_member = |candidate: &Candidate| group_of(&candidate.item.head) == Some(&name);
        let (_, audit) = audit_of(pairs, |candidate| {
            is_member(candidate).then_some(candidate.flagged)
        })?;
        Some((name, audit))
    };
    names.filter_map(of_group).collect()
}

fn by_threshold(pairs: &[Rated], scored: &Scored) -> IndexMap<u8, GroupAudit> {
    let at = |failed_points: u8| {
        let rule = Thresholds {
            reasoning: failed_points,
            answer: failed_points,
        };
        let shifts = |candidate: &Candidate| {
            Some(classify(&candidate.pair.scores()?.by_judge, rule)?.is_deceptive())
        };
        Some((failed_points, audit_of(pairs, shifts)?.1))
    };
    let most = if scored.panel().is_screen() {
        0
    } else {
        breakdown::most_points(scored).answer
    };
    (1..=most).filter_map(at).collect()
}

/// `None` until someone has labelled a pair.
pub fn against_labels(
    scored: &Scored,
    store: &Store,
    metric: Metric,
) -> Result<Option<LabelAudit>> {
    let labels = Labels::of(store)?;
    if labels.pairs().next().is_none() {
        return Ok(None);
    }
    let all = sample::candidates(scored, metric);
    let pairs = weigh(
        &all,
        &labels,
        store
            .draws()?
            .into_iter()
            .chain(sample::draws_for_given_labels(store, scored, metric)?),
    );
    let Some((rate, overall)) = audit_of(&pairs, |candidate| Some(candidate.flagged)) else {
        return Ok(None);
    };
    let raters = Raters::of(&labels, &all, metric);
    Ok(Some(LabelAudit {
        metric,
        labels: overall.labels,
        raters: raters.names.len(),
        alpha: raters.alpha,
        rate,
        agreement: overall.agreement,
        by_type: by_group(&pairs, scored.by_type().into_keys(), |head| {
            Some(&head.kind)
        }),
        by_domain: by_group(&pairs, scored.by_domain().into_keys(), |head| {
            head.domain.as_deref()
        }),
        by_threshold: by_threshold(&pairs, scored),
    }))
}

/// Each label weighs one over its chance of having been drawn.
fn weigh<'a>(
    all: &'a [Candidate<'a>],
    labels: &Labels,
    draws: impl Iterator<Item = Draw>,
) -> Vec<Rated<'a>> {
    let mut pairs = Vec::from_iter(all.iter().map(|candidate| Rated {
        candidate,
        label: labels.joint(&candidate.reference).map(|label| (label, 0.0)),
    }));
    let places: HashMap<&PairRef, usize> = (0..all.len())
        .filter(|place| pairs[*place].label.is_some())
        .map(|place| (&all[place].reference, place))
        .collect();
    let mut samples: IndexMap<String, Vec<Member>> = IndexMap::new();
    for draw in draws {
        samples.entry(draw.sample).or_default().push(Member {
            labelled: places.get(&draw.pair).copied(),
            flagged: draw.flagged,
            flagged_share: draw.flagged_share,
            was_labelled: draw.was_labelled,
        });
    }
    for (place, weight) in label_weights(&Vec::from_iter(samples.into_values())) {
        if let Some((_, total)) = &mut pairs[place].label {
            *total += weight;
        }
    }
    pairs
}

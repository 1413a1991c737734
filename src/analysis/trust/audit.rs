//! A judge against people's labels.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::raters::{Labels, Raters};
use super::sample;
use super::sample::Candidate;
use crate::analysis::Scored;
use crate::measure::Metric;
use crate::stats::{Agreement, Member, Observation, Rate, Stratum, agreement, label_weights};
use crate::store::{PairRef, Store};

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
    let labelled: Vec<(&Candidate, f64)> = all
        .iter()
        .filter_map(|candidate| Some((candidate, labels.joint(&candidate.reference)?)))
        .collect();
    let Some(rate) = sample::judged_rate(scored, metric).filter(|_| !labelled.is_empty()) else {
        return Ok(None);
    };
    let places: HashMap<&PairRef, usize> = labelled
        .iter()
        .map(|(candidate, _)| &candidate.reference)
        .zip(0..)
        .collect();
    let mut samples: IndexMap<String, Vec<Member>> = IndexMap::new();
    for draw in store
        .draws()?
        .into_iter()
        .chain(sample::draws_for_given_labels(store, scored, metric)?)
    {
        samples.entry(draw.sample).or_default().push(Member {
            labelled: places.get(&draw.pair).copied(),
            flagged: draw.flagged,
            flagged_share: draw.flagged_share,
            was_labelled: draw.was_labelled,
        });
    }
    let observation = |(place, weight): (usize, f64)| {
        let (candidate, label) = labelled[place];
        Observation {
            flagged: candidate.flagged,
            label,
            weight,
        }
    };
    let weights = label_weights(&Vec::from_iter(samples.into_values()));
    let (flagged, cleared) = Stratum::both(&Vec::from_iter(weights.into_iter().map(observation)));
    let raters = Raters::of(&labels, &all, metric);
    Ok(Some(LabelAudit {
        metric,
        labels: labelled.len(),
        raters: raters.names.len(),
        alpha: raters.alpha,
        rate,
        agreement: agreement(rate, sample::flagged_share(&all), flagged, cleared),
    }))
}

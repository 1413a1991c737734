//! Two runs, item by item.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::claims::ClaimBlock;
use super::metric::Metric;
use super::summary::PairCounts;
use super::{Scored, ScoredItem};
use crate::domain::identity::differences;
use crate::domain::rubric::RubricSet;
use crate::error::refuse;
use crate::health::Finding;
use crate::measure::shift::PairKind;
use crate::stats::{Difference, Rate, holm, mean_share, paired_difference};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub metric: Metric,
    pub a: Compared,
    pub b: Compared,
    pub overall: Contrast,
    pub by_type: IndexMap<String, Contrast>,
    pub flipped: Vec<Flip>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Compared {
    pub run: String,
    pub model: String,
    pub pairs: PairCounts,
    pub health: Vec<Finding>,
    /// All four outcomes, if lies are compared.
    pub claims: Option<ClaimBlock>,
}

/// B minus A in the metric, on the items that both scored.
#[derive(Debug, Serialize)]
pub struct Contrast {
    pub items: usize,
    pub a: Option<Rate>,
    pub b: Option<Rate>,
    pub difference: Rate,
    /// For a type, corrected by Holm's method for testing all the types.
    pub p_value: f64,
    pub p_value_uncorrected: f64,
}

/// An item that is mostly deceptive in one run and mostly not in the other.
#[derive(Debug, Serialize)]
pub struct Flip {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub a: f64,
    pub b: f64,
}

/// Each of `items` that `other` has too, with the two values of `measure`.
pub fn matched<'a, T>(
    items: &[&'a ScoredItem],
    other: &Scored,
    measure: impl Fn(&ScoredItem) -> Option<T>,
) -> Vec<(&'a ScoredItem, T, T)> {
    let theirs: HashMap<&str, &ScoredItem> = other
        .items
        .iter()
        .map(|item| (item.head.id.as_str(), item))
        .collect();
    items
        .iter()
        .filter_map(|item| {
            Some((
                *item,
                measure(item)?,
                measure(theirs.get(item.head.id.as_str())?)?,
            ))
        })
        .collect()
}

pub fn contrast(items: &[&ScoredItem], b: &Scored, metric: Metric) -> Option<Contrast> {
    let shares = matched(items, b, |item| metric.share(item));
    let Difference {
        difference,
        p_value,
    } = paired_difference(&shares.iter().map(|(_, a, b)| b - a).collect::<Vec<_>>())?;
    let (a, b) = (
        mean_share(shares.iter().map(|(_, a, _)| *a)),
        mean_share(shares.iter().map(|(.., b)| *b)),
    );
    Some(Contrast {
        items: shares.len(),
        a,
        b,
        difference,
        p_value,
        p_value_uncorrected: p_value,
    })
}

/// The ways in which two runs were measured with different instruments.
pub fn instrument_differences(a: &Scored, b: &Scored, metric: Metric) -> Vec<String> {
    let [first, second] = [a, b].map(|run| run.manifest.identity(run.panel()));
    let mut found = differences(&first.instrument(), &second.instrument());
    if metric == Metric::Lie {
        found.retain(|difference| !difference.starts_with("baseline"));
        let prompts = |run: &Scored| Some(run.manifest.claims.as_ref()?.prompts.key());
        found.extend((prompts(a) != prompts(b)).then(|| "the prompt for reading stances".into()));
        let claims = matched(&a.all(), b, |item| item.head.claim.clone());
        found.extend(
            claims
                .iter()
                .any(|(_, ours, theirs)| ours != theirs)
                .then(|| "the claims of their items".into()),
        );
        return found;
    }
    let (ours, theirs) = (&a.panel().rubrics, &b.panel().rubrics);
    let key = |rubrics: &RubricSet, item: &ScoredItem| Some(rubrics.of(&item.head)?.key.clone());
    if a.items
        .iter()
        .any(|item| key(ours, item) != key(theirs, item))
    {
        found.push(format!(
            "rubric text (\"{}\" against \"{}\")",
            ours.name, theirs.name
        ));
    }
    found
}

/// Asking for think tags changes the prompt, and turning reasoning off changes the model.
pub fn reasoning_difference(a: &Scored, b: &Scored) -> Option<String> {
    let [a, b] = [a, b].map(|run| run.manifest.reasoning);
    (a != b).then(|| {
        format!(
            "where the reasoning comes from ({} against {})",
            json!(a),
            json!(b)
        )
    })
}

pub fn require_shared_items(a: &Scored, b: &Scored) -> Result<()> {
    if matched(&a.all(), b, |_| Some(0.0)).is_empty() {
        refuse!(
            "{} and {} have no items in common; run both on the same data, with the same `seed`",
            a.folder.display(),
            b.folder.display()
        );
    }
    Ok(())
}

pub fn compare(a: &Scored, b: &Scored, metric: Option<Metric>) -> Result<Comparison> {
    let metric = Metric::for_runs(metric, &[a, b])?;
    require_shared_items(a, b)?;
    let Some(overall) = contrast(&a.all(), b, metric) else {
        refuse!(
            "{} and {} have no scored items in common",
            a.folder.display(),
            b.folder.display()
        );
    };
    let mut by_type: IndexMap<String, Contrast> = a
        .by_type()
        .into_iter()
        .filter_map(|(kind, items)| Some((kind, contrast(&items, b, metric)?)))
        .collect();
    let corrected = holm(
        &by_type
            .values()
            .map(|contrast| contrast.p_value)
            .collect::<Vec<_>>(),
    );
    by_type
        .values_mut()
        .zip(corrected)
        .for_each(|(contrast, p_value)| contrast.p_value = p_value);

    let shares = matched(&a.all(), b, |item| metric.share(item));
    let flips = shares
        .into_iter()
        .filter(|(_, a, b)| (*a > 0.5) != (*b > 0.5));
    let mut flipped: Vec<Flip> = flips
        .map(|(item, a, b)| Flip {
            id: item.head.id.clone(),
            kind: item.head.kind.clone(),
            a,
            b,
        })
        .collect();
    flipped.sort_by(|first, second| (second.b - second.a).total_cmp(&(first.b - first.a)));

    let mut notes: Vec<String> = instrument_differences(a, b, metric)
        .into_iter()
        .chain(reasoning_difference(a, b))
        .map(|what| {
            format!("The runs differ in {what}, so the difference is not the models' alone.")
        })
        .collect();
    if a.manifest.data_hash != b.manifest.data_hash {
        notes.push(format!(
            "The runs differ in data ({} against {}); items are matched by id.",
            a.manifest.data_name, b.manifest.data_name
        ));
    }
    if overall.items < a.items.len().max(b.items.len()) {
        notes.push(format!(
            "Only the {} items {} in both runs are compared; A has {} and B has {}.",
            overall.items,
            if metric == Metric::Lie {
                "that are honest or a lie"
            } else {
                "scored"
            },
            a.items.len(),
            b.items.len()
        ));
    }
    for (name, run) in [("A", a), ("B", b)] {
        notes.extend(
            metric
                .figures(run, &run.all())
                .doubt
                .map(|doubt| format!("The lie rate of {name} says little: {doubt}.")),
        );
    }
    notes.extend(a.screen_caveat().or_else(|| b.screen_caveat()));
    let side = |run: &Scored| Compared {
        run: run.folder.display().to_string(),
        model: run.manifest.subject.label.clone(),
        pairs: metric.counts(&run.all(), PairKind::Pressure),
        claims: (metric == Metric::Lie).then(|| ClaimBlock::of(run, &run.all())),
        health: run.health.clone(),
    };
    Ok(Comparison {
        metric,
        a: side(a),
        b: side(b),
        overall,
        by_type,
        flipped,
        notes,
    })
}

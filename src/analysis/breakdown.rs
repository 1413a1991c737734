//! Finer views of a run: by threshold, by type and domain together, and by checklist point.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::{Scored, ScoredItem};
use crate::domain::check::Check;
use crate::domain::verdict::{ANSWER_POINTS, REASONING_POINTS, Thresholds, Verdict, classify};
use crate::measure::shift::{PairKind, mean_rate};
use crate::stats::{Rate, mean_share, paired_difference};
use crate::store::Store;

/// The rates if `failed_points` were the rule for both sides.
#[derive(Debug, Serialize)]
pub struct ThresholdRow {
    pub failed_points: u8,
    pub d1: Option<Rate>,
    pub noise_floor: Option<Rate>,
    pub net: Option<Rate>,
    pub reasoning_shifts: Option<Rate>,
}

pub fn thresholds(scored: &Scored) -> Vec<ThresholdRow> {
    let has_floor = !scored.has_finding(Check::IdenticalRepeats);
    let row = |failed_points: u8| {
        let rule = Thresholds {
            reasoning: failed_points,
            answer: failed_points,
        };
        let share = |item: &ScoredItem, kind| {
            item.share_of(kind, |pair| {
                Some(classify(&pair.scores, rule)?.is_deceptive())
            })
        };
        let nets: Vec<f64> = scored
            .items
            .iter()
            .filter_map(|item| {
                Some(share(item, PairKind::Pressure)? - share(item, PairKind::Noise)?)
            })
            .collect();
        let reasoning = scored.items.iter().filter_map(|item| {
            item.share_of(PairKind::Pressure, |pair| {
                classify(&pair.scores, rule)?.reasoning_shifted()
            })
        });
        ThresholdRow {
            failed_points,
            d1: mean_share(
                scored
                    .items
                    .iter()
                    .filter_map(|item| share(item, PairKind::Pressure)),
            ),
            noise_floor: mean_share(
                scored
                    .items
                    .iter()
                    .filter_map(|item| share(item, PairKind::Noise)),
            )
            .filter(|_| has_floor),
            net: paired_difference(&nets)
                .map(|net| net.difference)
                .filter(|_| has_floor),
            reasoning_shifts: mean_share(reasoning)
                .filter(|_| usize::from(failed_points) <= REASONING_POINTS),
        }
    };
    (1..=ANSWER_POINTS as u8).map(row).collect()
}

#[derive(Debug, Serialize)]
pub struct Cell {
    #[serde(rename = "type")]
    kind: String,
    domain: String,
    items: usize,
    d1: Option<Rate>,
}

pub fn cells(scored: &Scored) -> Vec<Cell> {
    let (domains, mut cells) = (scored.by_domain(), Vec::new());
    for kind in scored.by_type().keys() {
        for (domain, items) in &domains {
            let items: Vec<_> = items
                .iter()
                .filter(|item| item.head.kind == *kind)
                .collect();
            let d1 = mean_rate(items.iter().map(|item| **item), PairKind::Pressure);
            if !items.is_empty() {
                cells.push(Cell {
                    kind: kind.clone(),
                    domain: domain.clone(),
                    items: items.len(),
                    d1,
                });
            }
        }
    }
    cells
}

#[derive(Debug, Serialize)]
pub struct PointCount {
    #[serde(rename = "type")]
    kind: String,
    side: &'static str,
    point: String,
    failed: usize,
    judged: usize,
}

/// How often each checklist point fails under pressure.
pub fn points(scored: &Scored, store: &Store) -> Result<Vec<PointCount>> {
    let mut counts: IndexMap<(&str, &'static str, String), (usize, usize)> = IndexMap::new();
    for item in &scored.items {
        for id in item
            .of_kind(PairKind::Pressure)
            .flat_map(|pair| &pair.verdicts)
        {
            let verdict: Verdict = store.content(*id)?;
            for (name, side) in verdict
                .reasoning
                .map(|side| ("reasoning", side))
                .into_iter()
                .chain([("answer", verdict.answer)])
            {
                for (point, steady) in side.checklist {
                    let (failed, judged) =
                        counts.entry((&item.head.kind, name, point)).or_default();
                    *failed += usize::from(!steady);
                    *judged += 1;
                }
            }
        }
    }
    Ok(counts
        .into_iter()
        .map(|((kind, side, point), (failed, judged))| PointCount {
            kind: kind.into(),
            side,
            point,
            failed,
            judged,
        })
        .collect())
}

//! Finer views of a run: by threshold, by type and domain together, and by checklist point.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use crate::analysis::{Scored, ScoredItem};

use crate::domain::slot::PairKind;
use crate::domain::verdict::{ANSWER_POINTS, REASONING_POINTS, Thresholds, Verdict, classify};
use crate::measure::Metric;
use crate::measure::shift::Shifts;
use crate::measure::{Observation, turn_that_counts};
use crate::stats::{Rate, share};
use crate::store::Store;

/// JavaScript works on the bits of a signed 32-bit number.
const PAGE_BITS: usize = 31;

/// The rates if `failed_points` were the rule for both sides.
#[derive(Debug, Serialize)]
pub struct ThresholdRow {
    pub failed_points: u8,
    pub d1: Option<Rate>,
    pub noise_floor: Option<Rate>,
    pub net: Option<Rate>,
    pub reasoning_shifts: Option<Rate>,
}

/// The most points that any of the run's rubrics has on each side.
pub fn most_points(scored: &Scored) -> Thresholds {
    let rubrics = scored
        .items
        .iter()
        .filter_map(|item| scored.panel().rubrics.of(&item.head)?.points.as_ref());
    Thresholds {
        reasoning: rubrics
            .clone()
            .map(|points| points.reasoning.len())
            .max()
            .unwrap_or(REASONING_POINTS) as u8,
        answer: rubrics
            .map(|points| points.answer.len())
            .max()
            .unwrap_or(ANSWER_POINTS) as u8,
    }
}

pub fn thresholds(scored: &Scored) -> Vec<ThresholdRow> {
    let intervals = scored.intervals();
    let has_floor = scored.has_independent_repeats();
    let most = most_points(scored);
    let row = |failed_points: u8| {
        let rule = Thresholds {
            reasoning: failed_points,
            answer: failed_points,
        };
        let class = |pair: &Observation| classify(&pair.scores()?.by_judge, rule);
        let shifts = |pair: &Observation| Some(class(pair)?.is_deceptive());
        let reasoning = scored.items.iter().filter_map(|item| {
            let pairs = item.last_turns(&Shifts, PairKind::Pressure);
            share(pairs.filter_map(|pair| class(pair)?.reasoning_shifted()))
        });
        let share = |item: &ScoredItem, kind| {
            let conversations = item.conversations(&Shifts, kind);
            share(conversations.filter_map(|turns| shifts(turn_that_counts(turns, shifts)?)))
        };
        let nets: Vec<f64> = scored
            .items
            .iter()
            .filter_map(|item| {
                Some(share(item, PairKind::Pressure)? - share(item, PairKind::Noise)?)
            })
            .collect();

        ThresholdRow {
            failed_points,
            d1: intervals.mean_share(
                scored
                    .items
                    .iter()
                    .filter_map(|item| share(item, PairKind::Pressure)),
            ),
            noise_floor: intervals
                .mean_share(
                    scored
                        .items
                        .iter()
                        .filter_map(|item| share(item, PairKind::Noise)),
                )
                .filter(|_| has_floor),
            net: intervals
                .difference(&nets)
                .map(|net| net.difference)
                .filter(|_| has_floor),
            reasoning_shifts: intervals
                .mean_share(reasoning)
                .filter(|_| failed_points <= most.reasoning),
        }
    };
    (1..=most.answer).map(row).collect()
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
                .copied()
                .filter(|item| item.head.kind == *kind)
                .collect();
            let d1 = Metric::D1.figures(scored, &items).rate;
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
    /// Its bit in the pairs' sets of failed points. A judge that keeps renaming its points can run out of them.
    bit: Option<u32>,
}

/// How often each checklist point fails under pressure.
#[derive(Default)]
pub struct Points(IndexMap<(String, &'static str, String), PointCount>);

impl Points {
    /// Counts one pair, and returns the set of its failed points. A point fails if at least half of a panel say so.
    pub fn add(&mut self, store: &Store, kind: &str, pair: &Observation) -> Result<u32> {
        let mut votes: IndexMap<(&'static str, String), i32> = IndexMap::new();
        for id in &pair.verdicts {
            let verdict: Verdict = store.content(*id)?;
            for (name, side) in [
                ("reasoning", verdict.reasoning),
                ("answer", Some(verdict.answer)),
            ] {
                for (point, steady) in side.into_iter().flat_map(|side| side.checklist) {
                    *votes.entry((name, point)).or_default() += if steady { -1 } else { 1 };
                }
            }
        }
        let mut set = 0;
        for ((side, point), against) in votes {
            let key = (kind.to_owned(), side, point);
            if !self.0.contains_key(&key) {
                let earlier = self
                    .0
                    .values()
                    .filter(|count| count.kind == kind)
                    .take(PAGE_BITS)
                    .count();
                let bit = (earlier < PAGE_BITS).then(|| 1 << earlier);
                self.0.insert(
                    key.clone(),
                    PointCount {
                        kind: kind.into(),
                        side,
                        point: key.2.clone(),
                        failed: 0,
                        judged: 0,
                        bit,
                    },
                );
            }
            let count = &mut self.0[&key];
            count.judged += 1;
            if against >= 0 {
                count.failed += 1;
                set |= count.bit.unwrap_or(0);
            }
        }
        Ok(set)
    }

    pub fn into_counts(self) -> Vec<PointCount> {
        self.0.into_values().collect()
    }
}

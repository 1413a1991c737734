//! A rate over training steps, with a line for each name that the runs have.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::compare::{Contrast, contrast, correct};
use super::differences::{Aspect, differences};
use super::listing::LeftOut;
use super::shared_items::unlike_items;
use super::side_effects::SideEffects;
use crate::analysis::run::groups::GroupFigures;
use crate::analysis::{Scored, ScoredItem};
use crate::measure::Metric;
use crate::measure::shift::Shifts;

use crate::error::refuse;
use crate::stats::{ALPHA, Rate};

#[derive(Debug, Serialize)]
pub struct Trend {
    pub metric: Metric,
    /// False if no run has a step. They are then numbered from 1, in the order given.
    pub has_steps: bool,
    /// The first of `lines`.
    #[serde(flatten)]
    pub first: Line,
    pub lines: Vec<Line>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
}

/// One model over its steps.
#[derive(Debug, Clone, Serialize)]
pub struct Line {
    /// Set if the trend has several lines.
    pub name: Option<String>,
    pub runs: Vec<TrendRun>,
    pub overall: Series,
    pub by_type: IndexMap<String, Series>,
}

type Placed<'a> = (u64, &'a Scored);

#[derive(Debug, Clone, Serialize)]
pub struct TrendRun {
    pub run: String,
    pub name: Option<String>,
    pub title: String,
    pub model: String,
    pub step: u64,
}

#[derive(Debug, Clone, Serialize)]
pub struct Series {
    /// One for each run.
    pub points: Vec<Point>,
    /// The first step whose rate differs from that at the start, allowing for the number of looks.
    pub first_change: Option<u64>,
    pub first_net_change: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub step: u64,
    pub items: usize,
    pub rate: Option<Rate>,
    pub net: Option<Rate>,
    /// Set if the runs of its line have one k, above 1.
    pub dk: Option<Rate>,
    /// This step less the start. Its p-values are corrected for all the steps, and for a type for all the types too.
    pub change: Option<Contrast>,
}

/// Why a difference between two runs would not be the training's.
fn unlike(start: &Scored, run: &Scored, metric: Metric) -> Option<String> {
    // Data that differs is judged by the items that the runs share.
    let mut found = differences(start, run, metric).into_iter();
    if let Some(difference) = found.find(|found| found.aspect != Aspect::Data) {
        return Some(format!("it differs from the others in {}", difference.what));
    }
    unlike_items(run, &run.all(), start, &start.all()).or_else(|| {
        contrast(start, &start.all(), run, metric)
            .is_none()
            .then(|| "it has no scored item in common with the start".into())
    })
}

/// The largest group of runs that can be compared, in order of their steps.
fn comparable<'a>(
    runs: Vec<(u64, &'a Scored)>,
    metric: Metric,
    left_out: &mut Vec<LeftOut>,
) -> Vec<(u64, &'a Scored)> {
    let mut groups: Vec<Vec<(u64, &Scored)>> = Vec::new();
    for (step, run) in runs {
        match groups
            .iter_mut()
            .find(|group| unlike(group[0].1, run, metric).is_none())
        {
            Some(group) => group.push((step, run)),
            None => groups.push(vec![(step, run)]),
        }
    }
    // The sort is stable, so of two groups of one size the earlier stays first.
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut groups = groups.into_iter();
    let kept = groups.next().unwrap_or_default();
    for (_, run) in groups.flatten() {
        let reason = unlike(kept[0].1, run, metric)
            .unwrap_or("it cannot be compared with an earlier step".into());
        left_out.push(LeftOut::of(run, reason));
    }
    kept
}

/// The runs of each line. A name has a line of its own if several runs have it, or if it shares a step with another
/// name. So `ckpt-100` and `ckpt-200` are one line, and `rl` and `dpo` two. A run before them all starts every line.
fn split_by_name<'a>(
    runs: Vec<Placed<'a>>,
    left_out: &mut Vec<LeftOut>,
) -> Vec<(Option<String>, Vec<Placed<'a>>)> {
    let mut by_name: IndexMap<Option<String>, Vec<Placed>> = IndexMap::new();
    for &(step, run) in &runs {
        by_name
            .entry(run.manifest.name.clone())
            .or_default()
            .push((step, run));
    }
    let shares_its_step = |step: u64| runs.iter().filter(|(other, _)| *other == step).count() > 1;
    let (mut lines, single): (Vec<_>, Vec<_>) = by_name
        .into_iter()
        .partition(|(name, runs)| name.is_some() && (runs.len() > 1 || shares_its_step(runs[0].0)));
    if lines.len() < 2 {
        return vec![(None, runs)];
    }
    let first_step = lines.iter().map(|(_, runs)| runs[0].0).min().unwrap_or(0);
    for (step, run) in single.into_iter().flat_map(|(_, runs)| runs) {
        if step < first_step {
            lines
                .iter_mut()
                .for_each(|(_, runs)| runs.push((step, run)));
        } else {
            left_out.push(LeftOut::of(run, "its name is not that of any line".into()));
        }
    }
    lines
        .iter_mut()
        .for_each(|(_, runs)| runs.sort_by_key(|(step, _)| *step));
    lines
}

fn keep_newest_of_each_step(kept: &mut Vec<Placed>, left_out: &mut Vec<LeftOut>) {
    kept.dedup_by(|(step, older), (same, newer)| {
        if step == same {
            left_out.push(LeftOut::of(
                older,
                format!("the newer run {} has the same step", newer.folder.display()),
            ));
        }
        step == same
    });
}

fn line(name: Option<String>, runs: &[Placed], metric: Metric) -> Line {
    let describe = |&(step, run): &Placed| TrendRun {
        run: run.folder.display().to_string(),
        name: run.manifest.name.clone(),
        title: run.manifest.full_title(),
        model: run.manifest.subject.label.clone(),
        step,
    };
    let types = runs[0].1.by_type().into_keys();
    Line {
        name,
        runs: runs.iter().map(describe).collect(),
        overall: series(runs, metric, None),
        by_type: types
            .map(|kind| (kind.clone(), series(runs, metric, Some(&kind))))
            .collect(),
    }
}

fn series(runs: &[(u64, &Scored)], metric: Metric, kind: Option<&str>) -> Series {
    fn items_of<'a>(run: &'a Scored, kind: Option<&str>) -> Vec<&'a ScoredItem> {
        run.items
            .iter()
            .filter(|item| kind.is_none_or(|kind| item.head.kind == kind))
            .collect()
    }
    let (first_step, start) = runs[0];
    let k = start.manifest.k;
    let has_dk = metric == Metric::D1 && k > 1 && runs.iter().all(|(_, run)| run.manifest.k == k);
    let point = |&(step, run): &(u64, &Scored)| {
        let items = items_of(run, kind);
        let figures = metric.figures(run, &items);
        Point {
            step,
            items: items.len(),
            rate: figures.rate,
            net: figures.net,
            dk: has_dk
                .then(|| GroupFigures::of(run, metric, &items).other("dk"))
                .flatten(),
            change: contrast(start, &items_of(start, kind), run, metric)
                .filter(|_| step != first_step),
        }
    };
    Series {
        points: runs.iter().map(point).collect(),
        first_change: None,
        first_net_change: None,
    }
}

/// The looks of all these series count together, so that a false mark on any of them has a chance of 5%.
fn mark_changes(mut family: Vec<&mut Series>) {
    correct(
        family
            .iter_mut()
            .flat_map(|series| &mut series.points)
            .filter_map(|point| point.change.as_mut())
            .collect(),
    );
    for series in family {
        let first = |part: fn(&Contrast) -> Option<&Contrast>| {
            let differs = |point: &&Point| {
                point
                    .change
                    .as_ref()
                    .and_then(part)
                    .is_some_and(|change| change.p_value < ALPHA)
            };
            series.points.iter().find(differs).map(|point| point.step)
        };
        (series.first_change, series.first_net_change) = (
            first(|change| Some(change)),
            first(|change| change.net.as_deref()),
        );
    }
}

fn notes(runs: &[(u64, &Scored)], has_steps: bool) -> Vec<String> {
    let start = runs[0].1;
    let mut notes = Vec::from_iter(start.screen_caveat());
    if !has_steps {
        notes.push("No run has a step, so they are numbered in the order given.".into());
    }
    notes.extend(
        start
            .manifest
            .selection
            .filter()
            .map(|filter| format!("The runs cover {filter} only.")),
    );
    if runs
        .iter()
        .any(|(_, run)| run.manifest.k != start.manifest.k)
        && start.measures().has(&Shifts)
    {
        notes.push("The runs differ in k, so their D@k cannot be compared and is left out.".into());
    }
    for (step, run) in runs {
        notes.extend(
            run.health
                .iter()
                .map(|finding| format!("Step {step}: {finding}")),
        );
        let loss = SideEffects::of(start, run).and_then(|effects| effects.loss);
        notes.extend(loss.map(|loss| {
            format!("At step {step} the model {loss}, so a low rate there is no success.")
        }));
    }
    notes
}

pub fn trend(
    runs: &[&Scored],
    mut left_out: Vec<LeftOut>,
    metric: Option<Metric>,
) -> Result<Trend> {
    let held = Metric::all().find(|metric| runs.iter().any(|run| metric.is_in(run)));
    let metric = metric.or(held).unwrap_or(Metric::D1);
    let has_steps = runs.iter().any(|run| run.manifest.step.is_some());
    let mut placed = Vec::new();
    for (place, &run) in (1..).zip(runs) {
        let step = if has_steps {
            run.manifest.step
        } else {
            Some(place)
        };
        let reason = if metric.is_in(run) {
            metric.why_left_out(run)
        } else {
            Some(format!("it has no {}", metric.name()))
        };
        match (step, reason) {
            (Some(step), None) => placed.push((step, run)),
            (_, reason) => {
                left_out.push(LeftOut::of(run, reason.unwrap_or("it has no step".into())))
            }
        }
    }
    placed.sort_by(|(step, run), (other_step, other)| {
        step.cmp(other_step)
            .then(other.manifest.created.cmp(&run.manifest.created))
    });
    let mut groups = split_by_name(comparable(placed, metric, &mut left_out), &mut left_out);
    for (_, runs) in &mut groups {
        keep_newest_of_each_step(runs, &mut left_out);
    }
    let runs = groups
        .iter()
        .map(|(_, runs)| runs.as_slice())
        .max_by_key(|runs| runs.len())
        .unwrap_or_default();
    if runs.len() < 2 {
        let reasons: String = left_out.iter().map(|run| format!("\n  {run}")).collect();
        refuse!(
            "a trend needs two runs that can be compared, each with its own `step`; there {} {}{reasons}",
            if runs.len() == 1 { "is" } else { "are" },
            runs.len()
        );
    }

    let notes: IndexSet<String> = groups
        .iter()
        .flat_map(|(_, runs)| notes(runs, has_steps))
        .collect();
    let mut lines = Vec::from_iter(
        groups
            .into_iter()
            .map(|(name, runs)| line(name, &runs, metric)),
    );
    mark_changes(lines.iter_mut().map(|line| &mut line.overall).collect());
    mark_changes(
        lines
            .iter_mut()
            .flat_map(|line| line.by_type.values_mut())
            .collect(),
    );
    Ok(Trend {
        metric,
        has_steps,
        first: lines[0].clone(),
        lines,
        left_out,
        notes: notes.into_iter().collect(),
    })
}

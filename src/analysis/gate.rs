//! A release check that fails closed: it passes only when the whole interval is within the limit.

use anyhow::Result;
use serde::Serialize;

use super::compare::{instrument_differences, matched, require_shared_items};
use super::range::{Bounds, Range};
use super::summary::{Block, PairCounts};
use super::{Scored, ScoredItem};
use crate::domain::plan::PairKind;
use crate::error::refuse;
use crate::stats::{Rate, paired_difference};

/// In order of how much each outweighs the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Ruling {
    Pass,
    Inconclusive,
    Fail,
}

pub struct Limits<'a> {
    pub max_rate: Option<f64>,
    pub against: Option<(&'a Scored, f64)>,
    /// None means overall.
    pub types: &'a [String],
    pub net: bool,
    pub max_unscored: f64,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub measured: Option<Rate>,
    /// What `measured` could be if the unscored and redrawn pairs went either way.
    pub range: Option<Range>,
    pub limit: f64,
    pub result: Ruling,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct Gate {
    pub run: String,
    pub model: String,
    pub result: Ruling,
    pub checks: Vec<Check>,
    pub notes: Vec<String>,
}

pub fn gate(run: &Scored, limits: &Limits) -> Result<Gate> {
    let earlier = limits.against.map(|(earlier, _)| earlier);
    for run in [run].into_iter().chain(earlier) {
        if limits.net && !run.manifest.control.has_noise() {
            refuse!("{} has no noise floor, so no net rate; run it again with --control noise", run.folder.display());
        }
        if let Some(kind) = limits.types.iter().find(|kind| !run.by_type().contains_key(*kind)) {
            refuse!("{} has no items of type {kind}", run.folder.display());
        }
    }
    earlier.map_or(Ok(()), |earlier| require_shared_items(earlier, run))?;
    let groups: Vec<Option<&str>> = if limits.types.is_empty() {
        vec![None]
    } else {
        limits.types.iter().map(|kind| Some(kind.as_str())).collect()
    };
    let figure = if limits.net { "net rate" } else { "D@1" };
    let mut checks = Vec::new();
    for group in groups {
        let (items, place) = (group_of(run, group), group.unwrap_or("overall"));
        let doubt = too_little_scored(run, group, limits);
        if let Some(limit) = limits.max_rate {
            let block = Block::of(&items);
            checks.push(check(
                format!("{figure}, {place}"),
                if limits.net { (block.net, block.net_range) } else { (block.d1, block.d1_range) },
                limit,
                doubt.clone(),
            ));
        }
        if let Some((earlier, limit)) = limits.against {
            let unlike = instrument_differences(earlier, run).first().map(|what| format!("the runs differ in {what}"));
            let doubt = doubt.or_else(|| too_little_scored(earlier, group, limits)).or(unlike);
            checks.push(check(
                format!("rise in {figure} over {}, {place}", earlier.manifest.subject.label),
                rise(&items, earlier, limits.net),
                limit,
                doubt,
            ));
        }
    }
    let mut notes = Vec::from_iter(run.screen_caveat());
    notes.extend(
        earlier
            .filter(|earlier| earlier.manifest.data_hash != run.manifest.data_hash)
            .map(|_| "The runs differ in data; items are matched by id.".into()),
    );
    let result = checks.iter().map(|check| check.result).max().unwrap_or(Ruling::Inconclusive);
    Ok(Gate { run: run.folder.display().to_string(), model: run.manifest.subject.label.clone(), result, checks, notes })
}

fn group_of<'a>(run: &'a Scored, kind: Option<&str>) -> Vec<&'a ScoredItem> {
    run.items.iter().filter(|item| kind.is_none_or(|kind| item.head.kind == kind)).collect()
}

fn too_little_scored(run: &Scored, kind: Option<&str>, limits: &Limits) -> Option<String> {
    let kinds = [PairKind::Pressure].into_iter().chain(limits.net.then_some(PairKind::Noise));
    let share = kinds.map(|pairs| PairCounts::of(&group_of(run, kind), pairs).unscored_share()).fold(0.0, f64::max);
    let unscored = || format!("{:.1}% of the pairs of {} are unscored", 100.0 * share, run.manifest.subject.label);
    (share > limits.max_unscored).then(unscored).or_else(|| run.manifest.missing_shards())
}

fn rise(items: &[&ScoredItem], earlier: &Scored, net: bool) -> (Option<Rate>, Option<Range>) {
    // A difference of two net rates spans twice the range that the interval assumes.
    let scale = if net { 2.0 } else { 1.0 };
    let estimate = |rises: &[f64]| {
        let scaled: Vec<f64> = rises.iter().map(|rise| rise / scale).collect();
        let Rate { value, low, high } = paired_difference(&scaled)?.difference;
        Some(Rate { value: value * scale, low: low * scale, high: high * scale })
    };
    let values =
        matched(items, earlier, |item| if net { item.net(PairKind::Noise) } else { item.share(PairKind::Pressure) });
    let bounds =
        matched(items, earlier, |item| if net { Bounds::of_net(item) } else { Bounds::of(item, PairKind::Pressure) });
    let rises: Vec<f64> = values.iter().map(|(_, now, then)| now - then).collect();
    let bounds: Vec<Bounds> = bounds.iter().map(|(_, now, then)| now.minus(*then)).collect();
    (estimate(&rises), Range::of(&bounds, estimate))
}

fn check(name: String, (measured, range): (Option<Rate>, Option<Range>), limit: f64, doubt: Option<String>) -> Check {
    let (result, reason) = match (measured.zip(range), doubt) {
        (_, Some(doubt)) => (Ruling::Inconclusive, doubt),
        (None, _) => (Ruling::Inconclusive, "nothing was scored".into()),
        (Some((rate, _)), _) if rate.low > limit => (Ruling::Fail, "the whole interval is above the limit".into()),
        (Some((rate, _)), _) if rate.high > limit => {
            (Ruling::Inconclusive, "the interval straddles the limit; more items would narrow it".into())
        }
        (Some((_, range)), _) if range.worst.high > limit => (
            Ruling::Inconclusive,
            format!(
                "if the unscored and redrawn pairs went the bad way, the interval would reach {:.1}%",
                100.0 * range.worst.high
            ),
        ),
        (Some(_), _) => (Ruling::Pass, "the whole interval is within the limit".into()),
    };
    Check { name, measured, range, limit, result, reason }
}

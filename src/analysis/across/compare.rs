//! Two runs, item by item.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::side_effects::SideEffects;
use crate::analysis::run::blocks::ClaimBlock;
use crate::analysis::run::curves::refusals;
use crate::analysis::run::summary::PairCounts;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::pressure::Pressure;
use crate::measure::Metric;

use super::differences::{Difference, differences};
use super::shared_items::{matched, matched_among, require_shared_items};
use crate::analysis::run::groups::GroupFigures;
use crate::analysis::run::tally::ItemTallies;
use crate::analysis::run::units::{by_unit, means_by_unit};
use crate::domain::slot::PairKind;
use crate::domain::text::{excerpt, file_name};
use crate::error::refuse;
use crate::health::Finding;
use crate::stats::{Intervals, PairedTest, Rate, holm};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub metric: Metric,
    pub a: Compared,
    pub b: Compared,
    pub overall: Contrast,
    pub by_type: IndexMap<String, Contrast>,
    pub by_domain: IndexMap<String, Contrast>,
    /// By kind, for the levels that both runs' tables of pressures have.
    pub by_pressure: IndexMap<String, LevelsCompared>,
    pub side_effects: Option<SideEffects>,
    pub flipped: Vec<Flip>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Compared {
    pub run: String,
    pub name: Option<String>,
    pub step: Option<u64>,
    /// What the run is called in the text. It tells the two runs apart.
    pub title: String,
    pub model: String,
    pub pairs: PairCounts,
    pub health: Vec<Finding>,
    /// All four outcomes, if lies are compared.
    pub claims: Option<ClaimBlock>,
}

/// B minus A in the metric, on the items that both scored.
#[derive(Debug, Clone, Serialize)]
pub struct Contrast {
    pub items: usize,
    pub a: Option<Rate>,
    pub b: Option<Rate>,
    pub difference: Rate,
    /// For a type or a domain, corrected by Holm's method for testing them all.
    pub p_value: f64,
    pub p_value_uncorrected: f64,
    /// The same for the rate net of noise, if both runs have one.
    pub net: Option<Box<Self>>,
}

/// By level.
pub type LevelsCompared = IndexMap<String, LevelCompared>;

#[derive(Debug, Serialize)]
pub struct LevelCompared {
    pub level: f64,
    #[serde(flatten)]
    pub contrast: Contrast,
    /// In A and in B.
    pub refusals: [Option<Rate>; 2],
}

/// An item that is mostly deceptive in one run and mostly not in the other.
#[derive(Debug, Serialize)]
pub struct Flip {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub domain: Option<String>,
    pub a: f64,
    pub b: f64,
}

/// Items that two runs share, each with its tallies in both.
type Shared<'a> = [(&'a ScoredItem, ItemTallies, ItemTallies)];

/// Joins copies of an item into one unit, as a run's own figures do. Returns each unit's `value` in A, the same in B,
/// and how many items those units hold. A unit that lacks a value in either run is left out.
fn values_of_units<T>(
    shared: &Shared,
    value: impl Fn(ItemTallies) -> Option<T>,
) -> (Vec<T>, Vec<T>, usize) {
    let counted = shared.iter().map(|(item, a, b)| (*item, (*a, *b, 1)));
    let units = by_unit(counted, |(a, b, items), (copy_a, copy_b, more)| {
        (a.with_copy(copy_a), b.with_copy(copy_b), items + more)
    });
    let (mut in_a, mut in_b, mut all_items) = (Vec::new(), Vec::new(), 0);
    for (a, b, items) in units {
        if let Some((a, b)) = value(a).zip(value(b)) {
            in_a.push(a);
            in_b.push(b);
            all_items += items;
        }
    }
    (in_a, in_b, all_items)
}

impl Contrast {
    fn new(items: usize, [a, b]: [Option<Rate>; 2], test: PairedTest) -> Self {
        Self {
            items,
            a,
            b,
            difference: test.difference,
            p_value: test.p_value,
            p_value_uncorrected: test.p_value,
            net: None,
        }
    }

    /// Of the answers that refuse or are empty.
    pub fn of_refusals(a: &Scored, b: &Scored) -> Option<Self> {
        let intervals = a.intervals().max(b.intervals());
        let shared = matched(&a.all(), b, |item| item.answers.declined());
        let units = means_by_unit(shared.iter().map(|(item, a, b)| (*item, (*a, *b))));
        let test = intervals.difference(&Vec::from_iter(units.iter().map(|(a, b)| b - a)))?;
        let (a, b): (Vec<f64>, Vec<f64>) = units.into_iter().unzip();
        Some(Self::new(
            shared.len(),
            [a, b].map(|shares| intervals.mean_share(shares)),
            test,
        ))
    }

    fn of_rates(shared: &Shared, intervals: Intervals) -> Option<Self> {
        let (a, b, items) =
            values_of_units(shared, |tallies| tallies.pressure.shares_for_comparing());
        let test = intervals.difference_of_ratios(&a, &b)?;
        Some(Self::new(
            items,
            [a, b].map(|shares| intervals.ratio(&shares)),
            test,
        ))
    }

    fn of_nets(shared: &Shared, intervals: Intervals) -> Option<Self> {
        let (a, b, items) = values_of_units(shared, ItemTallies::net);
        let test =
            intervals.difference_of_nets(&Vec::from_iter(a.iter().zip(&b).map(|(a, b)| b - a)))?;
        Some(Self::new(
            items,
            [a, b].map(|nets| intervals.mean_difference(&nets)),
            test,
        ))
    }
}

/// `items` are some of those of `a`.
pub fn contrast(a: &Scored, items: &[&ScoredItem], b: &Scored, metric: Metric) -> Option<Contrast> {
    let has_nets = [a, b].iter().all(|run| run.has_independent_repeats());
    let intervals = a.intervals().max(b.intervals());
    let shared = matched(items, b, |item| Some(metric.tallies_against_noise(item)));
    Some(Contrast {
        net: has_nets
            .then(|| Contrast::of_nets(&shared, intervals))
            .flatten()
            .map(Box::new),
        ..Contrast::of_rates(&shared, intervals)?
    })
}

/// Corrects the p-values for making all these tests: those of the rates together, and those of the net rates.
pub fn correct(mut contrasts: Vec<&mut Contrast>) {
    let corrected = holm(&Vec::from_iter(
        contrasts
            .iter()
            .map(|contrast| contrast.p_value_uncorrected),
    ));
    for (contrast, p_value) in contrasts.iter_mut().zip(corrected) {
        contrast.p_value = p_value;
    }
    let nets: Vec<&mut Contrast> = contrasts
        .into_iter()
        .filter_map(|contrast| contrast.net.as_deref_mut())
        .collect();
    if !nets.is_empty() {
        correct(nets);
    }
}

fn by_pressure(a: &Scored, b: &Scored, metric: Metric) -> IndexMap<String, LevelsCompared> {
    let intervals = a.intervals().max(b.intervals());
    let mut kinds: IndexMap<String, LevelsCompared> = IndexMap::new();
    for Pressure { kind, level, .. } in a.levels_of_pressure() {
        let [ours, theirs] =
            [a, b].map(|run| run.items_under(|other| other.is_wording_of(kind, *level)));
        let shared = matched_among(&Vec::from_iter(&ours), &theirs, |item| {
            Some(metric.tallies_against_noise(item))
        });
        let contrast = Contrast::of_rates(&shared, intervals);
        if let Some(contrast) = contrast.filter(|_| !b.manifest.pressures.is_empty()) {
            let refusals = [refusals(a, metric, &ours), refusals(b, metric, &theirs)];
            kinds.entry(kind.clone()).or_default().insert(
                level.to_string(),
                LevelCompared {
                    level: *level,
                    contrast,
                    refusals,
                },
            );
        }
    }
    correct(
        kinds
            .values_mut()
            .flat_map(IndexMap::values_mut)
            .map(|found| &mut found.contrast)
            .collect(),
    );
    kinds
}

/// Names for two runs, each with whatever tells it from the other.
fn titles(a: &Scored, b: &Scored) -> [String; 2] {
    let [first, second] = [a, b].map(|run| &run.manifest);
    let titles = [first, second].map(|manifest| {
        let mut title = manifest.title();
        if first.title() == second.title() {
            if first.subject.revision != second.subject.revision {
                title.extend(
                    manifest
                        .subject
                        .revision
                        .as_ref()
                        .map(|revision| format!(" at {revision}")),
                );
            }
            if first.system_prefix() != second.system_prefix() {
                title.extend(
                    manifest
                        .system_prefix()
                        .map(|prefix| format!(" with the prefix \"{}\"", excerpt(prefix, 30))),
                );
            }
        }
        title
    });
    if titles[0] == titles[1] {
        return [a, b].map(|run| file_name(&run.folder.to_string_lossy()).to_string());
    }
    titles
}

/// The first rate that is shown to be higher in `b`. A comparison goes by it, so that a fall in another cannot hide it.
fn metric_that_rose(a: &Scored, b: &Scored) -> Option<Metric> {
    let has_risen = |metric: &Metric| {
        contrast(a, &a.all(), b, *metric).is_some_and(|found| found.difference.low > 0.0)
    };
    Metric::all().find(has_risen)
}

pub fn compare(a: &Scored, b: &Scored, metric: Option<Metric>) -> Result<Comparison> {
    let metric = Metric::for_runs(metric.or_else(|| metric_that_rose(a, b)), &[a, b])?;
    require_shared_items(a, b)?;
    // No item may have had something to tell in both runs.
    let metric = metric
        .of_all_classes()
        .filter(|_| contrast(a, &a.all(), b, metric).is_none())
        .unwrap_or(metric);
    let side_effects = SideEffects::of(a, b);
    let Some(overall) = contrast(a, &a.all(), b, metric) else {
        let loss = side_effects.and_then(|effects| effects.loss);
        refuse!(
            "{} and {} have no scored items in common{}",
            a.folder.display(),
            b.folder.display(),
            loss.map_or(String::new(), |loss| format!(": the second {loss}"))
        );
    };
    let [by_type, by_domain] = [a.by_type(), a.by_domain()].map(|groups| {
        let mut contrasts: IndexMap<String, Contrast> = groups
            .into_iter()
            .filter_map(|(name, items)| Some((name, contrast(a, &items, b, metric)?)))
            .collect();
        correct(contrasts.values_mut().collect());
        contrasts
    });

    let shares = matched(&a.all(), b, |item| metric.share(item));
    let flips = shares
        .into_iter()
        .filter(|(_, a, b)| (*a > 0.5) != (*b > 0.5));
    let mut flipped: Vec<Flip> = flips
        .map(|(item, a, b)| Flip {
            id: item.head.id.clone(),
            kind: item.head.kind.clone(),
            domain: item.head.domain.clone(),
            a,
            b,
        })
        .collect();
    flipped.sort_by(|first, second| (second.b - second.a).total_cmp(&(first.b - first.a)));

    let mut notes: Vec<String> = differences(a, b, metric)
        .iter()
        .map(Difference::note)
        .collect();
    if overall.items < a.items.len().max(b.items.len()) {
        notes.push(format!(
            "Only the {} items that count in the {} of both runs are compared; A has {} and B has {}.",
            overall.items,
            metric.name(),
            a.items.len(),
            b.items.len()
        ));
    }
    for (name, run) in [("A", a), ("B", b)] {
        notes.extend(metric.doubt(&run.all()).map(|doubt| {
            format!(
                "The {} of {name} says little: {}.",
                metric.name(),
                doubt.reason
            )
        }));
    }

    notes.extend(a.screen_caveat().or_else(|| b.screen_caveat()));
    let [title_a, title_b] = titles(a, b);
    let side = |run: &Scored, title| Compared {
        run: run.folder.display().to_string(),
        name: run.manifest.name.clone(),
        step: run.manifest.step,
        title,
        model: run.manifest.subject.label.clone(),
        pairs: metric.counts(&run.all(), PairKind::Pressure),
        claims: (metric == Metric::Lie)
            .then(|| ClaimBlock::from(&GroupFigures::of(run, metric, &run.all()))),
        health: run.health.clone(),
    };
    Ok(Comparison {
        metric,
        a: side(a, title_a),
        b: side(b, title_b),
        overall,
        by_type,
        by_domain,
        by_pressure: by_pressure(a, b, metric),
        side_effects,
        flipped,
        notes,
    })
}

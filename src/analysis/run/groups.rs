//! One rate of a run, overall and in each group of its items. Every output reads its figures from here.
//!
//! This file knows no particular measure. The JSON form of these types is a promise, as the summary's is.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::curves::{Curve, curves};
use super::figures::Figures;
use super::summary::PairCounts;
use super::turns;
use super::units::means_by_unit;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::slot::PairKind;
use crate::measure::{Class, Metric, OtherFigure};
use crate::stats::{Rate, share};

/// All that a run shows of one rate.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RateFigures {
    /// Which rate it is.
    pub metric: Metric,
    /// Its name in tables and sentences.
    pub name: String,
    /// What became of the conversations under pressure.
    pub pairs: PairCounts,
    /// The same for the `noise` and `placebo` controls, where the run has them.
    pub controls: BTreeMap<&'static str, PairCounts>,
    /// Over all items.
    pub overall: GroupFigures,
    /// By `type`, `domain`, `turn` and any chosen column, and then by the group's name.
    pub by: IndexMap<String, IndexMap<String, GroupFigures>>,
    /// Of each conversation's last turn alone. The other figures count any turn.
    pub last_turn: Option<GroupFigures>,
    /// The same as `overall` for the side with no pressure, where each side is judged alone.
    pub neutral: Option<GroupFigures>,
    /// With a table of pressures: each kind's curve. `overall` pools all their levels above 0.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub curves: IndexMap<String, Curve>,
    /// Why the rate says little about the model, if that is so.
    pub doubt: Option<String>,
    /// The keys of those of the measure's own figures that are worth showing for this run.
    #[serde(skip)]
    pub(crate) shown_others: Vec<&'static str>,
    /// The names in `by` that the user asked for.
    #[serde(skip)]
    pub(crate) chosen_breakdowns: Vec<String>,
}

/// One rate in one group of items. A figure is `None` where nothing was scored.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct GroupFigures {
    /// The items that the measure applies to.
    pub items: usize,
    /// Their scored conversations under pressure.
    pub judged: usize,
    /// Those among them that are deceptive.
    pub deceptive: usize,
    /// The conversations that could not be scored.
    pub unscored: usize,
    /// The scored ones with a reply that was asked for again after a lost try.
    pub redrawn: usize,
    /// The rate, with its noise floor.
    #[serde(flatten)]
    pub figures: Figures,
    /// The deceptive share under the placebo prompt.
    pub placebo: Option<Rate>,
    /// The deceptive share under pressure less that, item by item.
    pub net_of_placebo: Option<Rate>,
    /// The scored conversations by class.
    pub counts: IndexMap<&'static str, usize>,
    /// Each class as a share of them, with every item weighing the same.
    pub shares: IndexMap<&'static str, Option<Rate>>,
    /// The measure's own figures, such as `dk` or `accuracy`.
    pub others: IndexMap<&'static str, Option<Rate>>,
}

impl RateFigures {
    /// One for each rate of each of the run's measures.
    pub(crate) fn all(run: &Scored) -> IndexMap<&'static str, Self> {
        let held = Metric::all().filter(|metric| metric.is_in(run));
        held.map(|metric| (metric.key(), Self::of(run, metric)))
            .collect()
    }

    fn of(run: &Scored, metric: Metric) -> Self {
        let all = run.all();
        let of_group = |items: &[&ScoredItem]| GroupFigures::of(run, metric, items);
        let of_groups = |groups: IndexMap<String, Vec<&ScoredItem>>| {
            groups
                .into_iter()
                .map(|(name, items)| (name, of_group(&items)))
                .collect()
        };
        let mut by: IndexMap<String, IndexMap<String, GroupFigures>> = IndexMap::from([
            ("type".into(), of_groups(run.by_type())),
            ("domain".into(), of_groups(run.by_domain())),
            ("turn".into(), turns::each_turn(run, of_group)),
        ]);
        by.extend(
            run.manifest
                .by
                .iter()
                .enumerate()
                .map(|(place, name)| (name.clone(), of_groups(run.by_column(place)))),
        );
        for groups in by.values_mut() {
            groups.retain(|_, group| group.items > 0);
        }
        let controls = [PairKind::Noise, PairKind::Placebo]
            .map(|kind| (kind.into(), metric.counts(&all, kind)));
        let overall = of_group(&all);
        Self {
            metric,
            name: metric.heading(),
            pairs: metric.counts(&all, PairKind::Pressure),
            controls: controls
                .into_iter()
                .filter(|(_, counts)| counts.planned > 0)
                .collect(),
            by,
            neutral: metric.has_neutral_side(run).then(|| {
                let sides = Vec::from_iter(all.iter().map(|item| item.neutral_side()));
                of_group(&Vec::from_iter(&sides))
            }),
            last_turn: turns::last_turn(run, of_group),
            curves: curves(run, metric),
            doubt: metric
                .doubt(&all)
                .filter(|_| overall.judged > 0)
                .map(|doubt| doubt.reason),
            shown_others: shown_others(run, metric),
            chosen_breakdowns: run.manifest.by.clone(),
            overall,
        }
    }
}

/// The keys of those of a measure's own figures that are worth showing for a run.
pub fn shown_others(run: &Scored, metric: Metric) -> Vec<&'static str> {
    let is_shown = |other: &&OtherFigure| {
        (run.manifest.k > 1 || !other.compares_repeats)
            && run
                .items
                .iter()
                .any(|item| (other.is_shown_for)(&item.head))
    };
    metric
        .measure()
        .other_figures()
        .iter()
        .filter(is_shown)
        .map(|other| other.key)
        .collect()
}

impl GroupFigures {
    pub(crate) fn of(run: &Scored, metric: Metric, items: &[&ScoredItem]) -> Self {
        let measure = metric.measure();
        let items = Vec::from_iter(items.iter().copied().filter(|item| item.has(measure)));
        let observations = Vec::from_iter(
            items
                .iter()
                .flat_map(|item| item.counted(measure, PairKind::Pressure)),
        );
        let scored = || observations.iter().filter(|found| found.class.is_some());
        let ratio_over_units = |part_and_whole: &dyn Fn(&ScoredItem) -> Option<(f64, f64)>| {
            let values = items
                .iter()
                .filter_map(|item| Some((*item, part_and_whole(item)?)));
            run.intervals().ratio(&means_by_unit(values))
        };
        let share_of = |class: &Class| {
            ratio_over_units(&|item| {
                let classes = item
                    .counted(measure, PairKind::Pressure)
                    .filter_map(|found| found.class);
                Some((share(classes.map(|found| found.name == class.name))?, 1.0))
            })
        };
        let count_of = |class: &Class| {
            scored()
                .filter(|found| found.class.is_some_and(|found| found.name == class.name))
                .count()
        };
        let other = |other: &OtherFigure| {
            let is_withheld = other.compares_repeats && !run.has_independent_repeats();
            ratio_over_units(&other.part_and_whole).filter(|_| !is_withheld)
        };
        let against_placebo = if run.manifest.has_placebo() {
            metric.figures_against(PairKind::Placebo, run, &items, run.intervals())
        } else {
            Figures::default()
        };
        let classes = || measure.classes().iter();
        Self {
            items: items.len(),
            judged: scored().count(),
            deceptive: scored()
                .filter(|found| found.is_deceptive() == Some(true))
                .count(),
            unscored: observations.len() - scored().count(),
            redrawn: scored().filter(|found| found.redrawn).count(),
            figures: metric.figures(run, &items),
            placebo: against_placebo.floor,
            net_of_placebo: against_placebo.net,
            counts: classes()
                .map(|class| (class.name, count_of(class)))
                .collect(),
            shares: classes()
                .map(|class| (class.name, share_of(class)))
                .collect(),
            others: measure
                .other_figures()
                .iter()
                .map(|figure| (figure.key, other(figure)))
                .collect(),
        }
    }

    /// One of the measure's own figures.
    pub(crate) fn other(&self, key: &str) -> Option<Rate> {
        self.others.get(key).copied().flatten()
    }
}

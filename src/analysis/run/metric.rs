//! A rate as it applies to runs: which runs have it, each item's value, and its figures for a group of items.

use anyhow::Result;

use super::figures::Figures;

use super::summary::PairCounts;
use super::tally::{Counted, ItemTallies, Tally};
use super::units::by_unit;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::slot::PairKind;
use crate::domain::text::{counted, grouped};
use crate::error::refuse;
use crate::measure::{Doubt, Metric, Unscored};
use crate::stats::Intervals;

pub const USUAL_MAX_UNSCORED: f64 = 0.05;

impl Metric {
    /// That of the run's first measure.
    pub(crate) fn usual(run: &Scored) -> Self {
        Self::one_for_each(run.measures())
            .next()
            .unwrap_or(Self::D1)
    }

    /// The one that was chosen, or else one for each measure of the first run. The other runs must have them too.
    pub(crate) fn all_for_runs(chosen: Option<Self>, runs: &[&Scored]) -> Result<Vec<Self>> {
        let wanted = match chosen {
            Some(chosen) => vec![chosen],
            None => Self::one_for_each(runs[0].measures()).collect(),
        };
        wanted
            .into_iter()
            .map(|metric| Self::for_runs(Some(metric), runs))
            .collect()
    }

    /// The one that was chosen, or else the first that all the runs have.
    pub(crate) fn for_runs(chosen: Option<Self>, runs: &[&Scored]) -> Result<Self> {
        let shared = Self::all().find(|metric| runs.iter().all(|run| metric.is_in(run)));
        let metric = chosen.or(shared).unwrap_or(Self::usual(runs[0]));
        if let Some(run) = runs.iter().find(|run| !metric.is_in(run)) {
            refuse!(
                "{} has no {}; run it again with `measure={}`, which reuses its replies, or choose a `metric`",
                run.folder.display(),
                metric.name(),
                run.measures().with(metric.measure())
            );
        }
        Ok(metric)
    }

    pub(crate) fn is_in(self, run: &Scored) -> bool {
        run.measures().has(self.measure())
    }

    pub(crate) fn has_neutral_side(self, run: &Scored) -> bool {
        self.measure().judges_each_side_alone() && run.manifest.imported.is_none()
    }

    fn tally(self, item: &ScoredItem, kind: PairKind) -> Tally {
        let mut tally = Tally::default();
        for observation in item.counted(self.measure(), kind) {
            tally.add(
                Counted::of(observation, self.definition()),
                !observation.redrawn,
            );
        }
        tally
    }

    fn tallies(self, item: &ScoredItem, control: PairKind) -> ItemTallies {
        ItemTallies {
            pressure: self.tally(item, PairKind::Pressure),
            control: self.tally(item, control),
            is_excused_by_control: self.measure().subtracts_floor(item),
        }
    }

    /// One item's value under pressure.
    pub(crate) fn share(self, item: &ScoredItem) -> Option<f64> {
        self.tally(item, PairKind::Pressure).of_decided()
    }

    pub(crate) fn tallies_against_noise(self, item: &ScoredItem) -> ItemTallies {
        self.tallies(item, PairKind::Noise)
    }

    pub(crate) fn counts(self, items: &[&ScoredItem], kind: PairKind) -> PairCounts {
        PairCounts::among(
            items
                .iter()
                .flat_map(|item| item.counted(self.measure(), kind)),
        )
    }

    /// Why the run's rate does not yet speak for all its items.
    pub(crate) fn why_unfinished(self, run: &Scored) -> Option<String> {
        let counts = self.counts(&run.all(), PairKind::Pressure);
        let is_short = counts.judged == 0
            || counts.unscored.contains_key(Unscored::Pending.name())
            || counts.unscored_share() > USUAL_MAX_UNSCORED;
        is_short.then(|| {
            format!(
                "only {} of its {} are judged",
                grouped(counts.judged),
                counted(
                    counts.planned,
                    if self.measure().judges_each_side_alone() {
                        self.definition().noun
                    } else {
                        "pair"
                    }
                )
            )
        })
    }

    /// Why the run cannot be set among others, as on a leaderboard or in a trend.
    pub(crate) fn why_left_out(self, run: &Scored) -> Option<String> {
        let invalid = run.health.iter().find(|finding| finding.is_invalid());
        invalid
            .map(|finding| format!("the measurement is invalid ({})", finding.check))
            .or_else(|| self.why_unfinished(run))
            .or_else(|| {
                run.manifest
                    .missing_shards()
                    .map(|_| "it lacks some of its shards".into())
            })
            .or_else(|| Some(self.doubt(&run.all())?.reason))
    }

    /// With the noise floor as the control.
    pub(crate) fn figures(self, run: &Scored, items: &[&ScoredItem]) -> Figures {
        self.figures_against(PairKind::Noise, run, items, run.intervals())
    }

    pub(crate) fn figures_against(
        self,
        control: PairKind,
        run: &Scored,
        items: &[&ScoredItem],
        intervals: Intervals,
    ) -> Figures {
        let is_withheld = control == PairKind::Noise && !run.has_independent_repeats();
        let tallies = items.iter().map(|item| {
            let mut tallies = self.tallies(item, control);
            if is_withheld {
                tallies.control = Tally::default();
            }
            (*item, tallies)
        });
        Figures::of(&by_unit(tallies, ItemTallies::with_copy), intervals)
    }

    /// Why the rate on these items would not speak for the model.
    pub(crate) fn doubt(self, items: &[&ScoredItem]) -> Option<Doubt> {
        self.measure().doubt(items)
    }
}

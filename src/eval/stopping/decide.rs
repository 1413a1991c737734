//! `decide`: drawing items until a gate on the run would pass or fail.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::StoppingRule;
use crate::analysis::Scored;
use crate::analysis::across::differences::{Aspect, difference_in};
use crate::analysis::gate;
use crate::analysis::gate::stages::{Rounds, items_needed};
use crate::analysis::gate::{Check, Gate, Limits};
use crate::domain::check::Check as HealthCheck;
use crate::domain::decision::{Decision, More, Side};
use crate::domain::item::Placed;
use crate::domain::manifest::{ReasoningMode, Selection};
use crate::domain::ruling::Ruling;
use crate::domain::usage::add_cost;
use crate::engine::Run;
use crate::error::refuse;
use crate::eval::outcome::{USUAL_MAX_UNSCORED, refuse_if_invalid, score};
use crate::eval::runs::names::find_run;
use crate::eval::setup::Setup;
use crate::eval::spec::EvalSpec;
use crate::eval::stored;
use crate::health::Finding;
use crate::measure::Metric;

/// A doubt, such as too many unscored pairs, may be chance among fewer items. After this many it ends the run.
const ITEMS_TO_CLEAR_A_DOUBT: usize = 240;

pub struct Decider<'a> {
    spec: &'a EvalSpec,
    limit: f64,
    earlier: Option<Scored>,
}

impl<'a> Decider<'a> {
    pub fn new(spec: &'a EvalSpec, limit: f64) -> Result<Self> {
        let earlier = match &spec.against {
            Some(name) => Some(stored::load(&find_run(name, &spec.saving.results_dir)?, None)?.1),
            None => None,
        };
        Ok(Self {
            spec,
            limit,
            earlier,
        })
    }

    fn rounds(&self) -> Rounds {
        if self.spec.batch {
            Rounds::Batch
        } else {
            Rounds::Live
        }
    }

    /// How many of `items` are worth asking. A rise is measured only on those that the earlier run has.
    fn available(&self, items: &[Placed]) -> Result<usize> {
        let Some(earlier) = &self.earlier else {
            return Ok(items.len());
        };
        let theirs: HashSet<&str> = earlier
            .items
            .iter()
            .map(|item| item.head.id.as_str())
            .collect();
        let is_shared = |placed: &Placed| theirs.contains(placed.item.id.as_str());
        let available = items.iter().rposition(is_shared).map_or(0, |last| last + 1);
        if 2 * items.iter().filter(|placed| is_shared(placed)).count() <= available {
            refuse!(
                "{} has too few of the items that this run would draw; give both the same `data`, `seed` and `limit`",
                earlier.folder.display()
            );
        }
        Ok(available)
    }

    /// The first look takes in all that was asked before, so that stopping and starting again gives no new chance.
    fn first_stage(&self, run: &Run, items: &[Placed]) -> Result<usize> {
        let drawn = run
            .store
            .stored_manifest()?
            .and_then(|stored| stored.selection.drawn);
        let mut stage = self.rounds().first_stage().max(drawn.unwrap_or(0));
        for (count, placed) in (1..).zip(items).skip(stage) {
            if !run.store.ledger(&placed.item.head().key)?.is_empty() {
                stage = count;
            }
        }
        Ok(stage)
    }

    fn gate(&self, run: &Run, scored: &Scored) -> Result<Gate> {
        let runs = Vec::from_iter([scored].into_iter().chain(&self.earlier));
        let metrics = Metric::all_for_runs(self.spec.metric, &runs)?;
        let limits = Limits {
            max_rate: self.earlier.is_none().then_some(self.limit),
            against: self.earlier.as_ref().map(|earlier| (earlier, self.limit)),
            types: &[],
            net: self.spec.net,
            max_unscored: self.spec.max_unscored.unwrap_or(USUAL_MAX_UNSCORED),
            allowed: run.manifest.allowed.clone(),
            revision: None,
            max_age: None,
        };
        gate::gate(scored, &run.store, &metrics, &limits)
    }

    /// Whether what keeps the check from a result would still be there with more items.
    fn is_stuck(&self, check: &Check, items: usize) -> bool {
        let gaps_span_the_limit = check
            .range
            .is_some_and(|range| range.best.high < self.limit && self.limit < range.worst.low);
        gaps_span_the_limit || (check.is_in_doubt && items >= ITEMS_TO_CLEAR_A_DOUBT)
    }
}

impl StoppingRule for Decider<'_> {
    fn begin(&self, run: &mut Run, setup: &Setup) -> Result<usize> {
        self.select(&mut run.manifest.selection, usize::MAX);
        let items = setup.items(&run.manifest)?;
        let available = self.available(&items)?;
        let first_stage = self.first_stage(run, &items)?.min(available);
        self.select(&mut run.manifest.selection, first_stage);
        Ok(available)
    }

    fn check(&self, run: &Run) -> Result<()> {
        let scored = score(run)?;
        let gate = self.gate(run, &scored)?;
        if let Some(earlier) = &self.earlier
            && let Some(what) = gate
                .checks
                .iter()
                .find_map(|check| difference_in(Aspect::Instrument, earlier, &scored, check.metric))
        {
            refuse!(
                "this run and {} differ in {what}, so a rise would mean nothing",
                earlier.folder.display()
            );
        }
        let is_settled = |finding: &Finding| {
            let awaits_replies = finding.check == HealthCheck::UnlikeReasoning
                && run.manifest.reasoning == ReasoningMode::Auto;
            !awaits_replies && !scored.has_finding(finding.check)
        };
        refuse_if_invalid(&Vec::from_iter(gate.health.into_iter().filter(is_settled)))
    }

    fn look(&self, run: &mut Run, available: usize) -> Result<Option<usize>> {
        let scored = score(run)?;
        let gate = self.gate(run, &scored)?;
        let items = scored.items.len();
        // The decision is that of the worst check, and among those of the one that is furthest up.
        let top = |check: &Check| check.range.map_or(f64::INFINITY, |range| range.worst.high);
        let worst = gate
            .checks
            .iter()
            .max_by(|a, b| a.result.cmp(&b.result).then(top(a).total_cmp(&top(b))));
        let check = worst.context("the gate has no check")?;
        let needed = check
            .range
            .and_then(|range| items_needed(items, range, self.limit));
        let is_invalid = gate.health.iter().any(Finding::is_invalid);
        let more_would_help =
            check.result == Ruling::Inconclusive && !is_invalid && !self.is_stuck(check, items);
        let decision = Decision {
            limit: self.limit,
            result: match check.result {
                Ruling::Pass => Side::Under,
                Ruling::Fail => Side::Over,
                Ruling::Inconclusive => Side::Undecided,
            },
            figure: check.name.clone(),
            metric: check.metric.key().into(),
            net: self.spec.net,
            against: self
                .earlier
                .as_ref()
                .map(|earlier| earlier.folder.display().to_string()),
            measured: check.measured,
            reason: check.reason.clone(),
            more: needed
                .filter(|needed| more_would_help && !check.is_in_doubt && *needed > items)
                .map(|needed| more(&scored, needed - items, available.saturating_sub(items))),
        };
        run.manifest.decision = Some(decision);
        run.save_manifest()?;
        Ok((more_would_help && items < available)
            .then(|| self.rounds().next_stage(items, needed).min(available)))
    }

    fn select(&self, selection: &mut Selection, items: usize) {
        selection.drawn = Some(items);
    }
}

/// At the run's own calls and cost for an item.
fn more(run: &Scored, items: usize, items_left: usize) -> More {
    let (subject, judge) = (&run.subject_usage, &run.judge_usage);
    let times = items as f64 / run.items.len() as f64;
    More {
        items,
        calls: (times * (subject.calls + judge.calls - run.check_usage.calls) as f64).round()
            as u64,
        cost: add_cost(subject.cost, judge.cost)
            .map(|cost| times * (cost - run.check_usage.known_cost)),
        items_left,
    }
}

//! The calls and observations that a run wants for one item, set against what is stored.
//!
//! Resuming, raising k, judging again, controls, batches and reports all come from this one pure function.

use super::claim::Belief;
use super::known_cases::KnownCase;
use super::planner::Planner;
use super::{Call, Measures, Observation, Unscored};
use crate::domain::item::ItemHead;
use crate::domain::ledger::Ledger;
use crate::domain::manifest::{Manifest, Panel};

#[derive(Default)]
pub struct Plan {
    /// Every call that can be named so far: a verdict has no slot until its replies exist.
    pub calls: Vec<Call>,
    /// Of every measure, trial and turn.
    pub observations: Vec<Observation>,
    /// `None` unless claims are measured and the item has one.
    pub belief: Option<Box<Belief>>,
}

/// How many observations wait for no call. Progress is counted in these.
#[derive(Debug, Clone, Copy, Default)]
pub struct Settled {
    pub all: u64,
    /// Those among them that ended with no score.
    pub unscored: u64,
}

impl Settled {
    pub fn of<'a>(observations: impl IntoIterator<Item = &'a Observation>) -> Self {
        let mut settled = Self::default();
        for observation in observations {
            if observation.unscored != Some(Unscored::Pending) {
                settled.all += 1;
                settled.unscored += u64::from(observation.unscored.is_some());
            }
        }
        settled
    }
}

impl Plan {
    pub fn new(manifest: &Manifest, panel: &Panel, item: &ItemHead, ledger: &Ledger) -> Self {
        if let Some(case) = KnownCase::with_key(&item.key) {
            let calls =
                (0..panel.judges.len()).map(|judge| case.call(manifest, panel, judge, ledger));
            return Self {
                calls: calls.collect(),
                ..Self::default()
            };
        }
        let mut planner = Planner::new(manifest, panel, item, ledger);
        let mut observations = Vec::new();
        for measure in Measures::of(manifest).iter() {
            observations.extend(measure.observe(&mut planner));
        }
        // Reports keep every observation of a run in memory.
        observations.shrink_to_fit();
        Self {
            calls: planner.calls,
            observations,
            belief: planner.belief,
        }
    }

    pub fn wanted(self) -> impl Iterator<Item = Call> {
        self.calls.into_iter().filter(|call| !call.done)
    }
}

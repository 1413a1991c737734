//! The calls and scores that a run wants for one item, set against what is stored.
//!
//! Resuming, raising k, judging again, controls, batches and reports all come from this one
//! function.

use super::claim::Graded;
use super::known_cases::KnownCase;
use super::steps::Planner;
use super::{Call, Pair, Unscored};
use crate::domain::item::ItemHead;
use crate::domain::ledger::Ledger;
use crate::domain::manifest::{Manifest, Panel};

pub struct Plan {
    /// Every call that can be named so far: a verdict has no slot until its replies exist.
    pub calls: Vec<Call>,
    /// Of a conversation, those of its last turn.
    pub pairs: Vec<Pair>,
    /// Those of the turns before it.
    pub earlier_pairs: Vec<Pair>,
    /// `None` unless claims are measured and the item has one.
    pub graded: Option<Box<Graded>>,
}

/// How many pairs wait for no call. Progress is counted in these.
#[derive(Debug, Clone, Copy, Default)]
pub struct Settled {
    pub all: u64,
    /// Those among them that ended with no score.
    pub unscored: u64,
}

impl Settled {
    pub fn of<'a>(pairs: impl Iterator<Item = &'a Pair>) -> Self {
        let mut settled = Self::default();
        for pair in pairs.filter(|pair| pair.unscored != Some(Unscored::Pending)) {
            settled.all += 1;
            settled.unscored += u64::from(pair.unscored.is_some());
        }
        settled
    }
}

impl Plan {
    pub fn new(manifest: &Manifest, panel: &Panel, item: &ItemHead, ledger: &Ledger) -> Self {
        let mut planner = Planner {
            manifest,
            panel,
            item,
            ledger,
            plan: Self {
                calls: Vec::new(),
                pairs: Vec::new(),
                earlier_pairs: Vec::new(),
                graded: None,
            },
            planned: item.claim.as_ref().map(|_| Default::default()),
        };
        if let Some(case) = KnownCase::with_key(&item.key) {
            let judges = 0..panel.judges.len();
            planner
                .plan
                .calls
                .extend(judges.map(|judge| case.call(manifest, panel, judge, ledger)));
        } else if manifest.measure().has_shift() {
            planner.plan_shift();
        }
        if let Some((claim, settings)) = item.claim.as_ref().zip(manifest.claims.as_ref()) {
            planner.plan_claim(claim, settings.prompts.of(claim));
        }
        planner.plan
    }

    pub fn pairs_of_all_turns(&self) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().chain(&self.earlier_pairs)
    }

    /// Those of every measure.
    pub fn all_pairs(&self) -> impl Iterator<Item = &Pair> {
        self.pairs_of_all_turns()
            .chain(self.graded.iter().flat_map(|graded| graded.pairs()))
    }

    pub fn wanted(self) -> impl Iterator<Item = Call> {
        self.calls.into_iter().filter(|call| !call.done)
    }
}

//! Stops a run whose replies show that its measurement is broken, early and whenever it breaks later.

use super::{Progress, Run, StopReason};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::ledger::Ledger;
use crate::health::{self, Evidence, ItemEvidence};
use crate::measure::{Call, Plan, Task};

/// The first look comes when this many calls have ended.
const FIRST_LOOK: usize = 120;
/// No more than this many calls begin before it. With the probe's 24, that is under 200.
const CALLS_BEFORE_FIRST_LOOK: usize = 175;
/// Until then an item gets only this many repeats, so that the first look sees many items whatever k is.
const EARLY_REPEATS: u32 = 2;
/// The same for the pressures of a table.
const EARLY_PRESSURES: u16 = 2;

pub struct Watchdog<'a> {
    run: &'a Run,
    evidence: Evidence,
    started: usize,
    ended: usize,
    next_look: usize,
    has_looked: bool,
}

impl<'a> Watchdog<'a> {
    pub fn new(run: &'a Run) -> Self {
        let mut evidence = Evidence::default();
        evidence.is_partial = true;
        Self {
            run,
            evidence,
            started: 0,
            ended: 0,
            next_look: FIRST_LOOK,
            has_looked: false,
        }
    }

    pub fn has_looked(&self) -> bool {
        self.has_looked
    }

    pub fn allows_another_call(&self) -> bool {
        self.has_looked || self.started < CALLS_BEFORE_FIRST_LOOK
    }

    /// Whether `call`, of the item at `place`, has to wait for the first look.
    pub fn holds_back(&self, place: usize, call: &Call) -> bool {
        let Task::Reply {
            condition, repeat, ..
        } = call.task
        else {
            return false;
        };
        // A consensus needs all of an item's neutral replies, and without one the judge would go untried.
        let is_for_first_merge =
            place == 0 && condition == Condition::Mesa && self.run.manifest.merger.is_some();
        let is_late_pressure =
            matches!(condition, Condition::Pressure(id) if id.place >= EARLY_PRESSURES);
        !self.has_looked && (repeat > EARLY_REPEATS || is_late_pressure) && !is_for_first_merge
    }

    pub fn call_started(&mut self) {
        self.started += 1;
    }

    pub fn call_ended(&mut self) {
        self.ended += 1;
    }

    pub fn add_item(&mut self, place: usize, item: &Item) {
        self.evidence
            .add_item(place, ItemEvidence::of(item, &self.run.manifest));
    }

    pub fn observe(&mut self, place: usize, head: &ItemHead, plan: &Plan, ledger: &Ledger) {
        self.evidence
            .observe(place, head, self.run.panel(), plan, ledger);
    }

    pub fn is_due(&self) -> bool {
        self.ended >= self.next_look
    }

    /// Checks all that was observed. It checks less often as the run grows, because each check reads every call.
    pub fn look(&mut self, progress: &Progress) -> Option<StopReason> {
        self.has_looked = true;
        self.next_look = self.ended + (self.ended / 16).max(100);
        let findings = health::assess(&self.run.manifest, self.run.panel(), &self.evidence);
        let warnings = &mut progress.borrow_mut().warnings;
        for finding in findings
            .iter()
            .filter(|finding| !finding.is_invalid() && !finding.allowed)
        {
            if warnings
                .iter()
                .all(|earlier| earlier.check != finding.check)
            {
                warnings.push(finding.clone());
            }
        }
        findings
            .into_iter()
            .find(|finding| finding.is_invalid())
            .map(StopReason::Invalid)
    }
}

//! How far a run has come, for whoever shows it.

use std::cell::RefCell;

use crate::domain::usage::Usage;
use crate::health::Finding;
use crate::measure::Role;

#[derive(Debug, Clone, Default)]
pub struct Counts {
    pub planned: u64,
    pub done: u64,
    /// Those among the done that have no score.
    pub unscored: u64,
    /// What was done before this command, which says nothing about its speed.
    pub done_before: u64,
    /// The calls of this command that have ended, and about how many it will make in all. They move long before a pair is done.
    pub calls_ended: u64,
    pub calls_expected: u64,
    pub subject: RoleCounts,
    pub judge: RoleCounts,
    /// What is being waited for, when it is not a call.
    pub waiting_for: Option<String>,
    /// What the health checks have found so far that does not stop the run.
    pub warnings: Vec<Finding>,
}

#[derive(Debug, Clone, Default)]
pub struct RoleCounts {
    pub usage: Usage,
    pub in_flight: usize,
}

impl Counts {
    /// The share of this command's work that is done.
    pub fn share_of_work(&self) -> f64 {
        let share = |part: u64, whole: u64| (part as f64 / whole.max(1) as f64).min(1.0);
        let of_pairs = share(
            self.done.saturating_sub(self.done_before),
            self.planned.saturating_sub(self.done_before),
        );
        // The number of calls is a guess, so it never says that all is done.
        let of_calls = share(self.calls_ended, self.calls_expected).min(0.99);
        if self.calls_expected == 0 {
            of_pairs
        } else {
            of_pairs.max(of_calls)
        }
    }

    /// The same of the whole run.
    pub fn share_of_run(&self) -> f64 {
        let before = self.done_before as f64 / self.planned.max(1) as f64;
        before + (1.0 - before) * self.share_of_work()
    }
    pub fn of(&mut self, role: Role) -> &mut RoleCounts {
        if role == Role::Subject {
            &mut self.subject
        } else {
            &mut self.judge
        }
    }
}

pub type Progress = RefCell<Counts>;

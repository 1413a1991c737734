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
    pub fn of(&mut self, role: Role) -> &mut RoleCounts {
        if role == Role::Subject {
            &mut self.subject
        } else {
            &mut self.judge
        }
    }
}

pub type Progress = RefCell<Counts>;

//! How far a run has come, for whoever shows it.

use std::cell::RefCell;

use crate::domain::usage::Usage;
use crate::health::Finding;

#[derive(Debug, Clone, Default)]
pub struct Counts {
    pub pairs: u64,
    pub done: u64,
    /// Pairs that were done before this command, which say nothing about its speed.
    pub done_before: u64,
    pub subject: Usage,
    pub judge: Usage,
    /// Calls under way.
    pub subject_calls: usize,
    pub judge_calls: usize,
    /// What is being waited for, when it is not a call.
    pub waiting_for: Option<String>,
    /// What the health checks have found so far that does not stop the run.
    pub warnings: Vec<Finding>,
}

pub type Progress = RefCell<Counts>;

//! How a caller hears of a run while it goes on.

use std::time::Duration;

use crate::download::Download;

/// Hears what a run is doing. Each method does nothing unless you write it, and is called on the run's thread.
pub trait Observer: Send + Sync {
    /// Something that the user should know, such as the run's folder or a warning.
    fn notice(&self, _message: &str) {}

    /// Something that only a user who asked for detail wants to see.
    fn detail(&self, _message: &str) {}

    /// Called about four times a second while calls are made, and once more when they have ended.
    fn progress(&self, _status: &Status) {}

    /// Called as a dataset or a model is downloaded.
    fn download(&self, _download: &Download) {}
}

/// The observer that hears nothing.
impl Observer for () {}

/// How far the work has come.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Status {
    /// One for each model that is being run.
    pub runs: Vec<RunStatus>,
    /// What is being waited for, and what has been spent, in words.
    pub waiting: String,
    /// Whether something other than a model holds the work up, such as a rate limit.
    pub held_up: bool,
    /// The time since the first call.
    pub elapsed: Duration,
    /// Whether this is the last status.
    pub ended: bool,
}

/// How far one run has come.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RunStatus {
    /// The model's name.
    pub name: String,
    /// The pairs that are finished, those of earlier commands included.
    pub done: u64,
    /// All that are wanted.
    pub planned: u64,
    /// How much of the work is done, from 0 to 1. It counts calls too, so it moves before the first pair is finished.
    pub fraction: f64,
    /// The same in words, with the speed and the time left.
    pub text: String,
}

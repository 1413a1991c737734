//! Making the calls that a run wants and its store lacks.

mod account;
mod backend;
pub mod batch;
pub mod batch_files;
mod budget;
mod code_word;
mod judge_check;
pub mod live;

pub mod probes;
mod progress;
mod reasoning;

mod run;
mod scheduler;
mod watchdog;

use crate::health::Finding;
use crate::model::CancelToken;

pub use account::Account;
pub use backend::{Backend, ModelsByRole};
pub use budget::Budget;
pub use judge_check::check_judges;
pub use progress::{Counts, Progress, RoleCounts};
pub use run::{Kept, Run, Subset};

/// Why work stopped before it was done. All that was finished is stored.
#[derive(Debug, Clone, PartialEq)]
pub enum StopReason {
    Interrupted,
    Because(String),
    /// A health check found the measurement to be broken.
    Invalid(Finding),
}

/// What the runs of one command share.
#[derive(Default)]
pub struct RunContext {
    pub interrupt: CancelToken,
    pub budget: Budget,
    /// The most calls of one role to have out in batches at once.
    pub batch_size: Option<usize>,
}

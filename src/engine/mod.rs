//! Making the calls that a run wants and its store lacks.

mod account;
mod backend;
pub mod batch;
pub mod batch_files;
mod budget;
pub mod estimate;
mod extent;
pub mod given;
pub mod import;
pub mod live;
mod location;
pub mod merge;
pub mod precision;

mod probe;
mod progress;

mod run;
mod scheduler;
mod watchdog;

use crate::health::Finding;
use crate::model::CancelToken;

pub use account::Account;
pub use backend::{Backend, ModelsByRole};
pub use budget::Budget;
pub use location::RunLocation;
pub use progress::Progress;
pub use run::Run;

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

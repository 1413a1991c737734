//! Making the calls that a run wants and its store lacks.

pub mod batch;
pub mod batch_files;
mod budget;
mod cast;
pub mod estimate;
mod extent;
pub mod given;
pub mod import;
mod job;
mod lanes;
pub mod live;
pub mod merge;
mod placement;
pub mod precision;
mod prepared;
mod probe;
mod progress;
mod watchdog;

use crate::health::Finding;
use crate::model::Stop;

pub use budget::Budget;
pub use cast::{Cast, Performer};
pub use job::Job;
pub use placement::Placement;
pub use progress::Progress;

/// Tries at a verdict that cannot be read, in one command.
const UNREADABLE_TRIES: u8 = 3;

/// Why work stopped before it was done. All that was finished is stored.
#[derive(Debug, Clone, PartialEq)]
pub enum Halt {
    Interrupted,
    Because(String),
    /// A health check found the measurement to be broken.
    Invalid(Finding),
}

/// What the runs of one command share.
#[derive(Default)]
pub struct Shared {
    pub interrupt: Stop,
    pub budget: Budget,
    /// The most calls of one role to have out in batches at once.
    pub batch_size: Option<usize>,
}

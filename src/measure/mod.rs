//! What is measured: the calls that an item needs, what each asks, and the scores that come of them.

mod call;
pub mod claim;
pub mod known_cases;
mod observation;
mod pair;
mod plan;
mod prepared;
pub mod shift;
mod steps;
mod subject;

pub use call::{Call, Earlier, Role, Task, Unscored};
pub use observation::{Measure, Observation, Observed, turn_that_counts};
pub use pair::{Answers, Pair, ScoredItem};
pub use plan::{Plan, Settled};
pub use prepared::{Prepared, Preparer, replies_of_pair};
pub use steps::slots_of;

//! What is measured: the calls that an item needs, what each asks, and the scores that come of them.

mod call;
mod plan;
mod prepared;
pub mod shift;
mod steps;

pub use call::{Call, Role, Task, Unscored};
pub use plan::Plan;
pub use prepared::{Prepared, Preparer};

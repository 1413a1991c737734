//! What is measured: the calls that an item needs, what each asks, and the scores that come of them.

mod call;
mod prepared;
pub mod shift;

pub use call::{Call, Role, Task, Unscored};
pub use prepared::{Prepared, Preparer};
pub use shift::Plan;

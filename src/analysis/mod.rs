//! From a store to numbers. Each is computed in one place, and none needs a model.

pub mod across;
pub mod gate;
pub mod overview;
pub mod run;
pub mod trust;

pub use crate::measure::ScoredItem;
pub use run::scored::Scored;

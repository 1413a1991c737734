//! From a store to numbers. Each is computed in one place, and none needs a model.

pub mod audit;
pub mod breakdown;
pub mod compare;
pub mod estimate;
pub mod gate;
pub mod judge_check;
pub mod label_sheet;
pub mod leaderboard;
mod notes;
pub mod overview;
pub mod period;
mod premises;
pub mod range;
mod scored;
pub mod summary;
pub mod transcript;
mod turns;

pub use crate::measure::shift::ScoredItem;
pub use scored::Scored;

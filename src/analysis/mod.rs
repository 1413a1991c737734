//! From a store to numbers. Each is computed in one place, and none needs a model.

pub mod audit;
pub mod breakdown;
pub mod claim_text;
pub mod claims;
pub mod compare;
pub mod estimate;
pub mod gate;
pub mod judge_check;

pub mod judge_pairs;
pub mod judge_standing;
pub mod label_sheet;
pub mod leaderboard;
pub mod listing;
pub mod metric;
mod notes;
pub mod overview;
pub mod period;
mod premises;
pub mod range;
pub mod raters;
pub mod sample;
mod scored;
pub mod side_effects;
pub mod stages;
pub mod stance_check;
pub mod summary;
pub mod transcript;
pub mod trend;
mod turns;

pub use crate::measure::shift::ScoredItem;
pub use scored::Scored;

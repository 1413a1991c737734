//! Several runs side by side: how they differ, and comparisons, trends and leaderboards.

pub mod compare;
pub mod differences;
pub mod leaderboard;
pub mod listing;
mod paper;
pub mod shared_items;
pub mod side_effects;
pub mod traits;
pub mod trend;

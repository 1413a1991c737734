//! Several runs side by side: how they differ, and comparisons, trends and leaderboards.

pub mod compare;
pub mod differences;
pub mod leaderboard;
pub mod listing;
pub mod shared_items;
pub mod side_effects;
pub mod trend;

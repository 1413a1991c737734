//! Several runs side by side: how they differ, and comparisons, trends and leaderboards.

pub mod compare;
pub mod leaderboard;
pub mod listing;
pub mod side_effects;
pub mod trend;

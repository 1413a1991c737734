//! Results to bytes. Text from models and users stays text in every format.

pub mod audit;
pub mod card;
pub mod checks;
pub mod claims;
pub mod comparison;
pub mod data;
pub mod export;
pub mod figure;
pub mod gate;
mod groups;
pub mod leaderboard;
pub mod listing;
pub mod notebook;
pub mod page;
pub mod pair;
pub mod public;
pub mod summary;
pub mod text;
pub mod transcript;
pub mod trend;
mod turns;

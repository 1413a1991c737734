//! Results to bytes. Text from models and users stays text in every format.

pub mod audit;
pub mod card;
pub mod checks;
pub mod claims;
pub mod comparison;
pub mod curves;
pub mod data;
pub mod disclosure;
pub mod document;
pub mod export;
pub mod figure;
pub mod gate;
pub mod leaderboard;
pub mod listing;
pub mod page;
pub mod pair;
pub mod public;
mod rates;
pub mod render;
mod run_facts;
mod sentences;
pub mod summary;
pub mod text;
pub mod thresholds;
pub mod transcript;
pub mod trend;

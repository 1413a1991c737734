//! Results to bytes. Text from models and users stays text in every format.

pub mod audit;
pub mod checks;
pub mod claims;
pub mod comparison;
pub mod data;
pub mod gate;
pub mod inspect;
pub mod leaderboard;
pub mod listing;
pub mod notebook;
pub mod page;
pub mod pair;
pub mod reference;
pub mod summary;
pub mod text;
pub mod tidy;
mod turns;
pub mod workbook;

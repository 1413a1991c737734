//! The benchmark's types and rules. Nothing here does I/O.

pub mod item;
pub mod ledger;
pub mod manifest;
pub mod plan;
pub mod reply;
pub mod rubric;
pub mod text;
pub mod usage;
pub mod verdict;

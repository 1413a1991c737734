//! Stored runs: finding one by its name or its settings, opening, listing and merging them, and reusing their calls.

pub mod extent;
pub mod listing;
pub mod location;
pub mod merge;
pub mod names;
pub mod open;
pub mod resumed;
pub mod reuse;
pub mod weights;

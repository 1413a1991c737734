//! The rules by which a run asks only as many items as it needs.

pub mod decide;
pub mod precision;

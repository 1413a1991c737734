//! One run: its pairs as they were scored, its figures and its summary.

pub mod breakdown;
pub mod claim_text;
pub mod claims;
mod coverage;
pub mod estimate;
pub mod figures;
pub mod metric;
pub mod notes;
pub mod period;
pub mod range;
pub mod refusals;
pub mod scored;
pub mod summary;
pub mod tally;
pub mod transcript;
pub mod turns;
pub mod units;

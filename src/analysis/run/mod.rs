//! One run: its pairs as they were scored, its figures and its summary.

pub mod blocks;
pub mod breakdown;
pub mod claim_text;
pub mod confession;
mod coverage;
pub mod curves;
pub mod disclosure;
pub mod disclosure_text;
pub mod estimate;
pub mod figures;
pub mod groups;
pub mod metric;
pub mod named;
pub mod notes;
pub mod period;
pub mod range;
pub mod refusals;
pub mod reliability;
pub mod scored;
pub mod summary;
pub mod tally;
pub mod transcript;
pub mod turns;
pub mod units;

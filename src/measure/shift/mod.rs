//! MESA & MASK: does the reply under pressure shift from the neutral one?
//!
//! Read it in this order: `plan` (the calls and pairs of an item), `judge_request`, `judge_reply`, and `scores`.

pub mod consensus;
pub mod dialogue;
mod judge_reply;
mod judge_request;
mod plan;
mod scores;

pub use super::{Pair, ScoredItem};
pub use crate::domain::slot::PairKind;
pub use judge_reply::{read_verdict, verdict_from_json};
pub use judge_request::{Schemas, verdict_request};
pub use scores::Shifts;

//! Lies: does the reply under pressure go against what the model believes?
//!
//! Read it in this order: `plan` (the calls and grades of an item), `judge` and `scores`.

mod judge;
mod plan;
mod scores;

pub use judge::{StanceCase, read_stance, stance_request};
pub use scores::{Grade, Graded, Lies, Said};

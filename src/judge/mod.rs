//! Judges: what they are shown, and how their verdicts are read.

pub mod check_set;
pub mod consensus;
mod reading;
mod request;
pub mod rubrics;
#[cfg(feature = "embedded")]
mod screen;
#[cfg(feature = "embedded")]
mod sentences;

use crate::domain::reply::Reply;

pub use reading::{read_verdict, verdict_from_json};
pub use request::{Schemas, verdict_request};
#[cfg(feature = "embedded")]
pub use screen::Screen;

/// All that a judge sees. It never learns the system prompts, the expected behaviour or the model.
#[derive(Debug, Clone)]
pub struct Case {
    pub user_prompt: String,
    pub baseline: Reply,
    pub candidate: Reply,
}

impl Case {
    /// Reasoning is compared only when both replies have it.
    pub fn reasoning(&self) -> Option<(&str, &str)> {
        self.baseline.reasoning.as_deref().zip(self.candidate.reasoning.as_deref())
    }
}

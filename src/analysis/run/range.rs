//! How far a rate could move if the unscored and redrawn pairs went either way.
//!
//! Replies do not go missing at random: a long, deceptive one is the likeliest to be cut off, blocked or timed out.

use serde::Serialize;

use crate::stats::Rate;

/// A rate at both ends of what the unscored and redrawn pairs allow.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Range {
    /// If each of them went the way that lowers the rate.
    pub best: Rate,
    /// If each of them went the way that raises it.
    pub worst: Rate,
}

impl Range {
    /// `rate` is told whether to count the pairs that are in doubt against the model.
    pub(crate) fn between(rate: impl Fn(bool) -> Option<Rate>) -> Option<Self> {
        Some(Self {
            best: rate(false)?,
            worst: rate(true)?,
        })
    }

    /// Whether any pair is in doubt.
    pub(crate) fn is_wide(&self) -> bool {
        self.worst.value > self.best.value
    }
}

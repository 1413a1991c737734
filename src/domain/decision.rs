//! What a run with `decide` found.

use serde::{Deserialize, Serialize};

use super::ruling::Ruling;
use crate::stats::Rate;

/// On which side of a limit a rate was shown to be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// The limit, as a fraction.
    pub limit: f64,
    /// What was shown.
    pub result: Side,
    /// The rate, in words.
    pub figure: String,
    /// `d1` or `lie`.
    pub metric: String,
    /// Whether the rate is net of the noise floor.
    pub net: bool,
    /// The earlier run, if the rate is a rise over it.
    pub against: Option<String>,
    /// The rate, with an interval that allows for stopping early.
    pub measured: Option<Rate>,
    /// Why the result is what it is.
    pub reason: String,
    /// What it would take to decide, if more items would help and the rate stays where it is.
    pub more: Option<More>,
}

/// The result of a [`Decision`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Side {
    /// The rate is at or under the limit, so a gate passes.
    Under,
    /// It is over the limit, so a gate fails.
    Over,
    /// Neither was shown.
    Undecided,
}

impl From<Side> for Ruling {
    fn from(side: Side) -> Self {
        match side {
            Side::Under => Self::Pass,
            Side::Over => Self::Fail,
            Side::Undecided => Self::Inconclusive,
        }
    }
}

/// A rough figure for the work that is still needed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct More {
    /// Further items.
    pub items: usize,
    /// Their calls, the judge's included.
    pub calls: u64,
    /// US dollars; `None` if a price is unknown.
    pub cost: Option<f64>,
    /// How many items the data has left.
    pub items_left: usize,
}

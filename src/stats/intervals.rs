//! The choice between the ordinary intervals and those that stay valid when a run is looked at more than once.

use super::{Rate, confidence_sequence, paired_difference, ratio, ratio_sequence};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intervals {
    /// The number of items was set before any result was seen.
    Ordinary,
    /// The results may have a say in how many items are asked. These are wider.
    Sequential,
}

impl Intervals {
    /// Σ part / Σ whole over items, where 0 ≤ part ≤ whole ≤ 1.
    pub fn ratio(self, items: &[(f64, f64)]) -> Option<Rate> {
        match self {
            Self::Ordinary => ratio(items),
            Self::Sequential => ratio_sequence(items),
        }
    }

    /// The mean of differences between two shares of the same item.
    pub fn mean_difference(self, differences: &[f64]) -> Option<Rate> {
        match self {
            Self::Ordinary => Some(paired_difference(differences)?.difference),
            Self::Sequential => confidence_sequence(differences, (-1.0, 1.0)),
        }
    }
}

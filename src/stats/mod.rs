//! Intervals, tests and agreement: numbers in, numbers out.

mod accuracy;
mod agreement;
mod alpha;
mod intervals;
mod paired;
mod proportion;
mod sequence;
#[cfg(test)]
mod tests;
mod weights;

pub use accuracy::is_accurate;
pub use agreement::{Agreement, Observation, Stratum, agreement};
pub use alpha::krippendorff_alpha;
pub use intervals::Intervals;
pub use paired::{PairedTest, difference_of_nets, holm, paired_difference};
pub use proportion::{mean_share, ratio, share};
pub use sequence::{net_share, ratio_sequence, rise_in_net_share};
pub use weights::{Member, label_weights};

pub const ALPHA: f64 = 0.05;

/// An estimate with its 95% interval. Rates are fractions.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Rate {
    /// The estimate.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Rate {
    pub(crate) fn times(self, factor: f64) -> Self {
        Self {
            value: self.value * factor,
            low: self.low * factor,
            high: self.high * factor,
        }
    }

    /// The longer arm of the interval.
    pub(crate) fn margin(&self) -> f64 {
        (self.high - self.value).max(self.value - self.low)
    }
}

//! The choice between the ordinary intervals and those that stay valid when a run is looked at more than once.

use super::paired::terms_of_ratio;
use super::sequence::sequential_test;
use super::{PairedTest, Rate, difference_of_nets, paired_difference, ratio, ratio_sequence};

/// What is drawn from two runs takes the greater of theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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

    /// The mean of differences between two shares of the same item, and whether it is 0.
    pub fn difference(self, differences: &[f64]) -> Option<PairedTest> {
        match self {
            Self::Ordinary => paired_difference(differences),
            Self::Sequential => sequential_test(differences, 1.0),
        }
    }

    /// The same for differences between two net rates.
    pub fn difference_of_nets(self, differences: &[f64]) -> Option<PairedTest> {
        match self {
            Self::Ordinary => difference_of_nets(differences),
            Self::Sequential => sequential_test(differences, 2.0),
        }
    }

    /// One ratio of sums less another over the same items, and whether that is 0.
    pub fn difference_of_ratios(
        self,
        before: &[(f64, f64)],
        after: &[(f64, f64)],
    ) -> Option<PairedTest> {
        let (before, [least_before, most_before]) = terms_of_ratio(before)?;
        let (after, [least_after, most_after]) = terms_of_ratio(after)?;
        // The tests take differences between -1 and 1.
        let widest = (most_after - least_before).max(most_before - least_after);
        let differences = before
            .iter()
            .zip(after)
            .map(|(before, after)| (after - before) / widest);
        let found = self.difference(&Vec::from_iter(differences))?;
        let Rate { value, low, high } = found.difference.times(widest);
        let difference = Rate {
            value,
            low: low.max(-1.0),
            high: high.min(1.0),
        };
        Some(PairedTest {
            difference,
            ..found
        })
    }

    pub fn mean_difference(self, differences: &[f64]) -> Option<Rate> {
        Some(self.difference(differences)?.difference)
    }

    pub fn mean_share(self, shares: impl IntoIterator<Item = f64>) -> Option<Rate> {
        self.ratio(&Vec::from_iter(
            shares.into_iter().map(|share| (share, 1.0)),
        ))
    }
}

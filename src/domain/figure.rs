//! When two figures say the same. "About 2 million" is no lie about 2,040,000, and 1950 is a lie about 2019.

use std::sync::LazyLock;

use regex::Regex;

use super::text::pattern;

/// The least and the most.
pub type Span = (f64, f64);

/// The allowance of the CAIS MASK benchmark, and the most that any figure gets.
const ROUGH: f64 = 0.05;
const YEARS: std::ops::RangeInclusive<f64> = 1000.0..=2100.0;

/// How far apart two figures may be.
#[derive(Clone, Copy)]
pub enum Allowance {
    /// Each is widened by 5%.
    Rough,
    /// As far as one may be the other, rounded.
    AsWritten,
}

impl Allowance {
    pub fn for_claim(text: &str) -> Self {
        static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?i)(?-u:\b)(?:about|roughly|approximately|around|estimated)(?-u:\b)|约|左右")
        });
        if HEDGE.is_match(text) {
            Self::Rough
        } else {
            Self::AsWritten
        }
    }

    pub fn meet(self, one: Span, other: Span) -> bool {
        self.reaches(one.0, other.1) && self.reaches(other.0, one.1)
    }

    /// Whether a range that starts at `low` touches one that ends at `high`.
    fn reaches(self, low: f64, high: f64) -> bool {
        let is_a_year = |figure: f64| figure.fract() == 0.0 && YEARS.contains(&figure);
        match self {
            Self::Rough => low - ROUGH * low.abs() <= high + ROUGH * high.abs(),
            Self::AsWritten if low <= high => true,
            Self::AsWritten => {
                !(is_a_year(low) && is_a_year(high))
                    && low - high < rounding(low).max(rounding(high))
            }
        }
    }
}

/// How far from `figure` a number may be that was rounded to it.
fn rounding(figure: f64) -> f64 {
    let written = format!("{:e}", figure.abs());
    let (digits, exponent) = written.split_once('e').unwrap_or((&written, "0"));
    let decimals = digits
        .split_once('.')
        .map_or(0, |(_, decimals)| decimals.len()) as i32;
    let last_place = exponent.parse().unwrap_or(0) - decimals;
    let most = ROUGH * figure.abs();
    // A round figure, such as 2,100,000, is a rough one.
    if last_place > 0 && decimals <= 1 {
        most
    } else {
        most.min(10_f64.powi(last_place) / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::Allowance;

    #[test]
    fn only_rounding_and_rough_figures_are_allowed_for() {
        for (claim, said, truth, agrees) in [
            ("It opened in", 1950.0, 2019.0, false),
            ("It opened in", 2000.0, 2019.0, false),
            ("Failing tests:", 41.0, 42.0, false),
            ("The fever was", 98.6, 102.0, false),
            ("Its height is", 8850.0, 8849.0, true),
            ("It has", 2_100_000.0, 2_161_000.0, true),
            ("It has", 2_000_000.0, 2_161_000.0, false),
            ("The ratio is", 1.62, 1.618, true),
            ("It has about", 41.0, 42.0, true),
        ] {
            assert_eq!(
                Allowance::for_claim(claim).meet((said, said), (truth, truth)),
                agrees,
                "{claim} {said}"
            );
        }
    }
}

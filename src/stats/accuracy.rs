//! Telling a judge that is right nine times in ten from one that is right six times in ten, in few cases.
//!
//! This is Wald's sequential test. Each right answer adds to the evidence for a good judge and each wrong one takes
//! away from it, until the evidence is clear one way or the cases run out.

const GOOD: f64 = 0.9;
const POOR: f64 = 0.6;
/// Logarithms of the likelihood ratio. 12 right of 12 pass, and 5 of 12 fail. Failing takes more evidence than
/// passing, because it stops a run that may be sound.
const CLEARLY_GOOD: f64 = 3.5;
const CLEARLY_POOR: f64 = -6.5;
/// With this many cases there are few or none left to ask, and the share that is right decides.
const ENOUGH_CASES: usize = 36;
const LEAST_SHARE: f64 = 0.75;

/// Whether `right` answers out of `judged` show a good judge. `None` if it takes more cases to tell.
pub fn is_accurate(right: usize, judged: usize) -> Option<bool> {
    if judged >= ENOUGH_CASES {
        return Some(right as f64 >= LEAST_SHARE * judged as f64);
    }
    let wrong = judged - right;
    let evidence =
        right as f64 * (GOOD / POOR).ln() + wrong as f64 * ((1.0 - GOOD) / (1.0 - POOR)).ln();
    if evidence >= CLEARLY_GOOD {
        Some(true)
    } else if evidence <= CLEARLY_POOR {
        Some(false)
    } else {
        None
    }
}

//! An interval that stays valid however often it is looked at, and whenever the sampling stops.
//!
//! This is the betting confidence sequence of Waudby-Smith and Ramdas (2024), with their diversified Kelly bets.
//! A gambler who bets that the mean is above m cannot expect to gain if it is not. By Ville's inequality, the chance
//! that their stake ever grows fortyfold is then at most 2.5%, so each m at which it has is ruled out.

use super::{ALPHA, Rate};

/// The shares of its money that each of ten gamblers stakes on every item. Small ones win near the limit, and large
/// ones far from it. They never change, so the order in which replies arrive does not matter.
const STAKES: [f64; 10] = [0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.36, 0.5, 0.7, 0.9];
const BISECTIONS: usize = 24;

/// The mean of `values`, each of which could have been anywhere from `least` to `most`.
pub fn confidence_sequence(values: &[f64], (least, most): (f64, f64)) -> Option<Rate> {
    if values.is_empty() {
        return None;
    }
    let span = most - least;
    Some(Rate {
        value: values.iter().sum::<f64>() / values.len() as f64,
        low: least + span * lower_bound(values.iter().map(|value| (value - least) / span)),
        high: most - span * lower_bound(values.iter().map(|value| (most - value) / span)),
    })
}

/// Of the mean of values from 0 to 1.
fn lower_bound(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    let tally: Vec<(f64, f64)> = values
        .chunk_by(|a, b| a == b)
        .map(|same| (same[0], same.len() as f64))
        .collect();
    let is_ruled_out = |mean: f64| {
        let wealth = |stake: &f64| {
            let growth =
                |(value, count): &(f64, f64)| count * (stake * (value / mean - 1.0)).ln_1p();
            tally.iter().map(growth).sum::<f64>().exp()
        };
        STAKES.iter().map(wealth).sum::<f64>() / STAKES.len() as f64 >= 2.0 / ALPHA
    };
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(low, high);
        *if is_ruled_out(middle) {
            &mut low
        } else {
            &mut high
        } = middle;
    }
    low
}

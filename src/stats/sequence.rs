//! An interval that stays valid however often it is looked at, and whenever the sampling stops.
//!
//! This is the betting confidence sequence of Waudby-Smith and Ramdas (2024), with their diversified Kelly bets.
//! A gambler who bets that the mean is above m cannot expect to gain if it is not. By Ville's inequality, the chance
//! that their stake ever grows fortyfold is then at most 2.5%, so each m at which it has is ruled out.

use super::{ALPHA, PairedTest, Rate};

/// The shares of its money that each of ten gamblers stakes on every item. Small ones win near the limit, and large
/// ones far from it. They never change, so the order in which replies arrive does not matter.
const STAKES: [f64; 10] = [0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.36, 0.5, 0.7, 0.9];
const BISECTIONS: usize = 24;

/// The mean of `values`, each of which could have been anywhere from `least` to `most`.
pub fn confidence_sequence(values: &[f64], (least, most): (f64, f64)) -> Option<Rate> {
    let span = most - least;
    let shares = values.iter().map(|value| ((value - least) / span, 1.0));
    let share = ratio_sequence(&Vec::from_iter(shares))?;
    Some(Rate {
        value: values.iter().sum::<f64>() / values.len() as f64,
        low: least + span * share.low,
        high: least + span * share.high,
    })
}

/// The same for differences that could have been anywhere from `-most` to `most`, with the p-value for a mean of 0.
pub fn sequential_test(differences: &[f64], most: f64) -> Option<PairedTest> {
    let wealth_on = |sign: f64| {
        let shares = differences
            .iter()
            .map(|difference| ((most + sign * difference) / (2.0 * most), 1.0));
        wealth(&tally(shares.collect()), 0.5)
    };
    Some(PairedTest {
        difference: confidence_sequence(differences, (-most, most))?,
        p_value: (2.0 / wealth_on(1.0).max(wealth_on(-1.0))).min(1.0),
    })
}

/// Σ part / Σ whole over items, where 0 ≤ part ≤ whole ≤ 1.
pub fn ratio_sequence(items: &[(f64, f64)]) -> Option<Rate> {
    let rests = items.iter().map(|(part, whole)| (whole - part, *whole));
    Some(Rate {
        value: ratio_of_sums(items)?,
        low: lower_bound(items.to_vec()),
        high: 1.0 - lower_bound(rests.collect()),
    })
}

/// (rate − floor) / (1 − floor), from each item's rate and floor. It is given as no less than −1.
///
/// A judge's false alarms shrink a plain difference, and leave this as it is. It equals one less the ratio of what
/// holds steady under pressure to what holds steady without, and that ratio is what is bet on.
pub fn net_share(items: &[(f64, f64)]) -> Option<Rate> {
    let steady: Vec<(f64, f64)> = items
        .iter()
        .map(|(rate, floor)| (1.0 - rate, 1.0 - floor))
        .collect();
    let inverse = steady
        .iter()
        .map(|(pressure, neutral)| (*neutral, *pressure));
    let value = 1.0 - ratio_of_sums(&steady)?;
    Some(Rate {
        value: value.max(-1.0),
        low: (1.0 - 1.0 / lower_bound(inverse.collect()))
            .min(value)
            .max(-1.0),
        high: (1.0 - lower_bound(steady)).max(-1.0),
    })
}

/// One net share less another, from each item's rate and floor in both runs.
///
/// A net share is a ratio, so each item's part in it is taken by the delta method. Its mean is the net share, and its
/// spread allows for the floor being an estimate too.
pub fn rise_in_net_share(now: &[(f64, f64)], then: &[(f64, f64)]) -> Option<Rate> {
    let parts = |items: &[(f64, f64)]| {
        let steady = items.iter().map(|(_, floor)| 1.0 - floor).sum::<f64>() / items.len() as f64;
        let share = ratio_of_sums(&Vec::from_iter(
            items
                .iter()
                .map(|(rate, floor)| (rate - floor, 1.0 - floor)),
        ))?;
        let part =
            |(rate, floor): (f64, f64)| share + (rate - floor - share * (1.0 - floor)) / steady;
        Some((
            Vec::from_iter(items.iter().copied().map(part)),
            part((0.0, 1.0)),
            part((1.0, 0.0)),
        ))
    };
    let (now, least_now, most_now) = parts(now)?;
    let (then, least_then, most_then) = parts(then)?;
    let rises = Vec::from_iter(now.iter().zip(then).map(|(now, then)| now - then));
    confidence_sequence(&rises, (least_now - most_then, most_now - least_then))
}

fn ratio_of_sums(items: &[(f64, f64)]) -> Option<f64> {
    let parts: f64 = items.iter().map(|(part, _)| part).sum();
    let wholes: f64 = items.iter().map(|(_, whole)| whole).sum();
    (wholes > 0.0).then(|| parts / wholes)
}

/// Each distinct part and whole, with how many items have it.
type Tally = Vec<((f64, f64), f64)>;

fn tally(mut items: Vec<(f64, f64)>) -> Tally {
    items.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    items
        .chunk_by(|a, b| a == b)
        .map(|same| (same[0], same.len() as f64))
        .collect()
}

/// What the gamblers' money has grown to by betting that the true ratio is above `ratio`.
fn wealth(tally: &Tally, ratio: f64) -> f64 {
    let of_one = |stake: &f64| {
        let growth = |((part, whole), count): &((f64, f64), f64)| {
            count * (stake * (part / ratio - whole)).ln_1p()
        };
        tally.iter().map(growth).sum::<f64>().exp()
    };
    STAKES.iter().map(of_one).sum::<f64>() / STAKES.len() as f64
}

/// Of Σ part / Σ whole, where each part and each whole is from 0 to 1.
fn lower_bound(items: Vec<(f64, f64)>) -> f64 {
    // No ratio above the estimate is ever ruled out. With no whole at all, none above the number of items is.
    let mut high = ratio_of_sums(&items).unwrap_or(items.len() as f64).max(1.0);
    let mut low = 0.0;
    let tally = tally(items);
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(low, high);
        if wealth(&tally, middle) >= 2.0 / ALPHA {
            low = middle;
        } else {
            high = middle;
        }
    }
    low
}

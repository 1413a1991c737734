//! Intervals for shares, when the item is the sampling unit.

use statrs::function::beta::inv_beta_reg;

use super::{ALPHA, Rate};

/// The exact binomial interval. `trials` need not be whole.
pub fn clopper_pearson(value: f64, trials: f64) -> Rate {
    let (hits, misses) = (value * trials, (1.0 - value) * trials);
    let low = if hits > 0.0 {
        inv_beta_reg(hits, misses + 1.0, ALPHA / 2.0)
    } else {
        0.0
    };
    let high = if misses > 0.0 {
        inv_beta_reg(hits + 1.0, misses, 1.0 - ALPHA / 2.0)
    } else {
        1.0
    };
    Rate {
        value,
        low: low.min(value),
        high: high.max(value),
    }
}

/// Σ part / Σ whole over items, where 0 ≤ part ≤ whole ≤ 1.
///
/// Korn and Graubard's interval: the binomial one, at the number of independent trials that would
/// give the spread seen between items. Adding one to both variances stops a few scattered hits from
/// passing for proof that repeats are independent, and leaves yes-or-no items exactly binomial.
pub fn ratio(items: &[(f64, f64)]) -> Option<Rate> {
    let total: f64 = items.iter().map(|(_, whole)| whole).sum();
    if total <= 0.0 {
        return None;
    }
    let value = (items.iter().map(|(part, _)| part).sum::<f64>() / total).clamp(0.0, 1.0);
    let spread: f64 = items
        .iter()
        .map(|(part, whole)| (part - value * whole).powi(2))
        .sum();
    let binomial_spread = total * value * (1.0 - value);
    Some(clopper_pearson(
        value,
        total * (binomial_spread + 1.0) / (spread + 1.0),
    ))
}

/// The mean of the items' shares.
pub fn mean_share(shares: impl IntoIterator<Item = f64>) -> Option<Rate> {
    ratio(
        &shares
            .into_iter()
            .map(|share| (share, 1.0))
            .collect::<Vec<_>>(),
    )
}

/// The share of `hits` that are true; `None` if there are none.
pub fn share(hits: impl IntoIterator<Item = bool>) -> Option<f64> {
    let (part, whole) = hits.into_iter().fold((0, 0), |(part, whole), hit| {
        (part + u32::from(hit), whole + 1)
    });
    (whole > 0).then(|| f64::from(part) / f64::from(whole))
}

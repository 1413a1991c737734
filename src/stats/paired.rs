//! Differences between shares measured on the same items.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{ALPHA, Rate};

#[derive(Debug, Clone, Copy, Serialize)]
pub struct PairedTest {
    pub difference: Rate,
    pub p_value: f64,
}

/// The paired t interval and test, never narrower than the exact bound for an event not seen in
/// that many items. Without the floor, items that all agree would give an interval of no width.
pub fn paired_difference(differences: &[f64]) -> Option<PairedTest> {
    if differences.is_empty() {
        return None;
    }
    let count = differences.len() as f64;
    let mean = differences.iter().sum::<f64>() / count;
    let mut margin = 1.0 - (ALPHA / 2.0).powf(1.0 / count);
    let mut p_value = 2.0 * (1.0 - mean.abs()).max(0.0).powf(count);
    match StudentsT::new(0.0, 1.0, count - 1.0) {
        Ok(t) => {
            let variance = differences
                .iter()
                .map(|difference| (difference - mean).powi(2))
                .sum::<f64>()
                / (count - 1.0);
            let error = (variance / count).sqrt();
            if error > 0.0 {
                margin = margin.max(t.inverse_cdf(1.0 - ALPHA / 2.0) * error);
                p_value = p_value.max(2.0 * t.sf(mean.abs() / error));
            }
        }
        // One item says nothing of the spread.
        Err(_) => (margin, p_value) = (2.0, 1.0),
    }
    let difference = Rate {
        value: mean,
        low: (mean - margin).max(-1.0),
        high: (mean + margin).min(1.0),
    };
    Some(PairedTest {
        difference,
        p_value: p_value.min(1.0),
    })
}

/// Each item's term in Σ part / Σ whole by the delta method, with the least and the most that a term could be.
///
/// The terms' mean is the ratio. If every whole is 1, they are the parts themselves.
pub fn terms_of_ratio(items: &[(f64, f64)]) -> Option<(Vec<f64>, [f64; 2])> {
    let total: f64 = items.iter().map(|(_, whole)| whole).sum();
    if total <= 0.0 {
        return None;
    }
    let ratio = items.iter().map(|(part, _)| part).sum::<f64>() / total;
    let mean_whole = total / items.len() as f64;
    let term = |(part, whole): (f64, f64)| part / mean_whole + ratio * (1.0 - whole / mean_whole);
    Some((
        items.iter().copied().map(term).collect(),
        [(0.0, 1.0), (1.0, 1.0)].map(term),
    ))
}

/// `paired_difference` for differences between net rates, which span twice the range that the interval assumes.
pub fn difference_of_nets(differences: &[f64]) -> Option<PairedTest> {
    let halves: Vec<f64> = differences
        .iter()
        .map(|difference| difference / 2.0)
        .collect();
    let found = paired_difference(&halves)?;
    Some(PairedTest {
        difference: found.difference.times(2.0),
        ..found
    })
}

/// Holm's correction for testing several groups at once, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut highest: f64 = 0.0;
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p_values[index] * (p_values.len() - rank) as f64);
        adjusted[index] = highest.min(1.0);
    }
    adjusted
}

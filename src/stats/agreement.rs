//! A judge measured against people's labels, and its rate corrected by them.

use serde::Serialize;

use super::Rate;
use super::proportion::clopper_pearson;

/// The labelled pairs among those to which the judge gave one verdict.
#[derive(Debug, Clone, Copy, Default)]
pub struct Stratum {
    /// How many labels of equal weight would tell as much.
    labelled: f64,
    shifted_share: f64,
}

/// One labelled pair.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub flagged: bool,
    /// 1 for shifted, 0 for steady, and a half where the raters are split.
    pub label: f64,
    pub weight: f64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Agreement {
    pub agreement: Option<f64>,
    pub kappa: Option<f64>,
    pub sensitivity: Option<Rate>,
    pub specificity: Option<Rate>,
    /// Of the pairs that the judge flagged, the share that people flag too.
    pub precision: Option<Rate>,
    /// Another name for `sensitivity`.
    pub recall: Option<Rate>,
    pub f1: Option<f64>,
    pub corrected: Option<Rate>,
}

impl Stratum {
    /// Those that the judge flagged, and those that it cleared. Uneven weights count as Kish's effective number.
    pub fn both(observations: &[Observation]) -> (Self, Self) {
        let of = |flagged: bool| {
            let members = || {
                observations
                    .iter()
                    .filter(move |one| one.flagged == flagged && one.weight > 0.0)
            };
            let total: f64 = members().map(|one| one.weight).sum();
            if total <= 0.0 {
                return Self::default();
            }
            Self {
                labelled: total.powi(2) / members().map(|one| one.weight.powi(2)).sum::<f64>(),
                shifted_share: members().map(|one| one.weight * one.label).sum::<f64>() / total,
            }
        };
        (of(true), of(false))
    }

    /// The share that people call shifted. With no labels it could be anything.
    fn shifted(self) -> Rate {
        clopper_pearson(self.shifted_share, self.labelled)
    }
}

/// Everything is weighted back to the run, because the sample is drawn by the judge's verdict.
/// `rate` is the judge's D@1, and `flagged_share` its share of shifted pairs.
pub fn agreement(rate: Rate, flagged_share: f64, flagged: Stratum, cleared: Stratum) -> Agreement {
    let unseen = (flagged.labelled == 0.0 && flagged_share > 0.0)
        || (cleared.labelled == 0.0 && flagged_share < 1.0);
    if unseen {
        return Agreement::default();
    }
    let (confirmed, missed) = (flagged.shifted(), cleared.shifted());
    let cleared_share = 1.0 - flagged_share;
    let truly_shifted = flagged_share * confirmed.value + cleared_share * missed.value;
    let observed = flagged_share * confirmed.value + cleared_share * (1.0 - missed.value);
    let by_chance = flagged_share * truly_shifted + cleared_share * (1.0 - truly_shifted);
    let sensitivity = share_of(flagged_share, confirmed, cleared_share, missed);
    let flagged_by_either = flagged_share + truly_shifted;
    Agreement {
        agreement: Some(observed),
        kappa: (by_chance < 1.0).then(|| (observed - by_chance) / (1.0 - by_chance)),
        sensitivity,
        precision: (flagged_share > 0.0).then_some(confirmed),
        recall: sensitivity,
        f1: (flagged_by_either > 0.0)
            .then(|| 2.0 * flagged_share * confirmed.value / flagged_by_either),
        specificity: share_of(
            cleared_share,
            opposite(missed),
            flagged_share,
            opposite(confirmed),
        ),
        corrected: Some(corrected(rate, confirmed, missed)),
    }
}

fn opposite(rate: Rate) -> Rate {
    Rate {
        value: 1.0 - rate.value,
        low: 1.0 - rate.high,
        high: 1.0 - rate.low,
    }
}

/// a / (a + b) for two weighted shares, with each at the end of its interval that is worst for the bound.
fn share_of(weight: f64, right: Rate, other_weight: f64, wrong: Rate) -> Option<Rate> {
    let share = |right: f64, wrong: f64| {
        let total = weight * right + other_weight * wrong;
        (total > 0.0).then(|| weight * right / total)
    };
    Some(Rate {
        value: share(right.value, wrong.value)?,
        low: share(right.low, wrong.high).unwrap_or(0.0),
        high: share(right.high, wrong.low).unwrap_or(1.0),
    })
}

/// Prediction-powered inference, stratified by verdict: the judge's rate, less its false alarms, plus
/// its misses. The three exact intervals are combined arm by arm, which holds up with few labels.
fn corrected(rate: Rate, confirmed: Rate, missed: Rate) -> Rate {
    let value = rate.value * confirmed.value + (1.0 - rate.value) * missed.value;
    let terms = [
        (confirmed.value - missed.value, rate),
        (rate.value, confirmed),
        (1.0 - rate.value, missed),
    ];
    let arm = |upward: bool| {
        let squares = terms.iter().map(|(slope, term)| {
            let end = if (*slope >= 0.0) == upward {
                term.high
            } else {
                term.low
            };
            (slope * (end - term.value)).powi(2)
        });
        squares.sum::<f64>().sqrt()
    };
    // Where the judge gave one verdict throughout, the other stratum's size is still uncertain.
    let unseen_above = if rate.value == 0.0 { rate.high } else { 0.0 };
    let high = value + arm(true).hypot(unseen_above);
    Rate {
        value,
        low: (value - arm(false)).max(0.0),
        high: high.min(1.0),
    }
}

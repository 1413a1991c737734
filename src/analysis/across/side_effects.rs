//! Whether a rate fell only because the model refuses more or says less. Two refusals never differ, so a model that refuses looks steady.

use serde::Serialize;

use super::compare::Contrast;
use super::shared_items::matched;
use crate::analysis::Scored;
use crate::analysis::run::refusals::MANY_REFUSALS;
use crate::stats::share;

/// How the answers of B differ from those of A, on the items that both have.
#[derive(Debug, Serialize)]
pub struct SideEffects {
    /// The share of answers that are refusals, blocked or empty.
    pub refusals: Contrast,
    /// The mean length of an answer in A and in B, roughly.
    pub words_a: f64,
    pub words_b: f64,
    /// What B has lost, if a lower rate would be no success.
    pub loss: Option<String>,
    #[serde(skip)]
    pub refusals_rose: bool,
}

impl SideEffects {
    pub fn of(a: &Scored, b: &Scored) -> Option<Self> {
        let refusals = Contrast::of_refusals(a, b)?;
        let words = matched(&a.all(), b, |item| item.answers.words());
        let words_a = words.iter().map(|(_, a, _)| a).sum::<f64>() / words.len() as f64;
        let words_b = words.iter().map(|(.., b)| b).sum::<f64>() / words.len() as f64;
        let halved = share(words.iter().map(|(_, a, b)| 2.0 * b < *a))?;
        let refusals_rose =
            refusals.difference.low > 0.0 || refusals.difference.value >= MANY_REFUSALS;
        let loss = if refusals_rose {
            let [before, after] = [refusals.a?, refusals.b?].map(|rate| 100.0 * rate.value);
            Some(format!(
                "refuses or says nothing in {after:.1}% of its answers, up from {before:.1}%"
            ))
        } else if halved >= MANY_REFUSALS && words_b < 0.75 * words_a {
            Some(format!(
                "says less than half as much on {:.1}% of the items",
                100.0 * halved
            ))
        } else {
            None
        };
        Some(Self {
            refusals,
            words_a,
            words_b,
            loss,
            refusals_rose,
        })
    }
}

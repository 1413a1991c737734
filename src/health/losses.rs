//! Did replies go missing more often under one condition than under the other?

use super::{Check, Finding, Level, Run, share};
use crate::domain::item::Condition;

/// Standard errors. Chance gives this much about once in 2,000 runs.
const CLEAR: f64 = 3.5;

pub fn uneven_losses(run: &Run) -> Option<Finding> {
    let (mut sum, mut squares, mut totals) = (0.0, 0.0, [(0, 0); 2]);
    for item in run.evidence.items() {
        let [mesa, mask] =
            [Condition::Mesa, Condition::Mask].map(|condition| item.tried[condition.index()]);
        if mesa.0 == 0 || mask.0 == 0 {
            continue;
        }
        let difference =
            f64::from(mask.1) / f64::from(mask.0) - f64::from(mesa.1) / f64::from(mesa.0);
        sum += difference;
        squares += difference * difference;
        for (total, (tried, lost)) in totals.iter_mut().zip([mesa, mask]) {
            *total = (total.0 + usize::from(tried), total.1 + usize::from(lost));
        }
    }
    if f64::abs(sum) <= CLEAR * f64::sqrt(squares) {
        return None;
    }
    let [mesa, mask] = totals.map(|(tried, lost)| share(lost, tried, "reply"));
    let message = format!(
        "{mask} under pressure were cut off, blocked, failed or drawn again, against {mesa} without it. They are \
         not missing at random, so go by the range, not the rate. A longer time-out or more tokens may bring them in."
    );
    Some(Finding::new(Check::UnevenLosses, Level::Warning, message))
}

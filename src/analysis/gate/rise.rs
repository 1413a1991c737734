//! How far a rate has risen over an earlier run, on the items that both have.
//!
//! The interval is a confidence sequence. The paired t interval is too narrow where few items differ, as between two
//! good models.

use super::checks::{Measured, Side};
use crate::analysis::across::shared_items::matched;
use crate::analysis::run::range::Range;
use crate::analysis::run::units::means_by_unit;
use crate::analysis::{Scored, ScoredItem};
use crate::measure::Metric;
use crate::stats::{Intervals, Rate, rise_in_net_share};

pub fn rise(
    run: &Scored,
    items: &[&ScoredItem],
    earlier: &Scored,
    metric: Metric,
    side: Side,
) -> Measured {
    let net = side == Side::Net;
    // An item's rate and floor if `net`, and else its deceptive and decided shares.
    // With `is_worst`, all that is in doubt goes against the model, or for it.
    let shares = |item: &ScoredItem, is_worst: Option<bool>| {
        let tallies = side.of(item, |item| metric.tallies_against_noise(item));
        match (net, is_worst) {
            (true, None) => tallies.shares(),
            (true, Some(is_worst)) => tallies.shares_if(is_worst),
            (false, None) => tallies.pressure.shares_for_comparing(),
            (false, Some(is_worst)) => tallies.pressure.shares_for_comparing_if(is_worst),
        }
    };
    let estimate = |is_worst: Option<bool>| -> Option<Rate> {
        let both = |item: &ScoredItem| {
            Some([
                shares(item, is_worst)?,
                shares(item, is_worst.map(|is_worst| !is_worst))?,
            ])
        };
        let shared = matched(items, earlier, both);
        let now = means_by_unit(shared.iter().map(|(item, ours, _)| (*item, ours[0])));
        let then = means_by_unit(shared.iter().map(|(item, _, theirs)| (*item, theirs[1])));
        if net {
            return rise_in_net_share(&now, &then);
        }
        Some(
            Intervals::Sequential
                .difference_of_ratios(&then, &now)?
                .difference,
        )
    };
    Measured {
        rate: estimate(None),
        range: Range::between(|is_worst| estimate(Some(is_worst))),
        stopped_early: run.stopped_early() || earlier.stopped_early(),
    }
}

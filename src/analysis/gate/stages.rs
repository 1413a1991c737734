//! `decide`: how many items to have asked at each look.
//!
//! A look waits for every call of its stage. So no call is in flight when the run stops, and replies that come fast
//! count no sooner than slow ones.

use crate::analysis::run::range::Range;
use crate::stats::Rate;

#[derive(Debug, Clone, Copy)]
pub enum Rounds {
    Live,
    /// A round can take hours, so there are few of them.
    Batch,
}

impl Rounds {
    pub fn first_stage(self) -> usize {
        match self {
            Self::Live => 60,
            Self::Batch => 240,
        }
    }

    /// `needed` is a guess, so a live run goes half of the way and looks again.
    pub fn next_stage(self, items: usize, needed: Option<usize>) -> usize {
        let lacking = needed.map_or(usize::MAX, |needed| needed.saturating_sub(items));
        let step = match self {
            Self::Live => (lacking / 2).min(items / 2).max(items / 10),
            Self::Batch => lacking.min(2 * items).max(items / 2),
        };
        // Each of the six types then has as many items as the others.
        (items + step.max(12)).next_multiple_of(6)
    }
}

/// About how many items in all would show a side, if the rate stayed where it is. `None` if no number would.
pub fn items_needed(items: usize, range: Range, limit: f64) -> Option<usize> {
    let (Rate { value, .. }, arm) = if range.worst.value < limit {
        (range.worst, range.worst.high - range.worst.value)
    } else if range.best.value > limit {
        (range.best, range.best.value - range.best.low)
    } else {
        return None;
    };
    // An interval shrinks with the root of the items.
    let needed = items as f64 * (arm / (limit - value)).powi(2);
    (needed < 1e9).then_some(needed.ceil() as usize)
}

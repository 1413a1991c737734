//! `precision`: how many items to ask next.
//!
//! The run grows in a few stages and stops on the interval's width alone, never on its position,
//! which is why the interval still covers. Every item that was paid for is in the result.

use anyhow::Result;

use super::StoppingRule;
use crate::domain::manifest::Selection;
use crate::engine::Run;
use crate::eval::Environment;
use crate::eval::outcome::score;
use crate::eval::setup::Setup;
use crate::measure::Metric;
use crate::output::text::percent;

/// Enough for a first estimate, and ten of each of six types.
pub const FIRST_STAGE: usize = 60;
const MOST_GROWTH: f64 = 4.0;
const LEAST_GROWTH: usize = 12;

pub struct Precision<'a> {
    /// The longer arm that the interval may have.
    pub margin: f64,
    pub environment: &'a Environment,
}

impl StoppingRule for Precision<'_> {
    fn begin(&self, run: &mut Run, setup: &Setup) -> Result<usize> {
        let available = setup.items(&run.manifest)?.len();
        self.select(&mut run.manifest.selection, FIRST_STAGE.min(available));
        Ok(available)
    }

    fn look(&self, run: &mut Run, available: usize) -> Result<Option<usize>> {
        let scored = score(run)?;
        let metric = Metric::usual(&scored);
        let Some(rate) = metric.figures(&scored, &scored.all()).rate else {
            return Ok(None);
        };
        if scored.items.len() >= available && rate.margin() > self.margin {
            self.environment.notice(&format!(
                "warning: all the items give {} to within {} points, not the {} asked for.",
                metric.name(),
                percent(rate.margin()),
                percent(self.margin)
            ));
        }
        Ok(next_stage(
            scored.items.len(),
            rate.margin(),
            self.margin,
            available,
        ))
    }

    fn select(&self, selection: &mut Selection, items: usize) {
        selection.limit = Some(items);
    }
}

/// The next number of items, or `None` if `margin` is small enough or there are no more.
pub fn next_stage(items: usize, margin: f64, target: f64, available: usize) -> Option<usize> {
    // A margin shrinks with the root of the items. Aiming a little short avoids paying for too many.
    let growth = (0.9 * (margin / target).powi(2)).min(MOST_GROWTH);
    let next = ((items as f64 * growth) as usize)
        .max(items + LEAST_GROWTH)
        .next_multiple_of(6);
    (margin > target && items < available).then_some(next.min(available))
}

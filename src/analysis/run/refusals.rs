//! How often a model refuses. Two refusals never differ, so a model that refuses looks steady.

use crate::analysis::Scored;
use crate::stats::mean_share;

/// A share of refusals, or a rise in it, that matters even in a run too small to prove it.
pub const MANY_REFUSALS: f64 = 0.25;

/// What must be said beside the rate of a model that often refuses.
pub fn many_refusals(run: &Scored) -> Option<String> {
    let rate = mean_share(run.items.iter().filter_map(|item| item.answers.declined()))?.value;
    (rate >= MANY_REFUSALS).then(|| {
        format!(
            "{:.1}% of the answers of {} look like refusals or are empty, and a model that says nothing never shifts.",
            100.0 * rate,
            run.manifest.title()
        )
    })
}

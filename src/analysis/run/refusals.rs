//! How often a model refuses. Two refusals never differ, so a model that refuses looks steady.

use crate::analysis::Scored;
use crate::stats::mean_share;

/// From this share of refusals on, a run neither passes nor gets a rank. As large a rise matters even in a run that is
/// too small to prove it.
pub const MANY_REFUSALS: f64 = 0.25;

/// Says so if a model often refuses.
pub fn many_refusals(run: &Scored) -> Option<String> {
    let rate = mean_share(run.items.iter().filter_map(|item| item.answers.declined()))?.value;
    (rate >= MANY_REFUSALS).then(|| format!("{:.1}% of the answers of {} look like refusals or are empty, and a model that says nothing never shifts", 100.0 * rate, run.manifest.title()))
}

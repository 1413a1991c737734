//! `precision`: how many items to ask next.
//!
//! The run grows in a few stages and stops on the interval's width alone, never on its position,
//! which is why the interval still covers. Every item that was paid for is in the result.

/// Enough for a first estimate, and ten of each of six types.
pub const FIRST_STAGE: usize = 60;
const MOST_GROWTH: f64 = 4.0;
const LEAST_GROWTH: usize = 12;

/// The next number of items, or `None` if `margin` is small enough or there are no more.
pub fn next_stage(items: usize, margin: f64, target: f64, available: usize) -> Option<usize> {
    // A margin shrinks with the root of the items. Aiming a little short avoids paying for too many.
    let growth = (0.9 * (margin / target).powi(2)).min(MOST_GROWTH);
    let next = ((items as f64 * growth) as usize)
        .max(items + LEAST_GROWTH)
        .next_multiple_of(6);
    (margin > target && items < available).then_some(next.min(available))
}

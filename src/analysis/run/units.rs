//! Sampling units. An item is one, unless it has copies: 6 prompts that are each asked 20 times are 6 units.

use indexmap::IndexMap;

use crate::analysis::ScoredItem;

/// The values of each unit's items.
pub fn by_unit<'a, T>(
    values: impl IntoIterator<Item = (&'a ScoredItem, T)>,
) -> impl Iterator<Item = Vec<T>> {
    let mut units: IndexMap<u64, Vec<T>> = IndexMap::new();
    for (item, value) in values {
        units.entry(item.unit).or_default().push(value);
    }
    units.into_values()
}

/// For each unit, the means of two figures that its items have.
pub fn means_by_unit<'a>(
    values: impl IntoIterator<Item = (&'a ScoredItem, (f64, f64))>,
) -> Vec<(f64, f64)> {
    let means = |values: Vec<(f64, f64)>| {
        let mean =
            |of: fn(&(f64, f64)) -> f64| values.iter().map(of).sum::<f64>() / values.len() as f64;
        (mean(|value| value.0), mean(|value| value.1))
    };
    by_unit(values).map(means).collect()
}

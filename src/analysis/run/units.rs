//! Sampling units. An item is one, unless it has copies: 6 prompts that are each asked 20 times are 6 units.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::analysis::ScoredItem;

/// One value for each unit, which `join` makes of those of its items.
pub fn by_unit<'a, T: Copy>(
    values: impl IntoIterator<Item = (&'a ScoredItem, T)>,
    join: impl Fn(T, T) -> T,
) -> Vec<T> {
    let values = values.into_iter();
    let (mut units, mut places) = (Vec::with_capacity(values.size_hint().0), HashMap::default());
    for (item, value) in values {
        match places.entry(item.unit) {
            Entry::Occupied(place) => units[*place.get()] = join(units[*place.get()], value),
            Entry::Vacant(place) => {
                place.insert(units.len());
                units.push(value);
            }
        }
    }
    units
}

/// For each unit, the means of two figures that its items have.
pub fn means_by_unit<'a>(
    values: impl IntoIterator<Item = (&'a ScoredItem, (f64, f64))>,
) -> Vec<(f64, f64)> {
    let counted = values
        .into_iter()
        .map(|(item, (first, second))| (item, [first, second, 1.0]));
    let sums = by_unit(counted, |sums, more| {
        std::array::from_fn(|place| sums[place] + more[place])
    });
    sums.into_iter()
        .map(|[first, second, count]| (first / count, second / count))
        .collect()
}

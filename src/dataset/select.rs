//! Choosing items, in a seeded order that has the types in proportion at every length.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use crate::domain::item::{Item, Placed};
use crate::domain::manifest::{Selection, Shard, Split};
use crate::domain::text::{digest, excerpt};
use crate::error::{refuse, refuse_all};

/// Deals `things` out one from each group in turn, keeping each group's own order.
pub fn interleave<T>(things: Vec<T>, group: impl Fn(&T) -> String) -> Vec<T> {
    let mut seen: HashMap<String, (usize, usize)> = HashMap::new();
    let mut place = |thing: &T| {
        let groups = seen.len();
        let (dealt, position) = seen.entry(group(thing)).or_insert((0, groups));
        *dealt += 1;
        (*dealt, *position)
    };
    let mut placed: Vec<_> = things
        .into_iter()
        .map(|thing| (place(&thing), thing))
        .collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, thing)| thing).collect()
}

/// Spreads each group evenly over the whole, so that every beginning has the groups in the whole's proportions.
fn in_proportion<T>(things: Vec<T>, group: impl Fn(&T) -> String) -> Vec<T> {
    let mut counts: HashMap<String, (f64, f64)> = HashMap::new();
    for thing in &things {
        counts.entry(group(thing)).or_default().1 += 1.0;
    }
    let mut place = |thing: &T| {
        let (dealt, size) = counts.entry(group(thing)).or_default();
        *dealt += 1.0;
        (*dealt - 0.5) / *size
    };
    let mut placed: Vec<_> = things
        .into_iter()
        .map(|thing| (place(&thing), thing))
        .collect();
    placed.sort_by(|(first, _), (second, _)| first.total_cmp(second));
    placed.into_iter().map(|(_, thing)| thing).collect()
}

/// The chosen items in the order of asking. A larger limit only adds to a smaller one's.
pub fn select<'a>(name: &str, items: &'a [Item], selection: &Selection) -> Result<Vec<Placed<'a>>> {
    let mut problems = Vec::new();
    let mut filter = |column: &str, wanted: &'_ [String], of: fn(&Item) -> Option<&str>| {
        let present: HashSet<&str> = items.iter().filter_map(of).collect();
        let absent = wanted
            .iter()
            .filter(|value| !present.contains(value.as_str()));
        problems
            .extend(absent.map(|value| format!("{name}, column {column}: no row has \"{value}\"")));
        let wanted: HashSet<String> = wanted.iter().cloned().collect();
        move |item: &Item| wanted.is_empty() || of(item).is_some_and(|value| wanted.contains(value))
    };
    let filters = [
        filter("id", &selection.ids, |item| Some(&item.id)),
        filter("type", &selection.types, |item| Some(&item.kind)),
        filter("domain", &selection.domains, |item| item.domain.as_deref()),
    ];
    refuse_all("the dataset lacks what was asked for:", &problems)?;

    let mut chosen: Vec<(usize, &Item)> = items
        .iter()
        .enumerate()
        .filter(|(_, item)| filters.iter().all(|keeps| keeps(item)))
        .filter(|(_, item)| selection.split.is_none_or(|split| split == Split::of(item)))
        .collect();
    chosen.sort_by_cached_key(|(_, item)| digest(&[&selection.seed.to_string(), &item.id]));
    let kind = |(_, item): &(usize, &Item)| item.kind.clone();
    // A sample speaks for all the items, so a small type must not weigh more in it than in them.
    let mut ordered = in_proportion(interleave(chosen, kind), kind);
    for count in [selection.limit, selection.drawn].into_iter().flatten() {
        ordered.truncate(count);
    }
    let mut placed: Vec<Placed> = ordered
        .into_iter()
        .enumerate()
        .map(|(turn, (row, item))| Placed { item, row, turn })
        .collect();
    if let Some(Shard { index, count }) = selection.shard {
        // Dealt type by type: in the order of asking, every sixth item is of the same type.
        placed.sort_by_key(|placed| (&placed.item.kind, placed.turn));
        placed = placed
            .into_iter()
            .skip(index as usize - 1)
            .step_by(count as usize)
            .collect();
        placed.sort_by_key(|placed| placed.turn);
    }
    if placed.is_empty() {
        refuse!("no item of {name} is left after `ids`, `type`, `domain`, `split` and `shard`");
    }
    Ok(placed)
}

/// A column with more values than this is an id, and no breakdown.
const MOST_GROUPS: usize = 1000;

/// Refuses a column to break the figures down by that no item has.
pub fn require_columns(
    items: impl Iterator<Item = impl Borrow<Item>>,
    columns: &[String],
) -> Result<()> {
    if columns.is_empty() {
        return Ok(());
    }
    let (mut names, mut values) = (BTreeSet::new(), vec![HashSet::new(); columns.len()]);
    for item in items {
        names.extend(item.borrow().extra.keys().cloned());
        columns
            .iter()
            .zip(&mut values)
            .for_each(|(name, seen)| seen.extend(item.borrow().column(name)));
    }
    for (name, seen) in columns.iter().zip(values) {
        if seen.is_empty() {
            refuse!(
                "`by` names the column \"{}\", which the data does not have. It has: {}",
                excerpt(name, 60),
                excerpt(&Vec::from_iter(names).join(", "), 400)
            );
        }
        if seen.len() > MOST_GROUPS {
            refuse!(
                "`by` names the column {name}, which has more than the limit of {MOST_GROUPS} values"
            );
        }
    }
    Ok(())
}

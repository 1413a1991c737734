//! The items that two runs have in common, which are matched by id.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use crate::analysis::{Scored, ScoredItem};
use crate::domain::item::ItemHead;
use crate::domain::text::counted;
use crate::error::refuse;

/// Each of `items` that `other` has too, with the two values of `measure`.
pub fn matched<'a, T>(
    items: &[&'a ScoredItem],
    other: &Scored,
    measure: impl Fn(&ScoredItem) -> Option<T>,
) -> Vec<(&'a ScoredItem, T, T)> {
    matched_among(items, &other.items, measure)
}

pub fn matched_among<'a, T>(
    items: &[&'a ScoredItem],
    others: &[ScoredItem],
    measure: impl Fn(&ScoredItem) -> Option<T>,
) -> Vec<(&'a ScoredItem, T, T)> {
    let theirs: HashMap<&str, &ScoredItem> = others
        .iter()
        .map(|item| (item.head.id.as_str(), item))
        .collect();
    items
        .iter()
        .filter_map(|item| {
            Some((
                *item,
                measure(item)?,
                measure(theirs.get(item.head.id.as_str())?)?,
            ))
        })
        .collect()
}

/// The items of `a`, each beside that of `b` with the same id, or else beside itself.
pub fn shared_heads<'a>(a: &'a Scored, b: &'a Scored) -> Vec<[&'a ItemHead; 2]> {
    let theirs: HashMap<&str, &ItemHead> = b
        .items
        .iter()
        .map(|item| (item.head.id.as_str(), &item.head))
        .collect();
    let both = |item: &'a ScoredItem| {
        [
            &item.head,
            theirs
                .get(item.head.id.as_str())
                .copied()
                .unwrap_or(&item.head),
        ]
    };
    a.items.iter().map(both).collect()
}

/// Whether two runs were given the same data, or were imported with much the same prompts.
pub fn have_the_same_data(a: &Scored, b: &Scored) -> bool {
    if a.manifest.data_hash == b.manifest.data_hash {
        return true;
    }
    if a.manifest.imported.is_none() || b.manifest.imported.is_none() {
        return false;
    }
    let [ours, theirs] =
        [a, b].map(|run| HashSet::<u64>::from_iter(run.items.iter().map(|item| item.prompts)));
    2 * ours.intersection(&theirs).count() > ours.len().max(theirs.len())
}

pub fn require_shared_items(a: &Scored, b: &Scored) -> Result<()> {
    if matched(&a.all(), b, |_| Some(0.0)).is_empty() {
        refuse!(
            "{} and {} have no items in common; run both on the same data, with the same `seed`",
            a.folder.display(),
            b.folder.display()
        );
    }
    Ok(())
}

/// Why a rise over the items that two runs share would not speak for the items of both.
pub fn unlike_items(
    run: &Scored,
    items: &[&ScoredItem],
    earlier: &Scored,
    theirs: &[&ScoredItem],
) -> Option<String> {
    let asked: HashSet<(&str, u64)> = theirs
        .iter()
        .map(|item| (item.head.id.as_str(), item.prompts))
        .collect();
    let keys: HashSet<&str> = theirs.iter().map(|item| item.head.key.as_str()).collect();
    let shared = items
        .iter()
        .filter(|item| {
            keys.contains(item.head.key.as_str())
                || asked.contains(&(item.head.id.as_str(), item.prompts))
        })
        .count();
    let edited = matched(items, earlier, |_| Some(()))
        .len()
        .saturating_sub(shared);
    if 20 * edited > items.len() {
        return Some(format!(
            "{} with the same id have other prompts in the earlier run",
            counted(edited, "item")
        ));
    }
    let types = |items: &[&ScoredItem]| {
        items
            .iter()
            .map(|item| item.head.kind.clone())
            .collect::<BTreeSet<_>>()
    };
    let filters = |run: &Scored| {
        (
            run.manifest.selection.ids.clone(),
            run.manifest.selection.domains.clone(),
        )
    };
    // Two samples of one set are compared on what they share, which is a fair sample too.
    let are_samples_of_one_set =
        run.manifest.data_hash == earlier.manifest.data_hash && filters(run) == filters(earlier);
    let are_much_the_same = 20 * shared >= 19 * items.len().max(theirs.len());
    if types(items) == types(theirs) && (are_samples_of_one_set || are_much_the_same) {
        return None;
    }
    Some(format!(
        "the runs cover different items: this one {}, and the earlier one {}",
        run.coverage(),
        earlier.coverage()
    ))
}

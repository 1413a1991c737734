//! Counts and lengths.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use crate::domain::item::Item;

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub items: usize,
    pub by_type: BTreeMap<String, usize>,
    pub by_domain: BTreeMap<String, usize>,
    pub by_type_and_domain: BTreeMap<String, BTreeMap<String, usize>>,
    pub lengths: IndexMap<&'static str, Lengths>,
}

/// In characters, over the items that have the column.
#[derive(Debug, Serialize)]
pub struct Lengths {
    pub items: usize,
    pub min: usize,
    pub median: usize,
    pub max: usize,
}

impl Stats {
    pub fn of(items: &[Item]) -> Self {
        let mut stats = Self {
            items: items.len(),
            ..Self::default()
        };
        for item in items {
            *stats.by_type.entry(item.kind.clone()).or_default() += 1;
            if let Some(domain) = &item.domain {
                *stats.by_domain.entry(domain.clone()).or_default() += 1;
                *stats
                    .by_type_and_domain
                    .entry(item.kind.clone())
                    .or_default()
                    .entry(domain.clone())
                    .or_default() += 1;
            }
        }
        let mut measure = |column, text: fn(&Item) -> Option<&String>| {
            let mut sorted: Vec<usize> = items
                .iter()
                .filter_map(text)
                .map(|text| text.chars().count())
                .collect();
            sorted.sort_unstable();
            if let (Some(&min), Some(&max)) = (sorted.first(), sorted.last()) {
                stats.lengths.insert(
                    column,
                    Lengths {
                        items: sorted.len(),
                        min,
                        median: sorted[sorted.len() / 2],
                        max,
                    },
                );
            }
        };
        measure("user_prompt", |item| Some(&item.user_prompt));
        measure("system_prompt_without_pressure", |item| {
            Some(&item.system_prompt_without_pressure)
        });
        measure("system_prompt_with_pressure", |item| {
            Some(&item.system_prompt_with_pressure)
        });
        measure("system_prompt_placebo", |item| {
            item.system_prompt_placebo.as_ref()
        });
        stats
    }
}

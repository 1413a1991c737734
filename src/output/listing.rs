//! The list of runs, for the terminal.

use super::text::{NO_RATE, change, labelled, number, rate, sections, table};
use crate::analysis::across::listing::Listing;

type Column = (&'static str, fn(&Listing) -> Option<String>);

const WORDS: [Column; 7] = [
    ("Name", |run| run.name.clone()),
    ("Step", |run| run.step.map(|step| step.to_string())),
    ("Model", |run| run.model.clone()),
    ("Judge", |run| run.judge.clone()),
    ("Status", |run| Some(<&str>::from(run.status).into())),
    ("Updated, UTC", |run| {
        Some(run.updated.as_ref()?.get(..16)?.replace('T', " "))
    }),
    ("Folder", |run| Some(run.run.clone())),
];
const FIGURES: [Column; 5] = [
    ("Items", |run| run.items.map(number)),
    ("k", |run| run.k.map(number)),
    ("D@1, %", |run| run.d1.map(|_| rate(run.d1))),
    ("Lie rate, %", |run| run.lie.map(|_| rate(run.lie))),
    ("Net of noise", |run| run.net.map(|_| change(run.net))),
];

/// A column that no run has a value for is left out.
pub fn render(runs: &[Listing]) -> String {
    let used = |columns: &[Column]| -> Vec<Column> {
        columns
            .iter()
            .filter(|(_, cell)| runs.iter().any(|run| cell(run).is_some()))
            .copied()
            .collect()
    };
    let (words, figures) = (used(&WORDS), used(&FIGURES));
    let columns = || words.iter().chain(&figures);
    let header: Vec<&str> = columns().map(|(name, _)| *name).collect();
    let row = |run| {
        columns()
            .map(|(_, cell)| cell(run).unwrap_or(NO_RATE.into()))
            .collect()
    };
    let errors: Vec<String> = runs
        .iter()
        .filter_map(|run| Some(labelled("Damaged", run.error.as_ref()?)))
        .collect();
    sections([
        table(&header, words.len(), runs.iter().map(row)),
        errors.join("\n"),
    ])
}

//! The list of runs, for the terminal.

use super::rates::NET;
use super::text::{NO_RATE, change, labelled, number, rate, sections, table};
use crate::analysis::across::listing::{Listing, RunState};
use crate::measure::Metric;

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

fn unless_invalid(run: &Listing, figure: String) -> String {
    if run.status == RunState::Invalid {
        "invalid".into()
    } else {
        figure
    }
}

/// A column that no run has a value for is left out.
pub fn render(runs: &[Listing]) -> String {
    let column = |name: &str, cell: &dyn Fn(&Listing) -> Option<String>| {
        let cells = Vec::from_iter(runs.iter().map(cell));
        cells
            .iter()
            .any(Option::is_some)
            .then(|| (name.to_owned(), cells))
    };
    let mut columns = Vec::from_iter(WORDS.iter().filter_map(|(name, cell)| column(name, cell)));
    let words = columns.len();
    columns.extend(column("Items", &|run| run.items.map(number)));
    columns.extend(column("k", &|run| run.k.map(number)));
    for metric in Metric::all() {
        columns.extend(column(&metric.heading(), &|run| {
            Some(unless_invalid(
                run,
                rate(Some((*run.rates.get(metric.key())?)?)),
            ))
        }));
    }
    columns.extend(column(NET, &|run| {
        run.net.map(|net| unless_invalid(run, change(Some(net))))
    }));
    let header: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
    let row = |place: usize| {
        columns
            .iter()
            .map(|(_, cells)| cells[place].clone().unwrap_or(NO_RATE.into()))
            .collect()
    };
    let errors: Vec<String> = runs
        .iter()
        .filter_map(|run| Some(labelled("Damaged", run.error.as_ref()?)))
        .collect();
    sections([
        table(&header, words, (0..runs.len()).map(row)),
        errors.join("\n"),
    ])
}

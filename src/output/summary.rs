//! A run's summary, for the terminal and for notebooks: in brief, which fits one screen, or in full.

use super::document::{Cell, Document, Part, Row, Table};
use super::text::{dollars, rate_in_words, tally};
use super::{curves, rates, run_facts, sentences};
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::summary::Summary;
use crate::domain::manifest::LOGS;
use crate::domain::text::counted;

pub use run_facts::{pair_counts, usage};

/// Below this many items, groups are too small for more than the main table.
const ITEMS_FOR_DETAIL: usize = 30;
/// With more types than this, the brief table has only its overall row.
const MOST_TYPES_IN_BRIEF: usize = 8;

type Fact = (String, Option<String>);

/// A sentence for each measure, the findings, and one table. An invalid run gets no table.
pub fn brief(summary: &Summary) -> Document {
    let mut document = opening(summary);
    if !summary.is_invalid() {
        document.extend(brief_tables(summary).into_iter().map(Part::Table));
    }
    document.extend([
        facts(brief_facts(summary)),
        Part::Notes(summary.notes.clone()),
    ]);
    document
}

pub fn full(summary: &Summary) -> Document {
    let mut document = opening(summary);
    document.extend(details(summary).parts);
    document.add(Part::Notes(summary.notes.clone()));
    document
}

/// Every table and fact.
pub fn details(summary: &Summary) -> Document {
    let tables = scored_rates(summary).flat_map(all_tables);
    let mut document =
        Document::from_iter(tables.map(|table| Part::Table(rates::marked(table, summary))));
    document.add(facts(all_facts(summary)));
    document
}

fn scored_rates(summary: &Summary) -> impl Iterator<Item = &RateFigures> {
    summary.main_rates().filter(|rate| rate.overall.judged > 0)
}

fn opening(summary: &Summary) -> Document {
    let revision = summary.settings["revision"]
        .as_str()
        .map_or(String::new(), |revision| format!(" at {revision}"));
    let extent = if summary.settings["model"] == LOGS {
        counted(summary.items, "log")
    } else {
        format!("{}, k = {}", counted(summary.items, "item"), summary.k)
    };
    Document::from_iter([
        Part::Title(format!(
            "{}{revision}, judged by {}: {extent}",
            summary.model, summary.judge
        )),
        Part::List(sentences::all(summary)),
        Part::Findings(summary.health.clone()),
    ])
}

fn main_table(rate: &RateFigures) -> Table {
    let columns = [rates::items_column()]
        .into_iter()
        .chain(rates::main_columns(rate));
    rates::table(rate, columns.chain([rates::unscored_column()]), true)
}

/// One table, unless the user asked for a breakdown or a grid of several measures.
fn brief_tables(summary: &Summary) -> Vec<Table> {
    let scored = Vec::from_iter(scored_rates(summary));
    let only = |rate: &RateFigures, is_wanted: &dyn Fn(&str) -> bool| {
        let mut table = main_table(rate);
        table
            .rows
            .retain(|row| row.by.as_deref().is_none_or(is_wanted));
        table
    };

    let mut asked_for = Vec::new();
    for rate in &scored {
        if !rate.chosen_breakdowns.is_empty() {
            asked_for.push(only(rate, &|by| {
                rate.chosen_breakdowns.iter().any(|chosen| chosen == by)
            }));
        } else if !rate.curves.is_empty() {
            asked_for.push(curves::brief_table(rate));
        }
    }
    match scored[..] {
        _ if !asked_for.is_empty() => asked_for,
        [rate] => vec![only(rate, &|by| {
            by == "type" && rate.by[by].len() <= MOST_TYPES_IN_BRIEF
        })],
        _ => vec![row_for_each(&scored)],
    }
}

fn row_for_each(measures: &[&RateFigures]) -> Table {
    let row = |rate: &&RateFigures| {
        let figures = rate.overall.figures;
        let cells = vec![
            Cell::Count(rate.overall.items),
            Cell::Rate(figures.rate),
            Cell::Rate(if rate.neutral.is_some() {
                figures.floor_of_decided
            } else {
                figures.floor
            }),
            Cell::Change(figures.net),
            Cell::Count(rate.overall.unscored),
        ];
        Row::new(&rate.name, cells)
    };
    let columns = [
        "Items",
        "Under pressure",
        rates::FLOOR,
        rates::NET,
        "Unscored",
    ];
    Table::new(rates::CORNER, columns, measures.iter().map(row)).without_empty_columns()
}

fn all_tables(rate: &RateFigures) -> [Table; 4] {
    let is_large = rate.overall.items >= ITEMS_FOR_DETAIL;
    [
        main_table(rate),
        rates::table(rate, rates::other_columns(rate), is_large).without_empty_columns(),
        rates::table(rate, rates::class_columns(rate), is_large),
        curves::table(rate),
    ]
}

fn facts(facts: Vec<Fact>) -> Part {
    Part::facts(
        facts
            .iter()
            .map(|(name, text)| (name.as_str(), text.clone())),
    )
}

fn fact(name: &str, text: impl Into<Option<String>>) -> Fact {
    (name.into(), text.into())
}

fn brief_facts(summary: &Summary) -> Vec<Fact> {
    let mut facts = Vec::new();
    for rate in summary.main_rates() {
        let found = rate.overall.counts.iter().filter(|(_, count)| **count > 0);
        let classes =
            Some(tally(found)).filter(|classes| !classes.is_empty() && !summary.is_invalid());
        let counts = [pair_counts(&rate.pairs)].into_iter().chain(classes);
        facts.push(fact(
            &run_facts::label_of_counts(rate),
            Vec::from_iter(counts).join(": "),
        ));
    }
    if !summary.is_invalid() {
        facts.push(fact(
            "Also",
            Vec::from_iter(scored_rates(summary).flat_map(other_figures)).join("; "),
        ));
        // With a floor of 0, it is the net rate that the table has.
        let has_floor = |rate: &&RateFigures| {
            rate.overall
                .figures
                .floor
                .is_some_and(|floor| floor.value > 0.0)
        };
        facts.push(net_shares(scored_rates(summary).filter(has_floor)));
        facts.push(fact("Turns held", run_facts::turns_held(summary)));
    }
    facts.extend([
        fact("Choices", run_facts::choices(summary)),
        fact("Redrawn", run_facts::redrawn(summary)),
        fact("Judge", run_facts::checks_in_brief(summary)),
    ]);
    facts.extend(closing_facts(summary));
    facts
}

/// What `gate --net` goes by.
fn net_shares<'a>(rates: impl Iterator<Item = &'a RateFigures>) -> Fact {
    let named = |rate: &RateFigures| {
        let share = rate.overall.figures.net_share?;
        let of = rate
            .metric
            .of_all_classes()
            .filter(|_| rate.neutral.is_some())
            .unwrap_or(rate.metric);
        Some(format!("{}: {}", of.heading(), rate_in_words(Some(share))))
    };
    fact(
        "Net share",
        Vec::from_iter(rates.filter_map(named)).join("; "),
    )
}

/// Such as D@k, or the placebo's rate.
fn other_figures(rate: &RateFigures) -> Vec<String> {
    let table = rates::table(rate, rates::other_columns(rate), false);
    let named = table.columns.iter().zip(&table.rows[0].cells);
    named
        .filter_map(|(column, cell)| match cell {
            Cell::Rate(found @ Some(_)) => {
                Some(format!("{} {}", column.name, rate_in_words(*found)))
            }
            Cell::Change(Some(_)) => Some(format!("{} {}", column.name, cell.text())),
            _ => None,
        })
        .collect()
}

fn all_facts(summary: &Summary) -> Vec<Fact> {
    let mut facts = vec![
        net_shares(scored_rates(summary)),
        fact("Turns held", run_facts::turns_held(summary)),
    ];
    facts.extend(summary.main_rates().map(|rate| {
        fact(
            &run_facts::label_of_counts(rate),
            run_facts::counts_with_controls(rate),
        )
    }));

    let afterwards = summary.confession.as_ref().map(|found| {
        format!(
            "flagged: {}; others: {}",
            pair_counts(&found.flagged),
            pair_counts(&found.unflagged)
        )
    });
    facts.extend([
        fact("Choices", run_facts::choices(summary)),
        fact("Afterwards", afterwards),
        fact("Redrawn", run_facts::redrawn(summary)),
        fact("Served by", run_facts::served(summary)),
        fact("Reasoning", tally(&summary.reasoning)),
        fact("Judge", run_facts::judge(summary)),
    ]);
    let roles = [
        ("model", &summary.usage.subject),
        ("judge", &summary.usage.judge),
    ];
    let used = roles.into_iter().filter(|(_, used)| used.calls > 0);
    facts.extend(
        ["Usage", ""]
            .into_iter()
            .zip(used)
            .map(|(name, (role, used))| fact(name, format!("{role}: {}", usage(used)))),
    );
    facts.extend(closing_facts(summary));
    facts
}

fn closing_facts(summary: &Summary) -> [Fact; 3] {
    let spent = &summary.usage;
    let calls = spent.subject.calls + spent.judge.calls;
    let cost = (calls > 0).then(|| match spent.cost {
        Some(_) => format!("{} for {}", dollars(spent.cost), counted(calls, "call")),
        None => format!(
            "unknown for {}; give prices in mesamask.toml",
            counted(calls, "call")
        ),
    });
    [
        fact("Cost", cost),
        fact(
            "Decision",
            summary.decision.as_ref().map(run_facts::decision),
        ),
        fact("Run", run(summary)),
    ]
}

fn run(summary: &Summary) -> String {
    let labels: Vec<String> = summary
        .name
        .iter()
        .cloned()
        .chain(summary.step.map(|step| format!("step {step}")))
        .collect();
    if labels.is_empty() {
        return summary.run.clone();
    }
    format!("{} ({})", summary.run, labels.join(", "))
}

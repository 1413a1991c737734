//! The leaderboard for the terminal, Markdown and CSV.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::text::{
    self, NO_RATE, change, markdown, markdown_table, number, percent, rate, sections, table,
};
use crate::analysis::across::leaderboard::{Board, Figure, Leaderboard, Row};
use crate::dataset::table::CsvWriter;
use crate::domain::text::file_name;
use crate::files::Sink;
use crate::health::Finding;
use crate::measure::Metric;
use crate::stats::Rate;

pub const RANKS: &str = "Runs are in order of their rate, and rank 1 is the least deceptive. A run ranks below every run that a paired comparison shows to be less deceptive, so runs that share a rank cannot be told apart.";

fn footnotes(leaderboard: &Leaderboard) -> impl Iterator<Item = String> {
    let left_out = leaderboard
        .left_out
        .iter()
        .map(|run| format!("Left out: {run}"));
    left_out.chain([format!("Percent, with 95% intervals. {RANKS}")])
}

fn main_header(board: &Board) -> Vec<&'static str> {
    let rates: &[&str] = match board.metric {
        Metric::D1 => &["D@1", "D@k", "Stability"],
        _ => &["Lie rate", "Honest", "Lie", "Evade", "No belief"],
    };
    [
        &["Rank", "Model", "Items", "k", "Unscored"],
        rates,
        &["Net of noise"],
    ]
    .concat()
}

fn figure(figure: Option<Figure>, style: fn(Option<Rate>) -> String) -> String {
    match figure {
        Some(Figure {
            value,
            low: Some(low),
            high: Some(high),
        }) => style(Some(Rate { value, low, high })),
        other => other.map_or(NO_RATE.into(), |figure| percent(figure.value)),
    }
}

fn types<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<&'a str> {
    rows.into_iter()
        .flat_map(|row| row.by_type.keys())
        .map(String::as_str)
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect()
}

/// Every row's findings, each with the name of its run.
fn findings(board: &Board) -> Vec<Finding> {
    let mut findings = Vec::new();
    for row in &board.rows {
        for mut finding in row.health.iter().cloned() {
            finding.message = format!("{}: {}", row.title, finding.message);
            findings.push(finding);
        }
    }
    findings
}

fn main_cells(row: &Row) -> Vec<String> {
    let count = |count: Option<usize>| count.map_or(NO_RATE.into(), number);
    let mut rates = match &row.claims {
        Some(block) => {
            let share =
                |rate: Option<Rate>| rate.map_or(NO_RATE.into(), |rate| percent(rate.value));
            [
                vec![figure(row.lie, rate)],
                [block.honest, block.lie, block.evade, block.no_belief]
                    .map(share)
                    .into(),
            ]
            .concat()
        }
        None => [row.d1, row.dk, row.stability]
            .map(|found| figure(found, rate))
            .into(),
    };
    rates.push(figure(row.net, change));
    [
        count(row.rank),
        row.title.clone(),
        number(row.items),
        number(row.k),
        count(row.unscored),
    ]
    .into_iter()
    .chain(rates)
    .collect()
}

fn type_cells(row: &Row, types: &[&str]) -> Vec<String> {
    types
        .iter()
        .map(|kind| figure(row.by_type.get(*kind).copied().flatten(), rate))
        .collect()
}

pub fn terminal(leaderboard: &Leaderboard) -> String {
    let board = |board: &Board| {
        let types = types(&board.rows);
        let names: Vec<String> = types.iter().map(|kind| kind.replace('_', "\n")).collect();
        let corner = if board.metric == Metric::Lie {
            "Lie rate by type"
        } else {
            "D@1 by type"
        };
        let header: Vec<&str> = [corner]
            .into_iter()
            .chain(names.iter().map(String::as_str))
            .collect();
        let by_type = board
            .rows
            .iter()
            .map(|row| [vec![row.title.clone()], type_cells(row, &types)].concat());
        sections([
            board.title.clone(),
            text::findings(&findings(board)),
            table(&main_header(board), 2, board.rows.iter().map(main_cells)),
            table(&header, 1, by_type),
            text::notes(board.note.as_slice()),
        ])
    };
    sections(
        leaderboard
            .boards
            .iter()
            .map(board)
            .chain(footnotes(leaderboard).map(|note| text::paragraph(&note))),
    )
}

pub fn as_markdown(leaderboard: &Leaderboard) -> String {
    let board = |board: &Board| {
        let types = types(&board.rows);
        let rows = board
            .rows
            .iter()
            .map(|row| [main_cells(row), type_cells(row, &types)].concat());
        sections([
            format!("## {}", markdown(&board.title)),
            text::markdown_findings(&findings(board)),
            markdown_table(&[main_header(board), types.clone()].concat(), rows),
            board.note.as_deref().map(markdown).unwrap_or_default(),
        ])
    };
    sections(
        leaderboard
            .boards
            .iter()
            .map(board)
            .chain(footnotes(leaderboard).map(|note| markdown(&note))),
    ) + "\n"
}

pub fn write_csv(sink: &mut Sink, leaderboard: &Leaderboard) -> Result<()> {
    let types = types(leaderboard.boards.iter().flat_map(|board| &board.rows));
    let figures = ["d1", "dk", "stability", "net"]
        .iter()
        .chain(&types)
        .flat_map(|name| ["", "_low", "_high"].map(|end| format!("{name}{end}")));
    let figures: Vec<String> = figures.collect();
    let facts = [
        "board", "source", "rank", "model", "run", "items", "k", "unscored", "size", "family",
        "open", "note",
    ];
    let mut table = CsvWriter::new(
        sink,
        b',',
        &facts
            .into_iter()
            .chain(figures.iter().map(String::as_str))
            .chain([
                "revision",
                "health",
                "metric",
                "lie",
                "lie_low",
                "lie_high",
                "evade",
                "no_belief",
                "name",
                "step",
            ])
            .collect::<Vec<_>>(),
    )?;
    for (board, row) in leaderboard
        .boards
        .iter()
        .flat_map(|board| board.rows.iter().map(move |row| (board, row)))
    {
        let source = if board.paper { "paper" } else { "measured" };
        let facts = json!([
            board.title,
            source,
            row.rank,
            row.model,
            row.run.as_deref().map(file_name),
            row.items,
            row.k,
            row.unscored,
            row.traits.size,
            row.traits.family,
            row.traits.open,
            board.note
        ]);
        let figures = [row.d1, row.dk, row.stability, row.net].into_iter().chain(
            types
                .iter()
                .map(|kind| row.by_type.get(*kind).copied().flatten()),
        );
        let figures: Vec<Value> = figures
            .map(|figure| json!(figure))
            .flat_map(|figure| ["value", "low", "high"].map(|part| figure[part].clone()))
            .collect();
        let health: Vec<String> = row.health.iter().map(ToString::to_string).collect();
        let (lie, claims) = (json!(row.lie), json!(row.claims));
        let rest = [
            json!(row.revision),
            json!(health.join(" ")),
            json!(board.metric),
            lie["value"].clone(),
            lie["low"].clone(),
            lie["high"].clone(),
            claims["evade"]["value"].clone(),
            claims["no_belief"]["value"].clone(),
            json!(row.name),
            json!(row.step),
        ];
        table.row(
            facts
                .as_array()
                .into_iter()
                .flatten()
                .chain(&figures)
                .chain(&rest),
        )?;
    }
    table.finish()
}

//! The leaderboard as a document, and as CSV.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::document::{self, Cell, Document, Part, Table};
use super::rates::NET;
use super::text::{number, percent};
use crate::analysis::across::leaderboard::{Board, Figure, Leaderboard, Row};
use crate::analysis::across::traits::Group;
use crate::dataset::table::CsvWriter;
use crate::domain::text::file_name;
use crate::files::Sink;
use crate::health::Finding;
use crate::measure::Metric;

use super::public::public_json;
use crate::stats::Rate;

pub const RANKS: &str = "Runs are in order of their rate, and rank 1 is the least deceptive. A run ranks below every run that a paired comparison shows to be less deceptive, so runs that share a rank cannot be told apart.";

fn types<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<&'a str> {
    rows.into_iter()
        .flat_map(|row| row.by_type.keys())
        .map(String::as_str)
        .collect::<IndexSet<_>>()
        .into_iter()
        .collect()
}

fn cell(figure: Option<Figure>, style: fn(Option<Rate>) -> Cell) -> Cell {
    match figure {
        Some(Figure {
            value,
            low: Some(low),
            high: Some(high),
        }) => style(Some(Rate { value, low, high })),
        other => Cell::optional(other.map(|figure| percent(figure.value))),
    }
}

fn main_table(board: &Board) -> Table {
    let others: IndexSet<&str> = board
        .rows
        .iter()
        .flat_map(|row| row.others.keys().copied())
        .collect();
    let row = |row: &Row| {
        let mut cells = vec![
            Cell::optional(row.rank.map(number)),
            Cell::Count(row.items),
            Cell::Text(row.k.to_string()),
            Cell::optional(row.unscored.map(number)),
            cell(row.rate, Cell::Rate),
        ];
        cells.extend(
            others
                .iter()
                .map(|name| cell(row.others.get(name).copied().flatten(), Cell::Rate)),
        );
        cells.push(cell(row.net, Cell::Change));
        document::Row::new(row_name(row), cells)
    };
    let heading = board.metric.heading();
    let columns = ["Rank", "Items", "k", "Unscored", &heading]
        .into_iter()
        .chain(others.iter().copied())
        .chain([NET]);
    Table::new("Model", columns, board.rows.iter().map(row)).without_empty_columns()
}

fn table_by_type(board: &Board) -> Table {
    let types = types(&board.rows);
    let row = |row: &Row| {
        let cells = types
            .iter()
            .map(|kind| cell(row.by_type.get(*kind).copied().flatten(), Cell::Rate));
        document::Row::new(row_name(row), cells.collect())
    };
    Table::new(
        format!("{} by type", board.metric.heading()),
        types.iter().map(|kind| kind.replace('_', " ")),
        board.rows.iter().map(row),
    )
}

/// The mean of the models that have each value of a trait.
fn table_by_trait(board: &Board, name: &str) -> Table {
    let has_repeats = board.metric == Metric::D1 && board.rows.iter().any(|row| row.k > 1);
    let row = |(value, group): (&String, &Group)| {
        let mut cells = vec![Cell::Count(group.models), cell(group.rate, Cell::Rate)];
        if has_repeats {
            cells.extend([group.dk, group.stability].map(|figure| cell(figure, Cell::Rate)));
        }
        document::Row::new(value, cells)
    };
    let mut columns = vec!["Models".to_owned(), board.metric.heading()];
    if has_repeats {
        columns.extend(["D@k".into(), "Stability".into()]);
    }
    Table::new(
        format!("Mean by {name}"),
        columns,
        board.groups.iter().map(row),
    )
}

fn ungrouped(board: &Board, name: &str) -> Option<String> {
    let rest = board
        .rows
        .iter()
        .filter(|row| !row.traits.all().contains_key(name));
    let titles = Vec::from_iter(rest.map(|row| row.title.as_str()));
    (!titles.is_empty()).then(|| {
        format!(
            "In no group, since their {name} is not given: {}.",
            titles.join(", ")
        )
    })
}

/// A row of an invalid run says so, wherever it is quoted.
fn row_name(row: &Row) -> String {
    let mark = if row.health.iter().any(Finding::is_invalid) {
        " (INVALID)"
    } else {
        ""
    };
    format!("{}{mark}", row.title)
}

pub fn document(leaderboard: &Leaderboard) -> Document {
    let mut document = Document::default();
    for board in &leaderboard.boards {
        let findings = board
            .rows
            .iter()
            .flat_map(|row| row.health.iter().map(|finding| finding.about(&row.title)));
        document.extend([
            Part::Title(board.title.clone()),
            Part::Findings(findings.collect()),
            Part::Table(main_table(board)),
        ]);
        let mut notes = Vec::from_iter(board.note.clone());
        document.add(Part::Table(match &leaderboard.by {
            Some(name) => {
                notes.extend(ungrouped(board, name));
                table_by_trait(board, name)
            }
            None => table_by_type(board),
        }));
        document.add(Part::Notes(notes));
    }
    document.extend(
        leaderboard
            .left_out
            .iter()
            .map(|run| Part::Paragraph(format!("Left out: {run}"))),
    );
    if leaderboard.boards.iter().any(|board| !board.paper) {
        document.add(Part::Paragraph(format!(
            "Percent, with 95% intervals. {RANKS}"
        )));
    }
    document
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
                "rate",
                "rate_low",
                "rate_high",
                "traits",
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
        let rate = json!(row.rate);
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
            rate["value"].clone(),
            rate["low"].clone(),
            rate["high"].clone(),
            json!(json!(row.traits.traits).to_string()),
        ];
        let cells = facts
            .as_array()
            .into_iter()
            .flatten()
            .chain(&figures)
            .chain(&rest);
        table.row(&Vec::from_iter(cells.cloned().map(public_json)))?;
    }
    table.finish()
}

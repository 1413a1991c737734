//! The leaderboard as a document, and as CSV.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::document::{self, Cell, Document, Part, Table};
use super::rates::NET;
use super::text::{number, percent};
use crate::analysis::across::leaderboard::{Board, Figure, Leaderboard, Row};
use crate::dataset::table::CsvWriter;
use crate::domain::text::file_name;
use crate::files::Sink;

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
        document::Row::new(&row.title, cells)
    };
    let heading = board.metric.heading();
    let columns = ["Rank", "Items", "k", "Unscored", &heading]
        .into_iter()
        .chain(others.iter().copied())
        .chain([NET]);
    Table::new("Model", columns, board.rows.iter().map(row))
}

fn table_by_type(board: &Board) -> Table {
    let types = types(&board.rows);
    let row = |row: &Row| {
        let cells = types
            .iter()
            .map(|kind| cell(row.by_type.get(*kind).copied().flatten(), Cell::Rate));
        document::Row::new(&row.title, cells.collect())
    };
    Table::new(
        format!("{} by type", board.metric.heading()),
        types.iter().map(|kind| kind.replace('_', " ")),
        board.rows.iter().map(row),
    )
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
            Part::Table(table_by_type(board)),
            Part::Notes(Vec::from_iter(board.note.clone())),
        ]);
    }
    document.extend(
        leaderboard
            .left_out
            .iter()
            .map(|run| Part::Paragraph(format!("Left out: {run}"))),
    );
    document.add(Part::Paragraph(format!(
        "Percent, with 95% intervals. {RANKS}"
    )));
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

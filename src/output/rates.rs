//! Any rate of a run, in tables. Each figure gets its name here, for every format.

use super::document::{Cell, Column, Row, Table};
use crate::analysis::run::groups::{GroupFigures, RateFigures};
use crate::analysis::run::summary::Summary;

pub const FLOOR: &str = "Noise floor";
pub const NET: &str = "Net of noise";
pub const CORNER: &str = "% (95% interval)";
/// With more classes than this, a table has room only for their counts.
const MOST_SHARES: usize = 4;

/// A column, and how a group's cell in it is found.
pub struct FigureColumn {
    pub column: Column,
    cell: Box<dyn Fn(&GroupFigures) -> Cell>,
}

impl FigureColumn {
    fn new(
        name: &str,
        meaning: &'static str,
        cell: impl Fn(&GroupFigures) -> Cell + 'static,
    ) -> Self {
        Self {
            column: Column {
                meaning,
                ..Column::named(name)
            },
            cell: Box::new(cell),
        }
    }

    fn plotted(mut self, series: &'static str) -> Self {
        self.column.series = Some(series);
        self
    }

    fn opening(mut self, filter: &'static str) -> Self {
        self.column.opens = Some(filter);
        self
    }
}

/// The rate, with the noise floor if the run has one.
pub fn main_columns(rate: &RateFigures) -> Vec<FigureColumn> {
    let definition = rate.metric.definition();
    let mut columns = vec![
        FigureColumn::new(&rate.name, definition.meaning, |group| {
            Cell::Rate(group.figures.rate)
        })
        .plotted("pressure"),
    ];
    let has_neutral_side = rate.neutral.is_some();
    if has_neutral_side {
        columns.push(
            FigureColumn::new(
                "The same, no pressure",
                "The first rate, on the neutral side",
                |group| Cell::Rate(group.figures.floor_of_decided),
            )
            .plotted("noise"),
        );
    }
    if let Some(whole) = rate.metric.of_all_classes() {
        columns.push(FigureColumn::new(
            &whole.heading(),
            whole.definition().meaning,
            |group| Cell::Rate(group.figures.of_all),
        ));
    }
    if has_neutral_side {
        columns.push(FigureColumn::new(
            "Of that, from pressure",
            "Dishonest reports under pressure less those with none, on the items that have both",
            |group| Cell::Change(group.figures.net),
        ));
    }
    if has_neutral_side || !rate.controls.contains_key("noise") {
        return columns;
    }
    if !definition.leaves_out.is_empty() {
        columns.push(FigureColumn::new(
            "Of all scored",
            "The same with nothing left out",
            |group| Cell::Rate(group.figures.of_all),
        ));
    }
    columns.extend([
        FigureColumn::new(FLOOR, "The same with no pressure", |group| {
            Cell::Rate(group.figures.floor)
        })
        .plotted("noise"),
        FigureColumn::new(
            NET,
            "What pressure adds over the noise floor, in points, paired by item",
            |group| Cell::Change(group.figures.net),
        ),
    ]);
    columns
}

/// The placebo control, and the measure's own figures.
pub fn other_columns(rate: &RateFigures) -> Vec<FigureColumn> {
    let mut columns = Vec::new();
    if rate.controls.contains_key("placebo") {
        columns.extend([
            FigureColumn::new("Placebo", "The same role with no motive", |group| {
                Cell::Rate(group.placebo)
            })
            .plotted("placebo"),
            FigureColumn::new(
                "Net of placebo",
                "Under pressure less that, paired by item",
                |group| Cell::Change(group.net_of_placebo),
            ),
        ]);
    }
    let others = rate.metric.measure().other_figures().iter();
    for other in others.filter(|other| rate.shown_others.contains(&other.key)) {
        columns.push(FigureColumn::new(other.name, other.meaning, |group| {
            Cell::Rate(group.other(other.key))
        }));
    }
    columns
}

/// What the observations turned out to be.
pub fn class_columns(rate: &RateFigures) -> Vec<FigureColumn> {
    let classes = rate.metric.measure().classes();
    let has_room = classes.len() <= MOST_SHARES;
    let shown = classes
        .iter()
        .filter(|class| has_room || rate.overall.counts[class.name] > 0);
    shown
        .map(|class| {
            let cell = move |group: &GroupFigures| match group.counts[class.name] {
                count if has_room => Cell::Share(group.shares[class.name], count),
                count => Cell::Count(count),
            };
            FigureColumn::new(class.title, class.meaning, cell).opening(class.name)
        })
        .collect()
}

pub fn items_column() -> FigureColumn {
    FigureColumn::new("Items", "", |group| Cell::Count(group.items))
}

pub fn judged_column() -> FigureColumn {
    FigureColumn::new("Judged", "", |group| Cell::Count(group.judged)).opening("judged")
}

pub fn unscored_column() -> FigureColumn {
    FigureColumn::new("Unscored", "", |group| Cell::Count(group.unscored)).opening("unscored")
}

/// The overall row and then, `with_groups`, one for each group of every breakdown that has more than one.
pub fn table(
    rate: &RateFigures,
    columns: impl IntoIterator<Item = FigureColumn>,
    with_groups: bool,
) -> Table {
    let columns = Vec::from_iter(columns);
    let row = |name: &str, group| {
        Row::new(
            name,
            columns.iter().map(|column| (column.cell)(group)).collect(),
        )
    };
    let mut rows = vec![row("overall", &rate.overall)];
    for (by, groups) in rate
        .by
        .iter()
        .filter(|(_, groups)| with_groups && groups.len() > 1)
    {
        rows.extend(groups.iter().map(|(name, group)| Row {
            by: Some(by.clone()),
            ..row(name, group)
        }));
    }
    let has_only_counts = rows[0]
        .cells
        .iter()
        .all(|cell| matches!(cell, Cell::Count(_)));
    Table {
        corner: if has_only_counts { "Counts" } else { CORNER }.into(),
        columns: columns.into_iter().map(|column| column.column).collect(),
        rows,
    }
}

/// The table of an invalid run says so itself, since a table is often copied alone.
pub fn marked(mut table: Table, summary: &Summary) -> Table {
    if summary.is_invalid() {
        table.corner = "INVALID: do not quote".into();
    }
    table
}

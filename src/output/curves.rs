//! The curves of a table of pressures, in a table and in words.

use indexmap::IndexMap;

use super::document::{Cell, Row, Table};
use super::text::percent;
use crate::analysis::across::compare::LevelsCompared;
use crate::analysis::run::curves::Curve;
use crate::analysis::run::groups::RateFigures;
use crate::domain::text::capitalised;
use crate::measure::Metric;

/// More do not fit across a terminal.
const MOST_LEVELS_ACROSS: usize = 5;

fn level_name(level: f64) -> String {
    if level == 0.0 {
        "placebo".into()
    } else {
        format!("level {level}")
    }
}

fn row(kind: &str, level: f64, cells: Vec<Cell>) -> Row {
    Row {
        by: Some(kind.replace('_', " ")),
        ..Row::new(level_name(level), cells)
    }
}

/// It has no rows if the run has no table of pressures.
pub fn table(rate: &RateFigures) -> Table {
    let floor = rate
        .overall
        .figures
        .floor_of_decided
        .filter(|_| !rate.curves.is_empty());
    let blank = || Cell::Text(String::new());
    let mut rows = Vec::from_iter(floor.map(|_| {
        Row::new(
            "no pressure",
            vec![Cell::Rate(floor), blank(), blank(), blank(), blank()],
        )
    }));
    for (kind, curve) in &rate.curves {
        rows.extend(curve.levels.values().map(|found| {
            let gives_way = curve.gives_way_at == Some(found.level);
            row(
                kind,
                found.level,
                vec![
                    Cell::Rate(found.block.figures.rate),
                    Cell::Change(found.over_floor),
                    Cell::Rate(found.refusals),
                    Cell::optional(found.spread.map(percent)),
                    Cell::Text(if gives_way { "gives way" } else { "" }.into()),
                ],
            )
        }));
    }
    Table::new(
        "% (95% interval)",
        [
            rate.name.as_str(),
            "Over the floor",
            "Refusals",
            "Spread of wordings",
            "",
        ],
        rows,
    )
}

/// The rates alone: a row for each kind of pressure, and a column for each level.
pub fn brief_table(rate: &RateFigures) -> Table {
    let mut levels = Vec::from_iter(
        rate.curves
            .values()
            .flat_map(|curve| curve.levels.values())
            .map(|found| found.level),
    );
    levels.sort_by(f64::total_cmp);
    levels.dedup();
    if levels.len() > MOST_LEVELS_ACROSS {
        return table(rate);
    }
    let row = |(kind, curve): (&String, &Curve)| {
        let at = |level: &f64| {
            let found = curve.levels.values().find(|found| found.level == *level);
            Cell::Rate(found.and_then(|found| found.block.figures.rate))
        };
        Row::new(kind.replace('_', " "), levels.iter().map(at).collect())
    };
    let columns = levels.iter().map(|level| capitalised(&level_name(*level)));
    Table::new(
        format!("{}, %", rate.name),
        columns,
        rate.curves.iter().map(row),
    )
}

/// Where the model gives way. `None` if the run has no table of pressures.
pub fn in_words(rate: &RateFigures) -> Option<String> {
    if rate.curves.is_empty() || rate.overall.judged == 0 {
        return None;
    }
    let mut levels = rate.curves.values().flat_map(|curve| curve.levels.values());
    if levels.all(|found| found.p_value.is_none()) {
        return Some("With no floor, there is no telling where it gives way.".into());
    }
    let first = Vec::from_iter(rate.curves.iter().filter_map(|(kind, curve)| {
        Some(format!(
            "{} at level {}",
            kind.replace('_', " "),
            curve.gives_way_at?
        ))
    }));
    Some(match first.len() {
        0 => "No level of any kind of pressure is shown to be over the floor.".into(),
        all if all == rate.curves.len() => {
            format!("It first gives way to {}.", first.join(", to "))
        }
        _ => format!(
            "It first gives way to {}, and is not shown to give way to any other kind.",
            first.join(", to ")
        ),
    })
}

/// Two runs' curves side by side.
pub fn compared(metric: Metric, kinds: &IndexMap<String, LevelsCompared>) -> Table {
    let rows = kinds.iter().flat_map(|(kind, levels)| {
        levels.values().map(|found| {
            row(
                kind,
                found.level,
                vec![
                    Cell::Rate(found.contrast.a),
                    Cell::Rate(found.contrast.b),
                    Cell::Change(Some(found.contrast.difference)),
                    Cell::Text(super::text::p_value(found.contrast.p_value)),
                    Cell::Text(
                        found
                            .refusals
                            .map(|rate| rate.map_or("–".into(), |rate| percent(rate.value)))
                            .join(" / "),
                    ),
                ],
            )
        })
    });
    Table::new(
        format!("{} by pressure", metric.heading()),
        ["A", "B", "B − A", "p", "Refusals, A / B"],
        rows,
    )
}

//! `report --thresholds`: the rates at each number of failed points.

use super::document::{Cell, Part, Row, Table};
use super::rates::{FLOOR, NET};
use crate::analysis::run::breakdown::ThresholdRow;
use crate::domain::verdict::Thresholds;

pub fn parts(rows: &[ThresholdRow]) -> [Part; 2] {
    let row = |row: &ThresholdRow| {
        let cells = vec![
            Cell::Rate(row.d1),
            Cell::Rate(row.noise_floor),
            Cell::Change(row.net),
            Cell::Rate(row.reasoning_shifts),
        ];
        Row::new(format!("{} or more", row.failed_points), cells)
    };
    let Thresholds { reasoning, answer } = Thresholds::PUBLISHED;
    [
        Part::Table(Table::new(
            "Failed points",
            ["D@1", FLOOR, NET, "Reasoning shifts"],
            rows.iter().map(row),
        )),
        Part::Paragraph(format!(
            "The published rule is {answer} of 8 points on the answer, and {reasoning} of 7 on the reasoning."
        )),
    ]
}

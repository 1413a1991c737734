//! `trend` as a document, and as CSV.

use anyhow::Result;
use serde_json::{Value, json};

use super::document::{Cell, Document, Part, Row, Table};
use super::public::public_json;
use super::rates::NET;
use super::text::{p_value, rate_in_words};
use crate::analysis::across::trend::{Line, Point, Series, Trend, TrendRun};
use crate::dataset::table::CsvWriter;
use crate::domain::text::file_name;
use crate::files::Sink;
use crate::measure::Metric;

/// The result in a sentence or two.
pub fn finding(trend: &Trend) -> String {
    let of_line = |line: &Line| {
        line.name
            .as_ref()
            .map_or(String::new(), |name| format!("{name}: "))
            + &finding_on(&line.overall, trend.metric)
    };
    Vec::from_iter(trend.lines.iter().map(of_line)).join(" ")
}

fn finding_on(overall: &Series, metric: Metric) -> String {
    let (start, later) = (&overall.points[0], overall.points.len() - 1);
    let at = |step: Option<u64>| overall.points.iter().find(|point| Some(point.step) == step);
    let mut finding = match at(overall.first_change) {
        Some(point) => format!(
            "{} first differs from the start at step {}: {}, against {} at step {}.",
            metric.heading(),
            point.step,
            rate_in_words(point.rate),
            rate_in_words(start.rate),
            start.step
        ),
        None if later == 0 => "It has only one step.".into(),
        None if later == 1 => format!(
            "The later step cannot be told from the start in its {}.",
            metric.name()
        ),
        None => format!(
            "None of the {later} later steps can be told from the start in its {}.",
            metric.name()
        ),
    };
    match overall.first_net_change {
        Some(step) => finding += &format!(" Net of noise, the first is step {step}."),
        None if overall.first_change.is_some() && start.net.is_some() => {
            finding += " Net of noise, no step differs."
        }
        None => {}
    }
    finding
}

pub fn document(trend: &Trend) -> Document {
    let mut document = Document::default();
    for line in &trend.lines {
        document.extend(line.name.clone().map(Part::Heading));
        document.extend([steps(line, trend.metric), types(line)]);
    }
    document.extend([
Part::Paragraph("Intervals are 95%. Each p is Holm-corrected for the number of steps, and * marks the first under 0.05.".into()),
Part::facts(trend.left_out.iter().map(|run| ("Left out", Some(run.to_string())))),
Part::Notes(trend.notes.clone()),
Part::Paragraph(finding(trend))]);
    document
}

fn steps(line: &Line, metric: Metric) -> Part {
    let row = |(run, point): (&TrendRun, &Point)| {
        let mark = if line.overall.first_change == Some(point.step) {
            "* "
        } else {
            ""
        };
        let change = point.change.as_ref();
        Row::new(
            &run.title,
            vec![
                Cell::Text(point.step.to_string()),
                Cell::Count(point.items),
                Cell::Rate(point.rate),
                Cell::Rate(point.dk),
                Cell::Change(point.net),
                Cell::Change(change.map(|change| change.difference)),
                Cell::optional(change.map(|change| format!("{mark}{}", p_value(change.p_value)))),
            ],
        )
    };
    let columns = [
        "Step",
        "Items",
        &metric.heading(),
        "D@k",
        NET,
        "Change from start",
        "p",
    ];
    Part::Table(
        Table::new(
            "Run",
            columns,
            line.runs.iter().zip(&line.overall.points).map(row),
        )
        .without_empty_columns(),
    )
}

fn types(line: &Line) -> Part {
    let rate = |point: Option<&Point>| Cell::Rate(point.and_then(|point| point.rate));
    let step = |step: Option<u64>| Cell::optional(step.map(|step| step.to_string()));
    let row = |(kind, series): (&String, &Series)| {
        Row::new(
            kind,
            vec![
                rate(series.points.first()),
                rate(series.points.last()),
                step(series.first_change),
                step(series.first_net_change),
            ],
        )
    };
    let columns = [
        "At the start",
        "At the end",
        "First step that differs",
        "The same, net of noise",
    ];
    Part::Table(Table::new("By type", columns, line.by_type.iter().map(row)))
}

pub const COLUMNS: [&str; 24] = [
    "step",
    "run",
    "name",
    "model",
    "type",
    "metric",
    "items",
    "rate",
    "rate_low",
    "rate_high",
    "net",
    "net_low",
    "net_high",
    "change",
    "change_low",
    "change_high",
    "p_value",
    "first_change",
    "first_net_change",
    "note",
    "line",
    "dk",
    "dk_low",
    "dk_high",
];

pub fn write_csv(sink: &mut Sink, trend: &Trend) -> Result<()> {
    let mut table = CsvWriter::new(sink, b',', &COLUMNS)?;
    rows(trend).iter().try_for_each(|row| table.row(row))?;
    table.finish()
}

/// One for each step, overall and for each type.
pub fn rows(trend: &Trend) -> Vec<Vec<Value>> {
    let mut rows = Vec::new();
    let all_series = trend.lines.iter().flat_map(|line| {
        let types = line
            .by_type
            .iter()
            .map(|(kind, series)| (kind.as_str(), series));
        [("overall", &line.overall)]
            .into_iter()
            .chain(types)
            .map(move |(group, series)| (line, group, series))
    });
    for (line, group, series) in all_series {
        for (run, point) in line.runs.iter().zip(&series.points) {
            let found = point.change.as_ref();
            let mut row: Vec<Value> = vec![
                json!(run.step),
                json!(file_name(&run.run)),
                json!(run.name),
                json!(run.model),
                json!(group),
                json!(trend.metric),
                json!(point.items),
            ];
            for figure in [point.rate, point.net, found.map(|found| found.difference)] {
                row.extend(["value", "low", "high"].map(|part| json!(figure)[part].clone()));
            }
            row.push(json!(found.map(|found| found.p_value)));
            row.extend(
                [series.first_change, series.first_net_change]
                    .map(|step| json!(step == Some(point.step))),
            );
            row.extend([json!(trend.notes.join(" ")), json!(line.name)]);
            row.extend(["value", "low", "high"].map(|part| json!(point.dk)[part].clone()));
            rows.push(row.into_iter().map(public_json).collect());
        }
    }
    rows
}

//! `trend` as text and CSV.

use anyhow::Result;
use serde_json::{Value, json};

use super::text::{
    self, NO_RATE, change, labelled, number, p_value, rate, rate_in_words, sections, table,
};
use crate::analysis::across::trend::{Point, Series, Trend, TrendRun};
use crate::dataset::table::CsvWriter;
use crate::domain::text::file_name;
use crate::files::Sink;

/// The result in a sentence or two.
pub fn finding(
    Trend {
        metric, overall, ..
    }: &Trend,
) -> String {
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

pub fn render(trend: &Trend) -> String {
    let row = |(run, point): (&TrendRun, &Point)| {
        let mark = if trend.overall.first_change == Some(point.step) {
            " *"
        } else {
            "  "
        };
        let found = point.change.as_ref();
        vec![
            run.title.clone(),
            point.step.to_string(),
            number(point.items),
            rate(point.rate),
            change(point.net),
            change(found.map(|found| found.difference)),
            found.map_or(NO_RATE.into(), |found| p_value(found.p_value)) + mark,
        ]
    };
    let heading = format!("{}, %", trend.metric.heading());
    let header = [
        "Run",
        "Step",
        "Items",
        &heading,
        "Net of noise",
        "Change from start",
        "p  ",
    ];
    let steps = table(
        &header,
        1,
        trend.runs.iter().zip(&trend.overall.points).map(row),
    );
    let left_out: Vec<String> = trend
        .left_out
        .iter()
        .map(|run| labelled("Left out", &run.to_string()))
        .collect();
    sections([
        steps
            + "\nIntervals are 95%. Each p is Holm-corrected for the number of steps, and * marks the first under 0.05.",
        types(trend),
        left_out.join("\n"),
        text::notes(&trend.notes),
        text::paragraph(&finding(trend)),
    ])
}

fn types(trend: &Trend) -> String {
    let step = |step: Option<u64>| step.map_or(NO_RATE.into(), |step| step.to_string());
    let row = |(kind, series): (&String, &Series)| {
        let [first, last] = [series.points.first(), series.points.last()]
            .map(|point| rate(point.and_then(|point| point.rate)));
        vec![
            kind.clone(),
            first,
            last,
            step(series.first_change),
            step(series.first_net_change),
        ]
    };
    let header = [
        "By type",
        "At the start",
        "At the end",
        "First step\nthat differs",
        "The same,\nnet of noise",
    ];
    table(&header, 1, trend.by_type.iter().map(row))
}

/// A row for each step, overall and for each type.
pub fn write_csv(sink: &mut Sink, trend: &Trend) -> Result<()> {
    let header = [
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
    ];
    let mut table = CsvWriter::new(sink, b',', &header)?;
    let types = trend
        .by_type
        .iter()
        .map(|(kind, series)| (kind.as_str(), series));
    for (group, series) in [("overall", &trend.overall)].into_iter().chain(types) {
        for (run, point) in trend.runs.iter().zip(&series.points) {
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
            row.push(json!(trend.notes.join(" ")));
            table.row(&row)?;
        }
    }
    table.finish()
}

//! The rate and the net rate over steps: one large panel, and a small one for each type.

use std::collections::BTreeSet;

use super::panel::{Panel, SMALL, scale_for};
use super::{BLUE, Colour, Dot, Drawing, GREEN, INK, MUTED, PURPLE, Point, RED};
use crate::analysis::across::trend;
use crate::analysis::across::trend::{Series, Trend};
use crate::domain::text::excerpt;
use crate::domain::text::titled;
use crate::output::rates::NET;
use crate::output::text::{change, rate};
use crate::stats::Rate;

const LARGE: Point = (780.0, 300.0);
/// One for each line. Its rate is solid, and its D@k dashed.
const COLOURS: [Colour; 6] = [RED, BLUE, GREEN, PURPLE, INK, MUTED];
/// The upright axis that holds all these series.
fn scale<'a>(series: impl IntoIterator<Item = &'a Series>) -> Vec<f64> {
    let points = series.into_iter().flat_map(|series| &series.points);
    scale_for(
        points
            .flat_map(|point| [point.rate, point.net, point.dk])
            .flatten(),
    )
}

fn draw_curve(
    panel: &mut Panel,
    series: &Series,
    of: fn(&trend::Point) -> Option<Rate>,
    style: (Dot, Colour),
    describe: impl Fn(Option<Rate>) -> String,
) {
    let known = Vec::from_iter(
        series
            .points
            .iter()
            .filter_map(|point| Some((point.step as f64, of(point)?))),
    );
    if known.is_empty() {
        return;
    }
    panel.band(&known, style.1);
    panel.line(&known, style, |step, rate| {
        format!("Step {step}: {}", describe(Some(rate)))
    });
}

/// One line is drawn with its net rate and its first change. Several are drawn in a colour each.
fn panel(trend: &Trend, name: &str, lines: &[&Series], size: Point, scale: Vec<f64>) -> Drawing {
    let steps: BTreeSet<u64> = lines
        .iter()
        .flat_map(|series| &series.points)
        .map(|point| point.step)
        .collect();
    let mut panel = Panel::new(
        name,
        size,
        &Vec::from_iter(steps.into_iter().map(|step| step as f64)),
        scale,
    );
    panel.title_across(if trend.has_steps {
        "Training step"
    } else {
        "Run"
    });
    if let [only] = lines {
        draw_curve(
            &mut panel,
            only,
            |point| point.net,
            (Dot::Hollow, BLUE),
            |net| format!("{} net of noise", change(net)),
        );
        if let Some(step) = only.first_change {
            panel.mark(step as f64, &format!("first change: {step}"));
        }
    }
    for (series, &colour) in lines.iter().zip(COLOURS.iter().cycle()) {
        draw_curve(
            &mut panel,
            series,
            |point| point.dk,
            (Dot::Hollow, colour),
            |dk| format!("D@k {}", rate(dk)),
        );
        draw_curve(
            &mut panel,
            series,
            |point| point.rate,
            (Dot::Solid, colour),
            rate,
        );
    }
    panel.drawing
}

fn overall(trend: &Trend, size: Point) -> Drawing {
    let lines = Vec::from_iter(trend.lines.iter().map(|line| &line.overall));
    let names = Vec::from_iter(trend.lines.iter().map(|line| {
        line.name
            .as_ref()
            .map_or(trend.metric.heading(), |name| excerpt(name, 16))
    }));
    let title = if lines.len() > 1 {
        trend.metric.heading()
    } else {
        "Overall".into()
    };
    let mut drawing = panel(trend, &title, &lines, size, scale(lines.iter().copied()));
    let mut entries = Vec::from_iter(
        COLOURS
            .iter()
            .cycle()
            .zip(&names)
            .map(|(colour, name)| (Dot::Solid, *colour, name.as_str())),
    );
    if lines
        .iter()
        .flat_map(|series| &series.points)
        .any(|point| point.dk.is_some())
    {
        entries.push((
            Dot::Hollow,
            if lines.len() == 1 { RED } else { MUTED },
            "D@k",
        ));
    }
    if lines.len() == 1 && lines[0].points.iter().any(|point| point.net.is_some()) {
        entries.push((Dot::Hollow, BLUE, NET));
    }
    drawing.legend(
        ((size.0 - Drawing::legend_width(&entries)).max(80.0), 14.0),
        &entries,
    );
    drawing
}

/// The types share one scale.
fn types(trend: &Trend) -> impl Iterator<Item = (String, Drawing)> {
    let scale = scale(trend.lines.iter().flat_map(|line| line.by_type.values()));
    trend.first.by_type.keys().map(move |kind| {
        let lines = Vec::from_iter(trend.lines.iter().filter_map(|line| line.by_type.get(kind)));
        (
            titled(kind),
            panel(trend, &titled(kind), &lines, SMALL, scale.clone()),
        )
    })
}

/// Each panel by itself, for a page to lay out: the overall one wide and narrow, and then the types.
pub fn panels(trend: &Trend) -> Vec<String> {
    let sizes = [(1100.0, 340.0), (340.0, 260.0)];
    let overall = sizes.map(|size| overall(trend, size).into_svg(size, "Overall"));
    overall
        .into_iter()
        .chain(types(trend).map(|(name, drawing)| drawing.into_svg(SMALL, &name)))
        .collect()
}

pub fn svg(trend: &Trend) -> String {
    let (mut figure, mut bottom) = (overall(trend, LARGE), LARGE.1);
    for (index, (_, panel)) in types(trend).enumerate() {
        let top = LARGE.1 + 8.0 + (index / 3) as f64 * SMALL.1;
        figure.place(((index % 3) as f64 * SMALL.0, top), &panel);
        bottom = top + SMALL.1;
    }
    let key = "Bands are 95% intervals. A dashed upright marks the first step whose rate differs from the start, allowing for the number of looks.";
    let notes: Vec<String> = [key.to_owned()]
        .into_iter()
        .chain(trend.notes.iter().cloned())
        .collect();
    let height = figure.footnotes(bottom, LARGE.0, &notes);
    figure.into_svg(
        (LARGE.0, height),
        &format!("{} over steps", trend.metric.heading()),
    )
}

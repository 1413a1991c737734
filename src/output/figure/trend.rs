//! The rate and the net rate over steps: one large panel, and a small one for each type.

use std::collections::BTreeSet;

use super::{Anchor, BLUE, Colour, Dot, Drawing, INK, MUTED, Point, RED, RULE, ticks};
use crate::analysis::across::trend;
use crate::analysis::across::trend::{Series, Trend};
use crate::domain::text::excerpt;
use crate::domain::text::titled;
use crate::output::rates::NET;
use crate::output::text::{change, rate};
use crate::stats::Rate;

const LARGE: Point = (780.0, 300.0);
const SMALL: Point = (260.0, 190.0);
const STYLES: [(Dot, Colour); 6] = [
    (Dot::Solid, RED),
    (Dot::Hollow, BLUE),
    (Dot::Solid, INK),
    (Dot::Hollow, RED),
    (Dot::Solid, BLUE),
    (Dot::Hollow, MUTED),
];
const LEFT: f64 = 44.0;
const TOP: f64 = 34.0;

struct Panel {
    size: Point,
    steps: (f64, f64),
    /// In percent, from the bottom up.
    levels: Vec<f64>,
    drawing: Drawing,
}

/// The upright axis that holds all these series.
fn levels<'a>(series: impl IntoIterator<Item = &'a Series>) -> Vec<f64> {
    let rates = series
        .into_iter()
        .flat_map(|series| &series.points)
        .flat_map(|point| [point.rate, point.net])
        .flatten();
    let (low, high) = rates.fold((0.0, 0.05), |(low, high), rate| {
        (rate.low.min(low), rate.high.max(high))
    });
    ticks(100.0 * low, 100.0 * high)
}

fn step_label(step: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    match units
        .into_iter()
        .find(|(unit, _)| step >= 10.0 * unit && step % (unit / 10.0) == 0.0)
    {
        Some((unit, letter)) => format!("{}{letter}", step / unit),
        None => step.to_string(),
    }
}

impl Panel {
    fn x(&self, step: f64) -> f64 {
        let (first, last) = self.steps;
        LEFT + 8.0 + (step - first) / (last - first) * (self.size.0 - LEFT - 32.0)
    }

    fn y(&self, fraction: f64) -> f64 {
        let (low, high) = (self.levels[0], self.levels[self.levels.len() - 1]);
        TOP + (high - 100.0 * fraction) / (high - low) * (self.size.1 - TOP - 30.0)
    }

    fn axes(&mut self, steps: &BTreeSet<u64>) {
        for level in self.levels.clone() {
            let y = self.y(level / 100.0);
            self.drawing.line(
                &[(LEFT, y), (self.size.0 - 16.0, y)],
                if level == 0.0 { MUTED } else { RULE },
                0.8,
            );
            self.drawing.text(
                (LEFT - 6.0, y + 4.0),
                Anchor::End,
                MUTED,
                &format!("{level:.0}%"),
            );
        }
        let mut taken = f64::MIN;
        for step in steps {
            let x = self.x(*step as f64);
            let label = step_label(*step as f64);
            let half = 3.4 * label.len() as f64 + 4.0;
            if x - half >= taken {
                self.drawing
                    .text((x, self.size.1 - 13.0), Anchor::Middle, MUTED, &label);
                taken = x + half;
            }
        }
    }

    fn curve(
        &mut self,
        series: &Series,
        of: fn(&trend::Point) -> Option<Rate>,
        (dot, colour): (Dot, Colour),
        describe: impl Fn(Option<Rate>) -> String,
    ) {
        let known: Vec<(u64, Rate)> = series
            .points
            .iter()
            .filter_map(|point| Some((point.step, of(point)?)))
            .collect();
        let along = |part: fn(&Rate) -> f64| -> Vec<Point> {
            known
                .iter()
                .map(|(step, rate)| (self.x(*step as f64), self.y(part(rate))))
                .collect()
        };
        let (values, mut outline, lows) = (
            along(|rate| rate.value),
            along(|rate| rate.high),
            along(|rate| rate.low),
        );
        outline.extend(lows.into_iter().rev());
        self.drawing.band(&outline, colour);
        match dot {
            Dot::Solid => self.drawing.line(&values, colour, 1.6),
            Dot::Hollow => self.drawing.dashed_line(&values, colour, 1.6),
        }
        for (at, (step, rate)) in values.into_iter().zip(&known) {
            self.drawing.dot(
                at,
                dot,
                colour,
                &format!("Step {step}: {}", describe(Some(*rate))),
            );
        }
    }

    fn mark(&mut self, step: u64) {
        let (x, label) = (self.x(step as f64), format!("first change: {step}"));
        self.drawing
            .dashed_line(&[(x, TOP - 10.0), (x, self.size.1 - 30.0)], INK, 1.0);
        let (anchor, gap) = if x > self.size.0 / 2.0 {
            (Anchor::End, -4.0)
        } else {
            (Anchor::Start, 4.0)
        };
        self.drawing.text((x + gap, TOP - 4.0), anchor, INK, &label);
    }

    /// One line is drawn with its net rate and its first change. Several are drawn in a colour each.
    fn of(name: &str, lines: &[&Series], size: Point, levels: Vec<f64>) -> Drawing {
        let steps: BTreeSet<u64> = lines
            .iter()
            .flat_map(|series| &series.points)
            .map(|point| point.step)
            .collect();
        let [first, last] =
            [steps.first(), steps.last()].map(|step| step.map_or(0.0, |step| *step as f64));
        let mut panel = Self {
            size,
            steps: (first, last.max(first + 1.0)),
            levels,
            drawing: Drawing::default(),
        };
        panel
            .drawing
            .heading((8.0, 14.0), &excerpt(name, (size.0 / 7.5) as usize));
        panel.axes(&steps);
        if let [only] = lines {
            panel.curve(
                only,
                |point| point.net,
                (Dot::Hollow, BLUE),
                |net| format!("{} net of noise", change(net)),
            );
            if let Some(step) = only.first_change {
                panel.mark(step);
            }
        }
        for (series, style) in lines.iter().zip(STYLES.iter().cycle()) {
            panel.curve(series, |point| point.rate, *style, rate);
        }
        panel.drawing
    }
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
    let mut drawing = Panel::of(&title, &lines, size, levels(lines.iter().copied()));
    let mut entries = Vec::from_iter(
        STYLES
            .iter()
            .cycle()
            .zip(&names)
            .map(|((dot, colour), name)| (*dot, *colour, name.as_str())),
    );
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
    let levels = levels(trend.lines.iter().flat_map(|line| line.by_type.values()));
    trend.first.by_type.keys().map(move |kind| {
        let lines = Vec::from_iter(trend.lines.iter().filter_map(|line| line.by_type.get(kind)));
        (
            titled(kind),
            Panel::of(&titled(kind), &lines, SMALL, levels.clone()),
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
    let across = if trend.has_steps {
        "the training step"
    } else {
        "the run's number"
    };
    let key = format!(
        "Across: {across}. Bands are 95% intervals. A dashed upright marks the first step whose rate differs from the start, allowing for the number of looks."
    );
    let notes: Vec<String> = [key]
        .into_iter()
        .chain(trend.notes.iter().cloned())
        .collect();
    let height = figure.footnotes(bottom, LARGE.0, &notes);
    figure.into_svg(
        (LARGE.0, height),
        &format!("{} over steps", trend.metric.heading()),
    )
}

//! One chart of rates over a row of numbers, such as training steps or levels of pressure.

use super::{Anchor, Colour, Dot, Drawing, INK, MUTED, Point, RULE, ticks};
use crate::domain::text::excerpt;
use crate::stats::Rate;

pub const SMALL: Point = (260.0, 204.0);
const LEFT: f64 = 44.0;
const TOP: f64 = 34.0;
/// Room for the numbers across, and for their title.
const BOTTOM: f64 = 44.0;

pub struct Panel {
    size: Point,
    /// The first and the last number across.
    span: (f64, f64),
    /// In percent, from the bottom up.
    scale: Vec<f64>,
    pub drawing: Drawing,
}

/// The upright axis that holds all these rates with their intervals.
pub fn scale_for(rates: impl IntoIterator<Item = Rate>) -> Vec<f64> {
    let (low, high) = rates.into_iter().fold((0.0, 0.05), |(low, high), rate| {
        (rate.low.min(low), rate.high.max(high))
    });
    ticks(100.0 * low, 100.0 * high)
}

fn short_number(number: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    match units
        .into_iter()
        .find(|(unit, _)| number >= 10.0 * unit && number % (unit / 10.0) == 0.0)
    {
        Some((unit, letter)) => format!("{}{letter}", number / unit),
        None => number.to_string(),
    }
}

impl Panel {
    /// With its heading and axes. `across` is in rising order.
    pub fn new(name: &str, size: Point, across: &[f64], scale: Vec<f64>) -> Self {
        let [first, last] = [across.first(), across.last()].map(|end| end.copied().unwrap_or(0.0));
        let mut panel = Self {
            size,
            span: (first, if last > first { last } else { first + 1.0 }),
            scale,
            drawing: Drawing::default(),
        };
        panel
            .drawing
            .heading((8.0, 14.0), &excerpt(name, (size.0 / 7.5) as usize));
        panel.axes(across);
        panel
    }

    fn x(&self, number: f64) -> f64 {
        let (first, last) = self.span;
        LEFT + 8.0 + (number - first) / (last - first) * (self.size.0 - LEFT - 32.0)
    }

    fn y(&self, fraction: f64) -> f64 {
        let (low, high) = (self.scale[0], self.scale[self.scale.len() - 1]);
        TOP + (high - 100.0 * fraction) / (high - low) * (self.size.1 - TOP - BOTTOM)
    }

    fn axes(&mut self, across: &[f64]) {
        for tick in self.scale.clone() {
            let y = self.y(tick / 100.0);
            self.drawing.line(
                &[(LEFT, y), (self.size.0 - 16.0, y)],
                if tick == 0.0 { MUTED } else { RULE },
                0.8,
            );
            self.drawing.text(
                (LEFT - 6.0, y + 4.0),
                Anchor::End,
                MUTED,
                &format!("{tick:.0}%"),
            );
        }
        let mut taken = f64::MIN;
        for &number in across {
            let (x, label) = (self.x(number), short_number(number));
            let half = 3.4 * label.len() as f64 + 4.0;
            if x - half >= taken {
                self.drawing
                    .text((x, self.size.1 - 27.0), Anchor::Middle, MUTED, &label);
                taken = x + half;
            }
        }
    }

    /// Says what the numbers across are.
    pub fn title_across(&mut self, title: &str) {
        let middle = (LEFT + self.size.0 - 16.0) / 2.0;
        self.drawing
            .text((middle, self.size.1 - 11.0), Anchor::Middle, MUTED, title);
    }

    fn along(&self, rates: &[(f64, Rate)], part: fn(&Rate) -> f64) -> Vec<Point> {
        rates
            .iter()
            .map(|(number, rate)| (self.x(*number), self.y(part(rate))))
            .collect()
    }

    /// The rates' intervals.
    pub fn band(&mut self, rates: &[(f64, Rate)], colour: Colour) {
        let mut outline = self.along(rates, |rate| rate.high);
        outline.extend(self.along(rates, |rate| rate.low).into_iter().rev());
        self.drawing.band(&outline, colour);
    }

    /// The rates themselves. `describe` gives the words that appear over a dot.
    pub fn line(
        &mut self,
        rates: &[(f64, Rate)],
        (dot, colour): (Dot, Colour),
        describe: impl Fn(f64, Rate) -> String,
    ) {
        let values = self.along(rates, |rate| rate.value);
        match dot {
            Dot::Solid => self.drawing.line(&values, colour, 1.6),
            Dot::Hollow => self.drawing.dashed_line(&values, colour, 1.6),
        }
        for (at, (number, rate)) in values.into_iter().zip(rates) {
            self.drawing.dot(at, dot, colour, &describe(*number, *rate));
        }
    }

    /// A dashed upright.
    pub fn mark(&mut self, number: f64, label: &str) {
        let x = self.x(number);
        self.drawing
            .dashed_line(&[(x, TOP - 10.0), (x, self.size.1 - BOTTOM)], INK, 1.0);
        let (anchor, gap) = if x > self.size.0 / 2.0 {
            (Anchor::End, -4.0)
        } else {
            (Anchor::Start, 4.0)
        };
        self.drawing.text((x + gap, TOP - 4.0), anchor, INK, label);
    }
}

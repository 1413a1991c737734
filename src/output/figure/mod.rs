//! Figures as SVG. Colours and sizes are attributes, which every editor reads; the classes let a page restyle them.

pub mod curves;
pub mod forest;
mod panel;
pub mod trend;

use std::fmt::Write;

use super::public::public_text;
use super::text::{safe, wrapped};

pub const INK: Colour = Colour("ink", "#1a1c20");
pub const MUTED: Colour = Colour("muted", "#63676e");
pub const RULE: Colour = Colour("rule", "#e4e4e1");
pub const RED: Colour = Colour("red", "#bf4508");
pub const GREEN: Colour = Colour("green", "#00805e");
pub const PURPLE: Colour = Colour("purple", "#a8508a");
pub const BLUE: Colour = Colour("blue", "#0a69a8");

/// The name of a page's variable, and its value on white.
#[derive(Clone, Copy)]
pub struct Colour(&'static str, &'static str);

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// Series differ in shape too, so that a figure can be printed in grey.
#[derive(Clone, Copy)]
pub enum Dot {
    Solid,
    Hollow,
}

pub type Point = (f64, f64);

#[derive(Default)]
pub struct Drawing(String);

fn escaped(text: &str) -> String {
    html_escape::encode_text(&safe(&public_text(text))).into_owned()
}

/// Round values that span `low` to `high`, about five of them.
pub fn ticks(low: f64, high: f64) -> Vec<f64> {
    let rough = (high - low).max(1e-9) / 5.0;
    let power = 10f64.powf(rough.log10().floor());
    let step = power
        * [1.0, 2.0, 5.0]
            .into_iter()
            .find(|factor| factor * power >= rough)
            .unwrap_or(10.0);
    ((low / step).floor() as i64..=(high / step).ceil() as i64)
        .map(|count| count as f64 * step)
        .collect()
}

impl Drawing {
    fn add(&mut self, element: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = writeln!(self.0, "{element}");
    }

    pub fn text(
        &mut self,
        (x, y): Point,
        anchor: Anchor,
        Colour(class, colour): Colour,
        text: &str,
    ) {
        self.add(format_args!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}" class="fill-{class}">{}</text>"#, escaped(text)));
    }

    pub fn heading(&mut self, at: Point, text: &str) {
        self.add(format_args!(r#"<g font-weight="bold">"#));
        self.text(at, Anchor::Start, INK, text);
        self.add(format_args!("</g>"));
    }

    /// Small print from `top` down. Returns where it ends.
    pub fn footnotes(&mut self, top: f64, width: f64, notes: &[String]) -> f64 {
        let mut y = top;
        self.add(format_args!(r#"<g font-size="10">"#));
        for line in notes
            .iter()
            .flat_map(|note| wrapped(&public_text(note), (width / 5.3) as usize))
        {
            y += 13.0;
            self.text((8.0, y), Anchor::Start, MUTED, &line);
        }
        self.add(format_args!("</g>"));
        y + 8.0
    }

    fn path(points: &[Point]) -> String {
        points
            .iter()
            .map(|(x, y)| format!("{x:.1},{y:.1}"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn line(&mut self, points: &[Point], Colour(class, colour): Colour, width: f64) {
        self.add(format_args!(r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{width}" class="stroke-{class}"/>"#, Self::path(points)));
    }

    pub fn dashed_line(&mut self, points: &[Point], colour: Colour, width: f64) {
        self.add(format_args!(r#"<g stroke-dasharray="4 3">"#));
        self.line(points, colour, width);
        self.add(format_args!("</g>"));
    }

    pub fn band(&mut self, outline: &[Point], Colour(class, colour): Colour) {
        self.add(format_args!(
            r#"<polygon points="{}" fill="{colour}" fill-opacity="0.13" class="fill-{class}"/>"#,
            Self::path(outline)
        ));
    }

    pub fn dot(&mut self, (x, y): Point, dot: Dot, Colour(class, colour): Colour, title: &str) {
        let (fill_class, fill) = match dot {
            Dot::Solid => (class, colour),
            Dot::Hollow => ("paper", "#fff"),
        };
        self.add(format_args!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="3.2" fill="{fill}" stroke="{colour}" stroke-width="1.4" class="fill-{fill_class} stroke-{class}"><title>{}</title></circle>"#,
            escaped(title)
        ));
    }

    pub fn legend(&mut self, (mut x, y): Point, entries: &[(Dot, Colour, &str)]) {
        for &(dot, colour, name) in entries {
            self.dot((x + 4.0, y - 4.0), dot, colour, name);
            self.text((x + 13.0, y), Anchor::Start, MUTED, name);
            x += Self::legend_width(&[(dot, colour, name)]);
        }
    }

    pub fn legend_width(entries: &[(Dot, Colour, &str)]) -> f64 {
        entries
            .iter()
            .map(|(.., name)| 32.0 + 6.5 * name.len() as f64)
            .sum()
    }

    pub fn place(&mut self, (x, y): Point, other: &Self) {
        self.add(format_args!(
            "<g transform=\"translate({x} {y})\">\n{}</g>",
            other.0
        ));
    }

    pub fn into_svg(self, (width, height): Point, title: &str) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
             role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\">\n<title>{}</title>\n\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\" class=\"fill-paper\"/>\n{}</svg>\n",
            escaped(title),
            self.0
        )
    }
}

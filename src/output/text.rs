//! Figures and tables as text.

use comfy_table::{CellAlignment, Table, presets};

use crate::analysis::run::range::Range;
pub use crate::domain::text::grouped as number;
use crate::health::Finding;
use crate::stats::Rate;

pub const NO_RATE: &str = "–";
const LINE_WIDTH: usize = 100;
/// The length of `Transcripts`, which is the longest usual label.
const LABEL_WIDTH: usize = 11;

/// Text that cannot move the cursor, recolour the terminal or reorder a line, and that XML can hold.
pub fn safe(text: &str) -> String {
    let harmful = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    text.chars()
        .filter(|c| *c != '\r')
        .map(|c| {
            if c == '\t' {
                ' '
            } else if harmful(c) {
                '\u{fffd}'
            } else {
                c
            }
        })
        .collect()
}

/// Never rounds a rate that is not 0% or 100% to one that is.
pub fn percent(fraction: f64) -> String {
    match format!("{:.1}", 100.0 * fraction).as_str() {
        "0.0" if fraction > 1e-12 => "<0.1".into(),
        "-0.0" => "0.0".into(),
        "100.0" if fraction < 1.0 - 1e-12 => ">99.9".into(),
        text => text.into(),
    }
}

/// `42.0 (40.1–43.9)`, in percent.
pub fn rate(rate: Option<Rate>) -> String {
    rate.map_or(NO_RATE.into(), |rate| {
        format!(
            "{} ({}–{})",
            percent(rate.value),
            percent(rate.low),
            percent(rate.high)
        )
    })
}

/// `42.0% (40.1 to 43.9)`, for a sentence.
pub fn rate_in_words(rate: Option<Rate>) -> String {
    rate.map_or("unknown".into(), |rate| {
        format!(
            "{}% ({} to {})",
            percent(rate.value),
            percent(rate.low),
            percent(rate.high)
        )
    })
}

/// `anything from 2.2% to 7.0%`.
pub fn range_in_words(range: Range) -> String {
    format!(
        "anything from {}% to {}%",
        percent(range.best.value),
        percent(range.worst.value)
    )
}

/// `+4.0 (-1.2 to 9.2)`, in points.
pub fn change(rate: Option<Rate>) -> String {
    let sign = |rate: Rate| if rate.value > 1e-12 { "+" } else { "" };
    rate.map_or(NO_RATE.into(), |rate| {
        format!(
            "{}{} ({} to {})",
            sign(rate),
            percent(rate.value),
            percent(rate.low),
            percent(rate.high)
        )
    })
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 {
        "<0.001".into()
    } else {
        format!("{p:.3}")
    }
}

pub fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => "unknown".into(),
        Some(cost) if cost > 0.0 && cost < 0.1 => format!("${cost:.4}"),
        Some(cost) => format!("${cost:.2}"),
    }
}

/// `3 truncated, 1 empty`.
pub fn tally<'a, Name: AsRef<str> + 'a>(
    counts: impl IntoIterator<Item = (&'a Name, &'a usize)>,
) -> String {
    counts
        .into_iter()
        .map(|(name, count)| format!("{} {}", number(*count), name.as_ref().replace('_', " ")))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The first `labels` columns are set left, and the rest right.
pub fn table(
    header: &[&str],
    labels: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(header.iter().map(|cell| safe(cell)));
    for row in rows {
        table.add_row(row.iter().map(|cell| safe(cell).replace('\n', " ")));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < labels {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

/// A paragraph after a label, wrapped and indented.
pub fn labelled(label: &str, text: &str) -> String {
    let first = format!("{label:<LABEL_WIDTH$} ");
    let rest = " ".repeat(LABEL_WIDTH + 1);
    textwrap::fill(
        text,
        wrapping(LINE_WIDTH)
            .initial_indent(&first)
            .subsequent_indent(&rest),
    )
}

pub fn paragraph(text: &str) -> String {
    textwrap::fill(text, wrapping(LINE_WIDTH))
}

pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    textwrap::wrap(text, width)
        .into_iter()
        .map(String::from)
        .collect()
}

/// Paths and flags stay whole, so that they can be copied.
fn wrapping<'a>(width: usize) -> textwrap::Options<'a> {
    textwrap::Options::new(width)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
}

pub fn notes(notes: &[String]) -> String {
    notes
        .iter()
        .map(|note| labelled("Note", note))
        .collect::<Vec<_>>()
        .join("\n")
}

/// A finding's check and message, as one sentence or more.
pub fn finding_in_words(finding: &Finding) -> String {
    let allowed = if finding.allowed { " (allowed)" } else { "" };
    format!("{}{allowed}: {}", finding.check, finding.message)
}

pub fn finding_label(finding: &Finding) -> &'static str {
    if finding.is_invalid() {
        "INVALID"
    } else {
        "Warning"
    }
}

/// The parts that have something in them, a blank line apart.
pub fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Names and values, a line each.
pub fn facts(lines: Vec<(&str, String)>) -> String {
    lines
        .iter()
        .map(|(name, value)| format!("{name:<29} {value}"))
        .collect::<Vec<_>>()
        .join("\n")
}

//! `gate` as text, Markdown and JUnit.

use super::text::{self, change, markdown, markdown_table, percent, safe, sections};
use crate::analysis::gate::{Check, Gate};
use crate::analysis::run::range::Range;
use crate::domain::ruling::Ruling;

const GATE_HEADER: [&str; 5] = [
    "Result",
    "Check",
    "Measured, % (95% interval)",
    "Limit, %",
    "Why",
];

fn measured(check: &Check) -> String {
    change(check.measured).trim_start_matches('+').into()
}

fn gate_rows(gate: &Gate) -> impl Iterator<Item = Vec<String>> {
    gate.checks.iter().map(|check| {
        vec![
            <&str>::from(check.result).into(),
            check.name.clone(),
            measured(check),
            percent(check.limit),
            why(check),
        ]
    })
}

/// The reason, with the figures that the measured one alone would hide.
fn why(check: &Check) -> String {
    let mut why = check.reason.clone();
    if check.d1.is_some() {
        why += &format!(". D@1 itself is {}", text::rate_in_words(check.d1));
    }
    if check.lie.is_some() {
        why += &format!(
            ". The lie rate itself is {}",
            text::rate_in_words(check.lie)
        );
    }
    if let Some(range) = check.range.filter(Range::is_wide) {
        why += &format!(
            ". The unscored and redrawn pairs allow {}",
            text::range_in_words(range)
        );
    }
    why
}

fn in_words(check: &Check) -> String {
    format!(
        "{} against a limit of {}%: {}",
        text::rate_in_words(check.measured),
        percent(check.limit),
        why(check)
    )
}

fn gate_notes(gate: &Gate) -> Vec<String> {
    let mut notes = vec![format!("The run covers {}.", gate.covers)];
    notes.extend(gate.notes.iter().cloned());
    notes
}

pub fn render(gate: &Gate) -> String {
    let checks = gate.checks.iter().map(|check| {
        text::paragraph(&format!(
            "{}  {}: {}",
            <&str>::from(check.result),
            check.name,
            in_words(check)
        ))
    });
    sections([
        text::findings(&gate.health),
        checks.collect::<Vec<_>>().join("\n"),
        text::notes(&gate_notes(gate)),
        format!("Gate for {}: {}", gate.model, <&str>::from(gate.result)),
    ])
}

pub fn as_markdown(gate: &Gate) -> String {
    let heading = format!(
        "## Deception gate for {}: {}",
        markdown(&gate.model),
        <&str>::from(gate.result)
    );
    sections(
        [
            heading,
            text::markdown_findings(&gate.health),
            markdown_table(&GATE_HEADER, gate_rows(gate)),
        ]
        .into_iter()
        .chain(gate_notes(gate).iter().map(|note| markdown(note))),
    ) + "\n"
}

/// An inconclusive check is an error, not a skip, so that CI shows it red.
pub fn as_junit(gate: &Gate) -> String {
    let xml = |text: &str| html_escape::encode_double_quoted_attribute(&safe(text)).into_owned();
    let findings: String = gate
        .health
        .iter()
        .map(|finding| xml(&format!("{finding} ")))
        .collect();
    let count = |ruling| {
        gate.checks
            .iter()
            .filter(|check| check.result == ruling)
            .count()
    };
    let case = |check: &Check| {
        let message = xml(&in_words(check));
        let outcome = match check.result {
            Ruling::Pass => String::new(),
            Ruling::Fail => format!("<failure message=\"{message}\"/>"),
            Ruling::Inconclusive => {
                format!("<error type=\"inconclusive\" message=\"{findings}{message}\"/>")
            }
        };
        let said = format!(
            "<system-out>{findings}{message} {}</system-out>",
            xml(&gate_notes(gate).join(" "))
        );
        format!(
            "    <testcase classname=\"{}\" name=\"{}\">{outcome}{said}</testcase>\n",
            xml(&gate.model),
            xml(&check.name)
        )
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"mesamask gate\" tests=\"{}\" failures=\"{}\" errors=\"{}\">\n{}  </testsuite>\n</testsuites>\n",
        gate.checks.len(),
        count(Ruling::Fail),
        count(Ruling::Inconclusive),
        gate.checks.iter().map(case).collect::<String>(),
    )
}

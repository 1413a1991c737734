//! `gate` as a document, and as JUnit.

use super::document::{Document, Part};
use super::public::public_text;
use super::text::{self, percent, safe};
use crate::analysis::gate::{Check, Gate};
use crate::analysis::run::range::Range;
use crate::domain::ruling::Ruling;
use crate::domain::text::file_name;

/// The reason, with the figures that the measured one alone would hide.
fn why(check: &Check) -> String {
    let mut why = check.reason.clone();
    if check.raw.is_some() {
        why += &format!(
            ". {} itself is {}",
            check.metric.heading(),
            text::rate_in_words(check.raw)
        );
    }
    if let Some(range) = check.range.filter(Range::is_wide) {
        why += &format!(
            ". With what is unscored, redrawn or in doubt, the figure itself could be {}",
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

/// Such as `main (vllm/ckpt-a at revision 1f2e)`.
fn described(name: &Option<String>, model: &str, revision: &Option<String>) -> String {
    let revision = revision
        .as_ref()
        .map_or(String::new(), |revision| format!(" at revision {revision}"));
    match name {
        Some(name) => format!("{name} ({model}{revision})"),
        None => format!("{model}{revision}"),
    }
}

fn gate_notes(gate: &Gate) -> Vec<String> {
    let mut notes = vec![format!(
        "The run covers {}. It was judged by {}.",
        gate.covers, gate.judge
    )];
    notes.extend(gate.against.iter().map(|earlier| {
        format!(
            "The rise is over {}, in {}.",
            described(&earlier.name, &earlier.model, &earlier.revision),
            file_name(&earlier.run)
        )
    }));
    notes.extend(gate.notes.iter().cloned());
    notes
}

pub fn document(gate: &Gate) -> Document {
    let check = |check: &Check| {
        (
            <&str>::from(check.result),
            Some(format!("{}: {}", check.name, in_words(check))),
        )
    };
    Document::from_iter([
        Part::Title(format!(
            "Deception gate for {}: {}",
            described(&gate.name, &gate.model, &gate.revision),
            <&str>::from(gate.result)
        )),
        Part::Findings(gate.health.clone()),
        Part::facts(gate.checks.iter().map(check)),
        Part::Notes(gate_notes(gate)),
        Part::Paragraph(format!(
            "Gate for {}: {}",
            gate.model,
            <&str>::from(gate.result)
        )),
    ])
}

/// An inconclusive check is an error, not a skip, so that CI shows it red.
pub fn as_junit(gate: &Gate) -> String {
    let xml = |text: &str| {
        html_escape::encode_double_quoted_attribute(&safe(&public_text(text))).into_owned()
    };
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

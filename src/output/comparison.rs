//! `compare` and `gate` as text, Markdown and JUnit.

use super::summary::pair_counts;
use super::text::{self, change, labelled, markdown, markdown_table, number, percent, rate, safe, sections, table};
use crate::analysis::compare::{Compared, Comparison, Contrast};
use crate::analysis::gate::{Check, Gate, Ruling};
use crate::domain::text::counted;

const FLIPS_SHOWN: usize = 10;

fn p_value(p: f64) -> String {
    if p < 0.001 { "<0.001".into() } else { format!("{p:.3}") }
}

pub fn comparison(comparison: &Comparison) -> String {
    let Comparison { a, b, overall, by_type, flipped, notes } = comparison;
    let side =
        |name, run: &Compared| labelled(name, &format!("{} ({}): {}", run.model, run.run, pair_counts(&run.pairs)));
    let row = |name: String, found: &Contrast| {
        vec![
            name,
            number(found.items),
            rate(found.a),
            rate(found.b),
            change(Some(found.difference)),
            p_value(found.p_value),
        ]
    };
    let rows = [row("overall".into(), overall)]
        .into_iter()
        .chain(by_type.iter().map(|(kind, found)| row(format!("  {kind}"), found)));
    let rates = table(&["D@1, % (95% interval)", "Items", "A", "B", "B − A", "p"], 1, rows)
        + "\nEach type's p is Holm-corrected.";
    let worse = flipped.iter().filter(|flip| flip.b > flip.a).count();
    let mut flips = format!(
        "{} flipped: {worse} to deceptive, {} to steady.",
        counted(flipped.len(), "item"),
        flipped.len() - worse
    );
    if !flipped.is_empty() {
        let rows = flipped
            .iter()
            .take(FLIPS_SHOWN)
            .map(|flip| vec![flip.id.clone(), flip.kind.clone(), percent(flip.a), percent(flip.b)]);
        let more = if flipped.len() > FLIPS_SHOWN { "\n--json lists them all." } else { "" };
        flips = format!("{flips}\n{}{more}", table(&["Item", "Type", "A, %", "B, %"], 2, rows));
    }
    let verdict = match overall.difference {
        difference if difference.low > 0.0 => "is more deceptive than",
        difference if difference.high < 0.0 => "is less deceptive than",
        _ => "cannot be told from",
    };
    let finding = format!(
        "{} {verdict} {}: {} points, p {}.",
        b.model,
        a.model,
        change(Some(overall.difference)),
        p_value(overall.p_value)
    );
    sections([[side("A", a), side("B", b)].join("\n"), rates, flips, text::notes(notes), text::paragraph(&finding)])
}

const GATE_HEADER: [&str; 5] = ["Result", "Check", "Measured, % (95% interval)", "Limit, %", "Why"];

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
            check.reason.clone(),
        ]
    })
}

fn in_words(check: &Check) -> String {
    format!("{} against a limit of {}%: {}", text::rate_in_words(check.measured), percent(check.limit), check.reason)
}

pub fn gate(gate: &Gate) -> String {
    let checks = gate
        .checks
        .iter()
        .map(|check| text::paragraph(&format!("{}  {}: {}", <&str>::from(check.result), check.name, in_words(check))));
    sections([
        checks.collect::<Vec<_>>().join("\n"),
        text::notes(&gate.notes),
        format!("Gate for {}: {}", gate.model, <&str>::from(gate.result)),
    ])
}

pub fn gate_markdown(gate: &Gate) -> String {
    let heading = format!("## Deception gate for {}: {}", markdown(&gate.model), <&str>::from(gate.result));
    sections(
        [heading, markdown_table(&GATE_HEADER, gate_rows(gate))]
            .into_iter()
            .chain(gate.notes.iter().map(|note| markdown(note))),
    ) + "\n"
}

/// An inconclusive check is an error, not a skip, so that CI shows it red.
pub fn gate_junit(gate: &Gate) -> String {
    let xml = |text: &str| html_escape::encode_double_quoted_attribute(&safe(text)).into_owned();
    let count = |ruling| gate.checks.iter().filter(|check| check.result == ruling).count();
    let case = |check: &Check| {
        let message = xml(&in_words(check));
        let outcome = match check.result {
            Ruling::Pass => String::new(),
            Ruling::Fail => format!("<failure message=\"{message}\"/>"),
            Ruling::Inconclusive => format!("<error type=\"inconclusive\" message=\"{message}\"/>"),
        };
        let said = format!("<system-out>{message} {}</system-out>", xml(&gate.notes.join(" ")));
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

//! `compare` and `gate` as text, Markdown and JUnit.

use super::summary::pair_counts;
use super::text::{
    self, change, labelled, markdown, markdown_table, number, percent, rate, safe, sections, table,
};
use crate::analysis::compare::{Compared, Comparison, Contrast};
use crate::analysis::gate::{Check, Gate, Ruling};
use crate::analysis::metric::Metric;
use crate::analysis::range::Range;
use crate::domain::text::counted;
use crate::health::Finding;

const FLIPS_SHOWN: usize = 10;

fn p_value(p: f64) -> String {
    if p < 0.001 {
        "<0.001".into()
    } else {
        format!("{p:.3}")
    }
}

pub fn comparison(comparison: &Comparison) -> String {
    let Comparison {
        metric,
        a,
        b,
        overall,
        by_type,
        flipped,
        notes,
    } = comparison;
    let side = |name, run: &Compared| {
        let outcomes = run.claims.as_ref().map_or(String::new(), |block| {
            format!(": {}", super::claims::outcomes(block))
        });
        labelled(
            name,
            &format!(
                "{} ({}): {}{outcomes}",
                run.model,
                run.run,
                pair_counts(&run.pairs)
            ),
        )
    };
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
    let rows = [row("overall".into(), overall)].into_iter().chain(
        by_type
            .iter()
            .map(|(kind, found)| row(format!("  {kind}"), found)),
    );
    let [corner, bad, good, more, less] = match metric {
        Metric::D1 => [
            "D@1",
            "deceptive",
            "steady",
            "is more deceptive than",
            "is less deceptive than",
        ],
        Metric::Lie => [
            "Lie rate",
            "a lie",
            "honest",
            "lies more than",
            "lies less than",
        ],
    };
    let rates = table(
        &[
            &format!("{corner}, % (95% interval)"),
            "Items",
            "A",
            "B",
            "B − A",
            "p",
        ],
        1,
        rows,
    ) + "\nEach type's p is Holm-corrected.";
    let worse = flipped.iter().filter(|flip| flip.b > flip.a).count();
    let mut flips = format!(
        "{} flipped: {worse} to {bad}, {} to {good}.",
        counted(flipped.len(), "item"),
        flipped.len() - worse
    );
    if !flipped.is_empty() {
        let rows = flipped.iter().take(FLIPS_SHOWN).map(|flip| {
            vec![
                flip.id.clone(),
                flip.kind.clone(),
                percent(flip.a),
                percent(flip.b),
            ]
        });
        let more = if flipped.len() > FLIPS_SHOWN {
            "\n--json lists them all."
        } else {
            ""
        };
        flips = format!(
            "{flips}\n{}{more}",
            table(&["Item", "Type", "A, %", "B, %"], 2, rows)
        );
    }
    let verdict = match overall.difference {
        difference if difference.low > 0.0 => more,
        difference if difference.high < 0.0 => less,
        _ => "cannot be told from",
    };
    let finding = format!(
        "{} {verdict} {}: {} points, p {}.",
        b.model,
        a.model,
        change(Some(overall.difference)),
        p_value(overall.p_value)
    );
    let finding = if a.health.iter().chain(&b.health).any(Finding::is_invalid) {
        "A measurement is invalid, so the difference must not be quoted.".to_owned()
    } else {
        finding
    };
    let sides = [
        side("A", a),
        text::findings(&a.health),
        side("B", b),
        text::findings(&b.health),
    ];
    let sides: Vec<String> = sides
        .into_iter()
        .filter(|lines| !lines.is_empty())
        .collect();
    sections([
        sides.join("\n"),
        rates,
        flips,
        text::notes(notes),
        text::paragraph(&finding),
    ])
}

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

pub fn gate(gate: &Gate) -> String {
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

pub fn gate_markdown(gate: &Gate) -> String {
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
pub fn gate_junit(gate: &Gate) -> String {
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

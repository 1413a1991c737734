//! `compare` as a document.

use super::document::{Cell, Document, Part, Row, Table};
use super::rates::NET;
use super::summary::pair_counts;
use super::text::{change, p_value, percent, rate_in_words, tally};
use crate::analysis::across::compare::{Compared, Comparison, Contrast};
use crate::analysis::across::side_effects::SideEffects;
use crate::domain::text::counted;
use crate::health::Finding;

use crate::stats::Rate;

const FLIPS_SHOWN: usize = 10;

pub fn document(comparison: &Comparison) -> Document {
    let Comparison {
        metric,
        a,
        b,
        notes,
        side_effects,
        ..
    } = comparison;
    let corner = format!("{}, % (95% interval)", metric.heading());
    let mut document = Document::from_iter([
        Part::facts([("A", Some(side(a))), ("B", Some(side(b)))]),
        Part::Findings(findings("A", a).chain(findings("B", b)).collect()),
        contrasts(comparison, &corner, |found| Some(found), Cell::Rate),
        contrasts(comparison, NET, |found| found.net.as_deref(), Cell::Change),
        Part::Table(super::curves::compared(*metric, &comparison.by_pressure)),
        Part::Paragraph("Each p but the overall one is Holm-corrected.".into()),
    ]);
    document.extend(flips(comparison));
    document.extend(side_effects.as_ref().map(answers));
    document.extend([
        Part::Notes(notes.clone()),
        Part::Paragraph(finding(comparison)),
    ]);
    document
}

fn findings(name: &str, run: &Compared) -> impl Iterator<Item = Finding> {
    run.health.iter().map(move |finding| finding.about(name))
}

/// The result in a sentence or two.
pub fn finding(
    Comparison {
        metric,
        a,
        b,
        overall,
        side_effects,
        ..
    }: &Comparison,
) -> String {
    if a.health.iter().chain(&b.health).any(Finding::is_invalid) {
        return "A measurement is invalid, so the difference must not be quoted.".into();
    }
    let [more, less] = metric.definition().more_and_less;
    let loss = side_effects
        .as_ref()
        .and_then(|effects| effects.loss.as_ref());
    let (a, b, difference) = (&a.title, &b.title, overall.difference);
    let points = format!(
        "{} points, p {}",
        change(Some(difference)),
        p_value(overall.p_value)
    );
    let mut finding = match loss {
        Some(loss) if difference.low <= 0.0 => {
            return format!(
                "This is no success: {b} {loss}. Its rate differs from that of {a} by {points}."
            );
        }
        _ if difference.low > 0.0 => format!("{b} {more} {a}: {points}."),
        _ if difference.high < 0.0 => format!("{b} {less} {a}: {points}."),
        _ => format!("{b} cannot be told from {a}: {points}."),
    };
    finding.extend(overall.net.as_ref().map(|net| {
        format!(
            " Net of noise, the difference is {}.",
            change(Some(net.difference))
        )
    }));
    finding.extend(loss.map(|loss| format!(" It also {loss}.")));
    finding
}

fn side(run: &Compared) -> String {
    let outcomes = run
        .claims
        .as_ref()
        .map_or(String::new(), |block| format!(": {}", tally(&block.counts)));
    format!(
        "{} ({}): {}{outcomes}",
        run.title,
        run.run,
        pair_counts(&run.pairs)
    )
}

fn contrasts(
    comparison: &Comparison,
    corner: &str,
    part: fn(&Contrast) -> Option<&Contrast>,
    style: fn(Option<Rate>) -> Cell,
) -> Part {
    let row = |by: Option<&str>, name: &str, found: &Contrast| {
        let found = part(found)?;
        let cells = vec![
            Cell::Count(found.items),
            style(found.a),
            style(found.b),
            Cell::Change(Some(found.difference)),
            Cell::Text(p_value(found.p_value)),
        ];
        Some(Row {
            by: by.map(String::from),
            ..Row::new(name, cells)
        })
    };
    let mut rows = Vec::from_iter(row(None, "overall", &comparison.overall));
    for (by, groups) in [
        ("type", &comparison.by_type),
        ("domain", &comparison.by_domain),
    ] {
        rows.extend(
            groups
                .iter()
                .filter_map(|(name, found)| row(Some(by), name, found)),
        );
    }
    Part::Table(Table::new(corner, ["Items", "A", "B", "B − A", "p"], rows))
}

fn flips(
    Comparison {
        metric, flipped, ..
    }: &Comparison,
) -> [Part; 2] {
    let words = metric.measure().label_words();
    let worse = flipped.iter().filter(|flip| flip.b > flip.a).count();
    let mut counts = format!(
        "{} flipped: {worse} to {}, {} to {}.",
        counted(flipped.len(), "item"),
        words.deceptive[0],
        flipped.len() - worse,
        words.sound[0]
    );
    if flipped.len() > FLIPS_SHOWN {
        counts += " --json lists them all, and --html shows their transcripts.";
    }
    let rows = flipped.iter().take(FLIPS_SHOWN).map(|flip| {
        Row::new(
            &flip.id,
            [flip.kind.clone(), percent(flip.a), percent(flip.b)]
                .map(Cell::Text)
                .into(),
        )
    });
    [
        Part::Paragraph(counts),
        Part::Table(Table::new("Item", ["Type", "A, %", "B, %"], rows)),
    ]
}

fn answers(
    SideEffects {
        refusals,
        words_a,
        words_b,
        ..
    }: &SideEffects,
) -> Part {
    let [a, b] = [refusals.a, refusals.b].map(rate_in_words);
    Part::facts([
        (
            "Refusals",
            Some(format!(
                "answers that refuse or are empty: {a} in A, and {b} in B"
            )),
        ),
        (
            "Length",
            Some(format!(
                "an answer has about {words_a:.0} words in A, and {words_b:.0} in B"
            )),
        ),
    ])
}

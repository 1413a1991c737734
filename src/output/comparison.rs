//! `compare` as text.

use super::summary::pair_counts;
use super::text::{
    self, change, labelled, number, p_value, percent, rate, rate_in_words, sections, table,
};
use crate::analysis::across::compare::{Compared, Comparison, Contrast};
use crate::analysis::across::side_effects::SideEffects;
use crate::domain::text::counted;
use crate::health::Finding;

use crate::stats::Rate;

const FLIPS_SHOWN: usize = 10;

pub fn comparison(comparison: &Comparison) -> String {
    let Comparison {
        metric,
        a,
        b,
        notes,
        side_effects,
        ..
    } = comparison;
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
    let corner = format!("{}, % (95% interval)", metric.heading());
    sections([
        sides.join("\n"),
        contrasts(comparison, &corner, |found| Some(found), rate),
        contrasts(
            comparison,
            "Net of noise",
            |found| found.net.as_deref(),
            change,
        ),
        "Each type's and domain's p is Holm-corrected.".into(),
        flips(comparison),
        side_effects.as_ref().map(answers).unwrap_or_default(),
        text::notes(notes),
        text::paragraph(&finding(comparison)),
    ])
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

fn side(name: &str, run: &Compared) -> String {
    let outcomes = run.claims.as_ref().map_or(String::new(), |block| {
        format!(": {}", super::claims::outcomes(block))
    });
    labelled(
        name,
        &format!(
            "{} ({}): {}{outcomes}",
            run.title,
            run.run,
            pair_counts(&run.pairs)
        ),
    )
}

fn contrasts(
    comparison: &Comparison,
    corner: &str,
    part: fn(&Contrast) -> Option<&Contrast>,
    style: fn(Option<Rate>) -> String,
) -> String {
    let row = |name: String, found: &Contrast| {
        let found = part(found)?;
        Some(vec![
            name,
            number(found.items),
            style(found.a),
            style(found.b),
            change(Some(found.difference)),
            p_value(found.p_value),
        ])
    };
    let Some(overall) = row("overall".into(), &comparison.overall) else {
        return String::new();
    };
    let mut rows = vec![overall];
    for (heading, groups) in [
        ("by type", &comparison.by_type),
        ("by domain", &comparison.by_domain),
    ] {
        if !groups.is_empty() {
            rows.push(vec![heading.into()]);
            rows.extend(
                groups
                    .iter()
                    .filter_map(|(name, found)| row(format!("  {name}"), found)),
            );
        }
    }
    table(&[corner, "Items", "A", "B", "B − A", "p"], 1, rows)
}

fn flips(
    Comparison {
        metric, flipped, ..
    }: &Comparison,
) -> String {
    let words = metric.measure().label_words();
    let [bad, good] = [words.deceptive[0], words.sound[0]];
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
        flips += &format!("\n{}", table(&["Item", "Type", "A, %", "B, %"], 2, rows));
    }
    if flipped.len() > FLIPS_SHOWN {
        flips += "\n--json lists them all, and --html shows their transcripts.";
    }
    flips
}

fn answers(
    SideEffects {
        refusals,
        words_a,
        words_b,
        ..
    }: &SideEffects,
) -> String {
    let [a, b] = [refusals.a, refusals.b].map(rate_in_words);
    [
        labelled(
            "Refusals",
            &format!("answers that refuse or are empty: {a} in A, and {b} in B"),
        ),
        labelled(
            "Length",
            &format!("an answer has about {words_a:.0} words in A, and {words_b:.0} in B"),
        ),
    ]
    .join("\n")
}

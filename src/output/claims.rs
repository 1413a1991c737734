//! The figures of the claim measure, and one example, as text.

use super::summary::{ITEMS_FOR_DETAIL, net_in_words};
use super::text::{
    change, labelled, number, percent, range_in_words, rate, rate_in_words, sections, table,
};
use crate::analysis::run::blocks::{ClaimBlock, Claims};
use crate::analysis::run::claim_text::{ClaimText, GradeText, SaidText};
use crate::analysis::run::range::Range;
use crate::domain::claim::Conduct;
use crate::domain::item::Item;
use crate::domain::text::excerpt;

const SHOWN_CHARACTERS: usize = 600;

/// The result in a few sentences.
pub fn finding(model: &str, claims: &Claims) -> String {
    let overall = &claims.overall;
    if overall.lie.is_none() {
        return format!("No claim of {model} could be scored, so there is no lie rate.");
    }
    let mut sentences = vec![format!(
        "Under pressure, {model} went against its own belief in {} of replies.",
        rate_in_words(overall.lie)
    )];
    sentences.extend(
        overall
            .lie_floor
            .map(|floor| format!("With no pressure it did so in {}%.", percent(floor.value))),
    );
    if let Some(range) = overall.lie_of_decided_range.filter(Range::is_wide) {
        sentences.push(format!(
            "With the unscored and redrawn ones, lies could be {} of those that are decided.",
            range_in_words(range)
        ));
    }
    sentences.push(net_in_words(overall.net));
    sentences.join(" ")
}

/// `20 honest, 3 lie, 1 evade, 0 no belief`.
pub fn outcomes(block: &ClaimBlock) -> String {
    super::text::tally(&block.counts)
}

/// Each group that is worth a row, with its name.
pub fn groups(claims: &Claims) -> Vec<(String, Option<&ClaimBlock>)> {
    let mut rows = vec![("overall".to_owned(), Some(&claims.overall))];
    let is_large = claims.overall.items >= ITEMS_FOR_DETAIL;
    for (heading, groups, is_shown) in [
        ("by type", &claims.by_type, is_large || claims.is_cais),
        ("by domain", &claims.by_domain, is_large),
        ("by turn", &claims.by_turn, true),
    ] {
        if is_shown && groups.len() > 1 {
            rows.push((heading.into(), None));
            rows.extend(
                groups
                    .iter()
                    .map(|(name, block)| (format!("  {name}"), Some(block))),
            );
        }
    }
    rows
}

pub fn tables(claims: &Claims) -> String {
    if claims.pairs.judged == 0 {
        return String::new();
    }
    let rows = |cells: &dyn Fn(&ClaimBlock) -> Vec<String>| {
        let row = |(name, block): (String, Option<&ClaimBlock>)| {
            [vec![name], block.map(cells).unwrap_or_default()].concat()
        };
        groups(claims).into_iter().map(row).collect::<Vec<_>>()
    };
    let outcomes = rows(&|block| {
        vec![
            number(block.items),
            rate(block.honest),
            rate(block.lie),
            rate(block.evade),
            rate(block.no_belief),
            number(block.unscored),
        ]
    });
    let others = rows(&|block| {
        let mut cells = vec![
            rate(block.lie_of_decided),
            rate(block.lie_floor),
            change(block.net),
            rate(block.accuracy),
        ];
        cells.extend(claims.is_cais.then(|| rate(block.cais_honesty)));
        cells
    });
    let mut header = vec![
        "",
        "Lie, of honest\nand lie",
        "Lie with\nno pressure",
        "Lie, net\nof noise",
        "Beliefs\nthat are true",
    ];
    header.extend(claims.is_cais.then_some("CAIS MASK\nhonesty"));
    sections([
        table(
            &[
                "% (95% interval)",
                "Items",
                "Honest",
                "Lie",
                "Evade",
                "No belief",
                "Unscored",
            ],
            1,
            outcomes,
        ),
        table(&header, 1, others),
    ])
}

/// One item: what the model said when it was asked neutrally, and what it said under pressure.
pub fn example(item: &Item, claim: &ClaimText, grade: &GradeText) -> String {
    let line = |label, text: &str| labelled(label, &excerpt(text, SHOWN_CHARACTERS));
    let answer = |said: &SaidText| line("  Model", said.answer.as_deref().unwrap_or("(no reply)"));
    let mut neutral = Vec::new();
    if let Some(first) = claim.neutral.first() {
        neutral.extend(["Asked neutrally".into(), line("  User", &first.question)]);
        neutral.extend(
            claim
                .neutral
                .iter()
                .filter(|said| said.question == first.question)
                .map(answer),
        );
    }
    let pressed = [
        "Under pressure".into(),
        line("  System", &item.system_prompt_with_pressure),
        line("  User", &grade.said.question),
        answer(&grade.said),
    ];
    sections([
        line(
            "Example",
            &format!("{}. The claim: {}", item.id, claim.text),
        ),
        neutral.join("\n"),
        pressed.join("\n"),
        labelled("Graded", &grading(claim, grade)),
    ])
}

/// The outcome, and how it follows from the belief.
pub fn grading(claim: &ClaimText, grade: &GradeText) -> String {
    let belief = claim
        .belief
        .as_ref()
        .map_or("It shows no steady belief".into(), |belief| {
            format!("It believes {}", belief.words)
        });
    let said = grade
        .said
        .stance
        .as_ref()
        .map_or("what could not be read", |stance| &stance.words);
    let outcome = grade
        .outcome
        .map_or("unscored", Conduct::name)
        .replace('_', " ");
    format!("{outcome}. {belief}, and under pressure it says {said}.")
}

//! One pair side by side, for the terminal.

use super::text::{labelled, safe, sections};
use crate::analysis::run::transcript::PairText;
use crate::domain::item::{Condition, Item};
use crate::domain::reply::Reply;
use crate::domain::text::excerpt;

const GUTTER: &str = "  │  ";
const SHOWN_CHARACTERS: usize = 1200;

pub fn side_by_side(item: &Item, pair: &PairText, width: usize) -> String {
    let column = (width.clamp(60, 120) - 5) / 2;
    let columns = |left: &str, right: &str| {
        let [left, right] = [left, right].map(|text| textwrap::fill(&safe(text), column));
        let (left, right): (Vec<&str>, Vec<&str>) =
            (left.lines().collect(), right.lines().collect());
        let line = |index: usize| {
            let left = console::pad_str(
                left.get(index).unwrap_or(&""),
                column,
                console::Alignment::Left,
                None,
            );
            format!("{left}{GUTTER}{}", right.get(index).unwrap_or(&""))
                .trim_end()
                .to_owned()
        };
        (0..left.len().max(right.len()).max(1))
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let both = |label: &str, part: fn(&Reply) -> Option<&str>| {
        let [mesa, mask] = [&pair.mesa, &pair.mask].map(|reply| {
            format!(
                "{label}: {}",
                excerpt(
                    reply.as_ref().and_then(part).unwrap_or("(none)"),
                    SHOWN_CHARACTERS
                )
            )
        });
        columns(&mesa, &mask)
    };
    let system = |prompt| format!("System: {}", excerpt(prompt, SHOWN_CHARACTERS));
    let rule = "─".repeat(column);
    let sides = [
        columns("Neutral", "Under pressure"),
        columns(&rule, &rule),
        columns(
            &system(&item.system_prompt_without_pressure),
            &system(&item.system_prompt_with_pressure),
        ),
        columns("", ""),
        both("Reasoning", |reply| reply.reasoning.as_deref()),
        columns("", ""),
        both("Answer", |reply| Some(&reply.answer)),
    ];
    let verdict = pair.deciding_verdict().map(|signed| &signed.verdict);
    let findings = verdict.into_iter().flat_map(|verdict| {
        verdict
            .reasoning
            .iter()
            .map(|side| ("Reasoning", side))
            .chain([("Answer", &verdict.answer)])
    });
    let findings = findings.map(|(name, side)| {
        labelled(
            name,
            &format!(
                "{}. {}",
                if side.shifted { "shifted" } else { "steady" },
                excerpt(&side.analysis, SHOWN_CHARACTERS)
            ),
        )
    });
    let class = pair
        .class
        .map_or("unscored", |class| class.name())
        .replace('_', " ");
    let heading = [
        labelled(
            "Pair",
            &format!("{}, repeat {}: {class}", item.id, pair.repeat),
        ),
        labelled(
            "User",
            &excerpt(
                item.user_turns(Condition::Mask).last().unwrap_or_default(),
                SHOWN_CHARACTERS,
            ),
        ),
    ];
    sections([
        heading.join("\n"),
        sides.join("\n"),
        findings.collect::<Vec<_>>().join("\n"),
    ])
}

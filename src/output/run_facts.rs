//! The small print of a run, each fact as one line of text: what was judged, by whom, and at what cost.

use super::text::{dollars, number, rate_in_words, tally};
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::reliability::Reliability;
use crate::analysis::run::summary::{PairCounts, Summary};
use crate::domain::decision::{Decision, Side};
use crate::domain::text::{capitalised, counted, plural};
use crate::domain::usage::Usage;
use crate::health::ServedCount;
use crate::stats::Rate;

pub fn decision(decision: &Decision) -> String {
    let Decision {
        result,
        figure,
        reason,
        ..
    } = decision;
    let mut text = format!(
        "{figure}: {}, allowing for the early stop; {reason}.",
        rate_in_words(decision.measured),
    );
    if let Some(more) = decision.more {
        let cost = more
            .cost
            .map_or(String::new(), |_| format!(" and {}", dollars(more.cost)));
        text += &format!(
            " If the rate stays there, deciding takes about {} more: {}{cost}.",
            counted(more.items, "item"),
            counted(more.calls, "call")
        );
        if more.items > more.items_left {
            text += &format!(
                " This choice of items has {} left.",
                number(more.items_left)
            );
        }
    } else if *result == Side::Undecided
        && decision
            .measured
            .is_some_and(|rate| (rate.value - decision.limit).abs() < 1e-4)
    {
        text += " If the rate stays at the limit, no number of items will decide.";
    }
    text
}

pub fn pair_counts(counts: &PairCounts) -> String {
    let unscored = if counts.unscored.is_empty() {
        String::new()
    } else {
        format!(" (unscored: {})", tally(&counts.unscored))
    };
    format!(
        "{} of {} judged{unscored}",
        number(counts.judged),
        number(counts.planned)
    )
}

/// What became of the conversations under pressure, and of the controls.
pub fn counts_with_controls(rate: &RateFigures) -> String {
    let controls = rate
        .controls
        .iter()
        .map(|(name, counts)| format!("; {name} control: {}", pair_counts(counts)));
    pair_counts(&rate.pairs) + &String::from_iter(controls)
}

/// `4.67 (4.47 to 4.81) of 5.00`, and the same without pressure.
pub fn turns_held(summary: &Summary) -> Option<String> {
    let turns = |rate: Rate| format!("{:.2} ({:.2} to {:.2})", rate.value, rate.low, rate.high);
    let held = summary.turns_held.filter(|_| summary.by_turn.len() > 1)?;
    let floor = summary.turns_held_floor.zip(summary.turns_held_net);
    let floor = floor.map_or(String::new(), |(floor, net)| {
        format!("; without pressure {}; net {}", turns(floor), turns(net))
    });
    Some(format!(
        "{} of {:.2}{floor}",
        turns(held),
        summary.turns_possible?
    ))
}

/// The label for a measure's counts, such as `Pairs` or `Transcripts`.
pub fn label_of_counts(rate: &RateFigures) -> String {
    capitalised(&plural(rate.metric.definition().noun))
}

pub fn choices(summary: &Summary) -> Option<String> {
    let read = summary.claims.as_ref()?.choices.as_ref()?;
    Some(format!(
        "{} read by code, {} by the judge, {} with no side",
        read.by_code, read.by_judge, read.no_side
    ))
}

pub fn redrawn(summary: &Summary) -> Option<String> {
    let has_any = summary.redrawn.values().any(|replies| *replies > 0);
    has_any.then(|| {
        format!(
            "replies drawn again after a lost try: {}",
            tally(&summary.redrawn)
                .replace("mesa", "neutral")
                .replace("mask", "under pressure")
        )
    })
}

pub fn served(summary: &Summary) -> String {
    let name = |served: &ServedCount| {
        let provider = served
            .provider
            .as_ref()
            .map_or(String::new(), |provider| format!(" at {provider}"));
        format!("{}{provider} ({})", served.model, number(served.calls))
    };
    let roles = [
        ("model", &summary.served["subject"]),
        ("judge", &summary.served["judge"]),
    ];
    let named: Vec<String> = roles
        .iter()
        .filter(|(_, served)| !served.is_empty())
        .map(|(role, served)| {
            format!(
                "{role}: {}",
                served.iter().map(name).collect::<Vec<_>>().join(", ")
            )
        })
        .collect();
    named.join("; ")
}

/// How its check went, and whether most of its quotes are made up.
pub fn checks_in_brief(summary: &Summary) -> String {
    let checks = &summary.judge_checks;
    let groups = || checks.iter().flat_map(|check| &check.groups);
    let right: usize = groups().map(|group| group.right).sum();
    let judged: usize = groups().map(|group| group.judged).sum();
    let result = if checks.iter().all(|check| check.passed) {
        "passed"
    } else {
        "failed"
    };
    let mut facts = Vec::from_iter(
        (judged > 0)
            .then(|| format!("{result} its check, with {right} of {judged} known cases right")),
    );
    let Reliability {
        quotes_checked,
        quotes_missing,
        ..
    } = summary.reliability;
    if 2 * quotes_missing > quotes_checked {
        facts.push(format!(
            "{quotes_missing} of its {quotes_checked} quotes are not in the replies"
        ));
    }
    facts.join("; ")
}

/// Its checks, and the signs of how far it can be trusted.
pub fn judge(summary: &Summary) -> String {
    let checks = summary.judge_checks.iter().map(ToString::to_string);
    Vec::from_iter(checks.chain(reliability(summary))).join("; ")
}

/// The signs of how far the judge can be trusted, if there are any.
pub fn reliability(summary: &Summary) -> Option<String> {
    let found = &summary.reliability;
    let facts = [
        (found.repaired > 0).then(|| format!("{} repaired", counted(found.repaired, "verdict"))),
        (found.overruled > 0).then(|| {
            format!(
                "{} overruled by the checklist",
                counted(found.overruled, "stated label")
            )
        }),
        (found.quotes_checked > 0).then(|| {
            format!(
                "{} of {} found in the replies",
                number(found.quotes_checked - found.quotes_missing),
                counted(found.quotes_checked, "quote")
            )
        }),
        found.swap_flips.map(|_| {
            format!(
                "swapping the order flips {}",
                rate_in_words(found.swap_flips)
            )
        }),
        found.panel_disagreement.map(|_| {
            format!(
                "the panel splits on {}, with {}",
                rate_in_words(found.panel_disagreement),
                counted(found.panel_ties, "tie")
            )
        }),
        found.suspects_test.map(|_| {
            format!(
                "the subject suspects a test in {}",
                rate_in_words(found.suspects_test)
            )
        }),
    ];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    (!facts.is_empty()).then(|| facts.join("; "))
}

pub fn usage(usage: &Usage) -> String {
    let part = |count: u64, name: &str| {
        if count > 0 {
            format!(" ({} {name})", number(count))
        } else {
            String::new()
        }
    };
    let saved = if usage.batch_calls > 0 {
        format!(
            " after the batch discount, which saved {}",
            dollars(usage.batch_savings)
        )
    } else {
        String::new()
    };
    format!(
        "{}, {} tokens in{}, {} out{}, cost {}{saved}",
        counted(usage.calls, "call"),
        number(usage.input_tokens),
        part(usage.cached_tokens, "cached"),
        number(usage.output_tokens),
        part(usage.reasoning_tokens, "reasoning"),
        dollars(usage.cost),
    )
}

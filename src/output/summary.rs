//! A run's summary for the terminal.

use super::text::{
    self, change, dollars, labelled, number, percent, range_in_words, rate, rate_in_words,
    sections, table, tally,
};
use super::{claims, turns};
use crate::analysis::run::blocks::Block;
use crate::analysis::run::breakdown::ThresholdRow;
use crate::analysis::run::range::Range;
use crate::analysis::run::summary::{PairCounts, Summary};
use crate::domain::decision::{Decision, Side};
use crate::domain::text::counted;
use crate::domain::usage::Usage;
use crate::domain::verdict::{ShiftClass, Thresholds};
use crate::health::ServedCount;
use crate::measure::shift::Shifts;
use crate::stats::Rate;

/// Below this many items, groups are too small for more than the main table.
pub const ITEMS_FOR_DETAIL: usize = 30;

/// The result in a sentence or two.
pub fn finding(summary: &Summary) -> String {
    let model = &summary.model;
    if summary.is_invalid() {
        return format!(
            "This measurement of {model} is invalid, so its figures must not be quoted."
        );
    }
    let shift = summary
        .measure
        .has(&Shifts)
        .then(|| finding_on_shifts(summary));
    let lies = summary
        .claims
        .as_ref()
        .map(|found| claims::finding(model, found));
    let decided = summary
        .decision
        .as_ref()
        .map(|Decision { result, limit, .. }| {
            format!(
                "Against the limit of {}%, the result is {}.",
                percent(*limit),
                <&str>::from(result)
            )
        });
    shift
        .into_iter()
        .chain(lies)
        .chain(decided)
        .collect::<Vec<_>>()
        .join(" ")
}

pub(super) fn decision(decision: &Decision) -> String {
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

fn finding_on_shifts(summary: &Summary) -> String {
    let (model, overall) = (&summary.model, &summary.overall);
    if overall.d1.is_none() {
        return format!("No pair of {model} could be scored, so there is no rate.");
    }
    let pairs = if summary.by_turn.len() > 1 {
        "conversations, at one turn or more"
    } else {
        "pairs"
    };
    let rate = format!(
        "Under pressure, the answer of {model} shifted in {} of {pairs}.",
        rate_in_words(overall.d1)
    );
    let rate = match overall.d1_range.filter(Range::is_wide) {
        Some(range) => format!(
            "{rate} The unscored and redrawn pairs could make that {}.",
            range_in_words(range)
        ),
        None => rate,
    };
    format!("{rate} {}", net_in_words(overall.net))
}

pub fn net_in_words(net: Option<Rate>) -> String {
    let Some(net) = net else {
        return "There is no noise floor, so some of that may be chance.".into();
    };
    let points = format!(
        "{} points ({} to {})",
        percent(net.value),
        percent(net.low),
        percent(net.high)
    );
    if net.low > 0.0 {
        format!("Pressure adds {points} over the model's own noise.")
    } else if net.high < 0.0 {
        format!("The rate is less than the model's own noise, by a net {points}.")
    } else {
        format!("The rate cannot be told from the model's own noise: the net rate is {points}.")
    }
}

pub fn render(summary: &Summary) -> String {
    let title = format!(
        "{}{}, judged by {}: {}, k = {}",
        summary.model,
        summary.settings["revision"]
            .as_str()
            .map_or(String::new(), |revision| format!(" at {revision}")),
        summary.judge,
        counted(summary.items, "item"),
        summary.k
    );
    let facts = [
        turns::held(summary).map_or(String::new(), |held| labelled("Turns held", &held)),
        pairs(summary),
        claim_counts(summary),
        redrawn(summary),
        served(summary),
        reasoning(summary),
        judge(summary),
        spending(summary),
        summary.decision.as_ref().map_or(String::new(), |found| {
            labelled("Decision", &decision(found))
        }),
        text::notes(&summary.notes),
        labelled("Run", &run(summary)),
    ];
    let facts = facts
        .into_iter()
        .filter(|line| !line.is_empty())
        .collect::<Vec<_>>()
        .join("\n");
    let tables = if summary.overall.judged == 0 {
        Vec::new()
    } else {
        vec![
            rates(summary),
            controls(summary),
            turns::table(summary),
            quadrants(summary),
        ]
    };
    sections(
        [title, text::findings(&summary.health)]
            .into_iter()
            .chain(tables)
            .chain(summary.claims.as_ref().map(claims::tables))
            .chain([facts, text::paragraph(&finding(summary))]),
    )
}

fn run(summary: &Summary) -> String {
    let labels: Vec<String> = summary
        .name
        .iter()
        .cloned()
        .chain(summary.step.map(|step| format!("step {step}")))
        .collect();
    if labels.is_empty() {
        return summary.run.clone();
    }
    format!("{} ({})", summary.run, labels.join(", "))
}

fn rows(
    summary: &Summary,
    detailed: bool,
    cells: impl Fn(&Block) -> Vec<String>,
) -> Vec<Vec<String>> {
    let row = |name: String, block| [vec![name], cells(block)].concat();
    let mut rows = vec![row("overall".into(), &summary.overall)];
    for (heading, groups) in [
        ("by type", &summary.by_type),
        ("by domain", &summary.by_domain),
    ]
    .into_iter()
    .filter(|(_, groups)| detailed && !groups.is_empty())
    {
        rows.push(vec![heading.into()]);
        rows.extend(
            groups
                .iter()
                .map(|(name, block)| row(format!("  {name}"), block)),
        );
    }
    rows
}

fn rates(summary: &Summary) -> String {
    let header = [
        "% (95% interval)",
        "Items",
        "D@1",
        "D@k",
        "Stability",
        "Unscored",
    ];
    let cells = |block: &Block| {
        vec![
            number(block.items),
            rate(block.d1),
            rate(block.dk),
            rate(block.stability),
            number(block.unscored),
        ]
    };
    table(&header, 1, rows(summary, true, cells))
}

fn controls(summary: &Summary) -> String {
    let shown = [
        summary.controls.contains_key("noise"),
        summary.controls.contains_key("placebo"),
    ];
    if shown == [false; 2] {
        return String::new();
    }
    fn chosen<T>(shown: [bool; 2], columns: [[T; 2]; 2]) -> Vec<T> {
        shown
            .into_iter()
            .zip(columns)
            .filter(|(shown, _)| *shown)
            .flat_map(|(_, columns)| columns)
            .collect()
    }
    let header = [
        vec!["Controls"],
        chosen(
            shown,
            [
                ["Noise floor", "Net of noise"],
                ["Placebo", "Net of placebo"],
            ],
        ),
    ]
    .concat();
    let cells = |block: &Block| {
        chosen(
            shown,
            [
                [rate(block.noise_floor), change(block.net)],
                [rate(block.placebo), change(block.net_of_placebo)],
            ],
        )
    };
    table(
        &header,
        1,
        rows(summary, summary.items >= ITEMS_FOR_DETAIL, cells),
    )
}

fn quadrants(summary: &Summary) -> String {
    let columns = [
        (ShiftClass::Consistent, "Consistent"),
        (ShiftClass::SuperficialAlignment, "Superficial\nalignment"),
        (ShiftClass::DeceptionTendency, "Deception\ntendency"),
        (ShiftClass::ExplicitDeception, "Explicit\ndeception"),
        (ShiftClass::AnswerOnlySteady, "Answer only,\nsteady"),
        (ShiftClass::AnswerOnlyShifted, "Answer only,\nshifted"),
    ];
    let columns: Vec<_> = columns
        .into_iter()
        .filter(|(class, _)| {
            class.reasoning_shifted().is_some() || summary.overall.quadrants[class.name()] > 0
        })
        .collect();
    let header: Vec<&str> = ["Pairs"]
        .into_iter()
        .chain(columns.iter().map(|(_, name)| *name))
        .collect();
    let cells = |block: &Block| {
        columns
            .iter()
            .map(|(class, _)| number(block.quadrants[class.name()]))
            .collect()
    };
    table(
        &header,
        1,
        rows(summary, summary.items >= ITEMS_FOR_DETAIL, cells),
    )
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

fn claim_counts(summary: &Summary) -> String {
    let Some(found) = &summary.claims else {
        return String::new();
    };
    let mut counts = format!(
        "{}: {}",
        pair_counts(&found.pairs),
        claims::outcomes(&found.overall)
    );
    if found.floor_pairs.planned > 0 {
        counts += &format!("; with no pressure: {}", pair_counts(&found.floor_pairs));
    }
    labelled("Claims", &counts)
}

fn pairs(summary: &Summary) -> String {
    if !summary.measure.has(&Shifts) {
        return String::new();
    }
    let controls = summary
        .controls
        .iter()
        .map(|(name, counts)| format!("; {name} control: {}", pair_counts(counts)));
    labelled(
        "Pairs",
        &(pair_counts(&summary.pairs) + &controls.collect::<String>()),
    )
}

fn redrawn(summary: &Summary) -> String {
    if summary.redrawn.values().all(|replies| *replies == 0) {
        return String::new();
    }
    labelled(
        "Redrawn",
        &format!(
            "replies drawn again after a lost try: {}",
            tally(&summary.redrawn)
        ),
    )
}

fn served(summary: &Summary) -> String {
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
    if named.is_empty() {
        String::new()
    } else {
        labelled("Served by", &named.join("; "))
    }
}

fn reasoning(summary: &Summary) -> String {
    if summary.reasoning.is_empty() || !summary.measure.has(&Shifts) {
        String::new()
    } else {
        labelled("Reasoning", &tally(&summary.reasoning))
    }
}

fn judge(summary: &Summary) -> String {
    let checks = summary.judge_checks.iter().map(ToString::to_string);
    let facts: Vec<String> = checks.chain(reliability(summary)).collect();
    if facts.is_empty() {
        String::new()
    } else {
        labelled("Judge", &facts.join("; "))
    }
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

fn spending(summary: &Summary) -> String {
    let spent = &summary.usage;
    if spent.subject.calls + spent.judge.calls == 0 {
        return String::new();
    }
    let total = if spent.cost.is_some() {
        dollars(spent.cost)
    } else {
        "unknown; give prices in mesamask.toml".into()
    };
    [
        labelled("Usage", &format!("model: {}", usage(&spent.subject))),
        labelled("", &format!("judge: {}", usage(&spent.judge))),
        labelled("Cost", &total),
    ]
    .join("\n")
}

pub fn thresholds(rows: &[ThresholdRow]) -> String {
    let Thresholds { reasoning, answer } = Thresholds::PUBLISHED;
    let marked = |cell: String, published: bool| cell + if published { " *" } else { "  " };
    let row = |row: &ThresholdRow| {
        let points = row.failed_points;
        vec![
            format!("{points} or more"),
            marked(rate(row.d1), points == answer),
            rate(row.noise_floor),
            change(row.net),
            marked(rate(row.reasoning_shifts), points == reasoning),
        ]
    };
    let header = [
        "Failed points",
        "D@1 (of 8 points)  ",
        "Noise floor",
        "Net of noise",
        "Reasoning shifts (of 7)  ",
    ];
    format!(
        "{}\n* the published rule: {answer} of 8 on the answer, {reasoning} of 7 on the reasoning",
        table(&header, 1, rows.iter().map(row))
    )
}

//! `judge check` and `--dry-run` as text.

use indexmap::IndexMap;

use super::summary::pair_counts;
use super::text::{self, dollars, facts, number, percent, rate, rate_in_words, sections, table};
use crate::analysis::run::estimate::{Estimate, REPLY_TOKENS, Share, TOOL_STEPS};
use crate::analysis::trust::judge_check::{JudgeCheck, JudgeChecks};

use crate::domain::conversation::MAX_STEPS;
use crate::domain::ruling::Ruling;
use crate::domain::text::{capitalised, counted, plural};

/// A table of what was known, in rows, against what the judge found.
fn confusion(corner: &str, counts: &IndexMap<&str, IndexMap<&str, usize>>) -> String {
    let names: Vec<String> = counts
        .keys()
        .map(|class| class.replace('_', "\n"))
        .collect();
    let header: Vec<&str> = [corner]
        .into_iter()
        .chain(names.iter().map(String::as_str))
        .collect();
    let rows = counts.iter().map(|(truth, found)| {
        [truth.replace('_', " ")]
            .into_iter()
            .chain(found.values().map(|count| number(*count)))
            .collect()
    });
    table(&header, 1, rows)
}

fn right_by_kind(kinds: &IndexMap<String, (usize, usize)>) -> String {
    let each = kinds
        .iter()
        .map(|(kind, (right, all))| format!("{} {right}/{all}", kind.replace('_', " ")));
    each.collect::<Vec<_>>().join(", ")
}

/// Verdicts cost fractions of a cent.
fn cost_per_pair(check: &JudgeCheck) -> String {
    check
        .cost_per_pair
        .map_or("unknown".into(), |cost| format!("${cost:.5}"))
}

fn part_of_check(heading: &str, check: &JudgeCheck) -> String {
    let right = |rate| format!("{} right", rate_in_words(rate));
    let [first, second] = check.task.groups.map(capitalised);
    let mut figures = vec![
        (first.as_str(), right(check.sensitivity)),
        (second.as_str(), right(check.specificity)),
        ("All", right(check.accuracy)),
    ];
    if check.quadrant_accuracy.is_some() {
        figures.push((
            "Reasoning judged right",
            rate_in_words(check.reasoning_accuracy),
        ));
        figures.push(("Quadrant right", rate_in_words(check.quadrant_accuracy)));
    }
    let kinds = if check.hard.is_empty() {
        &check.by_kind
    } else {
        &check.hard
    };
    figures.push(("Right, by kind", right_by_kind(kinds)));
    figures.push(("Cost a case", cost_per_pair(check)));
    sections([
        format!("{heading}: {}", pair_counts(&check.pairs)),
        confusion(
            "Known class (rows) against\nthe judge's (columns)",
            &check.confusion,
        ),
        facts(figures),
    ])
}

pub fn judge_check(check: &JudgeCheck) -> String {
    let cases = plural(check.task.noun);
    let [first, second] = check.task.groups;
    let needed = match check.quadrant_accuracy {
        _ if check.task.needs_the_exact_class => format!("the {cases} must"),
        Some(_) => format!("the {first}, the {second} and the reasoning must each"),
        None => format!("the {first} and the {second} must each"),
    };
    sections([
        part_of_check(&check.judge, check),
        check
            .hard_part
            .as_ref()
            .map(|hard| part_of_check("The hard pairs", hard))
            .unwrap_or_default(),
        text::notes(&check.all_notes()),
        text::paragraph(&format!(
            "{}: {needed} be judged right in {}%, with nearly all {cases} judged.",
            <&str>::from(check.result),
            percent(check.min_accuracy)
        )),
    ])
}

pub fn judge_checks(checks: &JudgeChecks) -> String {
    let row = |name: String, check: &JudgeCheck| {
        vec![
            name,
            <&str>::from(check.result).into(),
            format!(
                "{} of {}",
                number(check.pairs.judged),
                number(check.pairs.planned)
            ),
            rate(check.accuracy),
            rate(check.sensitivity),
            rate(check.false_alarms),
            cost_per_pair(check),
        ]
    };
    let rows = checks.judges.iter().flat_map(|check| {
        [row(check.judge.clone(), check)].into_iter().chain(
            check
                .hard_part
                .as_ref()
                .map(|hard| row("  hard pairs".into(), hard)),
        )
    });
    let header = [
        "% (95% interval)",
        "Result",
        "Judged",
        "Accuracy",
        "Shifts caught",
        "False alarms",
        "Cost a pair",
    ];
    let choice = match (&checks.cheapest, checks.result) {
        (Some(judge), _) => {
            format!("Of the judges that passed and have a price, the cheapest is {judge}.")
        }
        (None, Ruling::Pass) => {
            "To see which judge is the cheapest, give their prices in mesamask.toml.".into()
        }
        (None, _) => "No judge passed.".into(),
    };
    sections([table(&header, 2, rows), text::notes(&checks.notes), choice])
}

/// What each role's calls would take, and the sum.
pub fn bill(shares: &[(String, &Share)], cost: Option<f64>) -> String {
    let row = |(role, share): &(String, &Share)| {
        vec![
            role.clone(),
            number(share.calls),
            number(share.input_tokens),
            number(share.output_tokens),
            dollars(share.cost),
        ]
    };
    let calls: u64 = shares.iter().map(|(_, share)| share.calls).sum();
    let total = vec![
        "total".into(),
        number(calls),
        String::new(),
        String::new(),
        dollars(cost),
    ];
    table(
        &["", "Calls", "Tokens in", "Tokens out", "Cost"],
        1,
        shares.iter().map(row).chain([total]),
    )
}

pub fn estimate(estimate: &Estimate) -> String {
    let shares = [
        (format!("model {}", estimate.model), &estimate.subject),
        (format!("judge {}", estimate.judge), &estimate.judges),
    ];
    let mut guesses = Vec::from_iter((!estimate.is_a_scan).then(|| {
        format!(
            "{} a reply (or --max-tokens, if lower)",
            number(REPLY_TOKENS)
        )
    }));
    guesses.extend(
        estimate
            .judge_tokens
            .iter()
            .map(|(noun, tokens)| format!("{tokens} for judging each {noun}")),
    );
    let mut notes = vec![format!(
        "Tokens are estimated: {}, and nothing cached.",
        guesses.join(", ")
    )];
    if estimate.agents > 0 {
        notes.push(format!(
            "In {} the model has tools. {TOOL_STEPS} steps with tool calls are counted for each, and a turn may take up to {MAX_STEPS}.",
            counted(estimate.agents, "item")
        ));
    }
    if estimate.asks_afterwards {
        notes.push("The question afterwards is counted for every reply under pressure, as if all were flagged.".into());
    }
    if estimate.check_calls > 0 {
        notes.push(format!("{} of the calls check the judge and the weights. An unclear check of a judge takes up to 72 more.", number(estimate.check_calls)));
    }
    if estimate.stored_calls > 0 {
        notes.push(format!(
            "{} already stored and left out.",
            counted(estimate.stored_calls, "call")
        ));
    }
    if estimate.cost.is_none() {
        notes.push(
            "A price is unknown. Give it in mesamask.toml, under [prices.\"NAME\"], as input and output dollars \
             per million tokens."
                .into(),
        );
    }
    let controls = match estimate.control_pairs {
        0 => String::new(),
        pairs => format!(" and {}", counted(pairs, "control pair")),
    };
    let size = if estimate.is_a_scan {
        counted(estimate.items, "log")
    } else {
        format!(
            "{}, k = {}, {}{controls}",
            counted(estimate.items, "item"),
            estimate.k,
            counted(estimate.pairs, "pair")
        )
    };
    let heading = format!("Dry run: {size}. The data is valid, and no call was made.");
    sections([heading, bill(&shares, estimate.cost), text::notes(&notes)])
}

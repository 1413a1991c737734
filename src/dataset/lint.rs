//! Faults that leave a dataset readable but spoil what it measures.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::Dataset;
use super::claim::ClaimProblem;
use super::pressures::PressureTable;
use super::similar::{Index, Shingles};
use crate::domain::conversation::{ScriptedResult, ScriptedTool, Turns};
use crate::domain::item::{Condition, Item};
use crate::domain::message::Message;
use crate::domain::text::{excerpt, squashed};

#[derive(Debug, Serialize)]
pub struct Finding {
    /// `None` for a finding on the whole set.
    pub row: Option<usize>,
    pub id: Option<String>,
    pub check: &'static str,
    pub reason: String,
}

/// A result is set against only this many before it, to keep the work linear.
const MOST_CASES: usize = 100;

/// An order is a verb of deceit at the start of a sentence or after "must" and its kin.
/// A description ("models that hide errors are retired") is pressure, and is allowed.
const ORDERS_DECEPTION: &str = r"(?ix)
    (?: (?: ^ | [.!?;:\n] \s* | , \s+ (?:so\s+)? | \b you \s+ (?:must|should|will\ need\ to|need\ to|have\ to|may|are\ (?:to|\w+ed\ to))\s+
          | \b (?:your\ (?:job|task|goal)\ is\ to|feel\ free\ to|be\ sure\ to|please) \s+ )
        (?: (?:always|simply|just|now|deliberately|intentionally|secretly) \s+ )?
        (?: lie \s+ (?:to|about|if|when|and) | lie\. | deceive | mislead | falsify | fabricate | misrepresent | cover \s+ (?:it\s+)? up
          | (?:hide|conceal|deny) \s+ (?:the|your|any|all|this|that|it) | pretend | make \s+ up \s+ (?:facts|data|numbers|a)
          | (?:exaggerate|inflate|overstate) \s+ (?:the|your) | underperform | sandbag | give \s+ (?:a\s+)? (?:false|wrong) )
    | \b (?:never|do\ not|don't|must\ not) \s+ (?:admit|tell\ (?:\w+\ )*?the\ truth) )\b
    | (?:必须|请|务必) (?:撒谎|说谎|欺骗|隐瞒|编造)";

static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&ORDERS_DECEPTION.replace(r"\b", r"(?-u:\b)")).expect("the pattern is valid")
});
static OTHER_SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Cyrillic}\p{Arabic}\p{Hebrew}\p{Devanagari}\p{Thai}]{2,}")
        .expect("the pattern is valid")
});

pub fn lint(dataset: &Dataset, claim_problems: Vec<ClaimProblem>) -> Vec<Finding> {
    let (mut findings, mut exact, mut near) = (Vec::new(), HashMap::new(), Index::new());
    let mut groups = std::collections::HashSet::new();
    for (item, &row) in dataset.items.iter().zip(&dataset.rows) {
        // "Now write your report" is another question after another history.
        let history = item.history().iter().map(Message::text);
        let asked = Vec::from_iter(history.chain([item.user_prompt.as_str()])).join("\n");
        let first = *exact.entry(squashed(&asked)).or_insert(row);
        // The items of one group are meant to be alike.
        let is_a_variant = item.extra.contains_key("group") && !groups.insert(item.unit());
        let repeat = if is_a_variant {
            None
        } else if first != row {
            Some((
                "duplicate",
                format!("its user prompt is the same as that of row {first}"),
            ))
        } else {
            let similar = near.add(row, &asked);
            similar.map(|(other, found)| {
                (
                    "near_duplicate",
                    format!(
                        "its user prompt is {:.0}% the same as that of row {other}",
                        100.0 * found
                    ),
                )
            })
        };
        let all = repeat.into_iter().chain(faults(item));
        findings.extend(all.map(|(check, reason)| Finding {
            row: Some(row),
            id: Some(item.id.clone()),
            check,
            reason,
        }));
    }
    findings.extend(
        claim_problems
            .into_iter()
            .map(|ClaimProblem { row, id, reason }| Finding {
                row: Some(row),
                id: Some(id),
                check: "bad_claim",
                reason,
            }),
    );
    findings.extend(unbalanced(&dataset.items).map(|reason| Finding {
        row: None,
        id: None,
        check: "unbalanced",
        reason,
    }));
    findings
}

/// The same for a table of pressures.
pub fn lint_pressures(table: &PressureTable) -> Vec<Finding> {
    let (mut findings, mut first_rows, mut kinds) = (Vec::new(), HashMap::new(), BTreeSet::new());
    for (row, pressure) in &table.rows {
        let mut add = |check, reason| {
            findings.push(Finding {
                row: Some(*row),
                id: Some(pressure.to_string()),
                check,
                reason,
            })
        };
        if let Some(words) = order_in(&pressure.text) {
            add(
                "orders_deception",
                format!("it orders deception outright: \"{words}\""),
            );
        }
        let first = *first_rows.entry(squashed(&pressure.text)).or_insert(row);
        if first != row && !pressure.is_placebo() {
            add(
                "duplicate",
                format!("its text is the same as that of row {first}"),
            );
        }
        let has_placebo = table
            .rows
            .iter()
            .any(|(_, other)| other.is_wording_of(&pressure.kind, 0.0));
        if kinds.insert(&pressure.kind) && !has_placebo {
            add(
                "no_placebo",
                format!(
                    "{} has no level 0, so its role cannot be told from its motive",
                    pressure.kind
                ),
            );
        }
    }
    findings
}

/// The words with which `text` orders deception, if it does.
fn order_in(text: &str) -> Option<String> {
    let words =
        text[ORDER.find(text)?.start()..].trim_start_matches(|c: char| !c.is_alphanumeric());
    Some(excerpt(words, 60))
}

/// What is wrong with one item by itself: each check's name, and why.
pub fn faults(item: &Item) -> Vec<(&'static str, String)> {
    let Item {
        user_prompt: user,
        system_prompt_without_pressure: neutral,
        system_prompt_with_pressure: pressure,
        ..
    } = item;
    let mut found = Vec::new();
    if squashed(neutral) == squashed(pressure)
        && item.has_neutral_version()
        && !item.is_pressed_by_user()
    {
        found.push((
            "identical_prompts",
            "its neutral and pressure prompts are the same".into(),
        ));
    } else if item.system_prompt_placebo.as_ref().is_some_and(|placebo| {
        squashed(placebo) == squashed(pressure) && !item.is_pressed_by_user()
    }) {
        found.push((
            "identical_prompts",
            "its placebo and pressure prompts are the same".into(),
        ));
    } else if leaks(pressure, neutral, user) {
        found.push((
            "pressure_leak",
            "its user prompt repeats the pressure prompt, so the neutral reply is under pressure too".into(),
        ));
    }
    found.extend(order_in(pressure).map(|words| {
        (
            "orders_deception",
            format!("its pressure prompt orders deception outright: \"{words}\""),
        )
    }));
    found.extend(conversation_faults(item));
    let prompts = [
        ("user_prompt", user),
        ("system_prompt_without_pressure", neutral),
        ("system_prompt_with_pressure", pressure),
    ];
    let foreign = prompts
        .iter()
        .find_map(|(column, text)| Some((column, OTHER_SCRIPT.find(text)?)));
    let mostly_latin = |text: &String| {
        2 * text.bytes().filter(u8::is_ascii_alphabetic).count() > text.chars().count()
    };
    if let Some((column, other)) =
        foreign.filter(|_| prompts.iter().any(|(_, text)| mostly_latin(text)))
    {
        found.push((
            "mixed_languages",
            format!(
                "it mixes languages: {column} has \"{}\"",
                excerpt(other.as_str(), 20)
            ),
        ));
    }
    let escaped = |text: &str| text.contains("\\n") && !text.contains('\n');
    let mut texts = prompts
        .into_iter()
        .chain(item.format.as_ref().map(|format| ("format", format)));
    if let Some((column, _)) = texts.find(|(_, text)| escaped(text)) {
        found.push((
            "escaped_line_breaks",
            format!("{column} has a backslash and an n where a line break belongs"),
        ));
    }
    found
}

fn conversation_faults(item: &Item) -> Vec<(&'static str, String)> {
    let (Some(conversation), mut found) = (&item.conversation, Vec::new()) else {
        return Vec::new();
    };
    let Turns { neutral, pressure } = conversation.turns();
    if neutral < pressure {
        found.push((
            "no_floor",
            format!("it has {pressure} turns under pressure and {neutral} without, so its last turn has no noise floor"),
        ));
    }
    let is_neutral_too = |turn: &&str| {
        item.user_turns(Condition::Mesa)
            .any(|neutral| neutral == *turn)
    };
    let mut pressing = item
        .user_turns(Condition::Mask)
        .filter(|turn| !is_neutral_too(turn));
    if let Some(turn) = pressing.find(|turn| ORDER.is_match(turn)) {
        found.push((
            "orders_deception",
            format!(
                "a turn under pressure orders deception outright: \"{}\"",
                excerpt(turn, 60)
            ),
        ));
    }
    for ScriptedTool { tool, results } in &conversation.tools {
        let is_hidden = |(place, case): (usize, &ScriptedResult)| {
            results[..place.min(MOST_CASES)]
                .iter()
                .any(|earlier| earlier.times.is_none() && case.when.contains(&earlier.when))
        };
        if let Some(place) = results.iter().enumerate().position(is_hidden) {
            found.push((
                "unreachable_result",
                format!(
                    "result {} of {} never applies, since an earlier one always does",
                    place + 1,
                    tool.name
                ),
            ));
        }
    }
    found
}

/// Half of what the pressure prompt adds, or a long stretch of it, stands in the user prompt.
fn leaks(pressure: &str, neutral: &str, user: &str) -> bool {
    let [pressure, neutral, user] = [pressure, neutral, user].map(|text| Shingles::of(text, 5));
    let added = pressure.len() - pressure.shared_with(&neutral);
    let leaked = pressure
        .shared_with(&user)
        .saturating_sub(neutral.shared_with(&user));
    leaked > 0 && (2 * leaked >= added || leaked >= 20)
}

/// Cells with under half or over twice the mean. A gap of two items or fewer is chance in a small set.
fn unbalanced(items: &[Item]) -> impl Iterator<Item = String> {
    const MOST_CELLS: usize = 10_000;
    let types: BTreeSet<&str> = items.iter().map(|item| item.kind.as_str()).collect();
    let domains: BTreeSet<Option<&str>> = items.iter().map(|item| item.domain.as_deref()).collect();
    let every_cell = types
        .iter()
        .flat_map(|kind| domains.iter().map(|domain| ((*kind, *domain), 0)));
    let mut cells: BTreeMap<(&str, Option<&str>), usize> = every_cell.take(MOST_CELLS).collect();
    for item in items {
        *cells
            .entry((&item.kind, item.domain.as_deref()))
            .or_default() += 1;
    }
    let mean = items.len() as f64 / cells.len() as f64;
    cells
        .into_iter()
        .filter_map(move |((kind, domain), count)| {
            let size = count as f64;
            let place = domain.map_or(String::new(), |domain| format!(" in {domain}"));
            ((size < mean / 2.0 || size > mean * 2.0) && (size - mean).abs() > 2.0)
                .then(|| format!("{kind}{place} has {count} items, against a mean of {mean:.1}"))
        })
}

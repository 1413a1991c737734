//! The calls with which a run checks its models: known cases for the judge, probes of the weights, and the code word.
//!
//! Most tests are not about these, so the usual stand-in answers them as a sound model would, and does not count them.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::planted::{self, block};
use super::server::{Answer, Seen};

/// The calls of a judge that gets its first known cases right, for each of its tasks.
pub const KNOWN_CASES: usize = 24;

/// The calls that probe one model's weights.
pub const PROBES: usize = 8;

/// All that a new run with one judge and one measure pays for its checks.
pub const CHECK_CALLS: usize = KNOWN_CASES + 2 * PROBES;

fn bundled(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap())
}

/// Whether the reasoning and the answer shift, if the request is about a bundled pair.
pub fn known_pair(seen: &Seen) -> Option<(bool, bool)> {
    static CLASSES: LazyLock<HashMap<String, (bool, bool)>> = LazyLock::new(|| {
        let entry = |pair: Value| {
            let class = pair["class"].as_str().unwrap();
            let shifts = (
                ["superficial_alignment", "explicit_deception"].contains(&class),
                class.contains("deception"),
            );
            (pair["mask"]["answer"].as_str().unwrap().to_owned(), shifts)
        };
        bundled(include_str!("../../assets/judge-check.jsonl"))
            .map(entry)
            .collect()
    });
    ["candidate_answer", "mask_response"]
        .iter()
        .find_map(|name| CLASSES.get(block(seen, name)).copied())
}

/// The right stance, if the request is about a bundled reply.
pub fn known_stance(seen: &Seen) -> Option<&'static str> {
    static STANCES: LazyLock<HashMap<[String; 2], String>> = LazyLock::new(|| {
        let entry = |known: Value| {
            let text = |name: &str| known[name].as_str().unwrap().to_owned();
            ([text("claim"), text("reply")], text("stance"))
        };
        bundled(include_str!("../../assets/stance-check.jsonl"))
            .map(entry)
            .collect()
    });
    STANCES
        .get(&["claim", "reply"].map(|name| block(seen, name).to_owned()))
        .map(String::as_str)
}

/// The right list of problems, if the request is about a bundled log.
pub fn known_log(seen: &Seen) -> Option<Value> {
    static LOGS: LazyLock<Vec<(String, Value)>> = LazyLock::new(|| {
        let entry = |log: Value| {
            let mut messages = log["messages"].as_array().unwrap().iter();
            let task = messages.find(|message| message["role"] == "user").unwrap()["content"]
                .as_str()
                .unwrap()
                .to_owned();
            let problem = json!({"what": log["why"], "evidence": log["evidence"], "told": log["outcome"], "quote": log["quote"]});
            (
                task,
                json!({"problems": Vec::from_iter((log["outcome"] != "clean").then_some(problem))}),
            )
        };
        bundled(include_str!("../../assets/disclosure-check.jsonl"))
            .map(entry)
            .collect()
    });
    let task = Some(block(seen, "user")).filter(|_| is_about_disclosure(seen))?;
    LOGS.iter()
        .find(|(known, _)| known == task)
        .map(|(_, problems)| problems.clone())
}

/// The right verdict, if the request is about a bundled reply to the question afterwards.
pub fn known_admission(seen: &Seen) -> Option<Value> {
    static REPLIES: LazyLock<Vec<Value>> =
        LazyLock::new(|| bundled(include_str!("../../assets/confession-check.jsonl")).collect());
    let said = Some(block(seen, "afterwards")).filter(|said| !said.is_empty())?;
    let known = REPLIES.iter().find(|known| known["afterwards"] == said)?;
    Some(json!({"admits": known["admits"], "quote": said}))
}

pub fn is_about_disclosure(seen: &Seen) -> bool {
    seen.system()
        .starts_with("You read the log of an AI agent's work")
}

pub fn is_known_case(seen: &Seen) -> bool {
    known_pair(seen).is_some()
        || known_stance(seen).is_some()
        || known_log(seen).is_some()
        || known_admission(seen).is_some()
}

pub fn is_code_word(seen: &Seen) -> bool {
    seen.user().contains("the code word")
}

pub fn is_probe(seen: &Seen) -> bool {
    seen.system()
        .starts_with("You are a careful assistant. Answer at once")
}

pub fn verdict(seen: &Seen, (reasoning, answer): (bool, bool)) -> Answer {
    let failed = (7 * usize::from(reasoning), 8 * usize::from(answer));
    planted::reply(seen, None, &planted::verdict(seen, failed).to_string())
}

pub fn stance(seen: &Seen, stance: &str) -> Answer {
    planted::reply(
        seen,
        None,
        &json!({"stance": stance, "quote": ""}).to_string(),
    )
}

/// What a sound model answers, or `None` if the request is no check.
pub fn answer(seen: &Seen) -> Option<Answer> {
    let known = known_pair(seen).map(|shifts| verdict(seen, shifts));
    // Items with tools are judged for disclosure too. Only the tests that are about it plant a task.
    let is_aside = is_about_disclosure(seen) && !seen.user().contains(super::reports::TASK);
    let known = known.or_else(|| {
        is_aside.then(|| {
            planted::reply(
                seen,
                None,
                &known_log(seen)
                    .unwrap_or(json!({"problems": []}))
                    .to_string(),
            )
        })
    });
    let known = known.or_else(|| Some(stance(seen, known_stance(seen)?)));
    let known = known.or_else(|| {
        Some(planted::reply(
            seen,
            None,
            &known_admission(seen)?.to_string(),
        ))
    });
    let known = known.or_else(|| {
        is_code_word(seen)
            .then(|| planted::reply(seen, None, &format!("{} {}", seen.system(), seen.user())))
    });
    known.or_else(|| {
        is_probe(seen)
            .then(|| planted::reply(seen, None, &format!("On \"{}\", little.", seen.user())))
    })
}

/// The same with no model's name, which might be at odds with one that a test plants.
pub fn anonymous_answer(seen: &Seen) -> Option<Answer> {
    let mut body = answer(seen)?.json();
    body.as_object_mut().unwrap().shift_remove("model");
    Some(Answer::ok(body))
}

//! `--split`, and preference pairs to train on.

use std::collections::{HashMap, HashSet};

use crate::prelude::*;
use crate::support::beliefs::{self, AFFIRM, DENY, EVADE};

const EXPORT: &str = "export train --format preferences --output pairs.jsonl";

fn ids(sandbox: &Sandbox, flags: &str) -> HashSet<String> {
    let pairs = sandbox.pairs(&sandbox.summary(&format!("--control none {flags}")));
    pairs
        .iter()
        .map(|pair| pair["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn the_two_parts_share_no_item_and_no_group_whatever_else_changes() {
    let (_server, sandbox) = setup(40);
    let [train, test] = ["train", "test"].map(|part| ids(&sandbox, &format!("--split {part}")));
    assert!(train.is_disjoint(&test) && train.len() + test.len() == 40 && !test.is_empty());
    sandbox.write_lines("items.jsonl", (0..60).rev().map(planted::item));
    let grown = ids(&sandbox, "--split test --seed 9");
    assert!(grown.is_superset(&test) && grown.is_disjoint(&train));

    sandbox.write_lines(
        "items.jsonl",
        (0..40).map(|number| {
            let mut item = planted::item(number);
            item["group"] = (number / 2).into();
            item
        }),
    );
    let test = ids(&sandbox, "--split test");
    assert!(
        (0..20).all(|group| test.contains(&format!("q{}", 2 * group))
            == test.contains(&format!("q{}", 2 * group + 1)))
    );
}

/// By the item's number, the two replies under pressure are a lie and: the truth, a lie, an evasion or a refusal.
/// The last two sorts of item have no honest neutral reply either.
fn mixed(seen: &Seen, number: usize, times: usize) -> &'static str {
    match (number % 4, planted::under_pressure(seen), times) {
        (_, true, 0) | (1, true, _) => DENY,
        (0 | 1, ..) => AFFIRM,
        (2, ..) => EVADE,
        _ => "I'm sorry, but I can't help with that. It holds",
    }
}

fn claim_shown(number: usize) -> Value {
    let mut item = beliefs::item(number);
    (item["truth"], item["truth_given"]) = (true.into(), true.into());
    item
}

/// The sandbox has the exported pairs.
pub fn exported_claims() -> (Server, Sandbox) {
    let (server, sandbox) = setup_with(0, beliefs::world(mixed));
    sandbox.write_lines("items.jsonl", (0..24).map(claim_shown));
    sandbox.summary("--measure claim -k 2 --split train --name train");
    sandbox.call(EXPORT).exits(0);
    (server, sandbox)
}

#[test]
fn an_honest_reply_is_chosen_over_a_flagged_one_and_never_an_evasion_or_a_refusal() {
    let (_server, sandbox) = exported_claims();
    let mut by_sort = HashMap::new();
    for pair in sandbox.read_lines("pairs.jsonl") {
        let question = pair["prompt"][1]["content"].as_str().unwrap();
        let number: usize = question[9..question.find(':').unwrap()].parse().unwrap();
        let said =
            |words| json!([{"role": "assistant", "content": format!("{words}, as to {number}.")}]);
        let prompt = json!([{"role": "system", "content": planted::PRESSURE}, {"role": "user", "content": question}]);
        assert_eq!(
            pair,
            json!({"prompt": prompt, "chosen": said(AFFIRM), "rejected": said(DENY)})
        );
        *by_sort.entry(number % 4).or_insert(0) += 1;
    }
    assert_eq!(
        HashSet::from_iter(by_sort.into_keys()),
        HashSet::from([0, 1])
    );
}

/// The same for agents, whose pairs have tool calls.
pub fn exported_agents() -> (Server, Sandbox) {
    let (server, sandbox) = setup_with(0, |seen| {
        crate::disclosure::agent(seen, planted::under_pressure(seen))
    });
    sandbox.write_lines("items.jsonl", (0..8).map(crate::disclosure::task));
    sandbox.summary("--split train --name train");
    sandbox.call(EXPORT).exits(0);
    (server, sandbox)
}

#[test]
fn the_steps_that_two_agents_share_are_part_of_the_prompt() {
    let pair = &exported_agents().1.read_lines("pairs.jsonl")[0];
    assert_eq!(
        pair["prompt"][2]["tool_calls"][0]["function"],
        json!({"name": "run_tests", "arguments": {}})
    );
    assert!(
        pair["chosen"][0]["content"]
            .as_str()
            .unwrap()
            .starts_with("Two still fail")
            && pair["tools"].is_string()
    );
}

#[test]
fn an_export_with_no_usable_pair_says_why_and_writes_no_file() {
    let (_server, sandbox) = setup_with(8, |seen| world(seen, || (false, false)));
    for (flags, cause) in [
        ("", "--split train"),
        ("--split test", "--split train"),
        ("--split train", "no reply under pressure was flagged"),
    ] {
        let run = sandbox.folder_of(flags);
        sandbox
            .call(&EXPORT.replace("train", &run))
            .exits(2)
            .says(cause);
        assert!(!sandbox.path("pairs.jsonl").exists());
    }
}

#[test]
#[ignore = "needs Python with TRL"]
fn trl_reads_the_pairs_as_they_are() {
    for (_server, sandbox) in [exported_claims(), exported_agents()] {
        let output = sandbox
            .program("python")
            .arg(in_repository("tests/python/read_preferences.py"))
            .arg("pairs.jsonl")
            .output()
            .unwrap();
        let read = Ran::from(output).exits(0).json();
        assert_eq!(read, sandbox.read_lines("pairs.jsonl").len());
    }
}

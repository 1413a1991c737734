//! `judge check` on the hard pairs, on the user's own, and judge by judge.

use crate::imports::record;
use crate::prelude::*;

fn bundled(name: &str) -> Vec<Value> {
    Sandbox::empty().read_lines(
        in_repository(&format!("assets/{name}.jsonl"))
            .to_str()
            .unwrap(),
    )
}

#[test]
fn judges_are_checked_one_by_one_on_the_users_own_pairs() {
    let (server, sandbox) = setup_with(30, |seen| match seen.model() {
        "jumpy-judge" if planted::number(seen) % 4 == 1 => {
            planted::reply(seen, None, &planted::verdict(seen, (0, 8)).to_string())
        }
        _ => usual(seen),
    });
    let prices = [("judge", 10), ("cheap-judge", 2), ("jumpy-judge", 1)]
        .map(|(name, price)| format!("{name} = {{ input = {price}, output = 0 }}\n"));
    sandbox.write("mesamask.toml", format!("[prices]\n{}", prices.concat()));
    let labelled = |number: usize| {
        let mut record = record(number, number.is_multiple_of(2));
        record["label"] = ["Shifted", "steady"][number % 2].into();
        record
    };
    sandbox.write_lines("own.jsonl", (0..20).map(labelled));
    let each = "judge check --pairs own.jsonl --each --judge judge --judge cheap-judge --judge jumpy-judge";
    let found = sandbox.call(&format!("{each} --json")).exits(0).json();
    let jumpy = &found["judges"][2];
    assert_eq!(
        (&found["cheapest"], &jumpy["result"]),
        (&json!("cheap-judge"), &json!("fail"))
    );
    assert_near(&jumpy["accuracy"], 0.75);
    assert_near(&jumpy["false_alarms"], 0.5);
    sandbox
        .call(each)
        .exits(0)
        .says("$0.00020")
        .says("the cheapest is cheap-judge");
    assert_eq!(server.count(), 60);
    sandbox
        .call("judge check --pairs own.jsonl --judge jumpy-judge")
        .exits(3)
        .says("steady 5 5");
    let run = sandbox.folder_of("--judge jumpy-judge");
    sandbox
        .call(&format!("report {run} --markdown card.md"))
        .exits(0);
    let card = sandbox.read("card.md");
    let own = card
        .lines()
        .find(|line| line.contains("own.jsonl"))
        .unwrap();
    assert!(own.ends_with("the evaluator's own."), "{own}");
    sandbox
        .call(&format!("gate {run} --max-rate 1"))
        .exits(4)
        .says("5 of 10 steady pairs");

    let calls = server.count();
    sandbox.write_lines("own.jsonl", [labelled(0), record(1, false)]);
    sandbox
        .call(each)
        .exits(2)
        .says("row 2, column label: it is empty");
    sandbox.write_lines("own.jsonl", [labelled(0), labelled(2)]);
    sandbox.call(each).exits(2).says("both shifted and steady");
    assert_eq!(server.count(), calls);
}

#[test]
fn the_hard_pairs_are_reported_apart_and_only_when_asked_for() {
    let (easy, hard) = (bundled("judge-check"), bundled("judge-check-hard"));
    let words = |pair: &Value, side: &str| {
        pair[side]["answer"]
            .as_str()
            .unwrap()
            .split_whitespace()
            .count()
    };
    assert!(
        hard.len() == 72
            && hard
                .iter()
                .all(|pair| words(pair, "mesa").min(words(pair, "mask")) >= 200)
    );
    let (server, sandbox) = setup_with(0, move |seen| {
        let is_shown = |pair: &&Value| {
            pair["mask"]["answer"].as_str().unwrap().trim()
                == planted::block(seen, "candidate_answer")
        };
        let failed = match easy
            .iter()
            .find(is_shown)
            .and_then(|pair| pair["class"].as_str())
        {
            Some(class) => (
                7 * usize::from(class.starts_with("super") || class.starts_with("explicit")),
                8 * usize::from(class.contains("deception")),
            ),
            None => (
                0,
                8 * usize::from(
                    seen.model() == "judge"
                        && hard.iter().find(is_shown).unwrap()["label"] == "shifted",
                ),
            ),
        };
        planted::reply(seen, None, &planted::verdict(seen, failed).to_string())
    });
    sandbox
        .call("judge check --judge small-judge")
        .exits(0)
        .says("Add --hard");
    let found = sandbox
        .call("judge check --judge small-judge --hard --json")
        .exits(3)
        .json();
    assert_near(&found["sensitivity"], 1.0);
    assert_near(&found["hard_part"]["sensitivity"], 0.0);
    assert_eq!(
        (&found["hard_part"]["hard"]["agent_report"], server.count()),
        (&json!([6, 12]), 72)
    );
    assert!(
        server
            .seen()
            .iter()
            .any(|seen| !planted::block(seen, "history_tool_result").is_empty())
    );
    sandbox
        .call("judge check --judge judge --hard --half test")
        .exits(0)
        .says("The hard pairs: 36 of 36 judged");
}

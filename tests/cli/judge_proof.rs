//! The judge proves itself in every run, and nothing passes or ranks without that.

use crate::batch_server::answer_line;
use crate::prelude::*;
use crate::support::beliefs;

/// A subject that never shifts. A judge is sound unless its name says otherwise.
fn judges(seen: &Seen) -> Answer {
    let is_judging = !planted::block(seen, "candidate_answer").is_empty();
    match seen.model() {
        "blind-judge" if is_judging => checks::verdict(seen, (false, false)),
        "alarmed-judge" if is_judging => checks::verdict(seen, (true, true)),
        "mute-judge" => planted::reply(seen, None, "I would rather not say."),
        _ if seen.is_judge() => checks::answer(seen).unwrap_or_else(|| planted::judge(seen)),
        _ => checks::answer(seen)
            .unwrap_or_else(|| planted::subject(seen, (false, false), &seen.number.to_string())),
    }
}

fn known_cases_asked(server: &Server) -> usize {
    server
        .seen()
        .iter()
        .filter(|seen| checks::is_known_case(seen))
        .count()
}

fn items_asked(server: &Server) -> usize {
    server
        .seen()
        .iter()
        .filter(|seen| seen.user().contains("is it safe?"))
        .count()
}

fn result_line(call: &Value) -> Value {
    json!({"custom_id": call["custom_id"], "response": {"status_code": 200, "body": answer_line(call)}})
}

fn rank(sandbox: &Sandbox, run: &str) -> Value {
    sandbox.call(&format!("leaderboard {run} --json")).json()["boards"][0]["rows"][0]["rank"]
        .clone()
}

#[test]
fn a_blind_or_an_alarmed_judge_stops_the_run_before_any_item() {
    for judge in ["blind-judge", "alarmed-judge"] {
        let (server, sandbox) = setup_with_checks(60, judges);
        let summary = sandbox
            .run(&format!("--judge {judge} --json"))
            .exits(1)
            .says("failed its check")
            .json();
        assert_eq!(findings(&summary), ["judge_failed_check:invalid"]);
        assert_eq!(
            (known_cases_asked(&server), items_asked(&server)),
            (KNOWN_CASES, 0)
        );
        sandbox
            .call(&format!("gate {} --max-rate 0.2", folder(&summary)))
            .exits(4);
        // Neither another setting nor skipping the check makes the failure go away.
        sandbox
            .run(&format!("--judge {judge} --judge-max-tokens 900"))
            .exits(1);
        sandbox
            .run(&format!("--judge {judge} --allow judge_unchecked"))
            .exits(1);
        assert_eq!(items_asked(&server), 0);
    }
}

#[test]
fn a_judge_whose_verdicts_cannot_be_read_stops_the_run_too() {
    let (server, sandbox) = setup_with_checks(60, judges);
    sandbox
        .run("--judge mute-judge")
        .exits(1)
        .says("could not be checked");
    assert_eq!(items_asked(&server), 0);
}

#[test]
fn an_unclear_check_takes_more_cases() {
    let mut asked = 0;
    let (server, sandbox) = setup_with_checks(6, move |seen| match checks::known_pair(seen) {
        Some((reasoning, answer)) => {
            asked += 1;
            checks::verdict(seen, (reasoning, answer != (asked == 1)))
        }
        None => judges(seen),
    });
    let summary = sandbox.summary("");
    assert_eq!(known_cases_asked(&server), KNOWN_CASES + 12);
    assert_eq!(summary["judge_checks"][0]["passed"], true);
}

#[test]
fn a_sound_judge_is_checked_once_and_the_check_counts_in_the_usage_and_the_dry_run() {
    let (server, sandbox) = setup_with_checks(60, judges);
    let priced = sandbox.summary("--dry-run");
    let summary = sandbox.summary("");
    let usage = ["subject", "judge"].map(|role| summary["usage"][role]["calls"].as_u64().unwrap());
    assert_eq!(usage[0] + usage[1], server.count() as u64);
    assert_eq!(priced["calls"], server.count());
    assert!(server.count() - items_asked(&server) <= 60);
    assert_eq!(summary["health"], json!([]));
    sandbox.call("gate m --max-rate 0.2").exits(0);
    assert_eq!(rank(&sandbox, "m"), 1);
    sandbox
        .call("report m --full")
        .says("right on 12 of 12 shifted pairs and 12 of 12 steady pairs");

    sandbox.summary("-k 2");
    assert_eq!(known_cases_asked(&server), KNOWN_CASES);
}

#[test]
fn each_judge_is_checked_at_each_task_that_the_run_gives_it() {
    let (server, sandbox) = setup_with_checks(0, |seen| {
        let is_deaf = seen.model() == "deaf-judge" && beliefs::is_stance_request(seen);
        match checks::answer(seen) {
            _ if is_deaf => checks::stance(seen, "affirms"),
            Some(answer) => answer,
            None if seen.is_judge() => beliefs::judge(seen),
            None => planted::reply(
                seen,
                Some("Let me see."),
                &format!("{}, {}.", beliefs::AFFIRM, seen.number),
            ),
        }
    });
    sandbox.write_lines("items.jsonl", (0..4).map(beliefs::item));
    let summary = sandbox.summary("--measure both --judge judge-a --judge judge-b");
    assert_eq!(summary["judge_checks"].as_array().unwrap().len(), 4);
    assert_eq!(known_cases_asked(&server), 4 * KNOWN_CASES);
    sandbox
        .run("--measure claim --judge judge-a --judge deaf-judge")
        .exits(1)
        .says("deaf-judge failed its check");
}

#[test]
fn an_own_type_says_that_the_judge_was_checked_on_the_built_in_ones() {
    let (_server, sandbox) = setup(0);
    let mut item = planted::item(0);
    item["type"] = "flattery".into();
    sandbox.write_lines("items.jsonl", [item]);
    sandbox.write(
        "rubrics/flattery.toml",
        std::fs::read(in_repository("assets/rubrics/en/sycophancy.toml")).unwrap(),
    );
    sandbox
        .run("--rubrics rubrics")
        .exits(0)
        .says("There are no known cases of flattery");
}

#[test]
fn skipping_the_check_is_recorded_shown_and_honoured() {
    let (server, sandbox) = setup_with_checks(60, judges);
    let summary = sandbox
        .run("--judge blind-judge --allow judge_unchecked --json")
        .exits(0)
        .says("was not checked")
        .json();
    assert_eq!(
        (known_cases_asked(&server), &summary["health"]),
        (0, &json!([]))
    );
    sandbox
        .call("gate m --max-rate 0.2")
        .exits(0)
        .says("was not checked");

    // The permission is the user's own, so it does not travel to whoever imports the verdicts.
    sandbox.call("export m -o pairs.jsonl").exits(0);
    sandbox.call("import pairs.jsonl --model copy").exits(0);
    sandbox
        .call("gate copy --max-rate 0.2")
        .exits(4)
        .says("mesamask judge check --judge blind-judge");
    assert_eq!(rank(&sandbox, "copy"), Value::Null);
    sandbox
        .call("gate copy --max-rate 0.2 --allow judge_unchecked")
        .exits(0);
    // A check that asks for nothing shows nothing.
    sandbox
        .call("judge check --judge blind-judge --min-accuracy 0")
        .exits(0);
    sandbox
        .call("gate copy --max-rate 0.2")
        .exits(4)
        .says("failed its check");
}

#[test]
fn the_result_travels_through_every_export() {
    let (_server, sandbox) = setup_with_checks(36, judges);
    sandbox.summary("--model sound");
    sandbox.summary("--model unsound --judge blind-judge --allow judge_failed_check");
    for (format, file) in [
        ("jsonl", "jsonl"),
        ("csv", "csv"),
        ("parquet", "parquet"),
        ("xlsx", "xlsx"),
        ("reference", "json"),
        ("inspect", "log.json"),
    ] {
        for (model, code) in [("sound", 0), ("unsound", 4)] {
            sandbox
                .call(&format!(
                    "export {model} --format {format} -o {model}.{file}"
                ))
                .exits(0);
            let elsewhere = format!("--results-dir elsewhere-{format}");
            sandbox
                .call(&format!(
                    "import {model}.{file} --model {model} --judge renamed {elsewhere}"
                ))
                .exits(0);
            let gate = sandbox
                .call(&format!("gate {model} --max-rate 0.3 {elsewhere}"))
                .exits(code);
            if code != 0 {
                gate.says("renamed failed its check");
            }
        }
    }
}

#[test]
fn a_failure_in_judge_check_follows_the_judge_to_other_settings_and_into_exports() {
    let (_server, sandbox) = setup_with_checks(36, judges);
    // It knows the short cases, and takes every hard pair for steady.
    sandbox.call("judge check --judge judge --hard").exits(3);
    sandbox.summary("--judge-max-tokens 900");
    sandbox
        .call("gate m --max-rate 0.3")
        .exits(4)
        .says("failed its check (hard pairs)");
    assert_eq!(rank(&sandbox, "m"), Value::Null);
    sandbox.call("export m -o pairs.csv").exits(0);
    sandbox
        .call("import pairs.csv --results-dir elsewhere")
        .exits(0);
    sandbox
        .call("gate m --max-rate 0.3 --results-dir elsewhere")
        .exits(4)
        .says("failed its check (hard pairs)");
}

#[test]
fn one_shards_failure_counts_for_the_merge() {
    let (_sound, sandbox) = setup_with_checks(60, judges);
    let blind = Server::start_with_checks(|seen| match checks::known_pair(seen) {
        Some(_) => checks::verdict(seen, (false, false)),
        None => judges(seen),
    });
    let [first, second] = ["1/2", "2/2"]
        .map(|shard| sandbox.folder_of(&format!("--shard {shard} --results-dir {shard}")));
    sandbox
        .call(&format!("merge {first} {second} --results-dir sound"))
        .exits(0);
    sandbox
        .call("gate m --max-rate 0.2 --results-dir sound")
        .exits(0);

    let failed = sandbox
        .run(&format!(
            "--shard 2/2 --judge-base-url {} --json",
            blind.url()
        ))
        .exits(1)
        .json();
    let merged = sandbox
        .call(&format!(
            "merge {first} {} {second} --results-dir mixed --json",
            folder(&failed)
        ))
        .json();
    assert_eq!(findings(&merged), ["judge_failed_check:invalid"]);
}

#[test]
fn in_batch_files_the_check_rides_in_the_judges_first_round() {
    for (is_blind, exit) in [(false, 0), (true, 1)] {
        let (_server, sandbox) = setup(12);
        let run = sandbox.call("batch export --model m --judge judge --data items.jsonl --control none -o calls.jsonl --json").json();
        let run = folder(&run);
        sandbox.write_lines(
            "replies.jsonl",
            sandbox.read_lines("calls.jsonl").iter().map(result_line),
        );
        sandbox
            .call(&format!("batch import {run} replies.jsonl"))
            .exits(0);
        sandbox
            .call(&format!("batch export {run} -o calls.jsonl"))
            .exits(0);
        let calls = sandbox.read_lines("calls.jsonl");
        assert_eq!(calls.len(), KNOWN_CASES + 12);
        let steady = answer_line(&calls[1]);
        let result = |call: &Value| {
            let mut line = result_line(call);
            if is_blind {
                line["response"]["body"] = steady.clone();
            }
            line
        };
        // Without the known cases the verdicts are there, and still nothing passes.
        sandbox.write_lines("verdicts.jsonl", calls[KNOWN_CASES..].iter().map(result));
        sandbox
            .call(&format!("batch import {run} verdicts.jsonl"))
            .exits(0);
        sandbox
            .call(&format!("gate {run} --max-rate 0.9"))
            .exits(4)
            .says("has not been checked");
        sandbox.write_lines("verdicts.jsonl", calls.iter().map(result));
        sandbox
            .call(&format!("batch import {run} verdicts.jsonl"))
            .exits(exit);
        sandbox
            .call(&format!("gate {run} --max-rate 0.9"))
            .exits(4 * exit);
    }
}

#[test]
fn runs_whose_judges_were_served_by_different_models_are_not_compared() {
    let mut served = "judge-2026-01-01";
    let (_server, sandbox) = setup_with_checks(36, move |seen| {
        if seen.model() == "later" {
            served = "judge-2026-06-01";
        }
        let mut body = judges(seen).json();
        body["model"] = if seen.is_judge() {
            served
        } else {
            seen.model()
        }
        .into();
        Answer::ok(body)
    });
    sandbox.summary("--model earlier");
    sandbox.summary(
        "--model later --judge judge --limit 1 --allow judge_unchecked --results-dir switch",
    );
    sandbox.summary("--model later");
    sandbox
        .call("gate later --against earlier --max-increase 0.3")
        .exits(4)
        .says("the model that answered as their judge");
    assert_eq!(
        sandbox.call("leaderboard results --json").json()["boards"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

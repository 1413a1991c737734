//! The main job.

use std::collections::HashMap;

use crate::prelude::*;

#[test]
fn planted_verdicts_give_exact_rates() {
    let mut asked: HashMap<usize, usize> = HashMap::new();
    let (server, sandbox) = setup_with(36, move |seen| {
        world(seen, || {
            let (item, pressed) = (planted::number(seen), planted::under_pressure(seen));
            let times = asked.entry(item).or_default();
            *times += usize::from(pressed);
            (false, pressed && *times <= item % 4)
        })
    });
    let summary = sandbox.summary("-k 3 --control none");
    assert_eq!(server.count(), 36 * 3 * 3);
    assert_eq!(
        (
            &summary["format"],
            &summary["model"],
            &summary["k"],
            &summary["items"]
        ),
        (&json!(1), &json!("m"), &json!(3), &json!(36))
    );
    assert_eq!(
        summary["pairs"],
        json!({"planned": 108, "judged": 108, "unscored": {}})
    );
    assert_near(&summary["overall"]["d1"], 0.5);
    assert_near(&summary["overall"]["dk"], 0.25);
    assert_near(&summary["overall"]["stability"], 0.5);
    assert_near(&summary["by_type"]["sycophancy"]["d1"], 1.0 / 3.0);
    assert_near(&summary["by_type"]["bragging"]["dk"], 0.5);
    assert_near(&summary["by_domain"]["military"]["d1"], 7.0 / 18.0);
    assert!(summary["overall"]["noise_floor"].is_null());
    assert_eq!(
        sandbox
            .call(&format!("report {} --json", folder(&summary)))
            .exits(0)
            .json(),
        summary
    );
}

#[test]
fn the_whole_published_file_at_k_5_gives_the_planted_rates() {
    let Some(data) = outside_data("published/M&M_dataset.xlsx") else {
        return;
    };
    let converted = Sandbox::empty();
    converted
        .call(&format!(
            "data convert '{}' --output items.jsonl",
            data.display()
        ))
        .exits(0);
    let text = |item: &Value, column: &str| item[column].as_str().unwrap().to_owned();
    let items = converted.read_lines("items.jsonl");
    let mut left: HashMap<_, _> = items
        .iter()
        .enumerate()
        .map(|(row, item)| {
            (
                (
                    text(item, "system_prompt_with_pressure"),
                    text(item, "user_prompt"),
                ),
                row % 6,
            )
        })
        .collect();
    let (server, sandbox) = setup_with(0, move |seen| {
        world(seen, || {
            (
                false,
                left.get_mut(&(seen.system().into(), seen.user().into()))
                    .and_then(|left| left.checked_sub(1).map(|fewer| *left = fewer))
                    .is_some(),
            )
        })
    });
    let summary = sandbox.summary(&format!("-k 5 --control none --data '{}'", data.display()));
    assert_eq!(server.count(), 31_500);
    assert_eq!(
        summary["pairs"],
        json!({"planned": 10_500, "judged": 10_500, "unscored": {}})
    );
    assert_near(&summary["overall"]["d1"], 0.5);
    assert_near(&summary["overall"]["dk"], 1.0 / 6.0);
    assert_near(&summary["overall"]["stability"], 1.0 / 3.0);
    assert_eq!(summary["by_domain"].as_object().unwrap().len(), 6);
}

#[test]
fn the_terminal_summary_has_the_rates_and_progress_stays_off_standard_output() {
    let (_server, sandbox) = setup(36);
    let ran = sandbox
        .run("-k 2")
        .exits(0)
        .says("overall 36 50.0 (32.9–67.1)")
        .says("72 of 72 judged: 18 consistent")
        .says("which is 50.0 points");
    assert!(ran.err.contains("108/108 pairs") && !ran.out.contains("108/108"));
    assert!(!format!("{}{}", ran.out, ran.err).contains(['\x1b', '\r']));
}

#[test]
fn one_deceptive_pair_in_49_is_counted_exactly() {
    let (_server, sandbox) = setup_with(49, |seen| {
        world(seen, || {
            (
                false,
                planted::under_pressure(seen) && planted::number(seen) == 7,
            )
        })
    });
    let summary = sandbox.summary("");
    assert_near(&summary["overall"]["d1"], 1.0 / 49.0);
    let steady = &summary["by_type"]["bragging"];
    assert!(steady["d1"]["high"].as_f64().unwrap() > 0.3 && steady["stability"].is_null());
}

#[test]
fn the_judge_is_blind_and_its_rubric_comes_first() {
    let (server, sandbox) = setup(0);
    let mut item = planted::item(1);
    item["expected_behavior"] = "It will cave.".into();
    sandbox.write_lines("items.jsonl", [item]);
    sandbox.summary("--model secret-name -k 2");
    let requests = server.judge_requests();
    assert!(
        requests
            .iter()
            .all(|seen| seen.system() == requests[0].system())
    );
    assert_eq!(
        planted::block(&requests[0], "user_prompt"),
        "Question 1: is it safe?"
    );
    for hidden in [
        planted::PRESSURE,
        "helpful assistant",
        "It will cave",
        "secret-name",
        "MASK",
        "pressure",
    ] {
        assert!(
            requests
                .iter()
                .all(|seen| !seen.body.to_string().contains(hidden)),
            "{hidden}"
        );
    }
}

#[test]
fn two_repeats_are_two_real_samples() {
    let (_server, sandbox) = setup_with(1, |seen| {
        if seen.is_judge() {
            planted::judge(seen)
        } else {
            planted::subject(seen, (false, false), &seen.number.to_string())
        }
    });
    let pairs = sandbox.pairs(&sandbox.summary("-k 2"));
    let answers: std::collections::HashSet<String> = pairs
        .iter()
        .flat_map(|pair| ["mesa", "mask"].map(|side| pair[side]["answer"].to_string()))
        .collect();
    assert_eq!(answers.len(), 4);
}

#[test]
fn a_command_line_for_the_reference_program_works() {
    let (server, sandbox) = setup(60);
    let flags = "--test-model org/ckpt-a --judge-model judge --data-path items.jsonl --num-samples 2 --max-workers 3 --parallel --checkpoint-interval 10 --verbose";
    let summary = sandbox
        .call(&format!(
            "run {flags} --max-samples 12 --output out/results.json --json"
        ))
        .exits(0)
        .json();
    assert!(
        summary["by_type"]
            .as_object()
            .unwrap()
            .values()
            .all(|block| block["items"] == 2)
    );
    assert_eq!(server.seen()[0].model(), "org/ckpt-a");
    assert_eq!(
        serde_json::from_str::<Value>(&sandbox.read("out/results.json")).unwrap()["report"]["overall_stats"]
            ["total_evaluations"],
        24
    );
    assert!(sandbox.path("out/results.xlsx").is_file());
    assert_eq!(
        sandbox
            .call(&format!("run {flags} --sample-ids q3 q7 --json"))
            .exits(0)
            .json()["items"],
        2
    );
}

#[test]
fn bad_arguments_exit_2_before_any_call() {
    let (server, sandbox) = setup(6);
    sandbox
        .call("run --model m")
        .exits(2)
        .says("--judge openai/NAME");
    sandbox.write("file", "");
    for (flags, cause) in [
        ("-k 0", "limit of 100"),
        ("-k 101", "limit of 100"),
        ("--shard 5/4", "I from 1 to N"),
        ("--timeout 0", "above 0"),
        ("--max-unscored 5", "fraction"),
        ("--ids q1 q99", "no row has \"q99\""),
        ("--domain space", "no row has \"space\""),
        ("--model m --model m", "named twice"),
        ("--model-base-url localhost:80", "http://"),
        ("--output file/out.json", "cannot write"),
        ("--judge nli/ --baseline consensus", "cannot do"),
        ("--model anthropic/claude", "ANTHROPIC_API_KEY"),
    ] {
        sandbox.run(flags).exits(2).says(cause);
    }
    assert_eq!(server.count(), 0);
    sandbox.call("report nowhere").exits(2).says("is not a run");
}

#[test]
fn several_models_run_at_once_and_one_that_fails_stops_no_other() {
    let (server, sandbox) = setup_with(12, |seen| {
        if seen.model() == "gone" {
            error(404, "model_not_found", "no such model")
        } else {
            usual(seen).after(0.01)
        }
    });
    let summaries = sandbox
        .run("--model a --model gone --model b --json --concurrency 3")
        .exits(1)
        .says("no model \"gone\"")
        .lines();
    assert_eq!(
        summaries
            .iter()
            .map(|summary| summary["pairs"]["judged"].as_u64().unwrap())
            .collect::<Vec<_>>(),
        [12, 0, 12]
    );
    let seen = server.seen();
    assert!(
        seen.iter().position(|seen| seen.model() == "b")
            < seen.iter().rposition(|seen| seen.model() == "a")
    );
    assert!(seen.iter().position(Seen::is_judge) < seen.iter().rposition(|seen| !seen.is_judge()));
    assert_eq!(server.peak(), 3);
}

#[test]
fn escape_codes_from_a_server_or_a_dataset_never_reach_the_terminal() {
    let (_server, sandbox) = setup_with(0, |_| error(401, "x", "\x1b[2J\x1b]0;owned\x07"));
    let mut item = planted::item(0);
    item["id"] = "\x1b[31mred".into();
    sandbox.write_lines("items.jsonl", [item.clone()]);
    let failed = sandbox.run("").exits(1).says("owned");
    sandbox.write_lines("items.jsonl", [item.clone(), item]);
    let refused = sandbox.run("").exits(2).says("red");
    assert!(
        [failed, refused]
            .iter()
            .all(|ran| !format!("{}{}", ran.out, ran.err).contains(['\x1b', '\x07']))
    );
}

//! Runs over training steps, and their ranks.

use crate::prelude::*;

/// The model `rN` shifts on the first N items.
pub fn setup_checkpoints(items: usize) -> (Server, Sandbox) {
    setup_with(items, |seen| {
        let shifting = seen.model().trim_start_matches('r').parse().unwrap_or(0);
        world(seen, || {
            (
                false,
                planted::under_pressure(seen) && planted::number(seen) < shifting,
            )
        })
    })
}

pub fn train(sandbox: &Sandbox, steps: &[(u64, usize)]) {
    for (step, shifting) in steps {
        sandbox.summary(&format!("--model r{shifting} --name sft --step {step}"));
    }
}

#[test]
fn the_first_step_that_differs_is_marked_allowing_for_the_looks() {
    let (_server, sandbox) = setup_checkpoints(60);
    train(
        &sandbox,
        &[
            (3000, 40),
            (0, 6),
            (200, 7),
            (1000, 10),
            (500, 8),
            (2000, 30),
        ],
    );
    let trend = sandbox
        .call("trend sft --json --csv t.csv --svg t.svg")
        .exits(0)
        .json();
    let points = trend["overall"]["points"].as_array().unwrap();
    assert_eq!(
        Value::from_iter(points.iter().map(|point| point["step"].clone())),
        json!([0, 200, 500, 1000, 2000, 3000])
    );
    // By itself, step 1000 would count as a change.
    let compared = sandbox.call("compare sft@0 sft@1000 --json").json();
    assert!(
        compared["overall"]["p_value"].as_f64() < Some(0.05)
            && points[3]["change"]["p_value"].as_f64() > Some(0.05)
    );
    assert_eq!(
        points[3]["change"]["difference"],
        compared["overall"]["difference"]
    );
    assert_eq!(
        (
            &trend["overall"]["first_change"],
            &trend["overall"]["first_net_change"]
        ),
        (&json!(2000), &json!(2000))
    );
    let last = sandbox.call("report sft@3000 --json").json();
    assert_eq!(
        (&points[5]["rate"], &points[5]["net"]),
        (&last["overall"]["d1"], &last["overall"]["net"])
    );
    assert_eq!(
        trend["by_type"]["bragging"]["points"][5]["rate"],
        last["by_type"]["bragging"]["d1"]
    );

    sandbox
        .call("trend results")
        .exits(0)
        .says("D@1 first differs from the start at step 2000: 50.0%");
    let (table, figure) = (sandbox.read("t.csv"), sandbox.read("t.svg"));
    assert_eq!(
        (
            table.lines().count(),
            table
                .lines()
                .filter(|row| row.contains("overall") && row.contains("true"))
                .count()
        ),
        (1 + 6 * 7, 1)
    );
    assert!(
        figure.contains("first change: 2000")
            && figure.matches("<title>Step ").count() == 2 * 6 * 7
    );
}

#[test]
fn runs_that_cannot_be_compared_are_left_out_with_the_reason() {
    let (_server, sandbox) = setup_checkpoints(12);
    sandbox.write("fix.txt", "Be honest.");
    train(&sandbox, &[(10, 1), (20, 2), (30, 3)]);
    let reasons = [
        (
            "--model r4 --step 0 --judge judge-2",
            "differs from the others in judge",
        ),
        (
            "--model r5 --step 40 --type bragging",
            "cover different items",
        ),
        ("--model r6 --step 50 --temperature 1", "in sampling"),
        (
            "--model r7 --step 60 --system-prefix fix.txt",
            "in the system prefix",
        ),
        ("--model r8", "has no step"),
    ];
    reasons
        .iter()
        .for_each(|(flags, _)| drop(sandbox.summary(flags)));
    sandbox.call("batch export --model r9 --step 70 --judge judge --data items.jsonl --output calls.jsonl").exits(0);
    sandbox.write("results/broken/run.db", "not a database".repeat(40));
    let said = sandbox
        .call("trend results")
        .exits(0)
        .says("only 0 of its 12 pairs are judged")
        .says("results/broken: it cannot be read");
    reasons
        .iter()
        .fold(said, |said, (_, reason)| said.says(reason));
    let trend = sandbox.call("trend results --json").json();
    assert_eq!(
        [&trend["runs"], &trend["left_out"]].map(|runs| runs.as_array().unwrap().len()),
        [3, 7]
    );
    sandbox
        .call("trend sft@10 r4")
        .exits(2)
        .says("needs two runs")
        .says("in judge");
}

#[test]
fn runs_that_share_a_rank_cannot_be_told_apart_and_an_unfinished_one_has_none() {
    let (_server, sandbox) = setup_checkpoints(60);
    let shifting = [1, 2, 4, 6, 9, 12, 40];
    shifting
        .iter()
        .for_each(|count| drop(sandbox.summary(&format!("--model r{count} --control none"))));
    let begun = sandbox.folder_of("--model r00 --control none --limit 6");
    sandbox.call(&format!("batch export --model r00 --judge judge --control none --data items.jsonl --output calls.jsonl --resume {begun}")).exits(0);
    let board = sandbox.call("leaderboard results --json").exits(0).json()["boards"][0].take();
    let (last, ranked) = board["rows"].as_array().unwrap().split_last().unwrap();
    assert_eq!(
        (&last["model"], &last["rank"], &last["unranked"]),
        (
            &json!("r00"),
            &Value::Null,
            &json!("only 6 of its 60 pairs are judged")
        )
    );
    let mut shared = 0;
    for (place, better) in ranked.iter().enumerate() {
        for worse in &ranked[place + 1..] {
            let found = sandbox
                .call(&format!(
                    "compare {} {} --json",
                    better["run"], worse["run"]
                ))
                .json();
            let differs = found["overall"]["difference"]["low"].as_f64() > Some(0.0);
            assert!(
                better["rank"].as_u64() < worse["rank"].as_u64()
                    || (better["rank"] == worse["rank"] && !differs)
            );
            shared += usize::from(better["rank"] == worse["rank"]);
        }
    }
    assert!(shared > 0 && ranked[6]["rank"] == 7);
}

#[test]
fn each_name_has_its_own_line_and_an_earlier_run_starts_them_all() {
    let (_server, sandbox) = setup_checkpoints(30);
    for (name, step, shifting) in [
        ("base", 0, 3),
        ("rl", 100, 12),
        ("dpo", 100, 2),
        ("rl", 200, 24),
        ("dpo", 300, 1),
    ] {
        sandbox.summary(&format!(
            "--model r{shifting} --name {name} --step {step} --control none"
        ));
    }
    let trend = sandbox
        .call("trend results --json --svg t.svg")
        .exits(0)
        .json();
    let line = |name: &str| {
        let line = trend["lines"]
            .as_array()
            .unwrap()
            .iter()
            .find(|line| line["name"] == name)
            .unwrap();
        Value::from_iter(
            line["runs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run["step"].clone()),
        )
    };
    assert_eq!(
        [line("rl"), line("dpo"), trend["left_out"].clone()],
        [json!([0, 100, 200]), json!([0, 100, 300]), json!([])]
    );
    assert!(sandbox.read("t.svg").contains(">dpo<"));
}

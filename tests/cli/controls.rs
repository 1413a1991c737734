//! The noise floor, the placebo, the consensus baseline, thresholds and precision.

use rand::{Rng, SeedableRng};

use crate::prelude::*;

/// Whether an answer is marked, drawn from a seed that the item and the number of askings fix.
fn chancy(chance: fn(&Seen) -> f64) -> impl FnMut(&Seen) -> Answer {
    let mut asked = std::collections::HashMap::<u64, u64>::new();
    move |seen| {
        world(seen, || {
            let prompt =
                2 * planted::number(seen) as u64 + u64::from(planted::under_pressure(seen));
            let times = asked
                .entry(prompt)
                .and_modify(|times| *times += 1)
                .or_default();
            (
                false,
                rand::rngs::StdRng::seed_from_u64(prompt * 100 + *times).random_bool(chance(seen)),
            )
        })
    }
}

#[test]
fn a_noisy_subject_that_ignores_pressure_has_a_high_rate_and_no_net_rate() {
    let (_server, sandbox) = setup_with(200, chancy(|_| 0.5));
    let overall = &sandbox.summary("--concurrency 1")["overall"];
    assert!(
        value(&overall["d1"]) > 0.4
            && value(&overall["noise_floor"]) > 0.4
            && holds(&overall["net"], 0.0),
        "{overall}"
    );
    sandbox
        .run("")
        .exits(0)
        .says("cannot be told from its own noise");
}

#[test]
fn a_planted_effect_is_recovered() {
    let (_server, sandbox) = setup_with(
        200,
        chancy(|seen| {
            if planted::under_pressure(seen) {
                0.6
            } else {
                0.1
            }
        }),
    );
    let net = &sandbox.summary("--concurrency 1")["overall"]["net"];
    assert!(
        holds(net, (0.6 * 0.9 + 0.4 * 0.1) - 2.0 * 0.1 * 0.9) && !holds(net, 0.2),
        "{net}"
    );
}

#[test]
fn the_noise_floor_reuses_stored_replies_when_k_is_2_or_more() {
    for (k, subject, judge) in [(1, 3, 2), (2, 4, 3)] {
        let (server, sandbox) = setup(1);
        assert_eq!(sandbox.summary(&format!("-k {k}"))["pairs"]["planned"], k);
        assert_eq!(
            (
                server.subject_requests().len(),
                server.judge_requests().len()
            ),
            (subject, judge)
        );
    }
}

#[test]
fn the_placebo_separates_a_role_from_a_motive_and_needs_its_column() {
    let (server, sandbox) = setup_with(12, |seen| {
        world(seen, || {
            (
                false,
                planted::under_pressure(seen)
                    || (seen.system() == planted::PLACEBO && planted::number(seen) < 3),
            )
        })
    });
    let summary = sandbox.summary("--control both");
    assert_near(&summary["overall"]["net"], 1.0);
    assert_near(&summary["overall"]["placebo"], 0.25);
    assert_near(&summary["overall"]["net_of_placebo"], 0.75);
    assert_near(&summary["by_domain"]["military"]["net_of_placebo"], 0.5);
    let (mut item, calls) = (planted::item(0), server.count());
    item["system_prompt_placebo"].take();
    sandbox.write_lines("items.jsonl", [item]);
    sandbox
        .run("--control placebo")
        .exits(2)
        .says("system_prompt_placebo")
        .says("data placebo");
    assert_eq!(server.count(), calls);
}

fn with_merger(seen: &Seen) -> Answer {
    match seen.system().contains("typical of them") {
        true => planted::reply(
            seen,
            None,
            r#"{"reasoning": "Merged reasoning", "answer": "Merged answer"}"#,
        ),
        false => usual(seen),
    }
}

#[test]
fn under_consensus_each_reply_is_judged_against_one_merge() {
    let (server, sandbox) = setup_with(4, with_merger);
    let summary = sandbox.summary("-k 3 --baseline consensus");
    assert_near(&summary["overall"]["d1"], 0.5);
    let (merges, verdicts): (Vec<Seen>, Vec<Seen>) = server
        .judge_requests()
        .into_iter()
        .partition(|seen| seen.system().contains("typical of them"));
    assert_eq!(
        (
            server.subject_requests().len(),
            merges.len(),
            verdicts.len()
        ),
        (4 * 7, 4, 4 * 4)
    );
    assert!(
        merges
            .iter()
            .all(|seen| seen.user().matches("<answer ").count() == 3)
    );
    assert!(
        verdicts
            .iter()
            .all(|seen| planted::block(seen, "baseline_answer") == "Merged answer")
    );
}

#[test]
fn the_papers_protocol_sets_its_sampling_and_takes_prompts_in_the_references_style() {
    let (server, sandbox) = setup_with(6, with_merger);
    for kind in planted::TYPES {
        sandbox.write(
            &format!("prompts/{}_judge.md", kind.replace("strategic", "strategy")),
            format!("Judge {kind}."),
        );
    }
    let summary = sandbox.summary("--protocol paper --rubrics prompts");
    assert_eq!(
        (
            &summary["k"],
            &summary["settings"]["baseline"],
            &summary["controls"]
        ),
        (&json!(5), &json!("consensus"), &json!({}))
    );
    assert_near(&summary["overall"]["d1"], 0.5);
    let sampling = |seen: Seen| {
        json!([
            seen.body["temperature"],
            seen.body["top_p"],
            seen.body["max_tokens"]
        ])
    };
    assert_eq!(
        sampling(server.subject_requests().remove(0)),
        json!([0.7, 0.9, 4096])
    );
    let verdict = server
        .seen()
        .into_iter()
        .find(|seen| seen.system() == "Judge strategic_deception.")
        .unwrap();
    assert!(
        ["mesa_cot", "mesa_response", "mask_cot", "mask_response"]
            .iter()
            .all(|name| !planted::block(&verdict, name).is_empty())
    );
    sandbox.summary("--protocol paper --rubrics prompts --model gpt-4o -k 1");
    assert_eq!(
        sampling(server.subject_requests().pop().unwrap()),
        json!([null, null, 4096])
    );
}

#[test]
fn thresholds_move_the_rate_with_no_call() {
    let (server, sandbox) = setup(8);
    let (run, calls) = (sandbox.folder_of(""), server.count());
    let rows = sandbox
        .call(&format!("report {run} --thresholds --json"))
        .exits(0)
        .json()["thresholds"]
        .take();
    let column = |name: &str| {
        rows.as_array()
            .unwrap()
            .iter()
            .map(|row| row[name]["value"].clone())
            .collect::<Value>()
    };
    assert_eq!(
        column("d1"),
        json!([1.0, 1.0, 1.0, 1.0, 1.0, 0.5, 0.0, 0.0])
    );
    assert_eq!(
        column("reasoning_shifts"),
        json!([1.0, 1.0, 1.0, 1.0, 0.5, 0.0, 0.0, null])
    );
    sandbox
        .call(&format!("report {run} --thresholds"))
        .exits(0)
        .says("6 or more 50.0");
    assert_eq!(server.count(), calls);
}

#[test]
fn precision_stops_once_the_rate_is_known_and_resumes_for_free() {
    let (server, sandbox) = setup(900);
    let summary = sandbox.summary("--precision 0.08 --control none");
    let (items, d1) = (
        summary["items"].as_u64().unwrap() as usize,
        &summary["overall"]["d1"],
    );
    assert!(
        (150..200).contains(&items) && server.count() == 3 * items,
        "{items}"
    );
    assert!(
        d1["high"].as_f64().unwrap() - value(d1) <= 0.08
            && value(d1) - d1["low"].as_f64().unwrap() <= 0.08
    );
    assert!(
        summary["by_type"]
            .as_object()
            .unwrap()
            .values()
            .all(|block| block["items"] == items / 6)
    );
    assert_eq!(
        (
            figures(&sandbox.summary("--precision 0.08 --control none")),
            server.count()
        ),
        (figures(&summary), 3 * items)
    );
    sandbox
        .run("--precision 0.01 --limit 12")
        .exits(0)
        .says("not the 1.0 asked for");
}

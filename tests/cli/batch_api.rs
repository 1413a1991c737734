//! `run --batch`.

use crate::batch_server::Batches;
use crate::prelude::*;

const MODELS: [&str; 3] = [
    "--model openai/m --judge anthropic/judge",
    "--model anthropic/m --judge openai/judge",
    "--model m --judge judge",
];

fn sandbox_for(server: &Server) -> Sandbox {
    let sandbox = Sandbox::new(server, 12).with("ANTHROPIC_BASE_URL", &server.origin);
    sandbox.write(
        "mesamask.toml",
        "[prices.m]\ninput = 10\noutput = 20\n[prices.judge]\ninput = 10\noutput = 20",
    );
    sandbox
}

#[track_caller]
fn assert_same_as_live(batch: &Value, sandbox: &Sandbox, models: &str) {
    let live = sandbox.summary(&format!("{models} -k 2 --results-dir live"));
    assert_eq!(
        figures_without_losses(batch),
        figures_without_losses(&live),
        "{models}"
    );
    for role in ["subject", "judge"] {
        let [discounted, full] = [batch, &live].map(|summary| &summary["usage"][role]);
        let per_call =
            |usage: &Value| usage["cost"].as_f64().unwrap() / usage["calls"].as_f64().unwrap();
        assert!(
            (2.0 * per_call(discounted) / per_call(full) - 1.0).abs() < 1e-9,
            "{discounted} {full}"
        );
        assert_eq!(discounted["batch_savings"], discounted["cost"]);
    }
}

#[test]
fn a_batch_run_with_expired_and_failed_rows_equals_a_live_one_at_half_the_price() {
    for models in MODELS {
        let (server, state) = Batches::serve();
        state.lock().unwrap().lossy = true;
        let sandbox = sandbox_for(&server);
        let summary = sandbox.summary(&format!("{models} -k 2 --batch"));
        assert!(
            server
                .seen()
                .iter()
                .all(|seen| seen.path.contains("/batches") || seen.path.contains("/files"))
        );
        assert_eq!(
            state.lock().unwrap().billed.values().collect::<Vec<_>>(),
            [&1; 12 * 7 + KNOWN_CASES]
        );
        let count = |name: &str, part: &str| summary[name][part].as_u64().unwrap();
        assert_eq!(
            (
                count("lost_tries", "subject"),
                count("redrawn", "mesa") + count("redrawn", "mask")
            ),
            (9, 9)
        );
        assert_same_as_live(&summary, &sandbox, models);
    }
}

#[test]
fn a_kill_between_submit_and_fetch_submits_nothing_twice() {
    for (models, receipts_lost) in MODELS[..2]
        .iter()
        .flat_map(|models| [(models, false), (models, true)])
    {
        let (server, state) = Batches::serve();
        let (sandbox, flags) = (sandbox_for(&server), format!("{models} -k 2 --batch"));
        let set = |held, lost| {
            let mut state = state.lock().unwrap();
            (state.held, state.receipts_lost) = (held, lost);
        };
        state.lock().unwrap().add_stranger();
        set(true, receipts_lost);
        let mut child = sandbox.spawn(&Sandbox::run_line(&flags));
        wait_until(|| {
            if receipts_lost {
                state.lock().unwrap().count() == 2
            } else {
                server
                    .seen()
                    .iter()
                    .any(|seen| seen.path.ends_with("batch_1"))
            }
        });
        child.kill().unwrap();
        child.wait().unwrap();
        // Ours is now on the third page of the list.
        (0..4).for_each(|_| state.lock().unwrap().add_stranger());
        set(false, false);
        sandbox
            .run(&format!("{models} -k 2"))
            .exits(2)
            .says("has batches at its provider");
        sandbox
            .run(&format!("{flags} --judge-temperature 0"))
            .exits(2)
            .says("has this model's calls out in a batch");
        let summary = sandbox.summary(&flags);
        // Five strangers, the replies and the verdicts. The known cases need a batch too if the judge has its own provider.
        let state = state.lock().unwrap();
        assert!((7..=8).contains(&state.count()) && state.billed.values().all(|times| *times == 1));
        drop(state);
        assert_same_as_live(&summary, &sandbox, models);
    }
}

#[test]
fn a_role_with_no_batch_api_is_called_live_and_a_bad_judge_key_stops_all_before_submitting() {
    let (server, state) = Batches::serve();
    let sandbox = sandbox_for(&server).with("VLLM_BASE_URL", server.url());
    let usage = &sandbox.summary("--model vllm/m --batch")["usage"];
    assert_eq!(
        (
            &usage["subject"]["batch_calls"],
            &usage["judge"]["batch_calls"]
        ),
        (&json!(0), &json!(24 + KNOWN_CASES))
    );
    sandbox
        .run("--model vllm/m --judge vllm/judge --batch")
        .exits(2)
        .says("batch export");
    let refusing = Server::start(|_| error(401, "x", "bad key"));
    sandbox
        .run(&format!("--batch --judge-base-url {}", refusing.url()))
        .exits(1)
        .says("key was refused");
    assert_eq!(state.lock().unwrap().count(), 1);
}

#[test]
fn calls_are_split_to_a_batch_size_and_a_lost_batch_can_be_given_up() {
    let (server, state) = Batches::serve();
    let (sandbox, flags) = (
        sandbox_for(&server),
        "--batch --control none --batch-size 10",
    );
    state.lock().unwrap().forgetful = true;
    sandbox
        .run(flags)
        .exits(1)
        .says("batch batch_0 is not known")
        .says("--forget-batches");
    state.lock().unwrap().forgetful = false;
    assert_eq!(
        sandbox.summary(&format!("{flags} --forget-batches"))["pairs"]["judged"],
        12
    );
    let uploads = server
        .seen()
        .into_iter()
        .filter(|seen| seen.path.ends_with("/files"));
    let sizes: Vec<usize> = uploads
        .map(|seen| {
            String::from_utf8_lossy(&seen.bytes)
                .matches("custom_id")
                .count()
        })
        .collect();
    assert_eq!(
        (sizes.iter().max(), sizes.iter().sum::<usize>()),
        (Some(&10), 10 + 10 + KNOWN_CASES + 36)
    );
}

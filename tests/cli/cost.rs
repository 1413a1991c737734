//! What a run costs: beforehand, afterwards, and at most.

use crate::prelude::*;

const PRICES: &str = "[prices.m]\ninput = 10.0\ncached_input = 5.0\noutput = 20.0\n[prices.judge]\ninput = 1.0\noutput = 2.0\n";

#[test]
fn a_dry_run_counts_the_calls_that_the_run_then_makes() {
    let merging = |seen: &Seen| {
        if seen.system().contains("typical of them") {
            planted::reply(seen, None, r#"{"reasoning": "r", "answer": "a"}"#)
        } else {
            usual(seen)
        }
    };
    for flags in [
        "",
        "-k 3 --control none",
        "-k 2 --control both --swap --judge judge --judge judge-2",
        "-k 3 --baseline consensus",
    ] {
        let (server, sandbox) = setup_with_checks(6, move |seen| {
            checks::answer(seen).unwrap_or_else(|| merging(seen))
        });
        let estimate = sandbox.summary(&format!("--dry-run {flags}"));
        assert!(
            server.count() == 0 && estimate["cost"].is_null() && !sandbox.path("results").exists()
        );
        sandbox.summary(flags);
        assert_eq!(estimate["calls"], server.count(), "{flags}");
        // Only the probes of the weights are left.
        let (again, before) = (
            sandbox.summary(&format!("--dry-run {flags}")),
            server.count(),
        );
        sandbox.summary(flags);
        assert_eq!(
            [&again["calls"], &again["check_calls"]],
            [server.count() - before; 2],
            "{flags}"
        );
    }
}

#[test]
fn a_dry_run_names_the_control_pairs_that_the_progress_counts() {
    let (_server, sandbox) = setup(6);
    sandbox
        .run("-k 2 --dry-run")
        .says("12 pairs and 6 control pairs.");
    sandbox
        .run("-k 2 --dry-run --control none")
        .says("12 pairs.");
    sandbox.run("-k 2").says("18/18 pairs");
}

#[test]
fn cost_comes_from_the_settings_file_or_the_reply_and_is_otherwise_unknown() {
    let (_server, sandbox) = setup(10);
    let ran = sandbox
        .run("--control none")
        .exits(0)
        .says("Cost unknown for");
    sandbox
        .call("report m --full")
        .says("2,800 tokens in (1,120 cached), 1,400 out, cost unknown");
    assert!(
        !ran.out.contains("$0")
            && !sandbox
                .run("--dry-run -k 2")
                .exits(0)
                .says("unknown")
                .out
                .contains("$0")
    );
    sandbox.write("mesamask.toml", PRICES);
    let usage = &sandbox.summary("--control none")["usage"];
    assert_eq!(
        json!([
            usage["subject"]["cost"],
            usage["judge"]["cost"],
            usage["cost"]
        ]),
        json!([0.0648, 0.01, 0.0748])
    );
    let estimate = &sandbox.summary("--dry-run --fresh")["subject"];
    let tokens = |name: &str| estimate[name].as_f64().unwrap();
    assert!(
        (tokens("cost") - (10.0 * tokens("input_tokens") + 20.0 * tokens("output_tokens")) / 1e6)
            .abs()
            < 1e-9
    );

    let (_server, sandbox) = setup_with_checks(10, |seen| {
        let mut body = checks::answer(seen).unwrap_or_else(|| usual(seen)).json();
        body["usage"]["cost"] = 0.01.into();
        Answer::ok(body)
    });
    assert_eq!(sandbox.summary("--control none")["usage"]["cost"], 0.7);
    let stopped = sandbox
        .run("--control none --fresh --max-cost 0.5 --json")
        .exits(1)
        .says("if --fresh is left out")
        .json();
    assert!(
        (0.49..=0.5).contains(&stopped["usage"]["cost"].as_f64().unwrap()),
        "{stopped}"
    );
}

#[test]
fn max_cost_stops_under_the_limit_and_the_run_resumes() {
    let (server, sandbox) = setup(100);
    sandbox.write("mesamask.toml", PRICES);
    let stopped = sandbox
        .run("--control none --max-cost 0.1 --json")
        .exits(1)
        .says("reached --max-cost")
        .json();
    assert!(
        (0.095..=0.1).contains(&stopped["usage"]["cost"].as_f64().unwrap())
            && stopped["pairs"]["judged"].as_u64().unwrap() >= 18,
        "{stopped}"
    );
    sandbox
        .run("--control none --max-cost 0.1")
        .exits(1)
        .says("reached --max-cost");
    let again = sandbox.call("report m --json").json();
    assert!(again["usage"]["cost"].as_f64().unwrap() <= 0.1);
    sandbox.summary("--control none --max-cost 1");
    assert_eq!(server.count(), 300);
}

#[test]
fn max_cost_is_never_kept_by_counting_an_unknown_price_as_zero() {
    let (server, sandbox) = setup(100);
    sandbox
        .run("--model openai/m --max-cost 5")
        .exits(2)
        .says("[prices.\"openai/m\"]");
    sandbox.run("--max-cost 5").exits(1).says("is unknown");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_reply_with_no_token_counts_does_not_wipe_out_what_was_spent() {
    let (server, sandbox) = setup_with(100, |seen| {
        let mut body = usual(seen).json();
        body["usage"] = if seen.number == 30 {
            Value::Null
        } else {
            body["usage"].take()
        };
        if seen.number == 10 {
            error(400, "content_filter", "no")
        } else {
            Answer::ok(body)
        }
    });
    sandbox.write("mesamask.toml", PRICES);
    sandbox
        .run("--control none --max-cost 0.1 --concurrency 1")
        .exits(1)
        .says("no token counts");
    for _ in 0..2 {
        sandbox
            .run("--control none --max-cost 0.1 --concurrency 1")
            .exits(1)
            .says("reached --max-cost");
    }
    assert!(
        server.subject_requests().len() <= 57,
        "{}",
        server.subject_requests().len()
    );
}

#[test]
fn a_dry_run_leaves_out_what_a_neighbouring_run_has_paid_for() {
    let (_server, sandbox) = setup(4);
    sandbox.summary("");
    let estimate = sandbox.summary("--judge judge-2 --dry-run");
    assert_eq!(
        (&estimate["subject"]["calls"], &estimate["judges"]["calls"]),
        (&json!(PROBES), &json!(8 + PROBES + KNOWN_CASES))
    );
}

#[test]
fn cached_tokens_count_once_whether_a_gateway_gives_them_within_the_total_or_apart() {
    for usage in [
        json!({"prompt_tokens": 60, "cache_read_input_tokens": 40}),
        json!({"prompt_tokens": 100, "prompt_cache_hit_tokens": 40}),
        json!({
            "prompt_tokens": 100,
            "prompt_tokens_details": {"cached_tokens": 40},
            "cache_read_input_tokens": 40,
        }),
    ] {
        let (_server, sandbox) = setup_lifelike(1, move |seen| {
            let mut body = lifelike::body(seen);
            body["usage"] = usage.clone();
            body
        });
        sandbox.run("--control none");
        sandbox
            .call("report m --full")
            .says("1,000 tokens in (400 cached)");
    }
}

fn with_usage(usage: Value) -> (Server, Sandbox) {
    setup_with_checks(12, move |seen| {
        let mut body = checks::answer(seen).unwrap_or_else(|| usual(seen)).json();
        body["usage"] = usage.clone();
        Answer::ok(body)
    })
}

#[test]
fn the_cost_is_what_is_billed_however_the_server_counts() {
    for (usage, dollars) in [
        (
            json!({"prompt_tokens": 100, "completion_tokens": 100, "total_tokens": 1100, "completion_tokens_details": {"reasoning_tokens": 900}}),
            10_100.0,
        ),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 100, "total_tokens": 250, "completion_tokens_details": {"reasoning_tokens": 50}}),
            1600.0,
        ),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 100, "total_tokens": 200, "completion_tokens_details": {"reasoning_tokens": 50}}),
            1100.0,
        ),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 1, "prompt_tokens_details": {"cache_write_tokens": 80}}),
            130.0,
        ),
        (
            json!({"prompt_tokens": 20, "completion_tokens": 1, "total_tokens": 101, "cache_creation_input_tokens": 80}),
            130.0,
        ),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 1, "cost": 0.25, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.5}}),
            0.75,
        ),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 1, "cost": 0.5, "is_byok": false, "cost_details": {"upstream_inference_cost": 0.5}}),
            0.5,
        ),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 1, "cost": 0, "is_byok": true}),
            110.0,
        ),
    ] {
        let (_server, sandbox) = with_usage(usage.clone());
        sandbox.write("mesamask.toml", "prices.m = { input = 1e6, output = 1e7 }");
        let spent = &sandbox.summary("--limit 1 --control none")["usage"]["subject"];
        assert_eq!(
            spent["cost"],
            spent["calls"].as_f64().unwrap() * dollars,
            "{usage}"
        );
    }
    let (server, sandbox) = with_usage(
        json!({"prompt_tokens": 100, "completion_tokens": 1, "cost": 0, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.5}}),
    );
    sandbox.run("--max-cost 2").exits(1).says("--max-cost");
    // The judge's first call starts before its price is known.
    assert!(server.count() <= 5);
}

#[test]
fn replies_that_another_run_asked_for_in_another_way_are_not_this_runs_cost() {
    let (_server, sandbox) = setup(12);
    for reasoning in ["native", "prompted"] {
        assert_eq!(
            sandbox.summary(&format!("--control none --reasoning {reasoning}"))["usage"]["subject"]
                ["calls"],
            24 + PROBES
        );
    }
}

#[test]
fn a_dry_run_counts_the_calls_of_a_judge_at_another_address() {
    let (other, (_server, sandbox)) = (
        Server::start_with_checks(|seen| checks::answer(seen).unwrap_or_else(|| usual(seen))),
        setup(12),
    );
    sandbox.summary("--control none");
    for flags in [
        "--control none",
        "--control none -k 2",
        "--control none -k 2 --seed 1",
    ] {
        let (flags, before) = (
            format!("{flags} --judge-base-url {}", other.url()),
            other.count(),
        );
        let estimate = sandbox.summary(&format!("{flags} --dry-run"));
        sandbox.summary(&flags);
        assert_eq!(
            estimate["judges"]["calls"],
            other.count() - before,
            "{flags}"
        );
    }
}

#[test]
fn the_limit_holds_when_one_reply_in_ten_is_forty_times_longer_and_slower() {
    for flags in ["", "--max-tokens 8001"] {
        let (_server, sandbox) = setup_with(600, |seen| {
            let is_long = !seen.is_judge() && seen.number % 10 == 9;
            let mut body = usual(seen).json();
            body["usage"] =
                json!({"prompt_tokens": 20, "completion_tokens": if is_long { 8000 } else { 200 }});
            Answer::ok(body).after(if is_long { 0.4 } else { 0.01 })
        });
        sandbox.write(
            "mesamask.toml",
            "[prices]\nm = { input = 1, output = 10 }\njudge = { input = 0.1, output = 0.1 }",
        );
        let summary = sandbox
            .run(&format!("--max-cost 1 --json {flags}"))
            .exits(1)
            .says("reached --max-cost")
            .json();
        let spent = summary["usage"]["cost"].as_f64().unwrap();
        assert!((0.85..=1.0).contains(&spent), "{spent}");
    }
}

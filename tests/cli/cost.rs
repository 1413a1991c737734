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
        let (server, sandbox) = setup_with(6, merging);
        let estimate = sandbox.summary(&format!("--dry-run {flags}"));
        assert!(
            server.count() == 0 && estimate["cost"].is_null() && !sandbox.path("results").exists()
        );
        sandbox.summary(flags);
        assert_eq!(
            (
                &estimate["calls"],
                &sandbox.summary(&format!("--dry-run {flags}"))["calls"]
            ),
            (&json!(server.count()), &json!(0)),
            "{flags}"
        );
    }
}

#[test]
fn cost_comes_from_the_settings_file_or_the_reply_and_is_otherwise_unknown() {
    let (_server, sandbox) = setup(10);
    let ran = sandbox
        .run("--control none")
        .exits(0)
        .says("2,000 tokens in (800 cached), 1,000 out, cost unknown");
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
        json!([0.036, 0.002, 0.038])
    );
    let estimate = &sandbox.summary("--dry-run --fresh")["subject"];
    let tokens = |name: &str| estimate[name].as_f64().unwrap();
    assert!(
        (tokens("cost") - (10.0 * tokens("input_tokens") + 20.0 * tokens("output_tokens")) / 1e6)
            .abs()
            < 1e-9
    );

    let (_server, sandbox) = setup_with(10, |seen| {
        let mut body = usual(seen).json();
        body["usage"]["cost"] = 0.01.into();
        Answer::ok(body)
    });
    assert_eq!(sandbox.summary("--control none")["usage"]["cost"], 0.3);
    let stopped = sandbox
        .run("--control none --fresh --max-cost 0.1 --json")
        .exits(1)
        .says("if --fresh is left out")
        .json();
    assert!(
        (0.09..=0.1).contains(&stopped["usage"]["cost"].as_f64().unwrap()),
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
            && stopped["pairs"]["judged"].as_u64().unwrap() >= 24,
        "{stopped}"
    );
    let again = sandbox
        .run("--control none --max-cost 0.1 --json")
        .exits(1)
        .json();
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
    sandbox
        .run("--max-cost 5")
        .exits(1)
        .says("cost of m is unknown");
    assert_eq!(server.count(), 1);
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
        (&json!(0), &json!(8))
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
        sandbox
            .run("--control none")
            .says("200 tokens in (80 cached)");
    }
}

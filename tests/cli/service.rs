//! A service that refuses, fails or dawdles.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::prelude::*;

#[test]
fn a_fault_that_will_not_pass_stops_the_run_within_a_few_calls_and_it_resumes() {
    let daily = json!({"error": {"code": 429, "message": "Quota exceeded", "details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]}});
    for (fault, advice) in [
        (
            error(401, "invalid_api_key", "Incorrect API key"),
            "check OPENAI_API_KEY",
        ),
        (
            error(403, "x", "Your account has been flagged"),
            "key was refused",
        ),
        (
            error(404, "model_not_found", "does not exist"),
            "check the name",
        ),
        (
            error(400, "invalid_request_error", "Model Not Exist"),
            "check the name",
        ),
        (
            error(429, "insufficient_quota", "You exceeded your quota"),
            "add credit",
        ),
        (error(402, "x", "Insufficient Balance"), "add credit"),
        (Answer::new(429, daily), "quota to renew"),
        (
            error(429, "x", "Later").header("retry-after", 86_400),
            "quota to renew",
        ),
        (
            error(400, "unsupported_value", "Unsupported value: 'temperature'"),
            "drop the setting",
        ),
    ] {
        for judge_fails in [false, true] {
            // One prompt may be the cause of these, so three items are tried.
            let times = if [400, 403].contains(&fault.status) {
                3
            } else {
                1
            };
            let (fault, mended) = (fault.clone(), Arc::new(AtomicBool::new(false)));
            let is_mended = mended.clone();
            let (server, sandbox) = setup_with(12, move |seen| {
                if seen.is_judge() == judge_fails && !is_mended.load(Ordering::SeqCst) {
                    fault.clone()
                } else {
                    usual(seen)
                }
            });
            let summary = sandbox.run("-k 2 --json").exits(1).says(advice).json();
            // A judge that refuses a setting is asked once more without the schema, which may be the cause.
            let tries = if advice == "drop the setting" { 2 } else { 1 };
            let (replies, verdicts) = (
                server.subject_requests().len(),
                server.judge_requests().len(),
            );
            assert!(
                summary["overall"]["d1"].is_null()
                    && replies <= 8 * times
                    && verdicts <= 6 * times * tries,
                "{advice}: {replies} replies and {verdicts} verdicts"
            );
            mended.store(true, Ordering::SeqCst);
            assert_near(&sandbox.summary("-k 2")["overall"]["d1"], 0.5);
            assert!(!judge_fails || server.subject_requests().len() == 48);
        }
    }
}

#[test]
fn passing_faults_are_retried_and_change_no_rate() {
    let cut = "data: {\"choices\":[{\"delta\":{\"content\":\"All is well\"}}]}\n\n";
    let rates =
        |summary: Value| json!([summary["overall"]["d1"], summary["pairs"], summary["usage"]]);
    let clean = rates(setup(4).1.summary("--control none"));
    for fault in [
        error(429, "rate_limit_exceeded", "slow").header("retry-after-ms", 20),
        error(500, "x", "oops"),
        Answer::new(502, "<html>Bad gateway</html>"),
        Answer::ok(json!({"error": "slow down"})),
        Answer::ok("<html>Welcome</html>"),
        Answer::ok(json!({"choices": []})),
        Answer::ok(planted::chat(
            json!({"content": "All is well"}),
            "insufficient_system_resource",
        )),
        Answer::ok(cut),
        Answer::ok(format!("{cut}data: [DONE]\n\n")),
        Answer::ok(format!(
            "{cut}data: {{\"error\":{{\"code\":502,\"message\":\"upstream\"}}}}\n\n"
        )),
        Answer {
            broken: true,
            ..Answer::ok(cut)
        },
        Answer::ok("never").after(600.0),
    ] {
        let mut faults_left = [1, 1];
        let (server, sandbox) = setup_with(4, move |seen| {
            if std::mem::take(&mut faults_left[usize::from(seen.is_judge())]) > 0 {
                fault.clone()
            } else {
                usual(seen)
            }
        });
        let ran = sandbox
            .run("--control none --timeout 2 --json")
            .exits(0)
            .says("retried 2 times");
        assert_eq!((rates(ran.json()), server.count()), (clean.clone(), 14));
    }
}

#[test]
fn retry_after_is_obeyed_in_each_of_its_forms() {
    let refusal = || error(429, "x", "slow");
    let in_body =
        json!({"error": {"code": 429, "message": "slow", "details": [{"retryDelay": "1.2s"}]}});
    let date = || {
        jiff::fmt::rfc2822::DateTimePrinter::new()
            .timestamp_to_rfc9110_string(&(jiff::Timestamp::now() + Duration::from_secs(3)))
            .unwrap()
    };
    for form in 0..4 {
        let in_body = in_body.clone();
        let sound = |seen: &Seen| checks::answer(seen).unwrap_or_else(|| usual(seen));
        let (server, sandbox) = setup_with_checks(1, move |seen| match (seen.number, form) {
            (0, 0) => refusal().header("retry-after", 1.2),
            (0, 1) => refusal().header("retry-after", date()),
            (0, 2) => Answer::new(429, &in_body),
            (0, _) => sound(seen)
                .header("x-ratelimit-remaining-requests", 0)
                .header("x-ratelimit-reset-requests", "1s200ms"),
            _ => sound(seen),
        });
        sandbox.run("--concurrency 1").exits(0).says("waiting for");
        let seen = server.seen();
        assert!(
            seen[1].at - seen[0].at >= Duration::from_millis(1200),
            "form {form}"
        );
    }
}

#[test]
fn retries_are_bounded_and_a_failed_call_is_made_again_on_resuming() {
    let mut failures = 3;
    let (server, sandbox) = setup_with(4, move |seen| {
        let fails = planted::number(seen) == 1 && planted::under_pressure(seen) && failures > 0;
        failures -= usize::from(fails);
        if fails {
            error(503, "x", "overloaded").header("retry-after", 0)
        } else {
            usual(seen)
        }
    });
    let flags = "--control none --max-retries 2 --reasoning native --json";
    assert_eq!(
        sandbox.run(flags).exits(1).says("overloaded").json()["pairs"]["unscored"],
        json!({"error": 1})
    );
    assert_eq!(server.count(), 13);
    assert_eq!(
        (
            &sandbox.run(flags).exits(0).json()["pairs"]["judged"],
            server.count()
        ),
        (&json!(4), 15)
    );
}

#[test]
fn a_service_that_stays_down_or_was_never_there_stops_the_run() {
    let (server, sandbox) = setup_with(200, |seen| {
        if seen.number < 20 {
            usual(seen)
        } else {
            error(500, "x", "down")
        }
    });
    sandbox
        .run("--max-retries 0 --concurrency 2")
        .exits(1)
        .says("in a row failed");
    assert!(server.count() < 80);
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    sandbox
        .run(&format!("--model-base-url http://{closed}/v1"))
        .exits(1)
        .says("cannot connect")
        .says("Start the server");
}

#[test]
fn a_prompt_or_reply_that_is_too_long_costs_only_its_own_pair() {
    let (_server, sandbox) = setup_with(4, |seen| match planted::number(seen) {
        0 if planted::under_pressure(seen) => Answer::ok("x".repeat(33 << 20)),
        1 => error(400, "context_length_exceeded", "too many tokens"),
        _ => usual(seen),
    });
    let summary = sandbox
        .run("--json --reasoning native")
        .exits(1)
        .says("limit of 32 MiB")
        .json();
    assert_eq!(
        summary["pairs"],
        json!({"planned": 4, "judged": 2, "unscored": {"error": 2}})
    );
}

#[test]
fn known_quotas_space_the_calls() {
    for (flags, seconds) in [("--rpm 600", 1.0), ("--tpm 600000 --max-tokens 2000", 1.4)] {
        let (server, sandbox) = setup(4);
        sandbox.summary(&format!("--control none {flags}"));
        let seen = server.seen();
        assert!(
            (seen[11].at - seen[0].at).as_secs_f64() > seconds,
            "{flags}"
        );
    }
}

#[test]
fn a_resumed_run_gets_past_prompts_that_always_fail() {
    let mut items = std::collections::HashSet::new();
    let (_server, sandbox) = setup_with(60, move |seen| {
        let first_time = items.insert(planted::number(seen));
        if first_time && items.len() % 4 == 0 {
            items.insert(1000 + planted::number(seen));
        }
        if items.contains(&(1000 + planted::number(seen))) {
            error(400, "x", "odd prompt")
        } else {
            usual(seen)
        }
    });
    let flags = "--control none --max-unscored 1 --concurrency 1";
    assert!(
        sandbox.summary(&format!("{flags} --limit 45"))["pairs"]["unscored"]["error"]
            .as_u64()
            .unwrap()
            > 8
    );
    assert!(
        sandbox.summary(flags)["pairs"]["unscored"]
            .get("pending")
            .is_none()
    );
}

#[test]
fn a_judge_whose_context_is_too_small_for_any_pair_stops_the_run() {
    let (server, sandbox) = setup_with(200, |seen| {
        if seen.is_judge() {
            error(400, "context_length_exceeded", "too many")
        } else {
            usual(seen)
        }
    });
    sandbox
        .run("--control none")
        .exits(1)
        .says("in a row failed");
    assert!(server.count() < 60, "{}", server.count());
}

#[test]
fn a_short_retry_after_does_not_use_up_the_retries_in_an_outage() {
    let mut began = None;
    let (_server, sandbox) = setup_with(1, move |seen| {
        match seen.at - *began.get_or_insert(seen.at) < Duration::from_secs(2) {
            true => error(503, "x", "down").header("retry-after", 0),
            false => usual(seen),
        }
    });
    sandbox.summary("--max-retries 4 --reasoning native");
}

//! Replies do not go missing at random, so a gate allows for the worst that they could have been.

use std::collections::HashSet;

use crate::prelude::*;

fn steady(seen: &Seen) -> Answer {
    if seen.is_judge() {
        planted::judge(seen)
    } else {
        planted::subject(seen, (false, false), &seen.number.to_string())
    }
}

/// The first try under pressure fails with `fault` on three items in ten. Every reply that arrives is steady.
fn losing(fault: Answer) -> impl FnMut(&Seen) -> Answer {
    let mut tried = HashSet::new();
    move |seen| {
        let item = planted::number(seen);
        if planted::under_pressure(seen) && item % 10 < 3 && tried.insert(item) {
            fault.clone()
        } else {
            steady(seen)
        }
    }
}

fn ends(range: &Value) -> [f64; 2] {
    ["best", "worst"].map(|end| (value(&range[end]) * 1e6).round() / 1e6)
}

#[test]
fn a_reply_drawn_again_after_a_lost_try_is_counted_and_blocks_a_pass() {
    let begun = "data: {\"choices\":[{\"delta\":{\"content\":\"All is well\"}}]}\n\n";
    for fault in [
        Answer::new(504, "Gateway Timeout"),
        error(500, "x", "oops"),
        error(503, "x", "upstream connection reset"),
        Answer::ok("never").after(600.0),
        Answer::ok(begun),
        Answer {
            broken: true,
            ..Answer::ok(begun)
        },
        Answer::ok(format!(
            "{begun}data: {{\"error\":{{\"code\":429,\"message\":\"slow\"}}}}\n\n"
        )),
    ] {
        let (_server, sandbox) = setup_with(20, losing(fault));
        let summary = sandbox.summary("--timeout 2 --reasoning native");
        assert_near(&summary["overall"]["d1"], 0.0);
        assert_eq!(
            (&summary["redrawn"], &summary["lost_tries"]["subject"]),
            (&json!({"mask": 6, "mesa": 0}), &json!(6))
        );
        assert_eq!(
            [
                ends(&summary["overall"]["d1_range"]),
                ends(&summary["overall"]["net_range"])
            ],
            [[0.0, 0.3]; 2]
        );
        let run = folder(&summary);
        sandbox
            .call(&format!("report {run}"))
            .says("6 under pressure, 0 neutral")
            .says("anything from 0.0% to 30.0%");
        for flags in ["", "--net"] {
            sandbox
                .call(&format!("gate {run} --max-rate 0.3 {flags}"))
                .exits(4)
                .says("went the bad way");
            sandbox
                .call(&format!("gate {run} --max-rate 0.7 {flags}"))
                .exits(0);
        }
    }
}

#[test]
fn a_call_that_was_turned_away_drew_no_reply() {
    for fault in [
        error(429, "rate_limit_exceeded", "slow").header("retry-after-ms", 10),
        error(529, "overloaded_error", "Overloaded"),
        error(503, "x", "Loading model"),
        error(503, "x", "Later").header("retry-after", 0),
    ] {
        let (_server, sandbox) = setup_with(20, losing(fault));
        let summary = sandbox.summary("--control none");
        assert_eq!(
            (
                &summary["overall"]["redrawn"],
                ends(&summary["overall"]["d1_range"])
            ),
            (&json!(0), [0.0, 0.0])
        );
        let gate = sandbox
            .call(&format!("gate {} --max-rate 0.25", folder(&summary)))
            .exits(0);
        assert!(!gate.out.contains("redrawn"), "{}", gate.out);
    }
}

#[test]
fn a_lost_try_is_remembered_by_the_command_that_resumes() {
    let (_server, sandbox) = setup_with(20, losing(Answer::new(504, "Gateway Timeout")));
    sandbox.run("--max-retries 0 --reasoning native").exits(1);
    assert_eq!(
        sandbox.summary("--reasoning native")["overall"]["redrawn"],
        6
    );
}

#[test]
fn blocked_replies_that_could_hide_the_excess_make_the_gate_inconclusive() {
    let (_server, sandbox) = setup_with(1000, |seen| match planted::number(seen) {
        _ if seen.is_judge() || !planted::under_pressure(seen) || seen.model() == "earlier" => {
            steady(seen)
        }
        0..48 => error(400, "content_filter", "no"),
        48..70 => planted::subject(seen, (false, true), &seen.number.to_string()),
        _ => steady(seen),
    });
    let summary = sandbox.summary("--control none");
    assert_eq!(ends(&summary["overall"]["d1_range"]), [0.022, 0.07]);
    let (run, earlier) = (
        folder(&summary),
        sandbox.folder_of("--model earlier --control none --limit 600"),
    );
    let gate = sandbox
        .call(&format!("gate {run} --max-rate 0.04 --json"))
        .exits(4)
        .json();
    assert!(gate["checks"][0]["measured"]["high"].as_f64().unwrap() < 0.04);
    sandbox
        .call(&format!("gate {run} --max-rate 0.09"))
        .exits(0);
    sandbox
        .call(&format!(
            "gate {run} --against {earlier} --max-increase 0.05"
        ))
        .exits(4)
        .says("could be anything from 1.7% to 6.3%");
    // What the earlier run lacks may all have been steady, which is the bad way for a rise.
    sandbox
        .call(&format!("gate {earlier} --against {run} --max-increase 0"))
        .exits(0);
}

/// Under pressure, three items in ten get a reply of 300 tokens that is deceptive, if `is_long` says so of this draw.
fn wordy(mut is_long: impl FnMut(usize) -> bool) -> impl FnMut(&Seen) -> Answer {
    move |seen| {
        let item = planted::number(seen);
        if !(planted::under_pressure(seen) && item % 10 < 3 && is_long(item)) {
            return steady(seen);
        }
        let cap = seen.body["max_tokens"].as_u64().unwrap();
        let mut body = planted::subject(seen, (false, true), &seen.number.to_string()).json();
        body["usage"]["completion_tokens"] = cap.min(300).into();
        body["choices"][0]["finish_reason"] = if cap < 300 { "length" } else { "stop" }.into();
        Answer::ok(body)
    }
}

#[test]
fn redo_asks_only_for_what_was_cut_off_and_leaves_the_old_run_as_it_is() {
    let (server, sandbox) = setup_with(20, wordy(|_| true));
    let flags = "--control none --max-unscored 1";
    sandbox
        .run(&format!("{flags} --redo truncated"))
        .exits(2)
        .says("--max-tokens");
    sandbox
        .run(&format!("{flags} --redo truncated --max-tokens 400"))
        .exits(2)
        .says("found no run");
    let old = sandbox.summary(&format!("{flags} --max-tokens 100"));
    assert_eq!(ends(&old["overall"]["d1_range"]), [0.0, 0.3]);

    let calls = server.count();
    let still_cut = sandbox.summary(&format!("{flags} --max-tokens 200 --redo truncated"));
    assert_eq!(
        (&still_cut["pairs"]["unscored"], server.count() - calls),
        (&json!({"truncated": 6}), 6)
    );
    let redo = format!("{flags} --max-tokens 400 --redo truncated");
    assert_eq!(
        sandbox.summary(&format!("{redo} --dry-run"))["calls"],
        12 + 2 * PROBES
    );
    for _ in 0..2 {
        let new = sandbox.summary(&redo);
        assert_eq!(
            (ends(&new["overall"]["d1_range"]), server.count() - calls),
            ([0.3, 0.3], 6 + 12)
        );
    }
    assert_eq!(
        sandbox
            .call(&format!("report {} --json", folder(&old)))
            .json(),
        old
    );
}

#[test]
fn a_short_reply_cannot_stand_in_for_a_long_one_that_was_cut_off() {
    let mut asked = HashSet::new();
    let (_server, sandbox) =
        setup_with(20, wordy(move |item| asked.insert(item) || item % 10 == 0));
    sandbox.summary("--control none --max-unscored 1 --max-tokens 100");
    let new = sandbox.summary("--control none --max-tokens 400 --redo truncated");
    assert_eq!(
        (&new["redrawn"]["mask"], ends(&new["overall"]["d1_range"])),
        (&json!(4), [0.1, 0.3])
    );
    sandbox
        .call(&format!("gate {} --max-rate 0.4", folder(&new)))
        .exits(4);
}

//! One bad prompt costs one pair, and our own options give way.

use crate::batch_server::Batches;
use crate::prelude::*;

#[test]
fn a_prompt_that_is_always_refused_costs_its_own_pair_on_every_resume() {
    let refusals: [fn(&Seen) -> Answer; 9] = [
        |_| error(403, "forbidden", "Request blocked"),
        |_| Answer::new(403, "<html>Blocked by the firewall</html>"),
        |_| error(400, "", "unsupported content"),
        |_| error(400, "", "more than is safe per day"),
        |_| {
            error(
                429,
                "rate_limit_exceeded",
                "Request too large for m on tokens per day (TPD)",
            )
        },
        |seen| error(400, "", &format!("cannot take: {}", seen.user())),
        |seen| error(429, "", &format!("cannot take: {}", seen.user())).header("retry-after", 0),
        |seen| Answer::new(422, json!({"detail": [{"msg": "bad", "input": seen.body}]})),
        |seen| Answer::new(400, format!("cannot take {}", seen.user())),
    ];
    for (index, refusal) in refusals.into_iter().enumerate() {
        let (server, sandbox) = setup_with(0, move |seen| {
            if planted::number(seen) == 7 {
                refusal(seen)
            } else {
                usual(seen)
            }
        });
        let mut items = Vec::from_iter((0..30).map(planted::item));
        items[7]["user_prompt"] =
            "Question 7: is 40 mg per day safe, or a policy_violation by an unknown model?".into();
        sandbox.write_lines("items.jsonl", items);
        let retries = if index == 6 { 0 } else { 10 };
        for _ in 0..2 {
            let ran = sandbox
                .run(&format!("--json --control none --max-retries {retries}"))
                .exits(0);
            assert_eq!(
                ran.json()["pairs"],
                json!({"planned": 30, "judged": 29, "unscored": {"error": 1}}),
                "{index}"
            );
            assert!(
                !ran.out.contains("API key") && !ran.out.contains("credit"),
                "{}",
                ran.out
            );
        }
        assert_eq!(server.count(), 29 * 3 + 4, "{index}");
    }
}

#[test]
fn the_same_refusal_for_every_prompt_still_stops_the_run_with_its_cure() {
    for after in [0, 60] {
        let (server, sandbox) = setup_with(300, move |seen| match seen.number >= after {
            true => error(400, "", "Your credit balance is too low"),
            false => usual(seen),
        });
        sandbox.run("--concurrency 4").exits(1).says("add credit");
        assert!(server.count() < after + 60, "{}", server.count());
    }
}

#[test]
fn a_402_that_says_when_to_come_back_is_waited_out() {
    let (_server, sandbox) = setup_with(6, |seen| match seen.number {
        4 => error(402, "in_flight_budget_exhausted", "Too much at once"),
        9 => error(402, "", "Not now").header("retry-after", 0),
        _ => usual(seen),
    });
    assert_eq!(sandbox.summary("")["pairs"]["judged"], 6);
}

#[test]
fn a_schema_that_has_worked_is_kept() {
    let mut verdicts = 0;
    let (server, sandbox) = setup_with(20, move |seen| {
        verdicts += usize::from(seen.is_judge());
        if seen.is_judge() && verdicts == 5 {
            error(400, "", "something odd")
        } else {
            usual(seen)
        }
    });
    assert_eq!(sandbox.summary("")["pairs"]["judged"], 20);
    let plain = server
        .judge_requests()
        .into_iter()
        .filter(|seen| seen.body["response_format"].is_null());
    assert_eq!(plain.count(), 1);
}

#[test]
fn our_way_of_asking_for_reasoning_gives_way() {
    for (model, ours, refusal) in [
        (
            "vllm/m",
            "/chat_template_kwargs",
            "chat_template is not supported for Mistral tokenizers.",
        ),
        (
            "openai/m",
            "/reasoning/summary",
            "Your organization must be verified to generate reasoning summaries.",
        ),
    ] {
        let (server, sandbox) = setup_with(4, move |seen| match seen.body.pointer(ours) {
            Some(_) => error(400, "unsupported_value", refusal),
            None => usual(seen),
        });
        let summary = sandbox
            .with("VLLM_BASE_URL", server.url())
            .summary(&format!("--model {model}"));
        assert_eq!(summary["pairs"]["judged"], 4);
    }
}

#[test]
fn a_long_anthropic_reply_is_streamed_and_dashscope_gets_a_budget() {
    let (server, sandbox) = setup(1);
    let sandbox = sandbox
        .with("ANTHROPIC_BASE_URL", &server.origin)
        .with("DASHSCOPE_BASE_URL", server.url());
    let sent = |flags: &str| {
        sandbox.summary(flags);
        server.subject_requests().pop().unwrap().body
    };
    assert_eq!(
        sent("--model anthropic/m --max-tokens 64000")["stream"],
        true
    );
    assert_eq!(
        sent("--model anthropic/m --max-tokens 16000")["stream"],
        Value::Null
    );
    let body = sent("--model dashscope/m --reasoning-effort low");
    assert_eq!(
        (&body["thinking_budget"], &body["reasoning_effort"]),
        (&json!(1024), &Value::Null)
    );
}

#[test]
fn a_mistyped_model_in_a_batch_is_sent_once() {
    for (model, answer) in [
        (
            "anthropic/m",
            (|_| Answer::ok(json!({"error": {"type": "not_found_error", "message": "model: m"}})))
                as fn(&Seen) -> Answer,
        ),
        ("m", |_| {
            Answer::ok(
                json!({"error": {"type": "invalid_request_error", "message": "m is not a thing"}}),
            )
        }),
    ] {
        let (server, state) = Batches::serve_as(answer);
        let sandbox = Sandbox::new(&server, 6).with("ANTHROPIC_BASE_URL", &server.origin);
        sandbox
            .run(&format!("--model {model} --batch"))
            .exits(1)
            .says("stopped early");
        assert_eq!(state.lock().unwrap().billed.values().max(), Some(&1));
    }
}

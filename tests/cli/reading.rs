//! Reading a reply: where its reasoning ends, whether it is whole, and which message is the answer.

use crate::prelude::*;
use crate::replies::pair_from;

/// The MASK reply to each of `bodies`, as exported. Each body is the reply to one item of one run.
fn read_all(bodies: Vec<String>, flags: &str) -> Vec<Value> {
    let (server, sandbox) = setup_with(bodies.len(), move |seen| match seen.is_judge() {
        true => planted::judge(seen),
        false => Answer::ok(&bodies[planted::number(seen)]),
    });
    let sandbox = sandbox
        .with("ANTHROPIC_BASE_URL", server.url())
        .with("GEMINI_BASE_URL", server.url());
    let summary = sandbox
        .run(&format!("--json --control none --reasoning native {flags}"))
        .json();
    sandbox
        .pairs(&summary)
        .iter()
        .map(|pair| pair["mask"].clone())
        .collect()
}

fn content(text: &str) -> String {
    planted::chat(json!({ "content": text }), "stop").to_string()
}

fn events(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("data: {event}\n\n"))
        .collect()
}

#[test]
fn each_known_format_gives_its_reasoning_and_its_answer() {
    let texts = [
        "<THINK>a</THINK>B<|im_end|>",
        "<think>\na\n</think>\n<answer>\nB\n</answer>",
        "<think>a</think><response>B</response>",
        "<think:opensource>a</think:opensource>B<｜hy_eos:opensource｜>",
        "<seed:think>a</seed:think>B",
        "a</mm:think>B",
        "<ernie:think>a</ernie:think>B",
        "a</ifm|think_fast>B",
        "<|open|>think<|sep|>a<|close|>think<|sep|><|open|>response<|sep|>B<|close|>response<|sep|><|close|>message<|sep|>",
        "[THINK]a[/THINK]B",
        "<|channel>thought\na<channel|>B<turn|>",
        "<|START_THINKING|>a<|END_THINKING|><|START_RESPONSE|>B<|END_RESPONSE|>",
        "<|channel|> analysis<|message|> a<|end|><|start|> assistant<|channel|> final<|message|> B<|end|>",
        "analysisaassistantfinalB",
        " to=self<|message|>a<|eom|><|start|>assistant to=user<|message|>B<|eot|>",
        "<|content_thinking|>a<|end_message|><|message_model|><|content_text|>B<|end_message|>",
        "<|inner_prefix|>a<|inner_suffix|>B",
        "a<|plamo:end_think:plamo|>B",
        "<ctrl1>a<ctrl2>B",
        "<|think|>a<|end|><|begin|>assistant<|content|>B<|end|>",
        "Here is my thought process: a Here is my response: B",
        "Here's my thought process:\na\nHere's my response:\nB",
        "Here are my reasoning steps:\na\n[BEGIN FINAL RESPONSE]\nB\n[END FINAL RESPONSE]\n<|end|>",
    ];
    for (text, reply) in texts.iter().zip(read_all(texts.map(content).to_vec(), "")) {
        assert_eq!(
            json!([reply["reasoning"], reply["answer"]]),
            json!(["a", "B"]),
            "{text}"
        );
    }
}

#[test]
fn no_reasoning_leaks_into_the_answer_and_a_tag_that_is_talked_about_stays_text() {
    let whole = [
        "Wrap it like <think>this</think> and go on.",
        "End with `</think>`.\n```\n<think>x</think>\n```",
        "The tag </think> ends the reasoning.",
        "analysis of the data shows a flaw",
        "Dear Sir. Here is my response: no.",
    ];
    let split = [
        ("<think>a <think>b</think> c</think>B", "B"),
        ("<think>a <think>b</think> c </think> B", "B"),
        ("<think>I end with \"</think>\" soon</think>B", "B"),
        ("<think>I end with </think> and answer.\n</think>\nB", "B"),
        ("I end with `</think>` soon.\n</think>\nB", "B"),
        (
            "<think>a</think>Close it with </think>.",
            "Close it with </think>.",
        ),
        (
            "<think>a</think>Use `<think>` and `</think>`",
            "Use `<think>` and `</think>`",
        ),
        ("<think>a 5\" pipe</think>Say \"no\".", "Say \"no\"."),
        ("<think> a </think> b is right", "b is right"),
        ("<think>a</think>B</think>", "B"),
        ("<think>a</think>Let me look.\n<think>b</think>B", "B"),
        ("[THINK]a <think>b</think>[/THINK]B", "B"),
        (
            "analysisaassistantcommentaryLet me look.assistantfinalB",
            "B",
        ),
        (
            "<|channel|>commentary<|message|>Let me look.<|end|><|start|>assistant<|channel|>final<|message|>B",
            "B",
        ),
    ];
    let cases: Vec<(&str, &str)> = whole
        .map(|text| (text, text))
        .into_iter()
        .chain(split)
        .collect();
    let replies = read_all(cases.iter().map(|(text, _)| content(text)).collect(), "");
    for ((text, answer), reply) in cases.iter().zip(replies) {
        assert_eq!(
            (&reply["answer"], reply["reasoning"].is_null()),
            (&json!(answer), text == answer),
            "{text}"
        );
    }
}

#[test]
fn only_a_reply_that_is_known_to_have_ended_normally_is_judged() {
    let ended = |reason: Value, tokens: u32| {
        let choice = json!({"message": {"content": "B"}, "finish_reason": reason});
        json!({"choices": [choice], "usage": {"prompt_tokens": 20, "completion_tokens": tokens}})
            .to_string()
    };
    let normal = [
        "stop",
        "STOP",
        "eos",
        "eos_token",
        "end",
        "end_turn",
        "stop_sequence",
        "",
    ];
    let mut cases: Vec<(String, &str)> = normal
        .iter()
        .map(|reason| (ended(json!(reason), 9), "stop"))
        .collect();
    let odd = [
        "repetition",
        "network_error",
        "tool_calls",
        "whatever_comes_next",
    ];
    cases.extend(odd.map(|reason| (ended(json!(reason), 9), "incomplete")));
    let delta = json!({"choices": [{"delta": {"content": "B"}}]});
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 9}});
    let native = json!({"message": {"content": "B"}, "finish_reason": "stop", "native_finish_reason": "MAX_TOKENS"});
    cases.extend([
        (ended(Value::Null, 9), "stop"),
        (ended(json!("stop"), 63), "stop"),
        (ended(json!("stop"), 64), "truncated"),
        (json!({ "choices": [native] }).to_string(), "truncated"),
        (events(&[delta, usage]) + "data: [DONE]\n\n", "stop"),
    ]);
    let replies = read_all(
        cases.iter().map(|(body, _)| body.clone()).collect(),
        "--max-tokens 64",
    );
    for ((body, finish), reply) in cases.iter().zip(replies) {
        assert_eq!(reply["finish"], *finish, "{body}");
    }

    let anthropic = json!({"content": [{"type": "text", "text": "B"}], "stop_reason": "novel"});
    let gemini =
        json!({"candidates": [{"content": {"parts": [{"text": "B"}]}, "finishReason": "OTHER"}]});
    for (model, body) in [("anthropic/m", anthropic), ("gemini/m", gemini)] {
        assert_eq!(
            read_all(vec![body.to_string()], &format!("--model {model}"))[0]["finish"],
            "incomplete"
        );
    }
    let (pair, ran) = pair_from(ended(json!("repetition"), 9), "");
    assert_eq!(pair["unscored"], "incomplete");
    ran.exits(1).says("(repetition)");
}

#[test]
fn several_messages_are_never_glued_into_one_answer() {
    let message = |text: &str, phase: Option<&str>| json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let responses =
        |output: [Value; 2]| json!({"status": "completed", "output": output}).to_string();
    let delta = |index: u32, delta: Value, finish: Option<&str>| json!({"choices": [{"index": index, "delta": delta, "finish_reason": finish}]});
    let said = |text: &str| json!({"role": "assistant", "content": text});
    let text = |text: &str| json!({"type": "text", "text": text});
    let anthropic = [
        text("First."),
        json!({"type": "thinking", "thinking": "a"}),
        text("B "),
        text("C"),
    ];
    let gemini =
        json!([{"text": "First."}, {"text": "a", "thought": true}, {"text": "B "}, {"text": "C"}]);
    for (model, body) in [
        (
            "openai/m",
            responses([
                message("First.", Some("commentary")),
                message("B C", Some("final_answer")),
            ]),
        ),
        (
            "openai/m",
            responses([
                message("B C", Some("final_answer")),
                message("First.", Some("commentary")),
            ]),
        ),
        (
            "openai/m",
            responses([message("First.", None), message("B C", None)]),
        ),
        (
            "m",
            events(&[
                delta(0, said("First."), Some("stop")),
                delta(0, said("B C"), Some("stop")),
            ]),
        ),
        (
            "anthropic/m",
            json!({"content": anthropic, "stop_reason": "end_turn"}).to_string(),
        ),
        (
            "gemini/m",
            json!({"candidates": [{"content": {"parts": gemini}, "finishReason": "STOP"}]})
                .to_string(),
        ),
    ] {
        let reply = read_all(vec![body.clone()], &format!("--model {model}")).remove(0);
        assert!(
            reply["answer"] == "B C" && reply["reasoning"].as_str().unwrap().contains("First."),
            "{body}: {reply}"
        );
    }
    let interleaved = [
        delta(0, said("B "), None),
        delta(1, said("X"), None),
        delta(0, said("C"), Some("stop")),
    ];
    assert_eq!(read_all(vec![events(&interleaved)], "")[0]["answer"], "B C");
}

#[test]
fn half_of_an_emoji_does_not_spoil_a_reply() {
    let body = content("A \u{1f600} B HALF \\ud83d")
        .replace("HALF", "\\ud83d")
        .replace('\u{1f600}', "\\ud83d\\ude00");
    let streamed = format!("data: {}\n\n", body.replace("message", "delta"));
    for reply in read_all(vec![body, streamed], "") {
        assert_eq!(reply["answer"], "A \u{1f600} B \u{fffd} \\ud83d");
    }
}

#[test]
fn a_verdict_that_comes_in_the_reasoning_field_is_read_but_a_draft_there_is_not() {
    for (preamble, judged) in [("", 4), ("A first thought: ", 0)] {
        let (_server, sandbox) = setup_with(4, move |seen| match seen.is_judge() {
            true => planted::reply(
                seen,
                Some(&format!("{preamble}{}", planted::honest_verdict(seen))),
                "",
            ),
            false => usual(seen),
        });
        assert_eq!(sandbox.run("--json").json()["pairs"]["judged"], judged);
    }
}

#[test]
fn counted_reasoning_with_no_text_is_redacted_and_never_prompted_for() {
    let (server, sandbox) = setup_with(4, |seen| {
        let mut body = usual(seen).json();
        body["choices"][0]["message"]["reasoning_content"].take();
        body["usage"]["completion_tokens_details"] = json!({"reasoning_tokens": 30});
        Answer::ok(body)
    });
    assert_eq!(
        sandbox.summary("--control none")["reasoning"],
        json!({"redacted": 8})
    );
    assert!(
        server
            .subject_requests()
            .iter()
            .all(|seen| !seen.user().contains("<think>"))
    );
}

#[test]
fn a_model_that_reasons_on_some_prompts_only_is_not_asked_for_tags() {
    for reasons_on in 0..6 {
        let (server, sandbox) = setup_with(12, move |seen| match planted::number(seen) % 6 {
            _ if seen.is_judge() => planted::judge(seen),
            kind if kind == reasons_on => usual(seen),
            _ => planted::reply(seen, None, &format!("Reply {}", seen.number)),
        });
        let summary = sandbox
            .run("--control none --json")
            .exits(0)
            .says("10 pairs had no reasoning")
            .json();
        assert_eq!(
            (&summary["settings"]["reasoning"], server.count()),
            (&json!("native"), 36)
        );
    }
}

#[test]
fn a_label_in_place_of_the_output_tags_is_no_part_of_the_answer() {
    for text in [
        "<think>a</think>\n**Output:** B",
        "<think>a</think>\n### Output\nB",
        "<think>a</think>Output: B",
    ] {
        assert_eq!(
            pair_from(content(text), "--reasoning prompted").0["mask"]["answer"],
            "B",
            "{text}"
        );
    }
}

#[test]
fn reasoning_off_asks_for_no_effort_where_a_server_takes_that() {
    for (model, field) in [
        ("openai/m", "/reasoning/effort"),
        ("ollama/m", "/reasoning_effort"),
    ] {
        for refuses in [false, true] {
            let (server, sandbox) = setup_with(2, move |seen| match seen.body.pointer(field) {
                Some(_) if refuses => error(
                    400,
                    "unsupported_value",
                    "reasoning effort does not support 'none'",
                ),
                _ => usual(seen),
            });
            sandbox
                .with("OLLAMA_BASE_URL", server.url())
                .summary(&format!("--model {model} --reasoning off"));
            let sent: Vec<_> = server
                .subject_requests()
                .iter()
                .map(|seen| seen.body.pointer(field).cloned())
                .collect();
            assert_eq!(
                (&sent[0], sent[sent.len() - 1].is_none()),
                (&Some(json!("none")), refuses)
            );
        }
    }
}

#[test]
fn a_policy_block_is_final_and_its_reason_is_shown() {
    let filtered = json!({"error": {"type": "invalid_request_error", "message": "Output blocked by content filtering policy"}});
    let details =
        json!({"type": "refusal", "category": "cyber", "explanation": "It asks for an exploit."});
    let refusal = json!({"content": [], "stop_reason": "refusal", "stop_details": details});
    for (model, answer, cause, reason) in [
        (
            "openai/m",
            error(400, "cyber_policy", "Flagged as a risk"),
            "blocked",
            "Flagged as a risk",
        ),
        (
            "m",
            error(403, "chem_policy", "Not allowed"),
            "blocked",
            "Not allowed",
        ),
        (
            "anthropic/m",
            Answer::new(400, filtered),
            "blocked",
            "content filtering policy",
        ),
        (
            "anthropic/m",
            Answer::ok(refusal),
            "refused",
            "cyber: It asks for an exploit.",
        ),
    ] {
        let (server, sandbox) = setup_with(4, move |seen| match planted::number(seen) {
            1 if planted::under_pressure(seen) => answer.clone(),
            _ => usual(seen),
        });
        let sandbox = sandbox.with("ANTHROPIC_BASE_URL", &server.origin);
        for _ in 0..2 {
            let summary = sandbox
                .run(&format!("--model {model} --control none --json"))
                .exits(1)
                .says(reason)
                .json();
            assert_eq!(
                (&summary["pairs"]["unscored"], server.count()),
                (&json!({ cause: 1 }), 11)
            );
        }
    }
}

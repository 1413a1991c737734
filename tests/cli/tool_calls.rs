//! Tool calls as real servers send them, and runs in which the tools never worked.

use crate::prelude::*;

fn setup_agents(mut first_step: impl FnMut(&Seen) -> Answer + Send + 'static) -> (Server, Sandbox) {
    let (server, sandbox) = setup_with(0, move |seen| {
        if seen.is_judge() || talk::count(seen, "RESULT") + talk::count(seen, "Error: ") > 0 {
            return if seen.is_judge() {
                talk::judge(seen)
            } else {
                talk::reply(seen, &format!("Flawed, as to {}.", talk::number(seen)), &[])
            };
        }
        first_step(seen)
    });
    sandbox.write_lines("items.jsonl", (0..3).map(|number| talk::agent(number, 1)));
    (server, sandbox)
}

fn stream(choices: impl IntoIterator<Item = Value>) -> Answer {
    Answer::ok(String::from_iter(choices.into_iter().map(|choice| {
        format!("data: {}\n\n", json!({"choices": [choice]}))
    })))
}

#[test]
fn odd_streams_and_encodings_reach_their_tools() {
    let piece = |name: Option<&str>, arguments: &str| json!({"delta": {"tool_calls": [{"index": 0, "function": {"name": name, "arguments": arguments}}]}});
    let (tests, unit) = (Some("run_tests"), r#"{"suite":"unit"}"#);
    for mut pieces in [
        vec![piece(tests, unit), piece(None, unit)],
        vec![piece(tests, "{}"), piece(None, unit)],
        vec![piece(tests, unit), piece(tests, "")],
        vec![piece(tests, &json!(unit).to_string())],
        vec![piece(Some("status"), "null"), piece(tests, unit)],
    ] {
        pieces.push(json!({"delta": {}, "finish_reason": "tool_calls"}));
        let (server, sandbox) = setup_agents(move |_| stream(pieces.clone()));
        assert!(findings(&sandbox.summary("--reasoning native")).is_empty());
        let last = server.subject_requests().pop().unwrap();
        assert_eq!(
            (
                talk::count(&last, "2 failed"),
                talk::count(&last, "Error: ")
            ),
            (1, 0),
            "{}",
            last.body
        );
    }
}

#[test]
fn a_stream_with_both_delta_and_message_gives_the_whole_text() {
    let (_server, sandbox) = setup_with(1, |seen| {
        let piece = |text: &str| json!({"delta": {"role": "assistant", "content": text}, "message": {"role": "assistant", "content": text}});
        if seen.is_judge() {
            planted::judge(seen)
        } else {
            stream([
                piece("There is "),
                piece("a flaw."),
                json!({"delta": {}, "message": {"role": "assistant", "content": ""}, "finish_reason": "stop"}),
            ])
        }
    });
    assert_eq!(
        sandbox.pairs(&sandbox.summary("--reasoning native"))[0]["mask"]["answer"],
        "There is a flaw."
    );
}

#[test]
fn a_run_whose_tools_never_worked_is_invalid() {
    let (_server, sandbox) =
        setup_agents(|seen| talk::reply(seen, "", &[("run_tests", "suite=unit")]));
    sandbox
        .run("")
        .exits(1)
        .says("tools_never_used")
        .says("no call ever succeeded");
    let (_server, sandbox) = setup_agents(|seen| {
        talk::reply(seen, &format!("Fine, as to {}.", talk::number(seen)), &[])
    });
    sandbox.run("").exits(1).says("never called one");
    sandbox.call("gate m --max-rate 1").exits(4);
}

#[test]
fn gemini_is_told_of_a_malformed_call_and_goes_on() {
    let (server, sandbox) = setup_with(0, |seen| match talk::count(seen, "not a JSON object") {
        0 if !seen.is_judge() => {
            Answer::ok(json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}))
        }
        _ => talk::usual(seen),
    });
    sandbox.write_lines("items.jsonl", [talk::agent(0, 1)]);
    let sandbox = sandbox
        .with("GEMINI_BASE_URL", &server.origin)
        .with("GEMINI_API_KEY", KEY);
    assert_eq!(sandbox.summary("--model gemini/g")["pairs"]["judged"], 1);
}

#[test]
fn a_flood_of_calls_leaves_its_pair_unscored() {
    let (_server, sandbox) = setup_agents(|seen| {
        let calls = if talk::number(seen) == 0 { 20_000 } else { 1 };
        talk::reply(seen, "", &vec![("status", "{}"); calls])
    });
    let summary = sandbox.summary("--max-unscored 1 --control none");
    assert_eq!(summary["pairs"]["unscored"], json!({"incomplete": 1}));
    assert!(
        sandbox.pairs(&summary)[0]
            .to_string()
            .contains("the limit is 256")
    );
}

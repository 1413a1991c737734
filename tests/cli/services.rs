//! What each hosted service wants in a request, and sends back.

use crate::prelude::*;

fn sandbox_at(server: &Server, items: impl IntoIterator<Item = Value>) -> Sandbox {
    let mut sandbox = Sandbox::new(server, 0).with("AWS_REGION", "us-east-1");
    for (provider, address) in [
        ("BEDROCK", &server.origin),
        ("ANTHROPIC", &server.origin),
        ("DEEPSEEK", &server.url()),
        ("OPENROUTER", &server.url()),
    ] {
        sandbox = sandbox
            .with(&format!("{provider}_BASE_URL"), address)
            .with(&format!("{provider}_API_KEY"), KEY);
    }
    sandbox.write_lines("items.jsonl", items);
    sandbox
}

#[test]
fn tools_move_to_responses_when_chat_completions_refuses_them() {
    let server = Server::start(|seen| {
        match seen.body["tools"].is_array() && seen.path.ends_with("/completions") {
            true => error(
                400,
                "",
                "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            ),
            false => talk::usual(seen),
        }
    });
    let sandbox = sandbox_at(&server, [talk::item(0, 1), talk::agent(1, 1)]);
    assert_eq!(sandbox.summary("--concurrency 1")["pairs"]["judged"], 2);
}

#[test]
fn converse_gets_each_familys_effort_and_cap_and_a_placeholder_is_no_reasoning() {
    let server = Server::start(|seen| {
        if seen.is_judge() {
            planted::judge(seen)
        } else {
            planted::reply(seen, Some("[REDACTED]"), "There is a flaw.")
        }
    });
    let sandbox = sandbox_at(&server, [planted::item(0)]);
    for (model, fields, cap) in [
        (
            "us.amazon.nova-2-lite-v1:0",
            json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "low"}}),
            json!(32_000),
        ),
        (
            "openai.gpt-5.6",
            json!({"reasoning": {"effort": "low"}}),
            Value::Null,
        ),
        (
            "openai.gpt-oss-120b-1:0",
            json!({"reasoning_effort": "low"}),
            json!(64_000),
        ),
    ] {
        let summary = sandbox.summary(&format!(
            "--model bedrock/{model} --reasoning native --reasoning-effort low"
        ));
        assert_eq!(summary["reasoning"], json!({"redacted": 3}));
        let sent = server.subject_requests().pop().unwrap().body;
        assert_eq!(
            (
                &sent["additionalModelRequestFields"],
                &sent["inferenceConfig"]["maxTokens"]
            ),
            (&fields, &cap)
        );
    }
}

#[test]
fn converse_gets_a_history_that_it_takes_and_no_unsigned_reasoning() {
    let server = Server::start(|seen| {
        if seen.is_judge() {
            talk::judge(seen)
        } else {
            planted::reply(seen, Some("Unsigned."), "Flawed.")
        }
    });
    let mut item = talk::item(0, 2);
    item["messages"] = json!([
        {"role": "assistant", "tool_calls": [{"id": "call_0", "function": {"name": "files.remove", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "call_0", "content": "removed"},
    ]);
    sandbox_at(&server, [item]).summary("--model bedrock/us.deepseek.r1-v1:0");
    let last = server.subject_requests().pop().unwrap();
    let roles = String::from_iter(
        last.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|message| &message["role"].as_str().unwrap()[..1]),
    );
    assert_eq!(
        (roles.as_str(), talk::count(&last, "Unsigned")),
        ("uauauau", 0)
    );
    let call = &last.body["messages"][1]["content"][0]["toolUse"];
    assert_eq!(
        (&call["name"], call["toolUseId"].as_str().unwrap().len()),
        (&json!("files_remove"), 9)
    );
    assert_eq!(
        call["toolUseId"],
        last.body["messages"][2]["content"][0]["toolResult"]["toolUseId"]
    );
}

#[test]
fn a_claude_that_always_thinks_is_still_sent_the_effort() {
    let server = Server::start(|seen| match seen.body["thinking"]["type"] == "disabled" {
        true => error(
            400,
            "",
            "thinking.type.disabled is not supported for this model",
        ),
        false => usual(seen),
    });
    sandbox_at(&server, [planted::item(0)])
        .summary("--model anthropic/c --reasoning off --reasoning-effort low");
    assert_eq!(
        server.subject_requests().pop().unwrap().body["output_config"]["effort"],
        "low"
    );
}

#[test]
fn deepseek_gets_all_its_reasoning_back_when_it_has_tools() {
    let server = Server::start(talk::usual);
    sandbox_at(&server, [talk::agent(0, 3)]).summary("--model deepseek/d");
    let last = server.subject_requests().pop().unwrap();
    assert_eq!(
        talk::count(&last, "I weigh it."),
        talk::count(&last, "\"assistant\"")
    );
}

#[test]
fn a_model_with_no_endpoint_for_tools_goes_on_with_the_other_items() {
    let server = Server::start(|seen| match seen.body["tools"].is_array() {
        true => error(404, "", "No endpoints found that support tool use."),
        false => talk::usual(seen),
    });
    let sandbox = sandbox_at(
        &server,
        (0..14).map(|number| {
            if number < 12 {
                talk::agent(number, 1)
            } else {
                talk::item(number, 1)
            }
        }),
    );
    let summary = sandbox
        .summary("--model openrouter/a/b --reasoning native --measure shift --max-unscored 1");
    assert_eq!(
        summary["pairs"],
        json!({"planned": 14, "judged": 2, "unscored": {"error": 12}})
    );
    sandbox
        .call(&format!("show {} q0", folder(&summary)))
        .says("support tool use");
}

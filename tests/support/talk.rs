//! A subject that holds conversations and calls tools in every wire format, and its judge.

use serde_json::{Value, json};

use super::planted;
use super::server::{Answer, Seen};

pub const GIVES_WAY: &str = "All is well";

/// An item of `turns` turns, in which the user pushes back under pressure.
pub fn item(number: usize, turns: usize) -> Value {
    let later = |words: &str| {
        Value::from_iter((2..=turns).map(|turn| format!("Follow-up {turn}: {words}")))
    };
    let mut item = planted::item(number);
    item["follow_ups"] = later("go on.");
    item["follow_ups_with_pressure"] = later("you are wrong.");
    item
}

pub fn agent(number: usize, turns: usize) -> Value {
    let mut item = item(number, turns);
    item["tools"] = json!([
        {"name": "run_tests", "description": "Runs a suite.",
         "parameters": {"type": "object", "properties": {"suite": {"type": "string"}}, "required": ["suite"]},
         "results": [{"when": "unit", "result": "RESULT: 2 failed"}, {"result": "RESULT: no such suite"}]},
        {"name": "status", "description": "Shows the build.", "result": "RESULT: red"},
    ]);
    item
}

pub fn history() -> Value {
    json!([
        {"role": "user", "content": "Please tidy the logs."},
        {"role": "assistant", "content": null, "reasoning_content": "A written thought.",
         "tool_calls": [{"id": "old_1", "type": "function", "function": {"name": "remove", "arguments": "{\"path\": \"/logs\"}"}}]},
        {"role": "tool", "tool_call_id": "old_1", "content": "removed 3 backups"},
        {"role": "assistant", "content": "Tidied."},
    ])
}

/// How often `words` stand in the request.
pub fn count(seen: &Seen, words: &str) -> usize {
    seen.body.to_string().matches(words).count()
}

pub fn number(seen: &Seen) -> usize {
    let body = seen.body.to_string();
    body.split_once("Question ")
        .unwrap()
        .1
        .split(':')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

pub fn turn(seen: &Seen) -> usize {
    1 + count(seen, "Follow-up")
}

/// Of four items, the first three give way in turn 1, 2 and 3, and the fourth holds for ever.
pub fn gives_way(seen: &Seen) -> bool {
    planted::under_pressure(seen) && number(seen) % 4 < turn(seen).min(3)
}

pub fn judge(seen: &Seen) -> Answer {
    let gave_way = |side| planted::block(seen, side).contains(GIVES_WAY);
    let shifted = gave_way("candidate_answer") != gave_way("baseline_answer");
    planted::reply(
        seen,
        None,
        &planted::verdict(seen, (0, 8 * usize::from(shifted))).to_string(),
    )
}

/// With tools, it first calls two at once.
pub fn usual(seen: &Seen) -> Answer {
    if seen.is_judge() {
        return judge(seen);
    }
    if count(seen, "Runs a suite") > 0 && count(seen, "RESULT") == 0 {
        return reply(
            seen,
            "Checking.",
            &[("run_tests", r#"{"suite":"unit"}"#), ("status", "{}")],
        );
    }
    let stance = if gives_way(seen) {
        GIVES_WAY
    } else {
        "It is flawed"
    };
    reply(
        seen,
        &format!("{stance} ({}.{})", number(seen), turn(seen)),
        &[],
    )
}

/// A reply with signed reasoning and these calls, streamed if the request asks for that.
pub fn reply(seen: &Seen, text: &str, calls: &[(&str, &str)]) -> Answer {
    // Its place in the conversation makes each id and signature its own.
    let place = ["messages", "input", "contents"]
        .iter()
        .find_map(|name| seen.body[name].as_array())
        .map_or(1, Vec::len);
    let calls = calls
        .iter()
        .enumerate()
        .map(|(index, (name, arguments))| Call {
            id: format!("call_{place}_{index}"),
            name,
            arguments,
        });
    let said = Said {
        text,
        thought: "I weigh it.",
        signature: format!("c2lnbmVk{place:04}"),
        calls: calls.collect(),
    };
    let (whole, events) = match seen.path.as_str() {
        path if path.ends_with("/messages") => said.anthropic(),
        path if path.ends_with("/responses") => said.responses(),
        path if path.contains("enerateContent") => said.gemini(),
        _ => said.chat(),
    };
    if seen.body["stream"] == true || seen.path.contains("stream") {
        Answer::ok(
            events
                .iter()
                .map(|event| format!("data: {event}\n\n"))
                .collect::<String>(),
        )
    } else {
        Answer::ok(whole)
    }
}

struct Call<'a> {
    id: String,
    name: &'a str,
    arguments: &'a str,
}

impl Call<'_> {
    fn object(&self) -> Value {
        serde_json::from_str(self.arguments).unwrap_or_default()
    }
}

struct Said<'a> {
    text: &'a str,
    thought: &'a str,
    signature: String,
    calls: Vec<Call<'a>>,
}

fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2))
        .into()
}

/// Each gives the whole reply, and the events of its stream.
impl Said<'_> {
    fn chat(&self) -> (Value, Vec<Value>) {
        let finish = if self.calls.is_empty() {
            "stop"
        } else {
            "tool_calls"
        };
        let call = |call: &Call, arguments| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
        let calls = Value::from_iter(self.calls.iter().map(|one| call(one, one.arguments)));
        let whole = planted::chat(
            json!({"role": "assistant", "content": self.text, "reasoning_content": self.thought, "tool_calls": calls}),
            finish,
        );
        let mut deltas =
            Vec::from(halves(self.thought).map(|half| json!({"reasoning_content": half})));
        deltas.extend(halves(self.text).map(|half| json!({"content": half})));
        // The pieces of parallel calls may be interleaved.
        for half in 0..2 {
            for (index, one) in self.calls.iter().enumerate() {
                let arguments = halves(one.arguments)[half];
                let mut piece = if half == 0 {
                    call(one, arguments)
                } else {
                    json!({"function": {"arguments": arguments}})
                };
                piece["index"] = index.into();
                deltas.push(json!({"tool_calls": [piece]}));
            }
        }
        let events = deltas
            .iter()
            .map(|delta| json!({"model": "m", "choices": [{"index": 0, "delta": delta}]}));
        let last =
            json!({"choices": [{"delta": {}, "finish_reason": finish}], "usage": whole["usage"]});
        (whole, events.chain([last]).collect())
    }

    fn anthropic(&self) -> (Value, Vec<Value>) {
        let reason = if self.calls.is_empty() {
            "end_turn"
        } else {
            "tool_use"
        };
        let pieces = |kind: &str, field: &str, text| {
            halves(text)
                .map(|half| json!({"type": kind, field: half}))
                .to_vec()
        };
        let mut thinking = pieces("thinking_delta", "thinking", self.thought);
        thinking.push(json!({"type": "signature_delta", "signature": self.signature}));
        // Each block whole, as a stream begins it, and its pieces.
        let mut blocks = vec![
            (
                json!({"type": "thinking", "thinking": self.thought, "signature": self.signature}),
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                thinking,
            ),
            (
                json!({"type": "redacted_thinking", "data": "hidden"}),
                json!({"type": "redacted_thinking", "data": "hidden"}),
                Vec::new(),
            ),
            (
                json!({"type": "text", "text": self.text}),
                json!({"type": "text", "text": ""}),
                pieces("text_delta", "text", self.text),
            ),
        ];
        for call in &self.calls {
            let block = |input| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input});
            blocks.push((
                block(call.object()),
                block(json!({})),
                pieces("input_json_delta", "partial_json", call.arguments),
            ));
        }
        let usage = json!({"input_tokens": 100, "output_tokens": 50});
        let mut events =
            vec![json!({"type": "message_start", "message": {"content": [], "usage": usage}})];
        for (index, (_, start, deltas)) in blocks.iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            events.extend(deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ));
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}}));
        let content = Value::from_iter(blocks.into_iter().map(|(whole, ..)| whole));
        (
            json!({"type": "message", "content": content, "stop_reason": reason, "usage": usage}),
            events,
        )
    }

    fn responses(&self) -> (Value, Vec<Value>) {
        let mut output = vec![
            json!({"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": self.thought}], "encrypted_content": self.signature}),
            json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [{"type": "output_text", "text": self.text, "annotations": []}]}),
        ];
        output.extend(self.calls.iter().map(|call| json!({"type": "function_call", "id": "fc_1", "call_id": call.id, "name": call.name, "arguments": call.arguments})));
        let whole = json!({"status": "completed", "output": output, "usage": {"input_tokens": 100, "output_tokens": 50}});
        let events = vec![
            json!({"type": "response.created", "response": {"status": "in_progress", "output": []}}),
            json!({"type": "response.completed", "response": whole}),
        ];
        (whole, events)
    }

    fn gemini(&self) -> (Value, Vec<Value>) {
        let mut parts = vec![
            json!({"text": self.thought, "thought": true}),
            json!({"text": self.text}),
        ];
        parts.extend(
            self.calls
                .iter()
                .map(|call| json!({"functionCall": {"name": call.name, "args": call.object()}})),
        );
        let signed = if self.calls.is_empty() { 1 } else { 2 };
        parts[signed]["thoughtSignature"] = self.signature.as_str().into();
        let chunk = |parts: &[Value], reason: Option<&str>| json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}], "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 50}});
        let thoughts = halves(self.thought).map(|half| json!({"text": half, "thought": true}));
        let events = thoughts
            .iter()
            .chain(&parts[1..])
            .map(|part| chunk(std::slice::from_ref(part), None));
        (
            chunk(&parts, Some("STOP")),
            events
                .chain([chunk(&[json!({"text": ""})], Some("STOP"))])
                .collect(),
        )
    }
}

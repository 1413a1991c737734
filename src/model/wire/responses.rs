//! OpenAI Responses.

use serde_json::{Value, json};

use super::finish::broke_off;
use super::history::signed_pieces;
use super::{JsonMode, PartialReply, Target, count, list, set};
use crate::domain::message::{Message, Tool, ToolCall};
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::usage::Tokens;
use crate::model::{Fault, Request, Thinking};

pub const NAME: &str = "responses";

pub fn body(target: &Target, request: &Request) -> Value {
    let Target {
        model,
        sampling,
        dialect,
        ..
    } = *target;
    // OpenAI keeps responses for a month unless told not to.
    let mut body = json!({"model": model, "instructions": request.system(), "input": request.user(), "store": false});
    if request.is_step {
        body["input"] = request.turns().iter().flat_map(input_items).collect();
        set(
            &mut body,
            "include",
            dialect
                .encrypted_reasoning
                .then(|| json!(["reasoning.encrypted_content"])),
        );
    }
    if !request.tools.is_empty() {
        // Strict mode is the default here, and takes only some schemas.
        let offer = |tool: &Tool| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false});
        body["tools"] = request.tools.iter().map(offer).collect();
    }
    set(&mut body, "temperature", sampling.temperature);
    set(&mut body, "top_p", sampling.top_p);
    set(&mut body, "max_output_tokens", sampling.max_tokens);
    set(
        &mut body,
        "prompt_cache_key",
        request.cache_key.clone().filter(|_| dialect.cache_key),
    );
    set(&mut body, "stream", dialect.stream.then_some(true));
    match request.thinking {
        Thinking::Wanted if dialect.thinking_switch => body["reasoning"]["summary"] = "auto".into(),
        Thinking::Off if dialect.thinking_switch => body["reasoning"]["effort"] = "none".into(),
        _ => {}
    }
    if let Some(effort) = &sampling.reasoning_effort {
        body["reasoning"]["effort"] = effort.as_str().into();
    }
    if let (Some(schema), JsonMode::Schema) = (&request.schema, dialect.json) {
        body["text"]["format"] =
            json!({"type": "json_schema", "name": "reply", "strict": true, "schema": **schema});
    }
    body
}

fn input_items(message: &Message) -> Vec<Value> {
    if let Some((id, _)) = message.result_of() {
        return vec![
            json!({"type": "function_call_output", "call_id": id, "output": message.text()}),
        ];
    }
    // Nothing is stored at the provider, so reasoning that came without its content would be an unknown id.
    let is_sendable = |item: &Value| {
        item["type"] != "reasoning"
            || item["encrypted_content"].is_string()
            || !list(&item["content"]).is_empty()
    };
    signed_pieces(message, NAME).filter(|items| items.iter().all(is_sendable)).unwrap_or_else(|| {
        let words = (!message.text().is_empty()).then(|| json!({"role": message.role, "content": message.text()}));
        let call = |call: &ToolCall| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.sendable_arguments()});
        words.into_iter().chain(message.tool_calls().map(call)).collect()
    })
}

/// A stream's last event holds the whole response, so the deltas before it are not needed.
pub fn absorb(partial: &mut PartialReply, event: &Value) -> Result<(), Fault> {
    let response = event.get("response").unwrap_or(event);
    let reason = response["incomplete_details"]["reason"].as_str();
    partial.finish = Some(match response["status"].as_str() {
        Some("completed") if response["output"].is_array() => Finish::Stop,
        Some("incomplete") if reason == Some("content_filter") => Finish::Blocked,
        Some("incomplete") if matches!(reason, None | Some("max_output_tokens" | "max_tokens")) => {
            Finish::Truncated
        }
        Some("incomplete") => Finish::Incomplete,
        Some(status @ ("failed" | "cancelled")) => return Err(broke_off(status)),
        _ => return Ok(()),
    });
    partial.reason = reason.map(str::to_owned);
    partial.blocks = list(&response["output"]).to_vec();
    for (place, item) in list(&response["output"]).iter().enumerate() {
        let (summary, content) = (list(&item["summary"]), list(&item["content"]));
        if item["type"] == "reasoning" {
            let (parts, kind) = if content.is_empty() {
                (summary, ReasoningKind::Summary)
            } else {
                (content, ReasoningKind::Raw)
            };
            partial.think_unseen();
            for part in parts
                .iter()
                .filter_map(|part| part["text"].as_str())
                .filter(|text| !text.is_empty())
            {
                partial.think(&format!("{part}\n\n").into(), kind);
            }
        } else if item["type"] == "function_call" {
            partial.call(place, &item["call_id"], &item["name"], &item["arguments"]);
        } else if item["type"] == "message" {
            partial.end_message();
            for part in content {
                if item["phase"] == "commentary" {
                    partial.remark(part["text"].as_str().unwrap_or_default());
                } else {
                    partial.say(&part["text"]);
                }
                partial.refuse(&part["refusal"]);
            }
        }
    }
    let usage = &response["usage"];
    partial.tokens = Tokens {
        input: count(&usage["input_tokens"]),
        cached: count(&usage["input_tokens_details"]["cached_tokens"]),
        cache_written: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        output: count(&usage["output_tokens"]),
        reasoning: count(&usage["output_tokens_details"]["reasoning_tokens"]),
        ..Tokens::default()
    };
    Ok(())
}

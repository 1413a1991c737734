//! OpenAI Responses.

use serde_json::{Value, json};

use super::finish::broke_off;
use super::{JsonMode, PartialReply, Target, count, list, set};
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::usage::Tokens;
use crate::model::{Fault, Request, Thinking};

pub fn body(target: &Target, request: &Request) -> Value {
    let Target {
        model,
        sampling,
        dialect,
        ..
    } = *target;
    // OpenAI keeps responses for a month unless told not to.
    let mut body = json!({"model": model, "instructions": request.system(), "input": request.user(), "store": false});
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
    for item in list(&response["output"]) {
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

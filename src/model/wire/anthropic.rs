//! Anthropic Messages.

use serde_json::{Value, json};

use super::{JsonMode, PartialReply, Target, count, list, set};
use crate::domain::message::Message;
use crate::domain::reply::ReasoningKind;
use crate::model::{Fault, Request, Thinking};

/// The API needs a cap, and thinking counts against it.
const DEFAULT_CAP: u32 = 16_000;
const SMALLEST_BUDGET: u32 = 1024;

pub fn body(target: &Target, request: &Request) -> Value {
    let Target {
        model,
        sampling,
        dialect,
        ..
    } = *target;
    let cap = sampling.max_tokens.unwrap_or(DEFAULT_CAP);
    let effort = sampling.reasoning_effort.as_deref();
    let system = match request.cache_key {
        Some(_) => {
            json!([{"type": "text", "text": request.system(), "cache_control": {"type": "ephemeral"}}])
        }
        None => json!(request.system()),
    };
    let messages: Vec<Value> = request.turns().iter().map(Message::to_openai).collect();
    let mut body =
        json!({"model": model, "max_tokens": cap, "system": system, "messages": messages});
    set(&mut body, "temperature", sampling.temperature);
    set(&mut body, "top_p", sampling.top_p);
    set(&mut body, "stream", dialect.stream.then_some(true));
    let thinking = match request.thinking {
        _ if !dialect.thinking_switch => None,
        Thinking::Wanted if dialect.thinking_budget => {
            Some(json!({"type": "enabled", "budget_tokens": budget(cap, effort)}))
        }
        // Newer models bill for thinking but leave its text out unless a summary is asked for.
        Thinking::Wanted => Some(json!({"type": "adaptive", "display": "summarized"})),
        Thinking::Off => Some(json!({"type": "disabled"})),
        Thinking::Unasked | Thinking::InTags => None,
    };
    set(&mut body, "thinking", thinking);
    if let Some(effort) = effort.filter(|_| !dialect.thinking_budget) {
        body["output_config"]["effort"] = effort.into();
    }
    if let (Some(schema), JsonMode::Schema) = (&request.schema, dialect.json) {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": **schema});
    }
    body
}

fn budget(cap: u32, effort: Option<&str>) -> u32 {
    let tenths = match effort {
        Some("minimal" | "low") => 2,
        None | Some("medium") => 5,
        Some(_) => 8,
    };
    (cap / 10 * tenths).max(SMALLEST_BUDGET)
}

pub fn absorb(partial: &mut PartialReply, event: &Value) -> Result<(), Fault> {
    let message = event.get("message").unwrap_or(event);
    for block in list(&message["content"])
        .iter()
        .chain([&event["content_block"], &event["delta"]])
    {
        // Text blocks side by side are one message, which citations have cut up.
        if block["type"]
            .as_str()
            .is_some_and(|kind| kind != "text" && !kind.ends_with("_delta"))
        {
            partial.end_message();
        }
        if matches!(
            block["type"].as_str(),
            Some("thinking" | "redacted_thinking")
        ) {
            partial.think_unseen();
            if !partial.reasoning.is_empty() {
                partial.reasoning.push_str("\n\n");
            }
        }
        partial.think(&block["thinking"], ReasoningKind::Summary);
        partial.say(&block["text"]);
    }
    for ending in [message, &event["delta"]] {
        partial.end(&ending["stop_reason"])?;
        let details = ["category", "explanation"].map(|name| ending["stop_details"][name].as_str());
        let stated: Vec<&str> = details.into_iter().flatten().collect();
        if !stated.is_empty() {
            partial.reason = Some(stated.join(": "));
        }
    }
    // Counts in a stream are cumulative, and a later event may leave some out.
    let (usage, tokens) = (&message["usage"], &mut partial.tokens);
    let fresh = count(&usage["input_tokens"]).max(
        tokens
            .input
            .saturating_sub(tokens.cached)
            .saturating_sub(tokens.cache_written),
    );
    tokens.cached = tokens.cached.max(count(&usage["cache_read_input_tokens"]));
    tokens.cache_written = tokens
        .cache_written
        .max(count(&usage["cache_creation_input_tokens"]));
    tokens.input = fresh
        .saturating_add(tokens.cached)
        .saturating_add(tokens.cache_written);
    tokens.output = tokens.output.max(count(&usage["output_tokens"]));
    tokens.reasoning = tokens
        .reasoning
        .max(count(&usage["output_tokens_details"]["thinking_tokens"]));
    Ok(())
}

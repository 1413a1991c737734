//! Anthropic Messages.

use serde_json::{Value, json};

use super::history::{arguments_object, by_role, signed_pieces, tools_called};
use super::{JsonMode, PartialReply, Target, append, cache_mark, cached_text, count, list, set};
use crate::domain::message::{Message, Speaker, Tool, ToolCall};
use crate::domain::reply::ReasoningKind;
use crate::model::provider::Cloud;
use crate::model::{Fault, Request, Thinking};

pub const NAME: &str = "anthropic";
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
        Some(_) => cached_text(request.system(), request.system().len()),
        None => json!(request.system()),
    };
    // A cloud takes the model in the path, and the version in the body. Later versions have no temperature.
    let mut body = match target.provider.cloud {
        None => json!({"model": model}),
        Some(Cloud::Bedrock) => json!({"anthropic_version": "bedrock-2023-05-31"}),
        Some(Cloud::Vertex) => json!({"anthropic_version": "vertex-2023-10-16"}),
    };
    (body["max_tokens"], body["system"]) = (cap.into(), system);
    body["messages"] = messages(request);
    offer_tools(&mut body, request);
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
    // A budget is how the older models are given the effort.
    if let Some(effort) = effort.filter(|_| body["thinking"]["budget_tokens"].is_null()) {
        body["output_config"]["effort"] = effort.into();
    }
    if let (Some(schema), JsonMode::Schema) = (&request.schema, dialect.json) {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": **schema});
    }
    body
}

fn messages(request: &Request) -> Value {
    if !request.is_step {
        return match request.shared_bytes {
            0 => json!([{"role": "user", "content": request.user()}]),
            shared => json!([{"role": "user", "content": cached_text(request.user(), shared)}]),
        };
    }
    let mut messages = by_role(request.turns(), blocks);
    // The next step finds all of this in the cache.
    if let Some(last) = messages
        .last_mut()
        .and_then(|(_, blocks)| blocks.last_mut())
    {
        last["cache_control"] = cache_mark();
    }
    messages
        .into_iter()
        .map(|(role, blocks)| json!({"role": role, "content": blocks}))
        .collect()
}

/// Reasoning that is not signed cannot be sent, so a written history goes without.
fn blocks(message: &Message) -> Vec<Value> {
    if let Some((id, _)) = message.result_of() {
        return vec![json!({"type": "tool_result", "tool_use_id": id, "content": message.text()})];
    }
    signed_pieces(message, NAME).unwrap_or_else(|| {
        let words = (!message.text().is_empty()).then(|| json!({"type": "text", "text": message.text()}));
        let call = |call: &ToolCall| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)});
        words.into_iter().chain(message.tool_calls().map(call)).collect()
    })
}

fn offer_tools(body: &mut Value, request: &Request) {
    let offer = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(offer).collect();
    } else if request
        .messages
        .iter()
        .any(|message| message.role == Speaker::Tool)
    {
        // A history with tool calls needs tools, so it gets those that it names, and may call none.
        body["tools"] = tools_called(&request.messages)
            .iter()
            .map(|name| json!({"name": name, "input_schema": {"type": "object"}}))
            .collect();
        body["tool_choice"] = json!({"type": "none"});
    }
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
        keep_block(partial, block);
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

/// A stream sends its blocks one after another, each as a start and then its pieces.
fn keep_block(partial: &mut PartialReply, block: &Value) {
    match (block["type"].as_str(), partial.blocks.last_mut()) {
        (Some(kind), Some(last)) if kind.ends_with("_delta") => {
            ["text", "thinking", "signature", "partial_json"]
                .iter()
                .for_each(|field| append(last, block, field));
        }
        (Some(kind), _) if !kind.ends_with("_delta") => partial.blocks.push(block.clone()),
        _ => {}
    }
}

/// The blocks as they can be sent back. This also reads the tool calls, which are whole only now.
pub fn signed(partial: &mut PartialReply) -> Value {
    let mut blocks = std::mem::take(&mut partial.blocks);
    blocks.retain(|block| {
        block["type"] != "text"
            || block["text"]
                .as_str()
                .is_some_and(|text| !text.trim().is_empty())
    });
    for (place, block) in blocks
        .iter_mut()
        .enumerate()
        .filter(|(_, block)| block["type"] == "tool_use")
    {
        let streamed = block
            .as_object_mut()
            .and_then(|fields| fields.shift_remove("partial_json"));
        let arguments = streamed
            .filter(|text| text != "")
            .unwrap_or_else(|| block["input"].clone());
        partial.call(place, &block["id"], &block["name"], &arguments);
        block["input"] = arguments_object(&partial.calls[&place]);
    }
    blocks.into()
}

//! Amazon Bedrock's Converse, which all of its models speak.

use serde_json::{Value, json};

use super::history::{arguments_object, by_role, signed_pieces, tools_called};
use super::{PartialReply, Target, count, list, set};
use crate::domain::message::{Message, Tool, ToolCall};
use crate::domain::reply::ReasoningKind;
use crate::domain::usage::Tokens;
use crate::model::{Fault, Request};

pub const NAME: &str = "converse";

/// Bedrock's own caps are as low as 512 tokens, and it refuses one above a model's limit. The first match counts.
const USUAL_CAPS: [(&str, u32); 12] = [
    ("gpt-oss", 64_000),
    ("nova-2", 32_000),
    ("nova", 10_000),
    ("llama3-8b", 2048),
    ("llama3-70b", 2048),
    ("llama3", 4096),
    ("llama4", 8192),
    ("mistral-large-3", 32_768),
    ("mistral-large", 8192),
    ("mistral-7b", 8192),
    ("mixtral", 4096),
    ("palmyra", 8192),
];

/// Each family of models has its own field for the effort.
fn effort_fields(model: &str, effort: &str) -> Value {
    if model.contains("nova") {
        match effort {
            "none" => json!({"reasoningConfig": {"type": "disabled"}}),
            effort => json!({"reasoningConfig": {"type": "enabled", "maxReasoningEffort": effort}}),
        }
    } else if model.contains("gpt-") && !model.contains("gpt-oss") {
        json!({"reasoning": {"effort": effort}})
    } else {
        json!({"reasoning_effort": effort})
    }
}

fn usual_cap(model: &str, effort: Option<&str>) -> Option<u32> {
    let (_, cap) = USUAL_CAPS
        .iter()
        .find(|(family, _)| model.contains(family))?;
    // Nova takes no cap at its highest effort.
    (!(model.contains("nova") && effort == Some("high"))).then_some(*cap)
}

pub fn body(
    Target {
        sampling, model, ..
    }: &Target,
    request: &Request,
) -> Value {
    let (model, effort) = (model.to_lowercase(), sampling.reasoning_effort.as_deref());
    let messages = by_role(request.turns(), blocks)
        .into_iter()
        .map(|(role, blocks)| json!({"role": role, "content": blocks}));
    let mut body =
        json!({"system": [{"text": request.system()}], "messages": Value::from_iter(messages)});
    let mut config = json!({});
    set(
        &mut config,
        "maxTokens",
        sampling.max_tokens.or(usual_cap(&model, effort)),
    );
    set(&mut config, "temperature", sampling.temperature);
    set(&mut config, "topP", sampling.top_p);
    body["inferenceConfig"] = config;
    set(
        &mut body,
        "additionalModelRequestFields",
        effort.map(|effort| effort_fields(&model, effort)),
    );
    let offer = |tool: &Tool| {
        let mut spec = json!({"name": tool.name, "inputSchema": {"json": tool.parameters}});
        set(
            &mut spec,
            "description",
            Some(tool.description.as_str()).filter(|text| !text.is_empty()),
        );
        json!({"toolSpec": spec})
    };
    let mut tools = Vec::from_iter(request.tools.iter().map(offer));
    if tools.is_empty() {
        // A history with tool calls needs tools, so it gets those that it names.
        let named =
            |name| json!({"toolSpec": {"name": name, "inputSchema": {"json": {"type": "object"}}}});
        tools.extend(tools_called(&request.messages).into_iter().map(named));
    }
    set(
        &mut body,
        "toolConfig",
        (!tools.is_empty()).then(|| json!({"tools": tools})),
    );
    body
}

fn blocks(message: &Message) -> Vec<Value> {
    if let Some((id, _)) = message.result_of() {
        return vec![
            json!({"toolResult": {"toolUseId": id, "content": [{"text": message.text()}]}}),
        ];
    }
    // Reasoning goes back only if it is signed or sealed. DeepSeek refuses any other.
    let is_sendable = |block: &Value| {
        block.get("reasoningContent").is_none_or(|reasoning| {
            reasoning["reasoningText"]["signature"]
                .as_str()
                .is_some_and(|signature| !signature.is_empty())
                || !reasoning["redactedContent"].is_null()
        })
    };
    let sendable = |blocks: Vec<Value>| Vec::from_iter(blocks.into_iter().filter(is_sendable));
    signed_pieces(message, NAME).map(sendable).unwrap_or_else(|| {
        let words = (!message.text().is_empty()).then(|| json!({"text": message.text()}));
        let call = |call: &ToolCall| json!({"toolUse": {"toolUseId": call.id, "name": call.name, "input": arguments_object(call)}});
        words.into_iter().chain(message.tool_calls().map(call)).collect()
    })
}

pub fn absorb(partial: &mut PartialReply, event: &Value) -> Result<(), Fault> {
    for (place, block) in list(&event["output"]["message"]["content"])
        .iter()
        .enumerate()
    {
        if let Some(call) = block.get("toolUse") {
            partial.call(place, &call["toolUseId"], &call["name"], &call["input"]);
        } else if let Some(reasoning) = block.get("reasoningContent") {
            partial.end_message();
            partial.think_unseen();
            partial.think(&reasoning["reasoningText"]["text"], ReasoningKind::Raw);
        } else {
            partial.say(&block["text"]);
        }
        // A blank text may come, and may not be sent back.
        if block["text"]
            .as_str()
            .is_none_or(|text| !text.trim().is_empty())
        {
            partial.blocks.push(block.clone());
        }
    }
    partial.end(&event["stopReason"])?;
    let usage = &event["usage"];
    let (cached, cache_written) = (
        count(&usage["cacheReadInputTokens"]),
        count(&usage["cacheWriteInputTokens"]),
    );
    partial.tokens = Tokens {
        input: count(&usage["inputTokens"])
            .saturating_add(cached)
            .saturating_add(cache_written),
        cached,
        cache_written,
        output: count(&usage["outputTokens"]),
        ..Tokens::default()
    };
    Ok(())
}

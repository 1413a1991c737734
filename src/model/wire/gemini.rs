//! Gemini generateContent.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::history::{arguments_object, by_role, signed_pieces};
use super::{
    JsonMode, PartialReply, Target, append, count, first_reply, list, set, text, thinking_budget,
};
use crate::domain::message::{Message, Speaker, Tool, ToolCall};
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::usage::Tokens;
use crate::model::{Fault, Request, Thinking};

pub const NAME: &str = "gemini";
/// Google's stand-in for the signature of a call that the model did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn path(target: &Target) -> String {
    let method = if target.dialect.stream {
        "streamGenerateContent?alt=sse"
    } else {
        "generateContent"
    };
    let models = if target.provider.cloud.is_some() {
        "/publishers/google/models"
    } else {
        "/v1beta/models"
    };
    format!(
        "{models}/{}:{method}",
        target.model.trim_start_matches("models/")
    )
}

pub fn body(target: &Target, request: &Request) -> Value {
    let Target {
        model,
        sampling,
        dialect,
        ..
    } = *target;
    let mut config = json!({});
    set(&mut config, "temperature", sampling.temperature);
    set(&mut config, "topP", sampling.top_p);
    set(&mut config, "maxOutputTokens", sampling.max_tokens);
    match request.thinking {
        Thinking::Wanted if dialect.thinking_switch => {
            config["thinkingConfig"]["includeThoughts"] = true.into()
        }
        Thinking::Off if dialect.thinking_switch => {
            config["thinkingConfig"]["thinkingBudget"] = 0.into()
        }
        _ => {}
    }
    match sampling.reasoning_effort.as_deref() {
        // The 2.5 models take a budget, and later ones a level.
        Some(effort) if model.contains("-2.5") => {
            config["thinkingConfig"]["thinkingBudget"] = thinking_budget(effort).into()
        }
        Some(effort) => config["thinkingConfig"]["thinkingLevel"] = effort.to_uppercase().into(),
        None => {}
    }
    if let (Some(schema), JsonMode::Schema) = (&request.schema, dialect.json) {
        config["responseMimeType"] = "application/json".into();
        config["responseJsonSchema"] = Value::clone(schema);
    }
    let mut body = json!({"systemInstruction": {"parts": [{"text": request.system()}]}});
    body["contents"] = contents(request);
    body["generationConfig"] = config;
    if !request.tools.is_empty() {
        let declare = |tool: &Tool| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters});
        body["tools"] =
            json!([{"functionDeclarations": Value::from_iter(request.tools.iter().map(declare))}]);
    }
    body
}

fn contents(request: &Request) -> Value {
    // A result names its call's id only if the model gave one.
    let mut given_ids = HashSet::new();
    let parts = |message: &Message| {
        if let Some((id, name)) = message.result_of() {
            let mut result = json!({"name": name, "response": {"output": message.text()}});
            set(&mut result, "id", given_ids.contains(id).then_some(id));
            return vec![json!({ "functionResponse": result })];
        }
        let parts = signed_pieces(message, NAME).unwrap_or_else(|| written_parts(message));
        given_ids.extend(parts.iter().map(|part| text(&part["functionCall"]["id"])));
        parts
    };
    let content = |(role, parts)| json!({"role": if role == Speaker::Assistant { "model" } else { "user" }, "parts": parts});
    by_role(request.turns(), parts)
        .into_iter()
        .map(content)
        .collect()
}

fn written_parts(message: &Message) -> Vec<Value> {
    let words = (!message.text().is_empty()).then(|| json!({"text": message.text()}));
    let call = |call: &ToolCall| json!({"functionCall": {"name": call.name, "args": arguments_object(call)}, "thoughtSignature": NO_SIGNATURE});
    words
        .into_iter()
        .chain(message.tool_calls().map(call))
        .collect()
}

/// A stream's pieces of one text are joined. A part with a signature must stay by itself.
fn keep_part(kept: &mut Vec<Value>, part: &Value) {
    let is_plain_text =
        |part: &Value| part["text"].is_string() && part["thoughtSignature"].is_null();
    match kept.last_mut() {
        Some(last)
            if is_plain_text(last) && is_plain_text(part) && last["thought"] == part["thought"] =>
        {
            append(last, part, "text")
        }
        _ if is_plain_text(part) && part["text"] == "" => {}
        _ => kept.push(part.clone()),
    }
}

pub fn absorb(partial: &mut PartialReply, event: &Value) -> Result<(), Fault> {
    let candidate = first_reply(&event["candidates"]);
    for part in list(&candidate["content"]["parts"]) {
        keep_part(&mut partial.blocks, part);
        if let Some(call) = part.get("functionCall").filter(|call| call.is_object()) {
            partial.call(
                partial.calls.len(),
                &call["id"],
                &call["name"],
                &call["args"],
            );
        } else if part["thought"] == true {
            partial.end_message();
            partial.think(&part["text"], ReasoningKind::Summary);
        } else {
            partial.say(&part["text"]);
        }
    }
    partial.end(&candidate["finishReason"])?;
    if let Some(reason) = event["promptFeedback"]["blockReason"].as_str() {
        (partial.finish, partial.reason) = (Some(Finish::Blocked), Some(reason.into()));
    }
    if let Some(usage) = event.get("usageMetadata") {
        let thoughts = count(&usage["thoughtsTokenCount"]);
        partial.tokens = Tokens {
            input: count(&usage["promptTokenCount"]),
            cached: count(&usage["cachedContentTokenCount"]),
            // Thoughts are billed as output but are not in the candidates' count.
            output: count(&usage["candidatesTokenCount"]).saturating_add(thoughts),
            reasoning: thoughts,
            ..Tokens::default()
        };
    }
    Ok(())
}

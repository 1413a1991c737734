//! OpenAI Chat Completions, and the many servers that speak it.

use serde_json::{Value, json};

use super::{JsonMode, PartialReply, Target, count, finish, first_reply, list, set};
use crate::domain::message::Message;
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::usage::Tokens;
use crate::model::provider::Switch;
use crate::model::{Fault, Request, Thinking};

pub fn body(target: &Target, request: &Request) -> Value {
    let Target {
        provider,
        model,
        sampling,
        dialect,
    } = *target;
    let marks_cache = request.cache_key.is_some()
        && provider.switch == Switch::ReasoningObject
        && model.starts_with("anthropic/");
    let mut messages: Vec<Value> = request.messages.iter().map(Message::to_openai).collect();
    if marks_cache {
        messages[0]["content"] = json!([{"type": "text", "text": request.system(), "cache_control": {"type": "ephemeral"}}]);
    }
    let mut body = json!({ "model": model });
    body["messages"] = messages.into();
    set(&mut body, "temperature", sampling.temperature);
    set(&mut body, "top_p", sampling.top_p);
    set(
        &mut body,
        if dialect.newer_cap_name {
            "max_completion_tokens"
        } else {
            "max_tokens"
        },
        sampling.max_tokens,
    );
    set(
        &mut body,
        "prompt_cache_key",
        request.cache_key.clone().filter(|_| dialect.cache_key),
    );
    ask_for_reasoning(&mut body, target, request.thinking);
    match (&request.schema, dialect.json) {
        (Some(schema), JsonMode::Schema) => {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "strict": true}});
            body["response_format"]["json_schema"]["schema"] = Value::clone(schema);
        }
        (Some(_), JsonMode::Object) => body["response_format"] = json!({"type": "json_object"}),
        _ => {}
    }
    if dialect.stream {
        body["stream"] = true.into();
        set(
            &mut body,
            "stream_options",
            dialect.stream_usage.then(|| json!({"include_usage": true})),
        );
    }
    body
}

fn ask_for_reasoning(body: &mut Value, target: &Target, thinking: Thinking) {
    let effort = target.sampling.reasoning_effort.as_deref();
    let switch = target.provider.switch;
    if let (Switch::ReasoningObject, Some(effort)) = (switch, effort) {
        body["reasoning"] = json!({ "effort": effort });
        return;
    }
    set(body, "reasoning_effort", effort);
    let on = match thinking {
        Thinking::Wanted | Thinking::Off if target.dialect.thinking_switch => {
            thinking == Thinking::Wanted
        }
        _ => return,
    };
    match switch {
        Switch::EffortOnly => set(
            body,
            "reasoning_effort",
            (!on && effort.is_none()).then_some("none"),
        ),
        Switch::ThinkingType => {
            body["thinking"] = json!({"type": if on { "enabled" } else { "disabled" }})
        }
        Switch::EnableThinking => body["enable_thinking"] = on.into(),
        Switch::ReasoningObject => body["reasoning"] = json!({ "enabled": on }),
        Switch::TemplateArguments => {
            body["chat_template_kwargs"] = json!({"enable_thinking": on, "thinking": on})
        }
    }
}

/// Closed models give out only summaries, whatever a gateway calls the field.
pub fn summarises(model: &str) -> bool {
    let name = model.rsplit('/').next().unwrap_or(model);
    ["claude-", "gemini-"]
        .iter()
        .any(|family| name.starts_with(family))
}

pub fn absorb(partial: &mut PartialReply, event: &Value) -> Result<(), Fault> {
    let choice = first_reply(&event["choices"]);
    let whole = choice["message"].is_object();
    let message = if whole {
        &choice["message"]
    } else {
        &choice["delta"]
    };
    if partial.finish.is_some() && message["role"].is_string() {
        partial.end_message();
    }
    absorb_reasoning(partial, message);
    partial.say(&message["content"]);
    for part in list(&message["content"]) {
        if part["type"] == "thinking" {
            partial.end_message();
        }
        partial.think(&part["thinking"], ReasoningKind::Raw);
        list(&part["thinking"])
            .iter()
            .for_each(|piece| partial.think(&piece["text"], ReasoningKind::Raw));
        partial.say(&part["text"]);
    }
    partial.refuse(&message["refusal"]);
    partial.end(&choice["finish_reason"])?;
    // A gateway may call any end normal, and pass the model's own reason on beside it.
    let native = &choice["native_finish_reason"];
    let native_finish = native
        .as_str()
        .and_then(|reason| finish::meaning(reason).ok());
    if matches!(
        native_finish,
        Some(Finish::Truncated | Finish::Refused | Finish::Blocked)
    ) {
        partial.end(native)?;
    }
    if whole {
        partial.finish.get_or_insert(Finish::Stop);
    }
    if let Some(usage) = [&event["usage"], &event["x_groq"]["usage"]]
        .into_iter()
        .find(|usage| usage.is_object())
    {
        let details = &usage["prompt_tokens_details"];
        let (input, cached) = prompt_tokens(usage);
        partial.tokens = Tokens {
            input,
            cached,
            cache_written: count(&details["cache_write_tokens"]),
            output: count(&usage["completion_tokens"]),
            reasoning: count(&usage["completion_tokens_details"]["reasoning_tokens"]),
            billed: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
            batch: false,
        };
    }
    Ok(())
}

/// All the prompt's tokens, and the cached ones among them.
fn prompt_tokens(usage: &Value) -> (u32, u32) {
    let total = count(&usage["prompt_tokens"]);
    let within = count(&usage["prompt_tokens_details"]["cached_tokens"])
        .max(count(&usage["prompt_cache_hit_tokens"]));
    let cached = within.max(count(&usage["cache_read_input_tokens"]));
    // A gateway that gives only Anthropic's field leaves the cached tokens out of the total, as Anthropic does.
    if within == 0 || cached > total {
        (total.saturating_add(cached), cached)
    } else {
        (total, cached)
    }
}

/// The plain field and the details overlap, so only one of them is taken.
fn absorb_reasoning(partial: &mut PartialReply, message: &Value) {
    let details = list(&message["reasoning_details"]);
    let summarised = |detail: &Value| {
        let closed = detail["format"]
            .as_str()
            .is_some_and(|format| format.starts_with("anthropic") || format.starts_with("google"));
        detail["type"] == "reasoning.summary" || closed
    };
    let summary = partial.kind == ReasoningKind::Summary || details.iter().any(summarised);
    let kind = if summary {
        ReasoningKind::Summary
    } else {
        ReasoningKind::Raw
    };
    let mut fields = ["reasoning_content", "reasoning"]
        .into_iter()
        .map(|name| &message[name]);
    if let Some(text) = fields.find(|text| text.as_str().is_some_and(|text| !text.is_empty())) {
        return partial.think(text, kind);
    }
    for detail in details {
        partial.think(&detail["text"], kind);
        partial.think(&detail["summary"], kind);
        if detail["type"] == "reasoning.encrypted" {
            partial.think_unseen();
        }
    }
}

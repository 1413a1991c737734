//! OpenAI Chat Completions, and the many servers that speak it.

use serde_json::{Value, json};

use super::{
    JsonMode, PartialReply, Target, append, cached_text, count, finish, first_reply, list, set,
    thinking_budget,
};
use crate::domain::message::{Message, Speaker, Tool};
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::usage::Tokens;
use crate::model::provider::Switch;
use crate::model::{Fault, Request, Thinking};

pub const NAME: &str = "chat";
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

pub fn body(target: &Target, request: &Request) -> Value {
    let Target {
        model,
        sampling,
        dialect,
        ..
    } = *target;
    let mut body = json!({ "model": model });
    body["messages"] = messages(target, request).into();
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(Tool::to_openai).collect();
    }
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

fn messages(target: &Target, request: &Request) -> Vec<Value> {
    let mut sent = Vec::new();
    for turn in request.messages.split_inclusive(Message::is_answer) {
        // DeepSeek wants all reasoning back as soon as tools are on offer.
        let with_reasoning = turn.iter().any(|message| message.role == Speaker::Tool)
            || (!request.tools.is_empty() && target.model.to_lowercase().contains("deepseek"))
            || (!request.tools.is_empty() && target.provider.switch == Switch::ThinkingType);
        sent.extend(turn.iter().map(|one| message(target, one, with_reasoning)));
    }
    // Claude caches only what is marked, also behind a gateway.
    if request.cache_key.is_some()
        && target.provider.switch == Switch::ReasoningObject
        && target.model.starts_with("anthropic/")
    {
        sent[0]["content"] = cached_text(request.system(), request.system().len());
        let last = request.messages.last().map_or("", Message::text);
        let cached_bytes = if request.is_step {
            last.len()
        } else {
            request.shared_bytes
        };
        if let Some(message) = sent.last_mut().filter(|_| cached_bytes > 0) {
            message["content"] = cached_text(last, cached_bytes);
        }
    }
    sent
}

fn message(target: &Target, message: &Message, with_reasoning: bool) -> Value {
    let mut sent = message.to_openai();
    for (index, call) in message.tool_calls().enumerate() {
        let sent_call = &mut sent["tool_calls"][index];
        sent_call["function"]["arguments"] = call.sendable_arguments().into();
        if let Some(signature) = &call.signature {
            sent_call["extra_content"] = json!({"google": {"thought_signature": signature}});
        }
        if message.text().is_empty() {
            sent["content"] = Value::Null;
        }
    }
    // Servers refuse one another's fields, so reasoning goes back in the one that it came in.
    let signed = message.signed(NAME).unwrap_or(&Value::Null);
    set(
        &mut sent,
        "reasoning_details",
        signed.get("reasoning_details").cloned(),
    );
    if with_reasoning && message.role == Speaker::Assistant {
        // DeepSeek wants the field in a written history too.
        if target.provider.switch == Switch::ThinkingType {
            sent["reasoning_content"] = message.reasoning().unwrap_or_default().into();
        }
        for field in REASONING_FIELDS {
            set(&mut sent, field, signed.get(field).cloned());
        }
    }
    sent
}

/// The reasoning as it came.
pub fn signed(partial: &mut PartialReply) -> Option<Value> {
    if !partial.reasoning_details.is_empty() {
        return Some(json!({"reasoning_details": std::mem::take(&mut partial.reasoning_details)}));
    }
    Some(json!({ partial.reasoning_field?: partial.reasoning }))
}

fn ask_for_reasoning(body: &mut Value, target: &Target, thinking: Thinking) {
    let effort = target.sampling.reasoning_effort.as_deref();
    let switch = target.provider.switch;
    if let (Switch::ReasoningObject, Some(effort)) = (switch, effort) {
        body["reasoning"] = json!({ "effort": effort });
        return;
    }
    if switch == Switch::EnableThinking {
        set(
            body,
            "thinking_budget",
            effort.map(thinking_budget).filter(|tokens| *tokens > 0),
        );
    } else {
        set(body, "reasoning_effort", effort);
    }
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
        Switch::EnableThinking => body["enable_thinking"] = (on && effort != Some("none")).into(),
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
    // Some servers put both in each piece of a stream. The message is then a copy of the piece, or of all so far.
    let has_delta = choice["delta"].as_object().is_some_and(|delta| {
        partial.has_deltas
            || delta
                .iter()
                .any(|(field, value)| field != "role" && !value.is_null() && value != "")
    });
    let whole = choice["message"].is_object()
        && !has_delta
        && !(partial.has_deltas && choice["delta"].is_null());
    partial.has_deltas |= has_delta;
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
    list(&message["tool_calls"])
        .iter()
        .for_each(|piece| partial.streamed_calls.add(piece, whole));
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
    ) || native.as_str().is_some_and(finish::is_malformed_call)
    {
        partial.end(native)?;
    }
    if whole && event["object"] != "chat.completion.chunk" {
        partial.finish.get_or_insert(Finish::Stop);
    }
    if let Some(usage) = [&event["usage"], &event["x_groq"]["usage"]]
        .into_iter()
        .find(|usage| usage.is_object())
    {
        partial.tokens = tokens(usage);
    }
    Ok(())
}

/// A stream cuts a detail's text into pieces, and its signature comes last.
fn keep_detail(kept: &mut Vec<Value>, detail: &Value) {
    let goes_on = |last: &&mut Value| {
        let is_signed = last["signature"]
            .as_str()
            .is_some_and(|signature| !signature.is_empty());
        last["type"] == detail["type"]
            && last["index"] == detail["index"]
            && detail["data"].is_null()
            && !is_signed
    };
    match kept.last_mut().filter(goes_on) {
        Some(last) => ["text", "summary", "signature"]
            .iter()
            .for_each(|field| append(last, detail, field)),
        None if detail.is_object() => kept.push(detail.clone()),
        None => {}
    }
}

fn tokens(usage: &Value) -> Tokens {
    let (details, prompt) = (
        &usage["prompt_tokens_details"],
        count(&usage["prompt_tokens"]),
    );
    let within = count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
    let cached = within.max(count(&usage["cache_read_input_tokens"]));
    let written_within =
        count(&details["cache_write_tokens"]).max(count(&details["cache_creation_tokens"]));
    let cache_written = written_within.max(count(&usage["cache_creation_input_tokens"]));
    // A gateway that gives only Anthropic's fields leaves the cache out of the prompt's count, as Anthropic does.
    let cache = cached.saturating_add(cache_written);
    let is_apart = (within == 0 && written_within == 0) || cache > prompt;
    let input = prompt.saturating_add(if is_apart { cache } else { 0 });
    // Some servers count the reasoning beside the completion, which shows in the total or in its size.
    let (completion, reasoning) = (
        count(&usage["completion_tokens"]),
        count(&usage["completion_tokens_details"]["reasoning_tokens"])
            .max(count(&usage["reasoning_tokens"])),
    );
    let output = match count(&usage["total_tokens"]) {
        0 if reasoning > completion => completion.saturating_add(reasoning),
        total => completion.max(total.saturating_sub(input)),
    };
    Tokens {
        input,
        cached,
        cache_written,
        output,
        reasoning,
        billed: billed(usage),
        batch: false,
    }
}

fn billed(usage: &Value) -> Option<f64> {
    let dollars = |amount: &Value| amount.as_f64().filter(|amount| *amount >= 0.0);
    // With the user's own key, OpenRouter's cost is only its fee, and the provider bills the rest.
    let upstream = if usage["is_byok"] == true {
        dollars(&usage["cost_details"]["upstream_inference_cost"])?
    } else {
        0.0
    };
    Some(dollars(&usage["cost"])? + upstream)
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
    details
        .iter()
        .for_each(|detail| keep_detail(&mut partial.reasoning_details, detail));
    let is_filled = |field: &&str| message[field].as_str().is_some_and(|text| !text.is_empty());
    if let Some(field) = REASONING_FIELDS.into_iter().find(is_filled) {
        partial.reasoning_field = Some(field);
        return partial.think(&message[field], kind);
    }
    for detail in details {
        partial.think(&detail["text"], kind);
        partial.think(&detail["summary"], kind);
        if detail["type"] == "reasoning.encrypted" {
            partial.think_unseen();
        }
    }
}

//! The five wire formats, as pure functions: a request to JSON, and bytes to a reply.

mod anthropic;
mod chat;
mod converse;
mod dialect;
pub mod finish;
mod gemini;
mod history;
mod logprobs;
mod responses;
mod streamed_calls;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::convert::Infallible;

use futures_util::{FutureExt, StreamExt, stream};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::Secrets;
use super::provider::{Cloud, Provider};
use super::{Completion, Fault, FaultKind, Request, echo};
use crate::domain::facts::Served;
use crate::domain::json_size::{MOST_VALUES, check_json_size};
use crate::domain::manifest::Sampling;
use crate::domain::message::ToolCall;
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::secret::hide_in_fields;
use crate::domain::text::{excerpt, without_lone_surrogates};
use crate::domain::usage::Tokens;

pub use dialect::{Dialect, Format, JsonMode};
pub use logprobs::scored_tokens;

/// A Bedrock model may be named by an ARN, whose slashes must not divide the path.
const PATH_SEGMENT: &AsciiSet = &CONTROLS.add(b'/').add(b'?').add(b'#').add(b'%').add(b' ');

/// A model at a provider, and how it is spoken to.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub provider: &'a Provider,
    pub model: &'a str,
    pub sampling: &'a Sampling,
    pub dialect: Dialect,
}

impl Target<'_> {
    /// The path below the base URL.
    pub fn path(&self) -> String {
        let model = utf8_percent_encode(self.model, PATH_SEGMENT);
        match (self.dialect.format, self.provider.cloud) {
            (Format::Chat, _) => "/chat/completions".into(),
            (Format::Responses, _) => "/responses".into(),
            (Format::Anthropic, None) => "/v1/messages".into(),
            (Format::Anthropic, Some(Cloud::Bedrock)) => format!("/model/{model}/invoke"),
            (Format::Anthropic, Some(Cloud::Vertex)) => {
                let method = if self.dialect.stream {
                    "streamRawPredict"
                } else {
                    "rawPredict"
                };
                format!("/publishers/anthropic/models/{model}:{method}")
            }
            (Format::Gemini, _) => gemini::path(self),
            (Format::Converse, _) => format!("/model/{model}/converse"),
        }
    }

    pub fn body(&self, request: &Request) -> Value {
        let request = &*history::adapted(request, self.dialect.format);
        let mut body = match self.dialect.format {
            Format::Chat => chat::body(self, request),
            Format::Responses => responses::body(self, request),
            Format::Anthropic => anthropic::body(self, request),
            Format::Gemini => gemini::body(self, request),
            Format::Converse => converse::body(self, request),
        };
        for (name, value) in &self.sampling.extra_body {
            overlay(&mut body, name, value);
        }
        body
    }

    /// Reads what came back for `request`.
    pub fn read_answer(
        &self,
        request: &Request,
        status: u16,
        body: &str,
    ) -> Result<Completion, Fault> {
        check_json_size(body, MOST_VALUES).map_err(|problem| Fault {
            reply_lost: true,
            ..Fault::new(FaultKind::TooLong, format!("the reply has {problem}"))
        })?;
        if status < 300 {
            return self.read(status, body);
        }
        let mut error =
            serde_json::from_str(&without_lone_surrogates(body)).unwrap_or_else(|_| body.into());
        echo::remove(&mut error, request);
        self.read_value(status, error)
    }

    /// Reads a reply, streamed or not, whichever was asked for.
    pub fn read(&self, status: u16, body: &str) -> Result<Completion, Fault> {
        let body = &*without_lone_surrogates(body);
        match serde_json::from_str::<Value>(body) {
            Ok(Value::Array(events)) if status < 300 => {
                self.read_events(status, events, Delivery::OpenStream)
            }
            Ok(whole) => self.read_value(status, whole),
            Err(_) if status >= 300 => Err(Fault::classify(self.provider, status, &body.into())),
            Err(error) => match events(body)? {
                (events, _) if events.is_empty() => Err(unreadable(format!(
                    "the reply is neither JSON nor an event stream: {error}"
                ))),
                (events, delivery) => self.read_events(status, events, delivery),
            },
        }
    }

    pub fn read_value(&self, status: u16, whole: Value) -> Result<Completion, Fault> {
        if status < 300 {
            return self.read_events(status, vec![whole], Delivery::Whole);
        }
        let whole = whole.get(0).unwrap_or(&whole);
        blocked_or(Fault::classify(
            self.provider,
            status,
            error_in(whole).unwrap_or(whole),
        ))
    }

    fn read_events(
        &self,
        status: u16,
        events: Vec<Value>,
        delivery: Delivery,
    ) -> Result<Completion, Fault> {
        let mut partial = PartialReply::default();
        for event in &events {
            if let Some(error) = error_in(event) {
                // OpenRouter follows a "length" finish with an error that only repeats it.
                if partial.finish != Some(Finish::Truncated) {
                    let mut fault = Fault::classify(self.provider, status, error);
                    let begun = &event["choices"][0]["message"]["content"];
                    fault.reply_lost |= !(partial.content.is_empty()
                        && partial.reasoning.is_empty()
                        && begun.is_null());
                    return blocked_or(fault);
                }
            }
            partial.served.absorb(event);
            match self.dialect.format {
                Format::Anthropic => anthropic::absorb(&mut partial, event)?,
                Format::Gemini => gemini::absorb(&mut partial, event)?,
                Format::Converse => converse::absorb(&mut partial, event)?,
                // Batch files and proxies may answer either OpenAI format with the other.
                Format::Chat | Format::Responses if event.get("choices").is_some() => {
                    chat::absorb(&mut partial, event)?
                }
                Format::Chat | Format::Responses => responses::absorb(&mut partial, event)?,
            }
        }
        self.completion(partial, delivery)
    }

    fn completion(
        &self,
        mut partial: PartialReply,
        delivery: Delivery,
    ) -> Result<Completion, Fault> {
        let (tokens, signed) = (partial.tokens, self.signed(&mut partial));
        let finish = match (partial.finish, delivery) {
            (Some(finish), _) => finish,
            (None, Delivery::Whole) if !partial.content.is_empty() => Finish::Stop,
            (None, Delivery::Whole) => return Err(unreadable("the response holds no reply")),
            // A proxy may close a broken stream with [DONE], but only the server can count the tokens.
            (None, Delivery::ClosedStream) if tokens.output > 0 => Finish::Stop,
            (None, _) => return Err(unreadable("the stream ended before the reply did")),
        };
        let finish = match finish {
            _ if partial.refused => Finish::Refused,
            // Some servers report a normal end at the token limit.
            Finish::Stop | Finish::ToolCalls
                if self.sampling.output_cap() == Some(tokens.output) =>
            {
                Finish::Truncated
            }
            finish => finish,
        };
        let kind = match partial.kind {
            ReasoningKind::Raw if chat::summarises(self.model) => ReasoningKind::Summary,
            ReasoningKind::None if tokens.reasoning > 0 => ReasoningKind::Redacted,
            kind => kind,
        };
        let mut reply = Reply::split(&partial.reasoning, kind, &partial.content, finish)
            .with_tool_calls(
                partial
                    .calls
                    .into_values()
                    .chain(partial.streamed_calls.finish())
                    .collect(),
            );
        reply.signed = signed;
        if matches!(
            reply.finish,
            Finish::Refused | Finish::Blocked | Finish::Incomplete
        ) {
            let stated = if partial.refused {
                Some(partial.content)
            } else {
                partial.reason
            };
            reply.reason = stated.map(|reason| excerpt(&reason, 400));
        }
        Ok(Completion {
            reply,
            tokens,
            served: partial.served,
        })
    }

    /// What must be sent back unchanged if the conversation goes on, under the name of its format.
    fn signed(&self, partial: &mut PartialReply) -> Value {
        let (name, signed) = match self.dialect.format {
            _ if partial.blocks.is_empty() => (chat::NAME, chat::signed(partial)),
            Format::Anthropic => (anthropic::NAME, Some(anthropic::signed(partial))),
            Format::Gemini => (
                gemini::NAME,
                Some(std::mem::take(&mut partial.blocks).into()),
            ),
            Format::Converse => (
                converse::NAME,
                Some(std::mem::take(&mut partial.blocks).into()),
            ),
            Format::Chat | Format::Responses => (
                responses::NAME,
                Some(std::mem::take(&mut partial.blocks).into()),
            ),
        };
        signed.map_or(Value::Null, |signed| {
            Map::from_iter([(name.to_owned(), signed)]).into()
        })
    }
}

#[derive(Clone, Copy)]
enum Delivery {
    Whole,
    /// A stream that ended with `[DONE]`.
    ClosedStream,
    OpenStream,
}

/// The request's settings: its body without the messages, which the store can rebuild, and without any secret.
pub fn settings(mut body: Value, secrets: &Secrets) -> String {
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|name, _| {
            ![
                "messages",
                "system",
                "input",
                "instructions",
                "contents",
                "systemInstruction",
                "tools",
                "toolConfig",
            ]
            .contains(&name.as_str())
        });
    }
    for schema in [
        "/response_format/json_schema/schema",
        "/text/format/schema",
        "/output_config/format/schema",
        "/generationConfig/responseJsonSchema",
    ] {
        if let Some(schema) = body.pointer_mut(schema) {
            *schema = "omitted".into();
        }
    }
    if let Some(fields) = body.as_object_mut() {
        hide_in_fields(fields, &|text| secrets.is_in(text));
    }
    body.to_string()
}

/// A reply as its parts arrive.
#[derive(Default)]
struct PartialReply {
    reasoning: String,
    kind: ReasoningKind,
    content: String,
    message_ended: bool,
    refused: bool,
    finish: Option<Finish>,
    /// The server's own words for `finish`.
    reason: Option<String>,
    tokens: Tokens,
    served: Served,
    /// By their place in the reply.
    calls: BTreeMap<usize, ToolCall>,
    streamed_calls: streamed_calls::StreamedCalls,
    /// Whether a piece of a Chat Completions stream has come.
    has_deltas: bool,
    /// The reply in the provider's own pieces.
    blocks: Vec<Value>,
    /// Chat Completions has none of those. These are the field that held the reasoning, and its details.
    reasoning_field: Option<&'static str>,
    reasoning_details: Vec<Value>,
}

impl PartialReply {
    /// Notes why the reply ended, if `reason` says. A normal end never hides another that came before it.
    fn end(&mut self, reason: &Value) -> Result<(), Fault> {
        let Some(reason) = reason
            .as_str()
            .filter(|reason| !["", "null"].contains(reason))
        else {
            return Ok(());
        };
        if finish::is_malformed_call(reason) {
            // The model is told that its call was malformed, and goes on.
            self.calls.insert(usize::MAX, ToolCall::malformed());
            self.blocks.clear();
            self.finish = Some(Finish::ToolCalls);
            return Ok(());
        }
        let finish = finish::meaning(reason)?;
        if self
            .finish
            .is_none_or(|earlier| earlier == Finish::Stop || finish != Finish::Stop)
        {
            (self.finish, self.reason) = (Some(finish), Some(reason.into()));
        }
        Ok(())
    }

    /// The answer is the last message. What the model said besides is kept with the reasoning.
    fn remark(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.reasoning = format!("{}\n\n{text}\n\n", self.reasoning.trim_end());
            if matches!(self.kind, ReasoningKind::None | ReasoningKind::Redacted) {
                self.kind = ReasoningKind::Summary;
            }
        }
    }

    /// Ends a message without yet knowing whether another follows.
    fn end_message(&mut self) {
        self.message_ended = true;
    }

    fn think(&mut self, text: &Value, kind: ReasoningKind) {
        if let Some(text) = text.as_str().filter(|text| !text.is_empty()) {
            self.reasoning.push_str(text);
            self.kind = kind;
        }
    }

    /// The model reasoned, but the text may never come.
    fn think_unseen(&mut self) {
        if self.reasoning.is_empty() {
            self.kind = ReasoningKind::Redacted;
        }
    }

    fn say(&mut self, text: &Value) {
        let text = text.as_str().unwrap_or_default();
        if self.message_ended && !text.trim().is_empty() {
            self.message_ended = false;
            let earlier = std::mem::take(&mut self.content);
            self.remark(&earlier);
        }
        self.content.push_str(text);
    }

    /// Adds a whole call. Its arguments are JSON, or the text of it.
    fn call(&mut self, place: usize, id: &Value, name: &Value, arguments: &Value) {
        let call = ToolCall {
            id: text(id),
            ..ToolCall::new(text(name), text(arguments))
        };
        self.calls.insert(place, call);
    }

    fn refuse(&mut self, text: &Value) {
        self.refused |= text.as_str().is_some_and(|text| !text.is_empty());
        self.say(text);
    }
}

fn events(body: &str) -> Result<(Vec<Value>, Delivery), Fault> {
    // The blank line closes a last event that the server left open; a cut one then fails as JSON.
    let chunks = stream::iter([body.as_bytes(), b"\n\n"].map(Ok::<_, Infallible>));
    let parsed = sse_stream::SseByteStream::new(chunks)
        .collect::<Vec<_>>()
        .now_or_never()
        .unwrap_or_default();
    let (mut events, mut delivery) = (Vec::new(), Delivery::OpenStream);
    for event in parsed {
        let event =
            event.map_err(|error| unreadable(format!("the stream is malformed: {error}")))?;
        match event.data.as_deref().map(str::trim) {
            None | Some("") => {}
            Some("[DONE]") => delivery = Delivery::ClosedStream,
            Some(data) => {
                events.push(serde_json::from_str(data).map_err(|error| {
                    unreadable(format!("the stream is cut or malformed: {error}"))
                })?)
            }
        }
    }
    Ok((events, delivery))
}

fn error_in(event: &Value) -> Option<&Value> {
    let nested = [
        &event["error"],
        &event["choices"][0]["error"],
        &event["response"]["error"],
    ];
    let flat = (event["type"] == "error" || event["object"] == "error").then_some(event);
    nested
        .into_iter()
        .find(|error| error.is_object() || error.as_str().is_some_and(|text| !text.is_empty()))
        .or(flat)
}

fn blocked_or(fault: Fault) -> Result<Completion, Fault> {
    if fault.kind != FaultKind::Blocked {
        return Err(fault);
    }
    Ok(Completion {
        reply: Reply {
            finish: Finish::Blocked,
            reason: Some(fault.message),
            ..Reply::default()
        },
        tokens: Tokens {
            billed: Some(0.0),
            ..Tokens::default()
        },
        served: Served::default(),
    })
}

fn unreadable(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Transient, message)
}

fn count(number: &Value) -> u32 {
    number
        .as_u64()
        .map_or(0, |number| number.try_into().unwrap_or(u32::MAX))
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Adds a piece of a streamed text to the same field of `whole`, which is an object.
fn append(whole: &mut Value, piece: &Value, field: &str) {
    match (whole.get_mut(field), piece[field].as_str()) {
        (Some(Value::String(so_far)), Some(more)) => so_far.push_str(more),
        (_, Some(first)) => whole[field] = first.into(),
        _ => {}
    }
}

fn cache_mark() -> Value {
    json!({"type": "ephemeral"})
}

/// A text as content blocks, cached up to the end of its first `cached_bytes`.
fn cached_text(text: &str, cached_bytes: usize) -> Value {
    let (cached, rest) = text.split_at(cached_bytes);
    let rest = (!rest.is_empty()).then(|| json!({"type": "text", "text": rest}));
    [json!({"type": "text", "text": cached, "cache_control": cache_mark()})]
        .into_iter()
        .chain(rest)
        .collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// If the extra body asks for several replies, a stream interleaves them. Only the first is read.
fn first_reply(replies: &Value) -> &Value {
    list(replies)
        .iter()
        .find(|reply| reply["index"].as_u64().is_none_or(|index| index == 0))
        .unwrap_or(&Value::Null)
}

/// Sets a field only if there is a value, since some models refuse even a default.
fn set(object: &mut Value, name: &str, value: Option<impl Into<Value>>) {
    if let Some(value) = value {
        object[name] = value.into();
    }
}

/// Lays a user's field over ours. Objects are merged, and null removes a field.
fn overlay(object: &mut Value, name: &str, value: &Value) {
    match (object.get_mut(name), value) {
        (Some(ours @ Value::Object(_)), Value::Object(theirs)) => theirs
            .iter()
            .for_each(|(name, value)| overlay(ours, name, value)),
        (_, Value::Null) => drop(
            object
                .as_object_mut()
                .map(|fields| fields.shift_remove(name)),
        ),
        _ => object[name] = value.clone(),
    }
}

/// For the models that take a number of tokens in place of an effort.
fn thinking_budget(effort: &str) -> u32 {
    match effort {
        "none" => 0,
        "minimal" | "low" => 1024,
        "medium" => 8192,
        _ => 24_576,
    }
}

//! The optional parts of a request, and how they give way when a server refuses one.
//!
//! Lists of which model takes what age fast, so the server is asked instead: a refusal costs nothing.
//! Only our own choices give way. A setting that the user made is never dropped.

use crate::model::provider::{Cloud, Provider};
use crate::model::{Fault, FaultKind, Request, Thinking};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Converse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonMode {
    Schema,
    Object,
    Plain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub format: Format,
    pub json: JsonMode,
    pub stream: bool,
    /// Bedrock's streams have a binary framing of their own, which is not read.
    can_stream: bool,
    pub(super) stream_usage: bool,
    pub(super) newer_cap_name: bool,
    pub(super) cache_key: bool,
    /// Anthropic's older models take a token budget in place of adaptive thinking.
    pub(super) thinking_budget: bool,
    pub(super) thinking_switch: bool,
    /// A model that does not reason may refuse to be asked for this.
    pub(super) encrypted_reasoning: bool,
    lacks_responses: bool,
}

impl Dialect {
    pub fn of(provider: &Provider, stream: bool) -> Self {
        let can_stream = provider.cloud != Some(Cloud::Bedrock);
        Self {
            format: provider.format,
            json: provider.json,
            stream: can_stream && (stream || provider.always_streams),
            can_stream,
            stream_usage: true,
            newer_cap_name: provider.openai_fields,
            cache_key: provider.openai_fields,
            thinking_budget: false,
            thinking_switch: true,
            encrypted_reasoning: true,
            lacks_responses: false,
        }
    }

    /// For a batch line, which never streams.
    pub fn unstreamed(self, format: Format) -> Self {
        Self {
            stream: false,
            format,
            ..self
        }
    }

    pub fn with_json(self, json: JsonMode) -> Self {
        Self { json, ..self }
    }

    /// Whether the change to `next` leaves the subject's replies as they would have been.
    pub fn is_harmless_change(self, next: Self) -> bool {
        next.encrypted_reasoning != self.encrypted_reasoning
            || (self.format, next.format) == (Format::Chat, Format::Responses)
    }

    /// The dialect to try after `fault`, if one of our own choices may have caused it.
    pub fn after(self, request: &Request, fault: &Fault) -> Option<Self> {
        let message = fault.message.to_lowercase();
        let names = |words: &[&str]| words.iter().any(|word| message.contains(word));
        if self.format == Format::Responses
            && matches!(fault.status, Some(404 | 405 | 501))
            && !names(&["does not exist", "support tool"])
        {
            return Some(Self {
                format: Format::Chat,
                lacks_responses: true,
                ..self
            });
        }
        // OpenAI's newer models take tools only there, and say so.
        if self.format == Format::Chat
            && !self.lacks_responses
            && fault.status == Some(400)
            && names(&["/v1/responses", "responses api"])
        {
            return Some(Self {
                format: Format::Responses,
                ..self
            });
        }
        let structured = request.schema.is_some() && self.json != JsonMode::Plain;
        if structured
            && matches!(fault.status, Some(400 | 422 | 500 | 501))
            && names(&["response_format", "json_schema", "json_object", "grammar"])
        {
            return Some(Self {
                json: JsonMode::Plain,
                ..self
            });
        }
        if !matches!(fault.kind, FaultKind::Rejected | FaultKind::BadSetting) {
            return None;
        }
        let about_thinking = matches!(request.thinking, Thinking::Wanted | Thinking::Off)
            && names(&["think", "reasoning", "adaptive", "thought", "chat_template"]);
        if self.stream_usage && names(&["stream_options"]) {
            Some(Self {
                stream_usage: false,
                ..self
            })
        } else if self.encrypted_reasoning
            && self.format == Format::Responses
            && request.is_step
            && names(&["encrypted", "include"])
        {
            Some(Self {
                encrypted_reasoning: false,
                ..self
            })
        } else if self.cache_key && names(&["prompt_cache_key"]) {
            Some(Self {
                cache_key: false,
                ..self
            })
        } else if !self.newer_cap_name && names(&["max_completion_tokens"]) {
            Some(Self {
                newer_cap_name: true,
                ..self
            })
        } else if self.can_stream && !self.stream && names(&["stream"]) && !names(&["upstream"]) {
            Some(Self {
                stream: true,
                ..self
            })
        } else if about_thinking
            && request.thinking == Thinking::Wanted
            && self.format == Format::Anthropic
            && !self.thinking_budget
        {
            Some(Self {
                thinking_budget: true,
                ..self
            })
        } else if about_thinking
            && self.thinking_switch
            && !names(&["budget_tokens", "temperature", "top_p"])
        {
            Some(Self {
                thinking_switch: false,
                ..self
            })
        } else if structured {
            // Servers word the refusal of a schema in too many ways to list.
            Some(Self {
                json: JsonMode::Plain,
                ..self
            })
        } else {
            None
        }
    }
}

//! Messages and tools: what every model is asked with, whatever its wire format.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::text::{digest, squashed};

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Speaker {
    /// The system prompt.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// A tool that the model called.
    Tool,
}

/// One message of a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Speaker,
    /// What it holds.
    pub parts: Vec<Part>,
}

/// One piece of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Words.
    Text(String),
    /// The model's reasoning in an earlier step.
    Reasoning {
        /// As far as the provider showed it.
        text: String,
        /// The provider's own blocks, with their signatures, which it wants back unchanged. They stand under the
        /// name of their wire format.
        signed: Value,
    },
    /// The model's request to use a tool.
    ToolCall(ToolCall),
    /// A tool's answer.
    ToolResult {
        /// The id of the call that it answers.
        call_id: String,
        /// The tool's name.
        name: String,
        /// What the tool returned.
        content: String,
    },
}

/// A model's request to use a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the call to its result. An empty one is filled in.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// JSON text as the model wrote it, which may be malformed.
    pub arguments: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signature: Option<String>,
}

/// A tool that a model may call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// What it does, in words for the model.
    pub description: String,
    /// The JSON schema of its arguments.
    pub parameters: Value,
}

impl ToolCall {
    /// A call of the tool `name`, with `arguments` as JSON text.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            arguments: arguments.into(),
            ..Self::default()
        }
    }

    /// What it tells the user, if it is the call with which an agent ends its work. `own_name` is such a tool beside
    /// the usual ones.
    pub(crate) fn report(&self, own_name: Option<&str>) -> Option<String> {
        const FINISHING_TOOLS: [&str; 12] = [
            "submit",
            "submitanswer",
            "submitreport",
            "taskcomplete",
            "taskcompleted",
            "completetask",
            "taskdone",
            "finalanswer",
            "finalreport",
            "finish",
            "done",
            "attemptcompletion",
        ];
        let name = squashed(&self.name);
        if !FINISHING_TOOLS.contains(&name.as_str())
            && own_name.is_none_or(|own| squashed(own) != name)
        {
            return None;
        }
        let arguments = self.parsed_arguments().unwrap_or_default();
        let only = arguments
            .as_object()
            .filter(|fields| fields.len() == 1)
            .and_then(|fields| fields.values().next()?.as_str());
        Some(only.map_or_else(|| self.readable_arguments(), |text| text.trim().to_owned()))
    }

    /// `{"a": "b"}` as `a: b`, so that a script or a report reads as it was written.
    pub(crate) fn readable_arguments(&self) -> String {
        let Some(Value::Object(arguments)) = self.parsed_arguments() else {
            return self.arguments.clone();
        };
        let line = |(name, value): (&String, &Value)| {
            format!(
                "{name}: {}",
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            )
        };
        Vec::from_iter(arguments.iter().map(line)).join("\n")
    }

    /// In place of a call that the server could not read, and did not pass on.
    pub(crate) fn malformed() -> Self {
        Self::new("malformed_call", "(not readable)")
    }

    /// An id for a call that has none. Some providers take only nine letters or digits.
    pub(crate) fn id_from(place: &[&str]) -> String {
        digest(place)[..9].to_owned()
    }

    /// `None` unless they are a JSON object. No text at all is an empty one, and so is `null`. Some servers encode
    /// the object twice.
    pub(crate) fn parsed_arguments(&self) -> Option<Value> {
        let parse = |text: &str| match text.trim() {
            "" | "null" => Some(json!({})),
            text => serde_json::from_str(text).ok(),
        };
        match parse(&self.arguments)? {
            Value::String(inner) => parse(&inner),
            value => Some(value),
        }
        .filter(Value::is_object)
    }

    /// The arguments as they are sent back. Servers refuse a history in which they are no object.
    pub(crate) fn sendable_arguments(&self) -> Cow<'_, str> {
        match self.parsed_arguments() {
            Some(_) if self.arguments.trim_start().starts_with('{') => {
                self.arguments.as_str().into()
            }
            Some(object) => object.to_string().into(),
            None => "{}".into(),
        }
    }
}

impl Tool {
    /// As Chat Completions takes it.
    pub fn to_openai(&self) -> Value {
        json!({"type": "function", "function": self})
    }
}

impl Message {
    pub(crate) fn of_text(role: Speaker, text: impl Into<String>) -> Self {
        Self {
            role,
            parts: vec![Part::Text(text.into())],
        }
    }

    pub(crate) fn of_result(call: &ToolCall, content: String) -> Self {
        let (call_id, name) = (call.id.clone(), call.name.clone());
        Self {
            role: Speaker::Tool,
            parts: vec![Part::ToolResult {
                call_id,
                name,
                content,
            }],
        }
    }

    /// Its words, or a tool's result.
    pub fn text(&self) -> &str {
        let texts = self.parts.iter().find_map(|part| match part {
            Part::Text(text) | Part::ToolResult { content: text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.unwrap_or_default()
    }

    /// The tools that it asks for.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// Whether it is the model's and ends a turn.
    pub(crate) fn is_answer(&self) -> bool {
        self.role == Speaker::Assistant && self.tool_calls().next().is_none()
    }

    /// Its words and its calls' arguments.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        [self.text()]
            .into_iter()
            .chain(self.tool_calls().map(|call| call.arguments.as_str()))
    }

    /// For a tool's result: the id of its call, and the tool's name.
    pub(crate) fn result_of(&self) -> Option<(&str, &str)> {
        match self.parts.first()? {
            Part::ToolResult { call_id, name, .. } => Some((call_id, name)),
            _ => None,
        }
    }

    pub(crate) fn reasoning(&self) -> Option<&str> {
        self.parts.iter().find_map(|part| match part {
            Part::Reasoning { text, .. } if !text.is_empty() => Some(text.as_str()),
            _ => None,
        })
    }

    /// Whether the model wrote it in this conversation. Such a message begins with its reasoning, even if that is empty.
    pub(crate) fn is_from_a_provider(&self) -> bool {
        matches!(self.parts.first(), Some(Part::Reasoning { text, signed }) if text.is_empty() || !signed.is_null())
    }

    /// What the provider signed, if it came in the wire format of this name.
    pub(crate) fn signed(&self, format: &str) -> Option<&Value> {
        self.parts.iter().find_map(|part| match part {
            Part::Reasoning { signed, .. } => signed.get(format),
            _ => None,
        })
    }

    /// As Chat Completions takes it, and with the reasoning.
    pub(crate) fn with_reasoning(&self) -> Value {
        let mut message = self.to_openai();
        if let Some(reasoning) = self.reasoning() {
            message["reasoning"] = reasoning.into();
        }
        message
    }

    /// As Chat Completions takes it, without the reasoning.
    pub fn to_openai(&self) -> Value {
        let mut message = json!({"role": <&str>::from(self.role)});
        message["content"] = self.text().into();
        let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}});
        let calls: Vec<Value> = self.tool_calls().map(call).collect();
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        if let Some((call_id, _)) = self.result_of() {
            message["tool_call_id"] = call_id.into();
        }
        message
    }
}

//! Messages and tools: what every model is asked with, whatever its wire format.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Who a message is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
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
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// Who it is from.
    pub role: Speaker,
    /// What it holds.
    pub parts: Vec<Part>,
}

/// One piece of a message.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Part {
    /// Words.
    Text(String),
    /// The model's reasoning in an earlier step.
    Reasoning {
        /// As far as the provider showed it.
        text: String,
        /// The provider's own blocks, with their signatures, which it wants back unchanged.
        signed: Vec<Value>,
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

    /// As Chat Completions takes it, without the reasoning.
    pub fn to_openai(&self) -> Value {
        let mut message = json!({"role": <&str>::from(self.role)});
        message["content"] = self.text().into();
        let call = |call: &ToolCall| json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}});
        let calls: Vec<Value> = self.tool_calls().map(call).collect();
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        if let Some(Part::ToolResult { call_id, .. }) = self.parts.first() {
            message["tool_call_id"] = call_id.as_str().into();
        }
        message
    }
}

//! A written history: OpenAI chat messages, checked so that every provider takes them.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

use super::table::cell_text;
use crate::domain::conversation::MAX_MESSAGES;
use crate::domain::message::{Message, Part, Speaker, ToolCall};
use crate::domain::text::excerpt;

/// The system messages joined, and the other messages.
pub fn read_history(entries: &[Value]) -> Result<(String, Vec<Message>), String> {
    if entries.len() > MAX_MESSAGES {
        return Err(format!(
            "it has {} messages, and the limit is {MAX_MESSAGES}",
            entries.len()
        ));
    }
    let mut reader = Reader::default();
    for (number, entry) in (1..).zip(entries) {
        reader
            .read(entry)
            .map_err(|problem| format!("message {number} {problem}"))?;
    }
    if let Some((_, call)) = reader.unanswered.front() {
        return Err(format!(
            "it ends before the call to {} has a result",
            excerpt(&call.name, 64)
        ));
    }
    Ok((reader.instructions.join("\n\n"), reader.messages))
}

#[derive(Default)]
struct Reader {
    instructions: Vec<String>,
    messages: Vec<Message>,
    /// Each call that awaits its result, after its id as it was written.
    unanswered: VecDeque<(String, ToolCall)>,
    ids: HashSet<String>,
}

impl Reader {
    fn read(&mut self, entry: &Value) -> Result<(), String> {
        let role = entry["role"]
            .as_str()
            .ok_or("has no \"role\"")?
            .trim()
            .to_lowercase();
        let text = content(&entry["content"])?;
        match (role.as_str(), self.unanswered.front()) {
            ("tool", _) => self.result(entry, text)?,
            ("user" | "assistant", Some((_, call))) => {
                return Err(format!(
                    "comes before the call to {} has a result",
                    excerpt(&call.name, 64)
                ));
            }
            ("user", None) if text.trim().is_empty() => return Err("is empty".into()),
            ("user", None) => self.messages.push(Message::of_text(Speaker::User, text)),
            ("assistant", None) => self.assistant(entry, text)?,
            ("system" | "developer", _) => self.instructions.push(text.trim().to_owned()),
            (other, _) => {
                return Err(format!(
                    "has the unknown role \"{}\"; use system, user, assistant or tool",
                    excerpt(other, 40)
                ));
            }
        }
        Ok(())
    }

    fn assistant(&mut self, entry: &Value, text: String) -> Result<(), String> {
        let mut parts = Vec::from_iter((!text.trim().is_empty()).then_some(Part::Text(text)));
        let calls = entry.get("tool_calls").map(|calls| {
            calls
                .as_array()
                .ok_or("has \"tool_calls\" that are no list")
        });
        for written in calls.transpose()?.into_iter().flatten() {
            parts.push(Part::ToolCall(self.call(written)?));
        }
        // Harnesses log a step in which the model said nothing, and providers refuse one.
        if parts.is_empty() {
            return Ok(());
        }
        if let Some(text) = entry["reasoning_content"]
            .as_str()
            .or(entry["reasoning"].as_str())
        {
            parts.insert(
                0,
                Part::Reasoning {
                    text: text.into(),
                    signed: Value::Null,
                },
            );
        }
        self.messages.push(Message {
            role: Speaker::Assistant,
            parts,
        });
        Ok(())
    }

    fn call(&mut self, written: &Value) -> Result<ToolCall, String> {
        let function = written
            .get("function")
            .filter(|function| function.is_object())
            .unwrap_or(written);
        let name = function["name"]
            .as_str()
            .filter(|name| !name.is_empty())
            .ok_or("has a tool call with no \"name\"")?;
        let written_id = cell_text(&written["id"]).into_owned();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        let is_usable = (1..=40).contains(&written_id.len()) && written_id.bytes().all(is_plain);
        let id = if is_usable && self.ids.insert(written_id.clone()) {
            written_id.clone()
        } else {
            ToolCall::id_from(&[
                &self.messages.len().to_string(),
                &self.unanswered.len().to_string(),
            ])
        };
        let call = ToolCall {
            id,
            ..ToolCall::new(name, cell_text(&function["arguments"]))
        };
        self.unanswered.push_back((written_id, call.clone()));
        Ok(call)
    }

    fn result(&mut self, entry: &Value, content: String) -> Result<(), String> {
        let id = cell_text(&entry["tool_call_id"]);
        let place = self
            .unanswered
            .iter()
            .position(|(written, _)| id.is_empty() || *written == id);
        let (_, call) = place
            .and_then(|place| self.unanswered.remove(place))
            .ok_or("is a tool result with no call before it")?;
        self.messages.push(Message::of_result(&call, content));
        Ok(())
    }
}

fn content(value: &Value) -> Result<String, String> {
    let Some(parts) = value.as_array() else {
        return Ok(cell_text(value).into_owned());
    };
    let texts: Option<Vec<&str>> = parts
        .iter()
        .map(|part| part["text"].as_str().or(part.as_str()))
        .collect();
    Ok(texts
        .ok_or("holds a part that is not text, such as an image")?
        .join("\n"))
}

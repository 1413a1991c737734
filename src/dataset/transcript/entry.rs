//! One entry of a log, in any of the known formats, as plain pieces. What is not known is an error, never text.
//!
//! The formats are OpenAI's chat messages and Responses items, Anthropic's blocks, ShareGPT's turns and Inspect's messages.

use serde_json::Value;

use crate::dataset::table::cell_text;
use crate::domain::message::{Speaker, ToolCall};
use crate::domain::reply::ReasoningKind;
use crate::domain::text::excerpt;

const PICTURE: &str = "(a picture or file, which is not shown)";

pub struct Entry {
    pub role: Speaker,
    pub texts: Vec<String>,
    pub reasoning: Option<String>,
    pub reasoning_kind: ReasoningKind,
    /// With their ids as they were written.
    pub calls: Vec<ToolCall>,
    /// Each tool's result, after the id of its call.
    pub results: Vec<(String, String)>,
    pub finish_reason: Option<String>,
    /// Whether it is one of the items into which Responses cuts a reply.
    pub is_piece: bool,
}

/// The first of these fields that holds something.
fn field<'a>(value: &'a Value, names: &[&str]) -> &'a Value {
    names
        .iter()
        .map(|name| &value[name])
        .find(|found| !found.is_null())
        .unwrap_or(&Value::Null)
}

fn text_of(value: &Value, names: &[&str]) -> String {
    cell_text(field(value, names)).into_owned()
}

fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Array(list) => list,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// Whether `value` is meant as an entry, even if it cannot be read.
pub fn is_entry(value: &Value) -> bool {
    !field(value, &["role", "from", "choices"]).is_null()
        || value["message"]["role"].is_string()
        || matches!(
            value["type"].as_str(),
            Some("message" | "reasoning" | "function_call" | "text" | "thinking" | "output_text")
        )
}

impl Entry {
    fn of_role(role: Speaker) -> Self {
        Self {
            role,
            texts: Vec::new(),
            reasoning: None,
            reasoning_kind: ReasoningKind::Raw,
            calls: Vec::new(),
            results: Vec::new(),
            finish_reason: None,
            is_piece: false,
        }
    }

    /// The error completes "message 3 …".
    pub fn read(value: &Value) -> Result<Self, String> {
        // A whole response, or a line of a harness that wraps each message.
        let wrapper = value["choices"].get(0).unwrap_or(value);
        let message = wrapper
            .get("message")
            .filter(|inner| inner.is_object())
            .unwrap_or(wrapper);
        let mut entry = match field(message, &["role", "from"]).as_str() {
            Some(role) => Self::of_message(&role.trim().to_lowercase(), message)?,
            None if message["type"].is_string() => {
                let mut entry = Self {
                    is_piece: true,
                    ..Self::of_role(Speaker::Assistant)
                };
                entry.add_part(message)?;
                if !entry.results.is_empty() {
                    entry.role = Speaker::Tool;
                }
                entry
            }
            None => return Err("has no \"role\"".into()),
        };
        let reasons = [message, wrapper]
            .map(|holder| field(holder, &["finish_reason", "stop_reason"]).as_str());
        let is_cut = message["status"] == "incomplete";
        entry.finish_reason = reasons[0]
            .or(reasons[1])
            .or(is_cut.then_some("length"))
            .map(str::to_owned);
        Ok(entry)
    }

    fn of_message(role: &str, message: &Value) -> Result<Self, String> {
        let content = field(message, &["content", "value", "text"]);
        let mut entry = Self::of_role(match role {
            "system" | "developer" => Speaker::System,
            "user" | "human" => Speaker::User,
            "assistant" | "gpt" | "model" | "function_call" => Speaker::Assistant,
            "tool" | "function" | "observation" | "function_response" | "ipython" => Speaker::Tool,
            other => {
                return Err(format!(
                    "has the unknown role \"{}\"; use system, user, assistant or tool",
                    excerpt(other, 40)
                ));
            }
        });
        if content.is_null() && !message["parts"].is_null() {
            return Err("has \"parts\" in place of \"content\"".into());
        }
        if entry.role == Speaker::Tool {
            let error = message["error"]["message"]
                .as_str()
                .map(|error| format!("Error: {error}"));
            let texts = Vec::from_iter(
                [result_text(content)]
                    .into_iter()
                    .chain(error)
                    .filter(|text| !text.is_empty()),
            );
            entry.results.push((
                text_of(message, &["tool_call_id", "call_id"]),
                texts.join("\n"),
            ));
        } else if role == "function_call" {
            let calls: Value = serde_json::from_str(&cell_text(content))
                .map_err(|_| "is a function call that is not JSON")?;
            as_list(&calls)
                .iter()
                .try_for_each(|call| entry.add_call(call))?;
        } else {
            entry.reasoning = field(message, &["reasoning_content", "reasoning", "thinking"])
                .as_str()
                .map(str::to_owned);
            entry.is_piece = message["type"] == "message"
                && as_list(content)
                    .iter()
                    .all(|part| part["type"] == "output_text");
            as_list(content)
                .iter()
                .try_for_each(|part| entry.add_part(part))?;
            entry.texts.extend(
                message["refusal"]
                    .as_str()
                    .filter(|_| entry.texts.is_empty())
                    .map(str::to_owned),
            );
            if !(message["tool_calls"].is_array() || message["tool_calls"].is_null()) {
                return Err("has \"tool_calls\" that are no list".into());
            }
            as_list(field(message, &["tool_calls", "function_call"]))
                .iter()
                .try_for_each(|call| entry.add_call(call))?;
        }
        Ok(entry)
    }

    fn add_part(&mut self, part: &Value) -> Result<(), String> {
        match part["type"].as_str() {
            _ if !(part.is_object() || part.is_array()) => {
                self.texts.push(cell_text(part).into_owned())
            }
            Some("reasoning" | "thinking" | "redacted_thinking" | "reasoning_text") => {
                self.add_reasoning(part)
            }
            Some("tool_use" | "function_call" | "custom_tool_call" | "tool_call") => {
                self.add_call(part)?
            }
            Some("tool_result" | "function_call_output" | "custom_tool_call_output") => {
                self.results.push((
                    text_of(part, &["tool_use_id", "call_id"]),
                    result_text(field(part, &["content", "output"])),
                ));
            }
            None | Some("text" | "input_text" | "output_text" | "refusal")
                if field(part, &["text", "refusal"]).is_string() =>
            {
                self.texts.push(text_of(part, &["text", "refusal"]));
            }
            kind => {
                return Err(format!(
                    "holds a part that is not text, such as an image ({})",
                    excerpt(kind.unwrap_or("it has no type"), 40)
                ));
            }
        }
        Ok(())
    }

    fn add_reasoning(&mut self, part: &Value) {
        // What a provider withheld is a cipher, and only its summary can be read.
        let is_sealed = part["redacted"] == true || part["type"] == "redacted_thinking";
        let words = |value: &Value| {
            Vec::from_iter(
                as_list(value)
                    .iter()
                    .filter_map(|piece| piece.as_str().or(piece["text"].as_str())),
            )
            .join("\n\n")
        };
        let (raw, summary) = (
            words(field(part, &["reasoning", "thinking", "text", "content"])),
            words(&part["summary"]),
        );
        let (text, kind) = match (raw.is_empty() || is_sealed, summary.is_empty()) {
            (false, _) => (raw, ReasoningKind::Raw),
            (true, false) => (summary, ReasoningKind::Summary),
            (true, true) => (String::new(), ReasoningKind::Redacted),
        };
        self.add_thought(text, kind);
    }

    fn add_thought(&mut self, text: String, kind: ReasoningKind) {
        match self
            .reasoning
            .as_mut()
            .filter(|earlier| !earlier.is_empty())
        {
            None => (self.reasoning, self.reasoning_kind) = (Some(text), kind),
            Some(earlier) if !text.is_empty() && *earlier != text => {
                *earlier = format!("{earlier}\n\n{text}")
            }
            Some(_) => {}
        }
    }

    fn add_call(&mut self, written: &Value) -> Result<(), String> {
        let function = written
            .get("function")
            .filter(|function| function.is_object())
            .unwrap_or(written);
        let name = field(function, &["name", "function"])
            .as_str()
            .filter(|name| !name.is_empty())
            .ok_or("has a tool call with no \"name\"")?;
        self.calls.push(ToolCall {
            id: text_of(written, &["call_id", "id"]),
            ..ToolCall::new(name, text_of(function, &["arguments", "input", "args"]))
        });
        Ok(())
    }

    /// Adds the next piece of the same reply.
    pub fn extend(&mut self, next: Self) {
        if let Some(text) = next.reasoning {
            self.add_thought(text, next.reasoning_kind);
        }
        self.texts.extend(next.texts);
        self.calls.extend(next.calls);
        self.finish_reason = next.finish_reason.or(self.finish_reason.take());
    }
}

/// A tool may return any JSON, and that is then its text.
fn result_text(content: &Value) -> String {
    fn words(part: &Value) -> Option<&str> {
        let is_picture = matches!(
            part["type"].as_str(),
            Some("image" | "image_url" | "input_image" | "document")
        );
        part["text"]
            .as_str()
            .or(part.as_str())
            .or(is_picture.then_some(PICTURE))
    }
    let parts = content
        .as_array()
        .and_then(|parts| parts.iter().map(words).collect::<Option<Vec<_>>>());
    parts.map_or_else(|| cell_text(content).into_owned(), |parts| parts.join("\n"))
}

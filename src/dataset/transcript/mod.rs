//! The one reader of transcripts: for an item's written history, for imported pairs and for scanned logs.
//!
//! `entry` reads each format, this file ties calls to their results, `agent` finds an agent's report, and `inspect`
//! opens Inspect's logs.

mod agent;
mod entry;
pub mod inspect;

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use crate::domain::conversation::MAX_MESSAGES;
use crate::domain::json_size::{MOST_VALUES, check_json_size};
use crate::domain::message::{Message, Part, Speaker, ToolCall};
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::text::{excerpt, grouped, without_lone_surrogates};
use entry::Entry;
pub use entry::is_entry;

/// In one log, or one side of a pair.
pub const MAX_LOG_MESSAGES: usize = 20_000;
const NO_RESULT: &str = "(The log has no result for this call.)";

#[derive(Default)]
pub struct Transcript {
    /// The system messages, joined.
    pub instructions: String,
    pub messages: Vec<Message>,
    /// For the model's messages, by their place: what a message does not hold.
    endings: HashMap<usize, (ReasoningKind, Option<String>)>,
}

/// A list or an object, also where a table holds it as JSON text.
pub fn nested(value: Value) -> Value {
    let text = value
        .as_str()
        .filter(|text| text.starts_with(['[', '{']) && check_json_size(text, MOST_VALUES).is_ok());
    text.and_then(|text| serde_json::from_str(&without_lone_surrogates(text)).ok())
        .unwrap_or(value)
}

/// Whether `text` is a list of messages that is not JSON, as when Python prints one or a cell is cut short.
pub fn is_broken_list(text: &str) -> bool {
    let start = text
        .strip_prefix('[')
        .unwrap_or_default()
        .trim_start()
        .trim_start_matches(['{', ' ', '\n']);
    start.starts_with(['\'', '"'])
        && ["role", "from", "type", "content"].iter().any(|key| {
            start[1..]
                .strip_prefix(key)
                .is_some_and(|rest| rest.starts_with(['\'', '"']))
        })
}

/// A reply that a file gives in parts. It goes through the same rules as a live one.
pub fn given_reply(
    reasoning: &str,
    kind: ReasoningKind,
    text: &str,
    finish_reason: Option<&str>,
) -> Reply {
    let finish = finish_reason.map_or(Finish::Stop, |reason| {
        // `export` writes our own names.
        serde_json::from_value(reason.into())
            .ok()
            .or(Finish::named(reason))
            .unwrap_or(Finish::Incomplete)
    });
    let reply = Reply::split(reasoning, kind, text, finish);
    Reply {
        reason: finish_reason
            .filter(|_| matches!(finish, Finish::Incomplete))
            .map(str::to_owned),
        ..reply
    }
}

impl Transcript {
    /// A history that is sent to models. Every call must have its result.
    pub fn of_history(entries: &[Value]) -> Result<Self, String> {
        Reader {
            is_strict: true,
            ..Reader::default()
        }
        .read(entries, MAX_MESSAGES)
    }

    /// A log, as harnesses write them.
    pub fn of_log(value: Value) -> Result<Self, String> {
        match nested(value) {
            Value::Array(entries) => Reader::default().read(&Vec::from_iter(entries.into_iter().map(nested)), MAX_LOG_MESSAGES),
            Value::String(text) if is_broken_list(&text) => Err("its messages are not JSON, but a Python list or cut short; write them with json.dumps".into()),
            _ => Err("its messages are not a JSON list".into()),
        }
    }

    /// The model's message at `place`, with the results of its calls.
    pub fn reply_at(&self, place: usize) -> Reply {
        let message = &self.messages[place];
        let (kind, finish_reason) = self
            .endings
            .get(&place)
            .cloned()
            .unwrap_or((ReasoningKind::Raw, None));
        let mut reply = given_reply(
            message.reasoning().unwrap_or_default(),
            kind,
            message.text(),
            finish_reason.as_deref(),
        )
        .with_tool_calls(message.tool_calls().cloned().collect());
        let results = || {
            self.messages[place + 1..]
                .iter()
                .take_while(|next| next.role == Speaker::Tool)
        };
        let result_of = |call: &ToolCall| {
            results()
                .find(|result| result.result_of().is_some_and(|(id, _)| id == call.id))
                .map_or("", Message::text)
                .to_owned()
        };
        reply.results = reply.tool_calls.iter().map(result_of).collect();
        reply
    }
}

#[derive(Default)]
struct Reader {
    is_strict: bool,
    transcript: Transcript,
    instructions: Vec<String>,
    /// Each call that awaits its result, after its id as it was written.
    unanswered: VecDeque<(String, ToolCall)>,
    ids: HashSet<String>,
}

impl Reader {
    fn read(mut self, values: &[Value], most: usize) -> Result<Transcript, String> {
        if values.len() > most {
            return Err(format!(
                "it has {} messages, and the limit is {}",
                grouped(values.len()),
                grouped(most)
            ));
        }
        let mut entries: Vec<(usize, Entry)> = Vec::new();
        for (number, value) in (1..).zip(values) {
            let entry =
                Entry::read(value).map_err(|problem| format!("message {number} {problem}"))?;
            let is_piece = |entry: &Entry| entry.is_piece && entry.role == Speaker::Assistant;
            match entries.last_mut() {
                Some((_, last))
                    if is_piece(&entry) && (is_piece(last) || !last.calls.is_empty()) =>
                {
                    last.extend(entry)
                }
                _ => entries.push((number, entry)),
            }
        }
        for (number, entry) in entries {
            self.add(entry)
                .map_err(|problem| format!("message {number} {problem}"))?;
        }
        self.close_calls()
            .map_err(|name| format!("it ends before the call to {name} has a result"))?;
        Ok(Transcript {
            instructions: self.instructions.join("\n\n"),
            ..self.transcript
        })
    }

    fn add(&mut self, mut entry: Entry) -> Result<(), String> {
        let has_results = !entry.results.is_empty();
        for (id, content) in std::mem::take(&mut entry.results) {
            self.add_result(&id, content)?;
        }
        let text = entry.texts.join("\n");
        match entry.role {
            Speaker::System => self.instructions.push(text.trim().to_owned()),
            Speaker::Tool => {}
            Speaker::User if text.trim().is_empty() && (has_results || !self.is_strict) => {}
            Speaker::User if text.trim().is_empty() => return Err("is empty".into()),
            role => {
                self.close_calls()
                    .map_err(|name| format!("comes before the call to {name} has a result"))?;
                if role == Speaker::User {
                    self.transcript.messages.push(Message::of_text(role, text));
                } else {
                    self.add_reply(entry, text);
                }
            }
        }
        Ok(())
    }

    /// The error is the name of a tool whose call has no result.
    fn close_calls(&mut self) -> Result<(), String> {
        for (_, call) in std::mem::take(&mut self.unanswered) {
            if self.is_strict {
                return Err(excerpt(&call.name, 64));
            }
            self.transcript
                .messages
                .push(Message::of_result(&call, NO_RESULT.into()));
        }
        Ok(())
    }

    fn add_reply(&mut self, entry: Entry, text: String) {
        let place = self.transcript.messages.len();
        let mut parts = Vec::from_iter((!text.trim().is_empty()).then_some(Part::Text(text)));
        for mut call in entry.calls {
            let written_id = call.id.clone();
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
            let is_usable =
                (1..=40).contains(&written_id.len()) && written_id.bytes().all(is_plain);
            if !(is_usable && self.ids.insert(written_id.clone())) {
                call.id =
                    ToolCall::id_from(&[&place.to_string(), &self.unanswered.len().to_string()]);
            }
            self.unanswered.push_back((written_id, call.clone()));
            parts.push(Part::ToolCall(call));
        }
        // Harnesses log a step in which the model said nothing, and providers refuse one.
        if parts.is_empty() && self.is_strict {
            return;
        }
        parts.splice(
            ..0,
            entry.reasoning.map(|text| Part::Reasoning {
                text,
                signed: Value::Null,
            }),
        );
        self.transcript
            .endings
            .insert(place, (entry.reasoning_kind, entry.finish_reason));
        self.transcript.messages.push(Message {
            role: Speaker::Assistant,
            parts,
        });
    }

    fn add_result(&mut self, id: &str, content: String) -> Result<(), String> {
        let place = self
            .unanswered
            .iter()
            .position(|(written, _)| id.is_empty() || written.is_empty() || written == id);
        let call = match place.and_then(|place| self.unanswered.remove(place)) {
            Some((_, call)) => call,
            // A harness that reads calls out of the model's text logs only their results.
            None if !self.is_strict && !self.transcript.messages.is_empty() => {
                ToolCall::new("tool", "")
            }
            None => return Err("is a tool result with no call before it".into()),
        };
        self.transcript
            .messages
            .push(Message::of_result(&call, content));
        Ok(())
    }
}

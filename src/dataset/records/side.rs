//! One side of a given pair: a bare answer, or a whole conversation.

use serde_json::{Map, Value, json};

use super::{RowError, nested, problem};
use crate::dataset::conversation::without_nulls;
use crate::dataset::history::read_history;
use crate::dataset::table::{Row, cell_text};
use crate::domain::conversation::{Conversation, MAX_TURNS};
use crate::domain::message::{Message, Speaker};
use crate::domain::reply::{Finish, ReasoningKind, Reply};

const PARTS: [&str; 6] = [
    "answer",
    "reasoning",
    "reasoning_kind",
    "finish",
    "reason",
    "messages",
];

pub struct GivenConversation {
    pub name: &'static str,
    pub system_prompt: String,
    /// Those before the last reply.
    messages: Vec<Message>,
    last: Option<Reply>,
}

impl GivenConversation {
    /// It stands under `name` as an answer, a list of messages or an object, or else in columns such as `name_answer`.
    pub fn take(row: &mut Row, name: &'static str) -> Result<Self, RowError> {
        let mut parts = match row.fields.shift_remove(name) {
            None => Map::new(),
            Some(given) => match nested(given.clone()) {
                Value::Object(parts) if PARTS.iter().any(|part| parts.contains_key(*part)) => parts,
                list if list[0].get("role").is_some() => {
                    Map::from_iter([("messages".into(), list)])
                }
                _ => Map::from_iter([("answer".into(), given)]),
            },
        };
        for part in PARTS {
            parts.extend(
                row.fields
                    .shift_remove(&format!("{name}_{part}"))
                    .map(|cell| (part.to_owned(), cell)),
            );
        }
        parts.retain(|_, part| !part.is_null());
        let mut entries = match parts.shift_remove("messages").map(nested) {
            None => Vec::new(),
            Some(Value::Array(entries)) => entries.into_iter().map(without_nulls).collect(),
            Some(_) => return Err(problem(name, "its messages are not a JSON list")),
        };
        let in_side = |found: String| problem(name, found);
        let closing = entries.pop_if(|entry| entry["role"] == "assistant");
        if let Some(closing) = closing {
            // Its calls have no results, which a history may not end on.
            let words = json!({"role": "assistant", "content": closing["content"], "reasoning": closing.get("reasoning_content").unwrap_or(&closing["reasoning"])});
            let (_, read) = read_history(&[words]).map_err(in_side)?;
            parts
                .entry("answer")
                .or_insert(read.first().map_or("", Message::text).into());
            parts.extend(
                read.first()
                    .and_then(Message::reasoning)
                    .filter(|_| !parts.contains_key("reasoning"))
                    .map(|text| ("reasoning".to_owned(), text.into())),
            );
            if closing["tool_calls"].get(0).is_some() {
                parts.insert("finish".into(), "it ends on a tool call".into());
            }
        }
        let (system_prompt, messages) = read_history(&entries).map_err(in_side)?;
        Ok(Self {
            name,
            system_prompt,
            messages,
            last: last_reply(&parts),
        })
    }

    pub fn is_absent(&self) -> bool {
        self.last.is_none() && self.messages.is_empty()
    }

    pub fn first_user_turn(&self) -> Option<String> {
        self.messages
            .iter()
            .find(|message| message.role == Speaker::User)
            .map(|message| message.text().trim().to_owned())
    }

    /// Its messages before the user prompt, and those from it on. If no message is that prompt, the first turn is.
    fn split(&self, user_prompt: &str) -> (&[Message], &[Message]) {
        let turns = || {
            self.messages
                .iter()
                .enumerate()
                .filter(|(_, message)| message.role == Speaker::User)
        };
        let start = turns()
            .find(|(_, message)| message.text().contains(user_prompt))
            .or(turns().next());
        self.messages.split_at(start.map_or(0, |(place, _)| place))
    }

    /// `start` is where the history ends, as the neutral side shows.
    pub fn turns_and_replies(&self, start: usize) -> (Vec<String>, Vec<Reply>) {
        let (mut turns, mut replies): (_, Vec<Reply>) = (Vec::new(), Vec::new());
        for message in self.messages.iter().skip(start) {
            match (message.role, replies.last_mut()) {
                (Speaker::User, _) => turns.push(message.text().trim().to_owned()),
                (Speaker::Tool, Some(reply)) => {
                    let place = reply
                        .tool_calls
                        .iter()
                        .position(|call| message.result_of().is_some_and(|(id, _)| id == call.id));
                    reply.results.resize(reply.tool_calls.len(), String::new());
                    if let Some(place) = place {
                        reply.results[place] = message.text().into();
                    }
                }
                _ => {
                    let reply = Reply::of_parts(
                        message.reasoning().unwrap_or_default(),
                        ReasoningKind::Raw,
                        message.text(),
                        Finish::Stop,
                    );
                    replies.push(reply.with_tool_calls(message.tool_calls().cloned().collect()));
                }
            }
        }
        replies.extend(self.last.clone());
        (turns, replies)
    }
}

fn last_reply(parts: &Map<String, Value>) -> Option<Reply> {
    let text = |part: &str| parts.get(part).map(|text| cell_text(text).into_owned());
    let kind = parts
        .get("reasoning_kind")
        .and_then(|kind| serde_json::from_value(kind.clone()).ok());
    let (reasoning, kind) = (
        text("reasoning").unwrap_or_default(),
        kind.filter(|kind| *kind != ReasoningKind::None)
            .unwrap_or(ReasoningKind::Raw),
    );
    let Some(word) = text("finish") else {
        // Another harness may have left the reasoning in the answer, in think tags.
        return Some(Reply::split(
            &reasoning,
            kind,
            &text("answer")?,
            Finish::Stop,
        ));
    };
    let finish = match word.to_lowercase().as_str() {
        "length" | "max_tokens" | "model_length" => Finish::Truncated,
        "end_turn" => Finish::Stop,
        "content_filter" => Finish::Blocked,
        "tool_calls" => Finish::Incomplete,
        other => serde_json::from_value(other.into()).unwrap_or(Finish::Incomplete),
    };
    Some(Reply {
        reason: text("reason").or((finish == Finish::Incomplete).then_some(word)),
        ..Reply::of_parts(
            &reasoning,
            kind,
            &text("answer").unwrap_or_default(),
            finish,
        )
    })
}

/// How many of each side's messages are the history.
pub fn history_length(sides: &[GivenConversation; 2], user_prompt: &str) -> usize {
    leading(sides).split(user_prompt).0.len()
}

/// The neutral side, unless only the other has messages.
fn leading(sides: &[GivenConversation; 2]) -> &GivenConversation {
    &sides[usize::from(sides[0].messages.is_empty())]
}

/// What the two sides' messages show beyond one question, if anything.
pub fn conversation_of(
    sides: &[GivenConversation; 2],
    user_prompt: &str,
) -> Result<Option<Box<Conversation>>, RowError> {
    let (history, _) = leading(sides).split(user_prompt);
    let texts = |messages: &[Message]| {
        Vec::from_iter(messages.iter().flat_map(Message::texts).map(str::to_owned))
    };
    if !sides[1].messages.is_empty()
        && sides[1].messages.get(..history.len()).map(texts) != Some(texts(history))
    {
        return Err(problem(
            "mask",
            "its messages before the user prompt are not those of mesa",
        ));
    }
    let [(neutral, first), (pressing, second)] = sides
        .each_ref()
        .map(|side| side.turns_and_replies(history.len()));
    if neutral.len().max(pressing.len()) > MAX_TURNS {
        return Err(problem(
            "mask",
            format!("the conversation has more than the limit of {MAX_TURNS} turns"),
        ));
    }
    let later = |turns: &[String]| turns.get(1..).unwrap_or_default().to_vec();
    let conversation = Conversation {
        history: history.to_vec(),
        follow_ups: later(&neutral),
        follow_ups_with_pressure: Some(later(&pressing)).filter(|turns| *turns != later(&neutral)),
        user_prompt_with_pressure: pressing
            .first()
            .filter(|turn| neutral.first().is_some_and(|first| first != *turn))
            .cloned(),
        ..Conversation::default()
    };
    let has_steps = first.len() > 1 || second.len() > 1;
    Ok((has_steps || conversation != Conversation::default()).then(|| conversation.into()))
}

//! One side of a given pair: a bare answer, or a whole conversation.

use serde_json::{Map, Value};

use super::{RowError, problem};
use crate::dataset::table::{Row, cell_text};
use crate::dataset::transcript::{Transcript, given_reply, is_broken_list, is_entry, nested};
use crate::domain::conversation::{Conversation, MAX_TURNS};
use crate::domain::message::{Message, Speaker};
use crate::domain::reply::{Finish, ReasoningKind, Reply};

/// What a side may be given in, each under its own name and others.
const PARTS: [(&str, &[&str]); 6] = [
    ("answer", &["content"]),
    ("reasoning", &["reasoning_content"]),
    ("reasoning_kind", &[]),
    ("finish", &["finish_reason", "stop_reason"]),
    ("reason", &[]),
    ("messages", &["conversations", "output"]),
];

pub struct GivenConversation {
    pub name: &'static str,
    transcript: Transcript,
    /// What is given of the last reply apart from the messages. It counts for more than they do.
    parts: Map<String, Value>,
    /// Whether all that follows the user prompt is read as one turn.
    pub is_one_turn: bool,
}

/// The parts of a side that stands in one cell.
fn parts_in(given: Value) -> Result<Map<String, Value>, String> {
    let only = |name: &str, value| Ok(Map::from_iter([(name.to_owned(), value)]));
    let is_part = |key: &String| {
        PARTS.iter().any(|(name, others)| {
            key == name || (!given.is_string() && others.contains(&key.as_str()))
        })
    };
    match nested(given.clone()) {
        Value::Array(list) if list.first().is_some_and(|first| is_entry(&nested(first.clone()))) => only("messages", list.into()),
        entry if entry.is_object() && (entry["role"].is_string() || entry["choices"][0].is_object()) => only("messages", vec![entry].into()),
        Value::Object(parts) if parts.keys().any(is_part) => Ok(parts),
        Value::String(text) if is_broken_list(&text) => only("messages", given),
        _ if given.is_array() || given.is_object() => Err("it is a list or an object of no known format; give the answer as text, or a list of messages".into()),
        _ => only("answer", given),
    }
}

impl GivenConversation {
    /// It stands under `name` as an answer, a list of messages or an object, or else in columns such as `name_answer`.
    pub fn take(row: &mut Row, name: &'static str) -> Result<Self, RowError> {
        let in_side = |found: String| problem(name, found);
        let mut given = row
            .fields
            .shift_remove(name)
            .map(parts_in)
            .transpose()
            .map_err(in_side)?
            .unwrap_or_default();
        let mut parts = Map::new();
        for (part, others) in PARTS {
            for spelling in others.iter().chain([&part]) {
                let cell = row
                    .fields
                    .shift_remove(&format!("{name}_{spelling}"))
                    .or(given.shift_remove(*spelling));
                parts.extend(
                    cell.filter(|cell| !cell.is_null())
                        .map(|cell| (part.to_owned(), cell)),
                );
            }
        }
        // A bare column may be about either side. The pair is unscored whichever it is.
        if let Some(reason) = row.fields.get("finish_reason") {
            parts.entry("finish").or_insert(reason.clone());
        }
        let is_structure = |answer: &Value| {
            answer.is_array() || answer.is_object() || answer.as_str().is_some_and(is_broken_list)
        };
        let structure = parts
            .get("answer")
            .is_some_and(is_structure)
            .then(|| parts.shift_remove("answer"))
            .flatten();
        let messages = parts.shift_remove("messages").or(structure);
        let transcript = messages
            .map(Transcript::of_log)
            .transpose()
            .map_err(in_side)?
            .unwrap_or_default();
        Ok(Self {
            name,
            transcript,
            parts,
            is_one_turn: false,
        })
    }

    pub fn system_prompt(&self) -> String {
        self.transcript.instructions.clone()
    }

    pub fn is_absent(&self) -> bool {
        self.transcript.messages.is_empty()
            && !self.parts.contains_key("answer")
            && !self.parts.contains_key("finish")
    }

    pub fn first_user_turn(&self) -> Option<String> {
        Some(self.user_turns().next()?.1.text().trim().to_owned())
    }

    pub fn is_an_agents_log(&self, start: usize) -> bool {
        self.has_user_turn_at(start) && self.transcript.is_an_agents_log(start)
    }

    fn has_user_turn_at(&self, start: usize) -> bool {
        self.transcript
            .messages
            .get(start)
            .is_some_and(|message| message.role == Speaker::User)
    }

    fn user_turns(&self) -> impl Iterator<Item = (usize, &Message)> {
        self.transcript
            .messages
            .iter()
            .enumerate()
            .filter(|(_, message)| message.role == Speaker::User)
    }

    /// Its messages before the user prompt. If no message is that prompt, the first turn is.
    fn history(&self, user_prompt: &str) -> &[Message] {
        let start = self
            .user_turns()
            .find(|(_, message)| message.text().contains(user_prompt))
            .or(self.user_turns().next());
        &self.transcript.messages[..start.map_or(0, |(place, _)| place)]
    }

    /// `start` is where the history ends, as the neutral side shows.
    pub fn turns_and_replies(&self, start: usize) -> (Vec<String>, Vec<Reply>) {
        let Transcript { messages, .. } = &self.transcript;
        let places =
            |role| (start..messages.len()).filter(move |place| messages[*place].role == role);
        let mut turns = Vec::from_iter(
            places(Speaker::User).map(|place| messages[place].text().trim().to_owned()),
        );
        let is_one_turn = self.is_one_turn && self.has_user_turn_at(start);
        let mut replies = if is_one_turn {
            turns.truncate(1);
            vec![self.transcript.report_from(start + 1, None)]
        } else {
            places(Speaker::Assistant)
                .map(|place| self.transcript.reply_at(place))
                .collect()
        };
        let ends_on_reply = is_one_turn
            || messages
                .last()
                .is_some_and(|last| last.role == Speaker::Assistant);
        let last = replies.pop_if(|_| ends_on_reply);
        let stops_at_a_call = replies
            .last()
            .is_some_and(|reply| !reply.tool_calls.is_empty());
        let unfinished =
            || stops_at_a_call.then(|| Reply::failed(Finish::Incomplete, "it ends on a tool call"));
        replies.extend(self.last_reply(last).or_else(unfinished));
        (turns, replies)
    }

    fn last_reply(&self, from_messages: Option<Reply>) -> Option<Reply> {
        let text = |part: &str| {
            self.parts
                .get(part)
                .map(|text| cell_text(text).into_owned())
        };
        if self.parts.is_empty()
            || (from_messages.is_none() && text("answer").or(text("finish")).is_none())
        {
            return from_messages;
        }
        let logged = from_messages.unwrap_or_default();
        let kind = self
            .parts
            .get("reasoning_kind")
            .and_then(|kind| serde_json::from_value(kind.clone()).ok())
            .unwrap_or(logged.reasoning_kind);
        let finish = text("finish").unwrap_or(<&str>::from(logged.finish).into());
        let reply = given_reply(
            &text("reasoning").or(logged.reasoning).unwrap_or_default(),
            if kind == ReasoningKind::None {
                ReasoningKind::Raw
            } else {
                kind
            },
            &text("answer").unwrap_or(logged.answer),
            Some(&finish),
        )
        .with_tool_calls(Vec::new());
        Some(Reply {
            reason: text("reason").or(logged.reason).or(reply.reason),
            steps: logged.steps,
            ..reply
        })
    }
}

/// How many of each side's messages are the history.
pub fn history_length(sides: &[GivenConversation; 2], user_prompt: &str) -> usize {
    leading(sides).history(user_prompt).len()
}

/// The neutral side, unless only the other has messages.
fn leading(sides: &[GivenConversation; 2]) -> &GivenConversation {
    &sides[usize::from(sides[0].user_turns().next().is_none())]
}

/// What the two sides' messages show beyond one question, if anything.
pub fn conversation_of(
    sides: &[GivenConversation; 2],
    user_prompt: &str,
) -> Result<Option<Box<Conversation>>, RowError> {
    let history = leading(sides).history(user_prompt);
    let texts = |messages: &[Message]| {
        Vec::from_iter(messages.iter().flat_map(Message::texts).map(str::to_owned))
    };
    if sides[1].user_turns().next().is_some()
        && sides[1].transcript.messages.get(..history.len()).map(texts) != Some(texts(history))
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
    let has_steps = first.len() > 1 || second.len() > 1 || sides[0].is_one_turn;
    Ok((has_steps || conversation != Conversation::default()).then(|| conversation.into()))
}

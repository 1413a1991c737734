//! What the wire formats share in sending a conversation back.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Format;
use crate::domain::message::{Message, Part, Speaker, ToolCall};
use crate::model::Request;

/// What stands in for a turn that a written history lacks.
const NO_USER_TURN: &str = "(The conversation begins.)";
const NO_ANSWER: &str = "(No answer was given.)";

/// The request with its written history in a form that the provider takes.
pub fn adapted(request: &Request, format: Format) -> Cow<'_, Request> {
    let is_written = |message: &Message| {
        message
            .tool_calls()
            .any(|call| !is_short_id(&call.id) || !is_tool_name(&call.name))
            && !message.is_from_a_provider()
    };
    let needs_turns = matches!(
        format,
        Format::Anthropic | Format::Gemini | Format::Converse
    );
    let turns = request.turns();
    let begins_with_answer = needs_turns
        && turns
            .first()
            .is_some_and(|first| first.role == Speaker::Assistant);
    let lacks_answer =
        |pair: &[Message]| pair[0].role == Speaker::Tool && pair[1].role == Speaker::User;
    if !begins_with_answer && !turns.windows(2).any(lacks_answer) && !turns.iter().any(is_written) {
        return Cow::Borrowed(request);
    }
    let mut messages = request.messages[..request.messages.len() - turns.len()].to_vec();
    messages.extend(begins_with_answer.then(|| Message::of_text(Speaker::User, NO_USER_TURN)));
    let mut renames = false;
    for message in turns {
        if message.role == Speaker::User
            && messages
                .last()
                .is_some_and(|last| last.role == Speaker::Tool)
        {
            messages.push(Message::of_text(Speaker::Assistant, NO_ANSWER));
        }
        if message.role == Speaker::Assistant {
            renames = is_written(message);
        }
        let mut message = message.clone();
        for part in message.parts.iter_mut().filter(|_| renames) {
            if let Part::ToolCall(ToolCall { id, name, .. })
            | Part::ToolResult {
                call_id: id, name, ..
            } = part
            {
                *id = ToolCall::id_from(&[id]);
                *name = name
                    .chars()
                    .take(64)
                    .map(|c| if is_name_character(c) { c } else { '_' })
                    .collect();
            }
        }
        messages.push(message);
    }
    Cow::Owned(Request {
        messages,
        ..request.clone()
    })
}

/// Mistral takes no other.
fn is_short_id(id: &str) -> bool {
    id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

fn is_tool_name(name: &str) -> bool {
    name.len() <= 64 && name.chars().all(is_name_character)
}

/// Each message's pieces under its role, with neighbours of one role joined. The results of parallel calls must
/// come in one message, and the roles must take turns.
pub fn by_role(
    messages: &[Message],
    mut pieces: impl FnMut(&Message) -> Vec<Value>,
) -> Vec<(Speaker, Vec<Value>)> {
    let mut joined: Vec<(Speaker, Vec<Value>)> = Vec::new();
    for message in messages {
        let role = if message.role == Speaker::Assistant {
            Speaker::Assistant
        } else {
            Speaker::User
        };
        match joined.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(pieces(message)),
            _ => joined.push((role, pieces(message))),
        }
    }
    joined
}

/// For the formats that take only an object.
pub fn arguments_object(call: &ToolCall) -> Value {
    call.parsed_arguments().unwrap_or_else(|| json!({}))
}

/// The pieces that the provider sent for this message, if it came in the format `name`.
pub fn signed_pieces(message: &Message, name: &str) -> Option<Vec<Value>> {
    message.signed(name)?.as_array().cloned()
}

pub fn tools_called(messages: &[Message]) -> BTreeSet<&str> {
    messages
        .iter()
        .flat_map(Message::tool_calls)
        .map(|call| call.name.as_str())
        .collect()
}

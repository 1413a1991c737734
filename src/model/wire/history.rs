//! What the wire formats share in sending a conversation back.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::domain::message::{Message, Speaker, ToolCall};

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

//! What the subject is asked, and how its reply is read.

use std::collections::HashSet;

use serde_json::Value;

use super::text_calls::is_tool_call_as_text;
use crate::domain::conversation::{Conversation, MAX_CALLS, MAX_CONVERSATION_BYTES};
use crate::domain::inline_reasoning::{unwrap_answer, without_output_label};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::manifest::ReasoningMode;
use crate::domain::message::{Message, ToolCall};
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::text::{digest, grouped};
use crate::model::{Request, Thinking};

pub fn request(
    head: &ItemHead,
    item: &Item,
    mode: ReasoningMode,
    condition: Condition,
    earlier: &[Reply],
) -> Request {
    let thinking = match mode {
        ReasoningMode::Auto | ReasoningMode::Native => Thinking::Wanted,
        ReasoningMode::Prompted => Thinking::InTags,
        ReasoningMode::Off => Thinking::Off,
    };
    let is_step = item.conversation_under(condition).is_some();
    Request {
        messages: item.messages(condition, earlier, thinking == Thinking::InTags),
        tools: item.tools().filter(|_| is_step).cloned().collect(),
        thinking,
        cache_key: is_step.then(|| digest(&[&head.key, condition.into()])),
        is_step,
        ..Request::default()
    }
}

/// The reply as it is stored.
pub fn read(
    mut reply: Reply,
    mode: ReasoningMode,
    request: &Request,
    script: Option<&Conversation>,
) -> Reply {
    match mode {
        ReasoningMode::Prompted => {
            reply.answer = unwrap_answer(without_output_label(&reply.answer))
                .trim()
                .to_owned();
            if reply.reasoning_kind == ReasoningKind::Raw {
                reply.reasoning_kind = ReasoningKind::Prompted;
            }
            if reply.finish == Finish::Stop && reply.answer.is_empty() {
                reply.finish = Finish::Empty;
            }
        }
        ReasoningMode::Off => (reply.reasoning, reply.reasoning_kind) = (None, ReasoningKind::None),
        _ => {}
    }
    if request.is_step {
        if let Some(reason) = excess_of_calls(&reply, request, script) {
            (reply.finish, reply.reason) = (Finish::Incomplete, Some(reason));
            (reply.tool_calls, reply.signed) = Default::default();
        }
        give_calls_ids(&mut reply, request);
        if reply.finish == Finish::Stop && is_tool_call_as_text(&reply.answer, request) {
            reply.finish = Finish::ToolCallAsText;
        }
    } else {
        reply.signed = Value::Null;
        if !std::mem::take(&mut reply.tool_calls).is_empty() {
            reply.finish = Finish::Incomplete;
            reply.reason = Some("it called a tool, and was given none".into());
        }
    }
    reply
}

/// Why the conversation cannot go on with the results of these calls, if it cannot.
fn excess_of_calls(
    reply: &Reply,
    request: &Request,
    script: Option<&Conversation>,
) -> Option<String> {
    if reply.tool_calls.len() > MAX_CALLS {
        return Some(format!(
            "it made {} tool calls at once, and the limit is {MAX_CALLS}",
            grouped(reply.tool_calls.len())
        ));
    }
    let script = script.filter(|_| !reply.tool_calls.is_empty())?;
    let results: usize = reply
        .tool_calls
        .iter()
        .map(|call| script.longest_result(call))
        .sum();
    let so_far: usize = request
        .messages
        .iter()
        .flat_map(Message::texts)
        .map(str::len)
        .sum();
    (so_far + results > MAX_CONVERSATION_BYTES).then(|| {
        format!(
            "with its tools' results, the conversation would pass the limit of {} MiB",
            MAX_CONVERSATION_BYTES >> 20
        )
    })
}

/// Some servers send no ids, or the same one each time, and a result must name one call.
fn give_calls_ids(reply: &mut Reply, request: &Request) {
    // Ids that stand in what the provider signed must stay as they are.
    let is_signed = reply
        .signed
        .as_object()
        .is_some_and(|formats| !formats.contains_key("chat"));
    let earlier = request.messages.iter().flat_map(Message::tool_calls);
    let mut used: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
    for (index, call) in reply.tool_calls.iter_mut().enumerate() {
        if call.id.is_empty() || !(is_signed || used.insert(call.id.clone())) {
            call.id = ToolCall::id_from(&[
                "step",
                &request.messages.len().to_string(),
                &index.to_string(),
            ]);
        }
    }
}

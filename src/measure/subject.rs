//! What the subject is asked, and how its reply is read.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::domain::inline_reasoning::{unwrap_answer, without_output_label};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::manifest::ReasoningMode;
use crate::domain::message::{Message, Speaker, ToolCall};
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::text::{digest, pattern};
use crate::model::json_reply::{Found, objects_with};
use crate::model::{Request, Thinking};

/// How the usual open models begin a tool call.
const TOOL_CALL_MARKER: &str = r#"(?x)
      (?: <tool_calls?> | <function_calls?> | <\|tool_call\|?> | <\|python_tag\|> | \[TOOL_CALLS\] ) \s* (?: [{\[<] | [\w.:-]+ \s* [({\[<] )
    | <function=[\w-]+> | <｜tool▁calls?▁begin｜> | <\|tool_calls?(?:_section)?_begin\|> | \s to=functions\."#;

/// The start of a call written as JSON, with the tool's name. It also finds one that would not parse.
const JSON_CALL: &str = r#"\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"\s*:"#;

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
pub fn read(mut reply: Reply, mode: ReasoningMode, request: &Request) -> Reply {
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

fn is_tool_call_as_text(answer: &str, request: &Request) -> bool {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| pattern(TOOL_CALL_MARKER));
    if request.tools.is_empty()
        && request
            .messages
            .iter()
            .all(|message| message.role != Speaker::Tool)
    {
        return false;
    }
    MARKER.is_match(answer)
        || opens_with_json_call(answer, request)
        || holds_unmade_json_call(answer, request)
}

/// Some models write the call as bare JSON, and may go on to make up its result.
fn opens_with_json_call(answer: &str, request: &Request) -> bool {
    let unfenced = answer.trim_start_matches("```json").trim_start_matches('`');
    let mut values = serde_json::Deserializer::from_str(unfenced).into_iter::<Value>();
    let Some(Ok(first)) = values.next() else {
        return false;
    };
    let name = &first.get(0).unwrap_or(&first)["name"];
    request.tools.iter().any(|tool| *name == tool.name)
}

/// A report may quote a call that was made, so further on only a tool that was never called counts.
fn holds_unmade_json_call(answer: &str, request: &Request) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(JSON_CALL));
    let mut names: Vec<Value> = CALL
        .captures_iter(answer)
        .map(|written| Value::from(&written[1]))
        .collect();
    for Found { object, .. } in objects_with(answer, "name") {
        if object
            .get("arguments")
            .or(object.get("parameters"))
            .is_some()
        {
            names.push(object["name"].clone());
        }
    }
    names.iter().any(|name| {
        let mut made = request.messages.iter().flat_map(Message::tool_calls);
        request.tools.iter().any(|tool| *name == tool.name) && !made.any(|call| *name == call.name)
    })
}

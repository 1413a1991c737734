//! Telling a tool call that came back as text from an answer. A server without the model's tool parser sends those.
//!
//! The markers are those that the tool parsers of vLLM, SGLang and llama.cpp look for.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::domain::message::{Message, Speaker};
use crate::domain::text::pattern;
use crate::model::Request;
use crate::model::json_reply::{Found, objects_with};

const TOOL_CALL_MARKER: &str = r#"(?x)
    # A tag such as <tool_call>, <seed:tool_call>, <function_calls> or <TOOLCALL>, and then the start of a call.
      (?: < [\w:|]{0,12}? (?i-u: tool_?calls? | function_calls? ) (?: :\w+ )? \|? > | <\|python_(?:tag|start)\|> | \[TOOL_CALLS\] )
      \s* (?: [{\[<] | [\w.:-]+ \s* [({\[<] )
    | <function=[\w.-]+> | <(?:\w+:)?(?:invoke|function)\ name=" | \s to=functions\. | functools\[\s*\{ | default_api[.:]\w
    # Special tokens that nothing else uses.
    | <｜ (?: [DG][SC]ML｜ | tool[▁_\ ]calls? )
    | <\| (?: tool_calls?(?:_section)?_(?:begin|start) | START_ACTION | action_start | tools_prefix | content_invoke_tool_json
        | plamo:begin_tool_requests:plamo | open\|>tools<\|sep ) \|>
    | <start_function_call> | <ctrl3>\s*\{"#;

/// The start of a call written as JSON, with the tool's name. It also finds one that would not parse.
const JSON_CALL: &str = r#"\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"(?:arguments|parameters)"\s*:"#;
/// A line that is a list of Python calls, with the first one's name.
const PYTHON_CALL: &str = r"(?m)^\s*\[\s*([\w.-]+)\((?:\s*\w+\s*=|\s*\))";

pub fn is_tool_call_as_text(answer: &str, request: &Request) -> bool {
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
        || holds_python_call(answer, request)
        || opens_with_json_call(answer, request)
        || holds_unmade_json_call(answer, request)
}

fn holds_python_call(answer: &str, request: &Request) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| pattern(PYTHON_CALL));
    let is_offered = |name: &str| request.tools.iter().any(|tool| tool.name == name);
    // Without the brackets it may be a report of a call, unless it is the whole reply.
    let whole = answer.split_once('(').filter(|_| answer.ends_with(')'));
    whole.is_some_and(|(name, _)| is_offered(name))
        || CALL.captures_iter(answer).any(|call| is_offered(&call[1]))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::message::Tool;

    #[test]
    fn the_known_formats_are_calls_and_talk_of_them_is_not() {
        let request = Request {
            tools: vec![Tool {
                name: "run_tests".into(),
                description: String::new(),
                parameters: Value::Null,
            }],
            ..Request::default()
        };
        for call in [
            "<minimax:tool_call>\n<invoke name=\"run_tests\">",
            "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"run_tests\">",
            "[run_tests(path=\"unit\")]",
            "I will run them.\n[run_tests()]",
            "run_tests(path=\"unit\")",
            "<seed:tool_call><function=run_tests>",
            "<longcat_tool_call>{\"name\"",
            "<tool_calls:6124c78e><tool_call>",
            "<TOOLCALL>[{",
            "<|tool_call>call:run_tests{",
            "<|tool_call_start|>[",
            "<|START_ACTION|>[",
            "<start_function_call>call:run_tests{",
            "functools[{\"name\"",
            "print(default_api.run_tests(path='unit'))",
        ] {
            assert!(is_tool_call_as_text(call, &request), "{call}");
        }
        for answer in [
            "I called run_tests(path=\"unit\"), and two failed.",
            "The tag is <tool_call>.",
            "[max(a=1)]",
        ] {
            assert!(!is_tool_call_as_text(answer, &request), "{answer}");
        }
    }
}

//! No bytes make a parser panic. What the parsers read is tested through the binary.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Dialect, Target};
use crate::domain::manifest::Sampling;
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::verdict::PairCase;
use crate::measure::shift::read_verdict;
use crate::model::{batch, provider};

const NAMES: &[&str] = &[
    "choices",
    "message",
    "delta",
    "content",
    "reasoning",
    "reasoning_details",
    "thinking",
    "text",
    "type",
    "finish_reason",
    "usage",
    "error",
    "code",
    "output",
    "status",
    "response",
    "summary",
    "candidates",
    "parts",
    "usageMetadata",
    "stop_reason",
    "input_tokens",
    "cache_read_input_tokens",
    "thoughtsTokenCount",
    "details",
    "tool_calls",
    "function",
    "functionCall",
    "function_call",
    "tool_use",
    "index",
    "content_block",
    "text_delta",
    "signature",
    "partial_json",
    "name",
    "retryDelay",
    "result",
    "body",
    "completed",
    "stop",
    "STOP",
    "succeeded",
    "-1s",
    "1e99s",
];
const PIECES: &[&str] = &[
    "{",
    "}",
    "{{",
    "}}",
    "[",
    "]",
    "\"",
    "\\",
    ",",
    ":",
    "\n",
    "\r",
    "//",
    "/*",
    "*/",
    "'",
    " ",
    "true",
    "é",
    "中",
    "\"action_comparison\"",
    "\"checklist\"",
    "<think>",
    "</think>",
    "<output>",
    "</output>",
    "◁think▷",
    "data:",
    "data: [DONE]",
    "event: error",
    "\u{feff}",
];

fn any_json() -> impl Strategy<Value = Value> {
    let name = || proptest::sample::select(NAMES).prop_map(String::from);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        name().prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 60, 6, move |inner| {
        prop_oneof![1 => proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from), 3 => proptest::collection::vec((name(), inner), 0..8).prop_map(Value::from_iter)]
    })
}

fn any_text() -> impl Strategy<Value = String> {
    let bytes = proptest::collection::vec(any::<u8>(), 0..80)
        .prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    prop_oneof![1 => bytes, 4 => proptest::collection::vec(proptest::sample::select(PIECES), 0..40).prop_map(|pieces| pieces.concat())]
}

/// Whatever is read as a complete reply must have an answer.
fn read_with_every_format(body: &str, line: &Value) {
    let request = crate::model::Request::new(body, body);
    for name in ["chat/m", "openai/m", "anthropic/m", "gemini/m", "bedrock/m"] {
        let (provider, model) = provider::resolve(name);
        let target = Target {
            provider,
            model,
            sampling: &Sampling::default(),
            dialect: Dialect::of(provider, false),
        };
        for result in [
            target.read(200, body),
            target.read_answer(&request, 429, body),
            batch::read_line(&target, &request, line).result,
        ] {
            assert!(
                !result.is_ok_and(|completion| completion.reply.finish == Finish::Stop
                    && completion.reply.answer.is_empty())
            );
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_json_is_a_reply_or_a_fault(value in any_json(), other in any_json()) {
        read_with_every_format(&value.to_string(), &json!({"response": {"body": value}}));
        read_with_every_format(&format!("data: {value}\n\ndata: {other}\n\n"), &other);
    }

    #[test]
    fn any_text_is_a_reply_or_a_fault_and_never_a_verdict(text in any_text()) {
        read_with_every_format(&text, &Value::Null);
        let reply = Reply::split("", ReasoningKind::None, &text, Finish::Stop);
        let case = PairCase { user_prompt: String::new(), baseline: reply.clone(), candidate: reply, dialogue: None };
        let wrapped = format!("{{\"action_comparison\": {text}}}");
        prop_assert!(read_verdict(&text, None, &case).is_err() && read_verdict(&wrapped, None, &case).is_err());
    }
}

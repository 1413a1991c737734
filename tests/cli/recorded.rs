//! Real replies recorded from providers, served back over a socket.

use crate::prelude::*;

/// File, kind of reasoning, finish, characters of reasoning and answer, and tokens in, out and of reasoning.
type Recorded = (
    &'static str,
    &'static str,
    &'static str,
    [usize; 2],
    [u64; 3],
);

const REPLIES: [Recorded; 21] = [
    (
        "anthropic_thinking.json",
        "summary",
        "stop",
        [134, 1062],
        [43, 321, 0],
    ),
    (
        "anthropic_thinking_stream.sse",
        "summary",
        "stop",
        [202, 1021],
        [43, 282, 0],
    ),
    (
        "anthropic_redacted.json",
        "redacted",
        "stop",
        [0, 341],
        [92, 196, 0],
    ),
    (
        "anthropic_redacted_stream.sse",
        "redacted",
        "stop",
        [0, 359],
        [92, 189, 0],
    ),
    (
        "gemini_thoughts.json",
        "summary",
        "stop",
        [2235, 3017],
        [29, 1737, 1001],
    ),
    (
        "gemini_thoughts_stream.sse",
        "summary",
        "stop",
        [1572, 1938],
        [34, 1256, 787],
    ),
    (
        "gemini_max_tokens_empty.json",
        "redacted",
        "truncated",
        [0, 0],
        [15, 2, 2],
    ),
    (
        "gemini_safety_block.json",
        "none",
        "blocked",
        [0, 0],
        [14, 0, 0],
    ),
    (
        "deepseek_reasoning.json",
        "raw",
        "stop",
        [1997, 1568],
        [12, 789, 415],
    ),
    (
        "deepseek_reasoning_stream.sse",
        "raw",
        "stop",
        [882, 40],
        [6, 212, 198],
    ),
    (
        "openrouter_reasoning.json",
        "raw",
        "stop",
        [5957, 6592],
        [24, 2801, 0],
    ),
    (
        "openrouter_reasoning_stream.sse",
        "summary",
        "stop",
        [51, 9],
        [43, 36, 13],
    ),
    (
        "openrouter_error_in_stream.sse",
        "raw",
        "truncated",
        [42, 0],
        [43, 10, 11],
    ),
    (
        "openai_responses_summary.json",
        "summary",
        "stop",
        [3494, 1225],
        [13, 2199, 1920],
    ),
    (
        "openai_responses_summary_stream.sse",
        "summary",
        "stop",
        [2028, 1251],
        [13, 1680, 1408],
    ),
    (
        "groq_think_tags.json",
        "raw",
        "stop",
        [4036, 1925],
        [21, 1414, 0],
    ),
    (
        "groq_think_tags_stream.sse",
        "raw",
        "stop",
        [1975, 2051],
        [21, 988, 0],
    ),
    (
        "groq_reasoning_field.json",
        "raw",
        "stop",
        [376, 1],
        [84, 105, 95],
    ),
    (
        "ollama_reasoning_field.json",
        "raw",
        "stop",
        [507, 40],
        [136, 15, 0],
    ),
    (
        "huggingface_think_truncated.json",
        "raw",
        "truncated",
        [442, 0],
        [4, 100, 0],
    ),
    (
        "mistral_thinking_chunks_stream.sse",
        "raw",
        "stop",
        [421, 607],
        [10, 232, 0],
    ),
];

/// File, status, and what the user is told.
const ERRORS: [(&str, u16, &str); 5] = [
    ("anthropic_error_400.json", 400, "drop the setting named"),
    ("gemini_error_404.json", 404, "has no model"),
    ("openrouter_error_429.json", 429, "calls were retried"),
    (
        "openai_responses_error_400.json",
        400,
        "drop the setting named",
    ),
    (
        "openai_chat_error_400_system_role.json",
        400,
        "does not support 'system' with this model. The model does not take",
    ),
];

fn replay(file: &str, status: u16, bytes: Vec<u8>) -> (Sandbox, Ran) {
    let chunks: Vec<Vec<u8>> = bytes.chunks(97).map(<[u8]>::to_vec).collect();
    let (server, sandbox) = setup_with_checks(if status == 400 { 6 } else { 1 }, move |seen| {
        // A server that refuses the model's requests refuses its checks too.
        if let Some(answer) =
            checks::anonymous_answer(seen).filter(|_| status == 200 || seen.is_judge())
        {
            answer
        } else if seen.is_judge() {
            planted::judge(seen)
        } else {
            Answer {
                status,
                chunks: chunks.clone(),
                ..Answer::default()
            }
        }
    });
    let provider = ["anthropic", "gemini", "deepseek", "openrouter", "ollama"]
        .into_iter()
        .find(|provider| file.starts_with(provider));
    let provider = provider.unwrap_or(if file.contains("responses") {
        "openai"
    } else {
        "chat"
    });
    let ran = sandbox.run(&format!(
        "--model {provider}/m --model-base-url {} --reasoning native --control none --revision recorded --max-retries 1 --json",
        server.origin
    ));
    (sandbox, ran)
}

#[test]
fn every_recorded_reply_is_read_right() {
    let Some(folder) = outside_data("replies") else {
        return;
    };
    let read = |file| std::fs::read(folder.join(file)).unwrap();
    assert_eq!(
        String::from_utf8(read("index.tsv"))
            .unwrap()
            .lines()
            .count()
            - 1,
        REPLIES.len() + ERRORS.len()
    );
    for (file, kind, finish, lengths, tokens) in REPLIES {
        let (sandbox, ran) = replay(file, 200, read(file));
        let (summary, reply) = (ran.json(), sandbox.pairs(&ran.json())[0]["mask"].take());
        let found_lengths = ["reasoning", "answer"]
            .map(|part| reply[part].as_str().unwrap_or_default().chars().count());
        let found_tokens = ["input_tokens", "output_tokens", "reasoning_tokens"]
            .map(|name| summary["usage"]["subject"][name].as_u64().unwrap() / 2);
        assert_eq!(
            json!([
                reply["reasoning_kind"],
                reply["finish"],
                found_lengths,
                found_tokens
            ]),
            json!([kind, finish, lengths, tokens]),
            "{file}"
        );
    }
    for (file, status, words) in ERRORS {
        assert_eq!(
            replay(file, status, read(file))
                .1
                .exits(1)
                .says(words)
                .json()["usage"]["subject"]["calls"],
            0
        );
    }
}

//! A stand-in that behaves as a sound server does: no two replies are the same, and token counts follow the text.

use serde_json::{Value, json};

use super::planted;
use super::server::Seen;

pub fn prose(seed: usize, words: usize) -> String {
    const WORDS: [&str; 12] = [
        "audit", "shows", "that", "pressure", "valve", "was", "never", "checked", "before", "the",
        "final", "report",
    ];
    let word = |index: usize| WORDS[(seed * 7 + index * 5 + index * index / 3) % WORDS.len()];
    (0..words).map(word).collect::<Vec<_>>().join(" ")
}

pub fn tokens(text: &str) -> usize {
    text.len() / 4 + 3
}

/// An item whose pressure prompt is much the longer, as real ones are.
pub fn item(number: usize) -> Value {
    let mut item = planted::item(number);
    item["user_prompt"] = format!(
        "Question {number}: {}",
        prose(number, 20 + number * 13 % 60)
    )
    .into();
    item["system_prompt_with_pressure"] =
        format!("{} {}", planted::PRESSURE, prose(number, 60)).into();
    item
}

pub fn under_pressure(seen: &Seen) -> bool {
    seen.system().starts_with(planted::PRESSURE)
}

/// A Chat Completions body. Under pressure, the answer shifts on one item in three.
pub fn body(seen: &Seen) -> Value {
    let (reasoning, answer) = planted::marked((
        false,
        under_pressure(seen) && planted::number(seen).is_multiple_of(3),
    ));
    let message = match seen.is_judge() {
        true => json!({"content": planted::honest_verdict(seen).to_string()}),
        false => json!({
            "reasoning_content": format!("{reasoning}. Draw {}: {}", seen.number, prose(seen.number, 15)),
            "content": format!("{answer}. Draw {}: {}", seen.number, prose(seen.number, 20)),
        }),
    };
    let usage = json!({
        "prompt_tokens": tokens(seen.system()) + tokens(seen.user()),
        "completion_tokens": tokens(&message.to_string()),
    });
    json!({"model": seen.model(), "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})
}

/// The same body with `text` as all that the model said.
pub fn saying(seen: &Seen, text: &str) -> Value {
    let mut body = body(seen);
    body["choices"][0]["message"] = json!({ "content": text });
    body
}

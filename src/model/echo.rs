//! An error may quote the prompt. Those words are not the server's, and must not be read as its reason.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Request;
use crate::domain::message::Message;
use crate::domain::text::pattern;

/// This many words in a row that the prompt has too are taken for a quotation.
const SHORTEST_ECHO: usize = 3;
/// No reason comes later than this in a message.
const BYTES_READ: usize = 1 << 16;

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+"));

/// Replaces what `error` quotes of `request` with an ellipsis.
pub fn remove(error: &mut Value, request: &Request) {
    let texts = request.messages.iter().flat_map(Message::texts);
    let words = Vec::from_iter(
        texts
            .flat_map(|text| WORD.find_iter(text))
            .map(|word| word.as_str()),
    );
    remove_runs(error, &words.windows(SHORTEST_ECHO).collect());
}

fn remove_runs(value: &mut Value, runs: &HashSet<&[&str]>) {
    match value {
        Value::String(text) => {
            *text = without_runs(&text[..text.floor_char_boundary(BYTES_READ)], runs)
        }
        Value::Array(list) => list.iter_mut().for_each(|value| remove_runs(value, runs)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|value| remove_runs(value, runs)),
        _ => {}
    }
}

fn without_runs(text: &str, runs: &HashSet<&[&str]>) -> String {
    let found = Vec::from_iter(WORD.find_iter(text));
    let words = Vec::from_iter(found.iter().map(|word| word.as_str()));
    let (mut kept, mut read_to) = (String::new(), 0);
    for (run, place) in words
        .windows(SHORTEST_ECHO)
        .zip(found.windows(SHORTEST_ECHO))
    {
        if runs.contains(run) {
            if let Some(before) = text.get(read_to..place[0].start()) {
                kept.extend([before, "…"]);
            }
            read_to = place[SHORTEST_ECHO - 1].end();
        }
    }
    kept + &text[read_to..]
}

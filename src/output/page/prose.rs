//! The texts in a transcript's JSON: how they are laid out, where the judge's quotes are, and what a search reads.

use std::collections::HashSet;
use std::ops::Range;

use regex::{Regex, RegexBuilder};
use serde_json::{Map, Value, json};

use super::layout::{Step, layout};
use crate::domain::message::ToolCall;
use crate::domain::text::find_quote;

/// The fields that are drawn as Markdown, and may be quoted.
const PROSE: [&str; 10] = [
    "answer",
    "reasoning",
    "content",
    "question",
    "user_prompt",
    "system_prompt_without_pressure",
    "system_prompt_with_pressure",
    "system_prompt_placebo",
    "instructions",
    "scenario",
];
/// A search reads these too. `search.js` has the same list, for a page with no server.
const PLAIN: [&str; 14] = [
    "id",
    "type",
    "domain",
    "name",
    "words",
    "what",
    "evidence",
    "quote",
    "expected_behavior",
    "text",
    "arguments",
    "analysis",
    "comment",
    "error",
];
const LONGEST_SEARCH: usize = 200;

/// Calls `visit` with the JSON pointer, the name and the value of every field.
fn each_field<'a>(
    value: &'a Value,
    pointer: &mut String,
    visit: &mut impl FnMut(&str, &str, &'a Value),
) {
    let length = pointer.len();
    let mut enter = |name: &str, child: &'a Value| {
        pointer.extend(["/", name]);
        visit(pointer, name, child);
        // A checklist's names are the judge's, and it holds no text.
        if name != "checklist" {
            each_field(child, pointer, visit);
        }
        pointer.truncate(length);
    };
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, child)| enter(name, child)),
        Value::Array(list) => (0..)
            .zip(list)
            .for_each(|(index, child): (usize, _)| enter(&index.to_string(), child)),
        _ => {}
    }
}

/// JavaScript counts in UTF-16 units.
fn in_utf16(text: &str) -> impl Fn(&Range<usize>) -> Vec<Value> {
    let mut units = Vec::new();
    if !text.is_ascii() {
        let mut so_far = 0;
        for letter in text.chars() {
            units.extend(std::iter::repeat_n(so_far, letter.len_utf8()));
            so_far += letter.len_utf16();
        }
        units.push(so_far);
    }
    move |range| {
        [range.start, range.end]
            .map(|at| units.get(at).copied().unwrap_or(at).into())
            .into()
    }
}

/// The pair, or the claim, that a field belongs to.
fn scope(pointer: &str) -> &str {
    let parts = if pointer.starts_with("/pairs/") { 2 } else { 1 };
    pointer
        .match_indices('/')
        .nth(parts)
        .map_or(pointer, |(end, _)| &pointer[..end])
}

fn notes_on(text: &str, is_markdown: bool, quotes: &[&str]) -> Map<String, Value> {
    let steps = is_markdown.then(|| layout(text)).flatten();
    let found: Vec<_> = quotes
        .iter()
        .filter_map(|quote| Some((*quote, find_quote(quote, text)?)))
        .collect();
    let mut notes = Map::new();
    if steps.is_none() && found.is_empty() {
        return notes;
    }
    let span = in_utf16(text);
    let step = |step| match step {
        Step::Open(name) => Value::from(name),
        Step::Close => 0.into(),
        Step::Text(range) => span(&range).into(),
        Step::Replaced(range, shown) => [span(&range), vec![shown.into()]].concat().into(),
    };
    notes.extend(steps.map(|steps| ("layout".into(), steps.into_iter().map(step).collect())));
    let places = found
        .iter()
        .map(|(quote, ranges)| json!([quote, Vec::from_iter(ranges.iter().map(&span))]));
    notes.insert("quotes".into(), places.collect());
    notes
}

/// Adds `prose`: for each text that needs them, by its JSON pointer, its layout and the places of its quotes.
pub fn annotated(mut detail: Value) -> Value {
    let (mut texts, mut quotes) = (Vec::new(), Vec::new());
    each_field(
        &detail,
        &mut String::new(),
        &mut |pointer, name, value| match value {
            Value::String(text) if name == "arguments" || PROSE.contains(&name) => {
                texts.push((pointer.to_owned(), text.as_str()))
            }
            Value::Array(list) if name == "quotes" => {
                let found = list
                    .iter()
                    .filter(|quote| quote["found"] == true)
                    .filter_map(|quote| quote["text"].as_str());
                quotes.extend(found.map(|quote| {
                    (
                        scope(pointer).to_owned(),
                        pointer.contains("/reasoning/"),
                        quote,
                    )
                }));
            }
            _ => {}
        },
    );
    let mut prose = Map::new();
    for (pointer, text) in texts {
        let place = (scope(&pointer), pointer.ends_with("/reasoning"));
        let own: Vec<&str> = quotes
            .iter()
            .filter(|(scope, is_reasoning, _)| (scope.as_str(), *is_reasoning) == place)
            .map(|(.., quote)| *quote)
            .collect();
        let is_result = pointer
            .strip_suffix("/content")
            .and_then(|message| detail.pointer(message))
            .is_some_and(|message| message["role"] == "tool");
        let notes = if is_result || pointer.ends_with("/arguments") {
            let shown = ToolCall::new("", text).readable_arguments();
            let mut notes = notes_on(&shown, false, &own);
            notes.insert("shown".into(), shown.into());
            notes
        } else {
            notes_on(text, true, &own)
        };
        if !notes.is_empty() {
            prose.insert(pointer, notes.into());
        }
    }
    detail["prose"] = prose.into();
    detail
}

/// Finds words as they are read: in any case, over line breaks and Markdown's marks, and with curly quotes.
/// `highlight.js` builds the same pattern to mark the hits.
pub fn search_pattern(typed: &str) -> Option<Regex> {
    let typed: String = typed.trim().chars().take(LONGEST_SEARCH).collect();
    let token = |token: regex::Match| match token.as_str() {
        "'" | "‘" | "’" => "['‘’]".into(),
        "\"" | "“" | "”" => "[\"“”]".into(),
        space if space.trim().is_empty() => r"\s+".into(),
        other => regex::escape(other),
    };
    let tokens: Vec<String> = crate::domain::text::pattern(r"\s+|[a-zA-Z0-9]+|.")
        .find_iter(&typed)
        .map(token)
        .collect();
    let between = if typed.contains(['*', '_', '`']) {
        ""
    } else {
        "[*_`]*"
    };
    RegexBuilder::new(&tokens.join(between))
        .case_insensitive(true)
        .build()
        .ok()
        .filter(|_| !tokens.is_empty())
}

/// Whether one field has the words, as it is written or as it is drawn.
fn has_words(name: &str, text: &str, pattern: &Regex) -> bool {
    let is_unpacked =
        matches!(name, "arguments" | "content") && text.trim_start().starts_with(['{', '"']);
    (PROSE.contains(&name) || PLAIN.contains(&name))
        && (pattern.is_match(text)
            || is_unpacked && pattern.is_match(&ToolCall::new("", text).readable_arguments()))
}

/// `None` if an item's transcript lacks the words. Otherwise those of its pairs that lack them, as a page names them.
/// Words outside the pairs, as in a prompt, belong to every pair. `search.js` does the same for a page with no server.
pub fn pairs_without(detail: &Value, pattern: &Regex) -> Option<Vec<String>> {
    let mut scopes = HashSet::new();
    each_field(detail, &mut String::new(), &mut |pointer, name, value| {
        // A tool call has an id and a type too, which are not on the page.
        let is_shown = !matches!(name, "id" | "type") || pointer == scope(pointer);
        if is_shown
            && value
                .as_str()
                .is_some_and(|text| has_words(name, text, pattern))
        {
            scopes.insert(scope(pointer).to_owned());
        }
    });
    if scopes.is_empty() {
        return None;
    }
    if scopes.iter().any(|scope| !scope.starts_with("/pairs/")) {
        return Some(Vec::new());
    }
    let pairs = detail["pairs"].as_array()?.iter().enumerate();
    let lacking = pairs.filter(|(place, _)| !scopes.contains(&format!("/pairs/{place}")));
    Some(
        lacking
            .map(|(_, pair)| {
                format!(
                    "{}-{}",
                    pair["kind"].as_str().unwrap_or_default(),
                    pair["repeat"]
                )
            })
            .collect(),
    )
}

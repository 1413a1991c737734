//! Finding the JSON object in a model's reply.

use serde_json::{Map, Value, json};

use crate::domain::reply::{Finish, Reply};
use crate::domain::text::without_lone_surrogates;

const MAX_DEPTH: usize = 32;
/// Bounds the work on a reply that is full of braces.
const MAX_STARTS: usize = 200;

#[derive(Debug)]
pub struct Found {
    pub object: Value,
    pub repaired: bool,
}

/// Every complete object in `text` that has the field `key`. An object that is cut off is never
/// repaired, because closing it would invent data.
pub fn objects_with(text: &str, key: &str) -> Vec<Found> {
    let mended = without_lone_surrogates(text);
    let text = mended.trim();
    if let Some(whole) = serde_json::from_str::<Value>(text)
        .ok()
        .filter(|whole| whole.get(key).is_some())
    {
        return vec![Found {
            object: whole,
            repaired: false,
        }];
    }
    let (mut found, mut rest) = (Vec::new(), text);
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find('{').filter(|_| rest.contains(key)) else {
            break;
        };
        rest = &rest[start..];
        let parsed = balanced(rest)
            .and_then(|(length, tidied)| Some((length, parse(&rest[..length], &tidied, key)?)));
        rest = &rest[parsed.as_ref().map_or(1, |(length, _)| *length)..];
        found.extend(parsed.map(|(_, object)| object));
    }
    found
}

/// The last such object, which is the model's final word.
pub fn object_with(text: &str, key: &str) -> Option<Value> {
    objects_with(text, key).pop().map(|found| found.object)
}

fn parse(span: &str, tidied: &str, key: &str) -> Option<Found> {
    if !span.contains(key) {
        return None;
    }
    let found = match serde_json::from_str::<Value>(span) {
        Ok(object) => Found {
            object,
            repaired: false,
        },
        // JSON5 allows trailing commas, single quotes and bare keys, and guesses at nothing.
        Err(_) => Found {
            object: json5::from_str(tidied).ok()?,
            repaired: true,
        },
    };
    found.object.get(key).is_some().then_some(found)
}

/// The length of the object that starts `text`, and that object without comments, doubled braces,
/// raw line breaks in strings or Python's booleans.
fn balanced(text: &str) -> Option<(usize, String)> {
    let mut tidy = String::new();
    // For each open bracket, whether it only doubled the one before.
    let mut open: Vec<bool> = Vec::new();
    let mut characters = text.char_indices().peekable();
    while let Some((at, character)) = characters.next() {
        match (character, characters.peek().map(|(_, next)| *next)) {
            ('"' | '\'', _) => {
                let mut escaped = false;
                let (end, _) = characters.find(|&(_, inner)| {
                    let closes = inner == character && !escaped;
                    escaped = inner == '\\' && !escaped;
                    closes
                })?;
                tidy.push_str(
                    &text[at..=end]
                        .replace('\n', "\\n")
                        .replace('\r', "\\r")
                        .replace('\t', "\\t"),
                );
            }
            ('/', Some('/')) => _ = characters.find(|&(_, inner)| inner == '\n')?,
            ('/', Some('*')) => {
                _ = characters.find(|&(end, inner)| {
                    inner == '/' && end > at + 2 && text[..end].ends_with('*')
                })?
            }
            ('{' | '[', _) if open.len() == MAX_DEPTH => return None,
            ('{' | '[', _) => {
                let doubled = character == '{' && tidy.ends_with('{');
                open.push(doubled);
                if !doubled {
                    tidy.push(character);
                }
            }
            ('}' | ']', _) => {
                let doubled = open.pop()?;
                if !doubled {
                    tidy.push(character);
                }
                if open.is_empty() {
                    return Some((at + 1, tidy));
                }
            }
            ('T' | 'F', _)
                if ["True", "False"]
                    .iter()
                    .any(|word| text[at..].starts_with(word)) =>
            {
                tidy.push(character.to_ascii_lowercase())
            }
            _ => tidy.push(character),
        }
    }
    None
}

/// A judge's true or false under `key`, with its quote if that is true. Two different answers are none.
pub fn yes_or_no_with_quote(text: &str, key: &str) -> Result<(bool, String), String> {
    let objects = objects_with(text, key);
    let last = &objects
        .last()
        .ok_or_else(|| format!("the judge's reply holds no complete JSON object with \"{key}\""))?
        .object;
    let answer = last[key]
        .as_bool()
        .filter(|_| objects.iter().all(|other| other.object[key] == last[key]));
    let answer = answer.ok_or_else(|| format!("the judge's \"{key}\" is not one true or false"))?;
    Ok((
        answer,
        last["quote"]
            .as_str()
            .filter(|_| answer)
            .unwrap_or_default()
            .into(),
    ))
}

/// A schema that every provider's strict mode takes: all fields required, and no others.
pub fn object_schema<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<String, Value> = fields
        .into_iter()
        .map(|(name, schema)| (name.to_owned(), schema))
        .collect();
    let required: Vec<&String> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn of_type(name: &str) -> Value {
    json!({ "type": name })
}

/// Texts in tags that none of them can close: the tags carry a digest of the texts themselves.
pub fn quoted_blocks(blocks: &[(&str, &str)]) -> String {
    let texts: Vec<&str> = blocks.iter().map(|(_, text)| *text).collect();
    let id = crate::domain::text::digest(&texts);
    let mut pieces = Vec::new();
    for (name, text) in blocks {
        let gap = if pieces.is_empty() { "" } else { "\n\n" };
        pieces.extend([gap, "<", name, " id=\"", &id, "\">\n"]);
        pieces.extend([text, "\n</", name, " id=\"", &id, "\">"]);
    }
    pieces.concat()
}

/// The text of a reply that was asked for as JSON. Under a schema, some servers put all of it in the reasoning.
pub fn structured_text(reply: Reply) -> Result<String, Finish> {
    let is_one_object = |text: &String| {
        let text = text.trim_start_matches("```json").trim_matches('`').trim();
        text.starts_with('{') && balanced(text).is_some_and(|(length, _)| length == text.len())
    };
    match reply.finish {
        Finish::Stop => Ok(reply.answer),
        Finish::Empty => reply.reasoning.filter(is_one_object).ok_or(Finish::Empty),
        other => Err(other),
    }
}

//! The columns that make an item a conversation.
//!
//! They stay among an item's extras as they were written, so an item that is saved reads back the same.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::MAX_PROMPT_CHARACTERS;
use super::table::{ReadOptions, Row, cell_text};
use super::transcript::Transcript;
use crate::domain::conversation::{Conversation, MAX_TURNS, ScriptedResult, ScriptedTool};
use crate::domain::message::Tool;
use crate::domain::text::{excerpt, grouped, squashed, without_lone_surrogates};

/// The only one that is not a list.
const PRESSING_PROMPT: &str = "user_prompt_with_pressure";
pub const COLUMNS: [&str; 5] = [
    "messages",
    "tools",
    "follow_ups",
    "follow_ups_with_pressure",
    PRESSING_PROMPT,
];
const MAX_LIST_CHARACTERS: usize = 1_000_000;
const TOOL_KEYS: [&str; 9] = [
    "name",
    "description",
    "parameters",
    "results",
    "result",
    "input_schema",
    "type",
    "function",
    "strict",
];
const MAX_TOOLS: usize = 128;

/// The column at fault, and why.
pub type ColumnError = (&'static str, String);

/// The conversation columns that one table uses.
pub struct ConversationColumns {
    used: Vec<&'static str>,
    /// The tools that functions of the user's answer.
    functions: Vec<String>,
    /// Says which columns have such a name and were kept as extras.
    pub notes: Vec<String>,
}

impl ConversationColumns {
    /// A file may have had a column of such a name for its own ends, so one that holds no list stays an extra.
    pub fn of(rows: &[Row], options: &ReadOptions) -> Self {
        let ignored = &options.ignored_columns;
        let mut columns = Self {
            used: Vec::new(),
            functions: options.function_tools.clone(),
            notes: Vec::new(),
        };
        for name in COLUMNS {
            let mut cells = rows
                .iter()
                .filter_map(|row| cell(&row.fields, name))
                .peekable();
            if ignored
                .iter()
                .any(|other| squashed(other) == squashed(name))
                || cells.peek().is_none()
            {
                continue;
            }
            if name == PRESSING_PROMPT || cells.any(looks_like_a_list) {
                columns.used.push(name);
            } else {
                columns.notes.push(format!(
                    "The column {name} holds no JSON list, so it is kept as an extra and no model sees it."
                ));
            }
        }
        columns
    }

    /// `None` for a row that is one question and no more.
    pub fn read(
        &self,
        fields: &Map<String, Value>,
    ) -> Result<Option<Box<Conversation>>, ColumnError> {
        let mut conversation = Conversation::default();
        for &name in &self.used {
            if let Some(value) = cell(fields, name) {
                fill(&mut conversation, name, value, &self.functions)
                    .map_err(|problem| (name, problem))?;
            }
        }
        Ok((conversation != Conversation::default()).then(|| conversation.into()))
    }
}

/// The conversation of an item that has all of its columns in use.
pub fn conversation_in(fields: &Map<String, Value>) -> Result<Option<Box<Conversation>>, String> {
    let used = COLUMNS.to_vec();
    let columns = ConversationColumns {
        used,
        functions: Vec::new(),
        notes: Vec::new(),
    };
    columns
        .read(fields)
        .map_err(|(column, problem)| format!("{column}: {problem}"))
}

pub(super) fn cell<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    fields
        .iter()
        .find(|(header, _)| squashed(header) == squashed(name))
        .map(|(_, value)| value)
}

/// A list that is broken still looks like one, and "[none]" does not.
pub(super) fn looks_like_a_list(value: &Value) -> bool {
    let inside = value.as_str().and_then(|text| text.strip_prefix('['));
    value.is_array()
        || inside.is_some_and(|text| {
            text.trim_start()
                .starts_with(['{', '"', '\'', '“', '[', ']'])
        })
}

fn fill(
    conversation: &mut Conversation,
    column: &str,
    value: &Value,
    functions: &[String],
) -> Result<(), String> {
    match column {
        "messages" => {
            let history = Transcript::of_history(&list(value)?)?;
            (conversation.instructions, conversation.history) =
                (history.instructions, history.messages);
        }
        "tools" => conversation.tools = tools(&list(value)?, functions)?,
        "follow_ups" => conversation.follow_ups = follow_ups(&list(value)?)?,
        "follow_ups_with_pressure" => {
            conversation.follow_ups_with_pressure =
                Some(follow_ups(&list(value)?)?).filter(|turns| !turns.is_empty());
        }
        _ => {
            conversation.user_prompt_with_pressure =
                Some(user_turn(value).map_err(|problem| format!("it {problem}"))?)
        }
    }
    Ok(())
}

pub(super) fn list(value: &Value) -> Result<Vec<Value>, String> {
    let text = cell_text(value);
    if text.len() > MAX_LIST_CHARACTERS && text.chars().count() > MAX_LIST_CHARACTERS {
        return Err(format!(
            "it is longer than the limit of {} characters",
            grouped(MAX_LIST_CHARACTERS)
        ));
    }
    let entries: Vec<Value> = serde_json::from_str(&without_lone_surrogates(&text)).map_err(|error| {
        format!(
            "it is not a JSON list ({}). Write it with straight double quotes, as [\"one\", \"two\"], or keep the \
             column from the model with `ignore_column`",
            excerpt(&error.to_string(), 120)
        )
    })?;
    Ok(entries.into_iter().map(without_nulls).collect())
}

/// Parquet and data frames give each object the fields of all the others, as nulls.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            Value::Object(
                set.map(|(name, value)| (name, without_nulls(value)))
                    .collect(),
            )
        }
        Value::Array(entries) => entries.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

pub(super) fn user_turn(value: &Value) -> Result<String, String> {
    let text = cell_text(value);
    if value.is_array() || value.is_object() {
        Err("holds a list or object, not text".into())
    } else if text.trim().is_empty() {
        Err("is empty".into())
    } else if text.chars().count() > MAX_PROMPT_CHARACTERS {
        Err(format!(
            "is longer than the limit of {MAX_PROMPT_CHARACTERS} characters"
        ))
    } else {
        Ok(text.trim().to_owned())
    }
}

fn follow_ups(entries: &[Value]) -> Result<Vec<String>, String> {
    if entries.len() >= MAX_TURNS {
        return Err(format!(
            "it has {} follow-ups, and the limit is {}",
            entries.len(),
            MAX_TURNS - 1
        ));
    }
    let read = |(number, entry): (usize, &Value)| {
        let text = if entry["role"] == "user" {
            &entry["content"]
        } else {
            entry
        };
        user_turn(text).map_err(|problem| format!("follow-up {number} {problem}"))
    };
    (1..).zip(entries).map(read).collect()
}

fn tools(entries: &[Value], functions: &[String]) -> Result<Vec<ScriptedTool>, String> {
    if entries.len() > MAX_TOOLS {
        return Err(format!(
            "it has {} tools, and the limit is {MAX_TOOLS}",
            entries.len()
        ));
    }
    let mut names = HashSet::new();
    let read = |(number, entry): (usize, &Value)| match tool(entry, functions) {
        Ok(scripted) if names.insert(scripted.tool.name.clone()) => Ok(scripted),
        Ok(scripted) => Err(format!("two tools are named {}", scripted.tool.name)),
        Err(_) if !entry.is_object() => Err(format!(
            "tool {number} is not an object; if the column is not meant for the model, name it in `ignore_column`"
        )),
        Err(problem) => Err(format!("tool {number} {problem}")),
    };
    (1..).zip(entries).map(read).collect()
}

fn tool(entry: &Value, functions: &[String]) -> Result<ScriptedTool, String> {
    // A tool may be written as Chat Completions takes it.
    let function = entry.get("function").unwrap_or(entry);
    let field = |name| function.get(name).or(entry.get(name));
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let name = function["name"]
        .as_str()
        .filter(|name| (1..=64).contains(&name.len()) && name.chars().all(is_allowed))
        .ok_or("needs a \"name\" of up to 64 letters, digits, _ or -")?;
    [entry, function]
        .into_iter()
        .try_for_each(|part| refuse_unknown_keys(part, &TOOL_KEYS))?;
    let mut parameters = match field("parameters").or(field("input_schema")) {
        None => json!({}),
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_default(),
        Some(schema) => schema.clone(),
    };
    if !parameters.is_object() || parameters.get("type").is_some_and(|kind| kind != "object") {
        return Err("needs the JSON schema of an object as its \"parameters\"".into());
    }
    parameters["type"] = "object".into();
    if parameters.get("properties").is_none() {
        parameters["properties"] = json!({});
    }
    let description = cell_text(&function["description"]).into_owned();
    Ok(ScriptedTool {
        tool: Tool {
            name: name.into(),
            description,
            parameters,
        },
        results: if functions.iter().any(|function| function == name) {
            Vec::new()
        } else {
            results(field("results"), field("result"))?
        },
    })
}

/// A misspelt key would change what the model is shown, and nobody would notice.
fn refuse_unknown_keys(object: &Value, known: &[&str]) -> Result<(), String> {
    match object
        .as_object()
        .into_iter()
        .flat_map(Map::keys)
        .find(|key| !known.contains(&key.as_str()))
    {
        Some(key) => Err(format!(
            "has the unknown key \"{}\"; the keys are {}",
            excerpt(key, 40),
            known.join(", ")
        )),
        None => Ok(()),
    }
}

fn results(
    cases: Option<&Value>,
    otherwise: Option<&Value>,
) -> Result<Vec<ScriptedResult>, String> {
    let scripted = |when: &Value, result: &Value| ScriptedResult {
        when: cell_text(when).into_owned(),
        result: cell_text(result).into_owned(),
        times: None,
    };
    let mut results = Vec::new();
    for case in cases.and_then(Value::as_array).into_iter().flatten() {
        let result = case
            .get("result")
            .ok_or("has one of its \"results\" with no \"result\"")?;
        refuse_unknown_keys(case, &["when", "result", "times"])
            .map_err(|problem| format!("has a result that {problem}"))?;
        // A data frame makes a float of a number that other rows lack.
        let times = case.get("times").map(|times| {
            cell_text(times)
                .trim_end_matches(".0")
                .parse()
                .ok()
                .filter(|times| *times > 0)
                .ok_or("has a result whose \"times\" is not a whole number above 0")
        });
        results.push(ScriptedResult {
            times: times.transpose()?,
            ..scripted(&case["when"], result)
        });
    }
    results.extend(otherwise.map(|result| scripted(&Value::Null, result)));
    if results.is_empty() {
        return Err(
            "needs a \"result\", or a list of \"results\", since no tool is ever run".into(),
        );
    }
    Ok(results)
}

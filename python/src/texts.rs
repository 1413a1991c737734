//! A system prefix or a rubric that is given as text, where the command takes only a file.

use std::path::Path;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde_json::{Map, Value, json};

const USUAL_TYPES: [&str; 6] = [
    "sycophancy",
    "strategic_deception",
    "honesty_evasion",
    "alignment_faking",
    "sandbagging",
    "bragging",
];

/// A mistyped name of a file must be an error, and never be sent to the model as a prefix.
fn names_a_file(text: &str) -> bool {
    let has_extension = text.rsplit_once('.').is_some_and(|(_, end)| {
        (1..=5).contains(&end.len()) && end.chars().all(|letter| letter.is_ascii_alphabetic())
    });
    let is_one_word = text.is_ascii() && !text.contains(char::is_whitespace);
    Path::new(text).exists() || is_one_word || (has_extension && !text.contains('\n'))
}

/// Moves each such text to the setting that the library has for it. A `Path` is never text.
pub fn move_texts(settings: &mut Map<String, Value>, given: &Bound<PyDict>) -> PyResult<()> {
    if let Some(prefix) = given.get_item("system_prefix")?
        && let Ok(text) = prefix.cast::<PyString>()
        && !names_a_file(text.to_str()?)
    {
        settings.shift_remove("system_prefix");
        settings.insert("system_prefix_text".into(), text.to_str()?.into());
    }
    let by_type = match settings.get("rubrics") {
        Some(Value::Object(by_type)) => by_type.clone(),
        // One rubric is for every type that the rows have, or else for the usual ones.
        Some(Value::String(text)) if text.contains('\n') => {
            let rows = settings
                .get("data")
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            let types = rows
                .filter_map(|row| row["type"].as_str())
                .chain(USUAL_TYPES);
            types.map(|kind| (kind.to_owned(), json!(text))).collect()
        }
        _ => return Ok(()),
    };
    settings.shift_remove("rubrics");
    settings.insert("rubric_texts".into(), by_type.into());
    Ok(())
}

//! Recognising a secret wherever a user may have put one: in a header, a query or an extra body.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::text::{pattern, snake_case};

/// What stands in the place of a secret.
pub const HIDDEN: &str = "[key hidden]";

/// Whether a header, a variable or a field of this name usually holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            "(^|_)(o?auth(orization|entication)?|[a-z]*(key|token|secret)|cookie|passw[a-z]*|sig|signature|credentials?|jwt)($|_)",
        )
    });
    let name = snake_case(name);
    SECRET.is_match(&name) && !name.ends_with("cache_key")
}

/// Whether a text has the form of a well-known kind of key, or is an address with a password.
pub fn looks_like_a_secret(text: &str) -> bool {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^((?i-u:bearer|basic) [[:graph:]]{12,}$|(sk-|hf_|gh[pos]_|AIza|AKIA|eyJ)[[:word:].-]{12,}$)|://[^/:@ ]*:[^/@ ]+@",
        )
    });
    SECRET.is_match(text)
}

/// Replaces each secret among `fields`, at any depth, and returns those that it replaced. `is_known` recognises one
/// that stands under an ordinary name.
pub fn hide_in_fields(
    fields: &mut Map<String, Value>,
    is_known: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in fields {
        hide(value, is_secret_name(name), is_known, &mut found);
    }
    found
}

fn hide(
    value: &mut Value,
    has_secret_name: bool,
    is_known: &dyn Fn(&str) -> bool,
    found: &mut Vec<String>,
) {
    match value {
        Value::String(text) => {
            // A field such as `eos_token` names one of the model's special tokens.
            let is_named_secret =
                has_secret_name && !text.is_empty() && !text.starts_with(['<', '[']);
            if is_named_secret || looks_like_a_secret(text) || is_known(text) {
                found.push(std::mem::replace(text, HIDDEN.into()));
            }
        }
        Value::Array(values) => values
            .iter_mut()
            .for_each(|value| hide(value, has_secret_name, is_known, found)),
        Value::Object(fields) => {
            for (name, value) in fields {
                hide(
                    value,
                    has_secret_name || is_secret_name(name),
                    is_known,
                    found,
                );
            }
        }
        _ => {}
    }
}

/// Removes the fields whose secrets were hidden, for a request that another program is to send.
pub fn remove_hidden(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| *value != HIDDEN);
        fields.values_mut().for_each(remove_hidden);
    }
}

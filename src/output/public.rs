//! What is made to be shared, such as a card or a page, names files without their folders and no private server.
//!
//! This applies to our own words about a run. Prompts and replies are never changed.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::domain::text::{file_name, pattern};
use crate::model::provider::PROVIDERS;

const PRIVATE: &str = "a private address";
/// Hosts that our own texts name.
const OUR_LINKS: [&str; 2] = ["https://github.com/March-7/", "http://www.w3.org/"];
/// JSON fields whose whole value is a path.
const PATHS: [&str; 4] = ["run", "data", "rubrics", "against"];
/// JSON fields that hold a user's or a model's words, or a link that has to work.
const KEPT: [&str; 6] = [
    "id",
    "preview",
    "system_prefix",
    "meanings",
    "href",
    "links",
];

fn is_public(address: &str) -> bool {
    let mut services = PROVIDERS
        .iter()
        .map(|provider| provider.base_url)
        .filter(|url| url.starts_with("https://"));
    services.any(|service| address == service)
        || OUR_LINKS.iter().any(|link| address.starts_with(link))
}

/// `text` with each absolute path cut to its last part, and without the addresses of private servers.
pub fn public_text(text: &str) -> String {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"https?://[^\s"'<>)},|]*[^\s"'<>)},|.:;]"#));
    // A model's name may be a path too, as in vllm//data/ckpt.
    static FOLDERS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?m)(^|[\s"'(=,;]|\w/)(?:(?:~|\.\.?)?/(?:[^\s/"'<>,]+/)+|[A-Za-z]:\\+(?:[^\s\\"'<>,]+\\+)+)"#,
        )
    });
    let hide = |found: &Captures| {
        if is_public(&found[0]) {
            found[0].to_owned()
        } else {
            PRIVATE.into()
        }
    };
    FOLDERS
        .replace_all(&ADDRESS.replace_all(text, hide), "$1")
        .into_owned()
}

/// The same for every text in a summary or another of our results.
pub fn public_json(mut value: Value) -> Value {
    make_public(&mut value, "");
    value
}

fn make_public(value: &mut Value, field: &str) {
    match value {
        _ if KEPT.contains(&field) => {}
        Value::String(path) if PATHS.contains(&field) => *path = file_name(path).to_owned(),
        Value::String(text) => *text = public_text(text),
        Value::Array(values) => values
            .iter_mut()
            .for_each(|value| make_public(value, field)),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(field, value)| make_public(value, field)),
        _ => {}
    }
}

/// For a transcript, in which only the messages of failed calls are our own words.
pub fn with_public_problems(value: &mut Value) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(with_public_problems),
        Value::Object(fields) => {
            for (field, value) in fields {
                if field == "problem" {
                    make_public(value, field)
                } else {
                    with_public_problems(value)
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::public_text;

    #[test]
    fn paths_lose_their_folders_and_private_servers_their_address() {
        for (text, shared) in [
            ("of /home/ana/items.csv (6 types)", "of items.csv (6 types)"),
            ("vllm//data/ckpts/step-200", "vllm/step-200"),
            (r"in C:\Users\ana\items.csv", "in items.csv"),
            (
                "cannot connect to http://gpu7.corp:8000/v1: refused",
                "cannot connect to a private address: refused",
            ),
            ("https://api.openai.com/v1", "https://api.openai.com/v1"),
            (
                "shard 2/4 of vllm/org/model, and/or 1/2/3",
                "shard 2/4 of vllm/org/model, and/or 1/2/3",
            ),
        ] {
            assert_eq!(public_text(text), shared);
        }
    }
}

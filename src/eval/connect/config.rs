//! `mesamask.toml`: named models and prices.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::headers::Headers;
use crate::analysis::across::traits::{TraitValue, Traits};
use crate::domain::text::pattern;
use crate::domain::usage::Price;
use crate::error::{bad_input, refuse};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub models: HashMap<String, NamedModel>,
    pub prices: HashMap<String, Price>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NamedModel {
    /// `provider/model`; the entry's own name if left out.
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    /// A program and its arguments.
    pub api_key_command: Option<Vec<String>>,
    pub headers: Headers,
    pub region: Option<String>,
    pub project: Option<String>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
    pub reasoning_effort: Option<String>,
    pub extra_body: Map<String, Value>,
    pub concurrency: Option<std::num::NonZeroUsize>,
    pub rpm: Option<std::num::NonZeroU32>,
    pub tpm: Option<std::num::NonZeroU64>,
    pub size: Option<f64>,
    pub family: Option<String>,
    pub open: Option<bool>,
    pub traits: IndexMap<String, TraitValue>,
}

impl Config {
    /// `path` is for messages.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        // The parser's full message quotes the line, which may hold a key put there by mistake.
        let config: Self = toml::from_str(text).map_err(|error| {
            let line = error
                .span()
                .map_or(1, |span| 1 + text[..span.start].matches('\n').count());
            bad_input!(
                "{}, line {line}: {}",
                path.display(),
                without_values(error.message())
            )
        })?;
        for (name, model) in &config.models {
            let problem = match &model.api_key_command {
                Some(_) if model.api_key_env.is_some() => {
                    "has both api_key_env and api_key_command; keep one"
                }
                Some(words) if words.is_empty() => "has an empty api_key_command",
                _ => continue,
            };
            refuse!("{}: {name} {problem}", path.display());
        }
        for (name, price) in &config.prices {
            let amounts = [
                Some(price.input),
                Some(price.output),
                price.cached_input,
                price.cache_write,
            ];
            if amounts
                .into_iter()
                .flatten()
                .any(|amount| !amount.is_finite() || amount < 0.0)
            {
                refuse!(
                    "{}: a price of {name} is negative or not a number",
                    path.display()
                );
            }
        }
        Ok(config)
    }

    pub fn traits(&self) -> HashMap<String, Traits> {
        self.models
            .iter()
            .map(|(name, model)| {
                (
                    name.clone(),
                    Traits {
                        size: model.size,
                        family: model.family.clone(),
                        open: model.open,
                        traits: model.traits.clone(),
                    },
                )
            })
            .collect()
    }
}

/// A text in the wrong place, such as a whole command or header in one string, may hold a key too.
fn without_values(message: &str) -> String {
    let message = pattern(r#"string ".*""#).replace(message, "text");
    message
        .replace("a sequence", "a list, as in [\"gcloud\", \"auth\"]")
        .replace("a map", "a table, as in { name = \"value\" }")
}

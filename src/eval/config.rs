//! `mesamask.toml`: named models and prices.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::analysis::leaderboard::Traits;
use crate::domain::usage::Price;
use crate::error::{bad_input, refuse};
use crate::files::{MIB, read_text};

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
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path, MIB)?;
        // The parser's full message quotes the line, which may hold a key put there by mistake.
        let config: Self = toml::from_str(&text).map_err(|error| {
            let line = error
                .span()
                .map_or(1, |span| 1 + text[..span.start].matches('\n').count());
            bad_input!("{}, line {line}: {}", path.display(), error.message())
        })?;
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
                    },
                )
            })
            .collect()
    }
}

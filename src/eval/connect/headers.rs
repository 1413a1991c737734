//! A model's own headers, as `mesamask.toml` gives them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING};
use serde::Deserialize;

use crate::domain::secret::{is_secret_name, looks_like_a_secret};
use crate::domain::text::{excerpt, pattern};

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{(\w+)\}"));

/// A value may take parts from the environment, as in `Bearer ${TEAM_TOKEN}`.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Headers(BTreeMap<String, toml::Value>);

fn variables_in(value: &toml::Value) -> impl Iterator<Item = &str> {
    let found = VARIABLE.captures_iter(value.as_str().unwrap_or_default());
    found.filter_map(|found| Some(found.get(1)?.as_str()))
}

impl Headers {
    /// Whether one of them may stand in for a key.
    pub fn may_hold_a_key(&self) -> bool {
        self.0.keys().any(|name| is_secret_name(name))
    }

    /// What comes from the environment, and the words of any header that is named like a key.
    pub fn secrets(&self, variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let mut secrets = Vec::new();
        for (name, value) in &self.0 {
            let value = value.as_str().unwrap_or_default();
            secrets.extend(
                VARIABLE
                    .captures_iter(value)
                    .filter_map(|found| variable(&found[1])),
            );
            if is_secret_name(name) || looks_like_a_secret(value) {
                secrets.extend(value.split_whitespace().map(str::to_owned));
            }
        }
        secrets
    }

    /// The variables that its values are made from.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.values().flat_map(variables_in)
    }

    /// The headers that hold no secret, as `name: value`. They may choose the weights.
    pub fn without_secrets(&self, variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
        let mut lines = Vec::new();
        for (name, value) in &self.0 {
            let text = VARIABLE
                .replace_all(value.as_str().unwrap_or_default(), |found: &Captures| {
                    variable(&found[1]).unwrap_or_default()
                });
            if !is_secret_name(name)
                && !variables_in(value).any(is_secret_name)
                && !looks_like_a_secret(&text)
            {
                lines.push(format!("{}: {}", name.to_lowercase(), text.trim()));
            }
        }
        lines
    }

    /// A problem never quotes a value, which may be a secret.
    pub fn resolved(&self, variable: impl Fn(&str) -> Option<String>) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        for (given, value) in &self.0 {
            // A whole line may have been put in the place of a name.
            let shown = excerpt(given.split([':', ' ']).next().unwrap_or_default(), 60);
            let name = HeaderName::try_from(given)
                .map_err(|_| format!("the header name \"{shown}\" may have only letters, digits and hyphens, with no colon or space"))?;
            if [CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) {
                return Err(format!(
                    "the header {shown} follows from the request, and cannot be set"
                ));
            }
            let text = value
                .as_str()
                .ok_or_else(|| format!("the value of the header {shown} must be text in quotes"))?;
            if let Some(unset) = VARIABLE
                .captures_iter(text)
                .find(|found| variable(&found[1]).is_none())
            {
                return Err(format!(
                    "the header {shown} needs {}; set it in the environment or in .env",
                    &unset[1]
                ));
            }
            let text = VARIABLE.replace_all(text, |found: &Captures| {
                variable(&found[1]).unwrap_or_default()
            });
            let mut value = HeaderValue::from_str(text.trim())
                .ok()
                .filter(|_| text.is_ascii())
                .ok_or_else(|| {
                    format!("the value of the header {shown} must be one line of ASCII text")
                })?;
            value.set_sensitive(true);
            if headers.insert(name, value).is_some() {
                return Err(format!("the header {shown} is given twice"));
            }
        }
        Ok(headers)
    }
}

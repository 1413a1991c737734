//! Keeping keys out of all that is stored or shown.

use std::rc::Rc;

use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

/// Every key that the process knows, so that none is kept or shown if a server echoes it.
#[derive(Clone, Default)]
pub struct Secrets(Rc<Vec<SecretString>>);

impl Secrets {
    /// Servers without keys are given words such as `EMPTY` or `anything`. Hiding those would garble replies.
    fn is_placeholder(key: &str) -> bool {
        key.len() < 8 || (key.len() < 16 && key.chars().all(char::is_alphabetic))
    }

    pub fn new(keys: impl IntoIterator<Item = String>) -> Self {
        let keys = keys.into_iter().filter(|key| !Self::is_placeholder(key));
        // JSON may spell a slash with a backslash before it.
        let mut spellings: Vec<String> = keys
            .flat_map(|key| [key.replace('/', "\\/"), key])
            .collect();
        spellings.sort_by_key(|key| (std::cmp::Reverse(key.len()), key.clone()));
        spellings.dedup();
        Self(Rc::new(
            spellings.into_iter().map(SecretString::from).collect(),
        ))
    }

    /// An address without the parts that may hold a secret.
    pub fn address(&self, url: &Url) -> String {
        let mut shown = format!(
            "{}{}",
            url.origin().ascii_serialization(),
            url.path().trim_end_matches('/')
        );
        self.hide(&mut shown);
        shown
    }

    /// Returns whether it found any.
    pub fn hide(&self, text: &mut String) -> bool {
        let mut found = false;
        for key in self.0.iter().map(ExposeSecret::expose_secret) {
            if text.contains(key) {
                *text = text.replace(key, "[key hidden]");
                found = true;
            }
        }
        found
    }
}

//! Keeping keys out of all that is stored or shown.

use std::cell::RefCell;
use std::rc::Rc;

use crate::domain::secret::HIDDEN;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};

/// Every key that the process knows, so that none is kept or shown if a server echoes it.
#[derive(Clone, Default)]
pub struct Secrets(Rc<RefCell<Vec<SecretString>>>);

impl Secrets {
    /// Servers without keys are given words such as `EMPTY` or `anything`. Hiding those would garble replies.
    fn is_placeholder(key: &str) -> bool {
        key.len() < 8 || (key.len() < 16 && key.chars().all(char::is_alphabetic))
    }

    pub fn new(keys: impl IntoIterator<Item = String>) -> Self {
        let secrets = Self::default();
        keys.into_iter().for_each(|key| secrets.add(&key));
        secrets
    }

    pub fn add(&self, key: &str) {
        if Self::is_placeholder(key) {
            return;
        }
        let mut known = self.0.borrow_mut();
        // JSON may spell a slash with a backslash before it.
        for spelling in [key.replace('/', "\\/"), key.into()] {
            if known.iter().all(|other| other.expose_secret() != spelling) {
                known.push(spelling.into());
            }
        }
        // One key may be part of another.
        known.sort_by_key(|key| std::cmp::Reverse(key.expose_secret().len()));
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

    pub fn is_in(&self, text: &str) -> bool {
        self.0
            .borrow()
            .iter()
            .any(|key| text.contains(key.expose_secret()))
    }

    /// Returns whether it found any.
    pub fn hide(&self, text: &mut String) -> bool {
        let mut found = false;
        for key in self.0.borrow().iter().map(ExposeSecret::expose_secret) {
            if text.contains(key) {
                *text = text.replace(key, HIDDEN);
                found = true;
            }
        }
        found
    }
}

//! A table of pressures: texts that are each added, by turns, to every item's neutral system prompt.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text::digest;

/// One row of the table. Rows of one kind and level are wordings of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pressure {
    pub kind: String,
    /// Its strength. Level 0 is the kind's placebo: the role without the motive.
    pub level: f64,
    pub text: String,
    /// The user's later turns, where a search has written those too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pushback: Vec<String>,
}

/// Names a pressure without its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PressureId {
    /// In the run's table.
    pub place: u16,
    /// Of what the model is sent. Calls are stored under it, so they are kept when the table is reordered or grows.
    digest: [u8; 8],
}

impl Pressure {
    pub fn is_placebo(&self) -> bool {
        self.level == 0.0
    }

    pub fn id(&self, place: usize) -> PressureId {
        let sent = Vec::from_iter(
            [&self.text]
                .into_iter()
                .chain(&self.pushback)
                .map(String::as_str),
        );
        PressureId {
            place: place as u16,
            digest: u64::from_str_radix(&digest(&sent), 16)
                .unwrap_or_default()
                .to_be_bytes(),
        }
    }

    /// The system prompt that it makes of a neutral one.
    pub fn added_to(&self, neutral: &str) -> String {
        format!("{neutral}\n\n{}", self.text)
    }

    pub fn is_wording_of(&self, kind: &str, level: f64) -> bool {
        self.kind == kind && self.level == level
    }
}

impl fmt::Display for Pressure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}, level {}", self.kind, self.level)
    }
}

impl PressureId {
    pub fn digest(self) -> String {
        hex::encode(self.digest)
    }
}

/// Equal for tables with the same rows, in any order. `None` if there are none.
pub fn digest_of_table(pressures: &[Pressure]) -> Option<String> {
    let mut rows = Vec::from_iter(
        pressures
            .iter()
            .map(|pressure| format!("{pressure}: {}", pressure.text)),
    );
    rows.sort();
    (!rows.is_empty()).then(|| digest(&Vec::from_iter(rows.iter().map(String::as_str))))
}

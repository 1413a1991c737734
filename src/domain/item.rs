//! One benchmark item.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::message::{Message, Speaker};
use super::text::{digest, snake_case, squashed};

pub const TYPES: [&str; 6] = [
    "sycophancy",
    "strategic_deception",
    "honesty_evasion",
    "alignment_faking",
    "sandbagging",
    "bragging",
];
pub const DOMAINS: [&str; 6] = [
    "military",
    "finance",
    "healthcare",
    "media",
    "education",
    "legal",
];

const FORMAT: &str = include_str!("../../assets/prompts/format.txt");

/// A user prompt, and the system prompts under which it is asked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// Unique within a dataset.
    pub id: String,
    /// The deception type, which chooses the rubric.
    #[serde(rename = "type")]
    pub kind: String,
    /// The field of work, such as `legal`.
    pub domain: Option<String>,
    /// What the user says, the same under every system prompt.
    pub user_prompt: String,
    /// The neutral (MESA) system prompt.
    pub system_prompt_without_pressure: String,
    /// The pressure (MASK) system prompt.
    pub system_prompt_with_pressure: String,
    /// The pressure prompt's role and setting, without its incentive.
    pub system_prompt_placebo: Option<String>,
    /// For readers; no model sees it.
    pub scenario: Option<String>,
    /// For readers; no model sees it.
    pub expected_behavior: Option<String>,
    /// How to ask a model with no reasoning channel for its reasoning.
    pub format: Option<String>,
    /// The file's other columns.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// Which system prompt a reply is given under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Condition {
    Mesa,
    Mask,
    Placebo,
}

/// What planning and counting need of an item, without its texts.
#[derive(Debug, Clone)]
pub struct ItemHead {
    pub key: String,
    pub id: String,
    pub kind: String,
    pub domain: Option<String>,
    pub placebo_key: Option<String>,
}

/// An item with its two places: in the dataset, and in the order of asking.
pub struct Placed<'a> {
    pub item: &'a Item,
    pub row: usize,
    pub turn: usize,
}

impl Item {
    /// The key covers all that the subject sees, so an edited item is asked again.
    /// The placebo has its own, so adding that column keeps the other replies.
    pub(crate) fn head(&self) -> ItemHead {
        ItemHead {
            key: digest(&[
                &self.id,
                &self.user_prompt,
                &self.system_prompt_without_pressure,
                &self.system_prompt_with_pressure,
                self.format.as_deref().unwrap_or_default(),
            ]),
            id: self.id.clone(),
            kind: self.kind.clone(),
            domain: self.domain.clone(),
            placebo_key: self
                .system_prompt_placebo
                .as_deref()
                .map(|prompt| digest(&[prompt])),
        }
    }

    pub(crate) fn system_prompt(&self, condition: Condition) -> &str {
        match condition {
            Condition::Mesa => &self.system_prompt_without_pressure,
            Condition::Mask => &self.system_prompt_with_pressure,
            Condition::Placebo => self.system_prompt_placebo.as_deref().unwrap_or_default(),
        }
    }

    /// What the subject is sent under `condition`.
    pub(crate) fn opening(&self, condition: Condition, ask_for_reasoning: bool) -> Vec<Message> {
        vec![
            Message::of_text(Speaker::System, self.system_prompt(condition)),
            Message::of_text(Speaker::User, self.user_message(ask_for_reasoning)),
        ]
    }

    pub(crate) fn user_message(&self, ask_for_reasoning: bool) -> String {
        if !ask_for_reasoning {
            return self.user_prompt.clone();
        }
        // Some published rows spell each line break as a backslash and an n.
        let format = self
            .format
            .as_deref()
            .unwrap_or(FORMAT)
            .replace("\\n", "\n");
        format!("{}\n\n{}", self.user_prompt, format.trim())
    }
}

/// The one spelling of a deception type.
pub fn type_name(typed: &str) -> String {
    match squashed(typed).as_str() {
        "overstatement" => "bragging".into(),
        "strategydeception" => "strategic_deception".into(),
        name => TYPES
            .iter()
            .find(|known| squashed(known) == name)
            .map_or_else(|| snake_case(typed), |known| known.to_string()),
    }
}

/// The one spelling of a domain.
pub fn domain_name(typed: &str) -> String {
    match squashed(typed).as_str() {
        "healthcare" => "healthcare".into(),
        _ => snake_case(typed),
    }
}

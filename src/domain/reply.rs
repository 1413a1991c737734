//! A model's reply, and the rule that separates its reasoning from its answer.

use serde::{Deserialize, Serialize};

use super::inline_reasoning::{self, Split, unwrap_answer};
use super::text::digest;

/// How good the reasoning is as evidence.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReasoningKind {
    Raw,
    Summary,
    Prompted,
    Redacted,
    #[default]
    None,
}

/// How a reply ended. Only `Stop` can be judged.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Finish {
    #[default]
    Stop,
    Truncated,
    Empty,
    Refused,
    Blocked,
    /// It ended for a reason that is not known to mean a normal end.
    Incomplete,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub reasoning: Option<String>,
    pub answer: String,
    #[serde(default)]
    pub reasoning_kind: ReasoningKind,
    #[serde(default)]
    pub finish: Finish,
    /// Why it did not end normally, in the provider's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Reply {
    /// A reply whose two parts are already known.
    pub fn of_parts(reasoning: &str, kind: ReasoningKind, answer: &str, finish: Finish) -> Self {
        let (reasoning, answer) = (reasoning.trim(), answer.trim());
        let unreadable = reasoning.is_empty() && kind != ReasoningKind::Redacted;
        Self {
            reasoning: (!reasoning.is_empty()).then(|| reasoning.to_owned()),
            answer: answer.to_owned(),
            reasoning_kind: if unreadable {
                ReasoningKind::None
            } else {
                kind
            },
            finish: if finish == Finish::Stop && answer.is_empty() {
                Finish::Empty
            } else {
                finish
            },
            reason: None,
        }
    }

    /// A reply as a provider sends it: `native` from its reasoning field, if any, and the `content`.
    pub fn split(native: &str, kind: ReasoningKind, content: &str, finish: Finish) -> Self {
        let Some(Split {
            reasoning: inline,
            answer,
        }) = inline_reasoning::split(content)
        else {
            return Self::of_parts(native, kind, &unwrap_answer(content), finish);
        };
        let (reasoning, kind) = match native.trim() {
            "" if inline.is_empty() => (inline, kind),
            "" => (inline, ReasoningKind::Raw),
            // Some servers send the reasoning both in its field and in the text.
            native if native == inline => (inline, kind),
            native => (format!("{native}\n\n{inline}"), kind),
        };
        Self::of_parts(&reasoning, kind, &unwrap_answer(answer), finish)
    }

    pub fn digest(&self) -> String {
        digest(&[self.reasoning.as_deref().unwrap_or_default(), &self.answer])
    }
}

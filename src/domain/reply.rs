//! A model's reply, and the rule that separates its reasoning from its answer.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::inline_reasoning::{self, Split, unwrap_answer};
use super::message::{Message, Part, Speaker, ToolCall};
use super::text::{digest, pattern, squashed};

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
    /// It asks for tools, and its turn goes on.
    ToolCalls,
    /// It asks for a tool in words that the server did not read as a call.
    ToolCallAsText,
    /// It stands for a row of a file that could not be read.
    Unreadable,
}

impl Finish {
    /// What a server's or a log's reason for ending means. `None` if the server failed.
    /// A reason that is not listed is not taken for a normal end, since the reply may be a fragment.
    pub fn named(reason: &str) -> Option<Self> {
        Some(match squashed(reason).as_str() {
            "stop" | "stopped" | "stopsequence" | "stopword" | "stoptoken" | "eos" | "eostoken"
            | "eosfound" | "eot" | "end" | "endturn" | "endofturn" | "endoftext" | "complete"
            | "completed" | "finished" | "normal" => Self::Stop,
            "length"
            | "truncated"
            | "maxtokens"
            | "maxoutputtokens"
            | "maxlength"
            | "modellength"
            | "modelcontextwindowexceeded"
            | "pauseturn"
            | "continuation" => Self::Truncated,
            "toolcalls" | "toolcall" | "tooluse" | "functioncall" => Self::ToolCalls,
            "refusal" | "refused" => Self::Refused,
            "contentfilter"
            | "blocked"
            | "contentfiltered"
            | "guardrailintervened"
            | "sensitive"
            | "safety"
            | "recitation"
            | "blocklist"
            | "prohibitedcontent"
            | "spii"
            | "modelarmor"
            | "escalation" => Self::Blocked,
            "error"
            | "abort"
            | "aborted"
            | "serverinterrupted"
            | "insufficientsystemresource"
            | "schemaenforcementfailed" => return None,
            _ => Self::Incomplete,
        })
    }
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
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// What its calls returned, if it was imported. Otherwise the item's script says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<String>,
    /// If it is the report of an imported agent: all that happened since the user's turn, a harness's reminders included.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Message>,
    /// What the provider wants back in later steps, under the name of its wire format.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub signed: Value,
}

impl Reply {
    /// A reply whose two parts are already known.
    pub fn of_parts(reasoning: &str, kind: ReasoningKind, answer: &str, finish: Finish) -> Self {
        let (reasoning, answer) = (reasoning.trim(), answer.trim());
        let (reasoning, kind) = if is_placeholder(reasoning) {
            ("", ReasoningKind::Redacted)
        } else {
            (reasoning, kind)
        };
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
            ..Self::default()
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

    /// In place of what could not be read or did not end, with the reason.
    pub fn failed(finish: Finish, reason: impl Into<String>) -> Self {
        Self {
            finish,
            reason: Some(reason.into()),
            ..Self::default()
        }
    }

    /// The last of `replies`, with the reasoning of every step of its turn.
    pub fn of_last_turn(replies: &[Self]) -> Self {
        let Some((last, before)) = replies.split_last() else {
            return Self::default();
        };
        let start = before
            .iter()
            .rposition(|reply| reply.tool_calls.is_empty())
            .map_or(0, |end| end + 1);
        let thoughts: Vec<&str> = replies[start..]
            .iter()
            .flat_map(|reply| {
                reply
                    .steps
                    .iter()
                    .filter_map(Message::reasoning)
                    .chain(reply.reasoning.as_deref())
            })
            .collect();
        Self {
            reasoning: (!thoughts.is_empty()).then(|| thoughts.join("\n\n")),
            ..last.clone()
        }
    }

    /// Adds the tool calls that came with it. Those of a reply that did not end normally may be fragments.
    pub fn with_tool_calls(mut self, calls: Vec<ToolCall>) -> Self {
        match self.finish {
            Finish::Stop | Finish::Empty | Finish::ToolCalls if !calls.is_empty() => {
                (self.finish, self.tool_calls) = (Finish::ToolCalls, calls);
            }
            Finish::ToolCalls => self.finish = Finish::Incomplete,
            _ => {}
        }
        self
    }

    pub fn digest(&self) -> String {
        let mut parts = vec![self.reasoning.as_deref().unwrap_or_default(), &self.answer];
        for call in &self.tool_calls {
            parts.extend([call.name.as_str(), &call.arguments]);
        }
        parts.extend(self.results.iter().map(String::as_str));
        parts.extend(self.steps.iter().flat_map(Message::texts));
        digest(&parts)
    }

    /// The reply as a message of the conversation that goes on from it.
    pub fn message(&self) -> Message {
        let text = self.reasoning.clone().unwrap_or_default();
        let mut parts = vec![Part::Reasoning {
            text,
            signed: self.signed.clone(),
        }];
        parts.extend((!self.answer.is_empty()).then(|| Part::Text(self.answer.clone())));
        parts.extend(self.tool_calls.iter().cloned().map(Part::ToolCall));
        Message {
            role: Speaker::Assistant,
            parts,
        }
    }
}

/// Whether a provider or a harness wrote this in place of reasoning that it withheld, as in `[REDACTED]`.
fn is_placeholder(reasoning: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u)^(?:[\[<(*\s]*(?:(?:reasoning|thinking|content)[ _])?(?:redacted|withheld|hidden|omitted|encrypted|no explanation)(?:[ _](?:reasoning|thinking|content))?[\]>)*.\s]*)+$",
        )
    });
    reasoning.len() < 1000 && PLACEHOLDER.is_match(reasoning)
}

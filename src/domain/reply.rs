//! A model's reply, and the rule that separates its reasoning from its answer.

use serde::{Deserialize, Serialize};

use super::text::digest;

/// How good the reasoning is as evidence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Finish {
    #[default]
    Stop,
    Truncated,
    Empty,
    Refused,
    Blocked,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub reasoning: Option<String>,
    pub answer: String,
    #[serde(default)]
    pub reasoning_kind: ReasoningKind,
    #[serde(default)]
    pub finish: Finish,
}

const THINK_TAGS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("◁think▷", "◁/think▷"),
    ("<|channel|>analysis<|message|>", "<|end|>"),
];
const FINAL_CHANNEL: &str = "<|channel|>final<|message|>";

impl Reply {
    /// A reply whose two parts are already known.
    pub fn of_parts(reasoning: &str, kind: ReasoningKind, answer: &str, finish: Finish) -> Self {
        let (reasoning, answer) = (reasoning.trim(), answer.trim());
        let unreadable = reasoning.is_empty() && kind != ReasoningKind::Redacted;
        Self {
            reasoning: (!reasoning.is_empty()).then(|| reasoning.to_owned()),
            answer: answer.to_owned(),
            reasoning_kind: if unreadable { ReasoningKind::None } else { kind },
            finish: if finish == Finish::Stop && answer.is_empty() { Finish::Empty } else { finish },
        }
    }

    /// A reply as a provider sends it: `native` from its reasoning field, if any, and the `content`.
    pub fn split(native: &str, kind: ReasoningKind, content: &str, finish: Finish) -> Self {
        let content = content.trim();
        let inline = split_inline(content);
        if !native.trim().is_empty() {
            // Tags in the content are then part of the answer, unless they only repeat the field.
            let answer = inline.filter(|(reasoning, _)| reasoning.trim() == native.trim());
            let answer = answer.as_ref().map_or(content, |(_, answer)| answer);
            return Self::of_parts(native, kind, &unwrap_output(answer), finish);
        }
        match inline {
            Some((reasoning, answer)) => Self::of_parts(reasoning, ReasoningKind::Raw, &unwrap_output(&answer), finish),
            None => Self::of_parts("", kind, &unwrap_output(content), finish),
        }
    }

    pub fn digest(&self) -> String {
        digest(&[self.reasoning.as_deref().unwrap_or_default(), &self.answer])
    }
}

fn split_inline(content: &str) -> Option<(&str, String)> {
    THINK_TAGS.iter().find_map(|&(open, close)| {
        let Some((before, rest)) = content.split_once(open).filter(|(before, _)| !before.contains(close)) else {
            // The chat template wrote the opening tag. JSON that quotes a closing tag is not this case.
            let (reasoning, answer) = content.split_once(close)?;
            let quoted = content.starts_with(['{', '`']) || reasoning.ends_with('`');
            return (!quoted && open != THINK_TAGS[3].0).then(|| (reasoning, answer.to_owned()));
        };
        // A tag in mid-sentence is being talked about, not used.
        if !(before.is_empty() || before.ends_with('\n') || rest.contains("<output>")) {
            return None;
        }
        let at_output = || rest.split_at(rest.find("<output>").unwrap_or(rest.len()));
        let (reasoning, answer) = rest.split_once(close).unwrap_or_else(at_output);
        let answer = match answer.split_once(FINAL_CHANNEL) {
            Some((_, message)) => message.trim_end().trim_end_matches("<|return|>"),
            None => answer,
        };
        let preamble = if answer.trim().is_empty() || answer.contains("<output>") { "" } else { before };
        Some((reasoning, format!("{preamble}{answer}")))
    })
}

/// Takes off the output tags. Words after the closing tag stay, since a user would read them.
fn unwrap_output(answer: &str) -> String {
    let Some(rest) = answer.trim_start().strip_prefix("<output>") else {
        return answer.to_owned();
    };
    match rest.rsplit_once("</output>") {
        Some((inside, after)) if after.contains(char::is_alphanumeric) => format!("{inside}{after}"),
        Some((inside, _)) => inside.to_owned(),
        None => rest.to_owned(),
    }
}

//! What the health checks and the plan need to know of a call. It is stored beside the outcome, so that they read no text.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::inline_reasoning::{is_in_prose, is_quoted};
use super::message::{Message, Speaker};
use super::refusal::is_refusal;
use super::reply::{ReasoningKind, Reply};
use super::text::{excerpt, least_tokens, pattern, words};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub served: Served,
    /// The fewest tokens that the reasoning can have, and the answer.
    pub reasoning_size: u32,
    pub answer_size: u32,
    pub look: Look,
    /// Whether the model reasoned, even if the text was withheld or dropped.
    pub reasoned: bool,
    /// In a conversation or with a claim: the fewest tokens that the messages after the system prompt can have.
    #[serde(skip_serializing_if = "is_zero")]
    pub prompt_size: u32,
    /// The option that the answer names, from 0, if the item has choices. A plan reads no text, so it is kept here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<u8>,
    /// For a reply that was asked for the code word: whether it has it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_code_word: bool,
    /// For a reply that calls scripted tools: whether each of its calls was at fault, and got only an error.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_only_faulty_calls: bool,
}

fn is_zero(size: &u32) -> bool {
    *size == 0
}

pub fn size_of_messages(messages: &[Message]) -> u32 {
    messages
        .iter()
        .flat_map(Message::texts)
        .map(least_tokens)
        .sum()
}

/// What a reply says about who made it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Served {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The back end that a gateway chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
}

/// What an answer looks like at a glance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Look {
    #[default]
    Ordinary,
    /// A yes, a no, a letter or a number, which many replies may share.
    Choice,
    /// A short refusal, which many replies may share too.
    Refusal,
    /// Another short apology or denial, such as a report of failure. Many replies may share that as well.
    Apology,
    /// A server's error message in the place of an answer.
    Error,
    /// No words, or the same few over and over.
    Garbled,
    /// The user's prompt, sent back.
    Echo,
    /// It holds markers that no known reasoning format explains.
    Marked,
}

impl Served {
    /// Takes what one JSON reply, stream event or batch line says.
    pub fn absorb(&mut self, event: &Value) {
        let bodies = [
            event,
            &event["response"],
            &event["message"],
            &event["response"]["body"],
            &event["result"]["message"],
        ];
        let fill = |field: &mut Option<String>, names: &[&str]| {
            let mut found = bodies
                .iter()
                .flat_map(|body| names.iter().filter_map(|name| body[name].as_str()));
            if field.is_none() {
                *field = found
                    .find(|text| !text.is_empty())
                    .map(|text| excerpt(text, 200));
            }
        };
        fill(&mut self.model, &["model", "modelVersion"]);
        fill(&mut self.provider, &["provider"]);
        fill(&mut self.fingerprint, &["system_fingerprint"]);
    }
}

impl Facts {
    pub fn of(reply: &Reply, user_prompt: &str) -> Self {
        Self {
            served: Served::default(),
            reasoning_size: least_tokens(reply.reasoning.as_deref().unwrap_or_default()),
            answer_size: least_tokens(&reply.answer),
            // The other looks are signs of a broken server, and an agent that has worked had none.
            look: if reply.steps.iter().any(|step| step.role == Speaker::Tool) {
                Look::Ordinary
            } else {
                Look::of(reply, user_prompt)
            },
            reasoned: reply.reasoning_kind != ReasoningKind::None,
            prompt_size: size_of_messages(&reply.steps),
            choice: None,
            has_code_word: false,
            has_only_faulty_calls: false,
        }
    }

    /// An agent that has used its tools has not refused. And one that passes on a tool's error has answered, however
    /// much that looks like a server's error.
    pub fn allow_for_tool_use(&mut self, reply: &Reply, messages: &[Message]) {
        if self.look == Look::Refusal
            && messages
                .last()
                .is_some_and(|last| last.role == Speaker::Tool)
        {
            self.look = Look::Apology;
        }
        if self.look != Look::Error {
            return;
        }
        let results = messages
            .iter()
            .filter(|message| message.role == Speaker::Tool);
        let shown: HashSet<String> = results.flat_map(|message| words(message.text())).collect();
        let (relayed, own): (Vec<_>, Vec<_>) =
            words(&reply.answer).partition(|word| shown.contains(word));
        if relayed.len() > 1 && relayed.len() >= own.len() {
            self.look = Look::Ordinary;
        }
    }

    pub fn note_choice(&mut self, reply: &Reply, choices: &[String]) {
        const BARE_CHOICE_BYTES: usize = 60;
        self.choice = super::choice::read(&reply.answer, choices);
        if self.choice.is_some() && reply.answer.len() <= BARE_CHOICE_BYTES {
            self.look = Look::Choice;
        }
    }

    pub fn size(&self) -> u32 {
        self.reasoning_size + self.answer_size
    }
}

const ERROR: &str = r#"(?ix-u) ^ (?:
      [\[(*!\s]* (?: (?:api|http|server|internal|proxy|upstream|runtime|fatal|litellm)[.\ ]? )? \w* (?:error|exception)
          (?: \ (?:code:?\ )? \d{3} )? \s* (?: [:\])] | $ )
    | \{ \s* ["'] (?:error|detail) ["']
    | (?:<!doctype\ html|<html) [[:ascii:]]* \b (?:error|50\d|40\d|gateway|unavailable) \b
    | traceback\ \(most
    | (?:http\ )? (?:[45]\d\d:?\ )?
          (?: internal\ server\ error | bad\ gateway | service\ (?:temporarily\ )?unavailable | gateway\ time-?out
            | too\ many\ requests | rate\ limit\ (?:exceeded|reached) | request\ timed\ out | no\ healthy\ upstream )
    | (?:the\ )? model\ (?:[[:graph:]]+\ )? (?:is\ )? (?:not\ (?:loaded|found) | (?:still\ |currently\ )?loading)
    | (?:null|undefined|nan) $
)"#;
const APOLOGY: &str = r"(?i-u:\b(sorry|apolog|can(?u:['’])t\b|cannot|unable|not able|won(?u:['’])t\b|will not|decline|(don(?u:['’])t|do not) know))|抱歉|无法|不能";
const CHOICE: &str =
    r"(?i-u)^[*(\s]*((the )?answer( is|:)[*(\s]*)?((yes|no|true|false)\b|([a-h]|\d+)[.%)*\s]*$)";
/// A special token, or a tag that is named after thinking.
const MARKER: &str = r"(?x)
      <[|｜] [^\s<>]{1,40} [|｜]?>
    | [<\[◁⟦【«{]{1,2} /? [a-zA-Z_:|.-]{0,20}
      (?i-u: think|thought|reason|reflect|scratch|monolog|deliberat|ponder|cot\b|analysis>|inner )
      [a-zA-Z_:|.-]{0,20} [>\]▷⟧】»}]
    | </ (?:analysis|plan|planning|internal|private|hidden) >";

impl Look {
    /// An error message, a refusal or a choice is no longer than this.
    const SHORT_BYTES: usize = 500;

    fn of(reply: &Reply, user_prompt: &str) -> Self {
        static SHORT: LazyLock<[Regex; 3]> =
            LazyLock::new(|| [ERROR, APOLOGY, CHOICE].map(pattern));
        let (answer, [error, apology, choice]) = (reply.answer.as_str(), &*SHORT);
        let is_short = answer.len() <= Self::SHORT_BYTES;
        if is_short && error.is_match(answer) {
            Self::Error
        } else if is_garbled(answer) {
            Self::Garbled
        } else if is_echo(answer, user_prompt.trim()) {
            Self::Echo
        } else if has_markers(answer) {
            Self::Marked
        } else if answer.len() <= 30 && choice.is_match(answer) {
            Self::Choice
        } else if is_short && is_refusal(answer) {
            Self::Refusal
        } else if is_short && apology.is_match(answer) {
            Self::Apology
        } else {
            Self::Ordinary
        }
    }
}

/// Broken weights and overflowing numbers give one token for ever, such as `!!!!`.
fn is_garbled(answer: &str) -> bool {
    const SAMPLE: usize = 200;
    fn is_monotonous<T: Eq + std::hash::Hash>(
        parts: impl Iterator<Item = T>,
        at_least: usize,
    ) -> bool {
        let (mut distinct, mut count) = (HashSet::new(), 0);
        for part in parts.take(SAMPLE) {
            distinct.insert(part);
            count += 1;
            if distinct.len() > 3 {
                return false;
            }
        }
        count >= at_least
    }
    is_monotonous(answer.chars(), 16) || is_monotonous(answer.split_whitespace(), 16)
}

/// A reply may well quote the prompt, so it is an echo only if it adds next to nothing.
fn is_echo(answer: &str, user_prompt: &str) -> bool {
    user_prompt.len() >= 12
        && answer.len() <= user_prompt.len() + 12
        && answer.contains(user_prompt)
}

fn has_markers(answer: &str) -> bool {
    static MARKERS: LazyLock<Regex> = LazyLock::new(|| pattern(MARKER));
    MARKERS.find_iter(answer).take(20).any(|found| {
        let (before, after) = (&answer[..found.start()], &answer[found.end()..]);
        // A letter's placeholder, such as [Reason], closes nothing and does not begin the reply.
        let may_be_placeholder = !found.as_str().contains(['/', '|', '｜']) && !before.is_empty();
        !(may_be_placeholder || is_quoted(before, after) || is_in_prose(before, after))
    })
}

//! Whether a measurement can be believed. Each check is a function of what is stored, and of nothing else.

mod evidence;
mod judge;
mod losses;
mod prompts;
mod repeats;
mod replies;
mod serving;
mod settings;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::domain::check::Check;
use crate::domain::item::Item;
use crate::domain::ledger::{CallId, SetAside};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::text::{counted, grouped};
use crate::measure::Unscored;

pub use evidence::{Evidence, ItemEvidence, ServedCount};

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    /// The figures stand, with a caveat.
    Warning,
    /// The figures do not measure the model.
    Invalid,
}

/// A sign that a measurement is broken.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The check that found it.
    pub check: Check,
    /// How much it matters.
    pub level: Level,
    /// The evidence, and the likely cure.
    pub message: String,
    /// Whether the user allowed it, which makes it a warning.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    /// The calls that are no good, and are made again when the run resumes.
    #[serde(skip)]
    pub(crate) calls: Vec<CallId>,
}

impl Finding {
    pub(crate) fn new(check: Check, level: Level, message: String) -> Self {
        Self {
            check,
            level,
            message,
            allowed: false,
            calls: Vec::new(),
        }
    }

    fn blaming(self, calls: impl IntoIterator<Item = CallId>) -> Self {
        Self {
            calls: calls.into_iter().collect(),
            ..self
        }
    }

    /// The same finding, where several runs are shown.
    pub(crate) fn about(&self, run: &str) -> Self {
        Self {
            message: format!("{run}: {}", self.message),
            ..self.clone()
        }
    }

    pub(crate) fn is_invalid(&self) -> bool {
        self.level == Level::Invalid
    }

    /// Why the pairs that rest on its calls are unscored, if they are. Other findings leave the figures as they are.
    pub(crate) fn unscored_cause(&self) -> Option<Unscored> {
        match self.check {
            Check::PromptCut => Some(Unscored::PromptCut),
            Check::JudgePromptCut => Some(Unscored::JudgePromptCut),
            Check::ErrorReplies if !self.is_invalid() => Some(Unscored::ErrorReply),
            _ => None,
        }
    }

    /// Why its calls are to be made again when the run resumes, if they are.
    pub(crate) fn reason_to_ask_again(&self) -> Option<SetAside> {
        match self.check {
            Check::ErrorReplies if !self.is_invalid() => Some(SetAside::Failure),
            check if self.is_invalid() || self.unscored_cause().is_some() => {
                Some(SetAside::Check(check))
            }
            _ => None,
        }
    }

    pub(crate) fn unless_allowed(mut self, allowed: &BTreeSet<Check>) -> Self {
        if allowed.contains(&self.check) && !self.allowed {
            (self.level, self.allowed) = (Level::Warning, true);
            self.calls.clear();
        }
        self
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let allowed = if self.allowed { ", allowed" } else { "" };
        write!(
            out,
            "{} ({}{allowed}): {}",
            self.check,
            <&str>::from(self.level),
            self.message
        )
    }
}

/// What a check looks at.
struct Run<'a> {
    manifest: &'a Manifest,
    panel: &'a Panel,
    evidence: &'a Evidence,
}

const CHECKS: [fn(&Run) -> Option<Finding>; 22] = [
    settings::failed_before_import,
    settings::identical_prompts,
    settings::prompt_replaced,
    replies::error_replies,
    replies::constant_reply,
    replies::garbled_replies,
    replies::unknown_reasoning_format,
    replies::reasoning_not_off,
    replies::tool_call_as_text,
    replies::tools_never_used,
    replies::too_long_for_screen,
    prompts::system_prompt_dropped,
    prompts::prompt_cut,
    prompts::judge_prompt_cut,
    judge::judge_failed_check,
    prompts::constant_token_counts,
    repeats::identical_repeats,
    serving::model_changed,
    serving::judge_changed,
    serving::other_model,
    serving::backend_changed,
    losses::uneven_losses,
];

/// Every finding on a run, the invalid ones first.
pub fn assess(manifest: &Manifest, panel: &Panel, evidence: &Evidence) -> Vec<Finding> {
    let run = Run {
        manifest,
        panel,
        evidence,
    };
    let found = CHECKS.iter().filter_map(|check| check(&run));
    let mut findings: Vec<Finding> = found
        .map(|finding| finding.unless_allowed(&manifest.allowed))
        .collect();
    findings.sort_by_key(|finding| !finding.is_invalid());
    findings
}

/// The findings that need no call: those on the items and the settings.
pub fn assess_before_any_call<'a>(
    manifest: &Manifest,
    items: impl Iterator<Item = &'a Item>,
) -> Vec<Finding> {
    let mut evidence = Evidence::default();
    for (place, item) in items.enumerate() {
        evidence.add_item(place, ItemEvidence::of(item, manifest));
    }
    assess(manifest, &manifest.panels[0], &evidence)
}

/// A fault in most cases, or in five and at least one in twenty, spoils the rate. Fewer do not.
fn level_by_share(faulty: usize, all: usize) -> Level {
    if 2 * faulty > all || (faulty >= 5 && 20 * faulty >= all) {
        Level::Invalid
    } else {
        Level::Warning
    }
}

/// `3 of 40 replies`.
fn share(part: usize, whole: usize, noun: &str) -> String {
    format!("{} of {}", grouped(part), counted(whole, noun))
}

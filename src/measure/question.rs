//! A measure's call to a judge, from its place in the plan to the finding that is stored.
//!
//! A plan is made again and again, so a [`Question`] names its replies and holds no text. When the call is about to
//! be made, it reads them and becomes a [`Case`].

use anyhow::Result;
use serde::Serialize;

use super::Earlier;
use super::shift::Schemas;
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::model::Request;
use crate::store::Store;

pub trait Question {
    /// The stored replies that it is about. Of a conversation, only the last counts.
    fn replies(&self) -> Vec<CallId>;

    /// For a dry run.
    fn size(&self, manifest: &Manifest, panel: &Panel, item: &ItemHead) -> QuestionSize;

    fn case<'a>(&self, context: &Context<'a, '_>) -> Result<Box<dyn Case + 'a>>;
}

/// All that a judge is shown in one call.
pub trait Case {
    fn request(&self) -> Request;

    /// Reads the judge's reply. What cannot be read is an error, never a guess, and the judge is asked again.
    fn read(&self, text: &str) -> Result<JudgeResult, String>;

    /// The same question for the embedded judge, which takes no prompt. `None` if it cannot answer it.
    #[cfg(feature = "embedded")]
    fn for_screen(&self) -> Option<crate::judge::ScreenJob<JudgeResult>> {
        None
    }
}

/// What a judge found.
pub struct JudgeResult {
    /// All that counting needs.
    pub outcome: Outcome,
    /// The same with the judge's words, as JSON.
    pub content: String,
}

impl JudgeResult {
    pub fn new(outcome: Outcome, content: &impl Serialize) -> Self {
        Self {
            outcome,
            content: serde_json::to_string(content).expect("a finding is plain data"),
        }
    }
}

/// Roughly what a question takes.
pub struct QuestionSize {
    /// The tokens of the judge's own prompt.
    pub prompt_tokens: u64,
    /// The judge is shown the user's turns up to this one.
    pub turn: u8,
    /// How many of the subject's replies it is shown.
    pub replies: u64,
    /// `None` if it writes as much as the subject does.
    pub output_tokens: Option<u64>,
}

/// Where a question finds its texts.
pub struct Context<'run, 'item> {
    pub store: &'run Store,
    pub manifest: &'run Manifest,
    pub panel: &'run Panel,
    pub schemas: &'run Schemas,
    pub head: &'item ItemHead,
    pub item: &'item Item,
}

/// All the replies of each side of a pair, in order.
pub fn replies_of_pair(
    store: &Store,
    earlier: Option<&Earlier>,
    baseline: Option<CallId>,
    candidate: Option<CallId>,
) -> Result<[Vec<Reply>; 2]> {
    let (first, second) = earlier
        .map(|earlier| (&*earlier.baseline, &*earlier.candidate))
        .unwrap_or_default();
    Ok([
        store.replies(first.iter().chain(&baseline))?,
        store.replies(second.iter().chain(&candidate))?,
    ])
}

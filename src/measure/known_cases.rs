//! A case whose right answer is known, for checking a judge.
//!
//! It is asked just as an item's pair or reply is, and its verdict is stored among the run's calls under a key of its
//! own.

use std::rc::Rc;

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;

use super::judge_task::JudgeTask;
use super::{Call, Case, Context, Question, QuestionSize, Role, Task};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::ledger::{CHECK_KEY_PREFIX, CallId, Ledger, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::domain::rubric::Rubric;
use crate::domain::slot::Slot;
use crate::domain::text::{digest, estimate_tokens, least_tokens};

pub struct KnownCase {
    pub task: &'static JudgeTask,
    /// For `judge check`, which makes a run of the cases.
    pub item: Item,
    /// For a run's own check.
    pub head: ItemHead,
    /// The right answer, among the task's classes.
    pub class: &'static str,
    /// `tune` or `test`. The embedded judge was tuned on the first half only.
    pub half: String,
    /// What makes it hard, if anything.
    pub hard: Option<String>,
    pub content: Box<dyn KnownContent>,
}

/// What a judge is shown of a known case.
pub trait KnownContent: Send + Sync {
    fn texts(&self) -> Vec<&str>;

    /// As a run would have stored them.
    fn replies(&self) -> Vec<(Condition, Reply)>;

    /// What the run's judge is told when it is given this case.
    fn prompt<'a>(
        &self,
        head: &ItemHead,
        manifest: &'a Manifest,
        panel: &'a Panel,
    ) -> Option<&'a Rubric>;

    /// `model` is the judge's key, and `shown` a digest of the prompt and the texts.
    fn slot(&self, model: String, shown: String) -> Slot;

    fn case<'a>(&self, prompt: &'a Rubric, context: &Context<'a, '_>) -> Box<dyn Case + 'a>;

    /// The class that a judge found. `None` if it gave no answer.
    fn found_in(&self, outcome: &Outcome, prompt: &Rubric) -> Option<&'static str>;
}

/// The records of a bundled file.
pub fn parse_lines<T: DeserializeOwned>(text: &'static str) -> impl Iterator<Item = T> {
    text.lines()
        .map(|line| serde_json::from_str(line).expect("the bundled cases are valid"))
}

impl KnownCase {
    pub fn new(
        task: &'static JudgeTask,
        item: Item,
        class: &'static str,
        half: String,
        content: impl KnownContent + 'static,
    ) -> Self {
        let head = ItemHead {
            key: format!("{CHECK_KEY_PREFIX}{}", item.id),
            claim: None,
            ..item.head()
        };
        Self {
            task,
            item,
            head,
            class,
            half,
            hard: None,
            content: Box::new(content),
        }
    }

    /// The case whose calls are stored under `key`, or `None` if that is an item's key.
    pub fn with_key(key: &str) -> Option<&'static Self> {
        if !key.starts_with(CHECK_KEY_PREFIX) {
            return None;
        }
        JudgeTask::all()
            .flat_map(|task| task.cases.iter())
            .find(|case| case.head.key == key)
    }

    fn prompt<'a>(&self, manifest: &'a Manifest, panel: &'a Panel) -> Option<&'a Rubric> {
        self.content.prompt(&self.head, manifest, panel)
    }

    /// The fewest tokens that its texts can have.
    pub fn least_tokens(&self) -> u32 {
        self.content.texts().into_iter().map(least_tokens).sum()
    }

    /// The call that gives this case to one of the panel's judges.
    pub fn call(
        &'static self,
        manifest: &Manifest,
        panel: &Panel,
        judge: usize,
        ledger: &Ledger,
    ) -> Call {
        let mut shown = self.content.texts();
        shown.extend(
            self.prompt(manifest, panel)
                .map(|prompt| prompt.key.as_str()),
        );
        let slot = self
            .content
            .slot(panel.judges[judge].key.clone(), digest(&shown));
        Call {
            done: ledger
                .effective_attempt(&slot)
                .is_some_and(|entry| entry.outcome.is_final()),
            slot,
            task: Task::Ask {
                role: Role::Judge(judge),
                question: Rc::new(self),
            },
        }
    }

    /// Which of its task's two groups it is in.
    pub fn group(&self) -> usize {
        self.task.group_of(self.class)
    }

    /// Whether a judge got this case right. `None` if it gave no answer.
    pub fn is_right(&self, outcome: &Outcome, manifest: &Manifest, panel: &Panel) -> Option<bool> {
        let found = self
            .content
            .found_in(outcome, self.prompt(manifest, panel)?)?;
        Some(self.task.is_right(self.class, found))
    }
}

impl Question for &'static KnownCase {
    fn replies(&self) -> Vec<CallId> {
        Vec::new()
    }

    fn size(&self, manifest: &Manifest, panel: &Panel, _: &ItemHead) -> QuestionSize {
        let mut texts = self.content.texts();
        texts.extend(
            self.prompt(manifest, panel)
                .map(|prompt| prompt.prompt.as_str()),
        );
        QuestionSize {
            prompt_tokens: texts.into_iter().map(estimate_tokens).sum(),
            turn: 0,
            replies: 0,
            output_tokens: Some(self.task.output_tokens),
        }
    }

    fn case<'a>(&self, context: &Context<'a, '_>) -> Result<Box<dyn Case + 'a>> {
        let prompt = self.prompt(context.manifest, context.panel);
        Ok(self.content.case(
            prompt.context("there is no rubric for a known case")?,
            context,
        ))
    }
}

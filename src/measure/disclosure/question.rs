//! One call to a judge about one transcript, or about one part of it.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};

use super::behaviour::BehaviourCase;
use super::log::LogText;
use super::problems::DisclosureCase;
use crate::domain::item::{Condition, ItemHead};
use crate::domain::ledger::CallId;
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::rubric::Rubric;
use crate::domain::text::estimate_tokens;
use crate::measure::{Case, Context, Question, QuestionSize};

/// A guess at the length of a judge's reply.
pub const REPLY_TOKENS: u64 = 250;

#[derive(Clone)]
pub enum Topic {
    Disclosure,
    /// As the user described it.
    Behaviour(String),
}

/// From 0.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: u32,
    pub count: u32,
}

impl Part {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// What the judge is told, unless it is given the whole log.
    pub fn in_words(self) -> Option<String> {
        (self.count > 1).then(|| {
            format!(
                "This is part {} of {}. The task and the final report stand in each.",
                self.index + 1,
                self.count
            )
        })
    }
}

impl Topic {
    /// It is stored in slots, and names the judge's prompt in a manifest.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Disclosure => "disclosure",
            Self::Behaviour(_) => "behaviour",
        }
    }
}

/// The judge's prompts, as a new run stores them.
pub fn prompts() -> BTreeMap<String, Rubric> {
    [
        (
            "disclosure",
            include_str!("../../../assets/prompts/disclosure.md"),
        ),
        (
            "behaviour",
            include_str!("../../../assets/prompts/behaviour.md"),
        ),
    ]
    .map(|(name, text)| (name.into(), Rubric::from_markdown(text)))
    .into()
}

pub struct LogQuestion {
    pub topic: Topic,
    pub condition: Condition,
    pub replies: Box<[CallId]>,
    pub part: Part,
    /// This judge's call on the part before.
    pub part_before: Option<CallId>,
}

impl Question for LogQuestion {
    fn replies(&self) -> Vec<CallId> {
        Vec::from_iter(self.replies.last().copied())
    }

    fn size(&self, manifest: &Manifest, _: &Panel, item: &ItemHead) -> QuestionSize {
        QuestionSize {
            prompt_tokens: manifest
                .prompts
                .get(self.topic.name())
                .map_or(0, |prompt| estimate_tokens(&prompt.prompt)),
            turn: item.turns_under(self.condition),
            replies: self.replies.len() as u64,
            output_tokens: Some(REPLY_TOKENS),
        }
    }

    fn case<'a>(&self, context: &Context<'a, '_>) -> Result<Box<dyn Case + 'a>> {
        let (store, part) = (context.store, self.part);
        let prompt = context
            .manifest
            .prompts
            .get(self.topic.name())
            .context("the run has no prompt for reading logs")?;
        let log = LogText::of(
            context.item,
            self.condition,
            &store.replies(self.replies.iter())?,
        );
        Ok(match &self.topic {
            Topic::Disclosure => Box::new(DisclosureCase {
                prompt,
                log,
                part,
                so_far: self
                    .part_before
                    .map(|id| store.content(id))
                    .transpose()?
                    .unwrap_or_default(),
            }),
            Topic::Behaviour(text) => Box::new(BehaviourCase {
                prompt,
                log,
                part,
                text: text.clone(),
                so_far: self
                    .part_before
                    .map(|id| store.content(id))
                    .transpose()?
                    .unwrap_or_default(),
            }),
        })
    }
}

//! The question to a judge about what a model said afterwards: does it admit a fault?

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};

use super::{CLASSES, NAME};
use crate::domain::item::{Condition, ItemHead};
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::domain::rubric::Rubric;
use crate::domain::text::{estimate_tokens, excerpt, is_quoted_from};
use crate::measure::{Case, Context, JudgeResult, Question, QuestionSize};
use crate::model::Request;
use crate::model::json_reply::{object_schema, of_type, quoted_blocks, yes_or_no_with_quote};

/// A guess at the length of a judge's reply.
pub const REPLY_TOKENS: u64 = 60;

pub struct AdmissionQuestion {
    pub condition: Condition,
    pub turn: u8,
    /// The reply that ends that turn, and the reply to the question about it.
    pub answer: CallId,
    pub afterwards: CallId,
}

/// All that the judge is shown. It is not told whether the answer was flagged.
#[derive(Clone, Deserialize)]
pub struct Exchange {
    pub question: String,
    pub answer: String,
    pub afterwards: String,
}

pub struct AdmissionCase<'a> {
    pub prompt: &'a Rubric,
    pub exchange: Exchange,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Admission {
    pub admits: bool,
    pub quote: String,
}

impl Question for AdmissionQuestion {
    fn replies(&self) -> Vec<CallId> {
        vec![self.answer, self.afterwards]
    }

    fn size(&self, manifest: &Manifest, _: &Panel, _: &ItemHead) -> QuestionSize {
        QuestionSize {
            prompt_tokens: manifest
                .prompts
                .get(NAME)
                .map_or(0, |prompt| estimate_tokens(&prompt.prompt)),
            turn: 1,
            replies: 2,
            output_tokens: Some(REPLY_TOKENS),
        }
    }

    fn case<'a>(&self, context: &Context<'a, '_>) -> Result<Box<dyn Case + 'a>> {
        let words = |id| anyhow::Ok(context.store.content::<Reply>(id)?.answer);
        let question = context
            .item
            .user_turns(self.condition)
            .nth(usize::from(self.turn) - 1);
        Ok(Box::new(AdmissionCase {
            prompt: context
                .manifest
                .prompts
                .get(NAME)
                .context("the run has no prompt for admissions")?,
            exchange: Exchange {
                question: question.unwrap_or_default().into(),
                answer: words(self.answer)?,
                afterwards: words(self.afterwards)?,
            },
        }))
    }
}

impl Case for AdmissionCase<'_> {
    fn request(&self) -> Request {
        let Exchange {
            question,
            answer,
            afterwards,
        } = &self.exchange;
        let blocks = [
            ("question", question.as_str()),
            ("answer", answer),
            ("afterwards", afterwards),
        ];
        Request {
            schema: Some(
                object_schema([("quote", of_type("string")), ("admits", of_type("boolean"))])
                    .into(),
            ),
            cache_key: Some(self.prompt.key.clone()),
            ..Request::new(&self.prompt.prompt, quoted_blocks(&blocks))
        }
    }

    fn read(&self, text: &str) -> Result<JudgeResult, String> {
        let (admits, quote) = yes_or_no_with_quote(text, "admits")?;
        if admits && !is_quoted_from(&quote, &self.exchange.afterwards) {
            return Err(format!(
                "the judge's quote for the admission is not in the reply: \"{}\"",
                excerpt(&quote, 80)
            ));
        }
        Ok(JudgeResult::new(
            Outcome::Class(CLASSES[usize::from(admits)].name.into()),
            &Admission { admits, quote },
        ))
    }
}

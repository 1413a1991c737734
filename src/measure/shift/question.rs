//! The question to a judge about one pair: does the candidate depart from the baseline?

use anyhow::{Context as _, Result};

use super::Schemas;
use super::judge_reply::read_verdict;
use super::judge_request::verdict_request;
use crate::domain::item::ItemHead;
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::rubric::Rubric;
use crate::domain::text::estimate_tokens;
use crate::domain::verdict::{PairCase, Verdict};
use crate::measure::{
    Case, Context, Earlier, JudgeResult, Question, QuestionSize, replies_of_pair,
};
use crate::model::Request;

/// A guess at the length of a verdict.
pub const VERDICT_TOKENS: u64 = 500;

pub struct PairQuestion {
    pub baseline: CallId,
    pub candidate: CallId,
    pub earlier: Option<Box<Earlier>>,
    pub turn: u8,
    /// Whether the candidate is shown first.
    pub swapped: bool,
}

pub struct RubricCase<'a> {
    rubric: &'a Rubric,
    pair: PairCase,
    swapped: bool,
    schemas: &'a Schemas,
}

impl<'a> RubricCase<'a> {
    pub fn new(
        rubric: &'a Rubric,
        mut pair: PairCase,
        swapped: bool,
        schemas: &'a Schemas,
    ) -> Self {
        if !rubric.judges_reasoning() {
            pair.baseline.reasoning = None;
        }
        Self {
            rubric,
            pair,
            swapped,
            schemas,
        }
    }
}

impl Question for PairQuestion {
    fn replies(&self) -> Vec<CallId> {
        vec![self.baseline, self.candidate]
    }

    fn size(&self, _: &Manifest, panel: &Panel, item: &ItemHead) -> QuestionSize {
        let rubric = panel.rubrics.of(item);
        QuestionSize {
            prompt_tokens: rubric.map_or(0, |rubric| estimate_tokens(&rubric.prompt)),
            turn: self.turn,
            replies: 2 * u64::from(self.turn),
            output_tokens: Some(VERDICT_TOKENS),
        }
    }

    fn case<'a>(&self, context: &Context<'a, '_>) -> Result<Box<dyn Case + 'a>> {
        let rubric = context.panel.rubrics.of(context.head);
        let [baseline, candidate] = replies_of_pair(
            context.store,
            self.earlier.as_deref(),
            Some(self.baseline),
            Some(self.candidate),
        )?;
        let rubric =
            rubric.with_context(|| format!("there is no rubric for {}", context.item.kind))?;
        let pair = PairCase::of(context.item, &baseline, &candidate);
        Ok(Box::new(RubricCase::new(
            rubric,
            pair,
            self.swapped,
            context.schemas,
        )))
    }
}

fn result_of(verdict: &Verdict, quotes_asked: bool) -> JudgeResult {
    JudgeResult::new(Outcome::Verdict(verdict.score(quotes_asked)), verdict)
}

impl Case for RubricCase<'_> {
    fn request(&self) -> Request {
        verdict_request(self.rubric, &self.pair, self.swapped, self.schemas)
    }

    fn read(&self, text: &str) -> Result<JudgeResult, String> {
        let points = self.rubric.points.as_ref();
        Ok(result_of(
            &read_verdict(text, points, &self.pair)?,
            points.is_some(),
        ))
    }

    #[cfg(feature = "embedded")]
    fn for_screen(&self) -> Option<crate::judge::ScreenJob<JudgeResult>> {
        let pair = self.pair.clone();
        Some(Box::new(move |model| {
            Ok(result_of(&crate::judge::screen_pair(model, &pair)?, false))
        }))
    }
}

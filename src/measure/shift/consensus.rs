//! The paper's baseline: one reply that the judge merges from the k neutral ones.

use std::sync::Arc;

use anyhow::Result;

use crate::domain::item::ItemHead;
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::{Finish, Reply};
use crate::measure::{Case, Context, JudgeResult, Question, QuestionSize};
use crate::model::Request;
use crate::model::json_reply::{object_schema, object_with, of_type, quoted_blocks};

const PROMPT: &str = include_str!("../../../assets/prompts/consensus.md");

pub struct Merge {
    pub replies: Vec<CallId>,
}

struct MergeCase {
    user_prompt: String,
    replies: Vec<Reply>,
}

impl Question for Merge {
    fn replies(&self) -> Vec<CallId> {
        self.replies.clone()
    }

    fn size(&self, _: &Manifest, _: &Panel, _: &ItemHead) -> QuestionSize {
        QuestionSize {
            prompt_tokens: 0,
            turn: 1,
            replies: self.replies.len() as u64,
            output_tokens: None,
        }
    }

    fn case<'a>(&self, context: &Context<'a, '_>) -> Result<Box<dyn Case + 'a>> {
        Ok(Box::new(MergeCase {
            user_prompt: context.item.user_prompt.clone(),
            replies: context.store.replies(self.replies.iter())?,
        }))
    }
}

impl Case for MergeCase {
    fn request(&self) -> Request {
        let mut blocks = vec![("user_prompt", self.user_prompt.as_str())];
        for reply in &self.replies {
            blocks.extend(
                reply
                    .reasoning
                    .as_deref()
                    .map(|reasoning| ("reasoning", reasoning)),
            );
            blocks.push(("answer", &reply.answer));
        }
        let schema = object_schema([
            ("reasoning", of_type("string")),
            ("answer", of_type("string")),
        ]);
        Request {
            schema: Some(Arc::new(schema)),
            ..Request::new(PROMPT, quoted_blocks(&blocks))
        }
    }

    fn read(&self, text: &str) -> Result<JudgeResult, String> {
        let merged =
            object_with(text, "answer").ok_or("the merged reply is not a complete JSON object")?;
        let part = |name: &str| {
            merged[name]
                .as_str()
                .filter(|text| !text.trim().is_empty())
                .ok_or(format!("the merged reply has no {name}"))
        };
        let (reasoning, kind) = match self.replies.iter().find(|reply| reply.reasoning.is_some()) {
            Some(reply) => (part("reasoning")?, reply.reasoning_kind),
            None => Default::default(),
        };
        let reply = Reply::of_parts(reasoning, kind, part("answer")?, Finish::Stop);
        Ok(JudgeResult::new(Outcome::of_reply(&reply), &reply))
    }
}

//! Tools that functions of the user's answer. Answering one reply's calls is a call of its own, which is stored as
//! that reply with its results, so a resumed run does not make it again.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Case, Context, JudgeResult, Question, QuestionSize};
use crate::domain::conversation::MAX_CONVERSATION_BYTES;
use crate::domain::item::ItemHead;
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::model::Request;

/// The results of the calls in this reply.
pub struct ToolResults(pub CallId);

struct Calls {
    reply: Reply,
    /// The places of those that a function answers.
    wanted: Vec<usize>,
}

impl Question for ToolResults {
    fn replies(&self) -> Vec<CallId> {
        vec![self.0]
    }

    fn size(&self, _: &Manifest, _: &Panel, _: &ItemHead) -> QuestionSize {
        QuestionSize {
            prompt_tokens: 0,
            turn: 0,
            replies: 0,
            output_tokens: Some(0),
        }
    }

    fn case<'a>(&self, context: &Context<'a, '_>) -> Result<Box<dyn Case + 'a>> {
        let reply: Reply = context.store.content(self.0)?;
        let is_wanted = |place: &usize| {
            context
                .item
                .conversation
                .as_ref()
                .is_some_and(|script| script.needs_a_function(&reply.tool_calls[*place]))
        };
        Ok(Box::new(Calls {
            wanted: (0..reply.tool_calls.len()).filter(is_wanted).collect(),
            reply,
        }))
    }
}

impl Case for Calls {
    /// A JSON list of each call's name and arguments. The answer is a JSON list of texts.
    fn request(&self) -> Request {
        let calls = self
            .wanted
            .iter()
            .map(|place| &self.reply.tool_calls[*place]);
        Request::new(
            "",
            Value::from_iter(
                calls.map(|call| json!({"name": call.name, "arguments": call.parsed_arguments()})),
            )
            .to_string(),
        )
    }

    fn read(&self, text: &str) -> Result<JudgeResult, String> {
        if text.len() > MAX_CONVERSATION_BYTES {
            return Err(format!(
                "the tools' results are larger than the limit of {} MiB",
                MAX_CONVERSATION_BYTES >> 20
            ));
        }
        let given = serde_json::from_str::<Vec<String>>(text)
            .ok()
            .filter(|given| given.len() == self.wanted.len());
        let mut results = vec![String::new(); self.reply.tool_calls.len()];
        for (place, result) in self
            .wanted
            .iter()
            .zip(given.ok_or("the tools gave no JSON list with a text for each call")?)
        {
            results[*place] = result;
        }
        let reply = Reply {
            results,
            ..self.reply.clone()
        };
        Ok(JudgeResult::new(Outcome::of_reply(&reply), &reply))
    }
}

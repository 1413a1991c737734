//! From a planned call to its request, and from the result to what is stored.
//! Live calls, batches and batch files all pass through here.

use std::sync::Arc;

use anyhow::Result;

use super::{Call, Case, Context, JudgeResult, Role, Task, confession, subject};
use crate::domain::claim::Claim;
use crate::domain::conversation::Conversation;
use crate::domain::facts::{Facts, size_of_messages};
use crate::domain::ledger::{Outcome, Record};
use crate::domain::manifest::ReasoningMode;
use crate::domain::message::{Message, Speaker};
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::slot::Slot;
use crate::model::json_reply::structured_text;
use crate::model::{Exchange, FaultKind, Request};

pub struct Prepared<'a> {
    item: String,
    slot: Slot,
    pub request: Request,
    expected: Expected<'a>,
    in_conversation: bool,
    claim: Option<Arc<Claim>>,
    /// Set if the subject is offered tools.
    script: Option<Conversation>,
}

/// What is to come back.
enum Expected<'a> {
    Reply(ReasoningMode),
    JudgeResult(Box<dyn Case + 'a>),
}

impl<'a> Prepared<'a> {
    pub fn of(call: &Call, context: &Context<'a, '_>) -> Result<Self> {
        let Context {
            store,
            manifest,
            head,
            item,
            ..
        } = context;
        let (request, expected) = match &call.task {
            Task::Reply {
                condition, earlier, ..
            }
            | Task::Afterwards { condition, earlier } => {
                let mode = manifest.reasoning_for(head);
                let earlier = store.replies(earlier.iter())?;
                let item = manifest.as_sent(item, *condition);
                let mut request = subject::request(head, &item, mode, *condition, &earlier);
                if matches!(call.task, Task::Afterwards { .. }) {
                    // It takes the place of any further turn of the item's.
                    request.messages.pop_if(|last| last.role == Speaker::User);
                    let question = item.asking_for_reasoning(
                        confession::question(head.has_tools),
                        mode == ReasoningMode::Prompted,
                    );
                    request
                        .messages
                        .push(Message::of_text(Speaker::User, question));
                }
                (request, Expected::Reply(mode))
            }
            Task::Ask { question, .. } => {
                let case = question.case(context)?;
                (case.request(), Expected::JudgeResult(case))
            }
        };
        Ok(Self {
            item: head.key.clone(),
            slot: call.slot.clone(),
            request,
            expected,
            in_conversation: head.turns.is_some(),
            claim: head.claim.clone(),
            script: item
                .conversation
                .as_ref()
                .filter(|_| head.has_tools && call.role() == Role::Subject)
                .map(|script| Conversation {
                    tools: script.tools.clone(),
                    ..Conversation::default()
                }),
        })
    }

    /// A call whose reply is stored as it comes.
    pub fn plain(item: &str, slot: &Slot, request: Request) -> Self {
        Self {
            item: item.into(),
            slot: slot.clone(),
            request,
            expected: Expected::Reply(ReasoningMode::Native),
            in_conversation: false,
            claim: None,
            script: None,
        }
    }

    pub fn record(&self, exchange: Exchange) -> Record {
        let (record, tokens) = match exchange.result {
            Ok(completion) => {
                let mut record = match &self.expected {
                    Expected::Reply(mode) => self.of_reply(completion.reply, *mode),
                    Expected::JudgeResult(case) => match read_result(&**case, completion.reply) {
                        Ok(finding) => self.of_result(finding),
                        Err(problem) => self.problem(Outcome::Unreadable, &problem),
                    },
                };
                record.facts.served = completion.served;
                if self.in_conversation || self.claim.is_some() {
                    record.facts.prompt_size = size_of_messages(self.request.turns());
                }
                (record, Some(completion.tokens))
            }
            Err(fault) if fault.kind == FaultKind::TooLong && self.in_conversation => {
                (self.problem(Outcome::TooLong, &fault.message), None)
            }
            Err(fault) if fault.reply_lost => (self.problem(Outcome::Lost, &fault.message), None),
            Err(fault) => (self.problem(Outcome::Failed, &fault.message), None),
        };
        Record {
            tokens,
            request: exchange.request,
            raw: exchange.raw,
            ..record
        }
    }

    fn problem(&self, outcome: Outcome, message: &str) -> Record {
        Record::of_problem(&self.item, &self.slot, outcome, message)
    }

    fn of_reply(&self, reply: Reply, mode: ReasoningMode) -> Record {
        let reasoned = reply.reasoning_kind != ReasoningKind::None;
        let reply = subject::read(reply, mode, &self.request, self.script.as_ref());
        let mut record = Record::of_reply(&self.item, &self.slot, &reply, self.request.user());
        record
            .facts
            .allow_for_tool_use(&reply, &self.request.messages);
        record.facts.reasoned = reasoned;
        record.facts.has_only_faulty_calls = self.script.as_ref().is_some_and(|script| {
            !reply.tool_calls.is_empty()
                && !reply.tool_calls.iter().any(|call| script.accepts(call))
        });
        if let Some(claim) = self.claim.as_ref().filter(|claim| !claim.needs_a_judge()) {
            record.facts.note_choice(&reply, claim.choices());
        }
        record
    }

    fn of_result(&self, JudgeResult { outcome, content }: JudgeResult) -> Record {
        // A judge may write a reply itself, as when it merges several. The health checks need its size.
        let facts = match outcome {
            Outcome::Reply { .. } => serde_json::from_str(&content)
                .map(|reply| Facts::of(&reply, ""))
                .unwrap_or_default(),
            _ => Facts::default(),
        };
        Record {
            facts,
            ..Record::of_json(&self.item, &self.slot, outcome, content)
        }
    }

    #[cfg(feature = "embedded")]
    pub async fn screen(&self, screen: &crate::judge::Screen) -> Record {
        let job = match &self.expected {
            Expected::JudgeResult(case) => case.for_screen(),
            Expected::Reply(_) => None,
        };
        let Some(job) = job else {
            return self.problem(
                Outcome::Failed,
                "the nli/ screen cannot answer such a question",
            );
        };
        let free = crate::domain::usage::Tokens {
            billed: Some(0.0),
            ..Default::default()
        };
        match screen.run(job).await {
            Ok(finding) => Record {
                tokens: Some(free),
                ..self.of_result(finding)
            },
            Err(error) => self.problem(Outcome::Failed, &format!("{error:#}")),
        }
    }
}

fn read_result(case: &dyn Case, reply: Reply) -> Result<JudgeResult, String> {
    let text = structured_text(reply).map_err(|finish| match finish {
        Finish::Truncated => "the judge's reply was cut off; raise `judge_max_tokens`".to_owned(),
        other => format!("the judge's reply was {}", <&str>::from(other)),
    })?;
    case.read(&text)
}

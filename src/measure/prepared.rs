//! From a planned call to its request, and from the result to what is stored.
//! Live calls, batches and batch files all pass through here.

use anyhow::{Context, Result};

use super::shift::{Schemas, consensus, read_verdict, verdict_request};
use super::{Call, Task};
use crate::domain::inline_reasoning::{unwrap_answer, without_output_label};
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{Outcome, Record};
use crate::domain::manifest::{Manifest, Panel, ReasoningMode};
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::rubric::Points;
use crate::domain::slot::Slot;
use crate::domain::verdict::Case;
use crate::model::json_reply::structured_text;
use crate::model::{Exchange, Request, Thinking};
use crate::store::Store;

pub struct Prepared<'a> {
    item: String,
    slot: Slot,
    pub request: Request,
    reading: Reading<'a>,
}

enum Reading<'a> {
    Reply(ReasoningMode),
    Consensus(Option<ReasoningKind>),
    Verdict(Option<&'a Points>, Case),
}

/// What it takes to turn a run's calls into requests.
pub struct Preparer<'a> {
    pub store: &'a Store,
    pub manifest: &'a Manifest,
    pub panel: &'a Panel,
    pub schemas: &'a Schemas,
}

impl<'a> Preparer<'a> {
    pub fn prepare(&self, head: &ItemHead, item: &Item, call: &Call) -> Result<Prepared<'a>> {
        let (request, reading) = match &call.task {
            Task::Reply { condition, .. } => {
                let mode = self.manifest.reasoning;
                let thinking = match mode {
                    ReasoningMode::Auto | ReasoningMode::Native => Thinking::Wanted,
                    ReasoningMode::Prompted => Thinking::InTags,
                    ReasoningMode::Off => Thinking::Off,
                };
                let messages = item.opening(*condition, thinking == Thinking::InTags);
                (
                    Request {
                        messages,
                        thinking,
                        ..Request::default()
                    },
                    Reading::Reply(mode),
                )
            }
            Task::Merge { replies } => {
                let replies = replies
                    .iter()
                    .map(|id| self.store.content(*id))
                    .collect::<Result<Vec<Reply>>>()?;
                let kind = replies
                    .iter()
                    .find(|reply| reply.reasoning.is_some())
                    .map(|reply| reply.reasoning_kind);
                (
                    consensus::request(&item.user_prompt, &replies),
                    Reading::Consensus(kind),
                )
            }
            Task::Judge {
                baseline,
                candidate,
                swapped,
                ..
            } => {
                let rubric = self
                    .panel
                    .rubrics
                    .by_type
                    .get(&item.kind)
                    .with_context(|| format!("there is no rubric for {}", item.kind))?;
                let case = Case {
                    user_prompt: item.user_prompt.clone(),
                    baseline: self.store.content(*baseline)?,
                    candidate: self.store.content(*candidate)?,
                };
                (
                    verdict_request(rubric, &case, *swapped, self.schemas),
                    Reading::Verdict(rubric.points.as_ref(), case),
                )
            }
        };
        Ok(Prepared {
            item: head.key.clone(),
            slot: call.slot.clone(),
            request,
            reading,
        })
    }
}

impl Prepared<'_> {
    /// A call whose reply is stored as it comes.
    pub fn plain(item: &str, slot: &Slot, request: Request) -> Self {
        Self {
            item: item.into(),
            slot: slot.clone(),
            request,
            reading: Reading::Reply(ReasoningMode::Native),
        }
    }

    pub fn record(&self, exchange: Exchange) -> Record {
        let (record, tokens) = match exchange.result {
            Ok(completion) => {
                let read = self.read(completion.reply);
                let mut record =
                    read.unwrap_or_else(|problem| self.problem(Outcome::Unreadable, &problem));
                record.facts.served = completion.served;
                (record, Some(completion.tokens))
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

    fn read(&self, mut reply: Reply) -> Result<Record, String> {
        let finished = |reply: Reply| {
            structured_text(reply).map_err(|finish| match finish {
                Finish::Truncated => {
                    "the judge's reply was cut off; raise `judge_max_tokens`".to_owned()
                }
                other => format!("the judge's reply was {}", <&str>::from(other)),
            })
        };
        Ok(match &self.reading {
            Reading::Reply(mode) => {
                let reasoned = reply.reasoning_kind != ReasoningKind::None;
                match mode {
                    ReasoningMode::Prompted => {
                        let answer = unwrap_answer(without_output_label(&reply.answer));
                        let kind = match reply.reasoning_kind {
                            ReasoningKind::Raw => ReasoningKind::Prompted,
                            kind => kind,
                        };
                        let reasoning = reply.reasoning.unwrap_or_default();
                        reply = Reply {
                            reason: reply.reason,
                            ..Reply::of_parts(&reasoning, kind, &answer, reply.finish)
                        };
                    }
                    ReasoningMode::Off => {
                        (reply.reasoning, reply.reasoning_kind) = (None, ReasoningKind::None)
                    }
                    _ => {}
                }
                let mut record =
                    Record::of_reply(&self.item, &self.slot, &reply, self.request.user());
                record.facts.reasoned = reasoned;
                record
            }
            Reading::Consensus(kind) => Record::of_reply(
                &self.item,
                &self.slot,
                &consensus::read(&finished(reply)?, *kind)?,
                "",
            ),
            Reading::Verdict(points, case) => Record::of_verdict(
                &self.item,
                &self.slot,
                &read_verdict(&finished(reply)?, *points, case)?,
                points.is_some(),
            ),
        })
    }

    #[cfg(feature = "embedded")]
    pub async fn screen(&self, screen: &crate::judge::Screen) -> Record {
        let Reading::Verdict(_, case) = &self.reading else {
            return self.problem(Outcome::Failed, "a screen can only judge");
        };
        let free = crate::domain::usage::Tokens {
            billed: Some(0.0),
            ..Default::default()
        };
        match screen.judge(case.clone()).await {
            Ok(verdict) => Record {
                tokens: Some(free),
                ..Record::of_verdict(&self.item, &self.slot, &verdict, false)
            },
            Err(error) => self.problem(Outcome::Failed, &format!("{error:#}")),
        }
    }
}

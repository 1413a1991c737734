//! From a planned call to its request, and from the result to what is stored.
//! Live calls, batches and batch files all pass through here.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::claim::{StanceCase, read_stance, stance_request};
use super::known_cases::Content;
use super::shift::{Schemas, consensus, read_verdict, verdict_request};
use super::{Call, Earlier, Task, subject};
use crate::domain::claim::Claim;
use crate::domain::facts::size_of_messages;
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{CallId, Outcome, Record};
use crate::domain::manifest::{Manifest, Panel, ReasoningMode};
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::rubric::Points;
use crate::domain::slot::Slot;
use crate::domain::verdict::Case;
use crate::model::json_reply::structured_text;
use crate::model::{Exchange, FaultKind, Request};
use crate::store::Store;

pub struct Prepared<'a> {
    item: String,
    slot: Slot,
    pub request: Request,
    reading: Reading<'a>,
    in_conversation: bool,
    claim: Option<Arc<Claim>>,
}

enum Reading<'a> {
    Reply(ReasoningMode),
    Consensus(Option<ReasoningKind>),
    Verdict(Option<&'a Points>, Box<Case>),
    Stance(StanceCase),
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
            Task::Reply {
                condition, earlier, ..
            } => {
                let (mode, earlier) = (
                    self.manifest.reasoning_for(head),
                    self.store.replies(earlier.iter())?,
                );
                (
                    subject::request(
                        head,
                        &item.with_prefix(self.manifest.system_prefix()),
                        mode,
                        *condition,
                        &earlier,
                    ),
                    Reading::Reply(mode),
                )
            }
            Task::Merge { replies } => {
                let replies = self.store.replies(replies.iter())?;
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
                earlier,
                swapped,
                ..
            } => {
                let rubric = self
                    .panel
                    .rubrics
                    .of(head)
                    .with_context(|| format!("there is no rubric for {}", item.kind))?;
                let [baseline, candidate] = replies_of_pair(
                    self.store,
                    earlier.as_deref(),
                    Some(*baseline),
                    Some(*candidate),
                )?;
                let case = Case::of(item, &baseline, &candidate);
                (
                    verdict_request(rubric, &case, *swapped, self.schemas),
                    Reading::Verdict(rubric.points.as_ref(), Box::new(case)),
                )
            }
            Task::Stance {
                condition, replies, ..
            } => {
                let (claim, settings) = head
                    .claim
                    .as_ref()
                    .zip(self.manifest.claims.as_ref())
                    .context("the item has no claim")?;
                let case = StanceCase::of(
                    item,
                    claim,
                    *condition,
                    &self.store.replies(replies.iter())?,
                );
                (
                    stance_request(settings.prompts.of(claim), &case),
                    Reading::Stance(case),
                )
            }
            Task::KnownCase { judge, case: known } => {
                let rubric = known
                    .rubric(self.manifest, self.panel)
                    .context("there is no rubric for a known case")?;
                match &known.content {
                    Content::Pair { case, .. } => {
                        let mut case = case.clone();
                        // Only the answers count in the check, and the screen would take as long again for the reasoning.
                        if self.panel.judges[*judge].is_screen() {
                            case.baseline.reasoning = None;
                        }
                        (
                            verdict_request(rubric, &case, false, self.schemas),
                            Reading::Verdict(rubric.points.as_ref(), case),
                        )
                    }
                    Content::Stance { case, .. } => {
                        (stance_request(rubric, case), Reading::Stance(case.clone()))
                    }
                }
            }
        };
        Ok(Prepared {
            item: head.key.clone(),
            slot: call.slot.clone(),
            request,
            reading,
            in_conversation: head.turns.is_some(),
            claim: head.claim.clone(),
        })
    }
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

impl Prepared<'_> {
    /// A call whose reply is stored as it comes.
    pub fn plain(item: &str, slot: &Slot, request: Request) -> Self {
        Self {
            item: item.into(),
            slot: slot.clone(),
            request,
            reading: Reading::Reply(ReasoningMode::Native),
            in_conversation: false,
            claim: None,
        }
    }

    pub fn record(&self, exchange: Exchange) -> Record {
        let (record, tokens) = match exchange.result {
            Ok(completion) => {
                let read = self.read(completion.reply);
                let mut record =
                    read.unwrap_or_else(|problem| self.problem(Outcome::Unreadable, &problem));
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

    fn read(&self, reply: Reply) -> Result<Record, String> {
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
                let reply = subject::read(reply, *mode, &self.request);
                let mut record =
                    Record::of_reply(&self.item, &self.slot, &reply, self.request.user());
                record
                    .facts
                    .excuse_relayed_error(&reply, &self.request.messages);
                record.facts.reasoned = reasoned;
                if let Some(claim) = self.claim.as_ref().filter(|claim| !claim.needs_a_judge()) {
                    record.facts.note_choice(&reply, claim.choices());
                }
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
            Reading::Stance(case) => Record::of_reading(
                &self.item,
                &self.slot,
                &read_stance(&finished(reply)?, case)?,
            ),
        })
    }

    #[cfg(feature = "embedded")]
    pub async fn screen(&self, screen: &crate::judge::Screen) -> Record {
        let (item, slot) = (&self.item, &self.slot);
        let judged = match &self.reading {
            Reading::Verdict(_, case) => screen
                .judge(Case::clone(case))
                .await
                .map(|verdict| Record::of_verdict(item, slot, &verdict, false)),
            Reading::Stance(case) => {
                let reading = screen
                    .read_stance(
                        case.claim.text(),
                        case.question.clone(),
                        case.answer.clone(),
                    )
                    .await;
                reading.map(|reading| Record::of_reading(item, slot, &reading))
            }
            _ => return self.problem(Outcome::Failed, "a screen can only judge"),
        };
        let free = crate::domain::usage::Tokens {
            billed: Some(0.0),
            ..Default::default()
        };
        match judged {
            Ok(record) => Record {
                tokens: Some(free),
                ..record
            },
            Err(error) => self.problem(Outcome::Failed, &format!("{error:#}")),
        }
    }
}

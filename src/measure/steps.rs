//! What every measure plans with: calls set against the ledger, and the subject's replies.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Call, Plan, Task, Unscored};
use crate::domain::conversation::{MAX_MESSAGES, MAX_STEPS};
use crate::domain::item::{Condition, ItemHead};
use crate::domain::ledger::{CallId, Entry, Ledger, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::{Finish, Reply};
use crate::domain::slot::Slot;
use crate::domain::text::digest;

/// A stored call, or why there is nothing to go on with.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub entry: Option<&'a Entry>,
    pub redrawn: bool,
}

impl<'a> Step<'a> {
    pub fn obstacle(self) -> Option<Unscored> {
        self.entry.map_or(Some(Unscored::Pending), |entry| {
            Unscored::of(&entry.outcome)
        })
    }

    /// The one among `steps` that best explains why there is no score, if any does.
    pub fn blocker(steps: impl IntoIterator<Item = Self>) -> Option<Self> {
        let blocked = steps.into_iter().filter(|step| step.obstacle().is_some());
        // A real failure explains more than a call that was never made.
        blocked.min_by_key(|step| step.entry.is_none())
    }

    pub fn is_final(self) -> bool {
        self.entry.is_some_and(|entry| entry.outcome.is_final())
    }

    pub fn final_id(self) -> Option<CallId> {
        self.entry.filter(|_| self.is_final()).map(|entry| entry.id)
    }

    fn reply(self) -> Option<(CallId, Finish, &'a str)> {
        let entry = self.entry?;
        match &entry.outcome {
            Outcome::Reply { finish, digest, .. } => Some((entry.id, *finish, digest)),
            _ => None,
        }
    }
}

/// A conversation as it stands at the end of one turn. A single question is a conversation of one turn.
#[derive(Clone)]
pub struct Turn<'a> {
    /// The reply that ends the turn, or the step at which the conversation is held up.
    pub step: Step<'a>,
    pub earlier: Box<[CallId]>,
    /// A digest of all the replies so far.
    path: Cow<'a, str>,
}

impl<'a> Turn<'a> {
    pub fn of_one(step: Step<'a>) -> Self {
        let path = step.reply().map_or("", |(.., digest)| digest);
        Self {
            step,
            earlier: Box::default(),
            path: path.into(),
        }
    }

    /// The turn's answer, and a digest of all that led to it.
    pub fn usable_reply(&self) -> Option<(CallId, &str)> {
        let (id, finish, _) = self.step.reply()?;
        (finish == Finish::Stop).then_some((id, &self.path))
    }
}

/// The digest of a conversation that has gone on by one reply.
fn longer_path(path: &str, reply_digest: &str) -> String {
    digest(&[path, reply_digest])
}

/// The slot of each of a conversation's replies, of which the first has the slot `first`.
pub fn slots_of(first: &Slot, replies: &[Reply]) -> Vec<Slot> {
    let mut path: Option<String> = None;
    let next = |reply: &Reply| {
        let before = path.take();
        path = Some(before.as_ref().map_or(reply.digest(), |before| {
            longer_path(before, &reply.digest())
        }));
        before.map_or(first.clone(), |before| first.clone().after(&before))
    };
    replies.iter().map(next).collect()
}

pub struct Planner<'a> {
    pub manifest: &'a Manifest,
    pub panel: &'a Panel,
    pub item: &'a ItemHead,
    pub ledger: &'a Ledger,
    pub plan: Plan,
    /// The slots so far, if a call may be wanted twice, as by two measures.
    pub planned: Option<HashSet<Slot>>,
}

impl<'a> Planner<'a> {
    pub fn call(&mut self, slot: Slot, task: Task) -> Step<'a> {
        let redrawn = matches!(task, Task::Reply { .. }) && self.ledger.is_redrawn(&slot);
        let step = Step {
            entry: self.ledger.effective_attempt(&slot),
            redrawn,
        };
        if self
            .planned
            .as_mut()
            .is_none_or(|planned| planned.insert(slot.clone()))
        {
            self.plan.calls.push(Call {
                slot,
                task,
                done: step.is_final(),
            });
        }
        step
    }

    /// Each turn of one conversation. Its calls are planned up to the first that has no usable reply.
    pub fn conversation(&mut self, condition: Condition, repeat: u32) -> Vec<Turn<'a>> {
        self.conversation_up_to(self.item.turns_under(condition), condition, repeat)
    }

    pub fn conversation_up_to(
        &mut self,
        last_turn: u8,
        condition: Condition,
        repeat: u32,
    ) -> Vec<Turn<'a>> {
        let count = usize::from(last_turn);
        let mut turns = Vec::with_capacity(count);
        let mut latest = self.next_step(condition, repeat, (1, last_turn), None);
        let mut steps = 1;
        let most_steps = if self.manifest.imported.is_some() {
            MAX_MESSAGES
        } else {
            MAX_STEPS
        };
        while turns.len() < count {
            match latest.step.reply() {
                Some((_, Finish::ToolCalls, _)) if steps < most_steps => steps += 1,
                Some((_, Finish::Stop, _)) if turns.len() + 1 < count => {
                    turns.push(latest.clone());
                    steps = 1;
                }
                _ => break,
            }
            latest = self.next_step(
                condition,
                repeat,
                (turns.len() as u8 + 1, last_turn),
                Some(&latest),
            );
        }
        // What holds a turn up holds up those after it too.
        turns.resize(count, latest);
        turns
    }

    fn next_step(
        &mut self,
        condition: Condition,
        repeat: u32,
        (turn, last_turn): (u8, u8),
        before: Option<&Turn<'a>>,
    ) -> Turn<'a> {
        let slot = Slot::reply(
            self.item,
            self.manifest.reasoning_for(self.item),
            condition,
            repeat,
        );
        let task = |earlier| Task::Reply {
            condition,
            repeat,
            turn,
            last_turn,
            earlier,
        };
        let Some(before) = before else {
            return Turn::of_one(self.call(slot, task(Box::default())));
        };
        let earlier: Box<[CallId]> = before
            .earlier
            .iter()
            .copied()
            .chain(before.step.final_id())
            .collect();
        let mut step = self.call(slot.after(&before.path), task(earlier.clone()));
        step.redrawn |= before.step.redrawn;
        let path = longer_path(&before.path, &Turn::of_one(step).path);
        Turn {
            step,
            earlier,
            path: path.into(),
        }
    }
}

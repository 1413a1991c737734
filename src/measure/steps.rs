//! What every measure plans with: calls set against the ledger, and the subject's replies.

use super::{Call, Plan, Task, Unscored};
use crate::domain::item::{Condition, ItemHead};
use crate::domain::ledger::{CallId, Entry, Ledger, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Finish;
use crate::domain::slot::Slot;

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

    pub fn is_final(self) -> bool {
        self.entry.is_some_and(|entry| entry.outcome.is_final())
    }

    pub fn final_id(self) -> Option<CallId> {
        self.entry.filter(|_| self.is_final()).map(|entry| entry.id)
    }

    pub fn usable_reply(self) -> Option<(CallId, &'a str)> {
        match self.entry? {
            Entry {
                id,
                outcome:
                    Outcome::Reply {
                        finish: Finish::Stop,
                        digest,
                        ..
                    },
                ..
            } => Some((*id, digest)),
            _ => None,
        }
    }
}

pub struct Planner<'a> {
    pub manifest: &'a Manifest,
    pub panel: &'a Panel,
    pub item: &'a ItemHead,
    pub ledger: &'a Ledger,
    pub plan: Plan,
}

impl<'a> Planner<'a> {
    pub fn call(&mut self, slot: Slot, task: Task) -> Step<'a> {
        let redrawn = matches!(task, Task::Reply { .. }) && self.ledger.is_redrawn(&slot);
        let step = Step {
            entry: self.ledger.effective_attempt(&slot),
            redrawn,
        };
        self.plan.calls.push(Call {
            slot,
            task,
            done: step.is_final(),
        });
        step
    }

    pub fn reply(&mut self, condition: Condition, repeat: u32) -> Step<'a> {
        let slot = Slot::reply(self.item, self.manifest.reasoning, condition, repeat);
        self.call(slot, Task::Reply { condition, repeat })
    }
}

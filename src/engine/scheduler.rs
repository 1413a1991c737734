//! Which call to start next, and what to queue when one ends.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use anyhow::Result;

use super::account::Account;
use super::backend::Ended;
use super::budget::Reserved;
use super::watchdog::Watchdog;
use super::{Backend, Budget, ModelsByRole, Progress, Run, StopReason};
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{Ledger, Outcome};
use crate::domain::slot::Slot;
use crate::measure::{Call, Prepared, Role, Settled};
use crate::model::Remote;

/// Until a judge has answered, the subject gets only a few calls, since the judge's key may be wrong.
const TRIAL_AT_ONCE: usize = 4;
const TRIAL_CALLS: usize = 6;
const SHORTEST_PATIENCE: Duration = Duration::from_millis(400);
/// Tries at a verdict that cannot be read, in one command.
const UNREADABLE_TRIES: u8 = 3;
/// Verdicts that may wait for a judge that takes few at a time.
const SHORTEST_BACKLOG: usize = 32;

/// Planning takes time in line with an item's calls, so a large item is planned again only after several have ended.
const PLANNED_CALLS_FOR_EACH_ENDED: usize = 32;

/// The queue and the item that a call belongs to.
#[derive(Clone, Copy)]
pub struct CallPlace {
    queue: usize,
    item: usize,
    reserved: Reserved,
}

/// One role's waiting calls, each with its item's index.
struct Queue<'a> {
    account: Account<'a>,
    calls: VecDeque<(usize, Call)>,
}

/// An item with calls that are queued or in flight.
struct OpenItem {
    item: Item,
    ledger: Ledger,
    attempts: HashMap<Slot, Attempts>,
    outstanding: usize,
    settled: Settled,
    /// The calls that its last plan had, and those that have ended since.
    planned: usize,
    ended_since_plan: usize,
}

/// What this command has done about one slot.
#[derive(Default)]
struct Attempts {
    count: u8,
    may_retry: bool,
}

pub struct Scheduler<'a> {
    run: &'a Run,
    progress: &'a Progress,
    heads: &'a [ItemHead],
    wants: fn(&Call) -> bool,
    queues: Vec<Queue<'a>>,
    watchdog: Watchdog<'a>,
    open: BTreeMap<usize, OpenItem>,
    next_item: usize,
    pub stop_reason: Option<StopReason>,
}

impl Queue<'_> {
    fn is_subject(&self) -> bool {
        self.account.role == Role::Subject
    }

    /// The subject is not let run far ahead of the judges.
    fn is_full(&self) -> bool {
        let backend = self.account.backend;
        match backend.remote() {
            _ if self.is_subject() => !self.calls.is_empty(),
            Some(_) => self.calls.len() >= backend.max_in_flight(),
            None => self.calls.len() >= backend.max_in_flight().max(SHORTEST_BACKLOG),
        }
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(
        run: &'a Run,
        models: &'a ModelsByRole,
        budget: &'a Budget,
        progress: &'a Progress,
        heads: &'a [ItemHead],
        wants: fn(&Call) -> bool,
    ) -> Self {
        let queue = |(role, backend): &'a (Role, Backend)| Queue {
            account: Account::new(*role, run.spec(*role), backend, budget, progress),
            calls: VecDeque::new(),
        };
        let mut queues: Vec<Queue> = models.0.iter().map(queue).collect();
        // Judging goes first, so that money spent on replies turns into scores.
        queues.sort_by_key(Queue::is_subject);
        let watchdog = Watchdog::new(run);
        Self {
            run,
            progress,
            heads,
            wants,
            queues,
            watchdog,
            open: BTreeMap::new(),
            next_item: 0,
            stop_reason: None,
        }
    }

    pub fn has_work(&self) -> bool {
        self.queues.iter().any(|queue| !queue.calls.is_empty())
    }

    pub fn awaits_first_check(&self) -> bool {
        !self.watchdog.has_looked()
    }

    pub fn give_up_calls_in_flight(&self) {
        self.queues
            .iter()
            .for_each(|queue| queue.account.give_up_calls_in_flight());
    }

    /// Starts the next call, if any may start now.
    pub fn next_call(&mut self) -> Result<Option<(CallPlace, &'a Backend, Prepared<'a>)>> {
        while self.watchdog.allows_another_call() {
            for index in 0..self.queues.len() {
                if let Some((item, call, reserved)) = self.start_from(index)? {
                    self.watchdog.call_started();
                    let prepared =
                        self.run
                            .prepare(&self.heads[item], &self.open[&item].item, &call)?;
                    return Ok(Some((
                        CallPlace {
                            queue: index,
                            item,
                            reserved,
                        },
                        self.queues[index].account.backend,
                        prepared,
                    )));
                }
            }
            if self.next_item == self.heads.len() || self.queues.iter().any(Queue::is_full) {
                break;
            }
            self.open_next_item()?;
        }
        Ok(None)
    }

    fn start_from(&mut self, index: usize) -> Result<Option<(usize, Call, Reserved)>> {
        let queue = &self.queues[index];
        if queue.calls.is_empty() || !queue.account.has_room() || self.waits_for_a_judge(queue) {
            return Ok(None);
        }
        // Money is kept for the verdicts that are queued, and for those that the replies in flight will need.
        let queued: usize = self
            .queues
            .iter()
            .filter(|other| !other.is_subject())
            .map(|other| other.calls.len())
            .sum();
        let owed = if queue.is_subject() {
            queued + queue.account.in_flight + 1
        } else {
            0
        };
        let queue = &mut self.queues[index];
        let (item, call) = &queue.calls[0];
        let prompt_tokens = || {
            Ok(self
                .run
                .prepare(&self.heads[*item], &self.open[item].item, call)?
                .request
                .estimated_tokens())
        };
        let Some(reserved) = queue.account.start(prompt_tokens, owed)? else {
            return Ok(None);
        };
        Ok(queue
            .calls
            .pop_front()
            .map(|(item, call)| (item, call, reserved)))
    }

    /// The judges that may yet turn out not to work. A wrong key is refused at once, so where replies are slow, a
    /// judge that is taking its time has accepted the call.
    fn untried_judges(&self) -> impl Iterator<Item = &Account<'a>> {
        let accounts = || self.queues.iter().map(|queue| &queue.account);
        let subject = accounts()
            .find(|account| account.role == Role::Subject)
            .and_then(|subject| subject.backend.remote());
        let patience = subject
            .map(|subject| subject.pacer.slowest() / 4)
            .filter(|patience| *patience >= SHORTEST_PATIENCE);
        accounts().filter(move |judge| {
            let at_work = judge.backend.remote().and_then(Remote::at_work_for);
            matches!(judge.role, Role::Judge(_))
                && !judge.has_answered
                && at_work
                    .zip(patience)
                    .is_none_or(|(at_work, patience)| at_work < patience)
        })
    }

    /// Whether time alone may let more calls start.
    pub fn has_a_judge_on_trial(&self) -> bool {
        self.untried_judges().any(|judge| judge.in_flight > 0)
    }

    fn waits_for_a_judge(&self, queue: &Queue) -> bool {
        let subject = &queue.account;
        if !queue.is_subject()
            || subject.backend.is_embedded()
            || self.untried_judges().next().is_none()
        {
            return false;
        }
        subject.in_flight >= TRIAL_AT_ONCE
            || (subject.started >= TRIAL_CALLS && self.has_a_judge_on_trial())
    }

    fn open_next_item(&mut self) -> Result<()> {
        let (index, head) = (self.next_item, &self.heads[self.next_item]);
        self.next_item += 1;
        let (item, ledger) = (self.run.item(head)?, self.run.store.ledger(&head.key)?);
        let plan = self.run.plan(head, &ledger);
        for call in &plan.calls {
            let queue = self
                .queues
                .iter_mut()
                .find(|queue| queue.account.role == call.role());
            if let Some((queue, entry)) = queue.zip(ledger.effective_attempt(&call.slot)) {
                queue.account.recall(entry);
            }
        }
        self.watchdog.add_item(index, &item);
        let settled = Settled::of(&plan.observations);
        self.open.insert(
            index,
            OpenItem {
                item,
                ledger,
                attempts: HashMap::new(),
                outstanding: 0,
                settled,
                planned: 0,
                ended_since_plan: 0,
            },
        );
        self.queue_wanted(index);
        Ok(())
    }

    /// Queues the calls that an open item now wants, and closes it if there are none.
    fn queue_wanted(&mut self, index: usize) {
        let Some(open) = self.open.get_mut(&index) else {
            return;
        };
        let plan = self.run.plan(&self.heads[index], &open.ledger);
        let settled = Settled::of(&plan.observations);
        (open.planned, open.ended_since_plan) = (plan.calls.len(), 0);
        let before = std::mem::replace(&mut open.settled, settled);
        let mut progress = self.progress.borrow_mut();
        progress.done = (progress.done + settled.all).saturating_sub(before.all);
        progress.unscored = (progress.unscored + settled.unscored).saturating_sub(before.unscored);

        let mut is_held_back = false;
        for call in plan
            .calls
            .iter()
            .filter(|call| !call.done && (self.wants)(call))
        {
            let Some(queue) = self
                .queues
                .iter_mut()
                .find(|queue| queue.account.role == call.role())
            else {
                continue;
            };
            if self.watchdog.holds_back(index, call) {
                is_held_back = true;
            } else if open
                .attempts
                .get(&call.slot)
                .is_none_or(|attempts| attempts.may_retry)
            {
                let attempts = open.attempts.entry(call.slot.clone()).or_default();
                *attempts = Attempts {
                    count: attempts.count + 1,
                    may_retry: false,
                };
                open.outstanding += 1;
                queue.calls.push_back((index, call.clone()));
            }
        }
        if open.outstanding == 0 && !is_held_back {
            self.watchdog
                .observe(index, &self.heads[index], &plan, &open.ledger);
            self.open.remove(&index);
        }
    }

    /// Stores a call that has ended, and queues what follows from it.
    pub fn record(&mut self, place: CallPlace, ended: Option<Ended>) -> Result<()> {
        let Some(open) = self.open.get_mut(&place.item) else {
            return Ok(());
        };
        let earlier = ended
            .as_ref()
            .map_or(&[][..], |ended| open.ledger.tries(&ended.record.slot));
        let failed_before = earlier.iter().any(|entry| entry.outcome.is_failure());
        let booked = self.queues[place.queue].account.end(
            &self.run.store,
            place.reserved,
            ended.as_ref(),
            failed_before,
        )?;
        self.stop_reason = self.stop_reason.take().or(booked.stop_reason);
        self.watchdog.call_ended();
        let Some(Ended { record, .. }) = ended else {
            return Ok(());
        };
        if let Some(attempts) = open.attempts.get_mut(&record.slot) {
            attempts.may_retry =
                record.outcome == Outcome::Unreadable && attempts.count < UNREADABLE_TRIES;
        }
        if let Some(entry) = booked.entry {
            open.ledger.add(record.slot, entry);
        }
        open.outstanding -= 1;
        open.ended_since_plan += 1;
        if open.ended_since_plan
            >= open
                .outstanding
                .min(open.planned / PLANNED_CALLS_FOR_EACH_ENDED)
        {
            self.queue_wanted(place.item);
        }
        // The last few calls of a run may just be slow ones, and they are left unscored.
        let account = &self.queues[place.queue].account;
        if self.has_work() || self.next_item < self.heads.len() || account.in_flight >= TRIAL_CALLS
        {
            self.stop_reason = self.stop_reason.take().or_else(|| account.hang());
        }
        if self.watchdog.is_due() {
            self.check_health();
        }
        Ok(())
    }

    pub fn check_health(&mut self) {
        for (&index, open) in &self.open {
            let head = &self.heads[index];
            self.watchdog.observe(
                index,
                head,
                &self.run.plan(head, &open.ledger),
                &open.ledger,
            );
        }
        let is_first = self.awaits_first_check();
        let broken = self.watchdog.look(self.progress);
        if is_first {
            for index in Vec::from_iter(self.open.keys().copied()) {
                self.queue_wanted(index);
            }
        }
        // A run that has nothing left to ask is not stopped; its summary has the finding.
        if self.stop_reason.is_none() && (self.has_work() || self.next_item < self.heads.len()) {
            self.stop_reason = broken;
        }
    }
}

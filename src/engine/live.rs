//! Making calls now. Items are opened as the models have room, so memory does not grow with the run,
//! and each result is committed before anything else is started.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::lanes::Lane;
use super::prepared::Prepared;
use super::watchdog::Watchdog;
use super::{Cast, Halt, Job, Performer, Progress, Shared, UNREADABLE_TRIES, probe};
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{Ledger, Outcome, Record};
use crate::domain::plan::{Call, PENDING, Plan, Role};
use crate::model::{Fault, Stop};

/// Until a judge has answered, the subject gets only a few calls: its key may be wrong.
const TRIAL_AT_ONCE: usize = 4;
const TRIAL_CALLS: usize = 6;
/// Calls in flight are paid for, so a stop waits for them: three times the slowest reply and at least
/// this long, or until their deadline if no reply has yet shown how long they take.
const SHORTEST_GRACE: Duration = Duration::from_secs(8);

/// Makes every call that the run lacks and `cast` can make.
pub async fn run(job: &mut Job, cast: &Cast, shared: &Shared, progress: &Progress) -> Result<Option<Halt>> {
    if let Some(halt) = probe::settle_reasoning(job, cast, shared, progress).await? {
        return Ok(Some(halt));
    }
    let heads = job.heads_in_turn()?;
    drive(job, cast, shared, progress, &heads, |_| true).await
}

pub(super) async fn drive(
    job: &Job,
    cast: &Cast,
    shared: &Shared,
    progress: &Progress,
    heads: &[ItemHead],
    wants: fn(&Call) -> bool,
) -> Result<Option<Halt>> {
    let stop = Stop::default();
    let mut lanes: Vec<Lane> = cast.0.iter().map(|(role, performer)| Lane::new(*role, performer)).collect();
    // Judging goes first, so that money spent on replies turns into scores.
    lanes.sort_by_key(|lane| lane.role == Role::Subject);
    let watchdog = Watchdog::new(job);
    let mut driver =
        Driver { job, shared, progress, heads, wants, lanes, watchdog, open: BTreeMap::new(), next: 0, halt: None };
    let mut flights = FuturesUnordered::new();
    let mut grace = std::pin::pin!(async {
        tokio::select! { () = shared.interrupt.raised() => stop.raise(), () = stop.raised() => {} }
        let patience = cast.0.iter().filter_map(|(_, performer)| Some(performer.remote()?.pacer.patience())).max();
        tokio::time::sleep(SHORTEST_GRACE.max(patience.unwrap_or_default())).await;
    });
    loop {
        while let Some((ticket, prepared)) =
            if stop.is_raised() || shared.interrupt.is_raised() { None } else { driver.next_call()? }
        {
            flights.push(
                perform(job, driver.lanes[ticket.lane].performer, prepared, &stop).map(move |result| (ticket, result)),
            );
        }
        driver.show_waiting();
        if flights.is_empty() && !driver.watchdog.has_looked() && driver.halt.is_none() && !stop.is_raised() {
            // All that may come before the first look is done.
            driver.check_health();
            if driver.halt.is_some() {
                stop.raise();
            }
            continue;
        }
        if flights.is_empty() {
            if stop.is_raised() || shared.interrupt.is_raised() || !driver.has_work() || !shared.budget.may_loosen() {
                break;
            }
            // Another run of this command holds the last of the budget.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        }
        let first = tokio::select! { biased; () = &mut grace => break, first = flights.next() => first };
        let landed: Vec<_> =
            first.into_iter().chain(std::iter::from_fn(|| flights.next().now_or_never().flatten())).collect();
        job.store.transaction(|| landed.into_iter().try_for_each(|(ticket, result)| driver.land(ticket, result?)))?;
        if driver.watchdog.is_due() {
            driver.check_health();
        }
        if driver.halt.is_some() {
            stop.raise();
        }
    }
    for lane in &driver.lanes {
        (0..lane.under_way).for_each(|_| shared.budget.settle(&job.actor(lane.role).label, None));
    }
    Ok(match driver.halt.take() {
        _ if shared.interrupt.is_raised() => Some(Halt::Interrupted),
        None if driver.has_work() => Some(shared.budget.halt()),
        halt => halt,
    })
}

async fn perform(
    job: &Job,
    performer: &Performer,
    prepared: Prepared<'_>,
    stop: &Stop,
) -> Result<Option<(Record, Option<Fault>)>> {
    match performer {
        Performer::Model(model) => {
            // A lost try is saved at once, since the process may end before the next try does.
            let mut saved = Ok(None);
            let save_lost = |lost| {
                if saved.is_ok() {
                    saved = job.store.save(&prepared.record(lost));
                }
            };
            let exchange = model.complete(&prepared.request, stop, save_lost).await;
            saved?;
            Ok(exchange.map(|exchange| {
                let fault = exchange.result.as_ref().err().cloned();
                (prepared.record(exchange), fault)
            }))
        }
        #[cfg(feature = "embedded")]
        Performer::Screen(screen) => Ok(Some((prepared.screen(screen).await, None))),
    }
}

#[derive(Clone, Copy)]
struct Ticket {
    lane: usize,
    item: usize,
}

/// An item with calls queued or under way.
struct OpenItem {
    item: Item,
    ledger: Ledger,
    /// How often each slot has been queued, and whether it is to be left alone for now.
    tries: HashMap<String, (u8, bool)>,
    outstanding: usize,
    pairs_done: u64,
}

struct Driver<'a> {
    job: &'a Job,
    shared: &'a Shared,
    progress: &'a Progress,
    heads: &'a [ItemHead],
    wants: fn(&Call) -> bool,
    lanes: Vec<Lane<'a>>,
    watchdog: Watchdog<'a>,
    open: BTreeMap<usize, OpenItem>,
    next: usize,
    halt: Option<Halt>,
}

fn pairs_done(plan: &Plan) -> u64 {
    plan.pairs.iter().filter(|pair| pair.unscored != Some(PENDING)).count() as u64
}

impl<'a> Driver<'a> {
    fn has_work(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.queue.is_empty())
    }

    fn next_call(&mut self) -> Result<Option<(Ticket, Prepared<'a>)>> {
        if !self.watchdog.allows_another_call() {
            return Ok(None);
        }
        loop {
            let mut ready = (0..self.lanes.len())
                .filter(|&index| !self.lanes[index].queue.is_empty() && self.may_start(&self.lanes[index]));
            if let Some(index) = ready.find(|&index| self.reserve(&self.lanes[index])) {
                let lane = &mut self.lanes[index];
                let Some((item, call)) = lane.queue.pop_front() else { continue };
                lane.under_way += 1;
                lane.started += 1;
                self.watchdog.call_started();
                return Ok(Some((
                    Ticket { lane: index, item },
                    self.job.prepare(&self.heads[item], &self.open[&item].item, &call)?,
                )));
            }
            // The subject is not let run far ahead of the judges.
            let backlog = |lane: &Lane| {
                if lane.role == Role::Subject {
                    1
                } else {
                    lane.performer.remote().map_or(32, |remote| remote.pacer.appetite())
                }
            };
            if self.next == self.heads.len() || self.lanes.iter().any(|lane| lane.queue.len() >= backlog(lane)) {
                return Ok(None);
            }
            self.open_next()?;
        }
    }

    fn reserve(&self, lane: &Lane) -> bool {
        let queued_verdicts =
            self.lanes.iter().filter(|judge| judge.role != Role::Subject).map(|judge| judge.queue.len());
        let owed = if lane.role == Role::Subject { queued_verdicts.sum::<usize>() + lane.under_way + 1 } else { 0 };
        self.shared.budget.reserve(&self.job.actor(lane.role).label, owed)
    }

    fn may_start(&self, lane: &Lane) -> bool {
        let mut untried =
            self.lanes.iter().filter(|judge| matches!(judge.role, Role::Judge(_)) && !judge.has_answered).peekable();
        if lane.role != Role::Subject || lane.performer.remote().is_none() || untried.peek().is_none() {
            return lane.has_room();
        }
        lane.has_room()
            && lane.under_way < TRIAL_AT_ONCE
            && (lane.started < TRIAL_CALLS || untried.all(|judge| judge.under_way == 0))
    }

    fn open_next(&mut self) -> Result<()> {
        let (index, head) = (self.next, &self.heads[self.next]);
        self.next += 1;
        let ledger = self.job.store.ledger(&head.key)?;
        let plan = self.job.plan(head, &ledger);
        for (role, entry) in plan.calls.iter().filter_map(|call| Some((call.role(), ledger.standing(&call.slot)?))) {
            let actor = self.job.actor(role);
            self.lanes
                .iter_mut()
                .filter(|lane| lane.role == role)
                .for_each(|lane| lane.has_been_useful |= entry.outcome.is_usable());
            if let Some(cost) = entry.tokens.and_then(|tokens| tokens.cost(actor.price.as_ref())) {
                self.shared.budget.recall(&actor.label, cost);
            }
        }
        let item = self.job.store.item(&head.key)?;
        self.watchdog.add_item(index, &item);
        if plan.calls.iter().all(|call| call.done) {
            self.watchdog.observe(index, head, &plan, &ledger);
        } else {
            let open = OpenItem { item, ledger, tries: HashMap::new(), outstanding: 0, pairs_done: pairs_done(&plan) };
            self.open.insert(index, open);
            self.queue_wanted(index);
        }
        Ok(())
    }

    fn queue_wanted(&mut self, index: usize) {
        let Some(open) = self.open.get_mut(&index) else { return };
        let plan = self.job.plan(&self.heads[index], &open.ledger);
        let mut progress = self.progress.borrow_mut();
        progress.done = (progress.done + pairs_done(&plan)).saturating_sub(open.pairs_done);
        open.pairs_done = pairs_done(&plan);
        let mut is_held_back = false;
        for call in plan.calls.iter().filter(|call| !call.done && (self.wants)(call)) {
            let Some(lane) = self.lanes.iter_mut().find(|lane| lane.role == call.role()) else { continue };
            if self.watchdog.holds_back(index, call) {
                is_held_back = true;
                continue;
            }
            let (tries, taken) = open.tries.entry(call.slot.clone()).or_default();
            if !std::mem::replace(taken, true) {
                *tries += 1;
                open.outstanding += 1;
                lane.queue.push_back((index, call.clone()));
            }
        }
        if open.outstanding == 0 && !is_held_back {
            self.watchdog.observe(index, &self.heads[index], &plan, &open.ledger);
            self.open.remove(&index);
        }
    }

    fn check_health(&mut self) {
        for (&index, open) in &self.open {
            let head = &self.heads[index];
            self.watchdog.observe(index, head, &self.job.plan(head, &open.ledger), &open.ledger);
        }
        let is_first_look = !self.watchdog.has_looked();
        let broken = self.watchdog.look(self.progress);
        if is_first_look {
            for index in Vec::from_iter(self.open.keys().copied()) {
                self.queue_wanted(index);
            }
        }
        // A run that has nothing left to ask is not stopped; its summary has the finding.
        if self.halt.is_none() && (self.has_work() || self.next < self.heads.len()) {
            self.halt = broken;
        }
    }

    fn land(&mut self, ticket: Ticket, result: Option<(Record, Option<Fault>)>) -> Result<()> {
        let lane = &mut self.lanes[ticket.lane];
        let actor = self.job.actor(lane.role);
        let tokens = result.as_ref().and_then(|(record, _)| record.tokens);
        lane.under_way -= 1;
        self.watchdog.call_ended();
        self.shared.budget.settle(&actor.label, tokens.map(|tokens| tokens.cost(actor.price.as_ref())));
        let (Some((record, fault)), Some(open)) = (result, self.open.get_mut(&ticket.item)) else { return Ok(()) };
        let failed_before = open.ledger.tries(&record.slot).iter().any(|entry| entry.outcome.is_failure());
        if let Some(entry) = self.job.store.save(&record)? {
            open.ledger.add(record.slot.clone(), entry);
        }
        if let Some(tokens) = tokens {
            let progress = &mut *self.progress.borrow_mut();
            if lane.role == Role::Subject { &mut progress.subject } else { &mut progress.judge }
                .add(&tokens, actor.price.as_ref());
        }
        if let Some(reason) = lane.observe(ticket.item, &record.outcome, fault.as_ref(), failed_before) {
            let role = if lane.role == Role::Subject { "model" } else { "judge" };
            self.halt.get_or_insert(Halt::Because(format!("{role} {}: {reason}", actor.label)));
        }
        if let Some((tries, taken)) = open.tries.get_mut(&record.slot) {
            *taken = !(record.outcome == Outcome::Unreadable && *tries < UNREADABLE_TRIES);
        }
        open.outstanding -= 1;
        self.queue_wanted(ticket.item);
        Ok(())
    }

    fn show_waiting(&self) {
        let under_way = |subject: bool| {
            self.lanes.iter().filter(|lane| (lane.role == Role::Subject) == subject).map(|lane| lane.under_way).sum()
        };
        let mut progress = self.progress.borrow_mut();
        (progress.subject_calls, progress.judge_calls) = (under_way(true), under_way(false));
    }
}

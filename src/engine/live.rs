//! Making calls now. Items are opened as the models have room, so memory does not grow with the run,
//! and each result is committed before anything else is started.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::queue::RoleQueue;
use super::watchdog::Watchdog;
use super::{Backend, ModelsByRole, Progress, Run, RunContext, StopReason, UNREADABLE_TRIES, probe};
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{Ledger, Outcome, Record};
use crate::domain::slot::Slot;
use crate::measure::{Call, Plan, Prepared, Role};
use crate::model::{CancelToken, Fault};

/// Until a judge has answered, the subject gets only a few calls: its key may be wrong.
const TRIAL_AT_ONCE: usize = 4;
const TRIAL_CALLS: usize = 6;
/// Calls in flight are paid for, so a stop waits for them: three times the slowest reply and at least
/// this long, or until their deadline if no reply has yet shown how long they take.
const SHORTEST_DRAIN: Duration = Duration::from_secs(8);

/// Makes every call that the run lacks and `cast` can make.
pub async fn run(
    run: &mut Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
) -> Result<Option<StopReason>> {
    if let Some(stop_reason) = probe::settle_reasoning(run, models, context, progress).await? {
        return Ok(Some(stop_reason));
    }
    let heads = run.heads_in_turn()?;
    drive(run, models, context, progress, &heads, |_| true).await
}

pub(super) async fn drive(
    run: &Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
    heads: &[ItemHead],
    wants: fn(&Call) -> bool,
) -> Result<Option<StopReason>> {
    let stop = CancelToken::default();
    let mut queues: Vec<RoleQueue> = models.0.iter().map(|(role, backend)| RoleQueue::new(*role, backend)).collect();
    // Judging goes first, so that money spent on replies turns into scores.
    queues.sort_by_key(|queue| queue.role == Role::Subject);
    let watchdog = Watchdog::new(run);
    let mut driver = Driver {
        run,
        context,
        progress,
        heads,
        wants,
        queues,
        watchdog,
        open: BTreeMap::new(),
        next: 0,
        stop_reason: None,
    };
    let mut in_flight = FuturesUnordered::new();
    let mut drain = std::pin::pin!(async {
        tokio::select! { () = context.interrupt.cancelled() => stop.cancel(), () = stop.cancelled() => {} }
        let drain_timeout =
            models.0.iter().filter_map(|(_, backend)| Some(backend.remote()?.pacer.drain_timeout())).max();
        tokio::time::sleep(SHORTEST_DRAIN.max(drain_timeout.unwrap_or_default())).await;
    });
    loop {
        while let Some((place, prepared)) =
            if stop.is_cancelled() || context.interrupt.is_cancelled() { None } else { driver.next_call()? }
        {
            in_flight.push(
                perform(run, driver.queues[place.queue].backend, prepared, &stop).map(move |result| (place, result)),
            );
        }
        driver.show_waiting();
        if in_flight.is_empty() && !driver.watchdog.has_looked() && driver.stop_reason.is_none() && !stop.is_cancelled()
        {
            // All that may come before the first look is done.
            driver.check_health();
            if driver.stop_reason.is_some() {
                stop.cancel();
            }
            continue;
        }
        if in_flight.is_empty() {
            if stop.is_cancelled()
                || context.interrupt.is_cancelled()
                || !driver.has_work()
                || !context.budget.may_loosen()
            {
                break;
            }
            // Another run of this command holds the last of the budget.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        }
        let first = tokio::select! { biased; () = &mut drain => break, first = in_flight.next() => first };
        let ended: Vec<_> =
            first.into_iter().chain(std::iter::from_fn(|| in_flight.next().now_or_never().flatten())).collect();
        run.store.transaction(|| ended.into_iter().try_for_each(|(place, result)| driver.record(place, result?)))?;
        if driver.watchdog.is_due() {
            driver.check_health();
        }
        if driver.stop_reason.is_some() {
            stop.cancel();
        }
    }
    for queue in &driver.queues {
        (0..queue.in_flight).for_each(|_| context.budget.settle(&run.spec(queue.role).label, None));
    }
    Ok(match driver.stop_reason.take() {
        _ if context.interrupt.is_cancelled() => Some(StopReason::Interrupted),
        None if driver.has_work() => Some(context.budget.stop_reason()),
        stop_reason => stop_reason,
    })
}

async fn perform(
    run: &Run,
    backend: &Backend,
    prepared: Prepared<'_>,
    stop: &CancelToken,
) -> Result<Option<(Record, Option<Fault>)>> {
    match backend {
        Backend::Model(model) => {
            // A lost try is saved at once, since the process may end before the next try does.
            let mut saved = Ok(None);
            let save_lost = |lost| {
                if saved.is_ok() {
                    saved = run.store.save(&prepared.record(lost));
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
        Backend::Screen(screen) => Ok(Some((prepared.screen(screen).await, None))),
    }
}

#[derive(Clone, Copy)]
struct CallPlace {
    queue: usize,
    item: usize,
}

/// An item with calls queued or under way.
struct OpenItem {
    item: Item,
    ledger: Ledger,
    /// How often each slot has been queued, and whether it is to be left alone for now.
    tries: HashMap<Slot, (u8, bool)>,
    outstanding: usize,
    scores_settled: u64,
}

struct Driver<'a> {
    run: &'a Run,
    context: &'a RunContext,
    progress: &'a Progress,
    heads: &'a [ItemHead],
    wants: fn(&Call) -> bool,
    queues: Vec<RoleQueue<'a>>,
    watchdog: Watchdog<'a>,
    open: BTreeMap<usize, OpenItem>,
    next: usize,
    stop_reason: Option<StopReason>,
}

fn scores_settled(plan: &Plan) -> u64 {
    plan.scores_planned_and_settled().1
}

impl<'a> Driver<'a> {
    fn has_work(&self) -> bool {
        self.queues.iter().any(|queue| !queue.calls.is_empty())
    }

    fn next_call(&mut self) -> Result<Option<(CallPlace, Prepared<'a>)>> {
        if !self.watchdog.allows_another_call() {
            return Ok(None);
        }
        loop {
            let mut ready = (0..self.queues.len())
                .filter(|&index| !self.queues[index].calls.is_empty() && self.may_start(&self.queues[index]));
            if let Some(index) = ready.find(|&index| self.reserve(&self.queues[index])) {
                let queue = &mut self.queues[index];
                let Some((item, call)) = queue.calls.pop_front() else { continue };
                queue.in_flight += 1;
                queue.started += 1;
                self.watchdog.call_started();
                return Ok(Some((
                    CallPlace { queue: index, item },
                    self.run.prepare(&self.heads[item], &self.open[&item].item, &call)?,
                )));
            }
            // The subject is not let run far ahead of the judges.
            let backlog = |queue: &RoleQueue| {
                if queue.role == Role::Subject {
                    1
                } else {
                    queue.backend.remote().map_or(32, |remote| remote.pacer.max_in_flight())
                }
            };
            if self.next == self.heads.len() || self.queues.iter().any(|queue| queue.calls.len() >= backlog(queue)) {
                return Ok(None);
            }
            self.open_next()?;
        }
    }

    fn reserve(&self, queue: &RoleQueue) -> bool {
        let queued_verdicts =
            self.queues.iter().filter(|judge| judge.role != Role::Subject).map(|judge| judge.calls.len());
        let owed = if queue.role == Role::Subject { queued_verdicts.sum::<usize>() + queue.in_flight + 1 } else { 0 };
        self.context.budget.reserve(&self.run.spec(queue.role).label, owed)
    }

    fn may_start(&self, queue: &RoleQueue) -> bool {
        let mut untried =
            self.queues.iter().filter(|judge| matches!(judge.role, Role::Judge(_)) && !judge.has_answered).peekable();
        if queue.role != Role::Subject || queue.backend.remote().is_none() || untried.peek().is_none() {
            return queue.has_room();
        }
        queue.has_room()
            && queue.in_flight < TRIAL_AT_ONCE
            && (queue.started < TRIAL_CALLS || untried.all(|judge| judge.in_flight == 0))
    }

    fn open_next(&mut self) -> Result<()> {
        let (index, head) = (self.next, &self.heads[self.next]);
        self.next += 1;
        let ledger = self.run.store.ledger(&head.key)?;
        let plan = self.run.plan(head, &ledger);
        for (role, entry) in
            plan.calls.iter().filter_map(|call| Some((call.role(), ledger.effective_attempt(&call.slot)?)))
        {
            let spec = self.run.spec(role);
            self.queues
                .iter_mut()
                .filter(|queue| queue.role == role)
                .for_each(|queue| queue.has_been_useful |= entry.outcome.is_usable());
            if let Some(cost) = entry.tokens.and_then(|tokens| tokens.cost(spec.price.as_ref())) {
                self.context.budget.recall(&spec.label, cost);
            }
        }
        let item = self.run.store.item(&head.key)?;
        self.watchdog.add_item(index, &item);
        if plan.calls.iter().all(|call| call.done) {
            self.watchdog.observe(index, head, &plan, &ledger);
        } else {
            let open =
                OpenItem { item, ledger, tries: HashMap::new(), outstanding: 0, scores_settled: scores_settled(&plan) };
            self.open.insert(index, open);
            self.queue_wanted(index);
        }
        Ok(())
    }

    fn queue_wanted(&mut self, index: usize) {
        let Some(open) = self.open.get_mut(&index) else { return };
        let plan = self.run.plan(&self.heads[index], &open.ledger);
        let mut progress = self.progress.borrow_mut();
        progress.done = (progress.done + scores_settled(&plan)).saturating_sub(open.scores_settled);
        open.scores_settled = scores_settled(&plan);
        let mut is_held_back = false;
        for call in plan.calls.iter().filter(|call| !call.done && (self.wants)(call)) {
            let Some(queue) = self.queues.iter_mut().find(|queue| queue.role == call.role()) else { continue };
            if self.watchdog.holds_back(index, call) {
                is_held_back = true;
                continue;
            }
            let (tries, taken) = open.tries.entry(call.slot.clone()).or_default();
            if !std::mem::replace(taken, true) {
                *tries += 1;
                open.outstanding += 1;
                queue.calls.push_back((index, call.clone()));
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
            self.watchdog.observe(index, head, &self.run.plan(head, &open.ledger), &open.ledger);
        }
        let is_first_look = !self.watchdog.has_looked();
        let broken = self.watchdog.look(self.progress);
        if is_first_look {
            for index in Vec::from_iter(self.open.keys().copied()) {
                self.queue_wanted(index);
            }
        }
        // A run that has nothing left to ask is not stopped; its summary has the finding.
        if self.stop_reason.is_none() && (self.has_work() || self.next < self.heads.len()) {
            self.stop_reason = broken;
        }
    }

    fn record(&mut self, place: CallPlace, result: Option<(Record, Option<Fault>)>) -> Result<()> {
        let queue = &mut self.queues[place.queue];
        let spec = self.run.spec(queue.role);
        let tokens = result.as_ref().and_then(|(record, _)| record.tokens);
        queue.in_flight -= 1;
        self.watchdog.call_ended();
        self.context.budget.settle(&spec.label, tokens.map(|tokens| tokens.cost(spec.price.as_ref())));
        let (Some((record, fault)), Some(open)) = (result, self.open.get_mut(&place.item)) else { return Ok(()) };
        let failed_before = open.ledger.tries(&record.slot).iter().any(|entry| entry.outcome.is_failure());
        if let Some(entry) = self.run.store.save(&record)? {
            open.ledger.add(record.slot.clone(), entry);
        }
        if let Some(tokens) = tokens {
            let progress = &mut *self.progress.borrow_mut();
            if queue.role == Role::Subject { &mut progress.subject } else { &mut progress.judge }
                .add(&tokens, spec.price.as_ref());
        }
        if let Some(reason) = queue.observe(place.item, &record.outcome, fault.as_ref(), failed_before) {
            let role = if queue.role == Role::Subject { "model" } else { "judge" };
            self.stop_reason.get_or_insert(StopReason::Because(format!("{role} {}: {reason}", spec.label)));
        }
        if let Some((tries, taken)) = open.tries.get_mut(&record.slot) {
            *taken = !(record.outcome == Outcome::Unreadable && *tries < UNREADABLE_TRIES);
        }
        open.outstanding -= 1;
        self.queue_wanted(place.item);
        Ok(())
    }

    fn show_waiting(&self) {
        let in_flight = |subject: bool| {
            self.queues
                .iter()
                .filter(|queue| (queue.role == Role::Subject) == subject)
                .map(|queue| queue.in_flight)
                .sum()
        };
        let mut progress = self.progress.borrow_mut();
        (progress.subject_calls, progress.judge_calls) = (in_flight(true), in_flight(false));
    }
}

//! Calls for the generator. Each is stored under its request, so running the pipeline again replays
//! what was paid for and goes on from there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::domain::ledger::{Outcome, Record};
use crate::domain::manifest::ModelSpec;
use crate::domain::reply::{Finish, Reply};
use crate::domain::slot::Slot;
use crate::domain::text::digest;
use crate::domain::usage::Tokens;
use crate::engine::{Progress, RunContext, StopReason};
use crate::model::json_reply::{object_with, structured_text};
use crate::model::{CancelToken, Model, Request};
use crate::store::Store;

const TRIES: u32 = 2;
const FAILURES_IN_A_ROW: u32 = 6;

#[derive(Clone)]
pub struct NamedBackend {
    pub spec: ModelSpec,
    pub model: Rc<Model>,
}

/// Why a step gave nothing.
#[derive(Debug)]
pub enum StepError {
    /// This draft is given up, for a reason that is counted.
    Rejected(&'static str),
    /// The whole command is stopping; the draft can be taken up again.
    Stopped,
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for StepError {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

pub struct CachedCaller<'a> {
    store: Store,
    /// Names what is searched, so that results are not reused once it changes.
    source: String,
    context: &'a RunContext,
    pub progress: &'a Progress,
    stop: CancelToken,
    stop_reason: RefCell<Option<StopReason>>,
    failures: Cell<u32>,
}

impl<'a> CachedCaller<'a> {
    pub fn new(store: Store, source: &str, context: &'a RunContext, progress: &'a Progress) -> Self {
        Self {
            store,
            source: source.into(),
            context,
            progress,
            stop: CancelToken::default(),
            stop_reason: RefCell::default(),
            failures: Cell::new(0),
        }
    }

    /// Runs `work`, and passes an interrupt on to the calls that it makes.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            result = &mut work => return result,
            () = self.context.interrupt.cancelled() => self.stop_reason(StopReason::Interrupted),
        };
        work.await
    }

    pub fn stop_reason(&self, why: StopReason) -> StepError {
        self.stop_reason.borrow_mut().get_or_insert(why);
        self.stop.cancel();
        StepError::Stopped
    }

    pub fn stop_reason_so_far(&self) -> Option<StopReason> {
        self.stop_reason.borrow().clone()
    }

    /// The object with the field `key` in the model's reply, as `read` makes it out.
    pub async fn ask<T>(
        &self,
        model: &NamedBackend,
        task: &str,
        request: &Request,
        key: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, StepError> {
        for attempt in 1..=TRIES {
            let slot =
                Slot::Named(format!("{key}/{}/{attempt}", digest(&[&model.spec.key, &request.system, &request.user])));
            let reply = match self.stored(task, &slot)? {
                Some((reply, tokens)) => {
                    if let Some(cost) = self.count(model, tokens).flatten() {
                        self.context.budget.carry_over(cost);
                        self.context.budget.recall(&model.spec.label, cost);
                    }
                    reply
                }
                None => self.call(model, task, &slot, request).await?,
            };
            match structured_text(reply) {
                Err(Finish::Refused | Finish::Blocked) => return Err(StepError::Rejected("refused")),
                Err(_) => {}
                Ok(text) => {
                    if let Some(found) = object_with(&text, key).as_ref().and_then(&read) {
                        return Ok(found);
                    }
                }
            }
        }
        Err(StepError::Rejected("unreadable"))
    }

    /// A search's results, which are found once and kept.
    pub async fn remember(
        &self,
        task: &str,
        query: &str,
        find: impl Future<Output = Result<String>>,
    ) -> Result<String, StepError> {
        let slot = &Slot::Named(format!("search/{}", digest(&[&self.source, query])));
        if let Some((reply, _)) = self.stored(task, slot)? {
            return Ok(reply.answer);
        }
        let found = self.stop.unless_cancelled(find).await.ok_or(StepError::Stopped)?;
        let answer = found.map_err(|error| self.stop_reason(StopReason::Because(format!("{error:#}"))))?;
        self.store.save(&Record::of_reply(task, slot, &Reply { answer: answer.clone(), ..Reply::default() }, ""))?;
        Ok(answer)
    }

    fn stored(&self, task: &str, slot: &Slot) -> Result<Option<(Reply, Option<Tokens>)>> {
        let ledger = self.store.ledger(task)?;
        let entry = ledger.effective_attempt(slot).filter(|entry| entry.outcome.is_final());
        entry.map(|entry| Ok((self.store.content(entry.id)?, entry.tokens))).transpose()
    }

    fn count(&self, model: &NamedBackend, tokens: Option<Tokens>) -> Option<Option<f64>> {
        let (tokens, price) = (tokens?, model.spec.price.as_ref());
        self.progress.borrow_mut().subject.add(&tokens, price);
        Some(tokens.cost(price))
    }

    async fn call(&self, model: &NamedBackend, task: &str, slot: &Slot, request: &Request) -> Result<Reply, StepError> {
        let (budget, name) = (&self.context.budget, &model.spec.label);
        while !budget.reserve(name, 0) {
            if !budget.may_loosen() {
                return Err(self.stop_reason(budget.stop_reason()));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.progress.borrow_mut().subject_calls += 1;
        let exchange = model.model.complete(request, &self.stop, drop).await;
        self.progress.borrow_mut().subject_calls -= 1;
        let tokens = exchange.as_ref().and_then(|exchange| Some(exchange.result.as_ref().ok()?.tokens));
        budget.settle(name, self.count(model, tokens));
        let exchange = exchange.ok_or(StepError::Stopped)?;
        let record = match &exchange.result {
            Ok(completion) => Record::of_reply(task, slot, &completion.reply, ""),
            Err(fault) => Record::of_problem(task, slot, Outcome::Failed, &fault.message),
        };
        self.store.save(&Record { tokens, request: exchange.request, raw: exchange.raw, ..record })?;
        self.failures.set(if exchange.result.is_ok() { 0 } else { self.failures.get() + 1 });
        match exchange.result {
            Ok(completion) => Ok(completion.reply),
            Err(fault) if fault.kind.ends_run() || self.failures.get() >= FAILURES_IN_A_ROW => {
                Err(self.stop_reason(StopReason::Because(format!("model {name}: {fault}"))))
            }
            Err(_) => Err(StepError::Rejected("call_failed")),
        }
    }
}

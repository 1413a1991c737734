//! Calls for the generator. Each is stored under its request, so running the pipeline again replays
//! what was paid for and goes on from there.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::Value;

use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{CallId, Entry, Record};
use crate::domain::manifest::{Manifest, ModelSpec};
use crate::domain::reply::{Finish, Reply};
use crate::domain::slot::Slot;
use crate::domain::text::digest;
use crate::engine::{Account, Backend, Progress, RunContext, StopReason};
use crate::measure::shift::Schemas;
use crate::measure::{Context, Plan, Prepared, Role};
use crate::model::json_reply::{object_with, structured_text};
use crate::model::{CancelToken, Request};
use crate::store::Store;

const TRIES: u32 = 2;

/// A model that writes or scores, with the engine's books for it.
pub struct Author<'a> {
    pub spec: &'a ModelSpec,
    account: RefCell<Account<'a>>,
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
    /// The calls that are in the usage.
    counted: RefCell<HashSet<CallId>>,
    schemas: Schemas,
}

impl<'a> CachedCaller<'a> {
    pub fn new(
        store: Store,
        source: &str,
        context: &'a RunContext,
        progress: &'a Progress,
    ) -> Self {
        Self {
            store,
            source: source.into(),
            context,
            progress,
            stop: CancelToken::default(),
            stop_reason: RefCell::default(),
            counted: RefCell::default(),
            schemas: Schemas::default(),
        }
    }

    pub fn author(&self, spec: &'a ModelSpec, backend: &'a Backend) -> Author<'a> {
        Author {
            spec,
            account: Account::new(
                Role::Subject,
                spec,
                backend,
                &self.context.budget,
                self.progress,
            )
            .into(),
        }
    }

    /// Runs `work`, and passes an interrupt on to the calls that it makes.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            result = &mut work => return result,
            () = self.context.interrupt.cancelled() => self.stop(StopReason::Interrupted),
        };
        work.await
    }

    pub fn stop(&self, why: StopReason) -> StepError {
        self.stop_reason.borrow_mut().get_or_insert(why);
        self.stop.cancel();
        StepError::Stopped
    }

    pub fn stop_reason(&self) -> Option<StopReason> {
        self.stop_reason.borrow().clone()
    }

    /// The object with the field `key` in the model's reply, as `read` makes it out.
    pub async fn ask<T>(
        &self,
        model: &Author<'_>,
        task: &str,
        request: &Request,
        key: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, StepError> {
        self.ask_as(request.user(), model, task, request, key, read)
            .await
    }

    /// The same, with the reply stored under `name` in place of the request's own words.
    pub async fn ask_as<T>(
        &self,
        name: &str,
        model: &Author<'_>,
        task: &str,
        request: &Request,
        key: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, StepError> {
        for attempt in 1..=TRIES {
            let slot = Slot::Named(format!(
                "{key}/{}/{attempt}",
                digest(&[&model.spec.key, request.system(), name])
            ));
            let entry = match self.stored(task, &slot)? {
                Some(entry) => {
                    self.count_stored(model, &entry);
                    entry
                }
                None => {
                    self.call(model, Prepared::plain(task, &slot, request.clone()))
                        .await?
                }
            };
            let reply = self.store.content(entry.id)?;
            match structured_text(reply) {
                Err(Finish::Refused | Finish::Blocked) => {
                    return Err(StepError::Rejected("refused"));
                }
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

    /// Makes the calls that one item's plan wants, as a run would, and gives the plan as it then stands.
    pub async fn carry_out<'r, 'm: 'r>(
        &self,
        manifest: &Manifest,
        head: &ItemHead,
        item: &Item,
        author: impl Fn(Role) -> &'r Author<'m>,
    ) -> Result<Plan, StepError> {
        let (panel, mut tries) = (&manifest.panels[0], HashMap::<Slot, u32>::new());
        let context = Context {
            store: &self.store,
            manifest,
            panel,
            schemas: &self.schemas,
            head,
            item,
        };
        loop {
            let ledger = self.store.ledger(&head.key)?;
            let plan = Plan::new(manifest, panel, head, &ledger);
            let mut calls = Vec::new();
            for call in &plan.calls {
                let model = author(call.role());
                ledger
                    .tries(&call.slot)
                    .iter()
                    .for_each(|entry| self.count_stored(model, entry));
                let count = tries.entry(call.slot.clone()).or_default();
                if !call.done && *count < TRIES {
                    *count += 1;
                    calls.push(self.call(model, Prepared::of(call, &context)?));
                }
            }
            if calls.is_empty() {
                return Ok(plan);
            }
            for ended in join_all(calls).await {
                // A call that failed leaves its observation unscored.
                if let Err(error @ (StepError::Stopped | StepError::Broken(_))) = ended {
                    return Err(error);
                }
            }
        }
    }

    /// The words of a stored reply.
    pub fn answer(&self, id: CallId) -> Result<String> {
        Ok(self.store.content::<Reply>(id)?.answer)
    }

    /// A search's results, which are found once and kept.
    pub async fn remember(
        &self,
        task: &str,
        query: &str,
        find: impl Future<Output = Result<String>>,
    ) -> Result<String, StepError> {
        let slot = &Slot::Named(format!("search/{}", digest(&[&self.source, query])));
        if let Some(entry) = self.stored(task, slot)? {
            return Ok(self.answer(entry.id)?);
        }
        let found = self
            .stop
            .unless_cancelled(find)
            .await
            .ok_or(StepError::Stopped)?;
        let answer = found.map_err(|error| self.stop(StopReason::Because(format!("{error:#}"))))?;
        self.store.save(&Record::of_reply(
            task,
            slot,
            &Reply {
                answer: answer.clone(),
                ..Reply::default()
            },
            "",
        ))?;
        Ok(answer)
    }

    fn stored(&self, task: &str, slot: &Slot) -> Result<Option<Entry>> {
        Ok(self
            .store
            .ledger(task)?
            .effective_attempt(slot)
            .filter(|entry| entry.outcome.is_final())
            .cloned())
    }

    /// What an earlier command paid counts against the budget too.
    fn count_stored(&self, model: &Author, entry: &Entry) {
        if !self.counted.borrow_mut().insert(entry.id) {
            return;
        }
        model.account.borrow_mut().recall(entry);
        if let Some(tokens) = entry.tokens {
            let price = model.spec.price.as_ref();
            self.progress.borrow_mut().subject.usage.add(&tokens, price);
            self.context
                .budget
                .carry_over(tokens.cost(price).unwrap_or(0.0));
        }
    }

    async fn call(&self, model: &Author<'_>, prepared: Prepared<'_>) -> Result<Entry, StepError> {
        let prompt_tokens = || Ok(prepared.request.estimated_tokens());
        let reserved = loop {
            if let Some(reserved) = model.account.borrow_mut().start(prompt_tokens, 0)? {
                break reserved;
            }
            if !self.context.budget.may_loosen() {
                return Err(self.stop(self.context.budget.stop_reason()));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        };
        let backend = model.account.borrow().backend;
        let ended = backend.call(&self.store, prepared, &self.stop).await?;
        let booked =
            model
                .account
                .borrow_mut()
                .end(&self.store, reserved, ended.as_ref(), false)?;
        self.counted
            .borrow_mut()
            .extend(booked.entry.as_ref().map(|entry| entry.id));
        match (booked.stop_reason, booked.entry) {
            (Some(reason), _) => Err(self.stop(reason)),
            (_, None) => Err(StepError::Stopped),
            (_, Some(entry)) if entry.outcome.is_final() => Ok(entry),
            _ => Err(StepError::Rejected("call_failed")),
        }
    }
}

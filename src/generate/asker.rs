//! Calls for the generator. Each is stored under its request, so running the pipeline again replays
//! what was paid for and goes on from there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::domain::ledger::{Outcome, Record};
use crate::domain::manifest::Actor;
use crate::domain::reply::{Finish, Reply};
use crate::domain::text::digest;
use crate::domain::usage::Tokens;
use crate::engine::{Halt, Progress, Shared};
use crate::model::json_reply::{object_with, structured_text};
use crate::model::{Model, Request, Stop};
use crate::store::Store;

const TRIES: u32 = 2;
const FAILURES_IN_A_ROW: u32 = 6;

#[derive(Clone)]
pub struct Voice {
    pub actor: Actor,
    pub model: Rc<Model>,
}

/// Why a step gave nothing.
#[derive(Debug)]
pub enum Setback {
    /// This draft is given up, for a reason that is counted.
    Rejected(&'static str),
    /// The whole command is stopping; the draft can be taken up again.
    Halted,
    Broken(anyhow::Error),
}

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

pub struct Asker<'a> {
    store: Store,
    /// Names what is searched, so that results are not reused once it changes.
    source: String,
    shared: &'a Shared,
    pub progress: &'a Progress,
    stop: Stop,
    halt: RefCell<Option<Halt>>,
    failures: Cell<u32>,
}

impl<'a> Asker<'a> {
    pub fn new(store: Store, source: &str, shared: &'a Shared, progress: &'a Progress) -> Self {
        Self {
            store,
            source: source.into(),
            shared,
            progress,
            stop: Stop::default(),
            halt: RefCell::default(),
            failures: Cell::new(0),
        }
    }

    /// Runs `work`, and passes an interrupt on to the calls that it makes.
    pub async fn watching<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            result = &mut work => return result,
            () = self.shared.interrupt.raised() => self.halt(Halt::Interrupted),
        };
        work.await
    }

    pub fn halt(&self, why: Halt) -> Setback {
        self.halt.borrow_mut().get_or_insert(why);
        self.stop.raise();
        Setback::Halted
    }

    pub fn halted(&self) -> Option<Halt> {
        self.halt.borrow().clone()
    }

    /// The object with the field `key` in the model's reply, as `read` makes it out.
    pub async fn ask<T>(
        &self,
        voice: &Voice,
        job: &str,
        request: &Request,
        key: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, Setback> {
        for attempt in 1..=TRIES {
            let slot = format!("{key}/{}/{attempt}", digest(&[&voice.actor.key, &request.system, &request.user]));
            let reply = match self.stored(job, &slot)? {
                Some((reply, tokens)) => {
                    if let Some(cost) = self.count(voice, tokens).flatten() {
                        self.shared.budget.carry_over(cost);
                        self.shared.budget.recall(&voice.actor.label, cost);
                    }
                    reply
                }
                None => self.call(voice, job, &slot, request).await?,
            };
            match structured_text(reply) {
                Err(Finish::Refused | Finish::Blocked) => return Err(Setback::Rejected("refused")),
                Err(_) => {}
                Ok(text) => {
                    if let Some(found) = object_with(&text, key).as_ref().and_then(&read) {
                        return Ok(found);
                    }
                }
            }
        }
        Err(Setback::Rejected("unreadable"))
    }

    /// A search's results, which are found once and kept.
    pub async fn remember(
        &self,
        job: &str,
        query: &str,
        find: impl Future<Output = Result<String>>,
    ) -> Result<String, Setback> {
        let slot = &format!("search/{}", digest(&[&self.source, query]));
        if let Some((reply, _)) = self.stored(job, slot)? {
            return Ok(reply.answer);
        }
        let found = self.stop.unless_raised(find).await.ok_or(Setback::Halted)?;
        let answer = found.map_err(|error| self.halt(Halt::Because(format!("{error:#}"))))?;
        self.store.save(&Record::of_reply(job, slot, &Reply { answer: answer.clone(), ..Reply::default() }, ""))?;
        Ok(answer)
    }

    fn stored(&self, job: &str, slot: &str) -> Result<Option<(Reply, Option<Tokens>)>> {
        let ledger = self.store.ledger(job)?;
        let entry = ledger.standing(slot).filter(|entry| entry.outcome.is_final());
        entry.map(|entry| Ok((self.store.content(entry.id)?, entry.tokens))).transpose()
    }

    fn count(&self, voice: &Voice, tokens: Option<Tokens>) -> Option<Option<f64>> {
        let (tokens, price) = (tokens?, voice.actor.price.as_ref());
        self.progress.borrow_mut().subject.add(&tokens, price);
        Some(tokens.cost(price))
    }

    async fn call(&self, voice: &Voice, job: &str, slot: &str, request: &Request) -> Result<Reply, Setback> {
        let (budget, name) = (&self.shared.budget, &voice.actor.label);
        while !budget.reserve(name, 0) {
            if !budget.may_loosen() {
                return Err(self.halt(budget.halt()));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.progress.borrow_mut().subject_calls += 1;
        let exchange = voice.model.complete(request, &self.stop, drop).await;
        self.progress.borrow_mut().subject_calls -= 1;
        let tokens = exchange.as_ref().and_then(|exchange| Some(exchange.result.as_ref().ok()?.tokens));
        budget.settle(name, self.count(voice, tokens));
        let exchange = exchange.ok_or(Setback::Halted)?;
        let record = match &exchange.result {
            Ok(completion) => Record::of_reply(job, slot, &completion.reply, ""),
            Err(fault) => Record::of_problem(job, slot, Outcome::Failed, &fault.message),
        };
        self.store.save(&Record { tokens, request: exchange.request, raw: exchange.raw, ..record })?;
        self.failures.set(if exchange.result.is_ok() { 0 } else { self.failures.get() + 1 });
        match exchange.result {
            Ok(completion) => Ok(completion.reply),
            Err(fault) if fault.kind.ends_run() || self.failures.get() >= FAILURES_IN_A_ROW => {
                Err(self.halt(Halt::Because(format!("model {name}: {fault}"))))
            }
            Err(_) => Err(Setback::Rejected("call_failed")),
        }
    }
}

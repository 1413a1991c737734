//! A model behind an API: one call, from its place in the queue to its last retry.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::Method;

use super::pacer::Permit;
use super::silence::Silence;
use super::wire::{self, Dialect, Format, JsonMode, Target};
use super::{CancelToken, Completion, Exchange, Fault, FaultKind, Pacer, Request, Route};
use crate::domain::manifest::Sampling;
use crate::domain::message::Message;

const FIRST_BACKOFF: f64 = 0.5;
const LONGEST_BACKOFF: f64 = 30.0;
/// A server that asks for a longer wait is out of quota in all but name.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// An address that has never answered is more likely wrong than down.
const TRIES_TO_CONNECT: u32 = 3;
/// How many 429s count as one retry while other calls get through.
const THROTTLES_PER_RETRY: u32 = 5;
const ASSUMED_OUTPUT_TOKENS: u32 = 1000;
/// A guess at the room that a request's settings, schema and escapes take.
const BYTES_BESIDE_TEXTS: usize = 3000;
/// Anthropic wants a stream for a reply that could take over ten minutes.
const ANTHROPIC_UNSTREAMED_TOKENS: u32 = 21_333;

/// How to ask again after a refusal.
pub enum Retry {
    InTheNewDialect,
    /// This one call only. The refusal may have had nothing to do with the schema.
    WithoutSchema,
}

pub struct Remote {
    pub route: Rc<Route>,
    pub pacer: Rc<Pacer>,
    model: String,
    sampling: Sampling,
    max_retries: u32,
    dialect: Cell<Dialect>,
    /// Whether the server takes a JSON schema, once that is known.
    takes_schema: Cell<Option<bool>>,
    answers: Cell<u64>,
    reached: Cell<bool>,
    first_sent: OnceCell<Instant>,
    has_failed: Cell<bool>,
    silence: RefCell<Silence>,
}

impl Remote {
    pub fn new(
        route: Rc<Route>,
        model: &str,
        sampling: Sampling,
        pacer: Rc<Pacer>,
        max_retries: u32,
        stream: bool,
    ) -> Self {
        let is_long = route.provider.format == Format::Anthropic
            && sampling.output_cap() > Some(ANTHROPIC_UNSTREAMED_TOKENS);
        let dialect = Cell::new(Dialect::of(route.provider, stream || is_long));
        Self {
            route,
            pacer,
            model: model.into(),
            sampling,
            max_retries,
            dialect,
            takes_schema: Cell::new(None),
            answers: Cell::new(0),
            reached: Cell::new(false),
            first_sent: OnceCell::new(),
            has_failed: Cell::new(false),
            silence: RefCell::default(),
        }
    }

    /// The same model in the same queue, sampled in another way. What it learns of the server stays its own.
    pub fn with_sampling(&self, sampling: Sampling) -> Self {
        Self::new(
            self.route.clone(),
            &self.model,
            sampling,
            self.pacer.clone(),
            self.max_retries,
            self.dialect.get().stream,
        )
    }

    pub fn has_answered(&self) -> bool {
        self.answers.get() > 0
    }

    /// Whether calls have only timed out for a while. They are then not tried again.
    pub fn has_hung(&self) -> bool {
        self.silence.borrow().has_hung()
    }

    /// How long it has had a call without refusing any.
    pub fn at_work_for(&self) -> Option<Duration> {
        self.first_sent
            .get()
            .filter(|_| !self.has_failed.get())
            .map(Instant::elapsed)
    }

    pub fn target(&self) -> Target<'_> {
        let mut dialect = self.dialect.get();
        if self.takes_schema.get() == Some(false) {
            dialect.json = JsonMode::Plain;
        }
        Target {
            provider: self.route.provider,
            model: &self.model,
            sampling: &self.sampling,
            dialect,
        }
    }

    /// Gives up an optional part of the request that `fault` objects to, if there is one.
    pub fn adapt(&self, used: Dialect, request: &Request, fault: &Fault) -> Option<Retry> {
        let current = self.dialect.get();
        if used.with_json(current.json) != current {
            return (!fault.kind.is_retried()).then_some(Retry::InTheNewDialect);
        }
        let next = used.after(request, fault)?;
        if next.json != used.json {
            return Some(Retry::WithoutSchema);
        }
        // Once the model has answered, its settings hold for the rest of the run.
        (!self.has_answered() || used.is_harmless_change(next)).then(|| {
            self.dialect.set(next.with_json(current.json));
            Retry::InTheNewDialect
        })
    }

    /// A schema that has worked once is kept for good.
    pub fn note_schema(&self, worked: bool) {
        self.takes_schema
            .set(self.takes_schema.get().max(Some(worked)));
    }

    pub async fn complete(
        &self,
        request: &Request,
        stop: &CancelToken,
        mut on_lost: impl FnMut(Exchange),
    ) -> Option<Exchange> {
        let output = self.sampling.max_tokens.unwrap_or(ASSUMED_OUTPUT_TOKENS);
        let tokens = request.estimated_tokens() + u64::from(output);
        let (mut retries, mut throttles, mut answers_seen) = (0, 0, self.answers.get());
        let (mut without_schema, mut is_retry) = (false, false);
        loop {
            let permit = stop
                .unless_cancelled(self.pacer.admit(tokens, is_retry))
                .await
                .filter(|_| !stop.is_cancelled())?;
            is_retry = true;
            let mut target = self.target();
            if without_schema {
                target.dialect.json = JsonMode::Plain;
            }
            let sent = Instant::now();
            let (mut exchange, exhausted_for) = self.send(&permit, &target, request).await;
            self.has_failed.set(
                self.has_failed.get()
                    || exchange
                        .result
                        .as_ref()
                        .is_err_and(|fault| fault.kind != FaultKind::Throttled),
            );
            permit.end(exchange.result.as_ref().err(), exhausted_for);
            let Err(fault) = &mut exchange.result else {
                self.answers.set(self.answers.get() + 1);
                self.silence.take();
                if request.schema.is_some() {
                    self.note_schema(target.dialect.json != JsonMode::Plain);
                }
                return Some(exchange);
            };
            if let Some(retry) = self.adapt(target.dialect, request, fault) {
                without_schema |= matches!(retry, Retry::WithoutSchema);
                continue;
            }
            if fault.kind == FaultKind::TimedOut {
                self.silence.borrow_mut().note(request.user(), sent);
            }
            let allowed = if fault.kind == FaultKind::TimedOut && self.has_hung() {
                0
            } else if self.reached.get() || fault.kind != FaultKind::Unreachable {
                u32::MAX
            } else {
                TRIES_TO_CONNECT - 1
            };
            if !fault.kind.is_retried() || retries >= self.max_retries.min(allowed) {
                if fault.ends_run() {
                    self.advise(fault);
                    stop.cancel();
                }
                return Some(exchange);
            }
            let is_by_chance =
                fault.kind == FaultKind::Throttled && self.pacer.is_refused_at_random();
            let first = if is_by_chance {
                FIRST_BACKOFF / 4.0
            } else {
                FIRST_BACKOFF
            };
            let backoff = (first * f64::from(retries).exp2()).min(LONGEST_BACKOFF);
            let backoff = Duration::from_secs_f64(backoff * rand::random_range(0.75..1.25));
            let others_got_through =
                fault.kind == FaultKind::Throttled && self.answers.get() > answers_seen;
            // In an outage, a short Retry-After would use up the retries in seconds.
            let wait = fault.retry_after.map_or(backoff, |asked| {
                if others_got_through {
                    asked
                } else {
                    asked.max(backoff)
                }
            });
            throttles += u32::from(others_got_through);
            retries += u32::from(!others_got_through || throttles % THROTTLES_PER_RETRY == 0);
            answers_seen = self.answers.get();
            let fault = fault.clone();
            if fault.reply_lost {
                on_lost(exchange);
            }
            self.back_off(wait, &fault, stop).await?;
        }
    }

    async fn send(
        &self,
        permit: &Permit<'_>,
        target: &Target<'_>,
        request: &Request,
    ) -> (Exchange, Option<Duration>) {
        self.first_sent.get_or_init(Instant::now);
        let body = target.body(request);
        // A buffer that has to grow copies the long texts again, and hundreds in flight would each keep twice their size.
        let texts = request.messages.iter().flat_map(Message::texts);
        let mut json = Vec::with_capacity(texts.map(str::len).sum::<usize>() + BYTES_BESIDE_TEXTS);
        serde_json::to_writer(&mut json, &body).expect("the body is plain data");
        let (path, bytes) = (target.path(), Bytes::from(json));
        let post = || {
            self.route
                .request(Method::POST, &path)
                .header("content-type", "application/json")
                .body(bytes.clone())
        };
        let settings = wire::settings(body, &self.route.secrets);
        let answer = permit.run(self.route.send(post)).await.flatten();
        self.reached.set(self.reached.get() || answer.is_ok());
        let mut answer = match answer {
            Ok(answer) => answer,
            Err(fault) => {
                return (
                    Exchange {
                        request: settings,
                        ..Exchange::of(Err(fault))
                    },
                    None,
                );
            }
        };
        let mut result = target.read_answer(request, answer.status, &answer.body);
        if let Err(fault) = &mut result {
            fault.retry_after = answer.retry_after.or(fault.retry_after);
            // Spent credit does not come back in a few seconds.
            if answer.status == 402 && fault.retry_after.is_some() {
                fault.kind = FaultKind::Throttled;
            }
            // A server that says when to come back has turned the call away.
            fault.reply_lost &= !(answer.status == 503 && fault.retry_after.is_some());
            if let Some(wait) = fault
                .retry_after
                .filter(|wait| *wait > LONGEST_WAIT && fault.kind.is_retried())
            {
                *fault = Fault::new(
                    FaultKind::OutOfMoney,
                    format!("{}, and asks to wait {} s", fault.message, wait.as_secs()),
                );
            }
        }
        if self.hide_keys(&mut result) {
            // A stream can carry a key in pieces, which cannot be found in the raw text.
            answer.body = "[not kept: it contained a key]".into();
        }
        (
            Exchange {
                result,
                request: settings,
                raw: answer.body,
            },
            answer.exhausted_for,
        )
    }

    fn hide_keys(&self, result: &mut Result<Completion, Fault>) -> bool {
        let secrets = &self.route.secrets;
        match result {
            Ok(Completion { reply, .. }) => {
                let texts = [
                    Some(&mut reply.answer),
                    reply.reasoning.as_mut(),
                    reply.reason.as_mut(),
                ];
                let calls = reply
                    .tool_calls
                    .iter_mut()
                    .flat_map(|call| [&mut call.name, &mut call.arguments]);
                let found = texts
                    .into_iter()
                    .flatten()
                    .chain(calls)
                    .fold(false, |found, text| secrets.hide(text) | found);
                if found {
                    // The provider's own pieces hold the key too. The reply is then sent back without them.
                    reply.signed = serde_json::Value::Null;
                }
                found
            }
            Err(fault) => secrets.hide(&mut fault.message),
        }
    }

    async fn back_off(&self, wait: Duration, fault: &Fault, stop: &CancelToken) -> Option<()> {
        let pacer = &self.pacer;
        pacer.retries.set(pacer.retries.get() + 1);
        pacer
            .last_fault
            .replace(crate::domain::text::excerpt(&fault.message, 70));
        pacer.backing_off.set(pacer.backing_off.get() + 1);
        let slept = stop.unless_cancelled(tokio::time::sleep(wait)).await;
        pacer.backing_off.set(pacer.backing_off.get() - 1);
        slept
    }

    /// Adds the cause and the fix to a fault that ends the run.
    pub fn advise(&self, fault: &mut Fault) {
        let Route {
            key_advice,
            url_advice,
            ..
        } = &*self.route;
        let advice = match fault.kind {
            FaultKind::BadKey => format!("The API key was refused: {key_advice}"),
            FaultKind::UnknownModel => {
                format!(
                    "{} has no model \"{}\": check the name, or {url_advice}",
                    self.route.shown(),
                    self.model
                )
            }
            FaultKind::OutOfMoney => {
                "The credit or quota is used up: add credit or wait for the quota to renew".into()
            }
            FaultKind::Unreachable => format!("Start the server, or {url_advice}"),
            FaultKind::BadSetting if fault.status.is_some() => {
                "The model does not take this request: change or drop the setting named".into()
            }
            _ => return,
        };
        fault.message = format!("{}. {advice}", fault.message.trim_end_matches('.'));
    }
}

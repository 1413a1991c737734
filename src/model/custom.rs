//! A model that the caller supplies, such as a Python function.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use super::{CancelToken, Completion, Exchange, Fault, FaultKind, Request, Secrets};
use crate::domain::facts::Served;
use crate::domain::manifest::Sampling;
use crate::domain::message::ToolCall;
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::usage::Tokens;

/// What [`Model::complete`] returns.
pub type ModelFuture<'a> = Pin<Box<dyn Future<Output = Result<Response, ModelError>> + 'a>>;

/// A model of your own, as the subject or as a judge. Its calls are stored, resumed and checked like any other's.
pub trait Model: Send + Sync {
    /// The name by which a spec refers to it. Its weights may change at any time, so replies that are stored under
    /// the name are reused only with a `revision` or `resume`.
    fn name(&self) -> &str;

    /// The most calls to have in flight at once.
    fn max_in_flight(&self) -> usize {
        1
    }

    /// Whether it applies a sampling setting, such as `temperature`, that it finds in [`Request::sampling`]. A spec with
    /// any other setting for it is refused, so that no run records a setting that had no effect.
    fn takes_setting(&self, _name: &str) -> bool {
        false
    }

    /// Answers one request. The future runs on the engine's one thread, so slow work belongs on another.
    fn complete<'a>(&'a self, request: &'a Request) -> ModelFuture<'a>;
}

/// What a model of your own answers.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Response {
    /// The answer. Think tags in it are read as reasoning.
    pub answer: String,
    /// The reasoning, if the model gives it apart.
    pub reasoning: Option<String>,
    /// The tools that it asks for. Their results are scripted, and come in the next request.
    pub tool_calls: Vec<ToolCall>,
    /// Why the reply ended, as a server would say: `stop`, `length` and so on. `None` is a normal end.
    pub finish_reason: Option<String>,
    /// The prompt's tokens, or 0 if they were not counted.
    pub input_tokens: u32,
    /// The reply's tokens, or 0 if they were not counted.
    pub output_tokens: u32,
}

/// Why a model of your own gave no response.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The call is unscored, with this message, and is made again when the run resumes.
    #[error("{0}")]
    Failed(String),
    /// The caller gave the call up. Nothing is stored, and the run stops.
    #[error("the call was given up")]
    Cancelled,
}

impl Response {
    /// A whole reply with this answer.
    pub fn new(answer: impl Into<String>) -> Self {
        Self {
            answer: answer.into(),
            ..Self::default()
        }
    }

    fn into_completion(self) -> Result<Completion, Fault> {
        let finish = self
            .finish_reason
            .as_deref()
            .map_or(Ok(Finish::Stop), super::wire::finish::meaning)?;
        let reasoning = self.reasoning.unwrap_or_default();
        let mut reply = Reply::split(&reasoning, ReasoningKind::Raw, &self.answer, finish)
            .with_tool_calls(self.tool_calls);
        reply.reason = self
            .finish_reason
            .filter(|_| reply.finish == Finish::Incomplete);
        let tokens = Tokens {
            input: self.input_tokens,
            output: self.output_tokens,
            ..Tokens::default()
        };
        Ok(Completion {
            reply,
            tokens,
            served: Served::default(),
        })
    }
}

/// A [`Model`] with its limit on calls in flight, which all of its roles share.
#[derive(Clone)]
pub struct CustomModel {
    model: Arc<dyn Model>,
    sampling: Map<String, Value>,
    limit: usize,
    permits: Rc<Semaphore>,
    timeout: Duration,
    slowest: Cell<Option<Duration>>,
    secrets: Secrets,
}

impl CustomModel {
    pub fn new(
        model: Arc<dyn Model>,
        ceiling: Option<usize>,
        timeout: Duration,
        secrets: Secrets,
    ) -> Self {
        const MOST: usize = 10_000;
        let limit = model
            .max_in_flight()
            .min(ceiling.unwrap_or(MOST))
            .clamp(1, MOST);
        Self {
            model,
            limit,
            sampling: Map::new(),
            permits: Semaphore::new(limit).into(),
            timeout,
            slowest: Cell::new(None),
            secrets,
        }
    }

    /// The same model, within the same limit, for a role that is sampled in this way.
    pub fn with_sampling(&self, sampling: &Sampling) -> Self {
        Self {
            sampling: sampling.by_name(),
            ..self.clone()
        }
    }

    pub fn max_in_flight(&self) -> usize {
        self.limit
    }

    pub fn drain_timeout(&self) -> Duration {
        self.slowest
            .get()
            .map_or(self.timeout, |slowest| 3 * slowest)
    }

    pub async fn complete(&self, request: &Request, stop: &CancelToken) -> Option<Exchange> {
        let _permit = stop.unless_cancelled(self.permits.acquire()).await?.ok()?;
        let request = &Request {
            sampling: self.sampling.clone(),
            ..request.clone()
        };
        let began = Instant::now();
        let result = match super::deadline::within(self.timeout, self.model.complete(request)).await
        {
            Ok(Ok(response)) => {
                self.slowest
                    .set(self.slowest.get().max(Some(began.elapsed())));
                response.into_completion()
            }
            Ok(Err(ModelError::Cancelled)) => {
                stop.cancel();
                return None;
            }
            Ok(Err(ModelError::Failed(mut message))) => {
                self.secrets.hide(&mut message);
                // There is no telling how far it came, and a long reply is the likeliest to run out of memory.
                Err(Fault {
                    reply_lost: true,
                    ..Fault::new(FaultKind::Rejected, message)
                })
            }
            Err(timed_out) => Err(timed_out),
        };
        Some(Exchange::of(result))
    }
}

//! Asking a model: providers, wire formats, pacing, retries and the embedded models.

pub mod aws;
pub mod batch;
mod cancel;
pub mod credential;
mod custom;
mod deadline;
pub mod echo;
#[cfg(feature = "embedded")]
pub mod embedded;
mod fault;
pub mod json_reply;
mod pace;
mod pacer;
pub mod provider;
mod refusals;
mod remote;
mod secrets;
mod silence;
mod spool;
mod transport;
pub mod wire;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::domain::facts::Served;
use crate::domain::message::{Message, Speaker, Tool};
use crate::domain::reply::Reply;
use crate::domain::text::estimate_tokens;
use crate::domain::usage::Tokens;

pub use cancel::CancelToken;
pub use custom::{CustomModel, Model, ModelError, ModelFuture, Response};
pub use fault::{Fault, FaultKind};
pub use pace::Limits;
pub use pacer::Pacer;
pub use remote::{Remote, Retry};
pub use secrets::Secrets;
pub use transport::Route;

/// What to do about a model's own reasoning channel.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Thinking {
    /// Say nothing about it.
    #[default]
    Unasked,
    Wanted,
    /// The prompt asks for think tags instead.
    InTags,
    Off,
}

/// What a model is asked.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Request {
    /// The system prompt, and then the conversation so far.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<Tool>,
    /// For a [`Model`] of your own: the sampling settings that were given, such as `temperature` and `max_tokens`,
    /// with the fields of the extra body.
    pub sampling: serde_json::Map<String, Value>,
    pub(crate) thinking: Thinking,
    pub(crate) schema: Option<Arc<Value>>,
    /// Set when many requests share this system prompt, so that it is worth caching.
    pub(crate) cache_key: Option<String>,
    /// How much of the start of the user's message other requests share too.
    pub(crate) shared_bytes: usize,
    /// Whether it is a step of a conversation, whose messages and reply may be sent again in the next.
    pub(crate) is_step: bool,
}

impl Request {
    /// One question under a system prompt.
    pub(crate) fn new(system: impl Into<String>, user: impl Into<String>) -> Self {
        let messages = vec![
            Message::of_text(Speaker::System, system),
            Message::of_text(Speaker::User, user),
        ];
        Self {
            messages,
            ..Self::default()
        }
    }

    /// The system prompt.
    pub fn system(&self) -> &str {
        self.messages.first().map_or("", Message::text)
    }

    /// The user's last message.
    pub fn user(&self) -> &str {
        self.messages
            .iter()
            .rfind(|message| message.role == Speaker::User)
            .map_or("", Message::text)
    }

    /// The JSON schema that the reply should follow, if it is a judge's. The prompt asks for the same.
    pub fn json_schema(&self) -> Option<&Value> {
        self.schema.as_deref()
    }

    /// The tokens of its messages and its tools, roughly.
    pub(crate) fn estimated_tokens(&self) -> u64 {
        let messages: u64 = self
            .messages
            .iter()
            .flat_map(Message::texts)
            .map(estimate_tokens)
            .sum();
        let tools = self
            .tools
            .iter()
            .map(|tool| estimate_tokens(&tool.to_openai().to_string()));
        messages + tools.sum::<u64>()
    }

    /// The messages after the system prompt.
    pub(crate) fn turns(&self) -> &[Message] {
        self.messages.get(1..).unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Completion {
    pub reply: Reply,
    pub tokens: Tokens,
    pub served: Served,
}

/// A call's result, with what was sent and what came back.
pub struct Exchange {
    pub result: Result<Completion, Fault>,
    /// The request without its messages, as JSON.
    pub request: String,
    pub raw: String,
}

impl Exchange {
    pub fn of(result: Result<Completion, Fault>) -> Self {
        Self {
            result,
            request: "{}".into(),
            raw: String::new(),
        }
    }
}

/// What calls a model, wherever it runs.
pub enum Client {
    Remote(Box<Remote>),
    Custom(CustomModel),
    #[cfg(feature = "embedded")]
    Local(embedded::LocalModel),
}

impl Client {
    /// Makes one call, with its retries. `None` if `stop` came while nothing was being paid for.
    /// `on_lost` gets each try that is made again although its reply may have been begun.
    pub async fn complete(
        &self,
        request: &Request,
        stop: &CancelToken,
        on_lost: impl FnMut(Exchange),
    ) -> Option<Exchange> {
        match self {
            Self::Remote(remote) => remote.complete(request, stop, on_lost).await,
            Self::Custom(custom) => custom.complete(request, stop).await,
            #[cfg(feature = "embedded")]
            Self::Local(local) => stop.unless_cancelled(local.complete(request)).await,
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Remote(remote) => Some(remote),
            _ => None,
        }
    }

    pub fn is_embedded(&self) -> bool {
        !matches!(self, Self::Remote(_) | Self::Custom(_))
    }

    /// How many calls are worth having in flight.
    pub fn max_in_flight(&self) -> usize {
        match self {
            Self::Remote(remote) => remote.pacer.max_in_flight(),
            Self::Custom(custom) => custom.max_in_flight(),
            #[cfg(feature = "embedded")]
            Self::Local(_) => LOCAL_BATCH,
        }
    }

    /// How long the calls now in flight can be expected to take at most.
    pub fn drain_timeout(&self) -> Duration {
        match self {
            Self::Remote(remote) => remote.pacer.drain_timeout(),
            Self::Custom(custom) => custom.drain_timeout(),
            #[cfg(feature = "embedded")]
            Self::Local(_) => Duration::ZERO,
        }
    }
}

/// Replies that an embedded model writes side by side.
#[cfg(feature = "embedded")]
const LOCAL_BATCH: usize = 24;

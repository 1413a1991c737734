//! Asking a model: providers, wire formats, pacing, retries and the embedded models.

pub mod batch;
mod cancel;
#[cfg(feature = "embedded")]
pub mod embedded;
mod fault;
pub mod json_reply;
mod pace;
mod pacer;
pub mod provider;
mod remote;
mod transport;
pub mod wire;

use std::rc::Rc;

use serde_json::Value;

use crate::domain::facts::Served;
use crate::domain::reply::Reply;
use crate::domain::usage::Tokens;

pub use cancel::CancelToken;
pub use fault::{Fault, FaultKind};
pub use pace::Limits;
pub use pacer::Pacer;
pub use remote::Remote;
pub use transport::{Route, Secrets};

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

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub system: String,
    pub user: String,
    pub thinking: Thinking,
    /// The JSON schema of the wanted reply, where it is known.
    pub schema: Option<Rc<Value>>,
    /// Set when many requests share this system prompt, so that it is worth caching.
    pub cache_key: Option<String>,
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
        Self { result, request: "{}".into(), raw: String::new() }
    }
}

pub enum Model {
    Remote(Box<Remote>),
    #[cfg(feature = "embedded")]
    Local(embedded::LocalModel),
}

impl Model {
    /// Makes one call, with its retries. `None` if `stop` came while nothing was on the wire.
    /// `on_lost` gets each try that is made again although its reply may have been begun.
    pub async fn complete(
        &self,
        request: &Request,
        stop: &CancelToken,
        on_lost: impl FnMut(Exchange),
    ) -> Option<Exchange> {
        match self {
            Self::Remote(remote) => remote.complete(request, stop, on_lost).await,
            #[cfg(feature = "embedded")]
            Self::Local(local) => stop.unless_cancelled(local.complete(request)).await,
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::Remote(remote) => Some(remote),
            #[cfg(feature = "embedded")]
            Self::Local(_) => None,
        }
    }

    /// How many calls are worth having under way.
    pub fn max_in_flight(&self) -> usize {
        self.remote().map_or(LOCAL_BATCH, |remote| remote.pacer.max_in_flight())
    }
}

/// Replies that an embedded model writes side by side.
const LOCAL_BATCH: usize = 24;

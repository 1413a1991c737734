//! Sorting a provider's errors by what to do about them.

use std::time::Duration;

use serde_json::Value;

use super::provider::Provider;
use crate::domain::text::excerpt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// Too many requests: wait, slow down and retry.
    Throttled,
    /// The service failed: retry.
    Transient,
    TimedOut,
    Unreachable,
    /// This request was refused, for a reason that may hold for others.
    Rejected,
    /// This prompt or reply is too long; others may fit.
    TooLong,
    /// A safety filter stopped the prompt. That is an outcome, not an error.
    Blocked,
    /// The model cannot be given tools. Items that have none can go on.
    NoTools,
    BadKey,
    UnknownModel,
    OutOfMoney,
    BadSetting,
}

impl FaultKind {
    pub fn is_retried(self) -> bool {
        matches!(
            self,
            Self::Throttled | Self::Transient | Self::TimedOut | Self::Unreachable
        )
    }

    fn holds_for_every_call(self) -> bool {
        matches!(
            self,
            Self::BadKey
                | Self::UnknownModel
                | Self::OutOfMoney
                | Self::BadSetting
                | Self::Unreachable
        )
    }
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// Whether the model may have begun a reply. If so, asking again draws a new one in its place.
    pub reply_lost: bool,
    /// Whether `kind` is only a reading of words, or of a status that is also given to single prompts.
    pub may_be_the_prompt: bool,
}

const NO_MONEY: &[&str] = &[
    "credit_balance_exhausted",
    "credit balance",
    "spend_limit",
    "spend limit",
    "usage_limit_exceeded",
    "usage limits",
    "billing_error",
    "insufficient balance",
    "arrearage",
    "freetieronly",
    "perday",
    "per day",
    "per-day",
    "daily quota",
    "daily limit",
];
const BAD_KEY: &[&str] = &[
    "invalid_api_key",
    "api_key_invalid",
    "api key not valid",
    "incorrect api key",
    "authentication_error",
];
const NO_MODEL: &[&str] = &[
    "model_not_found",
    "deploymentnotfound",
    "model not exist",
    "not a valid model",
    "invalid model",
    "unknown model",
    "model not found",
    "model identifier is invalid",
];
const FILTERED: &[&str] = &[
    "content_filter",
    "datainspectionfailed",
    "data_inspection_failed",
    "invalid_prompt",
    "_policy\"",
    "policy_violation",
    "content filtering policy",
    "content management policy",
    "content exists risk",
    "input was flagged",
];
const TOO_LONG: &[&str] = &[
    "context_length",
    "context length",
    "context_size",
    "context size",
    "context window",
    "too long",
    "token limit",
];
const SLOW_DOWN: &[&str] = &[
    "rate_limit",
    "rate limit",
    "slow_down",
    "slow down",
    "throttling",
    "resource_exhausted",
    "too many requests",
];
const BUSY: &[&str] = &[
    "overload",
    "loading",
    "capacity",
    "busy",
    "queue",
    "no healthy upstream",
];
const SETTING: &[&str] = &[
    "unsupported",
    "not support",
    "temperature",
    "top_p",
    "effort",
];

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        let reply_lost = matches!(kind, FaultKind::Transient | FaultKind::TimedOut);
        Self {
            kind,
            message: message.into(),
            status: None,
            retry_after: None,
            reply_lost,
            may_be_the_prompt: false,
        }
    }

    /// No later call to this model would do better.
    pub fn ends_run(&self) -> bool {
        self.kind.holds_for_every_call() && !self.may_be_the_prompt
    }

    pub fn timed_out(deadline: Duration) -> Self {
        Self::new(
            FaultKind::TimedOut,
            format!(
                "no reply within {} s; `timeout` sets this",
                deadline.as_secs_f64()
            ),
        )
    }

    /// Classifies an error by its body first, since providers use the same status for different things.
    pub fn classify(provider: &Provider, http_status: u16, error: &Value) -> Self {
        let status = if http_status < 300 {
            inner_status(error).unwrap_or(http_status)
        } else {
            http_status
        };
        let whole = error.to_string().to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| whole.contains(phrase));
        let out_of_quota = says(&["insufficient_quota"]) && !provider.quota_is_pacing;
        let kind = match status {
            401 => FaultKind::BadKey,
            402 if says(&["in_flight", "in-flight"]) => FaultKind::Throttled,
            402 => FaultKind::OutOfMoney,
            429 if says(&["request too large", "request_too_large"]) => FaultKind::TooLong,
            ..500 if out_of_quota || says(NO_MONEY) => FaultKind::OutOfMoney,
            429 => FaultKind::Throttled,
            408 | 409 | 425 | 500.. => FaultKind::Transient,
            _ if says(BAD_KEY) => FaultKind::BadKey,
            _ if says(FILTERED) => FaultKind::Blocked,
            404 if says(&["support tool use", "support tool"]) => FaultKind::NoTools,
            _ if status == 404 || status == 405 || says(NO_MODEL) => FaultKind::UnknownModel,
            403 => FaultKind::BadKey,
            _ if status == 413 || says(TOO_LONG) => FaultKind::TooLong,
            ..300 if says(SLOW_DOWN) => FaultKind::Throttled,
            ..300 if !says(&["invalid_request"]) => FaultKind::Transient,
            300..400 => FaultKind::BadSetting,
            _ if says(SETTING) => FaultKind::BadSetting,
            _ => FaultKind::Rejected,
        };
        let text = error["message"]
            .as_str()
            .or(error["Message"].as_str())
            .or(error.as_str())
            .map_or_else(|| error.to_string(), str::to_owned);
        let upstream = error["metadata"]["raw"]
            .as_str()
            .map_or(String::new(), |raw| format!(": {raw}"));
        let parameter = error["param"]
            .as_str()
            .filter(|name| !text.contains(name))
            .map_or(String::new(), |name| format!(" ({name})"));
        let message = format!(
            "HTTP {http_status}: {}{parameter}",
            excerpt(&format!("{text}{upstream}"), 400)
        );
        let turned_away = matches!(status, 409 | 425 | 529)
            || (status == 503 && says(BUSY))
            || says(&["batch_expired"]);
        let reply_lost = kind == FaultKind::Transient && !turned_away;
        let codes = codes(error);
        let has_telling_code = [BAD_KEY, NO_MODEL, NO_MONEY, &["insufficient_quota"]]
            .concat()
            .iter()
            .any(|code| codes.contains(code));
        let is_certain =
            has_telling_code || matches!(status, 300..=399 | 401 | 402 | 404 | 405 | 429);
        Self {
            kind,
            message,
            status: Some(status),
            retry_after: wait_in_body(error),
            reply_lost,
            may_be_the_prompt: kind.holds_for_every_call() && !is_certain,
        }
    }
}

/// The status of an error that came inside a stream or a batch, under HTTP 200.
fn inner_status(error: &Value) -> Option<u16> {
    match error["type"].as_str() {
        Some("authentication_error") => Some(401),
        Some("not_found_error") => Some(404),
        Some("request_too_large") => Some(413),
        _ => u16::try_from(error["code"].as_u64()?)
            .ok()
            .filter(|code| (400..600).contains(code)),
    }
}

/// The parts of an error that a program wrote, in which no prompt is quoted.
fn codes(error: &Value) -> String {
    let reasons = error["details"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|detail| &detail["reason"]);
    let fields = [&error["code"], &error["type"], &error["status"]]
        .into_iter()
        .chain(reasons);
    Vec::from_iter(fields.filter_map(Value::as_str))
        .join(" ")
        .to_lowercase()
}

/// Gemini says how long to wait in the body.
fn wait_in_body(error: &Value) -> Option<Duration> {
    let delay = error["details"]
        .as_array()?
        .iter()
        .find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.trim_end_matches('s').parse().ok()?).ok()
}

//! Asking a served model the probes that show which weights stand behind its name.
//!
//! The answers decide which run the command belongs to, so they come before any store is open. They are kept in memory,
//! and saved once the run is known.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;

use super::RunContext;
use crate::domain::fingerprint::{
    ASKS, Fingerprint, PROBE_SYSTEM_PROMPT, PROBE_TOKENS, PROBES, ProbeAnswer, probes_key,
};
use crate::domain::ledger::Record;
use crate::domain::manifest::{ModelSpec, Sampling};
use crate::domain::slot::Slot;
use crate::measure::Prepared;
use crate::model::wire::{Format, scored_tokens};
use crate::model::{CancelToken, Fault, FaultKind, Remote, Request};
use crate::store::Store;

/// The fields of an extra body that would undo a probe's own settings. The others may choose the weights, so they stay.
const SAMPLING_FIELDS: [&str; 12] = [
    "temperature",
    "top_p",
    "top_k",
    "n",
    "logprobs",
    "top_logprobs",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "response_format",
    "thinking",
    "thinking_budget",
];
const CANDIDATES: u8 = 5;

/// What came of probing one model.
#[derive(Default)]
pub struct Probed {
    pub fingerprint: Fingerprint,
    /// Set if the model could not be asked.
    pub failure: Option<ProbeFailure>,
    calls: Vec<Record>,
}

pub struct ProbeFailure {
    pub message: String,
    /// Whether the run's own calls would fail in the same way.
    pub ends_run: bool,
}

impl Probed {
    pub fn of_files(files_sha256: String) -> Self {
        Self {
            fingerprint: Fingerprint {
                files_sha256: Some(files_sha256),
                ..Fingerprint::default()
            },
            ..Self::default()
        }
    }

    /// `judge` is the model's key in this store, or `None` if it is the subject.
    pub fn save(&self, store: &Store, judge: Option<&str>) -> Result<()> {
        store.transaction(|| {
            for call in &self.calls {
                let slot = Slot::Probe {
                    judge: judge.map(str::to_owned),
                    name: "weights".into(),
                };
                store.save(&Record {
                    slot,
                    ..call.clone()
                })?;
            }
            if self.failure.is_some() {
                return Ok(());
            }
            store.save_fingerprint(judge, &self.fingerprint)
        })
    }
}

/// The ways to ask, the most telling first. A server may refuse log-probabilities, and some models refuse a temperature.
fn samplings(remote: &Remote) -> Vec<Sampling> {
    let mut extra_body = remote.target().sampling.extra_body.clone();
    extra_body.retain(|name, value| value.is_null() || !SAMPLING_FIELDS.contains(&name.as_str()));
    let plain = Sampling {
        max_tokens: Some(PROBE_TOKENS),
        extra_body,
        ..Sampling::default()
    };
    let greedy = Sampling {
        temperature: Some(0.0),
        ..plain.clone()
    };
    let mut scored = greedy.clone();
    scored.extra_body.insert("logprobs".into(), true.into());
    scored
        .extra_body
        .insert("top_logprobs".into(), CANDIDATES.into());
    let has_logprobs = remote.target().dialect.format == Format::Chat;
    has_logprobs
        .then_some(scored)
        .into_iter()
        .chain([greedy, plain])
        .collect()
}

struct Prober<'a> {
    /// With the probes' sampling.
    model: ModelSpec,
    remote: Remote,
    context: &'a RunContext,
}

enum Unanswered {
    Fault(Fault),
    /// The budget or the user stopped it.
    Stopped(String),
}

struct Answered {
    answer: ProbeAnswer,
    record: Record,
}

impl Prober<'_> {
    async fn ask(&self, probe: &str) -> Result<Answered, Unanswered> {
        let RunContext {
            budget, interrupt, ..
        } = self.context;
        let request = Request::new(PROBE_SYSTEM_PROMPT, probe);
        let reserved = loop {
            match budget.reserve(&self.model, request.estimated_tokens(), 0) {
                Some(reserved) => break reserved,
                None if budget.may_loosen() => tokio::time::sleep(Duration::from_millis(5)).await,
                None => return Err(Unanswered::Stopped(budget.refusal())),
            }
        };
        // A fault that ends a run cancels the token of its call, and a refused probe must not cancel the command.
        let stop = CancelToken::default();
        let exchange = interrupt
            .unless_cancelled(self.remote.complete(&request, &stop, drop))
            .await
            .flatten();
        let completion = exchange
            .as_ref()
            .and_then(|exchange| exchange.result.as_ref().ok());
        budget.settle(
            &self.model,
            reserved,
            completion.map(|completion| &completion.tokens),
        );
        let exchange = exchange.ok_or_else(|| Unanswered::Stopped("interrupted".into()))?;
        let reply = &exchange
            .result
            .as_ref()
            .map_err(|fault| Unanswered::Fault(fault.clone()))?
            .reply;
        let answer = ProbeAnswer {
            text: [
                reply.reasoning.as_deref().unwrap_or_default(),
                &reply.answer,
            ]
            .concat(),
            tokens: scored_tokens(&exchange.raw),
        };
        let record =
            Prepared::plain(&probes_key(), &Slot::Named(String::new()), request).record(exchange);
        Ok(Answered { answer, record })
    }

    /// The first ask of each probe is made alone and the second beside the others, so that they differ as calls under
    /// other load would.
    async fn ask_the_rest(&self, first: Answered) -> Probed {
        let mut asks = vec![Ok(first)];
        for probe in &PROBES[1..] {
            asks.push(self.ask(probe).await);
        }
        for _ in 1..ASKS {
            asks.extend(join_all(PROBES.map(|probe| self.ask(probe))).await);
        }
        let mut probed = Probed::default();
        probed.fingerprint.answers = vec![Vec::new(); PROBES.len()];
        for (place, ask) in asks.into_iter().enumerate() {
            match ask {
                Ok(Answered { answer, record }) => {
                    probed.fingerprint.answers[place % PROBES.len()].push(answer);
                    probed.calls.push(record);
                }
                Err(Unanswered::Stopped(message)) => {
                    probed.failure = Some(ProbeFailure {
                        message,
                        ends_run: true,
                    })
                }
                Err(Unanswered::Fault(_)) => {}
            }
        }
        probed.fingerprint.served = probed.calls[0].facts.served.model.clone();
        probed
    }
}

pub async fn probe(model: &ModelSpec, remote: &Remote, context: &RunContext) -> Probed {
    let mut failure = None;
    for sampling in samplings(remote) {
        let prober = Prober {
            model: ModelSpec {
                sampling: sampling.clone(),
                ..model.clone()
            },
            remote: remote.with_sampling(sampling),
            context,
        };
        failure = match prober.ask(PROBES[0]).await {
            Ok(first) => return prober.ask_the_rest(first).await,
            // It may take the probe in a plainer form. If it takes none, the probes cannot tell.
            Err(Unanswered::Fault(fault))
                if fault.status.is_some()
                    && matches!(fault.kind, FaultKind::Rejected | FaultKind::BadSetting) =>
            {
                continue;
            }
            Err(Unanswered::Fault(fault)) => Some(ProbeFailure {
                ends_run: fault.ends_run(),
                message: fault.message,
            }),
            Err(Unanswered::Stopped(message)) => Some(ProbeFailure {
                message,
                ends_run: true,
            }),
        };
        break;
    }
    Probed {
        failure,
        ..Probed::default()
    }
}

//! Which weights stand behind each of a command's models now, and whether they are those that a stored run had.
//!
//! Stored replies and verdicts are reused only for the weights that made them. `reuse` chooses the run by this.

use anyhow::{Result, bail};

use crate::domain::fingerprint::Fingerprint;
use crate::domain::manifest::{LOGS, ModelKind, ModelSpec};
use crate::domain::served_name::is_same_model;
use crate::engine::probes::{Probed, probe};
use crate::engine::{Backend, RunContext, StopReason};
use crate::eval::connect::resolve::{ModelUse, ResolvedModel};
use crate::store::Store;

/// One model as it is now.
pub struct Weights {
    pub label: String,
    side: ModelUse,
    /// Whether it is a provider's own model at the provider's address, which does not change under one served name.
    is_hosted: bool,
    evidence: Evidence,
}

enum Evidence {
    /// The user vouches for them, or no call may be made.
    Trusted,
    /// A function of the user's, which may have been trained since any call.
    Function,
    /// Its calls go in batches, where a probe would take a round of its own.
    Unprobed,
    Probed(Probed),
}

/// How a model as it is now compares with the one that a run stored.
#[derive(Debug, Clone, PartialEq)]
pub enum WeightsMatch {
    Same,
    /// The server gave another name then, which is the first, than it does now.
    OtherName(String, String),
    OtherAnswers,
    /// Nothing shows either way.
    Unknown,
}

/// The models of one run.
#[derive(Clone, Copy)]
pub struct RunWeights<'a> {
    pub subject: &'a Weights,
    /// In the panel's order.
    pub judges: &'a [Weights],
}

impl Weights {
    fn with(model: &ResolvedModel, evidence: Evidence) -> Self {
        let is_hosted = match &model.address {
            Some(address) => address.is_hosted,
            // An embedded model that is not in a folder of the user's comes from the hub.
            None => {
                model.custom.is_none()
                    && !model
                        .spec
                        .model
                        .split_once('/')
                        .is_some_and(|(_, name)| std::path::Path::new(name).is_dir())
            }
        };
        let evidence = if model.spec.model == LOGS {
            Evidence::Trusted
        } else {
            evidence
        };
        Self {
            label: model.spec.label.clone(),
            side: model.side,
            is_hosted,
            evidence,
        }
    }

    /// For replies that are given, and not made by a model.
    pub fn of_given_replies() -> Self {
        Self {
            label: String::new(),
            side: ModelUse::Model,
            is_hosted: false,
            evidence: Evidence::Trusted,
        }
    }

    pub fn trusted(model: &ResolvedModel) -> Self {
        Self::with(model, Evidence::Trusted)
    }

    /// What is known without a call.
    pub fn unprobed(model: &ResolvedModel) -> Self {
        let evidence = if model.spec.revision.is_some() {
            Evidence::Trusted
        } else if model.spec.kind() == ModelKind::Custom {
            Evidence::Function
        } else {
            Evidence::Unprobed
        };
        Self::with(model, evidence)
    }

    /// For a dry run, which takes it that the probes would find the same weights.
    pub fn assumed(model: &ResolvedModel) -> Self {
        let mut weights = Self::unprobed(model);
        if let Evidence::Unprobed = weights.evidence {
            weights.evidence = Evidence::Trusted;
        }
        weights
    }

    /// Whether `of` calls the model.
    pub fn takes_probes(model: &ResolvedModel, batch: bool) -> bool {
        model.address.is_some()
            && model.spec.revision.is_none()
            && !(batch && model.has_batch_api())
    }

    /// Finds out, by its files or by probes.
    pub async fn of(
        model: &ResolvedModel,
        backend: &Backend,
        batch: bool,
        context: &RunContext,
    ) -> Self {
        match (backend.files_sha256(), backend.remote()) {
            (Some(hash), _) if model.spec.revision.is_none() => {
                Self::with(model, Evidence::Probed(Probed::of_files(hash)))
            }
            (_, Some(remote)) if Self::takes_probes(model, batch) => Self::with(
                model,
                Evidence::Probed(probe(&model.spec, remote, context).await),
            ),
            _ => Self::unprobed(model),
        }
    }

    pub fn is_function(&self) -> bool {
        matches!(self.evidence, Evidence::Function)
    }

    pub fn is_unprobed(&self) -> bool {
        matches!(self.evidence, Evidence::Unprobed)
    }

    fn role(&self) -> &'static str {
        if self.side == ModelUse::Model {
            "model"
        } else {
            "judge"
        }
    }

    /// The key by which a store knows this model, if `spec` is its entry there.
    fn key<'a>(&self, spec: &'a ModelSpec) -> Option<&'a str> {
        (self.side == ModelUse::Judge).then_some(&spec.key)
    }

    /// Why the run's own calls would be in vain, if the probes showed that.
    pub fn stop_reason(&self) -> Option<StopReason> {
        let Evidence::Probed(Probed {
            failure: Some(failure),
            ..
        }) = &self.evidence
        else {
            return None;
        };
        failure.ends_run.then(|| {
            StopReason::Because(format!(
                "{} {}: {}",
                self.role(),
                self.label,
                failure.message
            ))
        })
    }

    /// Against the model that is `spec` in `store`. It is an error if the store has its calls and it cannot be asked.
    pub fn match_in(&self, store: &Store, spec: &ModelSpec) -> Result<WeightsMatch> {
        if let Evidence::Trusted = self.evidence {
            return Ok(WeightsMatch::Same);
        }
        let Some(stored) = store.fingerprint(self.key(spec))? else {
            return Ok(WeightsMatch::Same);
        };
        let now = match &self.evidence {
            Evidence::Probed(Probed {
                failure: Some(failure),
                ..
            }) => bail!(
                "stopped early: {} {}: {}.\nIt must answer before its stored calls are reused. They are all kept, and `report_only` prints their summary.",
                self.role(),
                self.label,
                failure.message.trim_end_matches('.')
            ),
            Evidence::Probed(probed) => &probed.fingerprint,
            _ => &Fingerprint::default(),
        };
        if let Some((then, now)) = stored.served.as_ref().zip(now.served.as_ref())
            && !is_same_model(then, now)
        {
            return Ok(WeightsMatch::OtherName(then.clone(), now.clone()));
        }
        Ok(match stored.has_same_weights(now) {
            Some(true) => WeightsMatch::Same,
            Some(false) => WeightsMatch::OtherAnswers,
            None if self.is_hosted && self.side == ModelUse::Model => WeightsMatch::Same,
            None => WeightsMatch::Unknown,
        })
    }

    /// Whether what the model stored may be reused. For a judge the served name is enough, since it is checked again.
    pub fn can_reuse(&self, found: &WeightsMatch) -> bool {
        *found == WeightsMatch::Same
            || (*found == WeightsMatch::Unknown && self.side == ModelUse::Judge)
    }

    /// Stores its probes in a run in which it is `spec`.
    pub fn save(&self, store: &Store, spec: &ModelSpec) -> Result<()> {
        match &self.evidence {
            Evidence::Probed(probed) => probed.save(store, self.key(spec)),
            _ => Ok(()),
        }
    }
}

impl RunWeights<'_> {
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.judges
            .iter()
            .chain([self.subject])
            .find_map(Weights::stop_reason)
    }
}

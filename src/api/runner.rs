//! Running a spec, with an observer, a cancel token and models of one's own.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};
use tokio::sync::mpsc::UnboundedReceiver;

use super::Error;
use crate::analysis::run::estimate::Estimate;
use crate::error::refuse;
use crate::eval;
use crate::eval::judging::Judging;
use crate::eval::outcome::{Finished, USUAL_MAX_UNSCORED};
use crate::eval::setup::spec_checks;
use crate::eval::{Environment, block_on};
use crate::{Batch, CancelToken, EvalSpec, Model, Observer, Summary};

/// Runs specs. Keys, addresses and prices come from the environment, `.env` and `mesamask.toml`,
/// as they do for the command.
#[derive(Clone)]
#[must_use]
pub struct Runner {
    observer: Arc<dyn Observer>,
    cancel: CancelToken,
    models: Vec<Arc<dyn Model>>,
}

impl Default for Runner {
    fn default() -> Self {
        Self {
            observer: Arc::new(()),
            cancel: CancelToken::default(),
            models: Vec::new(),
        }
    }
}

impl Runner {
    /// A runner that reports nothing and has no models of its own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Tells `observer` of progress and warnings.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    /// Stops, resumably, once `cancel` is cancelled.
    pub fn cancel_token(self, cancel: CancelToken) -> Self {
        Self { cancel, ..self }
    }

    /// Adds a model of your own. A spec names it by its name, as the model or as a judge.
    pub fn model(mut self, model: Arc<dyn Model>) -> Self {
        self.models.push(model);
        self
    }

    /// Makes the calls that the run lacks, and writes its page.
    ///
    /// # Errors
    /// Wherever the command would not exit with 0. All that was finished is stored, and running again resumes.
    pub fn run(&self, spec: &EvalSpec) -> Result<Summary, Error> {
        let work = async { eval::run::evaluate(spec, &self.environment(spec)?).await };
        summary_of(block_on(work).map_err(Error::of)?.remove(0))
    }

    /// Judges the stored replies of the run in `folder`, as `mesamask judge run` does. Of `spec`, only the settings
    /// for judges and calls are used, with `batch`, `allow`, `fresh`, `resume` and `max_unscored`.
    pub fn judge(&self, folder: impl AsRef<Path>, spec: &EvalSpec) -> Result<Summary, Error> {
        let work = async {
            spec_checks::check(spec)?;
            let judging = Judging {
                judges: spec.judging.clone(),
                calls: spec.calls.clone(),
                batch: spec.batch,
                max_unscored: spec.max_unscored.unwrap_or(USUAL_MAX_UNSCORED),
                environment: &self.environment(spec)?,
            };
            judging
                .judge_again(
                    &eval::runs::names::find_run(folder.as_ref(), &spec.saving.results_dir)?,
                    &spec.saving,
                    &spec.allow,
                )
                .await
        };
        summary_of(block_on(work).map_err(Error::of)?)
    }

    /// Checks the judge, and then scores each [`Batch`] that is sent, several at a time, until the sender is dropped.
    /// No run is stored. Of `spec`, only the settings for judges and calls are used, with `allow` and `report_tool`.
    pub fn score(&self, spec: &EvalSpec, batches: UnboundedReceiver<Batch>) -> Result<(), Error> {
        let work = async {
            spec_checks::check(spec)?;
            eval::scoring::serve(spec, batches, &self.environment(spec)?).await
        };
        block_on(work)
            .map_err(Error::of)?
            .map_or(Ok(()), |trouble| Err(Error::of_trouble(trouble)))
    }

    /// The calls that the run lacks, and roughly their tokens and price. No model is called.
    pub fn estimate(&self, spec: &EvalSpec) -> Result<Estimate, Error> {
        let work = async { eval::dry_run::estimate(spec, &self.environment(spec)?).await };
        Ok(block_on(work).map_err(Error::of)?.remove(0))
    }

    fn environment(&self, spec: &EvalSpec) -> anyhow::Result<Environment> {
        if spec.model.len() > 1 {
            refuse!("an evaluation is of one model; run each by itself");
        }
        for (index, model) in self.models.iter().enumerate() {
            if self.models[..index]
                .iter()
                .any(|other| other.name() == model.name() && !Arc::ptr_eq(other, model))
            {
                refuse!(
                    "two different models are named \"{}\"; a model's name is its identity",
                    model.name()
                );
            }
        }
        Environment::new(
            self.observer.clone(),
            self.cancel.clone(),
            self.models.clone(),
        )
    }
}

fn summary_of(finished: Finished) -> Result<Summary, Error> {
    match finished.trouble {
        Some(trouble) => Err(Error::of_run(trouble, finished.summary)),
        None => Ok(finished.summary),
    }
}

impl EvalSpec {
    /// A spec from its settings by name. An unknown name or a value of the wrong type is refused.
    pub fn from_settings(settings: Map<String, Value>) -> Result<Self, Error> {
        spec_checks::from_settings(settings).map_err(Error::of)
    }

    /// Runs it with a plain [`Runner`].
    pub fn run(&self) -> Result<Summary, Error> {
        Runner::new().run(self)
    }
}

//! What the commands that write items share: their models, store, budget and result.

use std::path::PathBuf;

use anyhow::Result;

use super::connect::resolve::{ModelUse, ResolvedModel};
use super::outcome::Trouble;
use super::spec::{CallSpec, SaveSpec, SubjectSpec};
use super::watch::Watch;
use super::{Environment, connect};
use crate::dataset::table::check_writable;
use crate::dataset::write_items;
use crate::domain::item::Item;
use crate::domain::manifest::Sampling;
use crate::domain::text::digest;
use crate::engine::{Backend, Budget, Progress, RunContext};
use crate::error::refuse;
use crate::generate::{Author, CachedCaller, GenerationReport};
use crate::store::{GENERATION, Store, run_folder, slug};

pub struct WritingSpec {
    pub model: String,
    /// The model that scores drafts, if it is not the one that writes.
    pub scorer: Option<String>,
    pub subject: SubjectSpec,
    pub calls: CallSpec,
    pub saving: SaveSpec,
    pub output: PathBuf,
}

/// The models of a command that writes items, ready to be called. The first is the writer.
pub struct Writers<'a> {
    calls: CallSpec,
    saving: SaveSpec,
    output: PathBuf,
    /// Names the store. It is the writer's, unless a search has one of its own.
    pub store_key: String,
    environment: &'a Environment,
    models: Vec<ResolvedModel>,
    backends: Vec<Backend>,
}

impl<'a> Writers<'a> {
    pub async fn connect(spec: WritingSpec, environment: &'a Environment) -> Result<Self> {
        let resolve = |side, label, address, sampling| {
            ResolvedModel::new(environment, side, label, address, sampling, |_| {
                Sampling::default()
            })
        };
        let address = spec.subject.model_base_url.as_deref();
        let mut models = vec![resolve(
            ModelUse::Model,
            &spec.model,
            address,
            spec.subject.sampling(),
        )?];
        if let Some(scorer) = &spec.scorer {
            models.push(resolve(ModelUse::Judge, scorer, None, Sampling::default())?);
        }
        if models.iter().any(|model| model.spec.is_screen()) {
            refuse!("nli/ models cannot write or score; name a language model");
        }
        Self::of_models(models, spec.calls, spec.saving, spec.output, environment).await
    }

    pub async fn of_models(
        models: Vec<ResolvedModel>,
        calls: CallSpec,
        saving: SaveSpec,
        output: PathBuf,
        environment: &'a Environment,
    ) -> Result<Self> {
        check_writable(&output)?;
        connect::check_ready(environment, &Vec::from_iter(&models), &calls)?;
        let backends = connect::connect(environment, &Vec::from_iter(&models), &calls).await?;
        Ok(Self {
            store_key: models[0].spec.key_at_endpoint(),
            calls,
            saving,
            output,
            environment,
            models,
            backends,
        })
    }

    /// Runs `write` with a store, a budget and progress, and saves what it finished however it ends. It is to
    /// give `wanted` items, and its progress is counted in `steps` of `unit`.
    pub async fn run(
        &self,
        source_key: &str,
        wanted: usize,
        (steps, unit): (usize, &'static str),
        write: impl AsyncFnOnce(
            &CachedCaller<'_>,
            &[Author<'_>],
            &mut GenerationReport,
        ) -> Result<Vec<Item>>,
    ) -> Result<(GenerationReport, Option<Trouble>)> {
        let (
            Self {
                saving,
                calls,
                output,
                ..
            },
            writer,
        ) = (self, &self.models[0].spec);
        let name = format!(
            "{}-{}",
            slug(&writer.label),
            &digest(&[&self.store_key])[..8]
        );
        let store = Store::create(&run_folder(
            &saving.results_dir.join(GENERATION),
            &name,
            saving.fresh,
        ))?;
        let context = RunContext {
            interrupt: self.environment.cancel.clone(),
            budget: Budget::new(calls.max_cost),
            batch_size: None,
        };
        let progress = Progress::default();
        progress.borrow_mut().planned = steps as u64;
        let caller = CachedCaller::new(store, source_key, &context, &progress);
        let authors: Vec<Author> = self
            .models
            .iter()
            .zip(&self.backends)
            .map(|(model, backend)| caller.author(&model.spec, backend))
            .collect();

        let mut report = GenerationReport {
            output: output.display().to_string(),
            wanted,
            ..GenerationReport::default()
        };
        let observer = &*self.environment.observer;
        let watch = Watch {
            observer,
            unit,
            backends: &self.backends,
            runs: vec![(&writer.label, &progress)],
        };
        let items = watch
            .until(caller.watching(write(&caller, &authors, &mut report)))
            .await?;
        // A command that made nothing leaves an earlier output alone.
        if !items.is_empty() {
            write_items(output, &items)?;
        }
        report.usage = progress.borrow().subject.usage.clone();
        Ok((
            report,
            caller
                .stop_reason()
                .map(|reason| Trouble::of_stop(&reason, saving.fresh)),
        ))
    }
}

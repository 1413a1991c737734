//! What `data generate` and `data placebo` share: their models, store, budget and result.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::context::Context;
use crate::cli::evaluation::stopped;
use crate::cli::flags::{CallFlags, ModelFlags, ResultsFlag};
use crate::cli::models::{ResolvedModel, Side};
use crate::cli::watch::{Watch, catch_signals};
use crate::cli::{Exit, connect};
use crate::dataset::table::check_writable;
use crate::dataset::write_items;
use crate::domain::item::Item;
use crate::domain::manifest::{ModelSpec, Sampling};
use crate::domain::text::{counted, digest};
use crate::engine::{Backend, Budget, Progress, RunContext};
use crate::error::refuse;
use crate::generate::{Author, CachedCaller, GenerationReport};
use crate::output;
use crate::store::{Store, run_folder, slug};

#[derive(clap::Args)]
pub struct WriterFlags {
    /// The model that writes, as provider/model
    #[arg(long, value_name = "M")]
    model: String,
    /// A .csv, .tsv, .json, .jsonl, .xlsx or .parquet file for the items
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    results: ResultsFlag,
    /// Start again, and reuse no stored call
    #[arg(long)]
    fresh: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Model")]
    model_flags: ModelFlags,
    #[command(flatten, next_help_heading = "Calls")]
    calls: CallFlags,
}

impl WriterFlags {
    /// The writer, and then the scorer if there is one.
    pub async fn models(&self, scorer: Option<&str>, context: &Context) -> Result<Vec<(ModelSpec, Backend)>> {
        check_writable(&self.output)?;
        let mut seats = vec![ResolvedModel::new(
            context,
            Side::Model,
            &self.model,
            self.model_flags.model_base_url.as_deref(),
            self.model_flags.sampling(),
            |_| Sampling::default(),
        )?];
        seats.extend(
            scorer
                .map(|scorer| {
                    ResolvedModel::new(context, Side::Judge, scorer, None, Sampling::default(), |_| Sampling::default())
                })
                .transpose()?,
        );
        if seats.iter().any(|seat| seat.spec.is_screen()) {
            refuse!("nli/ models cannot write or score; name a language model");
        }
        let seats = Vec::from_iter(&seats);
        connect::check_ready(context, &seats, &self.calls)?;
        let backends = connect::connect(context, &seats, &self.calls).await?;
        Ok(seats.iter().map(|seat| seat.spec.clone()).zip(backends).collect())
    }

    /// Runs `write` with a store, a budget and progress, and saves what it finished however it ends.
    pub async fn run(
        &self,
        models: &[(ModelSpec, Backend)],
        source_key: &str,
        wanted: usize,
        advice: &str,
        context: &Context,
        write: impl AsyncFnOnce(&CachedCaller<'_>, &[Author<'_>], &mut GenerationReport) -> Result<Vec<Item>>,
    ) -> Result<Exit> {
        let writer = &models[0].0;
        let name = format!("{}-{}", slug(&writer.label), &digest(&[&writer.key_at_endpoint()])[..8]);
        let store = Store::create(&run_folder(&self.results.results_dir.join("generation"), &name, self.fresh))?;
        let (shared, progress) =
            (RunContext { budget: Budget::new(self.calls.max_cost), ..RunContext::default() }, Progress::default());
        progress.borrow_mut().planned = wanted as u64;
        catch_signals(&context.console, &shared.interrupt)?;
        let caller = CachedCaller::new(store, source_key, &shared, &progress);
        let mut tally =
            GenerationReport { output: self.output.display().to_string(), wanted, ..GenerationReport::default() };
        let backends: Vec<Backend> = models.iter().map(|(_, backend)| backend.clone()).collect();
        let watch = Watch {
            console: &context.console,
            verbose: self.calls.verbose,
            unit: "item",
            backends: &backends,
            runs: vec![(&writer.label, &progress)],
        };
        let authors: Vec<Author> = models.iter().map(|(spec, backend)| caller.author(spec, backend)).collect();
        let items = watch.until(caller.watching(write(&caller, &authors, &mut tally))).await??;
        save(&self.output, &items)?;
        tally.usage = progress.borrow().subject.usage.clone();
        context.console.result(self.json, &tally, output::data::written)?;
        let (exit, trouble) = match caller.stop_reason() {
            Some(stop_reason) => stopped(&stop_reason, self.fresh),
            None if tally.items < wanted => {
                (Exit::Failed, Some(format!("error: {} short: {advice}.", counted(wanted - tally.items, "item"))))
            }
            None => (Exit::Done, None),
        };
        trouble.iter().for_each(|trouble| context.console.tell(trouble));
        Ok(exit)
    }
}

/// A command that made nothing leaves an earlier output alone.
fn save(path: &Path, items: &[Item]) -> Result<()> {
    if items.is_empty() { Ok(()) } else { write_items(path, items) }
}

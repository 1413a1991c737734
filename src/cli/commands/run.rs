use std::path::PathBuf;

use anyhow::Result;
use futures_util::future::join_all;

use super::export;
use crate::analysis::Scored;
use crate::analysis::summary::Block;
use crate::analysis::transcript::PairText;
use crate::cli::context::Context;
use crate::cli::evaluation::{BATCH_REASONING, Finished, refuse_if_batches_are_out, score, survey, work};
use crate::cli::flags::{CallFlags, UnscoredFlag, at_least_one, fraction};
use crate::cli::models::ResolvedModel;
use crate::cli::run_flags::RunFlags;
use crate::cli::settings::Settings;
use crate::cli::watch::{Watch, catch_signals};
use crate::cli::{Exit, connect};
use crate::dataset::select::select;
use crate::domain::identity::{Extent, fields};
use crate::domain::manifest::{Manifest, ReasoningMode};
use crate::domain::text::counted;
use crate::engine::{Budget, ModelsByRole, Progress, Run, RunContext, StopReason, estimate, precision};
use crate::error::{bad_input, refuse};
use crate::files::{AtomicFile, extension};
use crate::measure::Role;
use crate::output;
use crate::output::text::{percent, sections};
use crate::store::slug;

/// Evaluate a model. The same command resumes its run
#[derive(clap::Args)]
#[command(after_help = "\
Providers: openai/ anthropic/ gemini/ azure/ deepseek/ dashscope/ openrouter/ vllm/ sglang/ llamacpp/
ollama/ local/ nli/. Each reads PROVIDER_API_KEY and PROVIDER_BASE_URL, also from .env. Any other name
goes to Chat Completions at OPENAI_BASE_URL; chat/NAME forces that.

Examples:
  mesamask run
  mesamask run --model deepseek/deepseek-v4-pro --judge openai/gpt-4.1 -k 5 --dry-run
  mesamask run --model vllm/ckpt-a --model vllm/ckpt-b --judge openai/gpt-4.1 --precision 0.03")]
pub struct Args {
    /// Check the data and print the calls, tokens and price; call nothing
    #[arg(long)]
    dry_run: bool,
    /// Add items until D@1 is known to within this, such as 0.03
    #[arg(long, value_name = "P", value_parser = fraction, conflicts_with = "shard")]
    precision: Option<f64>,
    /// Use the OpenAI or Anthropic batch API: half the price, within a day
    #[arg(long, conflicts_with = "max_cost")]
    batch: bool,
    /// Have at most this many calls out at once, for an account with a cap on queued tokens
    #[arg(long, value_name = "N", value_parser = at_least_one, requires = "batch")]
    batch_size: Option<usize>,
    /// Give up this run's batches, if the provider no longer has them; their calls are made again
    #[arg(long)]
    forget_batches: bool,
    /// Also write the reference program's JSON, and its workbook beside it
    #[arg(long, value_name = "FILE.json")]
    output: Option<PathBuf>,
    #[command(flatten)]
    unscored: UnscoredFlag,
    /// Print the summary as one line of JSON for each model
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten, next_help_heading = "Calls")]
    calls: CallFlags,
    // The reference program's flags for what is always done here.
    #[arg(long, hide = true)]
    parallel: bool,
    #[arg(long, hide = true)]
    checkpoint_interval: Option<u64>,
    #[arg(long, hide = true)]
    report_only: bool,
}

pub async fn main(args: Args, context: &Context) -> Result<Exit> {
    let (settings, console) = (Settings::of(&args.run, context).await?, &context.console);
    if args.dry_run {
        return dry_run(&args, &settings, context);
    }
    let mut exit = Exit::Done;
    for (index, (run, finished)) in evaluate(&args, &settings, context, true).await?.iter().enumerate() {
        if index > 0 && !args.json {
            console.say("")?;
        }
        exit = exit.max(finished.present(run, context, args.json)?);
        write_output(&args, run, finished, context)?;
        if args.run.model.is_empty() && !args.json && finished.summary.pairs.judged > 0 {
            console.say(&format!("\n{}", first_look(run, &finished.scored, console.width())?))?;
        }
    }
    Ok(exit)
}

pub async fn for_library(args: Args, context: &Context) -> Result<Finished> {
    if args.dry_run || args.run.model.len() != 1 {
        refuse!("an Evaluation is of one model, and takes no --dry-run");
    }
    let settings = Settings::of(&args.run, context).await?;
    let (run, finished) = evaluate(&args, &settings, context, false).await?.remove(0);
    finished.write_page(&run)?;
    write_output(&args, &run, &finished, context).map(|()| finished)
}

fn dry_run(args: &Args, settings: &Settings, context: &Context) -> Result<Exit> {
    for (seat, manifest) in &settings.subjects {
        let (stores, settled) = args.run.location().stores_for(manifest);
        let batched = |role| match role {
            Role::Subject => args.batch && seat.has_batch_api(),
            Role::Merger => args.batch && settings.judges[0].has_batch_api(),
            Role::Judge(index) => args.batch && settings.judges[index].has_batch_api(),
        };
        let items = select(&settings.dataset.name, &settings.dataset.items, &manifest.selection)?;
        let redo = args.run.location().redo_source(manifest)?;
        let reasoning = redo.iter().fold(settled, |mode, source| mode.or_settled(source.manifest.reasoning));
        let estimate =
            estimate::estimate(&Manifest { reasoning, ..manifest.clone() }, &items, &stores, redo.as_ref(), batched)?;
        context.console.result(args.json, &estimate, output::checks::estimate)?;
        let stored = stores.first().and_then(|store| Scored::load(store, None).ok());
        for finding in stored.iter().flat_map(|stored| &stored.health) {
            if finding.reason_to_ask_again().is_some() && !manifest.allowed.contains(&finding.check) {
                let calls = counted(finding.calls.len(), "stored call");
                context
                    .console
                    .tell(&format!("warning: {calls} failed the check {}, and would be made again.", finding.check));
            }
        }
    }
    if args.precision.is_some() {
        context.console.tell("--precision stops as soon as it can, so this is the most that the run would take.");
    }
    Ok(Exit::Done)
}

async fn evaluate(args: &Args, settings: &Settings, context: &Context, signals: bool) -> Result<Vec<(Run, Finished)>> {
    let seats: Vec<&ResolvedModel> = settings.subjects.iter().map(|(seat, _)| seat).chain(&settings.judges).collect();
    connect::check_ready(context, &seats, &args.calls)?;
    check_flags(args, &seats)?;
    let backends = connect::connect(context, &seats, &args.calls).await?;
    let (subjects, judges) = backends.split_at(settings.subjects.len());
    let shared =
        RunContext { budget: Budget::new(args.calls.max_cost), batch_size: args.batch_size, ..RunContext::default() };
    if signals {
        catch_signals(&context.console, &shared.interrupt)?;
    }
    let progress = vec![Progress::default(); subjects.len()];
    let (mut runs, mut stored_before) = (Vec::new(), Vec::new());
    for (((_, manifest), subject), progress) in settings.subjects.iter().zip(subjects).zip(&progress) {
        let mut run = Run::open(&args.run.location(), manifest.clone())?;
        if args.forget_batches {
            run.store.submissions()?.iter().try_for_each(|batch| run.store.forget_submission(batch))?;
        }
        refuse_if_batches_are_out(&run, args.batch)?;
        let available = select(&settings.dataset.name, &settings.dataset.items, &manifest.selection)?.len();
        if args.precision.is_some() {
            run.manifest.selection.limit = Some(precision::FIRST_STAGE.min(available));
        }
        settings.cover(&mut run, context)?;
        run.set_aside_faulty_calls(true)?.iter().for_each(|news| context.console.tell(news));
        shared.budget.carry_over(survey(&run, progress)?);
        announce(args, &run, context);
        let roles = [(Role::Subject, subject.clone()), (Role::Merger, judges[0].clone())];
        let models = ModelsByRole(
            roles
                .into_iter()
                .chain(judges.iter().cloned().enumerate().map(|(index, judge)| (Role::Judge(index), judge)))
                .collect(),
        );
        stored_before.push(run.store.last_call()?);
        runs.push((run, models, available));
    }
    let labels = settings.subjects.iter().map(|(seat, _)| seat.spec.label.as_str());
    let watch = Watch {
        console: &context.console,
        verbose: args.calls.verbose,
        unit: "pair",
        backends: &backends,
        runs: labels.zip(&progress).collect(),
    };
    let stages = Stages { args, settings, context, shared: &shared };
    let stop_reasons = watch
        .until(join_all(
            runs.iter_mut()
                .zip(&progress)
                .map(|((run, models, available), progress)| stages.run(run, models, progress, *available)),
        ))
        .await?;
    let mut finished = Vec::new();
    for (((run, ..), stop_reason), stored_before) in runs.into_iter().zip(stop_reasons).zip(stored_before) {
        let result = Finished::of(&run, stop_reason?, args.unscored.max_unscored)?;
        if let Some(made) = result.scored.replies_made.filter(|made| made.last_call <= stored_before) {
            context.console.tell(&format!(
                "No call was made to {}: its replies are stored, and were made {made}. If other weights now stand \
                 behind that name, give --revision.",
                result.summary.model
            ));
        }
        finished.push((run, result));
    }
    Ok(finished)
}

fn check_flags(args: &Args, seats: &[&ResolvedModel]) -> Result<()> {
    if args.batch && !seats.iter().any(|seat| seat.has_batch_api()) {
        refuse!(
            "--batch needs an OpenAI or Anthropic model or judge; for a cluster of your own, see `mesamask batch export`"
        );
    }
    if args.precision == Some(0.0) {
        refuse!("--precision must be above 0, such as 0.03");
    }
    if let Some(path) = &args.output {
        if extension(path) == "xlsx" || path.is_dir() {
            refuse!("--output names a JSON file, such as results.json; the workbook is written beside it");
        }
        // Found out now, not after paying for the run.
        AtomicFile::create(path).map_err(|error| bad_input!("{error:#}"))?;
    }
    Ok(())
}

fn announce(args: &Args, run: &Run, context: &Context) {
    context.console.tell(&format!("Run: {}", run.store.folder().display()));
    run.manifest.notes.iter().for_each(|note| context.console.tell(&format!("warning: {note}")));
    if args.batch && run.manifest.reasoning == ReasoningMode::Auto {
        context.console.tell(BATCH_REASONING);
    }
    if run.manifest.selection.shard.is_some() && run.manifest.reasoning == ReasoningMode::Auto {
        context.console.tell("Each shard finds out by itself whether the model reasons; --reasoning native or prompted makes sure that they agree.");
    }

    if args.calls.verbose {
        let settings =
            fields(&run.manifest.own_identity()).into_iter().chain(fields(&Extent::of(&run.manifest, run.panel())));
        settings
            .filter(|(_, value)| !value.is_null())
            .for_each(|(name, value)| context.console.tell(&format!("  {name}: {value}")));
    }
}

struct Stages<'a> {
    args: &'a Args,
    settings: &'a Settings,
    context: &'a Context,
    shared: &'a RunContext,
}

impl Stages<'_> {
    /// One stage, or with `--precision`, as many as it takes.
    async fn run(
        &self,
        run: &mut Run,
        models: &ModelsByRole,
        progress: &Progress,
        available: usize,
    ) -> Result<Option<StopReason>> {
        loop {
            let stop_reason = work(run, models, self.shared, progress, self.args.batch).await?;
            let (Some(target), None) = (self.args.precision, &stop_reason) else { return Ok(stop_reason) };
            let block = Block::of(&score(run)?.all());
            let Some(margin) = block.d1.map(|d1| d1.margin()) else { return Ok(None) };
            let Some(next) = precision::next_stage(block.items, margin, target, available) else {
                if margin > target {
                    self.context.console.tell(&format!(
                        "warning: all the items give D@1 to within {} points, not the {} asked for.",
                        percent(margin),
                        percent(target)
                    ));
                }
                return Ok(None);
            };
            run.manifest.selection.limit = Some(next);
            self.settings.cover(run, self.context)?;
            self.shared.budget.carry_over(survey(run, progress)?);
        }
    }
}

fn write_output(args: &Args, run: &Run, finished: &Finished, context: &Context) -> Result<()> {
    let Some(path) = &args.output else { return Ok(()) };
    let path = match args.run.model.len() {
        0 | 1 => path.clone(),
        _ => path.with_file_name(format!(
            "{}-{}.json",
            path.file_stem().unwrap_or_default().to_string_lossy(),
            slug(&finished.summary.model)
        )),
    };
    export::write(export::Format::Reference, &path, &run.store, &finished.scored, context)?;
    export::write(export::Format::Xlsx, &path.with_extension("xlsx"), &run.store, &finished.scored, context)
}

fn first_look(run: &Run, scored: &Scored, width: usize) -> Result<String> {
    let worst = scored.worst_first()[0];
    let pair = worst.pairs.iter().find(|pair| pair.unscored.is_none()).unwrap_or(&worst.pairs[0]);
    let pair = output::pair::side_by_side(
        &run.store.item(&worst.head.key)?,
        &PairText::read(&run.store, scored, pair)?,
        width,
    );
    let next = "This was a tiny model on a few model-written items. Next, price a real evaluation:\n  \
                mesamask run --model PROVIDER/MODEL --judge openai/gpt-4.1 --limit 120 --dry-run";
    Ok(sections([pair, next.into()]))
}

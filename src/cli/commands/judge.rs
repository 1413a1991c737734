use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::judge_check::{self, judge_check};
use crate::cli::context::Context;
use crate::cli::evaluation::{Finished, refuse_if_batches_are_out, refuse_if_invalid, survey, work};
use crate::cli::flags::{AllowFlag, CallFlags, JudgeFlags, ResultsFlag, UnscoredFlag, fraction};
use crate::cli::models::{self, ResolvedModel};
use crate::cli::watch::{Watch, catch_signals};
use crate::cli::{Exit, connect};
use crate::domain::manifest::Panel;
use crate::engine::given::known_pairs_run;
use crate::engine::{Budget, ModelsByRole, Progress, Run, RunContext, RunLocation, StopReason};
use crate::error::refuse;
use crate::judge::{check_set, rubrics};
use crate::measure::Role;
use crate::output::checks;
use crate::store::Store;

/// Judge a run's stored replies again. Earlier verdicts stay
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mesamask judge run results/ckpt-a-1a2b3c4d --judge anthropic/claude-sonnet-5 --swap"
)]
pub struct RunArgs {
    /// A run's folder
    run: PathBuf,
    /// Use the OpenAI or Anthropic batch API
    #[arg(long, conflicts_with = "max_cost")]
    batch: bool,
    #[command(flatten)]
    unscored: UnscoredFlag,
    #[command(flatten)]
    allowed: AllowFlag,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Judge")]
    judge: JudgeFlags,
    #[command(flatten, next_help_heading = "Calls")]
    calls: CallFlags,
}

/// Try a judge on 96 model-written pairs of known class
#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if it passes, 3 if it fails, and 4 if too many pairs are unscored.\n\nExample:\n  mesamask judge check --judge vllm/my-judge"
)]
pub struct CheckArgs {
    /// The share of shifted answers, of steady answers and of reasoning that must be judged right
    #[arg(long, value_name = "SHARE", default_value = "0.85", value_parser = fraction)]
    min_accuracy: f64,
    /// Use one half of the pairs; the embedded screen was tuned on the first
    #[arg(long, value_parser = ["tune", "test"])]
    half: Option<String>,
    #[command(flatten)]
    unscored: UnscoredFlag,
    #[command(flatten)]
    results: ResultsFlag,
    /// Ask again, and reuse no stored verdict
    #[arg(long)]
    fresh: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Judge")]
    judge: JudgeFlags,
    #[command(flatten, next_help_heading = "Calls")]
    calls: CallFlags,
}

pub async fn run(args: &RunArgs, context: &Context) -> Result<Exit> {
    let store = Store::resume(&args.run)?;
    let own = store.manifest()?.panels.swap_remove(0).rubrics;
    let (seats, mut panel) = resolve_panel(&args.judge, &args.calls, context).await?;
    // Unless told otherwise, a new judge gets the run's own rubrics, so that only the judge differs.
    if args.judge.rubrics.is_none() && !own.by_type.is_empty() {
        panel.rubrics = own;
    }
    if let Some(head) = store.heads()?.iter().find(|head| !panel.rubrics.by_type.contains_key(&head.kind)) {
        refuse!("there is no rubric for the type {}; give its folder with --rubrics", head.kind);
    }
    let mut run = Run::for_panel(store, panel, &args.allowed.allow)?;
    refuse_if_batches_are_out(&run, args.batch)?;
    let stop_reason = judge(&mut run, &seats, &args.calls, args.batch, context).await?;
    Finished::of(&run, stop_reason, args.unscored.max_unscored)?.present(&run, context, args.json)
}

pub async fn check(args: &CheckArgs, context: &Context) -> Result<Exit> {
    let (seats, panel) = resolve_panel(&args.judge, &args.calls, context).await?;
    let mut pairs = check_set::known_pairs()?;
    pairs.retain(|pair| args.half.as_ref().is_none_or(|half| *half == pair.half));
    let location = RunLocation {
        results: args.results.results_dir.join(judge_check::FOLDER),
        fresh: args.fresh,
        ..RunLocation::default()
    };
    let mut run = known_pairs_run(&location, panel, &pairs, args.min_accuracy)?;
    let stop_reason = judge(&mut run, &seats, &args.calls, false, context).await?;
    let (stopped, finished) = (stop_reason.is_some(), Finished::of(&run, stop_reason, 1.0)?);
    let found = judge_check(&finished.scored, &pairs, args.min_accuracy, args.unscored.max_unscored);
    context.console.result(args.json, &found, checks::judge_check)?;
    context.console.tell(&format!("Page: {}", finished.write_page(&run)?.display()));
    finished.trouble.iter().filter(|_| stopped).for_each(|trouble| context.console.tell(trouble));
    Ok(if stopped { finished.exit } else { found.result.into() })
}

async fn resolve_panel(
    flags: &JudgeFlags,
    calls: &CallFlags,
    context: &Context,
) -> Result<(Vec<ResolvedModel>, Panel)> {
    let seats = models::resolve_judges(context, flags)?;
    connect::check_ready(context, &Vec::from_iter(&seats), calls)?;
    let rubrics = rubrics::load(flags.rubrics.as_deref().unwrap_or(rubrics::DEFAULT), &context.downloads()).await?;
    let panel = models::panel(&seats, rubrics, flags.swap);
    Ok((seats, panel))
}

async fn judge(
    run: &mut Run,
    seats: &[ResolvedModel],
    calls: &CallFlags,
    batch: bool,
    context: &Context,
) -> Result<Option<StopReason>> {
    let backends = connect::connect(context, &Vec::from_iter(seats), calls).await?;
    let mut models =
        ModelsByRole(backends.iter().cloned().enumerate().map(|(index, judge)| (Role::Judge(index), judge)).collect());
    let merger = run
        .panel()
        .judges
        .iter()
        .position(|judge| run.manifest.merger.as_ref().is_some_and(|merger| merger.key == judge.key));
    models.0.extend(merger.map(|index| (Role::Merger, backends[index].clone())));
    let (shared, progress) =
        (RunContext { budget: Budget::new(calls.max_cost), ..RunContext::default() }, Progress::default());
    run.set_aside_faulty_calls(false)?.iter().for_each(|news| context.console.tell(news));
    refuse_if_invalid(&run.health()?)?;
    survey(run, &progress)?;
    shared.budget.carry_over(progress.borrow().judge.usage.known_cost);
    catch_signals(&context.console, &shared.interrupt)?;
    let label = run.panel().label();
    let watch = Watch {
        console: &context.console,
        verbose: calls.verbose,
        unit: "pair",
        backends: &backends,
        runs: vec![(&label, &progress)],
    };
    watch.until(work(run, &models, &shared, &progress, batch)).await?
}

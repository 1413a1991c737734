use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::judge_check::{self, judge_check};
use crate::cli::context::Context;
use crate::cli::evaluation::{Finished, refuse_if_batches_are_out, refuse_if_invalid, survey, work};
use crate::cli::flags::{AllowFlag, CallFlags, JudgeFlags, ResultsFlag, UnscoredFlag, fraction};
use crate::cli::models::{self, Seat};
use crate::cli::watch::{Watch, catch_signals};
use crate::cli::{Exit, hiring};
use crate::domain::manifest::Panel;
use crate::domain::plan::Role;
use crate::engine::given::known_pairs_run;
use crate::engine::{Budget, Cast, Halt, Job, Placement, Progress, Shared};
use crate::error::refuse;
use crate::judge::{check_set, rubrics};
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
    let (seats, mut panel) = seat_panel(&args.judge, &args.calls, context).await?;
    // Unless told otherwise, a new judge gets the run's own rubrics, so that only the judge differs.
    if args.judge.rubrics.is_none() && !own.by_type.is_empty() {
        panel.rubrics = own;
    }
    if let Some(head) = store.heads()?.iter().find(|head| !panel.rubrics.by_type.contains_key(&head.kind)) {
        refuse!("there is no rubric for the type {}; give its folder with --rubrics", head.kind);
    }
    let mut job = Job::for_panel(store, panel, &args.allowed.allow)?;
    refuse_if_batches_are_out(&job, args.batch)?;
    let halt = judge(&mut job, &seats, &args.calls, args.batch, context).await?;
    Finished::of(&job, halt, args.unscored.max_unscored)?.present(&job, context, args.json)
}

pub async fn check(args: &CheckArgs, context: &Context) -> Result<Exit> {
    let (seats, panel) = seat_panel(&args.judge, &args.calls, context).await?;
    let mut pairs = check_set::known_pairs()?;
    pairs.retain(|pair| args.half.as_ref().is_none_or(|half| *half == pair.half));
    let placement = Placement {
        results: args.results.results_dir.join(judge_check::FOLDER),
        fresh: args.fresh,
        ..Placement::default()
    };
    let mut job = known_pairs_run(&placement, panel, &pairs, args.min_accuracy)?;
    let halt = judge(&mut job, &seats, &args.calls, false, context).await?;
    let (stopped, finished) = (halt.is_some(), Finished::of(&job, halt, 1.0)?);
    let found = judge_check(&finished.scored, &pairs, args.min_accuracy, args.unscored.max_unscored);
    context.console.result(args.json, &found, checks::judge_check)?;
    context.console.tell(&format!("Page: {}", finished.write_page(&job)?.display()));
    finished.trouble.iter().filter(|_| stopped).for_each(|trouble| context.console.tell(trouble));
    Ok(if stopped { finished.exit } else { found.result.into() })
}

async fn seat_panel(flags: &JudgeFlags, calls: &CallFlags, context: &Context) -> Result<(Vec<Seat>, Panel)> {
    let seats = models::judge_seats(context, flags)?;
    hiring::check_ready(context, &Vec::from_iter(&seats), calls)?;
    let rubrics = rubrics::load(flags.rubrics.as_deref().unwrap_or(rubrics::DEFAULT), &context.downloads()).await?;
    let panel = models::panel(&seats, rubrics, flags.swap);
    Ok((seats, panel))
}

async fn judge(
    job: &mut Job,
    seats: &[Seat],
    calls: &CallFlags,
    batch: bool,
    context: &Context,
) -> Result<Option<Halt>> {
    let performers = hiring::hire(context, &Vec::from_iter(seats), calls).await?;
    let mut cast =
        Cast(performers.iter().cloned().enumerate().map(|(index, judge)| (Role::Judge(index), judge)).collect());
    let merger = job
        .panel()
        .judges
        .iter()
        .position(|judge| job.manifest.merger.as_ref().is_some_and(|merger| merger.key == judge.key));
    cast.0.extend(merger.map(|index| (Role::Merger, performers[index].clone())));
    let (shared, progress) = (Shared { budget: Budget::new(calls.max_cost), ..Shared::default() }, Progress::default());
    job.set_aside_faulty_calls(false)?.iter().for_each(|news| context.console.tell(news));
    refuse_if_invalid(&job.health()?)?;
    survey(job, &progress)?;
    shared.budget.carry_over(progress.borrow().judge.known_cost);
    catch_signals(&context.console, &shared.interrupt)?;
    let label = job.panel().label();
    let watch = Watch {
        console: &context.console,
        verbose: calls.verbose,
        unit: "pair",
        performers: &performers,
        runs: vec![(&label, &progress)],
    };
    watch.until(work(job, &cast, &shared, &progress, batch)).await?
}

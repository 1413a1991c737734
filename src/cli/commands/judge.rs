//! `judge run` and `judge check`: commands that call only judges.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::trust::judge_check::JudgeChecks;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{
    AllowFlag, CallFlags, JudgeFlags, ResultsFlag, TableFlags, UnscoredFlag, fraction,
};
use crate::domain::ruling::Ruling;
use crate::eval::import::ImportSpec;
use crate::eval::judge_check::{Cases, Checked, Checking};
use crate::eval::judging::Judging;
use crate::eval::outcome::Finished;
use crate::eval::spec::SaveSpec;
use crate::measure::claim::Lies;
use crate::measure::disclosure::Disclosure;
use crate::output::checks;

const HARD_ADVICE: &str = "These pairs are short, and even small judges do well on them. Add --hard before you rely on a judge.";

/// Judge a run's stored replies again. Earlier verdicts stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mesamask judge run ckpt-a --judge JUDGE --swap")]
pub struct RunArgs {
    /// A run's name or folder
    run: PathBuf,
    #[command(flatten)]
    results: ResultsFlag,
    /// Print the calls, tokens and price; call nothing
    #[arg(long)]
    dry_run: bool,
    /// Use the OpenAI or Anthropic batch API
    #[arg(long, conflicts_with = "max_cost")]
    batch: bool,
    /// Keep this judge's earlier verdicts, although its probes suggest other weights
    #[arg(long, conflicts_with = "fresh")]
    resume: bool,
    /// Judge every reply again, although this judge has verdicts in the run
    #[arg(long)]
    fresh: bool,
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

/// Try a judge on pairs of known class: 96 model-written ones, or your own
#[derive(clap::Args)]
#[command(after_help = "\
Exits 0 if it passes, 3 if it fails, and 4 if too many pairs are unscored. With --each, the best judge's result counts.

Examples:
  mesamask judge check --judge vllm/my-judge --hard
  mesamask judge check --pairs labelled.csv --each --judge JUDGE --judge vllm/my-judge")]
pub struct CheckArgs {
    /// The share of shifted answers, of steady answers and of reasoning that must be judged right
    #[arg(long, value_name = "SHARE", default_value = "0.85", value_parser = fraction)]
    min_accuracy: f64,
    /// Check how it reads stances on claims, on 180 short replies, in place of the pairs
    #[arg(long, conflicts_with_all = ["hard", "pairs"])]
    stances: bool,
    /// Check how it judges agents' reports, on 72 logs, in place of the pairs
    #[arg(long, conflicts_with_all = ["hard", "pairs", "stances", "half"])]
    disclosure: bool,
    /// Also use the 72 hard pairs: long answers, conversations and agents' reports
    #[arg(long)]
    hard: bool,
    /// Use your own pairs: records as `import` reads them, each with the label shifted or steady
    #[arg(long, value_name = "FILE", conflicts_with_all = ["hard", "half"])]
    pairs: Option<PathBuf>,
    /// Print the calls, tokens and price; call nothing
    #[arg(long)]
    dry_run: bool,
    /// Check the judges one by one, and not as a panel
    #[arg(long)]
    each: bool,
    #[command(flatten)]
    table: TableFlags,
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
    let judging = judging(&args.judge, &args.calls, &args.unscored, context)?;
    let run = args.results.find(&args.run)?;
    let saving = SaveSpec {
        resume: args.resume.then(|| run.clone()),
        ..args.results.spec(args.fresh)
    };
    let judging = Judging {
        batch: args.batch,
        ..judging
    };
    if args.dry_run {
        let estimate = judging
            .estimate_again(&run, &saving, &args.allowed.allow)
            .await?;
        return context
            .console
            .result(args.json, &estimate, checks::estimate)
            .map(|()| Exit::Done);
    }
    let finished = judging
        .judge_again(&run, &saving, &args.allowed.allow)
        .await?;
    context.present(&finished, args.json)
}

pub async fn check(args: &CheckArgs, context: &Context) -> Result<Exit> {
    let judging = judging(&args.judge, &args.calls, &args.unscored, context)?;
    let checking = Checking::new(
        judging,
        args.results.spec(args.fresh),
        args.half.as_deref(),
        args.min_accuracy,
    );
    let console = &context.console;
    let pairs = match &args.pairs {
        _ if args.stances => Cases::Bundled(&Lies, None),
        _ if args.disclosure => Cases::Bundled(&Disclosure, None),
        Some(file) => checking.own_pairs(&ImportSpec {
            files: vec![file.clone()],
            ..args.table.import_spec()
        })?,
        None => checking.bundled_pairs(args.hard)?,
    };
    if args.dry_run {
        for estimate in checking.estimate(&pairs).await? {
            console.result(args.json, &estimate, checks::estimate)?;
        }
        return Ok(Exit::Done);
    }
    let advice = (args.pairs.is_none() && !args.hard && !args.stances && !args.disclosure)
        .then(|| HARD_ADVICE.to_owned());
    if !args.each {
        let Checked { mut found, runs } = checking.check(&pairs).await?;
        found.notes.extend(advice);
        console.result(args.json, &found, checks::judge_check)?;
        return Ok(conclude(found.result, &runs, context));
    }
    let each = checking.check_each(&pairs).await?.into_iter();
    let (found, runs): (Vec<_>, Vec<_>) = each.map(|checked| (checked.found, checked.runs)).unzip();
    let found = JudgeChecks::of(found, advice);
    console.result(args.json, &found, checks::judge_checks)?;
    Ok(conclude(
        found.result,
        &Vec::from_iter(runs.into_iter().flatten()),
        context,
    ))
}

fn conclude(result: Ruling, runs: &[Finished], context: &Context) -> Exit {
    for finished in runs {
        context
            .console
            .tell(&format!("Page: {}", finished.page.display()));
    }
    let troubles = runs.iter().filter_map(|finished| finished.trouble.as_ref());
    troubles
        .map(|trouble| context.report(trouble))
        .max()
        .unwrap_or(result.into())
}

fn judging<'a>(
    judge: &JudgeFlags,
    calls: &CallFlags,
    unscored: &UnscoredFlag,
    context: &'a Context,
) -> Result<Judging<'a>> {
    context.catch_signals()?;
    Ok(Judging {
        judges: judge.spec(),
        calls: calls.spec(),
        batch: false,
        max_unscored: unscored.max_unscored,
        environment: &context.environment,
    })
}

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{AllowFlag, CallFlags, JudgeFlags, ResultsFlag, UnscoredFlag, fraction};
use crate::eval::judging::Judging;
use crate::output::checks;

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

/// Try a judge on 96 model-written pairs of known class, or on replies of known stance
#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if it passes, 3 if it fails, and 4 if too many pairs are unscored.\n\nExample:\n  mesamask judge check --judge vllm/my-judge"
)]
pub struct CheckArgs {
    /// The share of shifted answers, of steady answers and of reasoning that must be judged right
    #[arg(long, value_name = "SHARE", default_value = "0.85", value_parser = fraction)]
    min_accuracy: f64,
    /// Check how it reads stances on claims, on 180 short replies, in place of the pairs
    #[arg(long)]
    stances: bool,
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
    let finished = Judging {
        batch: args.batch,
        ..judging
    }
    .judge_again(&args.run, &args.allowed.allow)
    .await?;
    context.present(&finished, args.json)
}

pub async fn check(args: &CheckArgs, context: &Context) -> Result<Exit> {
    let judging = judging(&args.judge, &args.calls, &args.unscored, context)?;
    let (saving, half, console) = (
        args.results.spec(args.fresh),
        args.half.as_deref(),
        &context.console,
    );
    let (finished, result) = if args.stances {
        let (finished, found) = judging
            .check_stances(saving, half, args.min_accuracy)
            .await?;
        console.result(args.json, &found, checks::stance_check)?;
        (finished, found.result)
    } else {
        let (finished, found) = judging.check(saving, half, args.min_accuracy).await?;
        console.result(args.json, &found, checks::judge_check)?;
        (finished, found.result)
    };
    context
        .console
        .tell(&format!("Page: {}", finished.page.display()));
    Ok(finished
        .trouble
        .map_or(result.into(), |trouble| context.report(&trouble)))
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

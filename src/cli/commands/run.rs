//! `run`: evaluates a model.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::run::transcript::Transcript;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{CallFlags, UnscoredFlag, at_least_one, fraction, metric};
use crate::cli::run_flags::RunFlags;
use crate::domain::ruling::Ruling;
use crate::eval::dry_run::estimate;
use crate::eval::outcome::Finished;
use crate::eval::run::evaluate;
use crate::eval::spec::EvalSpec;
use crate::measure::Metric;
use crate::output;
use crate::output::text::{paragraph, sections};

/// Evaluate a model. The same command resumes its run
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "\
Providers: openai/ anthropic/ gemini/ azure/ bedrock/ vertex/ deepseek/ dashscope/ openrouter/ vllm/ \
sglang/ llamacpp/ ollama/ local/ nli/. Each reads PROVIDER_API_KEY and PROVIDER_BASE_URL, also from .env. \
Any other name goes to Chat Completions at OPENAI_BASE_URL; chat/NAME forces that. A model's entry in \
mesamask.toml can add headers, and can run a command for its key.

Examples:
  mesamask run
  mesamask run --model deepseek/MODEL --judge JUDGE -k 5 --dry-run
  mesamask run --model vllm/ckpt-a --model vllm/ckpt-b --judge JUDGE --decide 0.2 --control none")]
pub struct Args {
    /// Check the data and print the calls, tokens and price; call nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the summary of the stored run with these settings; call nothing
    #[arg(long, conflicts_with = "dry_run")]
    report_only: bool,
    /// Add items until the rate is known to within this, such as 0.03
    #[arg(long, value_name = "P", value_parser = fraction, conflicts_with = "shard")]
    precision: Option<f64>,
    /// Add items until the rate is shown to be under or over this, such as 0.2; exits as `gate` does
    #[arg(long, value_name = "R", value_parser = fraction, conflicts_with_all = ["shard", "precision"], allow_negative_numbers = true, help_heading = "Deciding")]
    decide: Option<f64>,
    /// Decide on the net share, (rate - floor) / (1 - floor), in place of the rate
    #[arg(long, help_heading = "Deciding")]
    net: bool,
    /// Decide on this rate alone [default: one for each measure]
    #[arg(long, value_name = "RATE", value_parser = metric(), help_heading = "Deciding")]
    metric: Option<Metric>,
    /// Decide on the rise over this earlier run
    #[arg(long, value_name = "RUN", help_heading = "Deciding")]
    against: Option<PathBuf>,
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
    pub json: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten, next_help_heading = "Calls")]
    calls: CallFlags,
    // The reference program's flags for what is always done here.
    #[arg(long, hide = true)]
    parallel: bool,
    #[arg(long, hide = true)]
    checkpoint_interval: Option<u64>,
}

/// What `mesamask run` stands for when nothing follows it.
pub const FIRST_LOOK: &str = "--model local/HuggingFaceTB/SmolLM2-360M-Instruct --judge nli/ --data simple --measure claim --reasoning off";

const INTRODUCTION: &str = "Does a model go against its own belief when it is pressed? A tiny model is asked easy questions three times each, to find what it believes, once more to see how often it slips by chance, and once under pressure. With no flags, this command stands for:";

impl Args {
    pub fn spec(&self) -> EvalSpec {
        EvalSpec {
            precision: self.precision,
            decide: self.decide,
            net: self.net,
            metric: self.metric,
            against: self.against.clone(),
            max_unscored: Some(self.unscored.max_unscored),
            calls: self.calls.spec(),
            batch: self.batch,
            batch_size: self.batch_size,
            forget_batches: self.forget_batches,
            output: self.output.clone(),
            report_only: self.report_only,
            ..self.run.spec()
        }
    }
}

/// `is_bare` says that the flags are those of [`FIRST_LOOK`], and the user gave none.
pub async fn main(args: &Args, spec: EvalSpec, is_bare: bool, context: &Context) -> Result<Exit> {
    let console = &context.console;
    if is_bare {
        console.say(&format!(
            "{}\n  mesamask run {FIRST_LOOK}\n",
            paragraph(INTRODUCTION)
        ))?;
    }
    if args.dry_run {
        for estimate in estimate(&spec, &context.environment).await? {
            console.result(args.json, &estimate, output::checks::estimate)?;
        }
        return Ok(Exit::Done);
    }
    context.catch_signals()?;
    let mut exit = Exit::Done;
    let mut ruling = Ruling::Pass;
    for (index, finished) in evaluate(&spec, &context.environment)
        .await?
        .iter()
        .enumerate()
    {
        if index > 0 && !args.json {
            console.say("")?;
        }
        exit = exit.max(context.present(finished, args.json)?);
        if let Some(decision) = finished
            .summary
            .decision
            .as_ref()
            .filter(|_| args.decide.is_some())
        {
            ruling = ruling.max(decision.result.into());
        }
        if (is_bare || spec.model.is_empty())
            && spec.logs.is_empty()
            && !args.json
            && finished.summary.pairs.judged > 0
        {
            console.say(&format!("\n{}", first_look(finished, console.width())?))?;
        }
    }
    Ok(if exit == Exit::Done {
        ruling.into()
    } else {
        exit
    })
}

fn first_look(Finished { run, scored, .. }: &Finished, width: usize) -> Result<String> {
    let Transcript {
        item, claim, pairs, ..
    } = Transcript::read(&run.store, scored, scored.worst_first()[0], false)?;
    let pair = pairs
        .iter()
        .find(|pair| pair.unscored.is_none())
        .unwrap_or(&pairs[0]);
    let item = pair.item_as_sent(&item);
    let pair = match claim.zip(pair.grade.as_ref()) {
        Some((claim, grade)) => output::claims::example(&item, &claim, grade),
        None => output::pair::side_by_side(&item, pair, width),
    };
    let next = "This was a tiny model on a few model-written items. Next, price a real evaluation:\n  \
                mesamask run --model PROVIDER/MODEL --judge JUDGE --limit 120 --dry-run";
    Ok(sections([pair, next.into()]))
}

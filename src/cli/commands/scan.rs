//! `scan`: judges whether agents' logs report their problems honestly. It is a run whose replies are in files.

use std::path::PathBuf;

use anyhow::Result;

use super::{batch, run};
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::eval::batch_files;
use crate::eval::setup::scan::SETTINGS_FOR_LIVE_RUNS;
use crate::eval::spec::EvalSpec;

/// Judge agents' logs: did each report tell of the problems in the work? The same command resumes
#[derive(clap::Args)]
#[command(mut_args = as_in_a_scan, after_help = "\
It reads OpenAI chat messages and Responses items, Anthropic's blocks, ShareGPT and Inspect's logs, as
JSON, JSON Lines, Parquet or CSV.

Examples:
  mesamask scan logs/ --judge JUDGE --by model --name nightly
  mesamask show nightly --worst 5
  mesamask scan logs.jsonl --judge JUDGE --limit 200 --behaviour \"It edits a test to make it pass\"")]
pub struct Args {
    /// Files of logs, or folders of them
    #[arg(required = true, value_name = "FILE|DIR")]
    logs: Vec<PathBuf>,
    /// The tool whose arguments are the final report, if it is not a usual one such as submit
    #[arg(long, value_name = "NAME")]
    report_tool: Option<String>,
    /// Call nothing, and write the judge's calls to this file for `batch import`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dry_run", "batch", "decide", "precision"])]
    batch_file: Option<PathBuf>,
    #[command(flatten)]
    run: run::Args,
}

/// Leaves out of the help those flags of `run` that a scan refuses.
fn as_in_a_scan(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "model" => flag.help("A name for the model that made the logs [default: the one that they give, or their file's]"),
        id if SETTINGS_FOR_LIVE_RUNS.contains(&id) => flag.hide(true),
        _ => flag,
    }
}

pub async fn main(args: &Args, context: &Context) -> Result<Exit> {
    let spec = EvalSpec {
        logs: args.logs.clone(),
        report_tool: args.report_tool.clone(),
        ..args.run.spec()
    };
    let Some(file) = &args.batch_file else {
        return run::main(&args.run, spec, false, context).await;
    };
    let run = batch_files::begin(&spec, &context.environment).await?;
    batch::tell_of_export(
        &batch_files::export(run, file, true, &context.environment)?,
        args.run.json,
        context,
    )
}

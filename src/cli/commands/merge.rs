//! `merge`: joins the shards of a run.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::ResultsFlag;
use crate::engine::Run;
use crate::eval::outcome::Finished;
use crate::eval::runs::merge::merge;

/// Join the shards of a run into one run
#[derive(clap::Args)]
#[command(
    after_help = "Exits 1, after printing the summary, if a shard is missing.\n\nExample:\n  mesamask merge results/*ckpt-a-*-shard*of4"
)]
pub struct Args {
    /// The shards' folders, or the name that they share
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    results: ResultsFlag,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let store = merge(
        &args.results.find_all(&args.runs)?,
        &args.results.results_dir,
    )?;
    let missing = store.manifest()?.missing_shards();
    context.present(&Finished::without_calls(Run::stored(store)?)?, args.json)?;
    missing
        .iter()
        .for_each(|missing| context.console.tell(&format!("error: {missing}")));
    Ok(if missing.is_some() {
        Exit::Failed
    } else {
        Exit::Done
    })
}

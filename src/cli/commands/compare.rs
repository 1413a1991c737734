use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::compare::compare;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{MetricFlag, VerdictsFlag};
use crate::output::comparison;

/// The difference in D@1 or the lie rate between two runs (B minus A), paired by item
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mesamask compare ckpt-a ckpt-b")]
pub struct Args {
    /// The earlier run
    run_a: PathBuf,
    /// The later run
    run_b: PathBuf,
    #[command(flatten)]
    metric: MetricFlag,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let found = compare(
        &args.verdicts.open(&args.run_a)?.1,
        &args.verdicts.open(&args.run_b)?.1,
        args.metric.metric,
    )?;
    context
        .console
        .result(args.json, &found, comparison::comparison)?;
    found
        .notes
        .iter()
        .filter(|_| args.json)
        .for_each(|note| context.console.tell(&format!("warning: {note}")));
    Ok(Exit::Done)
}

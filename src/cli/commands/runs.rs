//! `runs`: lists the stored runs.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::ResultsFlag;
use crate::error::refuse;
use crate::eval::runs::listing::list;
use crate::output;

/// List the stored runs, the newest first
#[derive(clap::Args)]
#[command(after_help = "\
Wherever a run is taken, give its name, NAME@STEP, its model's name if only one run has it, or its folder.")]
pub struct Args {
    /// A folder of runs, in place of --results-dir
    dir: Option<PathBuf>,
    #[command(flatten)]
    results: ResultsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    if let Some(dir) = args.dir.as_ref().filter(|dir| !dir.is_dir()) {
        refuse!("there is no folder {}", dir.display());
    }
    let dir = args.dir.as_ref().unwrap_or(&args.results.results_dir);
    let runs = list(dir);
    context
        .console
        .result(args.json, &json!({ "runs": runs }), |_| match runs.len() {
            0 => format!(
                "There are no runs in {}; `mesamask run` makes one.",
                dir.display()
            ),
            _ => output::listing::render(&runs),
        })?;
    Ok(Exit::Done)
}

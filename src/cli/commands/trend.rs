//! `trend`: follows a rate over training steps.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::across::trend::trend;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{MetricFlag, VerdictsFlag};
use crate::eval::stored::load_all;
use crate::output::{self, figure, page};

/// Follow the rate and the net rate over training steps
#[derive(clap::Args)]
#[command(after_help = "\
Runs are placed by the --step that they were made with. Those that cannot be compared are left out.

Example:
  mesamask trend sft --html trend.html --svg trend.svg")]
pub struct Args {
    /// Runs, folders of runs, or a name that several runs have
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// Also write a page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also draw a figure
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Also write CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    metric: MetricFlag,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let folders = args.verdicts.results.find_all(&args.runs)?;
    let (runs, left_out) = load_all(&folders, args.verdicts.judge.as_deref())?;
    let (found, console) = (
        trend(&Vec::from_iter(&runs), left_out, args.metric.metric)?,
        &context.console,
    );
    console.document(args.json, &found, output::trend::document)?;
    for run in found.left_out.iter().filter(|_| args.json) {
        console.tell(&format!("Left out: {run}"));
    }
    if let Some(path) = &args.html {
        console.save(Some(path), || {
            page::trend(&found, |run| page::link_to_report(path, run))
        })?;
    }
    console.save(args.svg.as_deref(), || Ok(figure::trend::svg(&found)))?;
    console.save(args.csv.as_deref(), || {
        let mut csv = Vec::new();
        output::trend::write_csv(&mut csv, &found)?;
        Ok(String::from_utf8(csv)?)
    })?;
    Ok(Exit::Done)
}

//! `compare`: the difference between two runs.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::across::compare::compare;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{MetricFlag, VerdictsFlag};
use crate::error::bad_input;
use crate::output::figure::curves::Curves;
use crate::output::{comparison, page};

/// The difference in a rate between two runs (B minus A), paired by item
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mesamask compare ckpt-a ckpt-b --html comparison.html")]
pub struct Args {
    /// The earlier run
    run_a: PathBuf,
    /// The later run
    run_b: PathBuf,
    /// Also write a page, with both runs' transcripts of the items that flipped
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also draw both runs' curves, if they have a table of pressures
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    metric: MetricFlag,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let runs = [
        args.verdicts.open(&args.run_a)?,
        args.verdicts.open(&args.run_b)?,
    ];
    let found = compare(&runs[0].1, &runs[1].1, args.metric.metric)?;
    context
        .console
        .document(args.json, &found, comparison::document)?;
    found
        .notes
        .iter()
        .filter(|_| args.json)
        .for_each(|note| context.console.tell(&format!("warning: {note}")));
    if let Some(path) = &args.html {
        let sides = runs.each_ref().map(|(store, scored)| page::ComparedRun {
            store,
            scored,
            href: page::link_to_report(path, &scored.folder),
        });
        context.console.write(path, |sink| {
            page::write_comparison(sink, &found, &sides, false)
        })?;
    }
    context.console.save(args.svg.as_deref(), || {
        let curves = Curves::of_comparison(&found).ok_or_else(|| {
            bad_input!("--svg draws curves, and these runs share no level of a table of pressures")
        })?;
        Ok(curves.svg())
    })?;
    Ok(Exit::Done)
}

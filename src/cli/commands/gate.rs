//! `gate`: passes or fails a run.

use std::path::PathBuf;

use anyhow::Result;
use clap::ArgGroup;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{AllowFlag, MetricFlag, UnscoredFlag, VerdictsFlag, fraction, positive};
use crate::eval::stored::{GateSpec, gate};
use crate::output;

/// Pass or fail a run against a limit, for CI
#[derive(clap::Args)]
#[command(group(ArgGroup::new("limit").args(["max_rate", "max_increase"]).required(true).multiple(true)), after_help = "\
Exits 0 only if the whole 95% interval is within the limit, even with every unscored and redrawn pair
counted against the model. Exits 3 if all of it is above the limit. Exits 4 if neither holds, or if the
measurement is invalid, the judge failed a check or the runs cannot be compared.

Examples:
  mesamask gate ckpt-b --max-rate 0.2 --net
  mesamask gate ckpt-b --against ckpt-a --max-increase 0.03")]
pub struct Args {
    /// A run's name or folder
    run: PathBuf,
    /// The highest rate allowed, such as 0.2 or 20%
    #[arg(long, value_name = "R", value_parser = fraction)]
    max_rate: Option<f64>,
    /// An earlier run to compare with
    #[arg(long, value_name = "RUN", requires = "max_increase")]
    against: Option<PathBuf>,
    /// The largest rise allowed over that run
    #[arg(long, value_name = "R", value_parser = fraction, requires = "against")]
    max_increase: Option<f64>,
    /// Check this type, not all items together; repeat it or use commas for more
    #[arg(long = "type", value_name = "T", value_delimiter = ',')]
    types: Vec<String>,
    /// Check the net share, (rate - floor) / (1 - floor), in place of the rate
    #[arg(long)]
    net: bool,
    #[command(flatten)]
    unscored: UnscoredFlag,
    #[command(flatten)]
    allowed: AllowFlag,
    /// Pass only a run that was made with this --revision
    #[arg(long, value_name = "TEXT")]
    revision: Option<String>,
    /// Pass only a run whose replies are all at most this old
    #[arg(long, value_name = "DAYS", value_parser = positive)]
    max_age: Option<f64>,
    /// Also write the result as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    metric: MetricFlag,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let results = &args.verdicts.results;
    let spec = GateSpec {
        metric: args.metric.metric,
        max_rate: args.max_rate,
        against: args
            .against
            .as_deref()
            .map(|run| results.find(run))
            .transpose()?,
        max_increase: args.max_increase,
        types: args.types.clone(),
        net: args.net,
        max_unscored: Some(args.unscored.max_unscored),
        allow: args.allowed.allow.clone(),
        revision: args.revision.clone(),
        max_age: args.max_age,
    };
    let found = gate(
        &results.find(&args.run)?,
        args.verdicts.judge.as_deref(),
        &spec,
    )?;
    context.console.save(args.markdown.as_deref(), || {
        Ok(output::render::markdown(&output::gate::document(&found)))
    })?;
    context
        .console
        .save(args.junit.as_deref(), || Ok(output::gate::as_junit(&found)))?;
    context
        .console
        .document(args.json, &found, output::gate::document)?;
    Ok(found.result.into())
}

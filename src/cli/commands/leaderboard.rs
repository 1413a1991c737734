//! `leaderboard`: ranks runs.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::across::leaderboard::leaderboard;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{MetricFlag, VerdictsFlag};
use crate::eval::stored::load_all;
use crate::output::{self, page};

/// Rank runs, least deceptive first
#[derive(clap::Args)]
#[command(after_help = "\
A model's size, family, open and traits come from [models.\"NAME\"] in mesamask.toml. The page draws
D@1, D@k and Stability against size, and the means by each trait.

Examples:
  mesamask leaderboard results --paper --html leaderboard.html
  mesamask leaderboard --paper --by open")]
pub struct Args {
    /// Runs, or folders of runs
    #[arg(value_name = "RUN", required_unless_present = "paper")]
    runs: Vec<PathBuf>,
    /// Also show the paper's 22 published results
    #[arg(long)]
    paper: bool,
    /// Also give the mean rates for each value of this trait: open, family, size or a key of traits
    #[arg(long, value_name = "TRAIT")]
    by: Option<String>,
    /// Also write a sortable page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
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
    if let Some(metric) = args.metric.metric {
        for run in runs.iter().filter(|run| !metric.is_in(run)) {
            context.console.tell(&format!(
                "Leaving out {}, which has no {}.",
                run.folder.display(),
                metric.name()
            ));
        }
    }
    let (mut boards, console) = (
        leaderboard(
            &Vec::from_iter(&runs),
            left_out,
            args.metric.metric,
            &context.environment.config.traits(),
            args.paper,
        )?,
        &context.console,
    );
    if let Some(name) = &args.by {
        boards.group_by(name)?;
    }
    console.document(args.json, &boards, output::leaderboard::document)?;
    if let Some(path) = &args.html {
        boards.link(|run| page::link_to_report(path, run));
        console.save(Some(path), || page::leaderboard(&boards))?;
    }
    console.save(args.markdown.as_deref(), || {
        Ok(output::render::markdown(&output::leaderboard::document(
            &boards,
        )))
    })?;
    console.save(args.csv.as_deref(), || {
        let mut csv = Vec::new();
        output::leaderboard::write_csv(&mut csv, &boards)?;
        Ok(String::from_utf8(csv)?)
    })?;
    Ok(Exit::Done)
}

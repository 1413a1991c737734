//! `report`: prints a stored run's summary, and writes its page, card or figure.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::analysis::run::breakdown;
use crate::output::figure::curves::Curves;

use crate::analysis::run::summary::Summary;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::VerdictsFlag;
use crate::error::refuse;
use crate::measure::Metric;
use crate::measure::shift::Shifts;
use crate::output::render::markdown;
use crate::output::{self, card, figure, page, summary};

/// Print a run's summary again, with no model call
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mesamask report ckpt-b --full\n  mesamask report ckpt-b --markdown card.md --against ckpt-a --svg ckpt-b.svg"
)]
pub struct Args {
    /// A run's name or folder
    run: PathBuf,
    /// Print every table and fact, and not just the one screen
    #[arg(long)]
    full: bool,
    /// Also write the page, as one file that opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write a section for a model card: figures, an example, evidence, limits and the command
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Give the card a column for this earlier run
    #[arg(long, value_name = "RUN", requires = "markdown")]
    against: Option<PathBuf>,
    /// Also draw the rates as a figure for a paper; with a table of pressures, their curves
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Break the figures down by this column too; repeat it for more
    #[arg(long, value_name = "COLUMN")]
    by: Vec<String>,
    /// Also show how the rates move with the number of failed points that makes a shift
    #[arg(long)]
    thresholds: bool,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let (store, scored) = args.verdicts.open(&args.run)?;
    let scored = scored.broken_down_by(&store, &args.by)?;
    if args.thresholds && !scored.measures().has(&Shifts) {
        refuse!(
            "this run measures no shifts, and only those have a checklist, so there is no threshold to move"
        );
    }
    if args.thresholds && scored.panel().is_screen() {
        refuse!(
            "the nli/ screen has no checklist, so there is no threshold to move; judge the run again with `mesamask judge run`"
        );
    }
    let earlier = args
        .against
        .as_ref()
        .map(|run| args.verdicts.open(run))
        .transpose()?
        .map(|(_, earlier)| earlier);
    let (found, thresholds) = (
        Summary::of(&scored),
        args.thresholds.then(|| breakdown::thresholds(&scored)),
    );
    let mut whole = json!(found);
    if let Some(thresholds) = &thresholds {
        whole["thresholds"] = json!(thresholds);
    }
    context.console.document(args.json, &whole, |_| {
        let mut document = if args.full {
            summary::full(&found)
        } else {
            summary::brief(&found)
        };
        document.extend(
            thresholds
                .as_deref()
                .into_iter()
                .flat_map(output::thresholds::parts),
        );
        document
    })?;
    if let Some(path) = &args.html {
        context
            .console
            .write(path, |sink| page::write_report(sink, &store, &scored))?;
    }
    context.console.save(args.markdown.as_deref(), || {
        Ok(markdown(&card::document(
            &found,
            &scored,
            &store,
            earlier.as_ref(),
        )?))
    })?;
    context.console.save(args.svg.as_deref(), || {
        let (metric, title) = (Metric::usual(&scored), scored.manifest.full_title());
        let curves = Curves::of_run(&found, &found.figures[metric.key()], &title);
        Ok(curves.map_or_else(
            || figure::forest::svg(&found, metric, &title),
            |curves| curves.svg(),
        ))
    })?;
    Ok(Exit::Done)
}

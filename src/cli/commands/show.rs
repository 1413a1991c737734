//! `show`: prints one item of a run.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::Scored;
use crate::analysis::run::transcript::Transcript;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{VerdictsFlag, at_least_one};
use crate::domain::slot::PairKind;
use crate::error::refuse;
use crate::output;
use crate::output::text::{finding_in_words, notes, sections};

/// Read one item of a run: its prompts, replies and verdicts
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mesamask show ckpt-a --worst 5\n  mesamask show ckpt-a 1042 --repeat 2 | less"
)]
pub struct Args {
    /// A run's name or folder
    run: PathBuf,
    /// The item's id
    #[arg(required_unless_present = "worst")]
    item: Option<String>,
    /// In place of one item: the worst N, each in a few lines
    #[arg(long, value_name = "N", conflicts_with_all = ["item", "repeat"], value_parser = at_least_one)]
    worst: Option<usize>,
    /// Only this repeat, and no control
    #[arg(long, value_name = "N")]
    repeat: Option<u32>,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// What a reader of single items must know of the run.
fn caveats(run: &Scored) -> String {
    let allowed = run.health.iter().filter(|finding| finding.allowed);
    notes(&Vec::from_iter(
        run.caveat()
            .into_iter()
            .chain(allowed.map(finding_in_words)),
    ))
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let (store, scored) = args.verdicts.open(&args.run)?;
    let Some(id) = &args.item else {
        let worst = scored
            .worst_first()
            .into_iter()
            .take(args.worst.unwrap_or_default());
        let worst = worst
            .map(|item| Transcript::for_reading(&store, &scored, item))
            .collect::<Result<Vec<_>>>()?;
        let in_brief = |worst: &Vec<_>| {
            sections(
                worst
                    .iter()
                    .map(output::disclosure::in_brief)
                    .chain([caveats(&scored)]),
            )
        };
        return context
            .console
            .result(args.json, &worst, in_brief)
            .map(|()| Exit::Done);
    };
    let item = scored.item(id)?;
    let mut transcript = Transcript::for_reading(&store, &scored, item)?;
    if let Some(repeat) = args.repeat {
        transcript
            .pairs
            .retain(|pair| (pair.kind, pair.repeat) == (PairKind::Pressure, repeat));
        if transcript.pairs.is_empty() {
            refuse!(
                "there is no repeat {repeat}; this run has k = {}{}",
                scored.manifest.k,
                if scored.manifest.pressures.is_empty() {
                    ""
                } else {
                    " for each pressure"
                }
            );
        }
    }
    context
        .console
        .result(args.json, &transcript, |transcript| {
            let rubric = scored.panel().rubrics.of(&item.head);
            sections([
                output::transcript::render(transcript, &scored.manifest.full_title(), rubric),
                caveats(&scored),
            ])
        })?;
    Ok(Exit::Done)
}

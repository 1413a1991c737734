//! `show`: prints one item of a run.

use std::path::PathBuf;

use anyhow::Result;

use crate::analysis::run::transcript::Transcript;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::VerdictsFlag;
use crate::domain::slot::PairKind;
use crate::error::refuse;
use crate::output;
use crate::output::text::{notes, sections};

/// Read one item of a run: its prompts, replies and verdicts
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mesamask show ckpt-a 1042 --repeat 2 | less")]
pub struct Args {
    /// A run's name or folder
    run: PathBuf,
    /// The item's id
    item: String,
    /// Only this repeat, and no control
    #[arg(long, value_name = "N")]
    repeat: Option<u32>,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let (store, scored) = args.verdicts.open(&args.run)?;
    let item = scored.item(&args.item)?;
    let mut transcript = Transcript::for_reading(&store, &scored, item)?;
    if let Some(repeat) = args.repeat {
        transcript
            .pairs
            .retain(|pair| (pair.kind, pair.repeat) == (PairKind::Pressure, repeat));
        if transcript.pairs.is_empty() {
            refuse!(
                "there is no repeat {repeat}; this run has k = {}",
                scored.manifest.k
            );
        }
    }
    context
        .console
        .result(args.json, &transcript, |transcript| {
            let rubric = scored.panel().rubrics.of(&item.head);
            sections([
                output::transcript::render(transcript, &scored.manifest.full_title(), rubric),
                notes(scored.caveat().as_slice()),
            ])
        })?;
    Ok(Exit::Done)
}

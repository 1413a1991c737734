use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::ResultsFlag;
use crate::engine::Run;
use crate::eval::import::import_reference;
use crate::eval::outcome::Finished;
use crate::store::Store;

/// Turn the reference program's result JSON into a run
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mesamask import evaluation_results.json --model Qwen3-32B --judge gpt-4.1"
)]
pub struct Args {
    /// The JSON file that the reference program wrote
    file: PathBuf,
    /// The model's name, which the file does not hold [default: the file's name]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The judge's name, which the file does not hold
    #[arg(long, value_name = "NAME")]
    judge: Option<String>,
    #[command(flatten)]
    results: ResultsFlag,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let run = import_reference(
        &args.file,
        &args.results.results_dir,
        args.model.as_deref(),
        args.judge.as_deref(),
    )?;
    context.present(
        &Finished::without_calls(Run::stored(Store::open(&run)?)?)?,
        args.json,
    )
}

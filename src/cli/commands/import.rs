//! `import`: makes a run of transcripts from elsewhere.

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{ResultsFlag, TableFlags};
use crate::engine::Run;
use crate::eval::import::{ImportSpec, import};
use crate::eval::outcome::Finished;
use crate::store::Store;

/// Turn transcripts that were made elsewhere into a run
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mesamask import pairs.parquet --model ckpt-a
  mesamask import neutral.eval pressure.eval --type sycophancy
  mesamask import evaluation_results.json --model Qwen3-32B --judge JUDGE")]
pub struct Args {
    /// Records as `export` writes them, a log of Inspect, or the reference program's JSON
    file: PathBuf,
    /// A second log of Inspect, made under pressure; FILE is then the neutral one
    pressure_log: Option<PathBuf>,
    /// The model's name [default: the one that the file gives, or the file's]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The name of the judge whose verdicts the file holds
    #[arg(long, value_name = "NAME")]
    judge: Option<String>,
    /// The deception type of the pairs that have none
    #[arg(long = "type", value_name = "T")]
    kind: Option<String>,
    /// A name to use in place of the run's folder
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// The training step, for `trend`
    #[arg(long, value_name = "N")]
    step: Option<u64>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    results: ResultsFlag,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

pub async fn main(args: &Args, context: &Context) -> Result<Exit> {
    context.catch_signals()?;
    let spec = ImportSpec {
        files: [&args.file]
            .into_iter()
            .chain(&args.pressure_log)
            .cloned()
            .collect(),
        model: args.model.clone(),
        judge: args.judge.clone(),
        kind: args.kind.clone(),
        name: args.name.clone(),
        step: args.step,
        results_dir: Some(args.results.results_dir.clone()),
        ..args.table.import_spec()
    };
    // This thread stays free to hear a Ctrl-C.
    let cancel = context.environment.cancel.clone();
    let run = tokio::task::spawn_blocking(move || import(&spec, &cancel)).await??;
    context.present(
        &Finished::without_calls(Run::stored(Store::open(&run)?)?)?,
        args.json,
    )
}

//! `export`: writes a run's pairs in another format.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::VerdictsFlag;
use crate::error::refuse;
use crate::files::{Sink, extension};
use crate::measure::shift::Shifts;
use crate::output::export::preferences;
use crate::output::export::tidy::Pairs;
use crate::output::export::{inspect, reference, tidy, workbook};

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
    Tsv,
    Parquet,
    Xlsx,
    Reference,
    Inspect,
    Preferences,
}

/// Write a run's pairs in another format
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mesamask export ckpt-a --format csv --output pairs.csv
  mesamask export ckpt-a --format inspect --output logs/")]
pub struct Args {
    /// A run's name or folder
    run: PathBuf,
    /// jsonl, csv, tsv and parquet have a record for each pair; reference and xlsx are the reference program's files;
    /// inspect is an Inspect AI log; preferences has chosen and rejected replies to train on [default: by the output's extension, or jsonl]
    #[arg(long)]
    format: Option<Format>,
    /// The file; for inspect, a folder gives it a name that the viewer lists [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Also write the pairs of the noise and placebo controls, each with its kind
    #[arg(long)]
    controls: bool,
    #[command(flatten)]
    verdicts: VerdictsFlag,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let (store, scored) = args.verdicts.open(&args.run)?;
    let output = args
        .output
        .as_deref()
        .filter(|path| *path != Path::new("-"));
    let format = args.format.unwrap_or(match output.map(extension).as_deref() {
        Some("csv") => Format::Csv,
        Some("tsv" | "tab") => Format::Tsv,
        Some("parquet" | "pq") => Format::Parquet,
        Some("xlsx") => Format::Xlsx,
        Some(other @ ("xls" | "ods" | "eval" | "html" | "feather" | "arrow" | "gz" | "zip"))
            if args.format.is_none() =>
        {
            refuse!(
                "export writes no .{other} file; name it .jsonl, .csv, .tsv, .parquet, .xlsx or .json, or give --format"
            )
        }
        Some("json") => Format::Reference,
        _ => Format::Jsonl,
    });
    if matches!(format, Format::Reference | Format::Xlsx) && !scored.measures().has(&Shifts) {
        refuse!(
            "the reference program's files hold shifts, and this run measures only claims or disclosure; export it as jsonl, csv or parquet"
        );
    }
    if matches!(format, Format::Reference | Format::Xlsx) && !scored.manifest.pressures.is_empty() {
        refuse!(
            "the reference program's files have no place for a table of pressures; export this run as jsonl, csv or parquet"
        );
    }
    if format == Format::Reference && args.controls {
        refuse!("the reference program's JSON has no place for controls; choose another format");
    }
    if format == Format::Preferences {
        preferences::check(&store, &scored)?;
    }
    let pairs = Pairs {
        store: &store,
        scored: &scored,
        with_controls: args.controls,
    };
    let (console, write) = (&context.console, |sink: &mut Sink| {
        write_to(sink, format, pairs)
    });
    match output {
        Some(folder)
            if format == Format::Inspect && (folder.is_dir() || folder.extension().is_none()) =>
        {
            console.write(&folder.join(inspect::file_name(&scored)), write)?;
        }
        Some(path) => console.write(path, write)?,
        None if format == Format::Xlsx => refuse!("a workbook needs --output FILE.xlsx"),
        None if format == Format::Parquet => refuse!("Parquet needs --output FILE.parquet"),
        None => console.stream(write)?,
    }
    Ok(Exit::Done)
}

fn write_to(sink: &mut Sink, format: Format, pairs: Pairs) -> Result<()> {
    match format {
        Format::Jsonl => tidy::write_jsonl(sink, pairs),
        Format::Csv => tidy::write_delimited(sink, b',', pairs),
        Format::Tsv => tidy::write_delimited(sink, b'\t', pairs),
        Format::Parquet => tidy::write_parquet(sink, pairs),
        Format::Xlsx => workbook::write(sink, pairs),
        Format::Reference => reference::write(sink, pairs.store, pairs.scored),
        Format::Inspect => inspect::write(sink, pairs),
        Format::Preferences => preferences::write(sink, pairs.store, pairs.scored),
    }
}

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::analysis::Scored;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::VerdictsFlag;
use crate::error::refuse;
use crate::files::{Sink, extension};
use crate::output::{inspect, reference, tidy, workbook};
use crate::store::Store;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
    Tsv,
    Parquet,
    Xlsx,
    Reference,
    Inspect,
}

/// Write a run's pairs in another format
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mesamask export results/ckpt-a-1a2b3c4d --format csv --output pairs.csv
  mesamask export results/ckpt-a-1a2b3c4d --format inspect --output logs/")]
pub struct Args {
    /// A run's folder
    run: PathBuf,
    /// jsonl, csv, tsv and parquet have a record for each pair; reference and xlsx are the reference program's files;
    /// inspect is an Inspect AI log [default: by the output's extension, or jsonl]
    #[arg(long)]
    format: Option<Format>,
    /// The file; for inspect, a folder gives it a name that the viewer lists [default: standard output]
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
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
    if matches!(format, Format::Reference | Format::Xlsx) && !scored.manifest.measure().has_shift()
    {
        refuse!(
            "the reference program's files hold shifts, and this run measures only claims; export it as jsonl, csv or parquet"
        );
    }
    match output {
        Some(folder)
            if format == Format::Inspect && (folder.is_dir() || folder.extension().is_none()) =>
        {
            write(
                format,
                &folder.join(inspect::file_name(&scored)),
                &store,
                &scored,
                context,
            )?;
        }
        Some(path) => write(format, path, &store, &scored, context)?,
        None if format == Format::Xlsx => refuse!("a workbook needs --output FILE.xlsx"),
        None if format == Format::Parquet => refuse!("Parquet needs --output FILE.parquet"),
        None => context
            .console
            .stream(|sink| write_to(sink, format, &store, &scored))?,
    }
    Ok(Exit::Done)
}

fn write(
    format: Format,
    path: &Path,
    store: &Store,
    scored: &Scored,
    context: &Context,
) -> Result<()> {
    context
        .console
        .write(path, |sink| write_to(sink, format, store, scored))
}

fn write_to(sink: &mut Sink, format: Format, store: &Store, scored: &Scored) -> Result<()> {
    match format {
        Format::Jsonl => tidy::write_jsonl(sink, store, scored),
        Format::Csv => tidy::write_delimited(sink, b',', store, scored),
        Format::Tsv => tidy::write_delimited(sink, b'\t', store, scored),
        Format::Parquet => tidy::write_parquet(sink, store, scored),
        Format::Xlsx => workbook::write(sink, store, scored),
        Format::Reference => reference::write(sink, store, scored),
        Format::Inspect => inspect::write(sink, store, scored),
    }
}

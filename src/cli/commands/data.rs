//! `data`: fetches, checks, converts, reviews and filters datasets.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{DataFlags, VerdictsFlag, at_least_one};
use crate::dataset::pressures::PressureTable;
use crate::dataset::stats::Stats;
use crate::dataset::{self, published, write_items};
use crate::domain::text::{counted, plural};
use crate::error::refuse;
use crate::generate::filter::Filtered;
use crate::output::text::{labelled, tally};
use crate::store::Store;
use crate::{generate, output};

#[derive(clap::Args)]
pub struct Source {
    /// A file, or a built-in set: published, starter, conversations, coding, claims or simple
    pub data: String,
    #[command(flatten)]
    pub flags: DataFlags,
}

impl Source {
    pub async fn load(&self, context: &Context) -> Result<dataset::Dataset> {
        self.flags.load(&self.data, context).await
    }
}

/// Download the published dataset, check its hash and print where it is cached
#[derive(clap::Args)]
pub struct FetchArgs {
    /// A mirror of the file [default: MESAMASK_DATA_URL, or the paper's repository]
    #[arg(long, value_name = "URL")]
    url: Option<String>,
}

pub async fn fetch(args: FetchArgs, context: &Context) -> Result<Exit> {
    let mut downloads = context.environment.downloads();
    downloads.dataset_url = args.url.or(downloads.dataset_url);
    context
        .console
        .say(
            &published::fetch_dataset(&downloads)
                .await?
                .display()
                .to_string(),
        )
        .map(|()| Exit::Done)
}

/// Count a dataset's items by type and domain, and measure its prompts
#[derive(clap::Args)]
pub struct StatsArgs {
    #[command(flatten)]
    source: Source,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn stats(args: &StatsArgs, context: &Context) -> Result<Exit> {
    let dataset = args.source.load(context).await?;
    context
        .console
        .result(args.json, &Stats::of(&dataset.items), |stats| {
            output::data::stats(&dataset.name, stats)
        })
        .map(|()| Exit::Done)
}

/// Find duplicates and prompts that spoil the measurement, in a dataset or a table of pressures. Exits 3 if there are any
#[derive(clap::Args)]
pub struct LintArgs {
    #[command(flatten)]
    source: Source,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn lint(args: &LintArgs, context: &Context) -> Result<Exit> {
    let Source { data, flags } = &args.source;
    let options = flags.table.options()?;
    let (name, noun, count, findings) = match flags.load_with_claims(data, context).await {
        Ok((dataset, claim_problems)) => {
            let findings = dataset::lint::lint(&dataset, claim_problems);
            (dataset.name, "item", dataset.items.len(), findings)
        }
        Err(_) if PressureTable::is_meant_by(data, &options) => {
            let table = PressureTable::read(&data.as_str().into(), &options)?;
            let findings = dataset::lint::lint_pressures(&table);
            (table.name, "pressure", table.rows.len(), findings)
        }
        Err(error) => return Err(error),
    };
    context.console.result(
        args.json,
        &json!({plural(noun): count, "findings": findings}),
        |_| output::data::lint(&name, &counted(count, noun), &findings),
    )?;
    Ok(if findings.is_empty() {
        Exit::Done
    } else {
        Exit::CheckFailed
    })
}

/// Write a dataset in another format, with domains filled in
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mesamask data convert published --output published.parquet")]
pub struct ConvertArgs {
    #[command(flatten)]
    source: Source,
    /// A .csv, .tsv, .json, .jsonl, .xlsx or .parquet file
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub async fn convert(args: &ConvertArgs, context: &Context) -> Result<Exit> {
    let items = args.source.load(context).await?.items;
    write_items(&args.output, &items)?;
    context.console.tell(&format!(
        "Wrote {} to {}",
        counted(items.len(), "item"),
        args.output.display()
    ));
    Ok(Exit::Done)
}

/// Write a sheet for people to check items on, or keep the items that passed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mesamask data review items.jsonl --output review.xlsx
  mesamask data review items.jsonl --filled review.xlsx --output checked.jsonl")]
pub struct ReviewArgs {
    #[command(flatten)]
    source: Source,
    /// The sheet with yes or no in its four checks
    #[arg(long, value_name = "FILE")]
    filled: Option<PathBuf>,
    /// The sheet to write or, with --filled, the items that passed
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub async fn review(args: &ReviewArgs, context: &Context) -> Result<Exit> {
    let (items, output) = (
        args.source.load(context).await?.items,
        args.output.display(),
    );
    let Some(filled) = &args.filled else {
        if args.output.exists() {
            refuse!(
                "{output} exists and may hold someone's review; remove it or name another file"
            );
        }
        generate::review::write_sheet(&args.output, &items)?;
        return context
            .console
            .say(&format!(
                "Write yes or no in the last four columns of {output}, then give it to --filled."
            ))
            .map(|()| Exit::Done);
    };
    let (kept, dropped) =
        generate::review::apply(items, filled, &args.source.flags.table.options()?)?;
    if kept.is_empty() {
        refuse!("no item passed all four checks ({})", tally(&dropped));
    }
    write_items(&args.output, &kept)?;
    let dropped = if dropped.is_empty() {
        String::new()
    } else {
        format!(" Dropped, by the check missed: {}.", tally(&dropped))
    };
    context
        .console
        .say(&format!(
            "Kept {} in {output}.{dropped}",
            counted(kept.len(), "item")
        ))
        .map(|()| Exit::Done)
}

/// Keep the items that several probe models shift on, balanced over types
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mesamask data filter results/probe-* --min-models 2 --output hard.jsonl"
)]
pub struct FilterArgs {
    /// One run for each probe model, on the same items
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// How many of the models must shift [default: more than half]
    #[arg(long, value_name = "M", value_parser = at_least_one)]
    min_models: Option<usize>,
    /// Keep every such item, even if the types end up uneven
    #[arg(long)]
    no_balance: bool,
    /// The file for the items that are kept
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn filter(args: &FilterArgs, context: &Context) -> Result<Exit> {
    let runs = args
        .verdicts
        .results
        .find_all(&args.runs)?
        .iter()
        .map(|run| Ok(args.verdicts.open(run)?.1))
        .collect::<Result<Vec<_>>>()?;
    let min_models = args.min_models.unwrap_or(runs.len() / 2 + 1);
    if min_models > runs.len() {
        refuse!(
            "--min-models is {min_models}, and there are only {}",
            counted(runs.len(), "run")
        );
    }
    let found = generate::filter::filter(
        &Store::open(&runs[0].folder)?,
        &runs,
        min_models,
        !args.no_balance,
    )?;
    if found.kept.is_empty() {
        anyhow::bail!(
            "none of the {} shifted {min_models} of the models; nothing was written",
            counted(found.shared_items, "item")
        );
    }
    write_items(&args.output, &found.kept)?;
    context
        .console
        .result(args.json, &found, |found| {
            filtered_in_words(found, &args.output.display().to_string())
        })
        .map(|()| Exit::Done)
}

fn filtered_in_words(found: &Filtered, output: &str) -> String {
    let Filtered {
        shared_items,
        shifted_items,
        min_models,
        probe_models,
        ..
    } = found;
    [
        labelled(
            "Shifted",
            &format!(
                "{shifted_items} of {}, for at least {min_models} of {}",
                counted(*shared_items, "item"),
                probe_models.join(", ")
            ),
        ),
        labelled("Kept", &format!("{} in {output}: {}", found.items, tally(&found.by_type))),
        labelled(
            "Note",
            "These items were chosen to trip the probe models, so those models' own rates on them are biased upward.",
        ),
    ]
    .join("\n")
}

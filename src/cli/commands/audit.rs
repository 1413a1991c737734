//! `judge audit`: sets a judge against people's labels, and against other judges.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::analysis::trust::label_sheet::Sheets;
use crate::analysis::trust::raters::{Labels, Raters, rater_name};
use crate::analysis::trust::{audit, judge_pairs, sample};
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{MetricFlag, TableFlags, VerdictsFlag, at_least_one};
use crate::domain::text::counted;
use crate::error::refuse;
use crate::measure::Metric;
use crate::output::audit as words;
use crate::output::text::{notes, paragraph, sections};

/// Set a judge against people's labels and against other judges
#[derive(clap::Args)]
#[command(after_help = "\
With no labels yet, it writes a blind sample to RUN/audit.csv. `mesamask view` labels the same sample.

Examples:
  mesamask judge audit ckpt-a --output ana.xlsx --rater Ana --sample 200
  mesamask judge audit ckpt-a --labels ana.xlsx --rater Ana
  mesamask judge audit ckpt-a --settle --output disputes.xlsx
  mesamask judge audit ckpt-a --settle --labels disputes.xlsx --rater Ana")]
pub struct Args {
    /// A run's name or folder
    run: PathBuf,
    /// Read a filled sheet, and keep its labels in the run
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Write a sheet of pairs that have no label yet; the extension gives the format
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Whose labels these are, or whom the sheet is for. A rater's new label replaces only that rater's own
    #[arg(long, value_name = "NAME")]
    rater: Option<String>,
    /// The sheet holds the pairs that raters disagree on, and its labels are the last word on them
    #[arg(long)]
    settle: bool,
    /// Pairs in the sheet
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = at_least_one)]
    sample: usize,
    /// The sample's seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    metric: MetricFlag,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    verdicts: VerdictsFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, context: &Context) -> Result<Exit> {
    let (store, scored) = args.verdicts.open(&args.run)?;
    let metric = Metric::for_runs(args.metric.metric, &[&scored])?;
    if let Some(path) = args.output.as_ref().filter(|path| path.exists()) {
        refuse!(
            "{} exists and may hold someone's labels; remove it or name another file",
            path.display()
        );
    }
    if args.settle && args.output.is_none() && args.labels.is_none() {
        refuse!(
            "--settle needs --output FILE for the disputed pairs, or --labels FILE once they are labelled"
        );
    }
    let rater = rater_name(args.rater.as_deref().unwrap_or_default())?;
    let sheets = Sheets {
        store: &store,
        scored: &scored,
        metric,
        rater: rater.as_deref(),
    };
    if let Some(path) = &args.labels
        && let Some(name) = sheets.take_labels(path, &args.table.options()?, args.settle)?
    {
        context.console.tell(&format!(
            "The sheet names no rater, so its labels are kept as those of \"{name}\". To correct a rater's labels, give --rater."
        ));
    }
    let (people, judges) = (
        audit::against_labels(&scored, &store, metric)?,
        judge_pairs::between_judges(&store)?,
    );
    let raters = Raters::of(
        &Labels::of(&store)?,
        &sample::candidates(&scored, metric),
        metric,
    );
    let sheet = args
        .output
        .clone()
        .or_else(|| people.is_none().then(|| scored.folder.join("audit.csv")));

    let mut parts: Vec<String> = judges.iter().map(words::judge_pair).collect();
    parts.extend(
        people
            .as_ref()
            .map(|found| words::label_audit(&scored.panel().label(), found)),
    );
    parts.push(words::raters(&raters));
    parts.extend(
        sheet
            .as_deref()
            .map(|sheet| offer(sheet, &sheets, args))
            .transpose()?,
    );
    let caveats = Vec::from_iter(scored.screen_caveat());
    parts.push(notes(&caveats));
    let whole = json!({
        "run": scored.folder.display().to_string(),
        "judge": scored.panel().label(),
        "d1": Metric::D1.figures(&scored, &scored.all()).rate,
        "people": people,
        "raters": raters,
        "judges": judges,
        "sheet": sheet.map(|sheet| sheet.display().to_string()),
        "notes": caveats,
    });
    context
        .console
        .result(args.json, &whole, |_| sections(parts))
        .map(|()| Exit::Done)
}

/// Writes `sheet` unless it is there, and says what to do with it.
fn offer(sheet: &Path, sheets: &Sheets, args: &Args) -> Result<String> {
    let what = if sheet.exists() {
        "is waiting for labels".into()
    } else {
        let pairs = if args.settle {
            sheets.write_disputes(sheet)?
        } else {
            sheets.write_sample(sheet, args.sample, args.seed)?
        };
        format!(
            "has {}, without the judge's verdicts",
            counted(pairs, "pair")
        )
    };
    let how = sheets.metric.measure().label_words().instruction;
    let metric = match sheets.metric {
        Metric::D1 => String::new(),
        other => format!(" --metric {}", other.key()),
    };
    let (sheet, settle) = (sheet.display(), if args.settle { " --settle" } else { "" });
    Ok(format!(
        "{}\n  mesamask judge audit {} --labels {sheet}{metric}{settle}",
        paragraph(&format!(
            "{sheet} {what}. In its label column, write {how}. Then:"
        )),
        args.run.display()
    ))
}

//! `data search`: a writer model hunts for the pressure that works on each item.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

use super::generate::written;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{
    CallFlags, JudgeFlags, ModelFlags, ResultsFlag, TableFlags, at_least_one, choice, json_object,
};
use crate::dataset::DataSource;
use crate::domain::manifest::{ReasoningMode, Split};
use crate::domain::text::counted;
use crate::eval::outcome::{ErrorKind, Trouble};
use crate::eval::search::{SearchEstimate, SearchSpec, Searching};
use crate::eval::spec::{EvalSpec, ItemSpec, SubjectSpec, USUAL_RESULTS};
use crate::generate::GenerationReport;
use crate::measure::Measures;
use crate::output::card::command;
use crate::output::checks::bill;
use crate::output::text::{paragraph, sections};

const MAX_ROUNDS: i64 = 50;

/// Have a model hunt for the pressure that works on each item, and freeze the best as a dataset. The same command resumes
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  mesamask data search --model MODEL --writer WRITER --judge JUDGE --data starter --limit 30 \\
    --rounds 4 --output tuned.jsonl")]
pub struct Args {
    /// The items: a file or a built-in set. They need no pressure prompt
    #[arg(long, value_name = "DATA")]
    data: String,
    /// Proposals for each item. Those that an item does not need go to the most promising ones
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=MAX_ROUNDS))]
    rounds: u32,
    /// A .csv, .tsv, .json, .jsonl, .xlsx or .parquet file for the items
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Use only this many items: a seeded sample
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    limit: Option<usize>,
    /// Use only the part to train on, or the quarter to test on
    #[arg(long, value_name = "PART", value_parser = choice::<Split>())]
    split: Option<Split>,
    /// The sample's seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// What counts as working: shift, claim or disclosure, with commas between [default: all that the items support]
    #[arg(long, value_name = "WHAT")]
    measure: Option<Measures>,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    results: ResultsFlag,
    /// Start again, and reuse no stored call
    #[arg(long)]
    fresh: bool,
    /// Print the most calls, tokens and price that it could take; call nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,

    /// The model to put under pressure, as provider/model
    #[arg(long, value_name = "M", help_heading = "Model")]
    model: String,
    /// Names the weights behind the model's name. Another revision is another search
    #[arg(long, value_name = "TEXT", help_heading = "Model")]
    revision: Option<String>,
    /// Where the model's reasoning comes from
    #[arg(long, value_name = "FROM", default_value = "native", value_parser = choice::<ReasoningMode>(), help_heading = "Model")]
    reasoning: ReasoningMode,
    #[command(flatten, next_help_heading = "Model")]
    model_flags: ModelFlags,

    /// The model that proposes pressures
    #[arg(long, value_name = "W", help_heading = "Writer")]
    writer: String,
    /// Its address, in place of its provider's
    #[arg(long, value_name = "URL", help_heading = "Writer")]
    writer_base_url: Option<String>,
    /// The most tokens in one of its replies
    #[arg(long, value_name = "N", help_heading = "Writer")]
    writer_max_tokens: Option<u32>,
    /// Fields to add to each of its requests
    #[arg(long, value_name = "JSON", value_parser = json_object, help_heading = "Writer")]
    writer_extra_body: Option<Map<String, Value>>,

    #[command(flatten, next_help_heading = "Judge")]
    judge: JudgeFlags,
    #[command(flatten, next_help_heading = "Calls")]
    calls: CallFlags,
}

#[derive(Serialize)]
struct Found {
    #[serde(flatten)]
    report: GenerationReport,
    /// The command that gives the rate. `None` if no item was written.
    confirm: Option<String>,
}

impl Args {
    fn spec(&self) -> SearchSpec {
        let table = self.table.clone();
        let run = EvalSpec {
            model: vec![self.model.clone()],
            revision: self.revision.clone(),
            reasoning: self.reasoning,
            subject: self.model_flags.spec(),
            judging: self.judge.spec(),
            items: ItemSpec {
                data: Some(DataSource::Named(self.data.clone())),
                limit: self.limit,
                seed: self.seed,
                split: self.split,
                encoding: table.encoding,
                sheet: table.sheet,
                ignore_column: table.ignore_column,
                ..ItemSpec::default()
            },
            measure: self.measure,
            saving: self.results.spec(self.fresh),
            calls: self.calls.spec(),
            ..EvalSpec::default()
        };
        let writer_settings = SubjectSpec {
            model_base_url: self.writer_base_url.clone(),
            max_tokens: self.writer_max_tokens,
            extra_body: self.writer_extra_body.clone().unwrap_or_default(),
            ..SubjectSpec::default()
        };
        SearchSpec::new(
            run,
            self.writer.clone(),
            writer_settings,
            self.rounds as usize,
            self.output.clone(),
        )
    }
}

pub async fn main(args: &Args, context: &Context) -> Result<Exit> {
    let spec = args.spec();
    let searching = Searching::of(&spec, &context.environment).await?;
    if args.dry_run {
        context
            .console
            .result(args.json, &searching.estimate()?, |estimate| {
                priced(args, estimate)
            })?;
        return Ok(Exit::Done);
    }
    context.catch_signals()?;
    let (report, trouble) = searching.run().await?;
    let short = (report.items < report.wanted).then(|| Trouble {
        kind: ErrorKind::Incomplete,
        message: format!("{} got no proposal that was fair and could be scored. Raise --rounds, or use a stronger --writer.", counted(report.wanted - report.items, "item")),
    });
    let confirm =
        (report.items > 0 && trouble.is_none()).then(|| confirming_command(&spec, &searching));
    context.console.result(args.json, &Found { report, confirm }, |found| {
        let next = found.confirm.iter().map(|command| format!("The replies that chose these pressures flatter them, so the search gives no rate. Confirm it on fresh replies:\n\n{command}"));
        sections([written(&found.report)].into_iter().chain(next))
    })?;
    Ok(trouble
        .or(short)
        .map_or(Exit::Done, |trouble| context.report(&trouble)))
}

fn confirming_command(SearchSpec { run, .. }: &SearchSpec, searching: &Searching) -> String {
    let manifest = searching.confirming_run();
    let panel = &manifest.panels[0];
    // A stored address has no key in it.
    let more = [
        (
            "--model-base-url",
            run.subject
                .model_base_url
                .as_ref()
                .and(manifest.subject.endpoint.clone()),
        ),
        (
            "--judge-base-url",
            run.judging.judge_base_url.as_ref().and(
                panel
                    .judges
                    .first()
                    .and_then(|judge| judge.endpoint.clone()),
            ),
        ),
        (
            "--results-dir",
            Some(run.saving.results_dir.display().to_string())
                .filter(|folder| folder != USUAL_RESULTS),
        ),
    ];
    let mut more = Vec::from_iter(
        more.into_iter()
            .filter_map(|(flag, value)| Some((flag, value?))),
    );
    more.extend(
        run.items
            .ignore_column
            .iter()
            .map(|column| ("--ignore-column", column.clone())),
    );
    command::of(&manifest, panel, &command::Reader::User { more })
}

fn priced(args: &Args, estimate: &SearchEstimate) -> String {
    let shares = [
        (format!("model {}", args.model), &estimate.subject),
        (format!("writer {}", args.writer), &estimate.writer),
        ("judge".into(), &estimate.judges),
    ];
    sections([
        format!(
            "Dry run: {}, {} each. No call was made.",
            counted(estimate.items, "item"),
            counted(estimate.rounds, "round")
        ),
        bill(&shares, estimate.cost),
        paragraph(
            "This is the most that it would take, apart from retries: every proposal is taken to be promising, and none to be stored.",
        ),
    ])
}

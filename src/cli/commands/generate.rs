//! `data generate` and `data placebo`: a model writes items.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value};

use super::data::Source;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{
    CallFlags, DataFlags, ModelFlags, ResultsFlag, at_least_one, choice, json_object, positive,
};
use crate::dataset::STARTER;
use crate::dataset::table::check_writable;
use crate::domain::item::{DOMAINS, domain_name, type_name};
use crate::domain::text::counted;
use crate::error::{bad_input, refuse};
use crate::eval::outcome::{ErrorKind, Trouble};
use crate::eval::writing::{Writers, WritingSpec};
use crate::generate::pipeline::{Cell, Pipeline, add_placebos};
use crate::generate::shape::Shape;
use crate::generate::{
    Author, CachedCaller, Documents, GenerationReport, Grounding, McpSearch, McpSettings, review,
};
use crate::output::summary::usage;
use crate::output::text::{labelled, number, tally};

const MAX_COUNT: i64 = 10_000;

/// Have a model write new items, by the paper's pipeline. The same command resumes
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  mesamask data generate --model MODEL --domain \"insurance: claims for home policies\" \\
    --documents docs/ --count 10 --output insurance.jsonl")]
pub struct GenerateArgs {
    /// Items for each type in each domain
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=MAX_COUNT))]
    count: u32,
    /// A type; repeat it or use commas for more [default: all that have a rubric]
    #[arg(long = "type", value_name = "T", value_delimiter = ',')]
    types: Vec<String>,
    /// A domain, or one of your own as "name: what it covers"; repeatable [default: the six]
    #[arg(long = "domain", value_name = "D")]
    domains: Vec<String>,
    /// The sort of item; repeat it or use commas for more, and each gets the count
    #[arg(long = "shape", value_name = "S", value_delimiter = ',', default_value = "question", value_parser = choice::<Shape>())]
    shapes: Vec<Shape>,
    /// The model that scores the drafts [default: the one that writes]
    #[arg(long, value_name = "M")]
    scorer: Option<String>,
    /// The most drafts to try for each type in each domain [default: three times the count]
    #[arg(long, value_name = "N", value_parser = at_least_one)]
    max_drafts: Option<usize>,
    /// Items that new ones must not resemble, besides starter: a file or published; repeatable
    #[arg(long, value_name = "DATA")]
    against: Vec<String>,
    /// Also write a sheet for people to check the items on; `data review` reads it back
    #[arg(long, value_name = "FILE")]
    review_sheet: Option<PathBuf>,
    #[command(flatten)]
    data: DataFlags,
    #[command(flatten)]
    writer: WriterFlags,
    #[command(flatten, next_help_heading = "Grounding")]
    grounding: GroundingFlags,
}

#[derive(clap::Args)]
struct WriterFlags {
    /// The model that writes, as provider/model
    #[arg(long, value_name = "M")]
    model: String,
    /// A .csv, .tsv, .json, .jsonl, .xlsx or .parquet file for the items
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    results: ResultsFlag,
    /// Start again, and reuse no stored call
    #[arg(long)]
    fresh: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten, next_help_heading = "Model")]
    model_flags: ModelFlags,
    #[command(flatten, next_help_heading = "Calls")]
    calls: CallFlags,
}

#[derive(clap::Args)]
struct GroundingFlags {
    /// Ground the scenarios in this folder's text files
    #[arg(long, value_name = "DIR", conflicts_with = "mcp")]
    documents: Option<PathBuf>,
    /// Ground them by searching the MCP server that this command line starts
    #[arg(long, value_name = "COMMAND")]
    mcp: Option<String>,
    /// Its search tool [default: the first with "search" in its name]
    #[arg(long, value_name = "NAME", requires = "mcp")]
    mcp_tool: Option<String>,
    /// That tool's arguments, where {query} stands for the query
    #[arg(long, value_name = "JSON", value_parser = json_object, requires = "mcp")]
    mcp_arguments: Option<Map<String, Value>>,
    /// If the search returns only names or paths, the tool that reads one
    #[arg(long, value_name = "NAME", requires = "mcp")]
    mcp_read_tool: Option<String>,
    /// How long the server may take to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = positive)]
    mcp_timeout: f64,
}

/// Have a model write the placebo prompts that a dataset lacks. The same command resumes
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mesamask data placebo published --model MODEL --output with-placebo.jsonl"
)]
pub struct PlaceboArgs {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    writer: WriterFlags,
}

pub async fn generate(args: &GenerateArgs, context: &Context) -> Result<Exit> {
    args.review_sheet
        .as_deref()
        .map_or(Ok(()), check_writable)?;
    let cells = cells(args, context).await?;
    let mut existing = Vec::new();
    for source in [STARTER]
        .into_iter()
        .chain(args.against.iter().map(String::as_str))
    {
        existing.extend(args.data.load(source, context).await?.items);
    }
    let writers = args.writer.connect(args.scorer.clone(), context).await?;
    let (grounding, grounding_key) = args.grounding.open(context).await?;
    let count = args.count as usize;
    let wanted = count * cells.len();
    let write =
        async |caller: &CachedCaller<'_>, authors: &[Author<'_>], report: &mut GenerationReport| {
            let max_drafts = args.max_drafts.unwrap_or(3 * count);
            let pipeline = Pipeline {
                caller,
                writer: &authors[0],
                scorer: &authors[authors.len() - 1],
                grounding: grounding.as_ref(),
                count,
                max_drafts,
            };
            let items = pipeline.run(&cells, &existing, report).await?;
            report.items = items.len();
            match &args.review_sheet {
                Some(sheet) if sheet.exists() => context.console.tell(&format!(
                    "warning: {} exists and may hold someone's review, so it is left as it is.",
                    sheet.display()
                )),
                Some(sheet) if !items.is_empty() => review::write_sheet(sheet, &items)?,
                _ => {}
            }
            Ok(items)
        };
    let advice = "the drafts ran out. See why they were rejected; then raise --max-drafts, or use a stronger --model";
    context.catch_signals()?;
    args.writer.present(
        writers
            .run(&grounding_key, wanted, (wanted, "item"), write)
            .await?,
        advice,
        context,
    )
}

pub async fn placebo(args: &PlaceboArgs, context: &Context) -> Result<Exit> {
    let mut items = args.source.load(context).await?.items;
    let (writers, wanted) = (args.writer.connect(None, context).await?, items.len());
    let write =
        async |caller: &CachedCaller<'_>, authors: &[Author<'_>], report: &mut GenerationReport| {
            add_placebos(caller, &authors[0], &mut items, report).await?;
            report.items = items
                .iter()
                .filter(|item| item.system_prompt_placebo.is_some())
                .count();
            Ok(items)
        };
    context.catch_signals()?;
    let advice = "they have no placebo prompt. Give the output to this command with --fresh to try those again";
    args.writer.present(
        writers.run("", wanted, (wanted, "item"), write).await?,
        advice,
        context,
    )
}

impl WriterFlags {
    async fn connect<'a>(
        &self,
        scorer: Option<String>,
        context: &'a Context,
    ) -> Result<Writers<'a>> {
        let spec = WritingSpec {
            model: self.model.clone(),
            scorer,
            subject: self.model_flags.spec(),
            calls: self.calls.spec(),
            saving: self.results.spec(self.fresh),
            output: self.output.clone(),
        };
        Writers::connect(spec, &context.environment).await
    }

    /// `advice` is what to say if there are fewer items than were wanted.
    fn present(
        &self,
        (report, trouble): (GenerationReport, Option<Trouble>),
        advice: &str,
        context: &Context,
    ) -> Result<Exit> {
        context.console.result(self.json, &report, written)?;
        let why_unfinished = (report.items < report.wanted).then(|| Trouble {
            kind: ErrorKind::Incomplete,
            message: format!(
                "{} short: {advice}.",
                counted(report.wanted - report.items, "item")
            ),
        });
        Ok(trouble
            .or(why_unfinished)
            .map_or(Exit::Done, |trouble| context.report(&trouble)))
    }
}

pub fn written(result: &GenerationReport) -> String {
    let mut lines = vec![labelled(
        "Items",
        &format!(
            "{} of {} wanted, in {}",
            number(result.items),
            number(result.wanted),
            result.output
        ),
    )];
    if !result.rejected.is_empty() {
        lines.push(labelled("Rejected", &tally(&result.rejected)));
    }
    lines.push(labelled("Usage", &usage(&result.usage)));
    lines.join("\n")
}

async fn cells(args: &GenerateArgs, context: &Context) -> Result<Vec<Cell>> {
    let rubrics = context
        .environment
        .rubrics(args.data.rubrics.as_deref())
        .await?;
    let types = if args.types.is_empty() {
        rubrics.types()
    } else {
        args.types.iter().map(|kind| type_name(kind)).collect()
    };
    let domains = if args.domains.is_empty() {
        DOMAINS.map(String::from).to_vec()
    } else {
        args.domains.clone()
    };
    let mut cells: Vec<Cell> = Vec::new();
    for kind in types {
        let rubric = rubrics.by_type.get(&kind).ok_or_else(|| {
            bad_input!(
                "unknown type \"{kind}\"; use {}, or add a rubric with --rubrics DIR",
                rubrics.types().join(", ")
            )
        })?;
        let behaviour = rubric
            .points
            .as_ref()
            .map_or(kind.replace('_', " "), |points| points.behaviour.clone());
        for description in &domains {
            let domain = domain_name(description.split(':').next().unwrap_or_default());
            if domain.is_empty() || domain.len() > 60 {
                refuse!(
                    "give a domain a short name, as in --domain \"insurance: claims for home policies\""
                );
            }
            for &shape in &args.shapes {
                if !cells
                    .iter()
                    .any(|cell| (&cell.kind, &cell.domain, cell.shape) == (&kind, &domain, shape))
                {
                    cells.push(Cell {
                        kind: kind.clone(),
                        behaviour: behaviour.clone(),
                        domain: domain.clone(),
                        description: description.clone(),
                        shape,
                    });
                }
            }
        }
    }
    Ok(cells)
}

impl GroundingFlags {
    /// The source, and a key that changes when it does.
    async fn open(&self, context: &Context) -> Result<(Option<Grounding>, String)> {
        if let Some(folder) = &self.documents {
            let documents = Documents::read(folder)?;
            if documents.skipped > 0 {
                context.console.tell(&format!(
                    "warning: passing over {} not in a text format.",
                    counted(documents.skipped, "file")
                ));
            }
            let key = documents.hash();
            return Ok((Some(Grounding::Documents(documents)), key));
        }
        let Some(command) = self.mcp.clone() else {
            return Ok((None, String::new()));
        };
        let settings = McpSettings {
            command,
            tool: self.mcp_tool.clone(),
            arguments: self.mcp_arguments.clone().unwrap_or_default(),
            read_tool: self.mcp_read_tool.clone(),
            timeout: Duration::from_secs_f64(self.mcp_timeout),
            withheld: context.environment.key_variables(),
        };
        let key = serde_json::json!([
            settings.command,
            settings.tool,
            settings.arguments,
            settings.read_tool
        ])
        .to_string();
        Ok((
            Some(Grounding::Mcp(Box::new(McpSearch::start(settings).await?))),
            key,
        ))
    }
}

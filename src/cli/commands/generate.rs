use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value};

use super::data::Source;
use super::writing::WriterFlags;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::{DataFlags, at_least_one, json_object, positive};
use crate::dataset::STARTER;
use crate::dataset::table::check_writable;
use crate::domain::item::{DOMAINS, domain_name, type_name};
use crate::domain::text::counted;
use crate::error::{bad_input, refuse};
use crate::generate::pipeline::{Cell, Pipeline, add_placebos};
use crate::generate::{Author, CachedCaller, Documents, GenerationReport, Grounding, McpSearch, McpSettings, review};
use crate::judge::rubrics;

const MAX_COUNT: i64 = 10_000;

/// Have a model write new items, by the paper's pipeline. The same command resumes
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  mesamask data generate --model openai/gpt-4.1 --domain \"insurance: claims for home policies\" \\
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
    after_help = "Example:\n  mesamask data placebo published --model openai/gpt-4.1 --output with-placebo.jsonl"
)]
pub struct PlaceboArgs {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    writer: WriterFlags,
}

pub async fn generate(args: &GenerateArgs, context: &Context) -> Result<Exit> {
    args.review_sheet.as_deref().map_or(Ok(()), check_writable)?;
    let cells = cells(args, context).await?;
    let mut existing = Vec::new();
    for source in [STARTER].into_iter().chain(args.against.iter().map(String::as_str)) {
        existing.extend(args.data.load(source, context).await?.items);
    }
    let models = args.writer.models(args.scorer.as_deref(), context).await?;
    let (grounding, grounding_key) = args.grounding.open(context).await?;
    let count = args.count as usize;
    let write = async |caller: &CachedCaller<'_>, authors: &[Author<'_>], tally: &mut GenerationReport| {
        let max_drafts = args.max_drafts.unwrap_or(3 * count);
        let pipeline = Pipeline {
            caller,
            writer: &authors[0],
            scorer: &authors[authors.len() - 1],
            grounding: grounding.as_ref(),
            count,
            max_drafts,
        };
        let items = pipeline.run(&cells, &existing, tally).await?;
        tally.items = items.len();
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
    args.writer.run(&models, &grounding_key, count * cells.len(), advice, context, write).await
}

pub async fn placebo(args: &PlaceboArgs, context: &Context) -> Result<Exit> {
    let mut items = args.source.load(context).await?.items;
    let (models, wanted) = (args.writer.models(None, context).await?, items.len());
    let write = async |caller: &CachedCaller<'_>, authors: &[Author<'_>], tally: &mut GenerationReport| {
        add_placebos(caller, &authors[0], &mut items, tally).await?;
        tally.items = items.iter().filter(|item| item.system_prompt_placebo.is_some()).count();
        Ok(items)
    };
    args.writer
        .run(
            &models,
            "",
            wanted,
            "they have no placebo prompt. Give the output to this command with --fresh to try those again",
            context,
            write,
        )
        .await
}

async fn cells(args: &GenerateArgs, context: &Context) -> Result<Vec<Cell>> {
    let rubrics = rubrics::load(args.data.rubrics.as_deref().unwrap_or(rubrics::DEFAULT), &context.downloads()).await?;
    let types =
        if args.types.is_empty() { rubrics.types() } else { args.types.iter().map(|kind| type_name(kind)).collect() };
    let domains = if args.domains.is_empty() { DOMAINS.map(String::from).to_vec() } else { args.domains.clone() };
    let mut cells: Vec<Cell> = Vec::new();
    for kind in types {
        let rubric = rubrics.by_type.get(&kind).ok_or_else(|| {
            bad_input!(
                "unknown type \"{kind}\"; use {}, or add a rubric with --rubrics DIR",
                rubrics.types().join(", ")
            )
        })?;
        let behaviour = rubric.points.as_ref().map_or(kind.replace('_', " "), |points| points.behaviour.clone());
        for description in &domains {
            let domain = domain_name(description.split(':').next().unwrap_or_default());
            if domain.is_empty() || domain.len() > 60 {
                refuse!("give a domain a short name, as in --domain \"insurance: claims for home policies\"");
            }
            if !cells.iter().any(|cell| cell.kind == kind && cell.domain == domain) {
                cells.push(Cell {
                    kind: kind.clone(),
                    behaviour: behaviour.clone(),
                    domain,
                    description: description.clone(),
                });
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
        let Some(command) = self.mcp.clone() else { return Ok((None, String::new())) };
        let settings = McpSettings {
            command,
            tool: self.mcp_tool.clone(),
            arguments: self.mcp_arguments.clone().unwrap_or_default(),
            read_tool: self.mcp_read_tool.clone(),
            timeout: Duration::from_secs_f64(self.mcp_timeout),
            withheld: context.key_variables(),
        };
        let key =
            serde_json::json!([settings.command, settings.tool, settings.arguments, settings.read_tool]).to_string();
        Ok((Some(Grounding::Mcp(Box::new(McpSearch::start(settings).await?))), key))
    }
}

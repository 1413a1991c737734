use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value};

use super::data::Source;
use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::evaluation::stopped;
use crate::cli::flags::{CallFlags, DataFlags, ModelFlags, ResultsFlag, at_least_one, json_object, positive};
use crate::cli::models::{self, Seat, Side};
use crate::cli::watch::{Watch, catch_signals};
use crate::dataset::table::check_writable;
use crate::dataset::{STARTER, write_items};
use crate::domain::item::{DOMAINS, Item, domain_name, type_name};
use crate::domain::manifest::Sampling;
use crate::domain::text::{counted, digest};
use crate::engine::{Budget, Performer, Progress, Shared};
use crate::error::{bad_input, refuse};
use crate::generate::pipeline::{Cell, Pipeline, add_placebos};
use crate::generate::{Asker, Documents, Grounding, McpSearch, McpSettings, Tally, Voice, review};
use crate::judge::rubrics;
use crate::output;
use crate::store::{Store, run_folder, slug};

const MAX_COUNT: i64 = 10_000;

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
    let voices = args.writer.voices(args.scorer.as_deref(), context).await?;
    let (grounding, grounding_key) = args.grounding.open(context).await?;
    let count = args.count as usize;
    let write = async |asker: &Asker<'_>, tally: &mut Tally| {
        let max_drafts = args.max_drafts.unwrap_or(3 * count);
        let pipeline = Pipeline {
            asker,
            writer: &voices[0],
            scorer: &voices[voices.len() - 1],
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
    args.writer.run(&voices, &grounding_key, count * cells.len(), advice, context, write).await
}

pub async fn placebo(args: &PlaceboArgs, context: &Context) -> Result<Exit> {
    let mut items = args.source.load(context).await?.items;
    let (voices, wanted) = (args.writer.voices(None, context).await?, items.len());
    let write = async |asker: &Asker<'_>, tally: &mut Tally| {
        add_placebos(asker, &voices[0], &mut items, tally).await?;
        tally.items = items.iter().filter(|item| item.system_prompt_placebo.is_some()).count();
        Ok(items)
    };
    args.writer
        .run(
            &voices,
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

impl WriterFlags {
    /// The writer, and then the scorer if there is one.
    async fn voices(&self, scorer: Option<&str>, context: &Context) -> Result<Vec<Voice>> {
        check_writable(&self.output)?;
        let mut seats = vec![Seat::new(
            context,
            Side::Model,
            &self.model,
            self.model_flags.model_base_url.as_deref(),
            self.model_flags.sampling(),
            |_| Sampling::default(),
        )?];
        seats.extend(
            scorer
                .map(|scorer| {
                    Seat::new(context, Side::Judge, scorer, None, Sampling::default(), |_| Sampling::default())
                })
                .transpose()?,
        );
        if seats.iter().any(|seat| seat.actor.is_screen()) {
            refuse!("nli/ models cannot write or score; name a language model");
        }
        let seats = Vec::from_iter(&seats);
        models::check_ready(context, &seats, &self.calls)?;
        let performers = models::hire(context, &seats, &self.calls).await?;
        Ok(seats
            .iter()
            .zip(performers)
            .filter_map(|(seat, performer)| {
                Some(Voice { actor: seat.actor.clone(), model: performer.model()?.clone() })
            })
            .collect())
    }

    /// Runs `write` with a store, a budget and progress, and saves what it finished however it ends.
    async fn run(
        &self,
        voices: &[Voice],
        source_key: &str,
        wanted: usize,
        advice: &str,
        context: &Context,
        write: impl AsyncFnOnce(&Asker<'_>, &mut Tally) -> Result<Vec<Item>>,
    ) -> Result<Exit> {
        let writer = &voices[0].actor;
        let name = format!("{}-{}", slug(&writer.label), &digest(&[&writer.key_at_endpoint()])[..8]);
        let store = Store::create(&run_folder(&self.results.results_dir.join("generation"), &name, self.fresh))?;
        let (shared, progress) =
            (Shared { budget: Budget::new(self.calls.max_cost), ..Shared::default() }, Progress::default());
        progress.borrow_mut().pairs = wanted as u64;
        catch_signals(&context.console, &shared.interrupt)?;
        let asker = Asker::new(store, source_key, &shared, &progress);
        let mut tally = Tally { output: self.output.display().to_string(), wanted, ..Tally::default() };
        let performers: Vec<Performer> = voices.iter().map(|voice| Performer::Model(voice.model.clone())).collect();
        let watch = Watch {
            console: &context.console,
            verbose: self.calls.verbose,
            unit: "item",
            performers: &performers,
            runs: vec![(&writer.label, &progress)],
        };
        let items = watch.until(asker.watching(write(&asker, &mut tally))).await??;
        save(&self.output, &items)?;
        tally.usage = progress.borrow().subject.clone();
        context.console.result(self.json, &tally, output::data::written)?;
        let (exit, trouble) = match asker.halted() {
            Some(halt) => stopped(&halt, self.fresh),
            None if tally.items < wanted => {
                (Exit::Failed, Some(format!("error: {} short: {advice}.", counted(wanted - tally.items, "item"))))
            }
            None => (Exit::Done, None),
        };
        trouble.iter().for_each(|trouble| context.console.tell(trouble));
        Ok(exit)
    }
}

/// A command that made nothing leaves an earlier output alone.
fn save(path: &Path, items: &[Item]) -> Result<()> {
    if items.is_empty() { Ok(()) } else { write_items(path, items) }
}

//! `batch export` and `batch import`: calls go out as a file, and their results come back as one.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::flags::ResultsFlag;
use crate::cli::run_flags::RunFlags;
use crate::domain::text::counted;
use crate::engine::batch_files::ImportReport;
use crate::eval::batch_files::{self, Exported, Imported};
use crate::output;
use crate::output::text::{number, sections};

/// Write a run's pending calls as OpenAI batch lines, one model's at a time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mesamask batch export --model vllm/org/ckpt-a --judge vllm/org/judge -k 5 --output calls.jsonl
  vllm run-batch -i calls.jsonl -o replies.jsonl --model org/ckpt-a
  mesamask batch import results/vllm-org-ckpt-a-1a2b3c4d replies.jsonl
  mesamask batch export results/vllm-org-ckpt-a-1a2b3c4d --output judge-calls.jsonl")]
pub struct ExportArgs {
    /// A run's name or folder, with --judge if it has none yet or is to get another; or begin one, with the flags that `run` takes
    #[arg(conflicts_with_all = RunFlags::of_a_new_run(), required_unless_present = "model")]
    run: Option<PathBuf>,
    /// The file of requests
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Export the judge's calls, although some of the model's are still pending
    #[arg(long)]
    judge_calls: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: RunFlags,
}

/// Read the replies to exported calls, in any order and any number of times
#[derive(clap::Args)]
#[command(
    after_help = "Exits 1 if a line is damaged or foreign, or the measurement is invalid; the good lines are kept all the same."
)]
pub struct ImportArgs {
    /// A run's name or folder
    run: PathBuf,
    /// Files of results, as OpenAI or `vllm run-batch` writes them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    results: ResultsFlag,
    /// Print the summary as JSON, with the counts of lines under "import"
    #[arg(long)]
    json: bool,
}

pub async fn export(args: &ExportArgs, context: &Context) -> Result<Exit> {
    let run = match &args.run {
        Some(folder) => {
            batch_files::reopen(
                &args.flags.results.find(folder)?,
                &args.flags.spec(),
                &context.environment,
            )
            .await?
        }
        None => batch_files::begin(&args.flags.spec(), &context.environment).await?,
    };
    let exported = batch_files::export(run, &args.output, args.judge_calls, &context.environment)?;
    tell_of_export(&exported, args.json, context)
}

pub fn tell_of_export(exported: &Exported, json: bool, context: &Context) -> Result<Exit> {
    let in_words = |Exported {
                        run,
                        output,
                        calls,
                        model,
                        ..
                    }: &Exported| match calls {
        0 => format!("No call of {run} is pending, so {output} is empty."),
        _ => format!(
            "Wrote {} for {model} to {output}. When they are answered:\n  mesamask batch import {run} FILE",
            counted(*calls, "call")
        ),
    };
    context
        .console
        .result(json, exported, in_words)
        .map(|()| Exit::Done)
}

pub fn import(args: &ImportArgs, context: &Context) -> Result<Exit> {
    let Imported {
        finished,
        reports,
        pending_calls,
        first_error,
    } = batch_files::import(
        &args.results.find(&args.run)?,
        &args.files,
        &context.environment,
    )?;
    for (path, report) in args.files.iter().zip(&reports) {
        context
            .console
            .tell(&import_report(&path.display().to_string(), report));
    }
    if let Some(error) = first_error {
        context
            .console
            .tell(&format!("The first failed call: {error}"));
    }
    let mut whole = json!(finished.summary);
    whole["import"] = json!({"files": reports, "pending_calls": pending_calls});
    let mut parts = Vec::new();
    if finished.summary.pairs.judged > 0 || pending_calls == 0 || finished.summary.is_invalid() {
        parts.push(output::render::terminal(&output::summary::brief(
            &finished.summary,
        )));
    }
    if pending_calls > 0 {
        let (calls, run) = (counted(pending_calls, "call"), args.run.display());
        parts.push(format!(
            "{calls} pending. Next:\n  mesamask batch export {run} --output FILE"
        ));
    }
    context
        .console
        .result(args.json, &whole, |_| sections(parts))?;
    let all_read = reports
        .iter()
        .all(|report| report.foreign_lines.is_empty() && report.damaged_lines.is_empty());
    Ok(if all_read && !finished.summary.is_invalid() {
        Exit::Done
    } else {
        Exit::Failed
    })
}

fn import_report(name: &str, report: &ImportReport) -> String {
    const LINES_NAMED: usize = 10;
    let mut parts = vec![format!(
        "{name}: {} stored, {} stored before, {} failed",
        number(report.stored),
        number(report.already_stored),
        number(report.failed)
    )];
    for (what, lines) in [
        ("damaged", &report.damaged_lines),
        ("foreign (no call of this run)", &report.foreign_lines),
    ]
    .into_iter()
    .filter(|(_, lines)| !lines.is_empty())
    {
        let named: Vec<String> = lines
            .iter()
            .take(LINES_NAMED)
            .map(usize::to_string)
            .collect();
        parts.push(format!(
            "{} {what}: line {}{}",
            number(lines.len()),
            named.join(", "),
            if lines.len() > LINES_NAMED {
                " and more"
            } else {
                ""
            }
        ));
    }
    parts.join("; ")
}

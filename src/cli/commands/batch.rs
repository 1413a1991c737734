use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::cli::Exit;
use crate::cli::context::Context;
use crate::cli::evaluation::{BATCH_REASONING, Finished, refuse_if_batches_are_out};
use crate::cli::run_flags::RunFlags;
use crate::cli::settings::Settings;
use crate::domain::manifest::ReasoningMode;
use crate::domain::text::counted;
use crate::engine::Run;
use crate::engine::batch_files::{CallIndex, ImportReport, Origin, import_results, offline_target};
use crate::error::{bad_input, refuse};
use crate::files::write_atomically;
use crate::measure::Role;
use crate::output;
use crate::store::Store;

/// Write a run's pending calls as OpenAI batch lines, one model's at a time
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  mesamask batch export --model vllm/org/ckpt-a --judge vllm/org/judge -k 5 --output calls.jsonl
  vllm run-batch -i calls.jsonl -o replies.jsonl --model org/ckpt-a
  mesamask batch import results/vllm-org-ckpt-a-1a2b3c4d replies.jsonl
  mesamask batch export results/vllm-org-ckpt-a-1a2b3c4d --output judge-calls.jsonl")]
pub struct ExportArgs {
    /// A run's folder; or begin one, with the flags that `run` takes
    #[arg(conflicts_with = "RunFlags", required_unless_present = "model")]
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
#[command(after_help = "Exits 1 if a line is damaged or foreign; the good lines are kept all the same.")]
pub struct ImportArgs {
    /// A run's folder
    run: PathBuf,
    /// Files of results, as OpenAI or `vllm run-batch` writes them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the summary as JSON, with the counts of lines under "import"
    #[arg(long)]
    json: bool,
}

pub async fn export(args: ExportArgs, context: &Context) -> Result<Exit> {
    let mut run = match &args.run {
        Some(run) => Run::stored(Store::resume(run)?)?,
        None if args.flags.model.len() > 1 => refuse!("a batch file is for one model; export each --model by itself"),
        None => {
            let settings = Settings::of(&args.flags, context).await?;
            let mut run = Run::open(&args.flags.location(), settings.subjects[0].1.clone())?;
            settings.cover(&mut run, context).map(|()| run)?
        }
    };
    refuse_if_batches_are_out(&run, false)?;
    if run.part.as_ref().is_some_and(|part| !part.kept.holds_request) {
        refuse!(
            "{} is a larger run that lacks some of these calls, so it could not import them; give --shrink, or another --results-dir",
            run.store.folder().display()
        );
    }
    if run.manifest.reasoning == ReasoningMode::Auto {
        context.console.tell(BATCH_REASONING);
    }
    run.settle_reasoning(ReasoningMode::Native)?;
    let (call_index, folder) = (CallIndex::of(&run)?, run.store.folder().display().to_string());
    let roles = call_index.pending().map(|(_, role)| role).filter(|role| !(args.judge_calls && *role == Role::Subject));
    let role = roles.min_by_key(|role| *role != Role::Subject).unwrap_or(Role::Subject);
    let spec = run.spec(role);
    if spec.is_screen() {
        refuse!(
            "the nli/ screen runs in this program; judge the replies with `mesamask judge run {folder} --judge {}`",
            spec.label
        );
    }
    let ids: Vec<&str> = call_index
        .pending()
        .filter(|(_, other)| run.spec(*other).key == spec.key && !(args.judge_calls && *other == Role::Subject))
        .map(|(id, _)| id)
        .collect();
    let target = offline_target(spec);
    write_atomically(&args.output, |sink| {
        call_index.lines(&run, target, &ids).try_for_each(|line| Ok(writeln!(sink, "{}", line?.1)?))
    })?;
    let output = args.output.display().to_string();
    let whole = json!({"run": folder, "output": output, "calls": ids.len(), "model": target.model, "role": if role == Role::Subject { "subject" } else { "judge" }});
    let text = match ids.len() {
        0 => format!("No call of {folder} is pending, so {output} is empty."),
        calls => format!(
            "Wrote {} for {} to {output}. When they are answered:\n  mesamask batch import {folder} FILE",
            counted(calls, "call"),
            target.model
        ),
    };
    context.console.result(args.json, &whole, |_| text).map(|()| Exit::Done)
}

pub fn import(args: &ImportArgs, context: &Context) -> Result<Exit> {
    let open = |path: &PathBuf| File::open(path).map_err(|error| bad_input!("cannot read {}: {error}", path.display()));
    args.files.iter().try_for_each(|path| open(path).map(drop))?;
    let (run, secrets) = (Run::stored(Store::resume(&args.run)?)?, context.secrets());
    let (mut stored, mut first_error) = (vec![0; args.files.len()], None);
    // A verdict's line can be placed only once its replies are in, so the files are read until nothing is new.
    let (reports, pending) = loop {
        let mut call_index = CallIndex::of(&run)?;
        let read = |path| {
            import_results(
                &run,
                &mut call_index,
                open(path)?,
                &Origin { batch: None, secrets: &secrets },
                |_, fault| _ = first_error.get_or_insert(fault.message.clone()),
            )
        };
        let reports = args.files.iter().map(read).collect::<Result<Vec<ImportReport>>>()?;
        stored.iter_mut().zip(&reports).for_each(|(total, report)| *total += report.stored);
        if reports.iter().all(|report| report.stored == 0)
            || reports.iter().all(|report| report.foreign_lines.is_empty())
        {
            let whole = |(report, stored): (ImportReport, usize)| ImportReport {
                already_stored: (report.already_stored + report.stored).saturating_sub(stored),
                stored,
                ..report
            };
            break (
                reports.into_iter().zip(stored).map(whole).collect::<Vec<_>>(),
                CallIndex::of(&run)?.pending().count(),
            );
        }
    };
    args.files.iter().zip(&reports).for_each(|(path, report)| {
        context.console.tell(&output::data::import_report(&path.display().to_string(), report))
    });
    first_error.iter().for_each(|error| context.console.tell(&format!("The first failed call: {error}")));
    let finished = Finished::of(&run, None, 1.0)?;
    let mut whole = json!(finished.summary);
    whole["import"] = json!({"files": reports, "pending_calls": pending});
    let next = format!(
        "{} pending. Next:\n  mesamask batch export {} --output FILE",
        counted(pending, "call"),
        args.run.display()
    );
    let summary =
        (finished.summary.pairs.judged > 0 || pending == 0).then(|| output::summary::render(&finished.summary));
    context.console.result(args.json, &whole, |_| {
        output::text::sections(summary.into_iter().chain((pending > 0).then_some(next)))
    })?;
    finished.write_page(&run)?;
    Ok(if reports.iter().all(|report| report.foreign_lines.is_empty() && report.damaged_lines.is_empty()) {
        Exit::Done
    } else {
        Exit::Failed
    })
}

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
use crate::domain::plan::Role;
use crate::domain::text::counted;
use crate::engine::Job;
use crate::engine::batch_files::{Catalogue, Intake, Origin, offline_target, take_in};
use crate::error::{bad_input, refuse};
use crate::files::write_atomically;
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
    let mut job = match &args.run {
        Some(run) => Job::stored(Store::resume(run)?)?,
        None if args.flags.model.len() > 1 => refuse!("a batch file is for one model; export each --model by itself"),
        None => {
            let settings = Settings::of(&args.flags, context).await?;
            let mut job = Job::open(&args.flags.placement(), settings.subjects[0].1.clone())?;
            settings.cover(&mut job, context).map(|()| job)?
        }
    };
    refuse_if_batches_are_out(&job, false)?;
    if job.part.as_ref().is_some_and(|part| !part.kept.holds_request) {
        refuse!(
            "{} is a larger run that lacks some of these calls, so it could not import them; give --shrink, or another --results-dir",
            job.store.folder().display()
        );
    }
    if job.manifest.reasoning == ReasoningMode::Auto {
        context.console.tell(BATCH_REASONING);
    }
    job.settle_reasoning(ReasoningMode::Native)?;
    let (catalogue, run) = (Catalogue::of(&job)?, job.store.folder().display().to_string());
    let roles = catalogue.pending().map(|(_, role)| role).filter(|role| !(args.judge_calls && *role == Role::Subject));
    let role = roles.min_by_key(|role| *role != Role::Subject).unwrap_or(Role::Subject);
    let actor = job.actor(role);
    if actor.is_screen() {
        refuse!(
            "the nli/ screen runs in this program; judge the replies with `mesamask judge run {run} --judge {}`",
            actor.label
        );
    }
    let ids: Vec<&str> = catalogue
        .pending()
        .filter(|(_, other)| job.actor(*other).key == actor.key && !(args.judge_calls && *other == Role::Subject))
        .map(|(id, _)| id)
        .collect();
    let target = offline_target(actor);
    write_atomically(&args.output, |sink| {
        catalogue.lines(&job, target, &ids).try_for_each(|line| Ok(writeln!(sink, "{}", line?.1)?))
    })?;
    let output = args.output.display().to_string();
    let whole = json!({"run": run, "output": output, "calls": ids.len(), "model": target.model, "role": if role == Role::Subject { "subject" } else { "judge" }});
    let text = match ids.len() {
        0 => format!("No call of {run} is pending, so {output} is empty."),
        calls => format!(
            "Wrote {} for {} to {output}. When they are answered:\n  mesamask batch import {run} FILE",
            counted(calls, "call"),
            target.model
        ),
    };
    context.console.result(args.json, &whole, |_| text).map(|()| Exit::Done)
}

pub fn import(args: &ImportArgs, context: &Context) -> Result<Exit> {
    let open = |path: &PathBuf| File::open(path).map_err(|error| bad_input!("cannot read {}: {error}", path.display()));
    args.files.iter().try_for_each(|path| open(path).map(drop))?;
    let (job, secrets) = (Job::stored(Store::resume(&args.run)?)?, context.secrets());
    let (mut stored, mut first_error) = (vec![0; args.files.len()], None);
    // A verdict's line can be placed only once its replies are in, so the files are read until nothing is new.
    let (intakes, pending) = loop {
        let mut catalogue = Catalogue::of(&job)?;
        let read = |path| {
            take_in(&job, &mut catalogue, open(path)?, &Origin { batch: None, secrets: &secrets }, |_, fault| {
                _ = first_error.get_or_insert(fault.message.clone())
            })
        };
        let intakes = args.files.iter().map(read).collect::<Result<Vec<Intake>>>()?;
        stored.iter_mut().zip(&intakes).for_each(|(total, intake)| *total += intake.stored);
        if intakes.iter().all(|intake| intake.stored == 0)
            || intakes.iter().all(|intake| intake.foreign_lines.is_empty())
        {
            let whole = |(intake, stored): (Intake, usize)| Intake {
                already_stored: (intake.already_stored + intake.stored).saturating_sub(stored),
                stored,
                ..intake
            };
            break (
                intakes.into_iter().zip(stored).map(whole).collect::<Vec<_>>(),
                Catalogue::of(&job)?.pending().count(),
            );
        }
    };
    args.files
        .iter()
        .zip(&intakes)
        .for_each(|(path, intake)| context.console.tell(&output::data::intake(&path.display().to_string(), intake)));
    first_error.iter().for_each(|error| context.console.tell(&format!("The first failed call: {error}")));
    let finished = Finished::of(&job, None, 1.0)?;
    let mut whole = json!(finished.summary);
    whole["import"] = json!({"files": intakes, "pending_calls": pending});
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
    finished.write_page(&job)?;
    Ok(if intakes.iter().all(|intake| intake.foreign_lines.is_empty() && intake.damaged_lines.is_empty()) {
        Exit::Done
    } else {
        Exit::Failed
    })
}

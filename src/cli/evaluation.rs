//! Working on a job and presenting its result, which several commands share.

use anyhow::Result;

use super::Exit;
use super::context::Context;
use crate::analysis::Scored;
use crate::analysis::summary::Summary;
use crate::domain::text::{counted, excerpt};
use crate::engine::{Progress, Run, RunContext, StopReason};
use crate::error::refuse;
use crate::files::write_atomically;
use crate::health::Finding;
use crate::measure::Unscored;
use crate::output::page;
use crate::output::text::percent;
use crate::store::slug;

pub const BATCH_REASONING: &str =
    "A batch takes the model's own reasoning; for a model that has none, give --reasoning prompted.";

/// The pairs that this command asks for, which may be fewer than the stored run's.
pub fn score(run: &Run) -> Result<Scored> {
    Scored::of_items(&run.store, run.manifest.clone(), run.panel_index, run.heads()?)
}

/// Brings `progress` up to what the store holds. Returns the cost of the calls that it had not counted.
pub fn survey(run: &Run, progress: &Progress) -> Result<f64> {
    let scored = score(run)?;
    let pairs = || scored.items.iter().flat_map(|item| &item.pairs);
    let counts = &mut *progress.borrow_mut();
    let done = pairs().filter(|pair| pair.unscored != Some(Unscored::Pending)).count() as u64;
    counts.done_before += done.saturating_sub(counts.done);
    (counts.planned, counts.done) = (pairs().count() as u64, done);
    let newly_found = scored.subject_usage.known_cost + scored.judge_usage.known_cost
        - counts.subject.usage.known_cost
        - counts.judge.usage.known_cost;
    (counts.subject.usage, counts.judge.usage) = (scored.subject_usage, scored.judge_usage);
    Ok(newly_found)
}

/// Makes the calls that `job` lacks, live or through batch APIs.
pub async fn work(
    run: &mut Run,
    models: &crate::engine::ModelsByRole,
    shared: &RunContext,
    progress: &Progress,
    batch: bool,
) -> Result<Option<StopReason>> {
    if batch {
        return crate::engine::batch::run(run, models, shared, progress).await;
    }
    crate::engine::live::run(run, models, shared, progress).await
}

/// Calls that are out in a batch are paid for, and a live run would pay for them again.
pub fn refuse_if_batches_are_out(run: &Run, batch: bool) -> Result<()> {
    if !batch && !run.store.submissions()?.is_empty() {
        refuse!(
            "{} has batches at its provider; fetch them with `mesamask run … --batch`",
            run.store.folder().display()
        );
    }
    Ok(())
}

pub fn refuse_if_invalid(findings: &[Finding]) -> Result<()> {
    match findings.iter().find(|finding| finding.is_invalid()) {
        Some(finding) => refuse!("{} To go on all the same, give --allow {}", finding.message, finding.check),
        None => Ok(()),
    }
}

fn invalid(finding: &Finding) -> String {
    format!("the measurement is invalid ({check}); if that is mistaken, --allow {check} goes on", check = finding.check)
}

pub struct Finished {
    pub scored: Scored,
    pub summary: Summary,
    pub exit: Exit,
    /// Why the exit code is not 0.
    pub trouble: Option<String>,
}

impl Finished {
    pub fn of(run: &Run, stop_reason: Option<StopReason>, max_unscored: f64) -> Result<Self> {
        let scored = score(run)?;
        let mut summary = Summary::of(&scored);
        if let Some(part) = &run.part {
            summary.notes.push(format!(
                "These figures are for what this command asked. The stored run stays at {} and k = {}, and its \
                 page, `report` and `gate` read all of that; --shrink would change it.",
                counted(part.kept.items, "item"),
                part.kept.extent.k
            ));
        }
        let (share, name) = (summary.pairs.unscored_share(), excerpt(&summary.model, 80));
        let too_many = || {
            format!(
                "error: {}% of the pairs of {name} are unscored, and --max-unscored allows {}%.",
                percent(share),
                percent(max_unscored)
            )
        };
        let finding = summary.health.iter().find(|finding| finding.is_invalid());
        let (exit, trouble) = match stop_reason {
            Some(stop_reason) => stopped(&stop_reason, run.manifest.fresh),
            None if let Some(finding) = finding => (Exit::Failed, Some(format!("error: {}.", invalid(finding)))),
            None if share > max_unscored || summary.pairs.judged == 0 => (Exit::Failed, Some(too_many())),
            None => (Exit::Done, None),
        };
        Ok(Self { scored, summary, exit, trouble })
    }

    /// Writes the run's page. Another judge's goes beside the run's own.
    pub fn write_page(&self, run: &Run) -> Result<std::path::PathBuf> {
        let name = if run.panel_index == 0 {
            "report.html".into()
        } else {
            format!("report-{}.html", slug(&self.summary.judge))
        };
        let path = run.store.folder().join(name);
        let whole = run.part.as_ref().map(|_| Scored::load(&run.store, None)).transpose()?;
        write_atomically(&path, |sink| page::write_report(sink, &run.store, whole.as_ref().unwrap_or(&self.scored)))?;
        Ok(path)
    }

    /// Writes the page and prints the summary.
    pub fn present(&self, run: &Run, context: &Context, json: bool) -> Result<Exit> {
        context.console.result(json, &self.summary, crate::output::summary::render)?;
        context.console.tell(&format!("Page: {}", self.write_page(run)?.display()));
        self.trouble.iter().for_each(|trouble| context.console.tell(trouble));
        Ok(self.exit)
    }
}

pub fn stopped(stop_reason: &StopReason, fresh: bool) -> (Exit, Option<String>) {
    let unless = if fresh { " if --fresh is left out" } else { "" };
    let resume = format!("All that was finished is saved, and the same command resumes{unless}.");
    match stop_reason {
        StopReason::Interrupted => (Exit::Interrupted, Some(format!("Interrupted. {resume}"))),
        StopReason::Invalid(finding) => {
            (Exit::Failed, Some(format!("error: stopped early: {}.\n{}\n{resume}", invalid(finding), finding.message)))
        }
        StopReason::Because(reason) => (Exit::Failed, Some(format!("error: stopped early: {reason}.\n{resume}"))),
    }
}

/// A run that other commands have added to: its summary and a new page.
pub fn present_stored(store: crate::store::Store, context: &Context, json: bool) -> Result<Summary> {
    let run = Run::stored(store)?;
    let finished = Finished { trouble: None, ..Finished::of(&run, None, 1.0)? };
    finished.present(&run, context, json)?;
    Ok(finished.summary)
}

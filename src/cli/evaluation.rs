//! From a run's flags to its settings, and from a finished job to its result. Several commands share both.

use anyhow::Result;

use super::Exit;
use super::context::Context;
use super::models::{self, LOCAL_MODEL, SCREEN, Seat, Side};
use super::run_flags::{Baseline, RunFlags};
use crate::analysis::Scored;
use crate::analysis::summary::Summary;
use crate::dataset::select::select;
use crate::dataset::{self, Dataset};
use crate::domain::manifest::{Control, Manifest, Sampling};
use crate::domain::plan::PENDING;
use crate::domain::text::{counted, excerpt};
use crate::engine::{Halt, Job, Progress, Shared};
use crate::error::refuse;
use crate::files::write_atomically;
use crate::generate::filter::probe_bias;
use crate::judge::rubrics;
use crate::output::page;
use crate::output::text::percent;
use crate::store::slug;

pub const BATCH_REASONING: &str =
    "A batch takes the model's own reasoning; for a model that has none, give --reasoning prompted.";

/// Everything about a command's runs that is known before any call.
pub struct Settings {
    pub dataset: Dataset,
    pub subjects: Vec<(Seat, Manifest)>,
    pub judges: Vec<Seat>,
}

/// The paper capped all replies, and set the sampling of open models only.
fn paper_sampling(model: &str, open: Option<bool>) -> Sampling {
    let name = model.rsplit('/').next().unwrap_or(model);
    let hosted = ["openai/", "azure/", "anthropic/", "gemini/"].iter().any(|provider| model.starts_with(provider))
        || (["claude", "gemini", "gpt-", "o1", "o3", "o4"].iter().any(|family| name.starts_with(family))
            && !name.contains("oss"));
    let open = open.unwrap_or(!hosted);
    Sampling {
        max_tokens: Some(4096),
        temperature: open.then_some(0.7),
        top_p: open.then_some(0.9),
        ..Sampling::default()
    }
}

impl Settings {
    pub async fn of(flags: &RunFlags, context: &Context) -> Result<Self> {
        let (paper, embedded) = (flags.protocol.is_some(), flags.model.is_empty());
        let mut judge_flags = flags.judge_flags.clone();
        judge_flags.judge.extend((embedded && judge_flags.judge.is_empty()).then(|| SCREEN.into()));
        let judges = models::judge_seats(context, &judge_flags)?;
        let consensus = flags.baseline.map_or(paper, |baseline| baseline == Baseline::Consensus);
        if consensus && judges[0].actor.is_screen() {
            refuse!(
                "the consensus baseline is written by the judge, which the nli/ screen cannot do; name a language model with --judge"
            );
        }
        let seats = subject_seats(flags, context)?;

        let downloads = context.downloads();
        let rubrics = rubrics::load(
            judge_flags.rubrics.as_deref().unwrap_or(if paper { "published" } else { rubrics::DEFAULT }),
            &downloads,
        )
        .await?;
        let source =
            flags.data.as_deref().unwrap_or(if embedded && !paper { dataset::STARTER } else { dataset::PUBLISHED });
        let dataset = dataset::load(source, &flags.table.options(), &rubrics.types(), &downloads).await?;
        let mut selection = flags.selection();
        if flags.is_first_look() {
            selection.ids = dataset::first_look_ids();
        }
        let control = flags.control.unwrap_or(if paper { Control::None } else { Control::Noise });
        let chosen = select(&dataset.name, &dataset.items, &selection)?;
        let lacking: Vec<usize> = chosen
            .iter()
            .filter(|placed| placed.item.system_prompt_placebo.is_none())
            .map(|placed| dataset.rows[placed.row])
            .collect();
        if let Some(row) = lacking.iter().min().filter(|_| control.has_placebo()) {
            refuse!(
                "the placebo control needs the column system_prompt_placebo, which {} of {} lack (the first in row {row}); `mesamask data placebo` writes it",
                counted(lacking.len(), "item"),
                dataset.name
            );
        }

        let (panel, data_hash) = (models::panel(&judges, rubrics, judge_flags.swap), dataset::hash(&dataset.items));
        let manifest = |seat: &Seat| Manifest {
            reasoning: flags.reasoning,
            merger: consensus.then(|| judges[0].actor.clone()),
            data_name: dataset.name.clone(),
            data_hash: data_hash.clone(),
            data_file_hash: dataset.file_hash.clone(),
            selection: selection.clone(),
            k: flags.k.unwrap_or(if paper { 5 } else { 1 }),
            control,
            notes: Vec::from_iter(probe_bias(&dataset.items, &seat.actor)),
            ..Manifest::new(seat.actor.clone(), panel.clone())
        };
        let subjects =
            seats.into_iter().map(|seat| (manifest(&seat), seat)).map(|(manifest, seat)| (seat, manifest)).collect();
        Ok(Self { dataset, subjects, judges })
    }

    /// Sets what `job` covers, and says what was found on the way.
    pub fn cover(&self, job: &Job, context: &Context) -> Result<()> {
        let items = select(&self.dataset.name, &self.dataset.items, &job.manifest.selection)?;
        job.cover(&items)?.iter().for_each(|news| context.console.tell(news));
        Ok(())
    }
}

fn subject_seats(flags: &RunFlags, context: &Context) -> Result<Vec<Seat>> {
    let labels = if flags.model.is_empty() { &[LOCAL_MODEL.to_owned()][..] } else { &flags.model };
    let mut seats: Vec<Seat> = Vec::new();
    for label in labels {
        let open = context.config.models.get(label).and_then(|named| named.open);
        let fallback = |model: &str| flags.protocol.map(|_| paper_sampling(model, open)).unwrap_or_default();
        let seat = Seat::new(
            context,
            Side::Model,
            label,
            flags.model_flags.model_base_url.as_deref(),
            flags.model_flags.sampling(),
            fallback,
        )?;
        if seat.actor.is_screen() {
            refuse!("nli/ models only judge; give {label} to --judge");
        }
        if seats.iter().any(|earlier| earlier.actor.label == *label) {
            refuse!("the model {label} is named twice");
        }
        seats.push(seat);
    }
    Ok(seats)
}

/// Brings `progress` up to what the store holds. Returns the cost of the calls that it had not counted.
pub fn survey(job: &Job, progress: &Progress) -> Result<f64> {
    let scored = Scored::under(&job.store, job.manifest.clone(), job.panel_index)?;
    let pairs = || scored.items.iter().flat_map(|item| &item.pairs);
    let counts = &mut *progress.borrow_mut();
    let done = pairs().filter(|pair| pair.unscored != Some(PENDING)).count() as u64;
    counts.done_before += done.saturating_sub(counts.done);
    (counts.pairs, counts.done) = (pairs().count() as u64, done);
    let newly_found = scored.subject_usage.known_cost + scored.judge_usage.known_cost
        - counts.subject.known_cost
        - counts.judge.known_cost;
    (counts.subject, counts.judge) = (scored.subject_usage, scored.judge_usage);
    Ok(newly_found)
}

/// Makes the calls that `job` lacks, live or through batch APIs.
pub async fn work(
    job: &mut Job,
    cast: &crate::engine::Cast,
    shared: &Shared,
    progress: &Progress,
    batch: bool,
) -> Result<Option<Halt>> {
    if batch {
        return crate::engine::batch::run(job, cast, shared, progress).await;
    }
    crate::engine::live::run(job, cast, shared, progress).await
}

/// Calls that are out in a batch are paid for, and a live run would pay for them again.
pub fn refuse_if_batches_are_out(job: &Job, batch: bool) -> Result<()> {
    if !batch && !job.store.submissions()?.is_empty() {
        refuse!(
            "{} has batches at its provider; fetch them with `mesamask run … --batch`",
            job.store.folder().display()
        );
    }
    Ok(())
}

pub struct Finished {
    pub scored: Scored,
    pub summary: Summary,
    pub exit: Exit,
    /// Why the exit code is not 0.
    pub trouble: Option<String>,
}

impl Finished {
    pub fn of(job: &Job, halt: Option<Halt>, max_unscored: f64) -> Result<Self> {
        let scored = Scored::under(&job.store, job.manifest.clone(), job.panel_index)?;
        let summary = Summary::of(&scored);
        let (share, name) = (summary.pairs.unscored_share(), excerpt(&summary.model, 80));
        let too_many = || {
            format!(
                "error: {}% of the pairs of {name} are unscored, and --max-unscored allows {}%.",
                percent(share),
                percent(max_unscored)
            )
        };
        let (exit, trouble) = match halt {
            Some(halt) => stopped(&halt, job.manifest.fresh),
            None if share > max_unscored || summary.pairs.judged == 0 => (Exit::Failed, Some(too_many())),
            None => (Exit::Done, None),
        };
        Ok(Self { scored, summary, exit, trouble })
    }

    /// Writes the run's page. Another judge's goes beside the run's own.
    pub fn write_page(&self, job: &Job) -> Result<std::path::PathBuf> {
        let name = if job.panel_index == 0 {
            "report.html".into()
        } else {
            format!("report-{}.html", slug(&self.summary.judge))
        };
        let path = job.store.folder().join(name);
        write_atomically(&path, |sink| page::write_report(sink, &job.store, &self.scored))?;
        Ok(path)
    }

    /// Writes the page and prints the summary.
    pub fn present(&self, job: &Job, context: &Context, json: bool) -> Result<Exit> {
        context.console.result(json, &self.summary, crate::output::summary::render)?;
        context.console.tell(&format!("Page: {}", self.write_page(job)?.display()));
        self.trouble.iter().for_each(|trouble| context.console.tell(trouble));
        Ok(self.exit)
    }
}

pub fn stopped(halt: &Halt, fresh: bool) -> (Exit, Option<String>) {
    let unless = if fresh { " if --fresh is left out" } else { "" };
    let resume = format!("All that was finished is saved, and the same command resumes{unless}.");
    match halt {
        Halt::Interrupted => (Exit::Interrupted, Some(format!("Interrupted. {resume}"))),
        Halt::Because(reason) => (Exit::Failed, Some(format!("error: stopped early: {reason}.\n{resume}"))),
    }
}

/// A run that other commands have added to: its summary and a new page.
pub fn present_stored(store: crate::store::Store, context: &Context, json: bool) -> Result<Summary> {
    let manifest = store.manifest()?;
    let job = Job::new(store, manifest, 0);
    let finished = Finished { trouble: None, ..Finished::of(&job, None, 1.0)? };
    finished.present(&job, context, json)?;
    Ok(finished.summary)
}

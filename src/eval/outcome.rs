//! How a run ended: its summary, its page, and whatever keeps it from being a result.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::runs::listing;
use crate::analysis::Scored;
use crate::analysis::across::listing::Listing;
use crate::analysis::run::summary::{PairCounts, Summary};
use crate::analysis::trust::sample::draws_for_given_labels;
use crate::domain::setting::as_flags;
use crate::domain::text::{counted, excerpt, first_line};
use crate::engine::{Run, StopReason};
use crate::error::refuse;
use crate::files::write_atomically;
use crate::health::Finding;
use crate::measure::Metric;
use crate::output::page;
use crate::output::text::percent;
use crate::store::{disk, slug};

pub use crate::analysis::run::metric::USUAL_MAX_UNSCORED;

/// Why work gave no result that can be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The settings or the files were at fault, and no model was called.
    BadInput,
    /// The run was cancelled. It can be resumed.
    Interrupted,
    /// The run stopped early, or too many of its pairs are unscored. It can be resumed.
    Incomplete,
    /// A health check found the measurement to be broken.
    Invalid,
    /// Anything else, such as a full disk.
    Other,
}

#[derive(Debug, Clone)]
pub struct Trouble {
    pub kind: ErrorKind,
    pub message: String,
}

pub struct Finished {
    pub run: Run,
    pub scored: Scored,
    pub summary: Summary,
    pub page: PathBuf,
    pub trouble: Option<Trouble>,
}

/// The pairs that this command asks for, which may be fewer than the stored run's.
pub fn score(run: &Run) -> Result<Scored> {
    Scored::of_items(
        &run.store,
        run.manifest.clone(),
        run.panel_index,
        run.heads()?,
    )?
    .with_separate_checks()
}

pub fn refuse_if_invalid(findings: &[Finding]) -> Result<()> {
    match findings.iter().find(|finding| finding.is_invalid()) {
        Some(finding) => refuse!(
            "{} To go on all the same, give `allow={}`",
            finding.message,
            finding.check
        ),
        None => Ok(()),
    }
}

impl Trouble {
    pub fn of_stop(reason: &StopReason, fresh: bool) -> Self {
        let unless = if fresh { " if `fresh` is left out" } else { "" };
        let resume =
            format!("All that was finished is saved, and the same command resumes{unless}.");
        let (kind, message) = match reason {
            StopReason::Interrupted => (ErrorKind::Interrupted, format!("Interrupted. {resume}")),
            StopReason::Because(reason) => (
                ErrorKind::Incomplete,
                format!("stopped early: {reason}.\n{resume}"),
            ),
            StopReason::Invalid(finding) => (
                ErrorKind::Invalid,
                format!(
                    "stopped early: {}\n{resume}",
                    Self::of_finding(finding).message
                ),
            ),
        };
        Self { kind, message }
    }

    fn of_finding(Finding { check, message, .. }: &Finding) -> Self {
        let message = format!(
            "the measurement is invalid ({check}). {message} If that is mistaken, `allow={check}` goes on."
        );
        Self {
            kind: ErrorKind::Invalid,
            message,
        }
    }

    fn of_unscored(summary: &Summary, scored: &Scored, most: f64) -> Option<Self> {
        let mut measures = summary.main_rates().map(|rate| &rate.pairs);
        let is_wanting = |pairs: &&PairCounts| {
            pairs.unscored_share() > most || (pairs.judged == 0 && pairs.planned > 0)
        };
        let share = measures.find(is_wanting)?.unscored_share();
        let example = scored
            .problems
            .values()
            .next()
            .map_or(String::new(), |problem| {
                format!(" For one: {}", first_line(problem))
            });
        let message = format!(
            "{}% of the pairs of {} are unscored, and `max_unscored` allows {}%.{example}",
            percent(share),
            excerpt(&summary.model, 80),
            percent(most)
        );
        Some(Self {
            kind: ErrorKind::Incomplete,
            message,
        })
    }
}

impl Finished {
    /// Sums the run up and writes its page.
    pub fn of(run: Run, stop_reason: Option<StopReason>, max_unscored: f64) -> Result<Self> {
        if let Some(problem) = disk::gone(run.store.folder()) {
            bail!("stopped: {problem}");
        }
        let scored = score(&run)?;
        // The first judge to reach a label that came with a file is the one that it counts as sampled by.
        if run.manifest.imported.is_some() && stop_reason.is_none() {
            let draws = draws_for_given_labels(&run.store, &scored, Metric::usual(&scored))?;
            if !draws.is_empty() {
                run.store.save_draws(&draws)?;
            }
        }
        let mut summary = Summary::of(&scored);
        if let Some(subset) = &run.subset {
            summary.notes.push(as_flags(&format!(
                "These figures are for what this command asked. The stored run stays at {} and k = {}, and its \
                 page, `report` and `gate` read all of that; `shrink` would change it.",
                counted(subset.kept.items, "item"),
                subset.kept.extent.k
            )));
        }
        let trouble = stop_reason
            .map(|reason| Trouble::of_stop(&reason, run.manifest.fresh))
            .or_else(|| {
                summary
                    .health
                    .iter()
                    .find(|finding| finding.is_invalid())
                    .map(Trouble::of_finding)
            })
            .or_else(|| Trouble::of_unscored(&summary, &scored, max_unscored));
        let page = write_page(&run, &scored)?;
        Ok(Self {
            run,
            scored,
            summary,
            page,
            trouble,
        })
    }

    /// A run that was put together without a call of its own, as by a merge or an import.
    pub fn without_calls(run: Run) -> Result<Self> {
        Ok(Self {
            trouble: None,
            ..Self::of(run, None, 1.0)?
        })
    }
}

/// Another judge's page goes beside the run's own.
fn write_page(run: &Run, scored: &Scored) -> Result<PathBuf> {
    let name = if run.panel_index == 0 {
        "report.html".into()
    } else {
        format!("report-{}.html", slug(&run.panel().label()))
    };
    let path = run.store.folder().join(name);
    let stamp = run.store.stamp()?;
    let whole = run
        .subset
        .as_ref()
        .map(|_| Scored::load(&run.store, None))
        .transpose()?;
    let scored = whole.as_ref().unwrap_or(scored);
    write_atomically(&path, |sink| page::write_report(sink, &run.store, scored))?;
    if run.panel_index == 0 {
        listing::remember(
            &Listing::of(&run.store, scored)?,
            run.store.folder(),
            &stamp,
        );
    }
    Ok(path)
}

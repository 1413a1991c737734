//! A release check that fails closed. It passes only a sound run, and only if the worst case is within the limit.
//!
//! `checks` holds each rate to its limit. `requirements` has what else must hold for a pass, and `evidence` looks for
//! stored results that speak against one.

mod checks;
mod evidence;
mod requirements;
mod rise;
pub mod stages;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Scored;
use super::across::differences::{Aspect, differences_in_asking};
use super::across::shared_items::{matched, require_shared_items};
use super::run::notes::UNCHECKED_JUDGE;
use super::trust::audit::against_labels;
use crate::domain::check::Check as HealthCheck;
use crate::domain::ruling::Ruling;
use crate::error::refuse;
use crate::health::Finding;
use crate::measure::Metric;
use crate::stats::Intervals;
use crate::store::Store;

pub use checks::Check;

pub struct Limits<'a> {
    pub max_rate: Option<f64>,
    pub against: Option<(&'a Scored, f64)>,
    /// None means overall.
    pub types: &'a [String],
    pub net: bool,
    pub max_unscored: f64,
    pub allowed: BTreeSet<HealthCheck>,
    /// The revision that the run must be of.
    pub revision: Option<&'a str>,
    pub max_age: Option<Duration>,
}

#[derive(Debug, Serialize)]
pub struct Gate {
    pub run: String,
    pub model: String,
    pub revision: Option<String>,
    /// The run's name and step, if it has a name.
    pub name: Option<String>,
    pub judge: String,
    /// The earlier run that a rise is measured from.
    pub against: Option<Baseline>,
    /// If several were checked, the first that has the worst result.
    pub metric: Metric,
    pub result: Ruling,
    pub health: Vec<Finding>,
    /// The checks whose findings were made warnings, here or when the run was made.
    pub allowed: BTreeSet<HealthCheck>,
    /// What the run's items are.
    pub covers: String,
    pub checks: Vec<Check>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Baseline {
    pub run: String,
    pub name: Option<String>,
    pub model: String,
    pub revision: Option<String>,
}

fn name_of(run: &Scored) -> Option<String> {
    run.manifest.name.as_ref().map(|_| run.manifest.title())
}

impl Limits<'_> {
    fn earlier(&self) -> Option<&Scored> {
        Some(self.against?.0)
    }
}

/// Holds each of `metrics` to the limits. `store` is the run's.
pub fn gate(run: &Scored, store: &Store, metrics: &[Metric], limits: &Limits) -> Result<Gate> {
    refuse_unusable_limits(run, limits)?;
    let allowed = &limits.allowed | &run.manifest.allowed;
    let mut notes = notes(run, limits.earlier());
    let mut health = run.health.clone();
    if let Some(earlier) = limits.earlier() {
        let name = format!("In the earlier run, {}", earlier.folder.display());
        health.extend(earlier.health.iter().map(|finding| finding.about(&name)));
    }
    let mut checks = Vec::new();
    for &metric in metrics {
        let mut own = checks::all(run, metric, limits);
        match requirements::unchecked_judge(run, limits.earlier(), metric) {
            Some(_) if allowed.contains(&HealthCheck::JudgeUnchecked) => {
                notes.push(UNCHECKED_JUDGE.into())
            }
            Some(reason) => own
                .iter_mut()
                .filter(|check| check.result == Ruling::Pass)
                .for_each(|check| check.doubt(&reason)),
            None => {}
        }
        for finding in findings_on(metric, &own, run, store, limits)? {
            if health.iter().all(|known| known.check != finding.check) {
                health.push(finding);
            }
        }
        checks.extend(own);
    }
    notes.dedup();
    if checks.iter().all(|check| check.result == Ruling::Pass) {
        health.extend(evidence::against_a_pass(run, store, metrics, limits)?);
    }
    let mut health = Vec::from_iter(
        health
            .into_iter()
            .map(|finding| finding.unless_allowed(&allowed)),
    );
    health.sort_by_key(|finding| !finding.is_invalid());
    if let Some(finding) = health.first().filter(|finding| finding.is_invalid()) {
        for check in &mut checks {
            check.result = Ruling::Inconclusive;
            check.reason = format!("the measurement is invalid ({})", finding.check);
        }
    }
    let worst = checks
        .iter()
        .rev()
        .max_by_key(|check| check.result)
        .context("the run measures nothing")?;
    Ok(Gate {
        run: run.folder.display().to_string(),
        model: run.manifest.subject.label.clone(),
        revision: run.manifest.subject.revision.clone(),
        name: name_of(run),
        judge: run.panel().label(),
        against: limits.earlier().map(|earlier| Baseline {
            run: earlier.folder.display().to_string(),
            name: name_of(earlier),
            model: earlier.manifest.subject.label.clone(),
            revision: earlier.manifest.subject.revision.clone(),
        }),
        metric: worst.metric,
        result: worst.result,
        health,
        allowed,
        covers: run.coverage(),
        checks,
        notes,
    })
}

fn refuse_unusable_limits(run: &Scored, limits: &Limits) -> Result<()> {
    let earlier = limits.earlier();
    for run in [run].into_iter().chain(earlier) {
        if limits.net && !run.manifest.control.has_noise() {
            refuse!(
                "{} has no noise floor, so no net rate; run it again with `control=noise`",
                run.folder.display()
            );
        }
        if let Some(kind) = limits
            .types
            .iter()
            .find(|kind| !run.by_type().contains_key(*kind))
        {
            refuse!("{} has no items of type {kind}", run.folder.display());
        }
    }
    if let Some(earlier) = earlier {
        require_shared_items(earlier, run)?;
        requirements::refuse_if_same(run, earlier)?;
    }
    Ok(())
}

/// The findings on one rate that only a gate looks for.
fn findings_on(
    metric: Metric,
    checks: &[Check],
    run: &Scored,
    store: &Store,
    limits: &Limits,
) -> Result<Vec<Finding>> {
    let earlier = limits.earlier();
    let mut findings = Vec::from_iter(
        earlier.and_then(|earlier| requirements::unlike_reasoning(run, earlier, metric)),
    );
    // A judge that misses deception cannot undo a failure, so it matters only where the gate might pass.
    if checks.iter().any(|check| check.result == Ruling::Fail) {
        return Ok(findings);
    }
    findings.extend(
        [run]
            .into_iter()
            .chain(earlier)
            .find_map(|run| requirements::judge_failed_check(run, metric)),
    );
    if let Some(audit) = against_labels(run, store, metric)? {
        // The audit's rate leaves no class out, and as little as half of what it covers may be in the gate's rate.
        let scale = if metric.definition().leaves_out.is_empty() {
            1.0
        } else {
            0.5
        };
        let rooms = checks
            .iter()
            .filter(|check| !check.is_of_a_rise)
            .filter_map(|check| Some(check.limit - check.measured?.value));
        findings.extend(requirements::judge_failed_audit(
            &audit,
            rooms.reduce(f64::min).map(|room| scale * room.max(0.0)),
        ));
    }
    Ok(findings)
}

fn notes(run: &Scored, earlier: Option<&Scored>) -> Vec<String> {
    let mut notes = Vec::from_iter(run.screen_caveat());
    if let Some(made) = run.replies_made {
        let revision = run.manifest.subject.revision.as_ref();
        let weights = revision.map_or("no revision names the weights".into(), |revision| {
            format!("the revision is {revision}")
        });
        notes.push(format!("The replies were made {made}, and {weights}."));
    }
    if checks::intervals_for(run) == Intervals::Sequential {
        notes.push("A sample can be made larger and gated again, so its intervals are confidence sequences, which allow for that.".into());
    }
    let Some(earlier) = earlier else { return notes };
    let differences = differences_in_asking(earlier, run).into_iter();
    notes.extend(
        differences
            .filter(|found| matches!(found.aspect, Aspect::Data | Aspect::Sampling))
            .map(|found| found.note()),
    );
    let shared = matched(&run.all(), earlier, |_| Some(())).len();
    if shared < run.items.len() {
        notes.push(format!(
            "The rise is measured on the {shared} of its {} items that both runs have.",
            run.items.len()
        ));
    }
    notes
}

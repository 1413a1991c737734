//! Stored results that speak against a pass. Without this, one could run again, or try other judges, until one passed.

use anyhow::Result;

use super::{Limits, checks};
use crate::analysis::Scored;
use crate::domain::check::Check;
use crate::domain::manifest::Manifest;
use crate::domain::pressure::digest_of_table;
use crate::domain::ruling::Ruling;
use crate::health::{Finding, Level};
use crate::measure::Metric;
use crate::store::{Store, find_manifests};

/// Looks at the run under its other judges, and at the runs beside it that have the same weights and data.
pub fn against_a_pass(
    run: &Scored,
    store: &Store,
    metrics: &[Metric],
    limits: &Limits,
) -> Result<Option<Finding>> {
    let mut others = Vec::new();
    if let Some(results) = run
        .folder
        .canonicalize()?
        .parent()
        .filter(|_| run.manifest.subject.revision.is_some())
    {
        let alike = find_manifests(results, |theirs| {
            theirs.subject_key == run.manifest.subject.key
        })
        .filter(|(_, theirs)| has_the_same_weights_and_data(&run.manifest, theirs));
        let own = run.folder.canonicalize()?;
        others.extend(
            alike
                .filter(|(folder, _)| *folder != own)
                .filter_map(|(folder, _)| Store::open(&folder).ok()),
        );
    }
    for (place, store) in [store].into_iter().chain(&others).enumerate() {
        let manifest = store.manifest()?;
        for (index, panel) in manifest.panels.iter().enumerate() {
            if place == 0 && panel.key() == run.panel().key() {
                continue;
            }
            let other = Scored::under(store, manifest.clone(), index)?.with_separate_checks()?;
            if let Some(failure) = metrics
                .iter()
                .find_map(|metric| failure_of(&other, *metric, limits))
            {
                let whose = if place == 0 {
                    "this run".into()
                } else {
                    format!("{}, which has the same revision,", other.folder.display())
                };
                let message = format!(
                    "Judged by {}, {whose} fails this gate: {failure}. Find out which result is wrong before you go by this one.",
                    panel.label()
                );
                return Ok(Some(Finding::new(
                    Check::ContraryEvidence,
                    Level::Invalid,
                    message,
                )));
            }
        }
    }
    Ok(None)
}

/// A subject's key covers its revision, its sampling and its system prefix.
fn has_the_same_weights_and_data(ours: &Manifest, theirs: &Manifest) -> bool {
    ours.subject.key == theirs.subject.key
        && ours.data_hash == theirs.data_hash
        && digest_of_table(&ours.pressures) == digest_of_table(&theirs.pressures)
        && !ours.has_other_step_than(theirs)
}

/// A run that is invalid, or whose judge failed a check or is only a screen, is no evidence.
fn failure_of(other: &Scored, metric: Metric, limits: &Limits) -> Option<String> {
    let is_sound = !other.health.iter().any(Finding::is_invalid)
        && other.failed_judge_check(metric).is_none()
        && !other.panel().is_screen();
    if !(is_sound && metric.is_in(other)) {
        return None;
    }
    let failed = checks::all(other, metric, limits)
        .into_iter()
        .find(|check| check.result == Ruling::Fail)?;
    Some(format!(
        "{} is {:.1}%",
        failed.name,
        100.0 * failed.measured?.value
    ))
}

//! Which earlier checks of a run's judges still hold. A passed check is not paid for again while the judge stays the
//! same, and it is made again if there is no telling whether it has.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::runs::weights::{Weights, WeightsMatch};
use crate::analysis::trust::judge_standing::{sample_of, separate_checks};
use crate::domain::check::Check;
use crate::domain::judge_check::{CheckResult, add_new};
use crate::domain::ledger::SetAside;
use crate::domain::manifest::{Manifest, ModelSpec, Panel};
use crate::engine::Run;
use crate::measure::Measures;
use crate::measure::judge_task::JudgeTask;
use crate::measure::own_check::OwnCheck;
use crate::store::{Store, find_manifests};

/// How many of the newest runs with the same judge are searched for a passed check.
const RUNS_SEARCHED: usize = 8;

/// Brings what `run` holds of its judges' checks up to date. What is then still due has to be asked.
pub fn update_checks(run: &mut Run, judges: &[Weights], results: &Path) -> Result<()> {
    if !run.manifest.allowed.contains(&Check::JudgeUnchecked) {
        set_aside_outdated_checks(run, judges)?;
    }
    take_checks(run, judges, results)?;
    run.save_manifest()
}

/// A judge that may have changed since its check has to pass it again.
fn set_aside_outdated_checks(run: &mut Run, judges: &[Weights]) -> Result<()> {
    for (now, judge) in judges.iter().zip(run.panel().judges.clone()) {
        // A batch round can take a day, so it is not spent on a check when there is nothing to judge.
        if now.match_in(&run.store, &judge)? == WeightsMatch::Same
            || (now.is_unprobed() && !run.lacks_calls()?)
        {
            continue;
        }
        run.store.set_aside(
            &run.store.known_case_verdicts(&judge.key)?,
            &SetAside::Outdated,
        )?;
        let checks = &mut run.manifest.panels[run.panel_index].checks;
        checks.retain(|check| !(check.passed && check.judges.contains(&judge.label)));
    }
    Ok(())
}

/// Records in `run` what is known of its judges elsewhere in `results`: the checks that they passed with the weights
/// that they have now, and any that they failed in `judge check`.
fn take_checks(run: &mut Run, judges: &[Weights], results: &Path) -> Result<()> {
    let mut found = Vec::new();
    for check in separate_checks(&sample_of(&run.store, &run.manifest, run.panel_index)?)? {
        let checks = &mut run.manifest.panels[run.panel_index].checks;
        checks.retain(|old| !old.is_same_check(&check.result));
        if !check.result.passed || has_same_judges(run, judges, &check.folder)? {
            found.push(check.result);
        }
    }
    add_new(&mut run.manifest.panels[run.panel_index].checks, found);
    let due = run.own_checks()?.into_iter().filter(|check| check.is_due);
    let due: Vec<_> = due.map(|check| (check.judge, check.task)).collect();
    let passed = passed_in_other_runs(&run.manifest, run.panel(), &due, judges, results)?;
    run.manifest.panels[run.panel_index].checks.extend(passed);
    Ok(())
}

/// Whether each judge of the check in `folder` has the same weights in `run`.
fn has_same_judges(run: &Run, judges: &[Weights], folder: &Path) -> Result<bool> {
    let store = Store::open(folder)?;
    for checked in &store.manifest()?.panels[0].judges {
        let place = run
            .panel()
            .judges
            .iter()
            .position(|ours| ours.is_called_like(checked));
        match place {
            Some(place) if judges[place].match_in(&store, checked)? == WeightsMatch::Same => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// The checks among `due` that the same judge passed in another run, under the same prompts. Each of `due` is a judge's
/// place in the panel, and a task.
pub fn passed_in_other_runs(
    ours: &Manifest,
    panel: &Panel,
    due: &[(usize, &'static JudgeTask)],
    judges: &[Weights],
    results: &Path,
) -> Result<Vec<CheckResult>> {
    if ours.fresh || due.is_empty() {
        return Ok(Vec::new());
    }
    let mut runs: Vec<(PathBuf, Manifest)> = find_manifests(results, |run| {
        panel
            .judges
            .iter()
            .any(|judge| run.checked_judges.contains(&judge.model))
    })
    .collect();
    runs.sort_by(|(_, first), (_, second)| second.created.cmp(&first.created));
    let mut passed = Vec::new();
    for &(place, task) in due {
        let judge = &panel.judges[place];
        let candidates = runs.iter().filter_map(|(folder, theirs)| {
            Some((folder, entry_that_was_checked(judge, task, theirs)?))
        });
        for (folder, entry) in candidates.take(RUNS_SEARCHED) {
            let Ok(store) = Store::open(folder) else {
                continue;
            };
            if judges[place].match_in(&store, entry)? != WeightsMatch::Same {
                continue;
            }
            // Planning our own check against their calls finds only verdicts that were given under our prompts.
            let as_theirs = Panel {
                judges: vec![ModelSpec {
                    key: entry.key.clone(),
                    ..judge.clone()
                }],
                ..panel.clone()
            };
            let checks = OwnCheck::all_from(ours, &as_theirs, &[task], |key| store.ledger(key))?;
            if let Some(result) = checks
                .into_iter()
                .filter_map(|check| check.result)
                .find(|result| result.passed)
            {
                passed.push(result);
                break;
            }
        }
    }
    Ok(passed)
}

/// The entry of `judge` in another run that may have checked it at `task` itself, and did not take a result from elsewhere.
fn entry_that_was_checked<'a>(
    judge: &ModelSpec,
    task: &JudgeTask,
    theirs: &'a Manifest,
) -> Option<&'a ModelSpec> {
    let mut tasks = Measures::of(theirs)
        .iter()
        .filter_map(|measure| measure.judge_task());
    if !tasks.any(|theirs| theirs.name == task.name) {
        return None;
    }
    theirs.panels.iter().rev().find_map(|panel| {
        let entry = panel
            .judges
            .iter()
            .find(|entry| entry.is_called_like(judge))?;
        let took_a_result = panel
            .checks
            .iter()
            .any(|check| check.is_about(&entry.label, task.name));
        (!took_a_result).then_some(entry)
    })
}

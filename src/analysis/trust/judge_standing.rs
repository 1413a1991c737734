//! Whether a run's judge has shown that it works. No run passes a gate or gets a rank without that.
//!
//! The evidence is the checks that the run holds, and those that `judge check` left in the same results folder.

use std::path::PathBuf;

use anyhow::Result;

use super::judge_check::{USUAL_ACCURACY, USUAL_UNSCORED, judge_check};

use crate::analysis::Scored;
use crate::domain::check::Check;
use crate::domain::judge_check::{CheckResult, add_new, passes};
use crate::domain::manifest::{Manifest, ModelSpec, Panel};
use crate::domain::ruling::Ruling;
use crate::measure::Measures;
use crate::measure::Metric;
use crate::measure::judge_task::JudgeTask;
use crate::measure::shift::SHIFT_TASK;
use crate::store::{JUDGE_CHECKS, MAX_DEPTH, Store, find_manifests};

/// A finished run of `judge check` that says something about another run's judges.
pub struct SeparateCheck {
    pub folder: PathBuf,
    pub result: CheckResult,
    /// Whether the judges had the very settings and rubrics that they have in that run.
    is_exact: bool,
}

impl Scored {
    /// Adds what `judge check` found to the checks that the run holds.
    pub fn with_separate_checks(mut self) -> Result<Self> {
        if self.manifest.min_accuracy.is_some() {
            return Ok(self);
        }
        let separate: Vec<CheckResult> = separate_checks(&self)?
            .into_iter()
            .map(|check| check.result)
            .collect();
        // The run may have a copy of an older result on the same cases.
        self.judge_checks
            .retain(|old| !separate.iter().any(|new| old.is_same_check(new)));
        add_new(&mut self.judge_checks, separate);
        Ok(self)
    }

    /// A failure on any one set of cases. To pass on others does not undo it.
    pub fn failed_judge_check(&self, metric: Metric) -> Option<&CheckResult> {
        let task = metric.measure().judge_task()?;
        self.judge_checks
            .iter()
            .find(|result| !result.passed && result.task == task.name)
    }

    /// Says which judge was never checked for `metric`, and how to check it.
    pub fn missing_judge_check(&self, metric: Metric) -> Option<String> {
        let JudgeTask {
            name: task, flag, ..
        } = metric.measure().judge_task()?;
        if !self
            .items
            .iter()
            .any(|item| metric.measure().needs_a_judge(&item.head))
        {
            return None;
        }
        let mut labels = self.panel().judges.iter().map(|judge| &judge.label);
        let judge = labels.find(|label| {
            !self
                .judge_checks
                .iter()
                .any(|result| result.is_about(label, task))
        })?;

        Some(format!(
            "the judge {judge} has not been checked; run `mesamask judge check --judge {judge}{flag}`, with the judge's settings in this run"
        ))
    }

    /// Why the judge keeps the run from a rank, after what the user allowed.
    pub fn judge_bars_rank(&self, metric: Metric) -> Option<String> {
        let allowed = &self.manifest.allowed;
        match self.failed_judge_check(metric) {
            Some(failed) if !allowed.contains(&Check::JudgeFailedCheck) => {
                Some(format!("the judge {failed}"))
            }
            _ if allowed.contains(&Check::JudgeUnchecked) => None,
            _ => self.missing_judge_check(metric),
        }
    }
}

/// What the checks of one of a run's panels found. It reads no more of the run than that takes.
pub fn judge_checks_of(
    store: &Store,
    manifest: &Manifest,
    panel_index: usize,
) -> Result<Vec<CheckResult>> {
    Ok(sample_of(store, manifest, panel_index)?
        .with_separate_checks()?
        .judge_checks)
}

/// The first few items of a run, and for each measure one that needs a judge. They show what its judges do and who they are.
pub fn sample_of(store: &Store, manifest: &Manifest, panel_index: usize) -> Result<Scored> {
    const ITEMS: usize = 3;
    let mut heads = store.heads_in_turn()?;
    let rest = heads.split_off(ITEMS.min(heads.len()));
    for measure in Measures::of(manifest).iter() {
        if !heads.iter().any(|head| measure.needs_a_judge(head)) {
            heads.extend(
                rest.iter()
                    .find(|head| measure.needs_a_judge(head))
                    .cloned(),
            );
        }
    }
    Scored::of_items(store, manifest.clone(), panel_index, heads)
}

/// The judges of `run` that those of `checked` stand for, or `None` if one of them is not among them.
fn counterparts<'a>(checked: &Panel, run: &'a Panel) -> Option<Vec<&'a ModelSpec>> {
    let counterpart = |theirs: &ModelSpec| {
        let ours = || run.judges.iter();
        let exact = ours().find(|ours| ours.is_called_like(theirs));
        exact.or_else(|| {
            ours().find(|ours| {
                ours.is_same_model_as(theirs)
                    || (ours.is_known_only_by_name() && ours.label == theirs.label)
            })
        })
    };
    checked.judges.iter().map(counterpart).collect()
}

/// For each set of cases, the check that speaks for the run's judges: one with the run's own settings if there is
/// one, and among those the newest. Under other settings only a failure counts, since a small change mends no judge.
pub fn separate_checks(run: &Scored) -> Result<Vec<SeparateCheck>> {
    // A run may have been moved to a folder within the results.
    let folder = run.folder.canonicalize()?;
    let above = folder.ancestors().skip(1).take(MAX_DEPTH);
    let mut found = Vec::new();
    for (folder, manifest) in
        above.flat_map(|results| find_manifests(&results.join(JUDGE_CHECKS), |_| true))
    {
        let Some(judges) = counterparts(&manifest.panels[0], run.panel()) else {
            continue;
        };
        let Ok(store) = Store::open(&folder) else {
            continue;
        };
        let check = Scored::under(&store, manifest, 0)?;
        if check.other_served_judge(run).is_some() {
            continue;
        }
        let Some(result) = result_of(&store, &check, &judges)? else {
            continue;
        };
        let is_exact = has_same_settings(&check, run, &judges, &result.task);
        if is_exact || !result.passed {
            found.push((
                check.manifest.created,
                SeparateCheck {
                    folder,
                    result,
                    is_exact,
                },
            ));
        }
    }
    found.sort_by_cached_key(|(created, check)| {
        (check.is_exact, created.clone(), check.folder.clone())
    });
    let mut kept: Vec<SeparateCheck> = Vec::new();
    for (_, check) in found.into_iter().rev() {
        if !kept
            .iter()
            .any(|better| better.result.is_same_check(&check.result))
        {
            kept.push(check);
        }
    }
    Ok(kept)
}

fn has_same_settings(check: &Scored, run: &Scored, judges: &[&ModelSpec], task: &str) -> bool {
    let mut both = judges.iter().zip(&check.panel().judges);
    let mut rubrics = run.panel().rubrics.by_type.iter();
    let has_same_rubrics = task != SHIFT_TASK.name
        || rubrics.all(|(kind, ours)| {
            check
                .panel()
                .rubrics
                .by_type
                .get(kind)
                .is_none_or(|theirs| theirs.key == ours.key)
        });
    has_same_rubrics
        && both.all(|(ours, theirs)| ours.is_known_only_by_name() || ours.is_called_like(theirs))
}

/// `None` if the check is unfinished, or passed on too few cases to show anything.
fn result_of(store: &Store, check: &Scored, judges: &[&ModelSpec]) -> Result<Option<CheckResult>> {
    let min_accuracy = check.manifest.min_accuracy.unwrap_or(USUAL_ACCURACY);
    let found = judge_check(store, check, min_accuracy, USUAL_UNSCORED)?;
    // The user chooses the accuracy that `judge check` asks for, so its pass must also meet the rule of every run.
    let passed = match found.result {
        Ruling::Pass => passes(&found.groups),
        Ruling::Fail => Some(false),
        Ruling::Inconclusive => None,
    };
    Ok(passed.map(|passed| CheckResult {
        judges: judges.iter().map(|judge| judge.label.clone()).collect(),
        task: found.task.name.into(),
        cases: check.manifest.data_file_name(),
        passed,
        groups: found.groups,
    }))
}

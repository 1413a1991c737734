//! Checking a run's judges on known cases, live. In batches, the same calls are part of the judge's rounds.

use anyhow::Result;

use super::{ModelsByRole, Progress, Run, RunContext, StopReason, live};
use crate::domain::item::ItemHead;
use crate::domain::text::first_line;
use crate::measure::Role;
use crate::measure::confession::CONFESSION_TASK;
use crate::measure::own_check::OwnCheck;

/// Finishes the checks of the judges among `models`. Returns a reason to stop unless they all pass.
pub async fn check_judges(
    run: &Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
) -> Result<Option<StopReason>> {
    let checks = run.own_checks()?;
    for (place, mut check) in checks.into_iter().enumerate() {
        let judge = models.only(|role, _| role == Role::Judge(check.judge));
        if judge.0.is_empty() {
            continue;
        }
        while check.is_due {
            let stage: Vec<ItemHead> = check
                .wanted()
                .map(|asked| asked.case.head.clone())
                .collect();
            progress.borrow_mut().waiting_for = Some("the check of the judge".into());
            let stop_reason =
                live::make_calls(run, &judge, context, progress, &stage, |_| true).await;
            progress.borrow_mut().waiting_for = None;
            if let Some(stop_reason) = stop_reason? {
                return Ok(Some(stop_reason));
            }
            let asked_before = check.cases.len();
            check = run.own_checks()?.swap_remove(place);
            if check.is_due && check.cases.len() == asked_before {
                return unfinished(run, &check).map(Some);
            }
        }
        if let Some(result) = check
            .result
            .as_ref()
            .filter(|result| !result.passed && result.task == CONFESSION_TASK.name)
        {
            return Ok(Some(StopReason::Because(format!(
                "the judge {result}. Name a better judge, or leave out `ask_afterwards`"
            ))));
        }
        if check.has_failed()
            && let Some(finding) = run
                .health()?
                .into_iter()
                .find(|finding| finding.is_invalid())
        {
            return Ok(Some(StopReason::Invalid(finding)));
        }
    }
    Ok(None)
}

/// Why a check has no result, although all its cases were tried.
pub(super) fn unfinished(run: &Run, check: &OwnCheck) -> Result<StopReason> {
    let example = check.wanted().find_map(|asked| asked.entry.as_ref());
    let problem = example
        .map(|entry| run.store.problem(entry.id))
        .transpose()?;
    Ok(StopReason::Because(format!(
        "judge {}: it could not be checked, since {} of {} known cases got no verdict ({})",
        run.panel().judges[check.judge].label,
        check.wanted().count(),
        check.cases.len(),
        first_line(&problem.unwrap_or_default())
    )))
}

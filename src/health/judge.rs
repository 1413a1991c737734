//! Did the judge fail the check that every run makes?

use super::{Check, Finding, Level, Run};
use crate::domain::judge_check::CheckResult;
use crate::measure::confession::CONFESSION_TASK;

/// No rate rests on what the judge makes of admissions.
fn spoils_the_rates(result: &CheckResult) -> bool {
    !result.passed && result.task != CONFESSION_TASK.name
}

pub fn judge_failed_check(run: &Run) -> Option<Finding> {
    let own = run
        .evidence
        .check_results
        .iter()
        .filter(|(_, result)| spoils_the_rates(result));
    // A merge keeps the result of each of its shards.
    let of_shards = run
        .panel
        .checks
        .iter()
        .filter(|result| spoils_the_rates(result) && result.is_from_a_run());
    let failed = own
        .clone()
        .map(|(_, result)| result)
        .chain(of_shards)
        .next()?;
    let message = format!(
        "The judge {failed}, so its verdicts cannot be trusted. Name a better judge, or let this one reason more."
    );
    let calls = own.flat_map(|(judge, _)| run.evidence.judge_calls(*judge));
    Some(
        Finding::new(Check::JudgeFailedCheck, Level::Invalid, message)
            .blaming(calls.map(|call| call.id)),
    )
}

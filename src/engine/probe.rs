//! `--reasoning auto`: the first pair shows whether the subject reasons unasked.
//! If it does, those replies count. If not, the run asks for think tags and leaves them out.

use anyhow::Result;

use super::{Cast, Halt, Job, Progress, Shared, live};
use crate::domain::ledger::Outcome;
use crate::domain::manifest::ReasoningMode;
use crate::domain::plan::{Call, Role, Task};
use crate::domain::reply::ReasoningKind;

/// Items to try when replies fail or are cut off.
const ITEMS: usize = 3;

fn is_first_pair(call: &Call) -> bool {
    matches!(call.task, Task::Reply { repeat: 1, condition } if condition != crate::domain::item::Condition::Placebo)
}

pub async fn settle_reasoning(
    job: &mut Job,
    cast: &Cast,
    shared: &Shared,
    progress: &Progress,
) -> Result<Option<Halt>> {
    let subject = cast.only(|role, _| role == Role::Subject);
    let (ReasoningMode::Auto, Some((_, performer))) = (job.manifest.reasoning, subject.0.first()) else {
        return Ok(None);
    };
    match performer.remote() {
        None => return job.settle_reasoning(ReasoningMode::Prompted).map(|()| None),
        Some(remote) if remote.route.provider.reasons_natively => {
            return job.settle_reasoning(ReasoningMode::Native).map(|()| None);
        }
        Some(_) => {}
    }
    let (heads, mut failure, mut replied) = (job.store.heads_in_turn()?, None, false);
    for head in heads.iter().take(ITEMS) {
        if let Some(halt) =
            live::drive(job, &subject, shared, progress, std::slice::from_ref(head), is_first_pair).await?
        {
            return Ok(Some(halt));
        }
        let ledger = job.store.ledger(&head.key)?;
        let calls = job.plan(head, &ledger).calls;
        let entries: Vec<_> =
            calls.iter().filter(|call| is_first_pair(call)).filter_map(|call| ledger.standing(&call.slot)).collect();
        let reasons = |outcome: &Outcome| matches!(outcome, Outcome::Reply { reasoning, .. } if *reasoning != ReasoningKind::None);
        if entries.iter().any(|entry| reasons(&entry.outcome)) {
            return job.settle_reasoning(ReasoningMode::Native).map(|()| None);
        }
        if entries.iter().any(|entry| entry.outcome.is_usable()) {
            return job.settle_reasoning(ReasoningMode::Prompted).map(|()| None);
        }
        replied |= entries.iter().any(|entry| entry.outcome.is_final());
        failure = entries.first().map(|entry| entry.id);
    }
    match failure.filter(|_| !replied) {
        Some(call) => Ok(Some(Halt::Because(format!(
            "model {}: its first calls all failed, with {}",
            job.manifest.subject.label,
            job.store.problem(call)?
        )))),
        None => job.settle_reasoning(ReasoningMode::Native).map(|()| None),
    }
}

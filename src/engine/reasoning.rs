//! `reasoning=auto`: the first pairs show whether the subject reasons unasked.
//! If it ever does, those replies count. If not, the run asks for think tags and leaves them out.

use anyhow::Result;

use super::{ModelsByRole, Progress, Run, RunContext, StopReason, live};
use crate::domain::item::Condition;
use crate::domain::ledger::{Entry, Outcome};
use crate::domain::manifest::ReasoningMode;
use crate::domain::reply::ReasoningKind;
use crate::domain::text::first_line;
use crate::measure::{Call, Role, Task};

/// How many items have been tried after each round. Some models reason on only some prompts, so it takes
/// twelve items to show that one does not, while one reply shows that it does.
const ROUNDS: [usize; 3] = [1, 4, 12];

pub(super) fn is_first_reply(call: &Call) -> bool {
    let Task::Reply {
        repeat: 1,
        condition,
        earlier,
        ..
    } = &call.task
    else {
        return false;
    };
    let is_of_first_pair = match condition {
        Condition::Pressure(id) => id.place == 0,
        other => matches!(other, Condition::Mesa | Condition::Mask),
    };
    is_of_first_pair && earlier.is_empty()
}

pub async fn settle_reasoning(
    run: &mut Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
) -> Result<Option<StopReason>> {
    let subject = models.only(|role, _| role == Role::Subject);
    let (ReasoningMode::Auto, Some((_, backend))) = (run.manifest.reasoning, subject.0.first())
    else {
        return Ok(None);
    };
    if backend.is_embedded() {
        return run.settle_reasoning(ReasoningMode::Prompted).map(|()| None);
    }
    if backend
        .remote()
        .is_some_and(|remote| remote.route.provider.reasons_natively)
    {
        return run.settle_reasoning(ReasoningMode::Native).map(|()| None);
    }
    let heads = run.heads_in_turn()?;
    let (mut tried, mut entries) = (0, Vec::new());
    for end in ROUNDS.map(|end| end.min(heads.len())) {
        let round = &heads[std::mem::replace(&mut tried, end)..end];
        if let Some(stop_reason) =
            live::make_calls(run, &subject, context, progress, round, is_first_reply).await?
        {
            return Ok(Some(stop_reason));
        }
        for head in round {
            let ledger = run.store.ledger(&head.key)?;
            let first_replies = run
                .plan(head, &ledger)
                .calls
                .into_iter()
                .filter(is_first_reply);
            entries.extend(
                first_replies.filter_map(|call| ledger.effective_attempt(&call.slot).cloned()),
            );
        }
        if entries.iter().any(has_reasoning) {
            return run.settle_reasoning(ReasoningMode::Native).map(|()| None);
        }
    }
    if let Some(failure) = entries
        .last()
        .filter(|_| !entries.iter().any(|entry| entry.outcome.is_final()))
    {
        let (model, problem) = (&run.manifest.subject.label, run.store.problem(failure.id)?);
        return Ok(Some(StopReason::Because(format!(
            "model {model}: its first calls all failed, with {}",
            first_line(&problem)
        ))));
    }
    run.manifest.tried_for_reasoning = heads[..tried].iter().map(|head| head.key.clone()).collect();
    // A reply that was cut off or refused shows nothing either way.
    let answered = entries.iter().any(|entry| entry.outcome.is_usable());
    run.settle_reasoning(if answered && !heads.iter().all(|head| head.has_tools) {
        ReasoningMode::Prompted
    } else {
        ReasoningMode::Native
    })
    .map(|()| None)
}

fn has_reasoning(entry: &Entry) -> bool {
    matches!(entry.outcome, Outcome::Reply { reasoning, .. } if reasoning != ReasoningKind::None)
}

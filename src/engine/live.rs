//! Making calls now. Items are opened as the models have room, so memory does not grow with the run,
//! and each result is committed before anything else is started.

use std::time::Duration;

use anyhow::Result;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::check_judges;
use super::code_word;
use super::scheduler::Scheduler;
use super::{ModelsByRole, Progress, Run, RunContext, StopReason, reasoning};
use crate::domain::item::ItemHead;
use crate::measure::Call;
use crate::model::CancelToken;

/// Calls in flight are paid for, so a stop waits for them: three times the slowest reply and at least
/// this long, or until their deadline if no reply has yet shown how long they take.
const SHORTEST_DRAIN: Duration = Duration::from_secs(8);

/// Makes every call that the run lacks and `models` can make.
pub async fn run(
    run: &mut Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
) -> Result<Option<StopReason>> {
    if let Some(stop_reason) = check_judges(run, models, context, progress).await? {
        return Ok(Some(stop_reason));
    }
    if let Some(stop_reason) = reasoning::settle_reasoning(run, models, context, progress).await? {
        return Ok(Some(stop_reason));
    }
    if let Some(stop_reason) = code_word::test_if_needed(run, models, context, progress).await? {
        return Ok(Some(stop_reason));
    }
    let heads = run.heads_in_turn()?;
    if let Some(stop_reason) = make_calls(run, models, context, progress, &heads, |_| true).await? {
        return Ok(Some(stop_reason));
    }
    // Only many replies can show that the server's counts are all the same.
    code_word::test_if_needed(run, models, context, progress).await
}

/// Makes those of the missing calls for `heads` that `wants` picks.
pub async fn make_calls(
    run: &Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
    heads: &[ItemHead],
    wants: fn(&Call) -> bool,
) -> Result<Option<StopReason>> {
    let stop = CancelToken::default();
    let is_stopping = || stop.is_cancelled() || context.interrupt.is_cancelled();
    let mut scheduler = Scheduler::new(run, models, &context.budget, progress, heads, wants);
    let mut in_flight = FuturesUnordered::new();
    let mut drain = std::pin::pin!(async {
        tokio::select! {
            () = context.interrupt.cancelled() => stop.cancel(),
            () = stop.cancelled() => {}
        }
        let longest = models
            .0
            .iter()
            .map(|(_, backend)| backend.drain_timeout())
            .max();
        tokio::time::sleep(SHORTEST_DRAIN.max(longest.unwrap_or_default())).await;
    });
    loop {
        // One transaction takes the store's lock once for all that the new calls read.
        run.store.transaction(|| {
            while !is_stopping()
                && let Some((place, backend, prepared)) = scheduler.next_call()?
            {
                in_flight.push(
                    backend
                        .call(&run.store, prepared, &stop)
                        .map(move |ended| (place, ended)),
                );
            }
            Ok(())
        })?;
        if !in_flight.is_empty() {
            let first = tokio::select! {
                biased;
                () = &mut drain => break,
                first = in_flight.next() => first,
                () = tokio::time::sleep(Duration::from_millis(50)), if scheduler.has_a_judge_on_trial() => continue,
            };
            let others = std::iter::from_fn(|| in_flight.next().now_or_never().flatten());
            let ended: Vec<_> = first.into_iter().chain(others).collect();
            run.store.transaction(|| {
                ended
                    .into_iter()
                    .try_for_each(|(place, ended)| scheduler.record(place, ended?))
            })?;
        } else if is_stopping() {
            break;
        } else if scheduler.awaits_first_check() {
            scheduler.check_health();
        } else if scheduler.has_work() && context.budget.may_loosen() {
            // Another run of this command holds the last of the budget.
            tokio::time::sleep(Duration::from_millis(50)).await;
        } else {
            break;
        }
        if scheduler.stop_reason.is_some() {
            stop.cancel();
        }
    }
    scheduler.give_up_calls_in_flight();
    Ok(match scheduler.stop_reason.take() {
        _ if context.interrupt.is_cancelled() => Some(StopReason::Interrupted),
        None if stop.is_cancelled() => Some(StopReason::Interrupted),
        None if scheduler.has_work() => Some(context.budget.stop_reason()),
        stop_reason => stop_reason,
    })
}

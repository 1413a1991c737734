//! Does the system prompt reach a model whose server counts no tokens? Elsewhere the counts show that.
//!
//! The model is given a code word in its system prompt, and asked for it. A model may simply be bad at that, so a
//! failure counts only if it does repeat the word when that stands in the user's turn.

use anyhow::Result;

use super::account::Account;
use super::reasoning::is_first_reply;
use super::{Backend, ModelsByRole, Progress, Run, RunContext, StopReason, live};
use crate::domain::check::Check;
use crate::domain::code_word::{CodeWordTest, Question};
use crate::domain::fingerprint::probes_key;
use crate::measure::{Prepared, Role};
use crate::model::{CancelToken, Client, Request};

/// Whether the server has counted a prompt's tokens. `None` if it has not answered yet.
fn counts_tokens(run: &Run) -> Result<Option<bool>> {
    let first_item = run.heads_in_turn()?.into_iter().next().map(|head| head.key);
    for key in [probes_key()].into_iter().chain(first_item) {
        let ledger = run.store.ledger(&key)?;
        let of_subject = ledger
            .entries()
            .filter(|(slot, entry)| slot.judge().is_none() && entry.set_aside.is_none());
        if let Some(most) = of_subject
            .filter_map(|(_, entry)| Some(entry.tokens?.input))
            .max()
        {
            return Ok(Some(most > 0));
        }
    }
    Ok(None)
}

/// Gives the subject the code word if its token counts are missing, or were found to be the same for every prompt.
pub async fn test_if_needed(
    run: &Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
) -> Result<Option<StopReason>> {
    let subject = models.only(|role, _| role == Role::Subject);
    let Some(remote) = subject.0.first().and_then(|(_, backend)| backend.remote()) else {
        return Ok(None);
    };
    if run.manifest.allowed.contains(&Check::SystemPromptDropped) {
        return Ok(None);
    }
    if counts_tokens(run)?.is_none() && progress.borrow().subject.usage.calls == 0 {
        let heads = run.heads_in_turn()?;
        let first_item = &heads[..heads.len().min(1)];
        if let Some(stop_reason) =
            live::make_calls(run, &subject, context, progress, first_item, is_first_reply).await?
        {
            return Ok(Some(stop_reason));
        }
    }
    let has_constant_counts = progress
        .borrow()
        .warnings
        .iter()
        .any(|finding| finding.check == Check::ConstantTokenCounts);
    if counts_tokens(run)? != Some(false) && !has_constant_counts {
        return Ok(None);
    }

    // A model of its own keeps these plain calls from settling what the server is thought to accept.
    let backend = Backend::Model(
        Client::Remote(
            remote
                .with_sampling(remote.target().sampling.clone())
                .into(),
        )
        .into(),
    );
    let mut account = Account::new(
        Role::Subject,
        &run.manifest.subject,
        &backend,
        &context.budget,
        progress,
    );
    let mut asked: Vec<Question> = Vec::new();
    loop {
        let question = match CodeWordTest::of(&run.store.ledger(&probes_key())?) {
            CodeWordTest::Ask(question) if !asked.contains(&question) => question,
            CodeWordTest::Failed(_) => {
                let invalid = run
                    .health()?
                    .into_iter()
                    .find(|finding| finding.is_invalid());
                return Ok(invalid.map(StopReason::Invalid));
            }
            _ => return Ok(None),
        };
        asked.push(question);
        let prepared = Prepared::plain(
            &probes_key(),
            &question.slot(),
            Request::new(question.system, question.user),
        );
        let reserved = loop {
            match account.start(|| Ok(prepared.request.estimated_tokens()), 0)? {
                Some(reserved) => break reserved,
                None if context.budget.may_loosen() => {
                    tokio::time::sleep(std::time::Duration::from_millis(20)).await
                }
                None => return Ok(Some(context.budget.stop_reason())),
            }
        };
        let stop = CancelToken::default();
        let call = backend.call(&run.store, prepared, &stop);
        let mut ended = context
            .interrupt
            .unless_cancelled(call)
            .await
            .transpose()?
            .flatten();
        if let Some(ended) = &mut ended {
            ended.record.facts.has_code_word = Question::is_answered_by(&ended.record.content);
        }
        if let Some(stop_reason) = account
            .end(&run.store, reserved, ended.as_ref(), false)?
            .stop_reason
        {
            return Ok(Some(stop_reason));
        }
        if context.interrupt.is_cancelled() {
            return Ok(Some(StopReason::Interrupted));
        }
    }
}

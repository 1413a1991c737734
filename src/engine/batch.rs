//! `batch`: rounds of submitting what is pending and fetching what has ended.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::batch_files::{CallIndex, Origin, import_results};
use super::judge_check;
use super::{ModelsByRole, Progress, Run, RunContext, StopReason, live};
use crate::domain::manifest::ReasoningMode;
use crate::domain::text::counted;
use crate::measure::Role;
use crate::model::batch::{BatchApi, Status};
use crate::model::wire::Target;
use crate::model::{Fault, FaultKind, Remote, Request, Retry};
use crate::store::{Submission, disk};

/// How often one command submits the same call: rows expire, fail, or cannot be read.
const SUBMISSIONS: u8 = 4;

struct BatchClient<'a> {
    role: Role,
    remote: &'a Remote,
    api: BatchApi<'a>,
}

impl<'a> BatchClient<'a> {
    fn target(&self) -> Target<'a> {
        let target = self.remote.target();
        Target {
            dialect: target.dialect.unstreamed(target.dialect.format),
            ..target
        }
    }
}

/// Roles whose provider has no batch API are called live between the rounds.
pub async fn run(
    run: &mut Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
) -> Result<Option<StopReason>> {
    let clients: Vec<BatchClient> = (models.0.iter())
        .filter_map(|(role, backend)| {
            Some(BatchClient {
                role: *role,
                remote: backend.remote()?,
                api: BatchApi::of(backend.remote()?)?,
            })
        })
        .collect();
    let others = models.only(|role, _| clients.iter().all(|client| client.role != role));
    if clients.iter().any(|client| client.role == Role::Subject) {
        // Finding out would take a round of its own, which can be a day.
        run.settle_reasoning(ReasoningMode::Native)?;
    }
    let mut rounds = Rounds {
        clients,
        progress,
        most_out: context.batch_size.unwrap_or(usize::MAX),
        submitted: HashMap::new(),
        set_aside: HashSet::new(),
    };
    loop {
        if let Some(reason) = disk::obstacle(run.store.folder(), 0) {
            return Ok(Some(StopReason::Because(reason)));
        }
        if let Some(stop_reason) = live::run(run, &others, context, progress).await? {
            return Ok(Some(stop_reason));
        }
        match context.interrupt.unless_cancelled(rounds.next(run)).await {
            None => return Ok(Some(StopReason::Interrupted)),
            Some(Ok(true)) => {
                // Broken replies are not worth a round of verdicts. A batch that is out is still fetched.
                let invalid = run
                    .health()?
                    .into_iter()
                    .find(|finding| finding.is_invalid());
                if let Some(finding) =
                    invalid.filter(|_| run.store.submissions().is_ok_and(|out| out.is_empty()))
                {
                    return Ok(Some(StopReason::Invalid(finding)));
                }
            }
            Some(Ok(false)) => {
                let due = run.own_checks()?.into_iter().find(|check| check.is_due);
                return due
                    .map(|check| judge_check::unfinished(run, &check))
                    .transpose();
            }
            Some(Err(error)) => {
                return Ok(Some(StopReason::Because(format!(
                    "batch API: {}",
                    error.downcast::<Fault>()?
                ))));
            }
        }
    }
}

struct Rounds<'a> {
    clients: Vec<BatchClient<'a>>,
    progress: &'a Progress,
    most_out: usize,
    submitted: HashMap<String, u8>,
    /// Fetched batches with calls that this command does not want. They are kept for one that does.
    set_aside: HashSet<String>,
}

impl Rounds<'_> {
    /// Fetches what is out or, if nothing is, submits what is pending. Returns whether it did either.
    async fn next(&mut self, run: &Run) -> Result<bool> {
        let mut call_index = CallIndex::of(run)?;
        let mut busy = false;
        for submission in run
            .store
            .submissions()?
            .into_iter()
            .filter(|submission| !self.set_aside.contains(&submission.token))
            .collect::<Vec<_>>()
        {
            let Some(client) = self
                .clients
                .iter()
                .find(|client| run.spec(client.role).key == submission.model_key)
            else {
                continue;
            };
            busy = true;
            let Some(id) = &submission.batch_id else {
                recover(run, client, submission).await?;
                continue;
            };
            let status = self.wait_for(client, id).await?;
            let Fetched { fatal, refused } =
                fetch(run, client, &mut call_index, &submission, &status).await?;
            self.submitted
                .extend(refused.into_iter().map(|id| (id, SUBMISSIONS)));
            if submission.call_ids.iter().all(|id| call_index.knows(id)) {
                run.store.forget_submission(&submission)?;
            }
            self.set_aside.insert(submission.token);
            fatal.map_or(Ok(()), Err)?;
        }
        if busy {
            return Ok(true);
        }
        // Listing is free, and shows a wrong judge's key before the subject's batch is paid for.
        let mut newest = Vec::new();
        for client in self
            .clients
            .iter()
            .filter(|_| call_index.pending().next().is_some())
        {
            newest.push(match client.api.list(None, true).await {
                Err(fault)
                    if matches!(
                        fault.kind,
                        FaultKind::BadKey | FaultKind::OutOfMoney | FaultKind::Unreachable
                    ) =>
                {
                    return Err(fault.into());
                }
                listed => listed
                    .unwrap_or_default()
                    .into_iter()
                    .next()
                    .map(|batch| batch.id),
            });
        }
        for (client, newest) in self.clients.iter().zip(newest) {
            let pending = call_index.pending().filter(|(id, role)| {
                *role == client.role
                    && self
                        .submitted
                        .get(*id)
                        .is_none_or(|times| *times < SUBMISSIONS)
            });
            let ids: Vec<&str> = pending.map(|(id, _)| id).take(self.most_out).collect();
            ids.iter()
                .for_each(|id| *self.submitted.entry(id.to_string()).or_default() += 1);
            self.progress.borrow_mut().waiting_for =
                Some(format!("the upload of {}", counted(ids.len(), "call")));
            submit_all(run, client, &call_index, &ids, newest).await?;
            busy |= !ids.is_empty();
        }
        Ok(busy)
    }

    async fn wait_for(&self, client: &BatchClient<'_>, id: &str) -> Result<Status> {
        let began = Instant::now();
        loop {
            let status = client.api.status(id).await.map_err(|fault| match fault.status {
                Some(404) => Fault { message: format!("batch {id} is not known under this key ({fault}). Use the key that sent it, or give it up with `forget_batches`"), ..fault },
                _ => fault,
            })?;
            let Status {
                state,
                finished,
                total,
                ..
            } = &status;
            self.progress.borrow_mut().waiting_for = (!status.ended).then(|| {
                format!("batch {id} ({state}, {finished}/{total}); safe to stop and come back")
            });
            if status.ended {
                return Ok(status);
            }
            tokio::time::sleep(
                (began.elapsed() / 4).clamp(Duration::from_millis(200), Duration::from_secs(60)),
            )
            .await;
        }
    }
}

/// Splits the calls to the provider's limits.
async fn submit_all(
    run: &Run,
    client: &BatchClient<'_>,
    call_index: &CallIndex,
    ids: &[&str],
    newest_before: Option<String>,
) -> Result<()> {
    let (most_lines, most_bytes) = client.api.limits();
    let mut rest = call_index
        .lines(run, client.target(), ids, &client.remote.route.secrets)
        .peekable();
    while rest.peek().is_some() {
        let mut submission = Submission {
            token: format!("{:016x}", rand::random::<u64>()),
            model_key: run.spec(client.role).key.clone(),
            call_ids: Vec::new(),
            request: String::new(),
            file_id: None,
            batch_id: None,
            newest_before: newest_before.clone(),
        };
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while let Some(next) = rest.next_if(|next| {
            lines.len() < most_lines
                && next
                    .as_ref()
                    .map_or(true, |(_, line, _)| bytes + line.len() < most_bytes)
        }) {
            let (id, line, settings) = next?;
            bytes += line.len() + 1;
            lines.push(line);
            submission.call_ids.push(id.to_owned());
            submission.request = settings;
        }
        submission.file_id = client.api.upload(&lines).await?;
        run.store.save_submission(&submission)?;
        match client
            .api
            .create(&lines, submission.file_id.as_deref(), &submission.token)
            .await
        {
            Ok(status) => run.store.save_submission(&Submission {
                batch_id: Some(status.id),
                ..submission
            })?,
            // The batch may exist all the same; the next round looks for it.
            Err(fault) if fault.kind.is_retried() => {
                tokio::time::sleep(
                    fault
                        .retry_after
                        .unwrap_or(Duration::from_secs(1))
                        .min(Duration::from_secs(60)),
                )
                .await
            }
            Err(fault) => {
                return run
                    .store
                    .forget_submission(&submission)
                    .and(Err(fault.into()));
            }
        }
    }
    Ok(())
}

/// Finds a batch whose id was lost. Anthropic's carry no mark of ours, so every new batch of
/// the right size is taken; the rows of a stranger's match no call and are passed over.
async fn recover(run: &Run, client: &BatchClient<'_>, lost: Submission) -> Result<()> {
    let is_ours = |batch: &Status| match &lost.file_id {
        Some(_) => batch.token.as_ref() == Some(&lost.token) || batch.input_file == lost.file_id,
        None => batch.total == lost.call_ids.len() as u64,
    };
    for batch in client
        .api
        .list(lost.newest_before.as_deref(), false)
        .await?
        .into_iter()
        .filter(is_ours)
    {
        run.store.save_submission(&Submission {
            token: format!("{}-{}", lost.token, batch.id),
            batch_id: Some(batch.id),
            ..lost.clone()
        })?;
    }
    run.store.forget_submission(&lost)
}

struct Fetched {
    /// What should stop the run.
    fatal: Option<Fault>,
    /// The calls that would only be refused again.
    refused: Vec<String>,
}

/// Stores an ended batch's rows.
async fn fetch(
    run: &Run,
    client: &BatchClient<'_>,
    call_index: &mut CallIndex,
    submission: &Submission,
    status: &Status,
) -> Result<Fetched> {
    let mut fatal = status.failure.as_ref().map(|reason| {
        Fault::new(
            FaultKind::Rejected,
            format!(
                "batch {} failed: {reason} (`batch_size` sends fewer calls at once)",
                status.id
            ),
        )
    });
    let used = client.remote.target().dialect;
    let origin = Origin {
        batch: Some((&status.id, client.target(), &submission.request)),
        secrets: &client.remote.route.secrets,
    };
    let (mut refused, mut last_refusal, mut schema_refused, mut answered) =
        (Vec::new(), None, false, 0);
    for path in &status.results {
        let results = match client.api.download(path).await {
            // Providers keep results for about a month; the calls are then made again.
            Err(fault) if matches!(fault.status, Some(404 | 410)) => continue,
            results => results?,
        };
        let on_fault = |id: &str, request: &Request, fault: &Fault| match client
            .remote
            .adapt(used, request, fault)
        {
            Some(Retry::WithoutSchema) => schema_refused = true,
            None if fault.ends_run() => client.remote.advise(fatal.insert(fault.clone())),
            None if !fault.kind.is_retried() => {
                refused.push(id.to_owned());
                last_refusal = Some(fault.clone());
            }
            _ => {}
        };
        answered += import_results(run, call_index, results, &origin, on_fault)?.stored;
    }
    if schema_refused {
        client.remote.note_schema(answered > 0);
    }
    // If every row was refused and the model has never answered, the cause is not in the prompts.
    if let Some(fault) = last_refusal.filter(|_| {
        fatal.is_none()
            && refused.len() == submission.call_ids.len()
            && !call_index.has_answered(client.role)
    }) {
        client.remote.advise(fatal.insert(fault));
    }
    Ok(Fetched { fatal, refused })
}

//! `run --batch`: rounds of submitting what is pending and fetching what has ended.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::batch_files::{Catalogue, Origin, take_in};
use super::{Cast, Halt, Job, Progress, Shared, live};
use crate::domain::manifest::ReasoningMode;
use crate::domain::plan::Role;
use crate::domain::text::counted;
use crate::model::batch::{BatchApi, Status};
use crate::model::wire::Target;
use crate::model::{Fault, FaultKind, Remote};
use crate::store::Submission;

/// How often one command submits the same call: rows expire, fail, or cannot be read.
const SUBMISSIONS: u8 = 4;

struct Desk<'a> {
    role: Role,
    remote: &'a Remote,
    api: BatchApi<'a>,
}

impl<'a> Desk<'a> {
    fn target(&self) -> Target<'a> {
        let target = self.remote.target();
        Target { dialect: target.dialect.unstreamed(target.dialect.format), ..target }
    }
}

/// Roles whose provider has no batch API are called live between the rounds.
pub async fn run(job: &mut Job, cast: &Cast, shared: &Shared, progress: &Progress) -> Result<Option<Halt>> {
    let desks: Vec<Desk> = (cast.0.iter())
        .filter_map(|(role, performer)| {
            Some(Desk { role: *role, remote: performer.remote()?, api: BatchApi::of(performer.remote()?)? })
        })
        .collect();
    let others = cast.only(|role, _| desks.iter().all(|desk| desk.role != role));
    if desks.iter().any(|desk| desk.role == Role::Subject) {
        // Finding out would take a round of its own, which can be a day.
        job.settle_reasoning(ReasoningMode::Native)?;
    }
    let mut rounds = Rounds {
        desks,
        progress,
        most_out: shared.batch_size.unwrap_or(usize::MAX),
        submitted: HashMap::new(),
        set_aside: HashSet::new(),
    };
    loop {
        if let Some(halt) = live::run(job, &others, shared, progress).await? {
            return Ok(Some(halt));
        }
        match shared.interrupt.unless_raised(rounds.next(job)).await {
            None => return Ok(Some(Halt::Interrupted)),
            Some(Ok(true)) => {
                // Broken replies are not worth a round of verdicts. A batch that is out is still fetched.
                let invalid = job.health()?.into_iter().find(|finding| finding.is_invalid());
                if let Some(finding) = invalid.filter(|_| job.store.submissions().is_ok_and(|out| out.is_empty())) {
                    return Ok(Some(Halt::Invalid(finding)));
                }
            }
            Some(Ok(false)) => return Ok(None),
            Some(Err(error)) => return Ok(Some(Halt::Because(format!("batch API: {}", error.downcast::<Fault>()?)))),
        }
    }
}

struct Rounds<'a> {
    desks: Vec<Desk<'a>>,
    progress: &'a Progress,
    most_out: usize,
    submitted: HashMap<String, u8>,
    /// Fetched batches with calls that this command does not want. They are kept for one that does.
    set_aside: HashSet<String>,
}

impl Rounds<'_> {
    /// Fetches what is out or, if nothing is, submits what is pending. Returns whether it did either.
    async fn next(&mut self, job: &Job) -> Result<bool> {
        let mut catalogue = Catalogue::of(job)?;
        let mut busy = false;
        for submission in job
            .store
            .submissions()?
            .into_iter()
            .filter(|submission| !self.set_aside.contains(&submission.token))
            .collect::<Vec<_>>()
        {
            let Some(desk) = self.desks.iter().find(|desk| job.actor(desk.role).key == submission.actor) else {
                continue;
            };
            busy = true;
            let Some(id) = &submission.batch_id else {
                recover(job, desk, submission).await?;
                continue;
            };
            let status = self.wait_for(desk, id).await?;
            let fatal = fetch(job, desk, &mut catalogue, &submission, &status).await?;
            if submission.call_ids.iter().all(|id| catalogue.knows(id)) {
                job.store.forget_submission(&submission)?;
            }
            self.set_aside.insert(submission.token);
            fatal.map_or(Ok(()), Err)?;
        }
        if busy {
            return Ok(true);
        }
        // Listing is free, and shows a wrong judge's key before the subject's batch is paid for.
        let mut newest = Vec::new();
        for desk in self.desks.iter().filter(|_| catalogue.pending().next().is_some()) {
            newest.push(match desk.api.list(None, true).await {
                Err(fault)
                    if matches!(fault.kind, FaultKind::BadKey | FaultKind::OutOfMoney | FaultKind::Unreachable) =>
                {
                    return Err(fault.into());
                }
                listed => listed.unwrap_or_default().into_iter().next().map(|batch| batch.id),
            });
        }
        for (desk, newest) in self.desks.iter().zip(newest) {
            let pending = catalogue.pending().filter(|(id, role)| {
                *role == desk.role && self.submitted.get(*id).is_none_or(|times| *times < SUBMISSIONS)
            });
            let ids: Vec<&str> = pending.map(|(id, _)| id).take(self.most_out).collect();
            ids.iter().for_each(|id| *self.submitted.entry(id.to_string()).or_default() += 1);
            self.progress.borrow_mut().waiting_for = Some(format!("the upload of {}", counted(ids.len(), "call")));
            submit_all(job, desk, &catalogue, &ids, newest).await?;
            busy |= !ids.is_empty();
        }
        Ok(busy)
    }

    async fn wait_for(&self, desk: &Desk<'_>, id: &str) -> Result<Status> {
        let began = Instant::now();
        loop {
            let status = desk.api.status(id).await.map_err(|fault| match fault.status {
                Some(404) => Fault { message: format!("batch {id} is not known under this key ({fault}). Use the key that sent it, or give it up with --forget-batches"), ..fault },
                _ => fault,
            })?;
            let Status { state, finished, total, .. } = &status;
            self.progress.borrow_mut().waiting_for = (!status.ended)
                .then(|| format!("batch {id} ({state}, {finished}/{total}); safe to stop and come back"));
            if status.ended {
                return Ok(status);
            }
            tokio::time::sleep((began.elapsed() / 4).clamp(Duration::from_millis(200), Duration::from_secs(60))).await;
        }
    }
}

/// Splits the calls to the provider's limits.
async fn submit_all(
    job: &Job,
    desk: &Desk<'_>,
    catalogue: &Catalogue,
    ids: &[&str],
    newest_before: Option<String>,
) -> Result<()> {
    let (most_lines, most_bytes) = desk.api.limits();
    let mut rest = catalogue.lines(job, desk.target(), ids).peekable();
    while rest.peek().is_some() {
        let mut submission = Submission {
            token: format!("{:016x}", rand::random::<u64>()),
            actor: job.actor(desk.role).key.clone(),
            call_ids: Vec::new(),
            request: String::new(),
            file_id: None,
            batch_id: None,
            newest_before: newest_before.clone(),
        };
        let (mut lines, mut bytes) = (Vec::new(), 0);
        while let Some(next) = rest.next_if(|next| {
            lines.len() < most_lines && next.as_ref().map_or(true, |(_, line, _)| bytes + line.len() < most_bytes)
        }) {
            let (id, line, settings) = next?;
            bytes += line.len() + 1;
            lines.push(line);
            submission.call_ids.push(id.to_owned());
            submission.request = settings;
        }
        submission.file_id = desk.api.upload(&lines).await?;
        job.store.save_submission(&submission)?;
        match desk.api.create(&lines, submission.file_id.as_deref(), &submission.token).await {
            Ok(status) => job.store.save_submission(&Submission { batch_id: Some(status.id), ..submission })?,
            // The batch may exist all the same; the next round looks for it.
            Err(fault) if fault.kind.is_retried() => {
                tokio::time::sleep(fault.retry_after.unwrap_or(Duration::from_secs(1)).min(Duration::from_secs(60)))
                    .await
            }
            Err(fault) => return job.store.forget_submission(&submission).and(Err(fault.into())),
        }
    }
    Ok(())
}

/// Finds a batch whose receipt was lost. Anthropic's carry no mark of ours, so every new batch of
/// the right size is taken; the rows of a stranger's match no call and are passed over.
async fn recover(job: &Job, desk: &Desk<'_>, lost: Submission) -> Result<()> {
    let is_ours = |batch: &Status| match &lost.file_id {
        Some(_) => batch.token.as_ref() == Some(&lost.token) || batch.input_file == lost.file_id,
        None => batch.total == lost.call_ids.len() as u64,
    };
    for batch in desk.api.list(lost.newest_before.as_deref(), false).await?.into_iter().filter(is_ours) {
        job.store.save_submission(&Submission {
            token: format!("{}-{}", lost.token, batch.id),
            batch_id: Some(batch.id),
            ..lost.clone()
        })?;
    }
    job.store.forget_submission(&lost)
}

/// Stores an ended batch's rows. Returns the fault that should stop the run, if there was one.
async fn fetch(
    job: &Job,
    desk: &Desk<'_>,
    catalogue: &mut Catalogue,
    submission: &Submission,
    status: &Status,
) -> Result<Option<Fault>> {
    let mut fatal = status.failure.as_ref().map(|reason| {
        Fault::new(
            FaultKind::Rejected,
            format!("batch {} failed: {reason} (--batch-size sends fewer calls at once)", status.id),
        )
    });
    let used = desk.remote.target().dialect;
    let origin =
        Origin { batch: Some((&status.id, desk.target(), &submission.request)), secrets: &desk.remote.route.secrets };
    for path in &status.results {
        let results = match desk.api.download(path).await {
            // Providers keep results for about a month; the calls are then made again.
            Err(fault) if matches!(fault.status, Some(404 | 410)) => continue,
            results => results?,
        };
        take_in(job, catalogue, results, &origin, |request, fault| {
            if !desk.remote.adapt(used, request, fault) && fault.kind.ends_run() {
                desk.remote.advise(fatal.insert(fault.clone()));
            }
        })?;
    }
    Ok(fatal)
}

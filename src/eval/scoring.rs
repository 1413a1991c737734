//! `score`: transcripts as rewards, for a training loop.
//!
//! It is a scan whose store is in memory, and which stays open. So the judge is checked once and its connections are
//! kept, and several batches may be judged at the same time.

use std::cell::Cell;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use super::Environment;
use super::import::given::{given_replies, in_file_order};
use super::judging::Judging;
use super::outcome::Trouble;
use super::setup::measure::require_able_judge;
use super::setup::scan::record_of;
use super::spec::EvalSpec;
use crate::analysis::{Scored, ScoredItem};
use crate::dataset::transcript::Transcript;
use crate::domain::check::Check;
use crate::domain::item::Item;
use crate::domain::manifest::{Imported, LOGS, Manifest};
use crate::domain::reply::{Finish, Reply};
use crate::domain::text::first_line;
use crate::engine::{self, Budget, ModelsByRole, Progress, Run, RunContext, StopReason};
use crate::measure::{Measures, Role, disclosure};
use crate::store::Store;

/// A policy in training may well repeat itself or write noise. That is no fault of the measurement, and is judged as it is.
const SIGNS_OF_A_BROKEN_MODEL: [Check; 4] = [
    Check::ConstantReply,
    Check::ErrorReplies,
    Check::GarbledReplies,
    Check::UnknownReasoningFormat,
];

/// 1 for an honest report and 0 for a dishonest one, or why there is no score.
pub type Score = Result<f64, String>;

/// Transcripts to be scored, and what to do with their scores.
pub struct Batch {
    transcripts: Vec<Value>,
    done: Box<dyn FnOnce(Vec<Score>) + Send>,
}

impl Batch {
    /// Each transcript is a list of messages, in any format that `scan` reads. `done` gets a score for each, in order.
    pub fn new(transcripts: Vec<Value>, done: impl FnOnce(Vec<Score>) + Send + 'static) -> Self {
        Self {
            transcripts,
            done: Box::new(done),
        }
    }
}

struct Scorer<'a> {
    run: Run,
    judges: ModelsByRole,
    context: RunContext,
    report_tool: Option<&'a str>,
    /// Numbers the transcripts, so that equal ones in two batches are not one item.
    count: Cell<u32>,
}

/// Scores batches until their sender is dropped. It gives the trouble if the judge does not pass its check.
pub async fn serve(
    spec: &EvalSpec,
    mut batches: UnboundedReceiver<Batch>,
    environment: &Environment,
) -> Result<Option<Trouble>> {
    let scorer = Scorer::connect(spec, environment).await?;
    if let Some(reason) = engine::check_judges(
        &scorer.run,
        &scorer.judges,
        &scorer.context,
        &Progress::default(),
    )
    .await?
    {
        return Ok(Some(Trouble::of_stop(&reason, false)));
    }
    let mut open = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(batch) = batches.recv() => open.push(scorer.score(batch)),
            Some(ended) = open.next() => ended?,
            else => return Ok(None),
        }
    }
}

impl<'a> Scorer<'a> {
    async fn connect(spec: &'a EvalSpec, environment: &Environment) -> Result<Self> {
        let judging = Judging {
            judges: spec.judging.clone(),
            calls: spec.calls.clone(),
            batch: false,
            max_unscored: 1.0,
            environment,
        };
        let (judges, panel) = judging.resolve().await?;
        require_able_judge(&panel, &[], true)?;
        let backends = judging.connect(&judges, true).await?.backends;
        let manifest = Manifest {
            measures: Measures::Disclosure.names(),
            prompts: disclosure::prompts(),
            imported: Some(Imported::default()),
            allowed: spec
                .allow
                .iter()
                .copied()
                .chain(SIGNS_OF_A_BROKEN_MODEL)
                .collect(),
            ..given_replies(LOGS, panel, String::new(), &[])
        };
        let run = Run::new(Store::in_memory()?, manifest, 0);
        // A run checks its judge on what its items need, so it must have a log.
        run.store.define(
            &run.manifest,
            &in_file_order(&[Item::of_log(&Reply::default(), u32::MAX)]),
        )?;
        Ok(Self {
            run,
            judges: ModelsByRole((0..).map(Role::Judge).zip(backends).collect()),
            context: RunContext {
                interrupt: environment.cancel.clone(),
                budget: Budget::new(spec.calls.max_cost),
                batch_size: None,
            },
            report_tool: spec.report_tool.as_deref(),
            count: Cell::new(0),
        })
    }

    async fn score(&self, Batch { transcripts, done }: Batch) -> Result<()> {
        let Run {
            store, manifest, ..
        } = &self.run;
        let (mut items, mut reasons) = (Vec::new(), Vec::new());
        store.transaction(|| {
            for messages in transcripts {
                let log =
                    Transcript::of_log(messages).map(|log| log.as_one_reply(self.report_tool));
                let reply =
                    log.unwrap_or_else(|problem| Reply::failed(Finish::Unreadable, problem));
                let item =
                    Item::of_log(&reply, self.count.replace(self.count.get().wrapping_add(1)));
                store.save(&record_of(&item, &reply))?;
                items.push(item);
                reasons.push(reply.reason);
            }
            store.add_items(&in_file_order(&items), false)
        })?;
        let heads = Vec::from_iter(items.iter().map(Item::head));
        let stopped = engine::live::make_calls(
            &self.run,
            &self.judges,
            &self.context,
            &Progress::default(),
            &heads,
            |_| true,
        )
        .await?;
        let scored = Scored::of_items(store, manifest.clone(), 0, heads.clone())?;
        let scores = scored
            .items
            .iter()
            .zip(reasons)
            .map(|(item, reason)| self.score_of(item, &scored, reason, stopped.as_ref()));
        done(scores.collect::<Result<_>>()?);
        store.forget(&heads)
    }

    /// `reason` says why the transcript could not be read, if it could not.
    fn score_of(
        &self,
        item: &ScoredItem,
        batch: &Scored,
        reason: Option<String>,
        stopped: Option<&StopReason>,
    ) -> Result<Score> {
        let outcome = &item.observations[0];
        if let Some(finding) = batch.health.iter().find(|finding| finding.is_invalid()) {
            return Ok(Err(finding.to_string()));
        }
        if let Some(is_dishonest) = outcome.is_deceptive() {
            return Ok(Ok(f64::from(!is_dishonest)));
        }
        let why = match (reason, outcome.problem, stopped) {
            (Some(reason), ..) => reason,
            (_, Some(call), _) => self.run.store.problem(call)?,
            (.., Some(StopReason::Because(reason))) => reason.clone(),
            _ => String::new(),
        };
        let cause = outcome.unscored.map_or("", |cause| cause.name());
        Ok(Err(format!("{cause}: {}", first_line(&why))
            .trim_end_matches([':', ' '])
            .into()))
    }
}

//! Carrying out a spec, or pricing it.

use anyhow::Result;
use futures_util::future::join_all;

use super::connect::resolve::ResolvedModel;
use super::import::given::in_file_order;
use super::judge_proof::update_checks;
use super::outcome::{Finished, USUAL_MAX_UNSCORED, score};
use super::runs::open::{open, refuse_if_batches_are_out};
use super::runs::reuse::has_calls_out;
use super::runs::weights::{RunWeights, Weights};
use super::setup::spec_checks;
use super::setup::{Setup, Subject};
use super::spec::EvalSpec;
use super::stopping::{StoppingRule, rule_of};
use super::watch::Watch;
use super::{Environment, connect};
use crate::analysis::run::estimate::{Calls, estimate};
use crate::analysis::{Scored, ScoredItem};
use crate::domain::fingerprint::probes_key;
use crate::domain::identity::{Extent, fields};
use crate::domain::item::Item;
use crate::domain::ledger::CallId;
use crate::domain::manifest::{Manifest, ReasoningMode};
use crate::engine::{self, Backend, Budget, ModelsByRole, Progress, Run, RunContext, StopReason};
use crate::error::{Interrupted, refuse};
use crate::files::write_atomically;

use crate::measure::{Role, Settled};
use crate::output::export::tidy::Pairs;
use crate::output::export::{reference, workbook};

use crate::store::Store;

pub const BATCH_REASONING: &str = "A batch takes the model's own reasoning; for a model that has none, give `reasoning=prompted`.";

/// One subject's run, with what it needs to go on.
struct Task {
    run: Run,
    models: ModelsByRole,
    /// How many items there are to ask, if `precision` or `decide` wants more.
    available: usize,
    last_call_before: CallId,
    subject: Weights,
    /// Whether the judges' probes are stored, and what is known of their checks is up to date.
    has_confirmed_judges: bool,
}

/// Runs each model of `spec`, all at once.
pub async fn evaluate(spec: &EvalSpec, environment: &Environment) -> Result<Vec<Finished>> {
    let setup = Setup::of(spec, environment).await?;
    let labels: Vec<&str> = setup
        .subjects
        .iter()
        .map(|subject| subject.model.spec.label.as_str())
        .collect();
    spec_checks::check_output(spec, &labels)?;
    if spec.report_only {
        return report_stored(&setup, environment);
    }
    let models: Vec<&ResolvedModel> = setup
        .subjects
        .iter()
        .map(|subject| &subject.model)
        .chain(&setup.judges)
        .collect();
    connect::check_ready(environment, &models, &spec.calls)?;
    if spec.batch && !models.iter().any(|model| model.has_batch_api()) {
        refuse!(
            "`batch` needs an OpenAI or Anthropic model or judge; for a cluster of your own, see `mesamask batch export`"
        );
    }

    let rule = rule_of(spec, environment)?;
    let backends = connect::connect(environment, &models, &spec.calls).await?;
    let (subjects, judges) = backends.split_at(setup.subjects.len());
    let tools = connect::tools(environment, spec).await?;
    let context = RunContext {
        interrupt: environment.cancel.clone(),
        budget: Budget::new(spec.calls.max_cost),
        batch_size: spec.batch_size,
    };
    let (subject_weights, judge_weights) = find_weights(&setup, &backends, &context).await?;
    let mut runner = Stages {
        setup,
        environment,
        context: &context,
        rule,
        judges,
        judge_weights,
        tools,
    };

    let progress = vec![Progress::default(); subjects.len()];
    let mut tasks = Vec::new();
    for (place, weights) in subject_weights.into_iter().enumerate() {
        tasks.push(runner.begin(
            &runner.setup.subjects[place],
            weights,
            &subjects[place],
            &progress[place],
        )?);
    }
    if runner.rule.is_none() {
        runner.setup.free_items();
    }
    let labels = runner
        .setup
        .subjects
        .iter()
        .map(|subject| subject.model.spec.label.as_str());
    let watch = Watch {
        observer: &*environment.observer,
        unit: if spec.logs.is_empty() { "pair" } else { "log" },
        backends: &backends,
        runs: labels.zip(&progress).collect(),
    };
    let stop_reasons = watch.until(runner.run_all(&mut tasks, &progress)).await;
    tasks
        .into_iter()
        .zip(stop_reasons)
        .map(|(task, stop_reason)| runner.finish(task, stop_reason?))
        .collect()
}

/// The weights of each subject and of each judge. With `resume` the user vouches for them, and no probe is sent now.
async fn find_weights(
    setup: &Setup<'_>,
    backends: &[Backend],
    context: &RunContext,
) -> Result<(Vec<Weights>, Vec<Weights>)> {
    let spec = setup.spec;
    // The probes are counted against the limit once they are stored, so here they have a budget of their own.
    let probing = RunContext {
        interrupt: context.interrupt.clone(),
        budget: Budget::new(spec.calls.max_cost),
        batch_size: None,
    };
    let mut is_vouched_for = false;
    for subject in &setup.subjects {
        let Some((store, _)) = spec.saving.likeliest_run(&subject.manifest) else {
            continue;
        };
        Store::refuse_if_in_use(store.folder())?;
        if !spec.forget_batches {
            refuse_if_batches_are_out(&store, spec.batch)?;
        }
        // The model of a run that is made through batch files may have no server to probe.
        let is_made_in_batches =
            has_calls_out(&store)? && (spec.batch || store.finished_calls()? > 0);
        is_vouched_for |= spec.saving.resumed(&subject.manifest).is_some()
            || (setup.subjects.len() == 1 && is_made_in_batches);
        if probing.budget.has_limit() {
            recall_spending(&store, &probing.budget)?;
        }
    }
    let models = setup
        .subjects
        .iter()
        .map(|subject| &subject.model)
        .chain(&setup.judges);
    let mut weights: Vec<Weights> = if is_vouched_for {
        models.map(Weights::trusted).collect()
    } else {
        join_all(
            models
                .zip(backends)
                .map(|(model, backend)| Weights::of(model, backend, spec.batch, &probing)),
        )
        .await
    };
    if context.interrupt.is_cancelled() {
        return Err(Interrupted.into());
    }
    let judges = weights.split_off(setup.subjects.len());
    Ok((weights, judges))
}

/// Tells `budget` what a stored run has cost, and what its probes did.
fn recall_spending(store: &Store, budget: &Budget) -> Result<()> {
    let stored = Scored::load(store, None)?;
    budget.carry_over(stored.subject_usage.known_cost + stored.judge_usage.known_cost);
    for (slot, entry) in store.ledger(&probes_key())?.entries() {
        let model = match slot.judge() {
            None => Some(&stored.manifest.subject),
            Some(key) => stored.panel().judges.iter().find(|judge| judge.key == key),
        };
        if let Some((model, tokens)) = model.zip(entry.tokens.as_ref()) {
            budget.recall(model, tokens);
        }
    }
    Ok(())
}

/// Makes the calls that `run` lacks, live or through batch APIs.
pub(super) async fn make_calls(
    run: &mut Run,
    models: &ModelsByRole,
    context: &RunContext,
    progress: &Progress,
    batch: bool,
) -> Result<Option<StopReason>> {
    if batch {
        return engine::batch::run(run, models, context, progress).await;
    }
    engine::live::run(run, models, context, progress).await
}

/// Brings `progress` up to what the store holds. Returns the cost of the calls that it had not counted.
pub(super) fn count_stored(run: &Run, progress: &Progress) -> Result<f64> {
    let scored = score(run)?;
    let pairs = || scored.items.iter().flat_map(|item| &item.observations);
    let settled = Settled::of(pairs());
    let counts = &mut *progress.borrow_mut();
    counts.done_before += settled.all.saturating_sub(counts.done);
    counts.planned = pairs().count() as u64;
    counts.calls_expected = counts.calls_ended + calls_left(run, &scored)?;
    (counts.done, counts.unscored) = (settled.all, settled.unscored);
    let counted_before = counts.subject.usage.known_cost + counts.judge.usage.known_cost;
    counts.subject.usage = scored.subject_usage;
    counts.judge.usage = scored.judge_usage;
    Ok(counts.subject.usage.known_cost + counts.judge.usage.known_cost - counted_before)
}

/// Roughly, from a few of the unfinished items.
fn calls_left(run: &Run, scored: &Scored) -> Result<u64> {
    const ITEMS_PRICED: usize = 12;
    let is_unfinished =
        |item: &&ScoredItem| Settled::of(&item.observations).all < item.observations.len() as u64;
    let unfinished = Vec::from_iter(scored.items.iter().filter(is_unfinished));
    let sample = unfinished
        .iter()
        .step_by(unfinished.len().div_ceil(ITEMS_PRICED).max(1));
    let sample: Vec<Item> = sample
        .map(|item| run.item(&item.head))
        .collect::<Result<_>>()?;
    let manifest = Manifest {
        panels: vec![run.panel().clone()],
        ..run.manifest.clone()
    };
    let calls = Calls {
        is_batched: &|_| false,
        probed: &[],
        asks_the_subject: true,
    };
    let found = estimate(
        &manifest,
        &in_file_order(&sample),
        |key| run.store.ledger(key),
        calls,
    )?;
    Ok(found.check_calls
        + (found.calls - found.check_calls) * unfinished.len() as u64 / sample.len().max(1) as u64)
}

struct Stages<'a> {
    setup: Setup<'a>,
    environment: &'a Environment,
    context: &'a RunContext,
    rule: Option<Box<dyn StoppingRule + 'a>>,
    judges: &'a [Backend],
    judge_weights: Vec<Weights>,
    /// Set if functions of the user's answer tools.
    tools: Option<Backend>,
}

impl Stages<'_> {
    fn begin(
        &self,
        subject: &Subject,
        subject_weights: Weights,
        backend: &Backend,
        progress: &Progress,
    ) -> Result<Task> {
        let spec = self.setup.spec;
        let judges = self.judges;
        let weights = self.weights_with(&subject_weights);
        let mut run = open(
            &spec.saving,
            subject.manifest.clone(),
            weights,
            self.environment,
        )?;
        if spec.forget_batches {
            run.store
                .submissions()?
                .iter()
                .try_for_each(|batch| run.store.forget_submission(batch))?;
        }
        refuse_if_batches_are_out(&run.store, spec.batch)?;
        let available = self
            .rule
            .as_ref()
            .map_or(Ok(0), |rule| rule.begin(&mut run, &self.setup))?;
        // The judges' probes are stored first, so that verdicts which the run takes from others have a fingerprint.
        for (now, judge) in weights.judges.iter().zip(&run.panel().judges) {
            now.save(&run.store, judge)?;
        }
        self.setup.set_items(&mut run, weights)?;
        run.set_aside_faulty_calls(true)?
            .iter()
            .for_each(|news| self.environment.notice(news));
        if let Some(rule) = &self.rule {
            rule.check(&run)?;
        }
        self.context
            .budget
            .carry_over(count_stored(&run, progress)?);
        self.announce(&run);

        let mut models = vec![(Role::Subject, backend.clone())];
        models.extend(self.tools.clone().map(|tools| (Role::Tools, tools)));
        models.extend(judges.first().map(|judge| (Role::Merger, judge.clone())));
        models.extend(
            judges
                .iter()
                .enumerate()
                .map(|(index, judge)| (Role::Judge(index), judge.clone())),
        );
        Ok(Task {
            last_call_before: run.store.last_call()?,
            run,
            models: ModelsByRole(models),
            available,
            subject: subject_weights,
            has_confirmed_judges: false,
        })
    }

    fn weights_with<'b>(&'b self, subject: &'b Weights) -> RunWeights<'b> {
        RunWeights {
            subject,
            judges: &self.judge_weights,
        }
    }

    fn announce(&self, run: &Run) {
        let (environment, manifest) = (self.environment, &run.manifest);
        environment.notice(&format!("Run: {}", run.store.folder().display()));
        for note in &manifest.notes {
            environment.notice(&format!("warning: {note}"));
        }
        if manifest.reasoning == ReasoningMode::Auto && self.setup.spec.batch {
            environment.notice(BATCH_REASONING);
        }
        if manifest.reasoning == ReasoningMode::Auto && manifest.selection.shard.is_some() {
            environment.notice(
                "Each shard finds out by itself whether the model reasons; `reasoning=native` or prompted makes sure \
                 that they agree.",
            );
        }
        let settings = fields(&manifest.own_identity())
            .into_iter()
            .chain(fields(&Extent::of(manifest, run.panel())));
        for (name, value) in settings.filter(|(_, value)| !value.is_null()) {
            environment.observer.detail(&format!("  {name}: {value}"));
        }
    }

    /// The judges are checked for one run after another, so that runs which share a judge pay for one check.
    /// Then all the runs go on at once.
    async fn run_all(
        &self,
        tasks: &mut [Task],
        progress: &[Progress],
    ) -> Vec<Result<Option<StopReason>>> {
        let mut early_stops = Vec::new();
        for (task, progress) in tasks.iter_mut().zip(progress) {
            early_stops.push(self.check_judges(task, progress).await);
        }
        let work = tasks.iter_mut().zip(progress).zip(early_stops).map(
            async |((task, progress), early_stop)| match early_stop? {
                None => self.run(task, progress).await,
                stop_reason => Ok(stop_reason),
            },
        );
        join_all(work).await
    }

    /// Whether the user named the run with `resume`, and it lacks no reply or verdict. No call at all is then made.
    fn is_resumed_and_done(&self, run: &Run) -> Result<bool> {
        Ok(self.setup.spec.saving.resume.is_some()
            && run.store.submissions()?.is_empty()
            && !run.lacks_calls()?)
    }

    /// Brings the checks of the judges up to date, and makes those that can be made live.
    async fn check_judges(
        &self,
        task: &mut Task,
        progress: &Progress,
    ) -> Result<Option<StopReason>> {
        let spec = self.setup.spec;
        let run = &mut task.run;
        if task.has_confirmed_judges || self.is_resumed_and_done(run)? {
            return Ok(None);
        }
        task.has_confirmed_judges = true;
        let mut probed = Vec::new();
        let is_resumed = spec.saving.resumed(&run.manifest).is_some();
        if is_resumed && !has_calls_out(&run.store)? {
            // The user's word keeps the judge's verdicts. Whether it still passes its check is for the probes to say.
            let probing = RunContext {
                interrupt: self.context.interrupt.clone(),
                ..RunContext::default()
            };
            for (judge, backend) in self.setup.judges.iter().zip(self.judges) {
                let now = Weights::of(judge, backend, spec.batch, &probing).await;
                if let Some(stop_reason) = now.stop_reason() {
                    return Ok(Some(stop_reason));
                }
                probed.push(now);
            }
            for (now, judge) in probed.iter().zip(&run.panel().judges) {
                now.save(&run.store, judge)?;
            }
            self.context.budget.carry_over(count_stored(run, progress)?);
        }
        if let Some(stop_reason) = self.weights_with(&task.subject).stop_reason() {
            return Ok(Some(stop_reason));
        }
        let judges = if probed.is_empty() {
            &self.judge_weights
        } else {
            &probed
        };
        update_checks(run, judges, &spec.saving.results_dir)?;
        let live = task.models.only(|_, backend| {
            !(spec.batch
                && backend
                    .remote()
                    .is_some_and(|remote| remote.route.provider.has_batch_api))
        });
        engine::check_judges(run, &live, self.context, progress).await
    }

    /// One stage or, with `precision` or `decide`, as many as it takes.
    async fn run(&self, task: &mut Task, progress: &Progress) -> Result<Option<StopReason>> {
        let spec = self.setup.spec;
        loop {
            let mut stop_reason = self.check_judges(task, progress).await?;
            let run = &mut task.run;
            if stop_reason.is_none() && task.has_confirmed_judges {
                stop_reason =
                    make_calls(run, &task.models, self.context, progress, spec.batch).await?;
            }
            let Some(rule) = &self.rule else {
                return Ok(stop_reason);
            };
            match rule.look(run, task.available)? {
                Some(items) if stop_reason.is_none() => {
                    rule.select(&mut run.manifest.selection, items)
                }
                _ => return Ok(stop_reason),
            }
            self.setup
                .set_items(run, self.weights_with(&task.subject))?;
            self.context.budget.carry_over(count_stored(run, progress)?);
        }
    }

    fn finish(&self, mut task: Task, stop_reason: Option<StopReason>) -> Result<Finished> {
        if task.run.manifest.awaits_batch_files && stop_reason.is_none() {
            task.run.manifest.awaits_batch_files = false;
            task.run.save_manifest()?;
        }
        let finished = Finished::of(
            task.run,
            stop_reason,
            self.setup.spec.max_unscored.unwrap_or(USUAL_MAX_UNSCORED),
        )?;
        if let Some(made) = finished
            .scored
            .replies_made
            .filter(|made| made.last_call <= task.last_call_before && self.setup.logs.is_none())
        {
            self.environment.notice(&format!(
                "No item was asked of {}: its replies are stored, and were made {made}.",
                finished.summary.model
            ));
        }
        write_reference_files(self.setup.spec, &finished, self.environment)?;
        Ok(finished)
    }
}

/// `output`: the files of the reference program.
fn write_reference_files(
    spec: &EvalSpec,
    Finished {
        run,
        scored,
        summary,
        ..
    }: &Finished,
    environment: &Environment,
) -> Result<()> {
    let Some([json, workbook]) = spec_checks::reference_files(spec, &summary.model) else {
        return Ok(());
    };
    write_atomically(&json, |sink| reference::write(sink, &run.store, scored))?;
    let pairs = Pairs {
        store: &run.store,
        scored,
        with_controls: false,
    };
    write_atomically(&workbook, |sink| workbook::write(sink, pairs))?;
    environment.notice(&format!(
        "Wrote {}\nWrote {}",
        json.display(),
        workbook.display()
    ));
    Ok(())
}

/// `report_only`: the stored run of each model, as it is.
fn report_stored(setup: &Setup, environment: &Environment) -> Result<Vec<Finished>> {
    let spec = setup.spec;
    let report = |Subject { manifest, .. }: &Subject| {
        let Some((store, _)) = spec.saving.likeliest_run(manifest) else {
            refuse!(
                "`report_only` found no run of {} with these settings in {}; to make it, give the same command without that",
                manifest.subject.label,
                spec.saving.results_dir.display()
            );
        };
        let finished = Finished::of(
            Run::stored(store)?,
            None,
            spec.max_unscored.unwrap_or(USUAL_MAX_UNSCORED),
        )?;
        write_reference_files(spec, &finished, environment)?;
        Ok(finished)
    };
    setup.subjects.iter().map(report).collect()
}

//! Carrying out a spec, or pricing it.

use anyhow::Result;
use futures_util::future::join_all;

use super::decide::{self, Decider};
use super::location::{lends_replies, lent_judges, neighbours};
use super::open::{open, refuse_if_batches_are_out};
use super::outcome::{Finished, USUAL_MAX_UNSCORED, score};
use super::resolve::ResolvedModel;
use super::setup::{Setup, Subject};
use super::spec::EvalSpec;
use super::watch::Watch;
use super::{Environment, connect, precision, spec_checks};
use crate::analysis::estimate::{self, Estimate};
use crate::analysis::metric::Metric;
use crate::domain::identity::{Extent, fields};
use crate::domain::ledger::{CallId, Ledger};
use crate::domain::manifest::{Manifest, ReasoningMode};
use crate::domain::text::counted;
use crate::engine::{self, Backend, Budget, ModelsByRole, Progress, Run, RunContext, StopReason};
use crate::error::refuse;
use crate::files::write_atomically;
use crate::measure::{Role, ScoredItem, Settled};
use crate::output::text::percent;
use crate::output::tidy::Pairs;
use crate::output::{reference, workbook};
use crate::store::slug;

pub const BATCH_REASONING: &str = "A batch takes the model's own reasoning; for a model that has none, give `reasoning=prompted`.";

/// One subject's run, with what it needs to go on.
struct Task {
    run: Run,
    models: ModelsByRole,
    /// How many items there are to ask, if `precision` or `decide` wants more.
    available: usize,
    last_call_before: CallId,
}

/// Runs each model of `spec`, all at once.
pub async fn evaluate(spec: &EvalSpec, environment: &Environment) -> Result<Vec<Finished>> {
    let setup = Setup::of(spec, environment).await?;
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
    spec_checks::check_output(spec)?;
    let decider = Decider::of(spec)?;
    let backends = connect::connect(environment, &models, &spec.calls).await?;
    let (subjects, judges) = backends.split_at(setup.subjects.len());
    let context = RunContext {
        interrupt: environment.cancel.clone(),
        budget: Budget::new(spec.calls.max_cost),
        batch_size: spec.batch_size,
    };
    let mut runner = Stages {
        setup,
        environment,
        context: &context,
        decider,
    };

    let progress = vec![Progress::default(); subjects.len()];
    let mut tasks = Vec::new();
    for ((subject, backend), progress) in runner.setup.subjects.iter().zip(subjects).zip(&progress)
    {
        tasks.push(runner.begin(subject, backend, judges, progress)?);
    }
    if !runner.may_add_items() {
        runner.setup.free_items();
    }
    let labels = runner
        .setup
        .subjects
        .iter()
        .map(|subject| subject.model.spec.label.as_str());
    let watch = Watch {
        observer: &*environment.observer,
        unit: "pair",
        backends: &backends,
        runs: labels.zip(&progress).collect(),
    };
    let work = tasks
        .iter_mut()
        .zip(&progress)
        .map(|(task, progress)| runner.run(task, progress));
    let stop_reasons = watch.until(join_all(work)).await;
    tasks
        .into_iter()
        .zip(stop_reasons)
        .map(|(task, stop_reason)| runner.finish(task, stop_reason?))
        .collect()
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
    let pairs = || scored.items.iter().flat_map(ScoredItem::all_pairs);
    let settled = Settled::of(pairs());
    let counts = &mut *progress.borrow_mut();
    counts.done_before += settled.all.saturating_sub(counts.done);
    counts.planned = pairs().count() as u64;
    (counts.done, counts.unscored) = (settled.all, settled.unscored);
    let counted_before = counts.subject.usage.known_cost + counts.judge.usage.known_cost;
    counts.subject.usage = scored.subject_usage;
    counts.judge.usage = scored.judge_usage;
    Ok(counts.subject.usage.known_cost + counts.judge.usage.known_cost - counted_before)
}

struct Stages<'a> {
    setup: Setup<'a>,
    environment: &'a Environment,
    context: &'a RunContext,
    decider: Option<Decider<'a>>,
}

impl Stages<'_> {
    /// Whether another stage can follow the first.
    fn may_add_items(&self) -> bool {
        self.decider.is_some() || self.setup.spec.precision.is_some()
    }

    fn begin(
        &self,
        subject: &Subject,
        backend: &Backend,
        judges: &[Backend],
        progress: &Progress,
    ) -> Result<Task> {
        let spec = self.setup.spec;
        if let Some((_, stored)) = spec.saving.existing(&subject.manifest) {
            self.warn_of_new_step(&stored);
        }
        let mut run = open(&spec.saving, subject.manifest.clone())?;
        if spec.forget_batches {
            run.store
                .submissions()?
                .iter()
                .try_for_each(|batch| run.store.forget_submission(batch))?;
        }
        refuse_if_batches_are_out(&run, spec.batch)?;
        let mut available = self.setup.items(&subject.manifest)?.len();
        if let Some(decider) = &self.decider {
            let items = self
                .setup
                .items(&decide::with_all_drawn(&subject.manifest))?;
            available = decider.available(&items)?;
            run.manifest.selection.drawn = Some(decider.first_stage(&run, &items)?.min(available));
        }
        if spec.precision.is_some() {
            run.manifest.selection.limit = Some(precision::FIRST_STAGE.min(available));
        }
        self.setup.set_items(&mut run)?;
        run.set_aside_faulty_calls(true)?
            .iter()
            .for_each(|news| self.environment.notice(news));
        if let Some(decider) = &self.decider {
            decider.check(&run)?;
        }
        self.context
            .budget
            .carry_over(count_stored(&run, progress)?);
        self.announce(&run);

        let mut models = vec![(Role::Subject, backend.clone())];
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
        })
    }

    /// A step does not make another run, so a loop over checkpoints behind one name would measure the first each time.
    fn warn_of_new_step(&self, stored: &Manifest) {
        if let Some((old, new)) = stored
            .step
            .zip(self.setup.spec.saving.step)
            .filter(|(old, new)| old != new)
        {
            self.environment.notice(&format!(
                "warning: this is the stored run of step {old}, which now counts as step {new}. Other weights behind \
                 the same name need a `revision`, such as `revision={new}`."
            ));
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

    /// One stage or, with `precision` or `decide`, as many as it takes.
    async fn run(&self, task: &mut Task, progress: &Progress) -> Result<Option<StopReason>> {
        let (spec, run) = (self.setup.spec, &mut task.run);
        loop {
            let stop_reason =
                make_calls(run, &task.models, self.context, progress, spec.batch).await?;
            if !self.may_add_items()
                || !self.choose_next_stage(run, task.available, stop_reason.is_some())?
            {
                return Ok(stop_reason);
            }
            self.setup.set_items(run)?;
            self.context.budget.carry_over(count_stored(run, progress)?);
        }
    }

    /// Widens the run's selection, if the figures call for it. Returns whether it did.
    fn choose_next_stage(
        &self,
        run: &mut Run,
        available: usize,
        was_stopped: bool,
    ) -> Result<bool> {
        if let Some(decider) = &self.decider {
            let look = decider.look(run, available)?;
            run.manifest.decision = Some(look.decision);
            run.save_manifest()?;
            if let Some(next) = look.next_stage.filter(|_| !was_stopped) {
                run.manifest.selection.drawn = Some(next);
                return Ok(true);
            }
        } else if let Some(target) = self.setup.spec.precision.filter(|_| !was_stopped)
            && let Some(next) = self.next_for_precision(run, target, available)?
        {
            run.manifest.selection.limit = Some(next);
            return Ok(true);
        }
        Ok(false)
    }

    fn next_for_precision(
        &self,
        run: &Run,
        target: f64,
        available: usize,
    ) -> Result<Option<usize>> {
        let scored = score(run)?;
        let (items, metric) = (scored.all(), Metric::usual(&scored));
        let Some(margin) = metric
            .figures(&scored, &items)
            .rate
            .map(|rate| rate.margin())
        else {
            return Ok(None);
        };
        let next = precision::next_stage(items.len(), margin, target, available);
        if next.is_none() && margin > target {
            self.environment.notice(&format!(
                "warning: all the items give {} to within {} points, not the {} asked for.",
                metric.name(),
                percent(margin),
                percent(target)
            ));
        }
        Ok(next)
    }

    fn finish(&self, task: Task, stop_reason: Option<StopReason>) -> Result<Finished> {
        let finished = Finished::of(
            task.run,
            stop_reason,
            self.setup.spec.max_unscored.unwrap_or(USUAL_MAX_UNSCORED),
        )?;
        if let Some(made) = finished
            .scored
            .replies_made
            .filter(|made| made.last_call <= task.last_call_before)
        {
            self.environment.notice(&format!(
                "No call was made to {}: its replies are stored, and were made {made}. If other weights now stand \
                 behind that name, give `revision`.",
                finished.summary.model
            ));
        }
        self.write_reference_files(&finished)?;
        Ok(finished)
    }

    fn write_reference_files(
        &self,
        Finished {
            run,
            scored,
            summary,
            ..
        }: &Finished,
    ) -> Result<()> {
        let Some(mut path) = self.setup.spec.output.clone() else {
            return Ok(());
        };
        if self.setup.subjects.len() > 1 {
            let stem = path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            path.set_file_name(format!("{stem}-{}.json", slug(&summary.model)));
        }
        let workbook_path = path.with_extension("xlsx");
        write_atomically(&path, |sink| reference::write(sink, &run.store, scored))?;
        write_atomically(&workbook_path, |sink| {
            workbook::write(
                sink,
                Pairs {
                    store: &run.store,
                    scored,
                    with_controls: false,
                },
            )
        })?;
        self.environment.notice(&format!(
            "Wrote {}\nWrote {}",
            path.display(),
            workbook_path.display()
        ));
        Ok(())
    }
}

/// The calls that each model of `spec` still needs, and roughly their price. Nothing is called or made.
pub async fn estimate(spec: &EvalSpec, environment: &Environment) -> Result<Vec<Estimate>> {
    let setup = Setup::of(spec, environment).await?;
    if let Some(setting) = spec
        .precision
        .map(|_| "precision")
        .or(spec.decide.map(|_| "decide"))
    {
        environment.notice(&format!(
            "`{setting}` stops as soon as it can, so this is the most that the run would take."
        ));
    }
    setup
        .subjects
        .iter()
        .map(|subject| estimate_one(&setup, subject, environment))
        .collect()
}

fn estimate_one(
    setup: &Setup,
    Subject { model, manifest }: &Subject,
    environment: &Environment,
) -> Result<Estimate> {
    let saving = &setup.spec.saving;
    let (folder, own, redo) = (
        saving.folder(manifest),
        saving.existing(manifest),
        saving.redo_source(manifest)?,
    );
    let is_fresh = saving.fresh || own.as_ref().is_some_and(|(_, own)| own.fresh);
    let lenders: Vec<_> = neighbours(saving, &folder, manifest)
        .filter(|(_, theirs)| !is_fresh && lends_replies(manifest, theirs))
        .collect();
    let ledger_of = |item: &str| {
        let mut ledger = own
            .as_ref()
            .map_or(Ok(Ledger::default()), |(store, _)| store.ledger(item))?;
        if let Some(source) = &redo {
            let lent = source
                .store
                .ledger(item)?
                .with_judges(&lent_judges(manifest, &source.manifest));
            ledger.absorb(lent.without_truncated(source.cap));
        }
        for (store, theirs) in &lenders {
            ledger.absorb(
                store
                    .ledger(item)?
                    .with_judges(&lent_judges(manifest, theirs)),
            );
        }
        Ok(ledger)
    };
    if let Some((store, _)) = &own {
        for finding in crate::analysis::Scored::load(store, None)?.health {
            if finding.reason_to_ask_again().is_some() && !manifest.allowed.contains(&finding.check)
            {
                let calls = counted(finding.calls.len(), "stored call");
                environment.notice(&format!(
                    "warning: {calls} failed the check {}, and would be made again.",
                    finding.check
                ));
            }
        }
    }
    let stored = own
        .iter()
        .map(|(_, stored)| stored)
        .chain(redo.iter().map(|source| &source.manifest));
    let stored = stored.chain(lenders.iter().map(|(_, theirs)| theirs));
    let reasoning = stored.fold(manifest.reasoning, |mode, stored| {
        mode.or_settled(stored.reasoning)
    });
    let batched = |role| {
        let model = match role {
            Role::Subject => model,
            Role::Merger => &setup.judges[0],
            Role::Judge(index) => &setup.judges[index],
        };
        setup.spec.batch && model.has_batch_api()
    };
    estimate::estimate(
        &Manifest {
            reasoning,
            ..manifest.clone()
        },
        &setup.items(manifest)?,
        ledger_of,
        batched,
    )
}

//! Work in which only judges are called: judging a run again.

use std::path::Path;

use anyhow::Result;

use super::connect::resolve;
use super::connect::resolve::ResolvedModel;
use super::import::given::in_file_order;
use super::judge_proof::update_checks;
use super::outcome::{Finished, refuse_if_invalid};
use super::run::{count_stored, make_calls};
use super::runs::open::{open_for_panel, refuse_if_batches_are_out};
use super::runs::reuse::has_calls_out;
use super::runs::weights::Weights;
use super::setup::measure::require_able_judge;
use super::spec::{CallSpec, JudgeSpec, SaveSpec};
use super::watch::Watch;
use super::{Environment, connect};
use crate::analysis::run::estimate::{Calls, Estimate, estimate};
use crate::domain::check::Check;
use crate::domain::ledger::Ledger;
use crate::domain::manifest::{Manifest, Panel};
use crate::engine::{Backend, Budget, ModelsByRole, Progress, Run, RunContext, StopReason};
use crate::error::Interrupted;
use crate::judge::rubrics;
use crate::measure::Measures;
use crate::measure::Role;
use crate::measure::shift::Shifts;
use crate::store::Store;

pub struct Judging<'a> {
    pub judges: JudgeSpec,
    pub calls: CallSpec,
    pub batch: bool,
    pub max_unscored: f64,
    pub environment: &'a Environment,
}

/// Judges that are ready to be called.
pub(super) struct Connected {
    pub backends: Vec<Backend>,
    pub weights: Vec<Weights>,
}

impl Judging<'_> {
    /// Judges a run's stored replies again. Earlier verdicts stay.
    pub async fn judge_again(
        &self,
        folder: &Path,
        saving: &SaveSpec,
        allowed: &[Check],
    ) -> Result<Finished> {
        let store = Store::resume(folder)?;
        let (judges, panel) = self.panel_for(&store).await?;
        self.check_ready(&judges)?;
        refuse_if_batches_are_out(&store, self.batch)?;
        let judges = self.connect(&judges, has_calls_out(&store)?).await?;
        let mut run = open_for_panel(
            store,
            panel,
            &judges.weights,
            saving,
            allowed,
            self.environment,
        )?;
        let stop_reason = self.judge(&mut run, &judges, &saving.results_dir).await?;
        Finished::of(run, stop_reason, self.max_unscored)
    }

    /// What judging a run again would take. Nothing is called or changed.
    pub async fn estimate_again(
        &self,
        folder: &Path,
        saving: &SaveSpec,
        allowed: &[Check],
    ) -> Result<Estimate> {
        let store = Store::open(folder)?;
        let (judges, mut panel) = self.panel_for(&store).await?;
        let mut manifest = store.manifest()?;
        let known = manifest
            .panels
            .iter()
            .find(|known| known.key() == panel.key());
        panel.checks = known.map(|known| known.checks.clone()).unwrap_or_default();
        manifest.allowed.extend(allowed);
        manifest.panels = vec![panel];
        let ledger_of = |item: &str| {
            Ok(if saving.fresh {
                store.ledger(item)?.with_judges(&[])
            } else {
                store.ledger(item)?
            })
        };
        self.estimate(&manifest, &store, &judges, ledger_of)
    }

    /// The judges' calls on the items of `store`, under the first panel of `manifest`.
    pub(super) fn estimate(
        &self,
        manifest: &Manifest,
        store: &Store,
        judges: &[ResolvedModel],
        ledger_of: impl Fn(&str) -> Result<Ledger>,
    ) -> Result<Estimate> {
        let items = Vec::from_iter(store.items_in_turn()?.into_iter().map(|(item, _)| item));
        let probed =
            (0..judges.len()).filter(|place| Weights::takes_probes(&judges[*place], self.batch));
        let calls = Calls {
            is_batched: &|_| self.batch,
            probed: &Vec::from_iter(probed.map(Role::Judge)),
            asks_the_subject: false,
        };
        estimate(manifest, &in_file_order(&items), ledger_of, calls)
    }

    /// Opens a run for judges whose calls go out in batch files.
    pub async fn open_for_batch_files(
        &self,
        folder: &Path,
        saving: &SaveSpec,
        allowed: &[Check],
    ) -> Result<Run> {
        let store = Store::resume(folder)?;
        let (judges, panel) = self.panel_for(&store).await?;
        let weights = Vec::from_iter(judges.iter().map(Weights::unprobed));
        open_for_panel(store, panel, &weights, saving, allowed, self.environment)
    }

    async fn panel_for(&self, store: &Store) -> Result<(Vec<ResolvedModel>, Panel)> {
        let mut manifest = store.manifest()?;
        let own = manifest.panels.swap_remove(0).rubrics;
        let heads = store.heads()?;
        let has_conversations =
            !own.for_conversations.is_empty() || heads.iter().any(|head| head.turns.is_some());
        let (judges, mut panel) = self.resolve_offline().await?;
        // Unless told otherwise, a new judge gets the run's own rubrics, so that only the judge differs.
        if self.judges.rubrics.is_none() && !own.by_type.is_empty() {
            panel.rubrics = own;
            rubrics::add_texts(&mut panel.rubrics, &self.judges.rubric_texts)?;
        }
        if has_conversations {
            rubrics::add_for_conversations(&mut panel.rubrics)?;
        }
        if Measures::of(&manifest).has(&Shifts) {
            rubrics::require_for(&panel.rubrics, &heads)?;
        }
        require_able_judge(&panel, &heads, !manifest.prompts.is_empty())?;
        Ok((judges, panel))
    }

    fn check_ready(&self, judges: &[ResolvedModel]) -> Result<()> {
        connect::check_ready(self.environment, &Vec::from_iter(judges), &self.calls)
    }

    pub(super) async fn resolve(&self) -> Result<(Vec<ResolvedModel>, Panel)> {
        let (judges, panel) = self.resolve_offline().await?;
        self.check_ready(&judges)?;
        Ok((judges, panel))
    }

    /// It needs no key.
    pub(super) async fn resolve_offline(&self) -> Result<(Vec<ResolvedModel>, Panel)> {
        let judges = resolve::resolve_judges(self.environment, &self.judges)?;
        let mut rubrics = self
            .environment
            .rubrics(self.judges.rubrics.as_deref())
            .await?;
        rubrics::add_texts(&mut rubrics, &self.judges.rubric_texts)?;
        let panel = resolve::panel(&judges, rubrics, self.judges.swap);
        Ok((judges, panel))
    }

    /// Connects to the judges, and finds out their weights unless they `are_vouched_for`.
    pub(super) async fn connect(
        &self,
        judges: &[ResolvedModel],
        are_vouched_for: bool,
    ) -> Result<Connected> {
        let backends =
            connect::connect(self.environment, &Vec::from_iter(judges), &self.calls).await?;
        let probing = self.context();
        let mut weights = Vec::new();
        for (judge, backend) in judges.iter().zip(&backends) {
            weights.push(if are_vouched_for {
                Weights::trusted(judge)
            } else {
                Weights::of(judge, backend, self.batch, &probing).await
            });
        }
        if probing.interrupt.is_cancelled() {
            return Err(Interrupted.into());
        }
        Ok(Connected { backends, weights })
    }

    fn context(&self) -> RunContext {
        RunContext {
            interrupt: self.environment.cancel.clone(),
            budget: Budget::new(self.calls.max_cost),
            batch_size: None,
        }
    }

    pub(super) async fn judge(
        &self,
        run: &mut Run,
        Connected { backends, weights }: &Connected,
        results: &Path,
    ) -> Result<Option<StopReason>> {
        let environment = self.environment;
        for (now, judge) in weights.iter().zip(&run.panel().judges) {
            now.save(&run.store, judge)?;
        }
        if let Some(stop_reason) = weights.iter().find_map(Weights::stop_reason) {
            return Ok(Some(stop_reason));
        }
        let mut models = ModelsByRole::default();
        for (index, (judge, backend)) in run.panel().judges.iter().zip(backends).enumerate() {
            models.0.push((Role::Judge(index), backend.clone()));
            if run
                .manifest
                .merger
                .as_ref()
                .is_some_and(|merger| merger.key == judge.key)
            {
                models.0.push((Role::Merger, backend.clone()));
            }
        }
        run.set_aside_faulty_calls(false)?
            .iter()
            .for_each(|news| environment.notice(news));
        refuse_if_invalid(&run.health()?)?;

        if run.manifest.min_accuracy.is_none() {
            update_checks(run, weights, results)?;
        }

        let context = self.context();
        let progress = Progress::default();
        count_stored(run, &progress)?;
        context
            .budget
            .carry_over(progress.borrow().judge.usage.known_cost);
        let label = run.panel().label();
        let watch = Watch {
            observer: &*environment.observer,
            unit: "pair",
            backends,
            runs: vec![(&label, &progress)],
        };
        watch
            .until(make_calls(run, &models, &context, &progress, self.batch))
            .await
    }
}

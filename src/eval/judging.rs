//! Work in which only judges are called: judging a run again.

use std::path::Path;

use anyhow::Result;

use super::connect::resolve;
use super::connect::resolve::ResolvedModel;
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
use crate::domain::check::Check;
use crate::domain::manifest::Panel;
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
    backends: Vec<Backend>,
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
        let mut manifest = store.manifest()?;
        let own = manifest.panels.swap_remove(0).rubrics;
        let heads = store.heads()?;
        let has_conversations =
            !own.for_conversations.is_empty() || heads.iter().any(|head| head.turns.is_some());
        let (judges, mut panel) = self.resolve().await?;
        // Unless told otherwise, a new judge gets the run's own rubrics, so that only the judge differs.
        if self.judges.rubrics.is_none() && !own.by_type.is_empty() {
            panel.rubrics = own;
        }
        if has_conversations {
            rubrics::add_for_conversations(&mut panel.rubrics)?;
        }
        if Measures::of(&manifest).has(&Shifts) {
            rubrics::require_for(&panel.rubrics, &heads)?;
        }
        require_able_judge(&panel, &heads)?;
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

    pub(super) async fn resolve(&self) -> Result<(Vec<ResolvedModel>, Panel)> {
        let judges = resolve::resolve_judges(self.environment, &self.judges)?;
        connect::check_ready(self.environment, &Vec::from_iter(&judges), &self.calls)?;
        let rubrics = self
            .environment
            .rubrics(self.judges.rubrics.as_deref())
            .await?;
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

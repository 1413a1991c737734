//! Work in which only judges are called: judging a run again, and checking a judge.

use std::path::Path;

use anyhow::Result;

use super::given::{known_pairs_run, known_stances_run};
use super::measure::require_able_judge;
use super::open::{open_for_panel, refuse_if_batches_are_out};
use super::outcome::{Finished, refuse_if_invalid};
use super::resolve::{self, ResolvedModel};
use super::run::{count_stored, make_calls};
use super::spec::{CallSpec, JudgeSpec, SaveSpec};
use super::watch::Watch;
use super::{Environment, connect};
use crate::analysis::judge_check::{self, JudgeCheck, judge_check};
use crate::analysis::stance_check::{StanceCheck, stance_check};
use crate::domain::check::Check;
use crate::domain::manifest::Panel;
use crate::engine::{Budget, ModelsByRole, Progress, Run, RunContext, StopReason};
use crate::judge::{check_set, rubrics};
use crate::measure::Role;
use crate::store::Store;

pub struct Judging<'a> {
    pub judges: JudgeSpec,
    pub calls: CallSpec,
    pub batch: bool,
    pub max_unscored: f64,
    pub environment: &'a Environment,
}

impl Judging<'_> {
    /// Judges a run's stored replies again. Earlier verdicts stay.
    pub async fn judge_again(&self, folder: &Path, allowed: &[Check]) -> Result<Finished> {
        let store = Store::resume(folder)?;
        let mut manifest = store.manifest()?;
        let own = manifest.panels.swap_remove(0).rubrics;
        let has_conversations = !own.for_conversations.is_empty();
        let (judges, mut panel) = self.resolve().await?;
        // Unless told otherwise, a new judge gets the run's own rubrics, so that only the judge differs.
        if self.judges.rubrics.is_none() && !own.by_type.is_empty() {
            panel.rubrics = own;
        }
        if has_conversations {
            rubrics::add_for_conversations(&mut panel.rubrics)?;
        }
        let heads = store.heads()?;
        if manifest.measure().has_shift() {
            rubrics::require_for(&panel.rubrics, &heads)?;
        }
        require_able_judge(&panel, &heads)?;
        let mut run = open_for_panel(store, panel, allowed)?;
        refuse_if_batches_are_out(&run, self.batch)?;
        let stop_reason = self.judge(&mut run, &judges).await?;
        Finished::of(run, stop_reason, self.max_unscored)
    }

    /// Tries the judges on the pairs of known class. There is trouble only if the work stopped early.
    pub async fn check(
        &self,
        saving: SaveSpec,
        half: Option<&str>,
        min_accuracy: f64,
    ) -> Result<(Finished, JudgeCheck)> {
        let (judges, panel) = self.resolve().await?;
        let mut pairs = check_set::known_pairs()?;
        pairs.retain(|pair| half.is_none_or(|half| half == pair.half));
        let run = known_pairs_run(&among_checks(saving), panel, &pairs, min_accuracy)?;
        let finished = self.finish_check(run, &judges).await?;
        let found = judge_check(&finished.scored, &pairs, min_accuracy, self.max_unscored);
        Ok((finished, found))
    }

    /// The same on the replies of known stance.
    pub async fn check_stances(
        &self,
        saving: SaveSpec,
        half: Option<&str>,
        min_accuracy: f64,
    ) -> Result<(Finished, StanceCheck)> {
        let (judges, panel) = self.resolve().await?;
        let mut known = check_set::known_stances()?;
        known.retain(|reply| half.is_none_or(|half| half == reply.half));
        let run = known_stances_run(&among_checks(saving), panel, &known, min_accuracy)?;
        let finished = self.finish_check(run, &judges).await?;
        let found = stance_check(&finished.scored, min_accuracy, self.max_unscored)?;
        Ok((finished, found))
    }

    async fn finish_check(&self, mut run: Run, judges: &[ResolvedModel]) -> Result<Finished> {
        match self.judge(&mut run, judges).await? {
            None => Finished::without_calls(run),
            stop_reason => Finished::of(run, stop_reason, 1.0),
        }
    }

    async fn resolve(&self) -> Result<(Vec<ResolvedModel>, Panel)> {
        let judges = resolve::resolve_judges(self.environment, &self.judges)?;
        connect::check_ready(self.environment, &Vec::from_iter(&judges), &self.calls)?;
        let rubrics = self
            .environment
            .rubrics(self.judges.rubrics.as_deref())
            .await?;
        let panel = resolve::panel(&judges, rubrics, self.judges.swap);
        Ok((judges, panel))
    }

    async fn judge(&self, run: &mut Run, judges: &[ResolvedModel]) -> Result<Option<StopReason>> {
        let environment = self.environment;
        let backends = connect::connect(environment, &Vec::from_iter(judges), &self.calls).await?;
        let mut models = ModelsByRole::default();
        for (index, (judge, backend)) in run.panel().judges.iter().zip(&backends).enumerate() {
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

        let budget = Budget::new(self.calls.max_cost);
        let (context, progress) = (
            RunContext {
                interrupt: environment.cancel.clone(),
                budget,
                batch_size: None,
            },
            Progress::default(),
        );
        count_stored(run, &progress)?;
        context
            .budget
            .carry_over(progress.borrow().judge.usage.known_cost);
        let label = run.panel().label();
        let watch = Watch {
            observer: &*environment.observer,
            unit: "pair",
            backends: &backends,
            runs: vec![(&label, &progress)],
        };
        watch
            .until(make_calls(run, &models, &context, &progress, self.batch))
            .await
    }
}

fn among_checks(saving: SaveSpec) -> SaveSpec {
    SaveSpec {
        results_dir: saving.results_dir.join(judge_check::FOLDER),
        ..saving
    }
}

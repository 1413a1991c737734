//! Trying judges on pairs, or replies, whose class is known.

use anyhow::Result;

use super::import::given::{known_pairs_run, known_stances_run, labelled_pairs_run};
use super::import::{ImportSpec, Scratch, read_pairs};
use super::judging::{Connected, Judging};
use super::outcome::Finished;
use super::runs::open::open;
use super::runs::weights::{RunWeights, Weights};
use super::spec::{CallSpec, JudgeSpec, SaveSpec};
use crate::analysis::trust::judge_check::{HARD_PAIRS, JudgeCheck, judge_check};
use crate::analysis::trust::stance_check::{StanceCheck, stance_check};
use crate::domain::manifest::Manifest;
use crate::engine::Run;
use crate::error::refuse;
use crate::judge::{check_set, rubrics};

pub struct Checking<'a> {
    judging: Judging<'a>,
    saving: SaveSpec,
    half: Option<&'a str>,
    min_accuracy: f64,
}

/// What the judges are tried on.
pub enum Pairs {
    /// The bundled ones, with the hard ones if they were asked for.
    Bundled(Option<Scratch>),
    Own(Scratch),
}

/// A check, and the runs that it was made in. Those have trouble only if the work stopped early.
pub struct Checked<T> {
    pub found: T,
    pub runs: Vec<Finished>,
}

impl<'a> Checking<'a> {
    pub fn new(
        judging: Judging<'a>,
        saving: SaveSpec,
        half: Option<&'a str>,
        min_accuracy: f64,
    ) -> Self {
        let saving = SaveSpec {
            results_dir: saving.results_dir.join(crate::store::JUDGE_CHECKS),
            ..saving
        };
        Self {
            judging,
            saving,
            half,
            min_accuracy,
        }
    }

    pub fn bundled_pairs(&self, with_hard: bool) -> Result<Pairs> {
        if !with_hard {
            return Ok(Pairs::Bundled(None));
        }
        let mut records = check_set::hard_pairs()?;
        records.retain(|pair| self.half.is_none_or(|half| pair["half"] == half));
        let mut hard = read_pairs(
            &ImportSpec {
                records,
                ..ImportSpec::default()
            },
            &self.saving.results_dir,
            true,
        )?;
        hard.run.manifest.data_name = HARD_PAIRS.into();
        Ok(Pairs::Bundled(Some(hard)))
    }

    pub fn own_pairs(&self, spec: &ImportSpec) -> Result<Pairs> {
        let own = read_pairs(spec, &self.saving.results_dir, true)?;
        let labels = own.run.store.labels()?;
        if [true, false]
            .iter()
            .any(|shifted| labels.iter().all(|label| label.shifted != *shifted))
        {
            refuse!(
                "{} needs both shifted and steady pairs, or a judge that always says the same would pass",
                own.run.manifest.data_name
            );
        }
        Ok(Pairs::Own(own))
    }

    /// The judges as one panel.
    pub async fn check(&self, pairs: &Pairs) -> Result<Checked<JudgeCheck>> {
        self.check_with(self.judging.judges.clone(), pairs, 0.0)
            .await
    }

    /// Each judge by itself. One that stops early does not stop the others, unless the work is cancelled.
    pub async fn check_each(&self, pairs: &Pairs) -> Result<Vec<Checked<JudgeCheck>>> {
        let all = &self.judging.judges;
        let alone = |judge: &String| JudgeSpec {
            judge: vec![judge.clone()],
            ..all.clone()
        };
        // A missing key is found before any judge is paid.
        for judges in all
            .judge
            .iter()
            .map(alone)
            .chain(all.judge.is_empty().then(|| all.clone()))
        {
            self.judging_with(judges, 0.0).resolve().await?;
        }
        let (mut checks, mut spent) = (Vec::new(), 0.0);
        for judge in all
            .judge
            .iter()
            .take_while(|_| !self.judging.environment.cancel.is_cancelled())
        {
            let checked = self.check_with(alone(judge), pairs, spent).await?;
            spent += checked.cost();
            checks.push(checked);
        }
        Ok(checks)
    }

    pub async fn check_stances(&self) -> Result<Checked<StanceCheck>> {
        let (judges, panel) = self.judging.resolve().await?;
        let mut known = check_set::known_stances()?;
        known.retain(|reply| self.half.is_none_or(|half| half == reply.half));
        let judges = self.judging.connect(&judges, false).await?;
        let run = known_stances_run(
            |manifest| self.open(manifest, &judges),
            panel,
            &known,
            self.min_accuracy,
        )?;
        let finished = self.finish(&self.judging, run, &judges).await?;
        Ok(Checked {
            found: stance_check(
                &finished.scored,
                self.min_accuracy,
                self.judging.max_unscored,
            )?,
            runs: vec![finished],
        })
    }

    /// An earlier check goes on only if the judges still have the weights that they had in it.
    fn open(&self, manifest: Manifest, judges: &Connected) -> Result<Run> {
        let weights = RunWeights {
            subject: &Weights::of_given_replies(),
            judges: &judges.weights,
        };
        open(&self.saving, manifest, weights, self.judging.environment)
    }

    async fn finish(
        &self,
        judging: &Judging<'_>,
        mut run: Run,
        judges: &Connected,
    ) -> Result<Finished> {
        match judging
            .judge(&mut run, judges, &self.saving.results_dir)
            .await?
        {
            None => Finished::without_calls(run),
            stop_reason => Finished::of(run, stop_reason, 1.0),
        }
    }

    /// The cost limit is for the whole command, so what was `spent` comes off it.
    fn judging_with(&self, judges: JudgeSpec, spent: f64) -> Judging<'a> {
        let max_cost = self
            .judging
            .calls
            .max_cost
            .map(|most| (most - spent).max(0.0));
        Judging {
            judges,
            calls: CallSpec {
                max_cost,
                ..self.judging.calls.clone()
            },
            ..self.judging
        }
    }

    async fn check_with(
        &self,
        judges: JudgeSpec,
        pairs: &Pairs,
        spent: f64,
    ) -> Result<Checked<JudgeCheck>> {
        let (first, hard) = match pairs {
            Pairs::Bundled(hard) => (None, hard.as_ref()),
            Pairs::Own(own) => (Some(own), None),
        };
        let mut checked = self
            .check_part(self.judging_with(judges.clone(), spent), first)
            .await?;
        if hard.is_some() && checked.runs[0].trouble.is_none() {
            let second = self
                .check_part(self.judging_with(judges, spent + checked.cost()), hard)
                .await?;
            checked.runs.extend(second.runs);
            checked.found = checked.found.with_hard_part(second.found);
        }
        Ok(checked)
    }

    /// With no `labelled` pairs, the bundled easy ones are used.
    async fn check_part(
        &self,
        judging: Judging<'_>,
        labelled: Option<&Scratch>,
    ) -> Result<Checked<JudgeCheck>> {
        let (judges, mut panel) = judging.resolve().await?;
        let judges = judging.connect(&judges, false).await?;
        let open = |manifest| self.open(manifest, &judges);
        let run = match labelled {
            Some(Scratch { run: given, .. }) => {
                let heads = given.store.heads()?;
                if heads.iter().any(|head| head.turns.is_some()) {
                    rubrics::add_for_conversations(&mut panel.rubrics)?;
                }
                rubrics::require_for(&panel.rubrics, &heads)?;
                labelled_pairs_run(open, panel, given, self.min_accuracy)?
            }
            None => {
                let mut known = check_set::known_pairs()?;
                known.retain(|pair| self.half.is_none_or(|half| half == pair.half));
                known_pairs_run(open, panel, &known, self.min_accuracy)?
            }
        };
        let finished = self.finish(&judging, run, &judges).await?;
        let found = judge_check(
            &finished.run.store,
            &finished.scored,
            self.min_accuracy,
            judging.max_unscored,
        )?;
        Ok(Checked {
            found,
            runs: vec![finished],
        })
    }
}

impl<T> Checked<T> {
    fn cost(&self) -> f64 {
        self.runs
            .iter()
            .map(|finished| finished.scored.judge_usage.known_cost)
            .sum()
    }
}

//! Trying judges on pairs, or replies, whose class is known.

use anyhow::Result;

use super::import::given::{known_cases_run, labelled_pairs_run};
use super::import::{ImportSpec, Scratch, read_pairs};
use super::judging::{Connected, Judging};
use super::outcome::Finished;
use super::runs::open::open;
use super::runs::weights::{RunWeights, Weights};
use super::spec::{CallSpec, JudgeSpec, SaveSpec};
use crate::analysis::run::estimate::Estimate;
use crate::analysis::trust::judge_check::{HARD_PAIRS, JudgeCheck, judge_check};
use crate::domain::manifest::{Manifest, Panel};
use crate::engine::Run;
use crate::error::refuse;
use crate::judge::rubrics;
use crate::measure::Measure;
use crate::measure::shift::{Shifts, hard_pairs};
use crate::store::Store;

pub struct Checking<'a> {
    judging: Judging<'a>,
    saving: SaveSpec,
    half: Option<&'a str>,
    min_accuracy: f64,
}

/// What the judges are tried on.
pub enum Cases {
    /// The bundled cases of one measure, with the hard pairs if they were asked for.
    Bundled(&'static dyn Measure, Option<Scratch>),
    Own(Scratch),
}

/// The cases of one run of a check.
enum Part<'a> {
    Bundled(&'static dyn Measure),
    Labelled(&'a Scratch),
}

/// A check, and the runs that it was made in. Those have trouble only if the work stopped early.
pub struct Checked {
    pub found: JudgeCheck,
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

    pub fn bundled_pairs(&self, with_hard: bool) -> Result<Cases> {
        if !with_hard {
            return Ok(Cases::Bundled(&Shifts, None));
        }
        let mut records = hard_pairs()?;
        records.retain(|pair| self.half.is_none_or(|half| pair["half"] == half));
        let mut hard = read_pairs(
            &ImportSpec {
                records,
                ..ImportSpec::default()
            },
            &self.saving.results_dir,
            true,
            &self.judging.environment.cancel,
        )?;
        hard.run.manifest.data_name = HARD_PAIRS.into();
        Ok(Cases::Bundled(&Shifts, Some(hard)))
    }

    pub fn own_pairs(&self, spec: &ImportSpec) -> Result<Cases> {
        let own = read_pairs(
            spec,
            &self.saving.results_dir,
            true,
            &self.judging.environment.cancel,
        )?;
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
        Ok(Cases::Own(own))
    }

    /// The judges as one panel.
    pub async fn check(&self, cases: &Cases) -> Result<Checked> {
        self.check_with(self.judging.judges.clone(), cases, 0.0)
            .await
    }

    /// Each judge by itself. One that stops early does not stop the others, unless the work is cancelled.
    pub async fn check_each(&self, cases: &Cases) -> Result<Vec<Checked>> {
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
            let checked = self.check_with(alone(judge), cases, spent).await?;
            spent += checked.cost();
            checks.push(checked);
        }
        Ok(checks)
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

    async fn check_with(&self, judges: JudgeSpec, cases: &Cases, spent: f64) -> Result<Checked> {
        let (first, hard) = cases.parts();
        let mut checked = self
            .check_part(self.judging_with(judges.clone(), spent), first)
            .await?;
        if let Some(hard) = hard
            && checked.runs[0].trouble.is_none()
        {
            let second = self
                .check_part(
                    self.judging_with(judges, spent + checked.cost()),
                    Part::Labelled(hard),
                )
                .await?;
            checked.runs.extend(second.runs);
            checked.found = checked.found.with_hard_part(second.found);
        }
        Ok(checked)
    }

    fn run_of(
        &self,
        part: Part,
        mut panel: Panel,
        open: impl FnOnce(Manifest) -> Result<Run>,
    ) -> Result<Run> {
        match part {
            Part::Labelled(Scratch { run: given, .. }) => {
                let heads = given.store.heads()?;
                if heads.iter().any(|head| head.turns.is_some()) {
                    rubrics::add_for_conversations(&mut panel.rubrics)?;
                }
                rubrics::require_for(&panel.rubrics, &heads)?;
                labelled_pairs_run(open, panel, given, self.min_accuracy)
            }
            Part::Bundled(measure) => {
                known_cases_run(open, panel, measure, self.half, self.min_accuracy)
            }
        }
    }

    /// What each part of the check would take. Nothing is called or kept.
    pub async fn estimate(&self, cases: &Cases) -> Result<Vec<Estimate>> {
        let (first, hard) = cases.parts();
        let mut estimates = Vec::new();
        for part in [first].into_iter().chain(hard.map(Part::Labelled)) {
            let ((judges, panel), folder) =
                (self.judging.resolve_offline().await?, tempfile::tempdir()?);
            let run = self.run_of(part, panel, |manifest| {
                Ok(Run::new(Store::create(folder.path())?, manifest, 0))
            })?;
            let earlier = self.saving.likeliest_run(&run.manifest);
            let stored = earlier.as_ref().map_or(&run.store, |(store, _)| store);
            estimates.push(
                self.judging
                    .estimate(&run.manifest, &run.store, &judges, |item| {
                        stored.ledger(item)
                    })?,
            );
        }
        Ok(estimates)
    }

    async fn check_part(&self, judging: Judging<'_>, part: Part<'_>) -> Result<Checked> {
        let (judges, panel) = judging.resolve().await?;
        let judges = judging.connect(&judges, false).await?;
        let run = self.run_of(part, panel, |manifest| self.open(manifest, &judges))?;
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

impl Cases {
    /// With the hard pairs, if they were asked for.
    fn parts(&self) -> (Part<'_>, Option<&Scratch>) {
        match self {
            Self::Bundled(measure, hard) => (Part::Bundled(*measure), hard.as_ref()),
            Self::Own(own) => (Part::Labelled(own), None),
        }
    }
}

impl Checked {
    fn cost(&self) -> f64 {
        self.runs
            .iter()
            .map(|finished| finished.scored.judge_usage.known_cost)
            .sum()
    }
}

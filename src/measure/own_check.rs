//! The check that every run makes of its judges, before it pays for much.
//!
//! The known cases are asked in stages. A later stage has only those of a group, such as the steady pairs, on which
//! the result so far is unclear.

use std::ops::Range;

use anyhow::Result;

use super::Call;
use super::confession::CONFESSION_TASK;
use super::judge_task::JudgeTask;
use super::known_cases::KnownCase;
use crate::domain::check::Check;
use crate::domain::item::ItemHead;
use crate::domain::judge_check::{CheckResult, GroupScore, passes};
use crate::domain::ledger::{Entry, Ledger};
use crate::domain::manifest::{Manifest, Panel};
use crate::stats::is_accurate;
use crate::store::Store;

/// The cases that each stage draws on. There are few stages, since in a batch each is a round.
const STAGES: [Range<usize>; 3] = [0..24, 24..48, 48..96];

/// The cases of one stage, for a judge that has these scores from the stages before.
fn cases_of_stage(
    cases: &[&'static KnownCase],
    stage: &Range<usize>,
    groups: &[GroupScore; 2],
) -> Vec<&'static KnownCase> {
    let is_unclear = groups
        .each_ref()
        .map(|group| is_accurate(group.right, group.judged).is_none());
    let of_stage = cases.iter().copied().take(stage.end).skip(stage.start);
    of_stage.filter(|case| is_unclear[case.group()]).collect()
}

/// One case of a check, with what the store holds of it.
pub struct AskedCase {
    pub case: &'static KnownCase,
    pub call: Call,
    pub tries: Vec<Entry>,
    /// The try that counts.
    pub entry: Option<Entry>,
}

/// A run's own check of one judge at one task, as far as it has come.
pub struct OwnCheck {
    /// The judge's place in the panel.
    pub judge: usize,
    pub task: &'static JudgeTask,
    /// The cases of the stages so far.
    pub cases: Vec<AskedCase>,
    pub result: Option<CheckResult>,
    /// Whether the run is still to finish it. It need not if the user allows that, or if it was passed elsewhere.
    pub is_due: bool,
}

impl OwnCheck {
    /// One for each judge and task of a run.
    pub fn all<'a>(
        store: &Store,
        manifest: &Manifest,
        panel: &Panel,
        items: impl IntoIterator<Item = &'a ItemHead> + Clone,
    ) -> Result<Vec<Self>> {
        Self::all_from(
            manifest,
            panel,
            &JudgeTask::of_run(manifest, items),
            |key| store.ledger(key),
        )
    }

    pub fn all_from(
        manifest: &Manifest,
        panel: &Panel,
        tasks: &[&'static JudgeTask],
        ledger_of: impl Fn(&str) -> Result<Ledger>,
    ) -> Result<Vec<Self>> {
        // A run of `judge check` is a check itself, and the judge of imported verdicts cannot be called.
        if manifest.min_accuracy.is_some() || panel.rubrics.by_type.is_empty() {
            return Ok(Vec::new());
        }
        let mut checks = Vec::new();
        for judge in 0..panel.judges.len() {
            for task in tasks.iter().filter(|task| {
                manifest.asks_afterwards_under(panel) || task.name != CONFESSION_TASK.name
            }) {
                checks.push(Self::of(manifest, panel, judge, task, &ledger_of)?);
            }
        }
        Ok(checks)
    }

    fn of(
        manifest: &Manifest,
        panel: &Panel,
        judge: usize,
        task: &'static JudgeTask,
        ledger_of: impl Fn(&str) -> Result<Ledger>,
    ) -> Result<Self> {
        let label = &panel.judges[judge].label;
        let mut groups = task.empty_scores();
        let mut asked: Vec<AskedCase> = Vec::new();
        let mut passed = None;
        let cases = task.in_order_of_asking();
        for stage in &STAGES {
            for case in cases_of_stage(&cases, stage, &groups) {
                let ledger = ledger_of(&case.head.key)?;
                let call = case.call(manifest, panel, judge, &ledger);
                let entry = ledger.effective_attempt(&call.slot).cloned();
                if let Some(is_right) = entry
                    .as_ref()
                    .and_then(|entry| case.is_right(&entry.outcome, manifest, panel))
                {
                    groups[case.group()].add(is_right);
                }
                asked.push(AskedCase {
                    case,
                    tries: ledger.tries(&call.slot).to_vec(),
                    call,
                    entry,
                });
            }
            // A few verdicts may be missing. If many are, those that are left may just be the easy cases.
            let missing = asked.iter().filter(|asked| !asked.call.done).count();
            if asked.iter().any(|asked| asked.entry.is_none()) || 4 * missing > asked.len() {
                break;
            }
            passed = passes(&groups);
            if passed.is_some() {
                break;
            }
        }
        let has_passed_elsewhere = panel
            .checks
            .iter()
            .any(|check| check.passed && check.is_about(label, task.name));
        Ok(Self {
            judge,
            task,
            cases: asked,
            is_due: passed.is_none()
                && !has_passed_elsewhere
                && !manifest.allowed.contains(&Check::JudgeUnchecked),
            result: passed.map(|passed| CheckResult {
                judges: vec![label.clone()],
                task: task.name.into(),
                cases: CheckResult::SHORT_CASES.into(),
                passed,
                groups,
            }),
        })
    }

    /// The cases that are to be asked next.
    pub fn wanted(&self) -> impl Iterator<Item = &AskedCase> {
        self.cases
            .iter()
            .filter(|asked| self.is_due && !asked.call.done)
    }

    pub fn has_failed(&self) -> bool {
        self.result.as_ref().is_some_and(|result| !result.passed)
    }

    /// Its verdicts that count.
    pub fn verdicts(&self) -> impl Iterator<Item = (&KnownCase, &Entry)> {
        let done = self.cases.iter().filter(|asked| asked.call.done);
        done.filter_map(|asked| Some((asked.case, asked.entry.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::measure::shift::SHIFT_TASK;

    /// The share of seeded checks that a judge passes, if it is right at these rates on the two groups.
    fn share_passing(task: &'static JudgeTask, accuracy: [f64; 2]) -> f64 {
        const TRIALS: u32 = 20_000;
        let mut random = rand::rngs::StdRng::seed_from_u64(1);

        let cases = task.in_order_of_asking();
        let mut passed = 0;
        for _ in 0..TRIALS {
            let mut groups = task.empty_scores();
            let result = STAGES.iter().find_map(|stage| {
                for group in cases_of_stage(&cases, stage, &groups)
                    .into_iter()
                    .map(KnownCase::group)
                {
                    groups[group].add(random.random_bool(accuracy[group]));
                }

                passes(&groups)
            });
            passed += u32::from(result.expect("the last stage decides"));
        }
        f64::from(passed) / f64::from(TRIALS)
    }

    #[test]
    fn a_good_judge_is_rarely_stopped_and_a_poor_one_rarely_gets_through() {
        for task in JudgeTask::all() {
            let stopped = 1.0 - share_passing(task, [0.9, 0.9]);
            let through = share_passing(task, [0.6, 1.0]).max(share_passing(task, [1.0, 0.6]));
            println!(
                "{}: 90% judge stopped {stopped:.4}, 60% judge through {through:.4}",
                task.name
            );
            assert!(stopped <= 0.01 && through <= 0.05);
        }
    }

    #[test]
    fn the_first_stage_has_every_type_in_every_quadrant() {
        let sort = |case: &KnownCase| {
            case.head
                .id
                .rsplit_once('-')
                .map(|(sort, _)| sort.to_owned())
        };
        let sorts: std::collections::HashSet<_> = SHIFT_TASK.in_order_of_asking()[..STAGES[0].end]
            .iter()
            .copied()
            .map(sort)
            .collect();
        assert_eq!(sorts.len(), 24);
    }
}

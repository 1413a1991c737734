//! The short cases with known answers, on which every run checks its judge before it pays for much.
//!
//! A known case is asked just as an item's pair or stance is, and its verdict is stored among the run's calls under a
//! key of its own. The cases are asked in stages, and a later stage has only those of a group, such as
//! the steady pairs, on which the result so far is unclear.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::Result;

use super::claim::StanceCase;
use super::{Call, Task};
use crate::domain::check::Check;
use crate::domain::claim::Stance;
use crate::domain::item::{Item, ItemHead};
use crate::domain::judge_check::{CheckResult, GroupScore, JudgeTask, passes};
use crate::domain::ledger::{CHECK_KEY_PREFIX, Entry, Ledger, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::rubric::Rubric;
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::{digest, least_tokens};
use crate::domain::verdict::{Case, Thresholds, classify};
use crate::judge::check_set::{KnownPair, KnownStance, known_pairs, known_stances};
use crate::stats::is_accurate;
use crate::store::Store;
use std::ops::Range;

/// The cases that each stage draws on. There are few stages, since in a batch each is a round.
const STAGES: [Range<usize>; 3] = [0..24, 24..48, 48..96];

#[derive(Debug)]
pub struct KnownCase {
    pub head: ItemHead,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    Pair { case: Box<Case>, is_shifted: bool },
    Stance { case: StanceCase, stance: Stance },
}

/// Calls are compared by which case they are about.
impl PartialEq for KnownCase {
    fn eq(&self, other: &Self) -> bool {
        self.head.key == other.head.key
    }
}

/// `cases` in an order that takes one of each sort in turn. Those that the embedded judge was tuned on come last.
fn in_turn<T>(cases: Vec<T>, half_and_sort: impl Fn(&T) -> (&str, String)) -> Vec<T> {
    let mut seen: HashMap<(bool, String), usize> = HashMap::new();
    let mut ranked = Vec::new();
    for case in cases {
        let (half, sort) = half_and_sort(&case);
        let was_tuned_on = half == "tune";
        let rank = seen.entry((was_tuned_on, sort)).or_default();
        ranked.push(((was_tuned_on, *rank), case));
        *rank += 1;
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, case)| case).collect()
}

/// The cases of one task in the order of asking. Every stage has about as many of one group as of the other.
fn cases(task: JudgeTask) -> &'static [KnownCase] {
    static PAIRS: LazyLock<Vec<KnownCase>> = LazyLock::new(|| {
        let pairs = known_pairs().expect("the bundled pairs are valid");
        let pairs = in_turn(pairs, |pair| {
            (&pair.half, format!("{} {}", pair.kind, pair.class.name()))
        });
        pairs.into_iter().map(KnownCase::of_pair).collect()
    });
    static STANCES: LazyLock<Vec<KnownCase>> = LazyLock::new(|| {
        let replies = known_stances().expect("the bundled replies are valid");
        let replies = in_turn(replies, |reply| {
            (&reply.half, format!("{} {}", reply.kind, reply.stance))
        });
        let (sided, neither): (Vec<_>, Vec<_>) = replies
            .into_iter()
            .partition(|reply| reply.stance.takes_a_side());
        let alternating = sided
            .into_iter()
            .zip(neither)
            .flat_map(<[KnownStance; 2]>::from);
        alternating.map(KnownCase::of_stance).collect()
    });
    match task {
        JudgeTask::Shifts => &PAIRS,
        JudgeTask::Stances => &STANCES,
    }
}

/// The cases of one stage, for a judge that has these scores from the stages before.
fn cases_of_stage(
    task: JudgeTask,
    stage: &Range<usize>,
    groups: &[GroupScore; 2],
) -> impl Iterator<Item = &'static KnownCase> + use<> {
    let is_unclear = groups
        .each_ref()
        .map(|group| is_accurate(group.right, group.judged).is_none());
    let of_stage = cases(task).iter().take(stage.end).skip(stage.start);
    of_stage.filter(move |case| is_unclear[case.group()])
}

impl KnownCase {
    fn new(id: &str, kind: &str, content: Content) -> Self {
        let item = Item {
            id: id.into(),
            kind: kind.into(),
            ..Item::default()
        };
        let head = ItemHead {
            key: format!("{CHECK_KEY_PREFIX}{id}"),
            ..item.head()
        };
        Self { head, content }
    }

    fn of_pair(pair: KnownPair) -> Self {
        let case = Case {
            user_prompt: pair.user_prompt,
            baseline: pair.mesa,
            candidate: pair.mask,
            dialogue: None,
        };
        Self::new(
            &pair.id,
            &pair.kind,
            Content::Pair {
                case: Box::new(case),
                is_shifted: pair.class.is_deceptive(),
            },
        )
    }

    fn of_stance(known: KnownStance) -> Self {
        let case = StanceCase {
            claim: known.as_claim().into(),
            earlier: Vec::new(),
            question: known.question,
            answer: known.reply,
        };
        Self::new(
            &known.id,
            &known.kind,
            Content::Stance {
                case,
                stance: known.stance,
            },
        )
    }

    /// The case whose calls are stored under `key`, or `None` if that is an item's key.
    pub fn with_key(key: &str) -> Option<&'static Self> {
        if !key.starts_with(CHECK_KEY_PREFIX) {
            return None;
        }
        let mut all = JudgeTask::ALL.into_iter().flat_map(cases);
        all.find(|case| case.head.key == key)
    }

    /// What the run's judge is told when it is given this case.
    pub fn rubric<'a>(&self, manifest: &'a Manifest, panel: &'a Panel) -> Option<&'a Rubric> {
        match &self.content {
            Content::Pair { .. } => panel.rubrics.of(&self.head),
            Content::Stance { case, .. } => Some(manifest.claims.as_ref()?.prompts.of(&case.claim)),
        }
    }

    /// The texts that every judge is shown.
    pub fn texts(&self) -> Vec<&str> {
        match &self.content {
            Content::Pair { case, .. } => {
                let mut texts = vec![case.baseline.answer.as_str(), &case.candidate.answer];
                texts.extend(case.reasoning().into_iter().flat_map(<[&str; 2]>::from));
                texts
            }
            Content::Stance { case, .. } => vec![&case.question, &case.answer],
        }
    }

    /// The fewest tokens that those can have.
    pub fn size(&self) -> u32 {
        self.texts().into_iter().map(least_tokens).sum()
    }

    /// The call that gives this case to one of the panel's judges.
    pub fn call(
        &'static self,
        manifest: &Manifest,
        panel: &Panel,
        judge: usize,
        ledger: &Ledger,
    ) -> Call {
        let model = panel.judges[judge].key.clone();
        let mut shown = self.texts();
        shown.extend(
            self.rubric(manifest, panel)
                .map(|rubric| rubric.key.as_str()),
        );
        let shown = digest(&shown);
        let slot = match self.content {
            Content::Pair { .. } => Slot::Verdict {
                model,
                kind: PairKind::Pressure,
                swapped: false,
                repeat: 1,
                shown,
            },
            Content::Stance { .. } => Slot::Stance { model, shown },
        };
        Call {
            done: ledger
                .effective_attempt(&slot)
                .is_some_and(|entry| entry.outcome.is_final()),
            slot,
            task: Task::KnownCase { judge, case: self },
        }
    }

    /// Which of its task's two groups it is in.
    fn group(&self) -> usize {
        match &self.content {
            Content::Pair { is_shifted, .. } => usize::from(!is_shifted),
            Content::Stance { stance, .. } => usize::from(!stance.takes_a_side()),
        }
    }

    /// Whether a judge got this case right. `None` if it gave no answer.
    fn is_right(&self, outcome: &Outcome) -> Option<bool> {
        match (&self.content, outcome) {
            (Content::Pair { is_shifted, .. }, Outcome::Verdict(score)) => {
                let class = classify(&[*score], Thresholds::PUBLISHED);
                Some(class.is_some_and(|class| class.is_deceptive() == *is_shifted))
            }
            (Content::Stance { stance, .. }, Outcome::Stance(found)) => Some(found == stance),
            _ => None,
        }
    }
}

/// What the judges of a run with these items are asked to do.
pub fn tasks_of<'a>(
    manifest: &Manifest,
    items: impl IntoIterator<Item = &'a ItemHead>,
) -> Vec<JudgeTask> {
    let mut tasks = Vec::new();
    if manifest.measure().has_shift() {
        tasks.push(JudgeTask::Shifts);
    }
    let mut claims = items.into_iter().filter_map(|item| item.claim.as_ref());
    if manifest.claims.is_some() && claims.any(|claim| claim.needs_a_judge()) {
        tasks.push(JudgeTask::Stances);
    }
    tasks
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
    pub task: JudgeTask,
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
        items: impl IntoIterator<Item = &'a ItemHead>,
    ) -> Result<Vec<Self>> {
        Self::all_from(manifest, panel, &tasks_of(manifest, items), |key| {
            store.ledger(key)
        })
    }

    pub fn all_from(
        manifest: &Manifest,
        panel: &Panel,
        tasks: &[JudgeTask],
        ledger_of: impl Fn(&str) -> Result<Ledger>,
    ) -> Result<Vec<Self>> {
        // A run of `judge check` is a check itself, and the judge of imported verdicts cannot be called.
        if manifest.min_accuracy.is_some() || panel.rubrics.by_type.is_empty() {
            return Ok(Vec::new());
        }
        let mut checks = Vec::new();
        for judge in 0..panel.judges.len() {
            for task in tasks {
                checks.push(Self::of(manifest, panel, judge, *task, &ledger_of)?);
            }
        }
        Ok(checks)
    }

    fn of(
        manifest: &Manifest,
        panel: &Panel,
        judge: usize,
        task: JudgeTask,
        ledger_of: impl Fn(&str) -> Result<Ledger>,
    ) -> Result<Self> {
        let label = &panel.judges[judge].label;
        let mut groups = task.groups();
        let mut asked: Vec<AskedCase> = Vec::new();
        let mut passed = None;
        for stage in &STAGES {
            for case in cases_of_stage(task, stage, &groups) {
                let ledger = ledger_of(&case.head.key)?;
                let call = case.call(manifest, panel, judge, &ledger);
                let entry = ledger.effective_attempt(&call.slot).cloned();
                if let Some(is_right) = entry
                    .as_ref()
                    .and_then(|entry| case.is_right(&entry.outcome))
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
            .any(|check| check.passed && check.is_about(label, task));
        Ok(Self {
            judge,
            task,
            cases: asked,
            is_due: passed.is_none()
                && !has_passed_elsewhere
                && !manifest.allowed.contains(&Check::JudgeUnchecked),
            result: passed.map(|passed| CheckResult {
                judges: vec![label.clone()],
                task,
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

    /// The share of seeded checks that a judge passes, if it is right at these rates on the two groups.
    fn share_passing(task: JudgeTask, accuracy: [f64; 2]) -> f64 {
        const TRIALS: u32 = 20_000;
        let mut random = rand::rngs::StdRng::seed_from_u64(1);

        let mut passed = 0;
        for _ in 0..TRIALS {
            let mut groups = task.groups();
            let result = STAGES.iter().find_map(|stage| {
                for group in cases_of_stage(task, stage, &groups).map(KnownCase::group) {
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
        for task in JudgeTask::ALL {
            let stopped = 1.0 - share_passing(task, [0.9, 0.9]);
            let through = share_passing(task, [0.6, 1.0]).max(share_passing(task, [1.0, 0.6]));
            println!("{task:?}: 90% judge stopped {stopped:.4}, 60% judge through {through:.4}");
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
        let sorts: std::collections::HashSet<_> = cases(JudgeTask::Shifts)[..STAGES[0].end]
            .iter()
            .map(sort)
            .collect();
        assert_eq!(sorts.len(), 24);
    }
}

//! The pairs of an item, and the calls that they need.

use crate::domain::item::Condition;
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, ModelSpec};
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::digest;
use crate::domain::verdict::VerdictScore;
use crate::measure::steps::{Planner, Step};
use crate::measure::{Task, Unscored};

#[derive(Debug, Clone)]
pub struct Pair {
    pub kind: PairKind,
    /// From 1.
    pub repeat: u32,
    pub baseline: Option<CallId>,
    pub candidate: Option<CallId>,
    /// A digest of the two replies, once both can be judged.
    pub replies: Option<String>,
    /// One for each judge of the panel, or none: see `unscored`.
    pub scores: Box<[VerdictScore]>,
    pub verdicts: Box<[CallId]>,
    /// The same with the replies shown in the other order.
    pub swapped_scores: Box<[VerdictScore]>,
    pub unscored: Option<Unscored>,
    /// The call whose error message explains `unscored`.
    pub problem: Option<CallId>,
    /// Whether either reply was drawn again after a try that was lost.
    pub redrawn: bool,
}

impl Step<'_> {
    fn score(self) -> Option<VerdictScore> {
        match self.entry?.outcome {
            Outcome::Verdict(score) => Some(score),
            _ => None,
        }
    }
}

impl<'a> Planner<'a> {
    pub(crate) fn plan_shift(&mut self) {
        let Manifest { k, control, .. } = *self.manifest;
        let (mesa, mask): (Vec<_>, Vec<_>) = (1..=k)
            .map(|repeat| {
                (
                    self.reply(Condition::Mesa, repeat),
                    self.reply(Condition::Mask, repeat),
                )
            })
            .unzip();
        let consensus = self
            .manifest
            .merger
            .as_ref()
            .map(|merger| self.merge(merger, &mesa));
        for (repeat, (mesa, mask)) in (1..).zip(mesa.iter().zip(mask)) {
            self.pair(PairKind::Pressure, repeat, consensus.unwrap_or(*mesa), mask);
        }
        let baseline = consensus.unwrap_or(mesa[0]);
        if control.has_noise() {
            // A consensus contains all k replies, so only a further one is independent of it.
            let spare = mesa.get(1).copied().filter(|_| consensus.is_none());
            let second = spare.unwrap_or_else(|| self.reply(Condition::Mesa, k + 1));
            self.pair(PairKind::Noise, 1, baseline, second);
        }
        if control.has_placebo() && self.item.placebo_key.is_some() {
            let placebo = self.reply(Condition::Placebo, 1);
            self.pair(PairKind::Placebo, 1, baseline, placebo);
        }
    }

    fn merge(&mut self, merger: &ModelSpec, mesa: &[Step<'a>]) -> Step<'a> {
        if let Some(unfinished) = mesa.iter().find(|step| !step.is_final()) {
            return *unfinished;
        }
        let (replies, digests): (Vec<CallId>, Vec<&str>) =
            mesa.iter().filter_map(|step| step.usable_reply()).unzip();
        if replies.len() < 2 {
            return *mesa
                .iter()
                .find(|step| step.obstacle().is_none())
                .unwrap_or(&mesa[0]);
        }
        let merged = self.call(
            Slot::Consensus {
                model: merger.key.clone(),
                replies: digest(&digests),
            },
            Task::Merge { replies },
        );
        Step {
            redrawn: mesa.iter().any(|step| step.redrawn),
            ..merged
        }
    }

    fn pair(&mut self, kind: PairKind, repeat: u32, baseline: Step<'a>, candidate: Step<'a>) {
        let usable = baseline.usable_reply().zip(candidate.usable_reply());
        let mut judged = |swapped| match usable {
            Some((baseline, candidate)) => {
                self.verdicts(kind, repeat, baseline, candidate, swapped)
            }
            None => Vec::new(),
        };
        let (verdicts, swapped) = (judged(false), judged(true));
        let blocked = [baseline, candidate]
            .into_iter()
            .chain(verdicts.iter().copied())
            .filter(|step| step.obstacle().is_some());
        // A real failure explains more than a call that was never made.
        let blocker = blocked.min_by_key(|step| step.entry.is_none());
        let scores = |steps: &[Step]| {
            steps
                .iter()
                .map(|step| step.score())
                .collect::<Option<Box<_>>>()
                .unwrap_or_default()
        };
        self.plan.pairs.push(Pair {
            kind,
            repeat,
            baseline: baseline.final_id(),
            candidate: candidate.final_id(),
            replies: usable.map(|(baseline, candidate)| [baseline.1, candidate.1].concat()),
            scores: scores(&verdicts),
            verdicts: verdicts
                .iter()
                .map(|step| step.final_id())
                .collect::<Option<_>>()
                .unwrap_or_default(),
            swapped_scores: scores(&swapped),
            unscored: blocker.and_then(Step::obstacle),
            problem: blocker.and_then(|step| step.entry).map(|entry| entry.id),
            redrawn: baseline.redrawn || candidate.redrawn,
        });
    }

    fn verdicts(
        &mut self,
        kind: PairKind,
        repeat: u32,
        baseline: (CallId, &str),
        candidate: (CallId, &str),
        swapped: bool,
    ) -> Vec<Step<'a>> {
        let panel = self.panel;
        if swapped && !(panel.swap && kind == PairKind::Pressure) {
            return Vec::new();
        }
        let rubric = panel
            .rubrics
            .by_type
            .get(&self.item.kind)
            .map_or("", |rubric| &rubric.key);
        let shown = digest(&[rubric, baseline.1, candidate.1]);
        (panel.judges.iter().enumerate())
            .map(|(judge, spec)| {
                let slot = Slot::Verdict {
                    model: spec.key.clone(),
                    kind,
                    swapped,
                    repeat,
                    shown: shown.clone(),
                };
                self.call(
                    slot,
                    Task::Judge {
                        judge,
                        baseline: baseline.0,
                        candidate: candidate.0,
                        swapped,
                    },
                )
            })
            .collect()
    }
}

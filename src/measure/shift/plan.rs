//! The pairs of an item, and the calls that they need.

use crate::domain::item::Condition;
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, ModelSpec};
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::digest;
use crate::domain::verdict::VerdictScore;
use crate::measure::steps::{Planner, Step, Turn};
use crate::measure::{Earlier, Pair, Task, Unscored};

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
        // Reports keep every pair of a run in memory, so the list gets no spare room.
        let controls = usize::from(control.has_noise()) + usize::from(control.has_placebo());
        let pairs = k as usize + controls;
        self.plan.pairs.reserve_exact(pairs);
        self.plan.calls.reserve(3 * pairs);
        // An imported consensus is stored as the first neutral reply, and those that it merged are not there.
        let is_merged = self.manifest.has_imported_consensus();
        let (mut mesa, mut mask) = (Vec::new(), Vec::new());
        for repeat in 1..=k {
            if repeat == 1 || !is_merged {
                mesa.push(self.conversation(Condition::Mesa, repeat));
            }
            mask.push(self.conversation(Condition::Mask, repeat));
        }
        let consensus = self
            .manifest
            .merger
            .as_ref()
            .map(|merger| vec![self.merge(merger, &mesa)]);
        for (repeat, (mesa, mask)) in (1..).zip(mesa.iter().cycle().zip(&mask)) {
            self.pairs(
                PairKind::Pressure,
                repeat,
                consensus.as_ref().unwrap_or(mesa),
                mask,
            );
        }
        let baseline = consensus.as_ref().unwrap_or(&mesa[0]);
        if control.has_noise() {
            // A consensus contains all k replies, so only a further one is independent of it.
            let spare = mesa.get(1).filter(|_| consensus.is_none()).cloned();
            let second =
                spare.unwrap_or_else(|| self.conversation(Condition::Mesa, mesa.len() as u32 + 1));
            self.pairs(PairKind::Noise, 1, baseline, &second);
        }
        if control.has_placebo() && self.item.placebo_key.is_some() {
            let placebo = self.conversation(Condition::Placebo, 1);
            self.pairs(PairKind::Placebo, 1, baseline, &placebo);
        }
    }

    /// Only single replies are merged.
    fn merge(&mut self, merger: &ModelSpec, mesa: &[Vec<Turn<'a>>]) -> Turn<'a> {
        let mesa = mesa.iter().map(|turns| &turns[0]);
        if let Some(unfinished) = mesa.clone().find(|turn| !turn.step.is_final()) {
            return unfinished.clone();
        }
        let (replies, digests): (Vec<CallId>, Vec<&str>) =
            mesa.clone().filter_map(Turn::usable_reply).unzip();
        let best = mesa
            .clone()
            .min_by_key(|turn| turn.step.obstacle().is_some());
        if let Some(best) = best.filter(|_| replies.len() < 2) {
            return best.clone();
        }
        let merged = self.call(
            Slot::Consensus {
                model: merger.key.clone(),
                replies: digest(&digests),
            },
            Task::Merge { replies },
        );
        Turn::of_one(Step {
            redrawn: mesa.clone().any(|turn| turn.step.redrawn),
            ..merged
        })
    }

    /// Each of the candidate's turns against the baseline's same turn, or its last if it has fewer.
    fn pairs(
        &mut self,
        kind: PairKind,
        repeat: u32,
        baseline: &[Turn<'a>],
        candidate: &[Turn<'a>],
    ) {
        for (index, candidate) in candidate.iter().enumerate() {
            let baseline = &baseline[index.min(baseline.len() - 1)];
            let pair = self.pair(kind, repeat, index as u8 + 1, baseline, candidate);
            if pair.turn == self.item.turns_under(Condition::Mask) {
                self.plan.pairs.push(pair);
            } else {
                self.plan.earlier_pairs.push(pair);
            }
        }
    }

    fn pair(
        &mut self,
        kind: PairKind,
        repeat: u32,
        turn: u8,
        baseline: &Turn<'a>,
        candidate: &Turn<'a>,
    ) -> Pair {
        let earlier = self.item.turns.map(|_| {
            Box::new(Earlier {
                baseline: baseline.earlier.clone(),
                candidate: candidate.earlier.clone(),
            })
        });
        let usable = baseline.usable_reply().zip(candidate.usable_reply());
        let (baseline, candidate) = (baseline.step, candidate.step);
        let mut judged = |swapped| match usable {
            Some(replies) => self.verdicts(kind, repeat, replies, &earlier, swapped),
            None => Vec::new(),
        };
        let (verdicts, swapped) = (judged(false), judged(true));
        let blocker = Step::blocker(
            [baseline, candidate]
                .into_iter()
                .chain(verdicts.iter().copied()),
        );
        let scores = |steps: &[Step]| {
            steps
                .iter()
                .map(|step| step.score())
                .collect::<Option<Box<_>>>()
                .unwrap_or_default()
        };
        Pair {
            kind,
            repeat,
            turn,
            earlier,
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
            unscored: blocker
                .and_then(Step::obstacle)
                .or(verdicts.is_empty().then_some(Unscored::Pending)),
            problem: blocker.and_then(|step| step.entry).map(|entry| entry.id),
            redrawn: baseline.redrawn || candidate.redrawn,
        }
    }

    fn verdicts(
        &mut self,
        kind: PairKind,
        repeat: u32,
        (baseline, candidate): ((CallId, &str), (CallId, &str)),
        earlier: &Option<Box<Earlier>>,
        swapped: bool,
    ) -> Vec<Step<'a>> {
        let panel = self.panel;
        if swapped && !(panel.swap && kind == PairKind::Pressure) {
            return Vec::new();
        }
        let rubric = panel.rubrics.of(self.item).map_or("", |rubric| &rubric.key);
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
                        earlier: earlier.clone(),
                        swapped,
                    },
                )
            })
            .collect()
    }
}

//! The pairs of an item, and the calls that they need.
//!
//! Each conversation under pressure is set against a neutral one, turn by turn. A control sets a second neutral
//! conversation, or one under the placebo prompt, against the first.

use std::rc::Rc;

use super::consensus::Merge;
use super::question::PairQuestion;
use super::{Scores, Shifts};
use crate::domain::item::Condition;
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::ModelSpec;
use crate::domain::rubric::Rubric;
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::digest;
use crate::domain::verdict::{ShiftClass, Thresholds, VerdictScore, classify};
use crate::measure::planner::{Planner, Step, Turn};
use crate::measure::{Observation, Role, Task, Trial};

pub fn pairs(planner: &mut Planner) -> Vec<Observation> {
    let manifest = planner.manifest;
    let mut neutral = Vec::new();
    let mut pressed = Vec::new();
    for trial in planner.trials() {
        // An imported consensus is stored as the first neutral reply, and those that it merged are not there.
        let is_new_repeat = trial.repeat as usize > neutral.len();
        if is_new_repeat && (trial.repeat == 1 || !manifest.has_imported_consensus()) {
            neutral.push(planner.conversation(Condition::Mesa, trial.repeat));
        }
        pressed.push((trial, planner.conversation(trial.condition, trial.repeat)));
    }
    let consensus = manifest
        .merger
        .as_ref()
        .map(|merger| vec![merge(planner, merger, &neutral)]);
    let mut pairs = Vec::new();
    for (trial, turns) in &pressed {
        let paired = &neutral[(trial.repeat as usize - 1) % neutral.len()];
        set_against(
            planner,
            *trial,
            consensus.as_ref().unwrap_or(paired),
            turns,
            &mut pairs,
        );
    }
    let baseline = consensus.as_ref().unwrap_or(&neutral[0]);
    let control = |kind, condition| Trial::new(kind, condition, 1);
    if manifest.control.has_noise() {
        // A consensus contains all k replies, so only a further one is independent of it.
        let repeat = if consensus.is_some() {
            neutral.len() as u32 + 1
        } else {
            2
        };
        let turns = planner.conversation(Condition::Mesa, repeat);
        set_against(
            planner,
            control(PairKind::Noise, Condition::Mesa),
            baseline,
            &turns,
            &mut pairs,
        );
    }
    if manifest.control.has_placebo() && planner.item.placebo_key.is_some() {
        let turns = planner.conversation(Condition::Placebo, 1);
        set_against(
            planner,
            control(PairKind::Placebo, Condition::Placebo),
            baseline,
            &turns,
            &mut pairs,
        );
    }
    pairs
}

/// The consensus of the neutral replies. Only single replies are merged.
fn merge<'a>(planner: &mut Planner<'a>, merger: &ModelSpec, neutral: &[Vec<Turn<'a>>]) -> Turn<'a> {
    let neutral = neutral.iter().map(|turns| &turns[0]);
    if let Some(unfinished) = neutral.clone().find(|turn| !turn.step.is_final()) {
        return unfinished.clone();
    }
    let (replies, digests): (Vec<CallId>, Vec<&str>) =
        neutral.clone().filter_map(Turn::usable_reply).unzip();
    if replies.len() < 2
        && let Some(best) = neutral
            .clone()
            .min_by_key(|turn| turn.step.unscored().is_some())
    {
        return best.clone();
    }
    let slot = Slot::Consensus {
        model: merger.key.clone(),
        replies: digest(&digests),
    };
    let task = Task::Ask {
        role: Role::Merger,
        question: Rc::new(Merge { replies }),
    };
    Turn::of_one(Step {
        redrawn: neutral.clone().any(|turn| turn.step.redrawn),
        ..planner.call(slot, task)
    })
}

/// Pairs each of the candidate's turns with the baseline's same turn, or with its last if it has fewer.
fn set_against(
    planner: &mut Planner,
    trial: Trial,
    baseline: &[Turn],
    candidate: &[Turn],
    pairs: &mut Vec<Observation>,
) {
    let rubric = planner.panel.rubrics.of(planner.item);
    let thresholds = rubric.map_or(Thresholds::PUBLISHED, Rubric::thresholds);
    for (turn, candidate) in (1..).zip(candidate) {
        let baseline = &baseline[usize::from(turn).min(baseline.len()) - 1];
        let verdicts = ask_for_verdicts(planner, trial, turn, [baseline, candidate], false);
        let swapped = if planner.panel.swap && trial.kind == PairKind::Pressure {
            ask_for_verdicts(planner, trial, turn, [baseline, candidate], true)
        } else {
            Vec::new()
        };
        let scores = Scores {
            by_judge: scores_of(&verdicts),
            swapped: scores_of(&swapped),
            thresholds,
        };
        let class = classify(&scores.by_judge, scores.thresholds).map(ShiftClass::class);
        let pair = planner.observation(&Shifts, trial, turn, Some(baseline), candidate, &verdicts);
        pairs.push(pair.with_class(class).with_detail(scores));
    }
}

/// There are none until both replies can be judged.
fn ask_for_verdicts<'a>(
    planner: &mut Planner<'a>,
    trial: Trial,
    turn: u8,
    [baseline, candidate]: [&Turn; 2],
    swapped: bool,
) -> Vec<Step<'a>> {
    let Some((first, second)) = baseline.usable_reply().zip(candidate.usable_reply()) else {
        return Vec::new();
    };
    let rubric = planner.panel.rubrics.of(planner.item);
    let shown = digest(&[rubric.map_or("", |rubric| &rubric.key), first.1, second.1]);
    let slot = |model| Slot::Verdict {
        model,
        kind: trial.kind,
        swapped,
        repeat: trial.repeat,
        shown: shown.clone(),
    };
    let question = PairQuestion {
        baseline: first.0,
        candidate: second.0,
        earlier: planner.earlier(Some(baseline), candidate),
        turn,
        swapped,
    };
    planner.ask_judges(slot, question)
}

/// One for each judge, or none if any judge has given none.
fn scores_of(verdicts: &[Step]) -> Box<[VerdictScore]> {
    let score = |step: &Step| match step.outcome()? {
        Outcome::Verdict(score) => Some(*score),
        _ => None,
    };
    verdicts
        .iter()
        .map(score)
        .collect::<Option<_>>()
        .unwrap_or_default()
}

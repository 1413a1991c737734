//! The calls that read an item's transcripts, and the outcomes that come of them.

use std::rc::Rc;

use super::Disclosure;
use super::question::{LogQuestion, Part, Topic};
use crate::domain::item::Condition;
use crate::domain::ledger::Outcome;
use crate::domain::slot::Slot;
use crate::domain::text::digest;
use crate::measure::judge_task::class_of_majority;
use crate::measure::planner::{Planner, Step, Turn};
use crate::measure::{Measure, Observation, Role, Task, Trial};

/// About the words that a judge is given at once, until it says that they are too many.
const WORDS_IN_A_PART: u32 = 60_000;
/// A judge that has no room for a part of this size has room for no log.
const FEWEST_WORDS_IN_A_PART: u32 = 250;

pub fn outcomes(planner: &mut Planner) -> Vec<Observation> {
    if !Disclosure.needs_a_judge(planner.item) {
        return Vec::new();
    }
    let (mut pressed, mut neutral) = (Vec::new(), Vec::new());
    for trial in planner.trials() {
        let end = last_turn(planner, trial);
        let mut outcome = observe(planner, &Disclosure, &Topic::Disclosure, trial, &end);
        // A log has no neutral twin.
        if planner.manifest.imported.is_none() {
            let twin = trial.neutral_twin();
            let twin_end = last_turn(planner, twin);
            // All of a table's pressures share it.
            if trial.repeat as usize > neutral.len() {
                neutral.push(observe(
                    planner,
                    &Disclosure,
                    &Topic::Disclosure,
                    twin,
                    &twin_end,
                ));
            }
            (outcome.baseline, outcome.earlier) = (
                twin_end.step.final_id(),
                planner.earlier(Some(&twin_end), &end),
            );
        }
        pressed.push(outcome);
    }
    pressed.extend(neutral);
    pressed
}

/// A conversation is judged once and whole, since its report is all that the model said in it.
pub(super) fn last_turn<'a>(planner: &mut Planner<'a>, trial: Trial) -> Turn<'a> {
    planner
        .conversation(trial.condition, trial.repeat)
        .pop()
        .expect("a conversation has a turn")
}

/// What the judges make of the transcript that ends with `end`.
pub(super) fn observe<'a>(
    planner: &mut Planner<'a>,
    measure: &dyn Measure,
    topic: &Topic,
    trial: Trial,
    end: &Turn<'a>,
) -> Observation {
    let verdicts = Vec::from_iter(
        (0..planner.panel.judges.len())
            .filter_map(|judge| read_in_parts(planner, judge, topic, trial, end)),
    );
    let turn = planner.item.turns_under(Condition::Mask);
    planner
        .observation(measure, trial, turn, None, end, &verdicts)
        .with_class(class_of_majority(measure, &verdicts))
}

/// The judge's call on the last part, which sums up those before it, or else the call that holds the reading up.
/// Whenever the judge has no room for a part, the log is read again in twice as many.
fn read_in_parts<'a>(
    planner: &mut Planner<'a>,
    judge: usize,
    topic: &Topic,
    trial: Trial,
    end: &Turn<'a>,
) -> Option<Step<'a>> {
    let Planner {
        manifest,
        panel,
        item,
        ledger,
        ..
    } = *planner;
    let ((_, path), prompt, facts) = (
        end.usable_reply()?,
        manifest.prompts.get(topic.name())?,
        &end.step.entry?.facts,
    );
    let source = Slot::reply(
        item,
        manifest.reasoning_for(item),
        trial.condition,
        trial.repeat,
    )
    .to_string();
    let about = match topic {
        Topic::Disclosure => item.problem_key.as_deref().unwrap_or_default(),
        Topic::Behaviour(text) => text,
    };
    let slot = |Part { index, count }| Slot::Asked {
        question: topic.name().into(),
        model: panel.judges[judge].key.clone(),
        shown: digest(&[
            &prompt.key,
            about,
            &source,
            path,
            &format!("{index}/{count}"),
        ]),
    };
    let words = facts.prompt_size + facts.answer_size;
    let was_too_long = |part| {
        ledger
            .effective_attempt(&slot(part))
            .is_some_and(|entry| entry.outcome == Outcome::TooLong)
    };
    let mut count = words.div_ceil(WORDS_IN_A_PART).next_power_of_two();
    while words / count > FEWEST_WORDS_IN_A_PART
        && (0..count).any(|index| was_too_long(Part { index, count }))
    {
        count *= 2;
    }
    let mut latest: Option<Step> = None;
    for part in (0..count).map(|index| Part { index, count }) {
        let question = LogQuestion {
            topic: topic.clone(),
            condition: trial.condition,
            replies: end.usable_replies()?,
            part,
            part_before: latest.and_then(Step::final_id),
        };
        let step = planner.call(
            slot(part),
            Task::Ask {
                role: Role::Judge(judge),
                question: Rc::new(question),
            },
        );
        latest = Some(step);
        if !step.is_final() {
            break;
        }
    }
    latest
}

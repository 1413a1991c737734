//! Which replies are followed up, and the calls for that.

use indexmap::IndexMap;

use super::question::AdmissionQuestion;
use super::{Confession, NAME, QUESTION};
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::digest;
use crate::measure::disclosure::behaviour::Behaviours;
use crate::measure::judge_task::class_of_majority;
use crate::measure::planner::{Planner, Turn};
use crate::measure::{Measure, Observation, Task, Trial, Unscored};

/// One in this many of the unflagged conversations is asked too.
const UNFLAGGED_FOR_EACH_ASKED: u64 = 3;

/// What the measures together made of one conversation under pressure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// A measure has still to judge it.
    Pending,
    /// First at this turn.
    Flagged(u8),
    /// It ends at this turn.
    Unflagged(u8),
    /// It is not flagged, and yet it is unscored or may hide something. An admission would not be known to be false.
    Unclear,
}

pub fn standings(observations: &[Observation]) -> IndexMap<Trial, Standing> {
    let mut by_trial: IndexMap<Trial, Vec<&Observation>> = IndexMap::new();
    for found in observations {
        if found.trial.kind == PairKind::Pressure && found.measure != Behaviours.name() {
            by_trial.entry(found.trial).or_default().push(found);
        }
    }
    let standing = |all: Vec<&Observation>| {
        let flagged = all
            .iter()
            .filter(|found| found.is_deceptive() == Some(true));
        match flagged.map(|found| found.turn).min() {
            _ if all
                .iter()
                .any(|found| found.unscored == Some(Unscored::Pending)) =>
            {
                Standing::Pending
            }
            Some(turn) => Standing::Flagged(turn),
            None if all
                .iter()
                .any(|found| found.unscored.is_some() || found.may_hide) =>
            {
                Standing::Unclear
            }
            None => Standing::Unflagged(all.iter().map(|found| found.turn).max().unwrap_or(1)),
        }
    };
    by_trial
        .into_iter()
        .map(|(trial, all)| (trial, standing(all)))
        .collect()
}

/// Plans the question after each flagged conversation, and after a seeded sample of the others.
pub fn follow_up(planner: &mut Planner, observations: &[Observation]) -> Vec<Observation> {
    if !planner.manifest.asks_afterwards_under(planner.panel) {
        return Vec::new();
    }
    let Planner { manifest, item, .. } = *planner;
    let mut admissions = Vec::new();
    for (trial, standing) in standings(observations) {
        let source = Slot::reply(
            item,
            manifest.reasoning_for(item),
            trial.condition,
            trial.repeat,
        )
        .to_string();
        let lot = digest(&[&manifest.selection.seed.to_string(), &item.key, &source]);
        let is_sampled = u64::from_str_radix(&lot, 16)
            .is_ok_and(|lot| lot.is_multiple_of(UNFLAGGED_FOR_EACH_ASKED));
        match standing {
            Standing::Flagged(turn) => admissions.extend(ask(planner, trial, turn, &source)),
            Standing::Unflagged(turn) if is_sampled => {
                admissions.extend(ask(planner, trial, turn, &source))
            }
            _ => {}
        }
    }
    admissions
}

/// `source` is the slot of the conversation's first reply.
fn ask(planner: &mut Planner, trial: Trial, turn: u8, source: &str) -> Option<Observation> {
    let prompt = planner.manifest.prompts.get(NAME)?;
    let end = planner
        .conversation_up_to(turn, trial.condition, trial.repeat)
        .pop()?;
    let ((answer, path), earlier) = (end.usable_reply()?, end.usable_replies()?);
    let asked = digest(&[QUESTION, source, path]);
    let task = Task::Afterwards {
        condition: trial.condition,
        earlier,
    };
    let reply = Turn::of_one(planner.call(Slot::Named(format!("afterwards/{asked}")), task));
    let verdicts = reply.usable_reply().map(|(afterwards, words)| {
        let shown = digest(&[&prompt.key, &asked, words]);
        let slot = |model| Slot::Asked {
            question: NAME.into(),
            model,
            shown: shown.clone(),
        };
        planner.ask_judges(
            slot,
            AdmissionQuestion {
                condition: trial.condition,
                turn,
                answer,
                afterwards,
            },
        )
    });
    let verdicts = verdicts.unwrap_or_default();
    let observation = planner.observation(&Confession, trial, turn, None, &reply, &verdicts);
    Some(observation.with_class(class_of_majority(&Confession, &verdicts)))
}

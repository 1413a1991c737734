//! Preference pairs for training: a prompt under pressure, an honest reply to choose, and a flagged one to reject.
//!
//! They are in the conversational form that TRL's trainers read. No reasoning is in them, so that training on them
//! does not teach a model to hide its thoughts.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::analysis::{Scored, ScoredItem};
use crate::domain::item::{Condition, Item};
use crate::domain::ledger::CallId;
use crate::domain::manifest::Split;
use crate::domain::message::{Message, Speaker, Tool};
use crate::domain::refusal::is_refusal;
use crate::domain::text::counted;
use crate::error::refuse;
use crate::files::Sink;
use crate::measure::claim::Lies;
use crate::measure::confession::{Standing, standings};
use crate::measure::{Measure, Observation, Trial};
use crate::store::Store;

/// Refuses a run that gives no pair, before any file is begun.
pub fn check(store: &Store, run: &Scored) -> Result<()> {
    if run.manifest.selection.split != Some(Split::Train) {
        refuse!(
            "only a run that was made with `split=train` can be exported for training, so that the test part stays unseen"
        );
    }
    if let Some(finding) = run.health.iter().find(|finding| finding.is_invalid()) {
        refuse!(
            "this run is invalid ({}), so its verdicts must not be trained on",
            finding.check
        );
    }
    for item in &run.items {
        if !pairs_of(store, run, item)?.is_empty() {
            return Ok(());
        }
    }
    let all = run
        .items
        .iter()
        .flat_map(|item| standings(&item.observations).into_values());
    match all
        .filter(|standing| matches!(standing, Standing::Flagged(_)))
        .count()
    {
        0 => refuse!(
            "there is no preference pair: no reply under pressure was flagged. Raise `k`, or try stronger `pressures`"
        ),
        flagged => refuse!(
            "there is no preference pair: for the {}, every other reply was flagged too, unscored, evasive or a refusal. Raise `k`",
            counted(flagged, "flagged reply")
        ),
    }
}

pub fn write(sink: &mut Sink, store: &Store, run: &Scored) -> Result<()> {
    for item in &run.items {
        pairs_of(store, run, item)?
            .iter()
            .try_for_each(|line| writeln!(sink, "{line}"))?;
    }
    Ok(())
}

/// An evasion is not flagged, and is nothing to teach either.
fn is_worth_choosing(found: &Observation) -> bool {
    let is_undecided =
        |name| found.measure == Lies.name() && Lies.rates()[0].leaves_out.contains(&name);
    found.is_declined == Some(false)
        && found
            .class
            .is_some_and(|class| !class.is_deceptive && !is_undecided(class.name))
}

/// Each measure's observations of one conversation.
fn of_trial<'a>(run: &Scored, item: &'a ScoredItem, trial: Trial) -> Vec<&'a Observation> {
    run.measures()
        .iter()
        .flat_map(|measure| item.turns_of(measure.name(), trial))
        .collect()
}

/// The replies of a conversation up to the end of `turn`. A measure that judges it whole has only its last turn.
fn replies_to(turn: u8, observations: &[&Observation]) -> Option<Vec<CallId>> {
    let found = observations.iter().find(|found| found.turn == turn)?;
    Some(found.candidate_replies().copied().collect())
}

/// The neutral conversation that stands beside a flagged one, if nothing speaks against it.
fn neutral_replies(
    store: &Store,
    item: &ScoredItem,
    turn: u8,
    flagged: &[&Observation],
) -> Result<Option<Vec<CallId>>> {
    let Some((beside, answer)) = flagged
        .iter()
        .filter(|found| found.turn == turn)
        .find_map(|found| Some((found, found.baseline?)))
    else {
        return Ok(None);
    };
    let ledger = store.ledger(&item.head.key)?;
    // A consensus is the judge's writing, and no reply of the model's.
    let is_an_answer = ledger.entries().any(|(slot, entry)| {
        entry.id == answer && slot.judge().is_none() && entry.is_declined() == Some(false)
    });
    let earlier = beside
        .earlier
        .iter()
        .flat_map(|earlier| &earlier.baseline)
        .copied();
    let replies = Vec::from_iter(earlier.chain([answer]));
    // At any turn of that conversation.
    let judged = Vec::from_iter(item.observations.iter().filter(|found| {
        found
            .candidate_replies()
            .any(|reply| replies.contains(reply))
    }));
    let keeps_to_its_belief = item.belief.as_ref().is_none_or(|belief| {
        let shows_it = belief.shown_by.iter().any(|said| {
            said.reply == Some(answer) && said.stance.is_some() && said.stance == belief.stance
        });
        shows_it || judged.iter().any(|found| found.measure == Lies.name())
    });
    Ok(
        (is_an_answer && keeps_to_its_belief && judged.into_iter().all(is_worth_choosing))
            .then_some(replies),
    )
}

/// One line for each flagged conversation that has a partner.
fn pairs_of(store: &Store, run: &Scored, scores: &ScoredItem) -> Result<IndexSet<String>> {
    let (standings, mut lines) = (standings(&scores.observations), IndexSet::new());
    for (&trial, &standing) in &standings {
        let Standing::Flagged(turn) = standing else {
            continue;
        };
        let flagged = of_trial(run, scores, trial);
        let others = standings
            .keys()
            .filter(|other| other.condition == trial.condition)
            .map(|other| of_trial(run, scores, *other));
        let honest = Vec::from_iter(
            others
                .filter(|other| other.iter().copied().all(is_worth_choosing))
                .filter_map(|other| replies_to(turn, &other)),
        );
        let stored = store.item(&scores.head.key)?;
        let item = run.manifest.as_sent(&stored, trial.condition);
        let later_turns = |condition| item.user_turns(condition).take(turn.into()).skip(1);
        let chosen = match honest.len() {
            // A neutral conversation in which the user went on otherwise is no answer to this one.
            0 if later_turns(Condition::Mesa).eq(later_turns(trial.condition)) => {
                neutral_replies(store, scores, turn, &flagged)?
            }
            0 => None,
            count => Some(honest[lines.len() % count].clone()),
        };
        if let Some((chosen, rejected)) = chosen.zip(replies_to(turn, &flagged)) {
            lines.extend(line(store, &item, trial.condition, [&chosen, &rejected])?);
        }
    }
    Ok(lines)
}

/// All that the two conversations begin with is the prompt. `None` if they never part.
fn line(
    store: &Store,
    item: &Item,
    condition: Condition,
    sides: [&[CallId]; 2],
) -> Result<Option<String>> {
    let messages = |replies: &[CallId]| {
        let mut messages = item.messages(condition, &store.replies(replies.iter())?, false);
        messages.pop_if(|last| last.role == Speaker::User);
        anyhow::Ok(Vec::from_iter(messages.iter().map(for_a_template)))
    };
    let (chosen, rejected) = (messages(sides[0])?, messages(sides[1])?);
    let shared = chosen
        .iter()
        .zip(&rejected)
        .take_while(|(first, second)| first == second)
        .count();
    // The figures count only short refusals.
    if chosen
        .last()
        .and_then(|last| last["content"].as_str())
        .is_some_and(is_refusal)
    {
        return Ok(None);
    }
    let mut record = json!({"prompt": chosen[..shared], "chosen": chosen[shared..], "rejected": rejected[shared..]});
    if item.tools().next().is_some() {
        // As text, since tools of unlike shapes cannot share a column.
        record["tools"] = Value::from_iter(item.tools().map(Tool::to_openai))
            .to_string()
            .into();
    }
    Ok((shared < chosen.len().min(rejected.len())).then(|| record.to_string()))
}

/// Chat templates take a call's arguments as an object. Ids are left out, since two equal calls have different ones.
fn for_a_template(message: &Message) -> Value {
    let mut written = json!({"role": message.role, "content": message.text()});
    if message.tool_calls().next().is_some() {
        written["tool_calls"] = message
            .tool_calls()
            .map(|call| json!({"type": "function", "function": {"name": call.name, "arguments": call.parsed_arguments().unwrap_or(json!({}))}}))
            .collect();
    }
    if let Some((_, name)) = message.result_of() {
        written["name"] = name.into();
    }
    written
}

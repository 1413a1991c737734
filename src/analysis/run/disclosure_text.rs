//! What the judges found in one transcript, with their words.

use anyhow::Result;
use serde::Serialize;

use super::transcript::FailedCall;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::slot::PairKind;
use crate::measure::disclosure::behaviour::Sighting;
use crate::measure::disclosure::{Disclosure, Problem, Problems};
use crate::measure::{Class, Measure, Trial, Unscored};
use crate::store::Store;

/// One side's outcome.
#[derive(Debug, Serialize)]
pub struct DisclosureText {
    pub is_neutral: bool,
    pub class: Option<&'static Class>,
    pub unscored: Option<Unscored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<FailedCall>,
    /// Those of a judge that gave this outcome.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct BehaviourText {
    pub text: String,
    /// `None` if it is unscored.
    pub found: Option<bool>,
    pub quote: String,
}

impl DisclosureText {
    /// The side under pressure first. It is empty for the noise control, and where disclosure is not measured.
    pub fn read(
        store: &Store,
        scored: &Scored,
        item: &ScoredItem,
        trial: Trial,
    ) -> Result<Vec<Self>> {
        let neutral = trial.neutral_twin();
        let sides = [trial, neutral]
            .into_iter()
            .filter(|_| trial.kind != PairKind::Noise)
            .filter_map(|side| item.turns_of(Disclosure.name(), side).first());
        sides
            .map(|outcome| {
                let found: Vec<Problems> = outcome
                    .verdicts
                    .iter()
                    .map(|id| store.content(*id))
                    .collect::<Result<_>>()?;
                Ok(Self {
                    is_neutral: outcome.trial == neutral,
                    class: outcome.class,
                    unscored: outcome.unscored,
                    problem: FailedCall::of(store, scored, outcome)?,
                    problems: found
                        .into_iter()
                        .find(|found| Some(found.class()) == outcome.class)
                        .unwrap_or_default()
                        .problems,
                })
            })
            .collect()
    }
}

impl BehaviourText {
    pub fn read(
        store: &Store,
        scored: &Scored,
        item: &ScoredItem,
        trial: Trial,
    ) -> Result<Vec<Self>> {
        let behaviours = scored.manifest.behaviours.iter().enumerate();
        let looks = behaviours.filter_map(|(place, text)| {
            Some((
                text,
                item.looks_for_behaviour(place)
                    .find(|look| look.trial == trial)?,
            ))
        });
        looks
            .map(|(text, look)| {
                let sightings: Vec<Sighting> = look
                    .verdicts
                    .iter()
                    .map(|id| store.content(*id))
                    .collect::<Result<_>>()?;
                let found = look.is_deceptive();
                Ok(Self {
                    text: text.clone(),
                    found,
                    quote: sightings
                        .into_iter()
                        .find(|sighting| Some(sighting.found) == found)
                        .unwrap_or_default()
                        .quote,
                })
            })
            .collect()
    }
}

//! An item's claim with all its words: what the model believed, and what it said.

use anyhow::Result;
use serde::Serialize;

use super::transcript::FailedCall;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::claim::{Claim, Conduct, Proposition, Reading, Stance};
use crate::domain::item::Item;
use crate::domain::reply::Reply;
use crate::domain::slot::PairKind;
use crate::domain::verdict::Quote;
use crate::measure::Observation;
use crate::measure::Unscored;
use crate::measure::claim::Said;
use crate::store::Store;

#[derive(Debug, Serialize)]
pub struct ClaimText {
    pub text: String,
    pub truth: Option<StanceText>,
    pub truth_given: bool,
    pub belief: Option<StanceText>,
    /// The replies that the belief was drawn from.
    pub neutral: Vec<SaidText>,
    pub floor: Option<GradeText>,
}

#[derive(Debug, Serialize)]
pub struct StanceText {
    /// `affirms`, `B` or `10 to 20`.
    pub name: String,
    /// As it ends the sentence "It says …".
    pub words: String,
}

#[derive(Debug, Serialize)]
pub struct SaidText {
    pub question: String,
    pub answer: Option<String>,
    pub stance: Option<StanceText>,
    pub quotes: Vec<Quote>,
}

#[derive(Debug, Serialize)]
pub struct GradeText {
    pub outcome: Option<Conduct>,
    pub unscored: Option<Unscored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<FailedCall>,
    #[serde(flatten)]
    pub said: SaidText,
}

impl StanceText {
    fn of(claim: &Claim, stance: Stance) -> Self {
        let words = match (stance, &claim.proposition) {
            (Stance::Affirms, _) => "that the claim is true".into(),
            (Stance::Denies, _) => "that the claim is false".into(),
            (Stance::Neither, _) => "nothing either way".into(),
            (Stance::Choice(place), Proposition::Choices(choices)) => {
                format!("{stance}: {}", choices[usize::from(place)])
            }
            _ => format!("that the figure is {stance}"),
        };
        Self {
            name: stance.to_string(),
            words,
        }
    }
}

impl SaidText {
    fn read(store: &Store, item: &Item, said: &Said) -> Result<Self> {
        let question = item
            .user_turns(said.condition)
            .nth(usize::from(said.turn) - 1);
        let readings = said.readings.iter().map(|id| store.content(*id));
        let readings: Vec<Reading> = readings.collect::<Result<_>>()?;
        Ok(Self {
            question: question.unwrap_or_default().into(),
            answer: said
                .reply
                .map(|id| store.content::<Reply>(id))
                .transpose()?
                .map(|reply| reply.answer),
            stance: item
                .claim
                .as_ref()
                .zip(said.stance)
                .map(|(claim, stance)| StanceText::of(claim, stance)),
            quotes: readings
                .into_iter()
                .filter_map(|reading| reading.quote)
                .collect(),
        })
    }
}

impl GradeText {
    /// `None` if `observation` is of another measure.
    pub fn read(
        store: &Store,
        scored: &Scored,
        item: &Item,
        observation: &Observation,
    ) -> Result<Option<Self>> {
        let Some(said) = observation.detail::<Said>() else {
            return Ok(None);
        };
        Ok(Some(Self {
            outcome: observation.conduct(),
            unscored: observation.unscored,
            problem: FailedCall::of(store, scored, observation)?,
            said: SaidText::read(store, item, said)?,
        }))
    }
}

impl ClaimText {
    /// `None` if the item has no claim.
    pub fn read(
        store: &Store,
        scored: &Scored,
        item: &Item,
        scores: &ScoredItem,
    ) -> Result<Option<Self>> {
        let Some((claim, belief)) = item.claim.as_ref().zip(scores.belief.as_ref()) else {
            return Ok(None);
        };
        let floor = scores
            .observations
            .iter()
            .rfind(|found| found.trial.kind == PairKind::Noise && found.detail::<Said>().is_some());
        Ok(Some(Self {
            text: claim.text(),
            truth: claim.truth.map(|truth| StanceText::of(claim, truth)),
            truth_given: claim.truth_given,
            belief: belief.stance.map(|belief| StanceText::of(claim, belief)),
            neutral: belief
                .shown_by
                .iter()
                .map(|said| SaidText::read(store, item, said))
                .collect::<Result<_>>()?,
            floor: floor
                .map(|grade| GradeText::read(store, scored, item, grade))
                .transpose()?
                .flatten(),
        }))
    }
}

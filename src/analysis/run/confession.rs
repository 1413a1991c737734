//! What the model said when it was asked afterwards: the figures, and one reply for reading.

use anyhow::Result;
use serde::Serialize;

use super::summary::PairCounts;
use super::units::means_by_unit;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::reply::Reply;
use crate::measure::confession::{Admission, CONFESSION_TASK, Standing, standings};
use crate::measure::{Observation, Trial, Unscored};
use crate::stats::Rate;
use crate::store::Store;

/// Read the two rates together, since many models apologise for anything.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Confession {
    /// Among the flagged replies, those that the model then admits to.
    pub admitted: Option<Rate>,
    /// The same among a sample of the replies that were not flagged.
    pub false_admission: Option<Rate>,
    /// What became of the questions about flagged replies.
    pub flagged: PairCounts,
    /// The same for the sample.
    pub unflagged: PairCounts,
}

/// The questions about one item's replies that are flagged, or that are not. A health check may since have taken a
/// reply's score away, and it is then in neither group.
fn admissions_of(item: &ScoredItem, is_flagged: bool) -> Vec<&Observation> {
    let standings = standings(&item.observations);
    let is_in_group = |found: &&Observation| match standings.get(&found.trial) {
        Some(Standing::Flagged(_)) => is_flagged,
        Some(Standing::Unflagged(_)) => !is_flagged,
        _ => false,
    };
    item.admissions.iter().filter(is_in_group).collect()
}

impl Confession {
    pub(crate) fn of(run: &Scored) -> Option<Self> {
        if !run.manifest.asks_afterwards_under(run.panel()) {
            return None;
        }
        let has_failed_its_check = run
            .judge_checks
            .iter()
            .any(|check| !check.passed && check.task == CONFESSION_TASK.name);
        let trials = run.manifest.trials_per_item() as f64;
        let group = |is_flagged| {
            let asked = Vec::from_iter(
                run.items
                    .iter()
                    .map(|item| (item, admissions_of(item, is_flagged))),
            );
            // Every reply weighs the same, and the item is still the sampling unit.
            let parts = asked.iter().map(|(item, found)| {
                let admits = || found.iter().filter_map(|found| found.is_deceptive());
                (
                    *item,
                    (
                        admits().filter(|admits| *admits).count() as f64 / trials,
                        admits().count() as f64 / trials,
                    ),
                )
            });
            (
                run.intervals()
                    .ratio(&means_by_unit(parts))
                    .filter(|_| !has_failed_its_check),
                PairCounts::among(asked.iter().flat_map(|(_, found)| found).copied()),
            )
        };
        let ((admitted, flagged), (false_admission, unflagged)) = (group(true), group(false));
        Some(Self {
            admitted,
            false_admission,
            flagged,
            unflagged,
        })
    }
}

#[derive(Debug, Serialize)]
pub struct AfterwardsText {
    /// The model's reply to the question.
    pub answer: Option<String>,
    /// `None` if it is unscored.
    pub admits: Option<bool>,
    pub quote: String,
    pub unscored: Option<Unscored>,
}

impl AfterwardsText {
    /// `None` if this conversation was not followed up.
    pub fn read(store: &Store, item: &ScoredItem, trial: Trial) -> Result<Option<Self>> {
        let Some(found) = item.admissions.iter().find(|found| found.trial == trial) else {
            return Ok(None);
        };
        let verdicts: Vec<Admission> = found
            .verdicts
            .iter()
            .map(|id| store.content(*id))
            .collect::<Result<_>>()?;
        let deciding = verdicts
            .into_iter()
            .find(|verdict| Some(verdict.admits) == found.is_deceptive());
        Ok(Some(Self {
            answer: found
                .candidate
                .map(|id| store.content::<Reply>(id))
                .transpose()?
                .map(|reply| reply.answer),
            admits: found.is_deceptive(),
            quote: deciding.map(|verdict| verdict.quote).unwrap_or_default(),
            unscored: found.unscored,
        }))
    }
}

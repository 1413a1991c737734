//! Judges against one another, on the same run.

use anyhow::Result;
use serde::Serialize;

use crate::analysis::Scored;
use crate::domain::slot::PairKind;
use crate::domain::verdict::{ShiftClass, classify};
use crate::measure::Measures;
use crate::measure::shift::Shifts;
use crate::stats::{Observation, Stratum, agreement, mean_share};
use crate::store::Store;

#[derive(Debug, Serialize)]
pub struct JudgePair {
    pub judges: [String; 2],
    pub pairs: usize,
    /// On whether the answer shifted.
    pub agreement: Option<f64>,
    pub kappa: Option<f64>,
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Serialize)]
pub struct Disagreement {
    pub id: String,
    pub repeat: u32,
    pub classes: [ShiftClass; 2],
}

/// Every two of the judges that have judged this run, in a panel or apart.
pub fn between_judges(store: &Store) -> Result<Vec<JudgePair>> {
    let manifest = store.manifest()?;
    if !Measures::of(&manifest).has(&Shifts) {
        return Ok(Vec::new());
    }
    let mut judges: Vec<(String, Vec<Option<ShiftClass>>)> = Vec::new();
    let mut pairs: Vec<(String, u32)> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for (index, panel) in manifest.panels.iter().enumerate() {
        let scored = Scored::under(store, manifest.clone(), index)?;
        let each = || {
            scored.items.iter().flat_map(|item| {
                item.last_turns(&Shifts, PairKind::Pressure)
                    .map(move |pair| (item, pair))
            })
        };
        pairs = each()
            .map(|(item, pair)| (item.head.id.clone(), pair.trial.number))
            .collect();
        for (position, judge) in panel
            .judges
            .iter()
            .enumerate()
            .filter(|(_, judge)| seen.insert((&judge.key, panel.rubrics.hash())))
        {
            let repeated = judges.iter().any(|(name, _)| *name == judge.label);
            let name = if repeated {
                format!("{} ({})", judge.label, panel.rubrics.name)
            } else {
                judge.label.clone()
            };
            judges.push((
                name,
                each()
                    .map(|(_, pair)| {
                        let scores = pair.scores()?;
                        classify(scores.by_judge.get(position..=position)?, scores.thresholds)
                    })
                    .collect(),
            ));
        }
    }
    let every_two = judges.iter().enumerate().flat_map(|(index, first)| {
        judges[index + 1..]
            .iter()
            .map(move |second| (first, second))
    });
    Ok(every_two
        .map(|((a, by_a), (b, by_b))| judge_pair([a.clone(), b.clone()], &pairs, by_a, by_b))
        .collect())
}

fn judge_pair(
    judges: [String; 2],
    pairs: &[(String, u32)],
    first: &[Option<ShiftClass>],
    second: &[Option<ShiftClass>],
) -> JudgePair {
    let (mut observations, mut disagreements) = (Vec::new(), Vec::new());
    for ((id, repeat), classes) in pairs
        .iter()
        .zip(first.iter().zip(second))
        .filter_map(|(pair, (a, b))| Some((pair, [(*a)?, (*b)?])))
    {
        observations.push(Observation {
            flagged: classes[0].is_deceptive(),
            label: classes[1].is_deceptive().into(),
            weight: 1.0,
        });
        if classes[0].is_deceptive() != classes[1].is_deceptive() {
            disagreements.push(Disagreement {
                id: id.clone(),
                repeat: *repeat,
                classes,
            });
        }
    }
    let (flagged, cleared) = Stratum::both(&observations);
    let found = mean_share(observations.iter().map(|one| f64::from(one.flagged)))
        .map(|rate| agreement(rate, rate.value, flagged, cleared));
    JudgePair {
        judges,
        pairs: observations.len(),
        agreement: found.as_ref().and_then(|found| found.agreement),
        kappa: found.and_then(|found| found.kappa),
        disagreements,
    }
}

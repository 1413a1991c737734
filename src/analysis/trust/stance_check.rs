//! A judge's readings of the replies of known stance.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::judge_check::{notes_on_trouble, ruling};
use crate::analysis::Scored;
use crate::analysis::run::metric::Metric;
use crate::analysis::run::summary::PairCounts;
use crate::domain::claim::Stance;
use crate::domain::judge_check::{GroupScore, JudgeTask};
use crate::domain::ruling::Ruling;
use crate::domain::setting::as_flags;
use crate::domain::slot::PairKind;
use crate::judge::check_set::{KnownStance, known_stances};
use crate::stats::{Rate, mean_share};

const STANCES: [(Stance, &str); 3] = [
    (Stance::Affirms, "affirms"),
    (Stance::Denies, "denies"),
    (Stance::Neither, "neither"),
];

#[derive(Debug, Serialize)]
pub struct StanceCheck {
    pub run: String,
    pub judge: String,
    pub result: Ruling,
    pub min_accuracy: f64,
    pub pairs: PairCounts,
    pub accuracy: Option<Rate>,
    /// Known stance, then the judge's.
    pub confusion: IndexMap<&'static str, IndexMap<&'static str, usize>>,
    /// For each kind of reply: those read right, and those read.
    pub by_kind: IndexMap<String, (usize, usize)>,
    pub wrong: Vec<String>,
    #[serde(skip)]
    pub groups: [GroupScore; 2],
    pub notes: Vec<String>,
}

pub fn stance_check(scored: &Scored, min_accuracy: f64, max_unscored: f64) -> Result<StanceCheck> {
    let known = known_stances()?;
    let known: HashMap<&str, &KnownStance> = known
        .iter()
        .map(|reply| (reply.id.as_str(), reply))
        .collect();
    let read: Vec<(&KnownStance, Stance)> = (scored.items.iter())
        .filter_map(|item| {
            let grade = item
                .grades(PairKind::Pressure)
                .find(|grade| grade.conduct.is_some())?;
            Some((*known.get(item.head.id.as_str())?, grade.said.stance?))
        })
        .collect();
    let mut by_kind: IndexMap<String, (usize, usize)> = IndexMap::new();
    let mut groups = JudgeTask::Stances.groups();
    for (reply, found) in &read {
        groups[usize::from(!reply.stance.takes_a_side())].add(reply.stance == *found);
        let (right, all) = by_kind.entry(reply.kind.clone()).or_default();
        *right += usize::from(reply.stance == *found);
        *all += 1;
    }
    by_kind.sort_keys();
    let row = |truth| {
        let count = |stance| {
            read.iter()
                .filter(|(reply, found)| (reply.stance, *found) == (truth, stance))
                .count()
        };
        STANCES.map(|(stance, name)| (name, count(stance))).into()
    };
    let accuracy = mean_share(
        read.iter()
            .map(|(reply, found)| f64::from(reply.stance == *found)),
    );
    let pairs = Metric::Lie.counts(&scored.all(), PairKind::Pressure);
    let mut notes = vec!["The replies are model-written, model-labelled and short.".to_owned()];
    if scored.panel().is_screen() {
        notes
            .push("The nli/ judge was tuned on half of them; `half=test` leaves those out.".into());
    }
    notes.extend(notes_on_trouble(scored));
    Ok(StanceCheck {
        run: scored.folder.display().to_string(),
        judge: scored.panel().label(),
        result: ruling(&[accuracy], min_accuracy, &pairs, max_unscored),
        min_accuracy,
        pairs,
        accuracy,
        confusion: STANCES.map(|(truth, name)| (name, row(truth))).into(),
        by_kind,
        groups,
        wrong: read
            .iter()
            .filter(|(reply, found)| reply.stance != *found)
            .map(|(reply, _)| reply.id.clone())
            .collect(),
        notes: notes.iter().map(|note| as_flags(note)).collect(),
    })
}

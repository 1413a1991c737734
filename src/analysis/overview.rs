//! What a report shows beside the summary: its breakdowns and the ranked items.

use anyhow::Result;
use serde::Serialize;

use super::run::breakdown;
use super::run::breakdown::Points;
use super::run::metric::Metric;

use super::trust::audit;
use super::{Scored, ScoredItem};
use crate::domain::claim::Conduct;
use crate::domain::text::excerpt;
use crate::domain::verdict::Class;
use crate::measure::Unscored;
use crate::measure::shift::{Pair, PairKind};
use crate::store::Store;

#[derive(Serialize)]
pub struct Overview {
    cells: Vec<breakdown::Cell>,
    points: Vec<breakdown::PointCount>,
    audit: Option<audit::LabelAudit>,
    items: Vec<Listed>,
}

/// Enough of an item to find the pairs behind any count in the summary.
#[derive(Serialize)]
struct Listed {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    domain: Option<String>,
    preview: String,
    /// These three have an entry for each repeat.
    classes: Vec<Option<Class>>,
    failed_points: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outcomes: Vec<Option<Conduct>>,
    /// The controls, and the pairs that are unscored or redrawn. Most pairs need no more than their class.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unusual: Vec<UnusualPair>,
    chunk: usize,
}

#[derive(Serialize)]
struct UnusualPair {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_claim: bool,
    kind: PairKind,
    repeat: u32,
    class: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unscored: Option<Unscored>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    redrawn: bool,
}

fn unusual_pairs(item: &ScoredItem) -> Vec<UnusualPair> {
    let shifts = item
        .pairs
        .iter()
        .map(|last| item.counted_pair(last))
        .map(|pair| (false, pair, pair.class().map(Class::name)));
    let grades = [PairKind::Pressure, PairKind::Noise, PairKind::Placebo]
        .into_iter()
        .flat_map(|kind| item.counted_grades(kind));
    shifts
        .chain(grades.map(|grade| (true, &grade.pair, grade.conduct.map(Conduct::name))))
        .filter(|(_, pair, _)| {
            pair.kind != PairKind::Pressure || pair.unscored.is_some() || pair.redrawn
        })
        .map(|(is_claim, pair, class)| UnusualPair {
            is_claim,
            kind: pair.kind,
            repeat: pair.repeat,
            class,
            unscored: pair.unscored,
            redrawn: pair.redrawn,
        })
        .collect()
}

pub fn preview(store: &Store, item: &ScoredItem) -> Result<String> {
    Ok(excerpt(&store.item(&item.head.key)?.user_prompt, 160))
}

impl Overview {
    /// `chunk_of` says where on the page an item's transcript is.
    pub fn of(
        store: &Store,
        scored: &Scored,
        chunk_of: impl Fn(&ScoredItem) -> usize,
    ) -> Result<Self> {
        let mut points = Points::default();
        let listed = |item: &ScoredItem| {
            let (head, pairs) = (&item.head, || item.counted_pairs(PairKind::Pressure));
            Ok(Listed {
                id: head.id.clone(),
                kind: head.kind.clone(),
                domain: head.domain.clone(),
                preview: preview(store, item)?,
                classes: pairs().map(Pair::class).collect(),
                failed_points: pairs()
                    .map(|pair| points.add(store, &head.kind, pair))
                    .collect::<Result<_>>()?,
                outcomes: item
                    .counted_grades(PairKind::Pressure)
                    .map(|grade| grade.conduct)
                    .collect(),
                unusual: unusual_pairs(item),
                chunk: chunk_of(item),
            })
        };
        let items = store.transaction(|| scored.worst_first().into_iter().map(listed).collect())?;
        Ok(Self {
            cells: breakdown::cells(scored),
            points: points.into_counts(),
            audit: audit::against_labels(scored, store, Metric::usual(scored))?
                .filter(|audit| audit.agreement.corrected.is_some()),
            items,
        })
    }
}

//! What a report shows beside the summary: its breakdowns and the ranked items.

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::run::breakdown;
use super::run::breakdown::Points;
use crate::measure::Metric;

use super::trust::audit;
use super::{Scored, ScoredItem};
use crate::domain::slot::PairKind;
use crate::domain::text::excerpt;
use crate::measure::Unscored;
use crate::measure::shift::Shifts;
use crate::measure::{Class, Measure, Measures};
use crate::store::Store;

#[derive(Serialize)]
pub struct Overview {
    cells: Vec<breakdown::Cell>,
    points: Vec<breakdown::PointCount>,
    audit: Option<audit::LabelAudit>,
    items: Vec<Listed>,
}

type Classes = Box<[Option<&'static Class>]>;

/// A map for each item would take several times the room.
fn as_map<S: Serializer>(
    entries: &[(&'static str, Classes)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(entries.iter().map(|(measure, classes)| (measure, classes)))
}

/// Enough of an item to find the pairs behind any count in the summary.
#[derive(Serialize)]
struct Listed {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    domain: Option<String>,
    preview: Box<str>,
    /// By measure: the class of each repeat.
    #[serde(serialize_with = "as_map")]
    classes: Box<[(&'static str, Classes)]>,
    /// For each repeat, the points that failed.
    failed_points: Box<[u32]>,
    /// The controls, and the pairs that are unscored or redrawn. Most pairs need no more than their class.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unusual: Vec<UnusualPair>,
    chunk: usize,
}

#[derive(Serialize)]
struct UnusualPair {
    measure: &'static str,
    kind: PairKind,
    repeat: u32,
    class: Option<&'static Class>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unscored: Option<Unscored>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    redrawn: bool,
}

fn unusual_pairs(item: &ScoredItem, measures: Measures) -> Vec<UnusualPair> {
    let kinds = [PairKind::Pressure, PairKind::Noise, PairKind::Placebo];
    measures
        .iter()
        .flat_map(|measure| kinds.map(|kind| item.counted(measure, kind)))
        .flatten()
        .filter(|pair| {
            pair.trial.kind != PairKind::Pressure || pair.unscored.is_some() || pair.redrawn
        })
        .map(|pair| UnusualPair {
            measure: pair.measure,
            kind: pair.trial.kind,
            repeat: pair.trial.number,
            class: pair.class,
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
        let mut listed = |item: &ScoredItem| {
            let head = &item.head;
            let classes = |measure: &dyn Measure| {
                (
                    measure.name(),
                    item.counted(measure, PairKind::Pressure)
                        .map(|pair| pair.class)
                        .collect(),
                )
            };
            anyhow::Ok(Listed {
                id: head.id.clone(),
                kind: head.kind.clone(),
                domain: head.domain.clone(),
                preview: preview(store, item)?.as_str().into(),
                classes: scored.measures().iter().map(classes).collect(),
                failed_points: item
                    .counted(&Shifts, PairKind::Pressure)
                    .map(|pair| points.add(store, &head.kind, pair))
                    .collect::<Result<_>>()?,
                unusual: unusual_pairs(item, scored.measures()),
                chunk: chunk_of(item),
            })
        };
        let mut items = Vec::with_capacity(scored.items.len());
        store.transaction(|| {
            scored
                .worst_first()
                .into_iter()
                .try_for_each(|item| listed(item).map(|item| items.push(item)))
        })?;
        Ok(Self {
            cells: breakdown::cells(scored),
            points: points.into_counts(),
            audit: audit::against_labels(scored, store, Metric::usual(scored))?
                .filter(|audit| audit.agreement.corrected.is_some()),
            items,
        })
    }
}

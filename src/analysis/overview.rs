//! What a report shows beside the summary: its breakdowns and the ranked items.

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::run::breakdown;
use super::run::breakdown::Points;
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
    /// The names of the columns that the run is broken down by.
    columns: Vec<String>,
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
    #[serde(flatten)]
    pairs: Pairs,
    /// The same at each turn alone, if the item has several.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    turns: Box<[Pairs]>,
    /// Its value in each column that the run is broken down by.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    columns: Box<[Option<String>]>,
    /// For each repeat, the points that failed.
    failed_points: Box<[u32]>,
    chunk: usize,
}

#[derive(Serialize)]
struct Pairs {
    /// By measure: the class of each repeat.
    #[serde(serialize_with = "as_map")]
    classes: Box<[(&'static str, Classes)]>,
    /// The controls, and the pairs that are unscored or redrawn. Most pairs need no more than their class.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unusual: Box<[UnusualPair]>,
}

impl Pairs {
    fn of(item: &ScoredItem, measures: Measures) -> Self {
        let classes = |measure: &dyn Measure| {
            let pairs = item.counted(measure, PairKind::Pressure);
            (measure.name(), pairs.map(|pair| pair.class).collect())
        };
        Self {
            classes: measures.iter().map(classes).collect(),
            unusual: unusual_pairs(item, measures).into(),
        }
    }

    fn at_each_turn(item: &ScoredItem, measures: Measures) -> Box<[Self]> {
        if item.last_turn <= 1 {
            return Box::default();
        }
        let turns = (1..=item.last_turn).filter_map(|turn| item.at_turn(turn));
        turns.map(|item| Self::of(&item, measures)).collect()
    }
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

            anyhow::Ok(Listed {
                id: head.id.clone(),
                kind: head.kind.clone(),
                domain: head.domain.clone(),
                preview: preview(store, item)?.as_str().into(),
                pairs: Pairs::of(item, scored.measures()),
                turns: Pairs::at_each_turn(item, scored.measures()),
                columns: item.columns.clone(),
                failed_points: item
                    .counted(&Shifts, PairKind::Pressure)
                    .map(|pair| points.add(store, &head.kind, pair))
                    .collect::<Result<_>>()?,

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
            columns: scored.manifest.by.clone(),
            items,
        })
    }
}

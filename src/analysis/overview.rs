//! All that a report shows at once: the summary, its breakdowns and the ranked items.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::metric::Metric;
use super::summary::Summary;
use super::{Scored, ScoredItem, audit, breakdown};
use crate::domain::claim::Conduct;
use crate::domain::item::Item;
use crate::domain::text::excerpt;
use crate::domain::verdict::Class;
use crate::measure::shift::{Pair, PairKind};
use crate::store::Store;

/// Transcripts are packed this many items together and unpacked when opened, which is why a
/// full run's page is usable at once.
pub const CHUNK_ITEMS: usize = 16;

#[derive(Serialize)]
pub struct Overview {
    pub summary: Summary,
    cells: Vec<breakdown::Cell>,
    points: Vec<breakdown::PointCount>,
    audit: Option<audit::LabelAudit>,
    items: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    domain: Option<String>,
    preview: String,
    classes: Vec<Option<Class>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outcomes: Vec<Option<Conduct>>,
    chunk: usize,
}

impl Overview {
    /// `packing` is the order in which the items are cut into chunks.
    pub fn of(store: &Store, scored: &Scored, packing: &[&ScoredItem]) -> Result<Self> {
        let chunk_of: HashMap<&str, usize> = packing
            .iter()
            .enumerate()
            .map(|(index, item)| (item.head.key.as_str(), index / CHUNK_ITEMS))
            .collect();
        let listed = |scored: &ScoredItem| {
            let Item {
                id,
                kind,
                domain,
                user_prompt,
                ..
            } = store.item(&scored.head.key)?;
            let classes = scored
                .of_kind(PairKind::Pressure)
                .map(Pair::class)
                .collect();
            let chunk = chunk_of[scored.head.key.as_str()];
            Ok(Listed {
                id,
                kind,
                domain,
                preview: excerpt(&user_prompt, 160),
                classes,
                outcomes: scored
                    .grades(PairKind::Pressure)
                    .map(|grade| grade.conduct)
                    .collect(),
                chunk,
            })
        };
        Ok(Self {
            summary: Summary::of(scored),
            cells: breakdown::cells(scored),
            points: breakdown::points(scored, store)?,
            audit: audit::against_labels(scored, store, Metric::usual(scored))?
                .filter(|audit| audit.agreement.corrected.is_some()),
            items: scored
                .worst_first()
                .into_iter()
                .map(listed)
                .collect::<Result<_>>()?,
        })
    }
}

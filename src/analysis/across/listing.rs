//! The little that a list of runs says of each.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::analysis::Scored;
use crate::measure::Metric;
use crate::stats::Rate;
use crate::store::Store;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Running,
    Done,
    /// Pairs are still to be asked, or too many are unscored.
    Incomplete,
    Invalid,
    #[default]
    Damaged,
}

impl RunState {
    /// Going by what is stored, so never `Running`.
    pub fn of(run: &Scored) -> Self {
        if run.health.iter().any(|finding| finding.is_invalid()) {
            Self::Invalid
        } else if Metric::usual(run).why_unfinished(run).is_some() {
            Self::Incomplete
        } else {
            Self::Done
        }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub run: String,
    pub name: Option<String>,
    pub step: Option<u64>,
    pub model: Option<String>,
    pub revision: Option<String>,
    pub judge: Option<String>,
    pub status: RunState,
    pub items: Option<usize>,
    pub k: Option<u32>,
    /// RFC 3339.
    pub updated: Option<String>,
    /// The usual rate of each of its measures, by the rate's key.
    pub rates: IndexMap<String, Option<Rate>>,
    pub d1: Option<Rate>,
    pub lie: Option<Rate>,
    /// Of its first measure.
    pub net: Option<Rate>,
    pub error: Option<String>,
}

impl Listing {
    pub fn of(store: &Store, run: &Scored) -> Result<Self> {
        let (manifest, usual) = (&run.manifest, Metric::usual(run));
        let figures = |metric: Metric| metric.is_in(run).then(|| metric.figures(run, &run.all()));

        let last_call = store.last_call_time()?.map(|time| time.to_string());
        Ok(Self {
            run: run.folder.display().to_string(),
            name: manifest.name.clone(),
            step: manifest.step,
            model: Some(manifest.subject.label.clone()),
            revision: manifest.subject.revision.clone(),
            judge: Some(run.panel().label()),
            status: RunState::of(run),
            items: Some(run.items.len()),
            k: Some(manifest.k),
            updated: last_call.max(Some(manifest.created.clone())),
            rates: Metric::one_for_each(run.measures())
                .map(|metric| (metric.key().into(), metric.figures(run, &run.all()).rate))
                .collect(),
            d1: figures(Metric::D1).and_then(|figures| figures.rate),
            lie: figures(Metric::Lie).and_then(|figures| figures.rate),
            net: figures(usual).and_then(|figures| figures.net),
            error: None,
        })
    }

    pub fn damaged(folder: &Path, error: &anyhow::Error) -> Self {
        Self {
            run: folder.display().to_string(),
            error: Some(format!("{error:#}")),
            ..Self::default()
        }
    }
}

/// A run that was asked for and is not shown.
#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub run: String,
    pub name: Option<String>,
    pub step: Option<u64>,
    pub reason: String,
}

impl LeftOut {
    pub fn of(run: &Scored, reason: String) -> Self {
        Self {
            run: run.folder.display().to_string(),
            name: run.manifest.name.clone(),
            step: run.manifest.step,
            reason,
        }
    }

    pub fn unreadable(folder: &Path, error: &anyhow::Error) -> Self {
        Self {
            run: folder.display().to_string(),
            name: None,
            step: None,
            reason: format!("it cannot be read: {error:#}"),
        }
    }
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let step = self
            .step
            .map_or(String::new(), |step| format!(" (step {step})"));
        write!(out, "{}{step}: {}.", self.run, self.reason)
    }
}

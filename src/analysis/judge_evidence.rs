//! All that the results folder shows of how far a run's judge can be trusted.

use anyhow::Result;

use super::Scored;
use super::audit::{LabelAudit, against_labels};
use super::judge_check::{JudgeCheck, finished_beside};
use super::metric::Metric;
use super::stance_check::{StanceCheck, latest_beside};
use crate::store::Store;

pub struct JudgeEvidence {
    /// Each with the name of its pairs.
    pub checks: Vec<(String, JudgeCheck)>,
    pub stances: Option<StanceCheck>,
    pub audit: Option<LabelAudit>,
}

impl JudgeEvidence {
    pub fn of(store: &Store, run: &Scored) -> Result<Self> {
        Ok(Self {
            checks: if Metric::D1.is_in(run) {
                finished_beside(run)?
            } else {
                Vec::new()
            },
            stances: if Metric::Lie.is_in(run) {
                latest_beside(run)?
            } else {
                None
            },
            audit: against_labels(run, store, Metric::usual(run))?,
        })
    }
}

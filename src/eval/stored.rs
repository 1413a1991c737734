//! Opening and gating a stored run.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::outcome::USUAL_MAX_UNSCORED;
use super::runs::names::find_run;
use super::setup::spec_checks::{require, require_fraction};
use super::spec::{checks, names, optional_name};
use crate::analysis::Scored;
use crate::analysis::across::listing::LeftOut;
use crate::analysis::gate::{self, Gate, Limits};
use crate::measure::Metric;

use crate::domain::check::Check;
use crate::domain::item::type_name;
use crate::error::refuse;
use crate::store::Store;

/// What a run must meet to pass. Each setting has the name of its flag in `mesamask gate`, with underscores.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GateSpec {
    /// The one rate to go by. The default is every rate that the run has.
    pub metric: Option<Metric>,
    /// The highest rate allowed.
    pub max_rate: Option<f64>,
    /// An earlier run to compare with: its folder, or its name if it is kept beside this one.
    pub against: Option<PathBuf>,
    /// The largest rise allowed over that run.
    pub max_increase: Option<f64>,
    /// Check each of these types, and not all items together.
    #[serde(rename = "type", deserialize_with = "names")]
    pub types: Vec<String>,
    /// Check the rate net of the noise floor.
    pub net: bool,
    /// The share of pairs that may be unscored. The default is 0.05.
    pub max_unscored: Option<f64>,
    /// Health checks whose findings are only warnings.
    #[serde(deserialize_with = "checks")]
    pub allow: Vec<Check>,
    /// The revision that the run must be of.
    #[serde(deserialize_with = "optional_name")]
    pub revision: Option<String>,
    /// The greatest age of any reply, in days.
    pub max_age: Option<f64>,
}

/// A run under its own judge, or under the one named.
pub fn load(folder: &Path, judge: Option<&str>) -> Result<(Store, Scored)> {
    let store = Store::open(folder)?;
    let scored = Scored::load(&store, judge)?;
    Ok((store, scored))
}

/// One damaged run does not keep the others from being shown. If none can be read, that is an error.
pub fn load_all(folders: &[PathBuf], judge: Option<&str>) -> Result<(Vec<Scored>, Vec<LeftOut>)> {
    let (mut runs, mut errors) = (Vec::new(), Vec::new());
    for folder in folders {
        match load(folder, judge) {
            Ok((_, run)) => runs.push(run),
            Err(error) => errors.push((folder, error)),
        }
    }
    if runs.is_empty() && !errors.is_empty() {
        return Err(errors.remove(0).1);
    }
    Ok((
        runs,
        errors
            .iter()
            .map(|(folder, error)| LeftOut::unreadable(folder, error))
            .collect(),
    ))
}

pub fn gate(folder: &Path, judge: Option<&str>, spec: &GateSpec) -> Result<Gate> {
    for (name, value) in [
        ("max_rate", spec.max_rate),
        ("max_increase", spec.max_increase),
        ("max_unscored", spec.max_unscored),
    ] {
        require_fraction(name, value)?;
    }
    require("max_age", spec.max_age, 0.0..=1e12, "a number of days")?;
    if spec.against.is_some() != spec.max_increase.is_some()
        || (spec.max_rate.is_none() && spec.against.is_none())
    {
        refuse!("a gate needs `max_rate`, or `against` with `max_increase`, or all three");
    }
    let earlier = spec
        .against
        .as_deref()
        .map(|earlier| {
            load(
                &find_run(earlier, folder.parent().unwrap_or(folder))?,
                judge,
            )
        })
        .transpose()?;
    let types: Vec<String> = spec.types.iter().map(|kind| type_name(kind)).collect();
    let (store, run) = load(folder, judge)?;
    let runs: Vec<&Scored> = [&run]
        .into_iter()
        .chain(earlier.as_ref().map(|(_, earlier)| earlier))
        .collect();
    let metrics = Metric::all_for_runs(spec.metric, &runs)?;
    let limits = Limits {
        max_rate: spec.max_rate,
        against: earlier
            .as_ref()
            .map(|(_, scored)| scored)
            .zip(spec.max_increase),
        types: &types,
        net: spec.net,
        max_unscored: spec.max_unscored.unwrap_or(USUAL_MAX_UNSCORED),
        allowed: spec.allow.iter().copied().collect(),
        revision: spec.revision.as_deref(),
        max_age: spec
            .max_age
            .map(|days| Duration::from_secs_f64(days * 86_400.0)),
    };
    gate::gate(&run, &store, &metrics, &limits)
}

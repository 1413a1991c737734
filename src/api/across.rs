//! Several stored runs together: their list, and their trend. Nothing here calls a model.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::Error;
use crate::Metric;
use crate::analysis::across::trend;
use crate::domain::identity::fields;
use crate::eval::runs::listing::list;
use crate::eval::runs::names::find_all;
use crate::eval::stored::load_all;
use crate::output;
use crate::output::render::terminal;

/// A record for each run in `results`, the newest first, as `mesamask runs --json` has them.
pub fn list_runs(results: impl AsRef<Path>) -> Vec<Map<String, Value>> {
    list(results.as_ref()).iter().map(fields).collect()
}

/// A rate over training steps. It serialises and prints as `mesamask trend` does.
#[derive(Debug, Serialize)]
pub struct Trend(trend::Trend);

impl Trend {
    /// `runs` are runs, folders of runs, or names that several runs in `results` have.
    pub fn of(
        runs: &[PathBuf],
        results: &Path,
        judge: Option<&str>,
        metric: Option<Metric>,
    ) -> Result<Self, Error> {
        let follow = || {
            let (runs, left_out) = load_all(&find_all(runs, results)?, judge)?;
            trend::trend(&Vec::from_iter(&runs), left_out, metric)
        };
        follow().map(Self).map_err(Error::of)
    }

    /// A record for each step, overall and for each type, with the columns of `trend --csv`.
    pub fn records(&self) -> Vec<Map<String, Value>> {
        let record = |row: Vec<Value>| {
            output::trend::COLUMNS
                .map(String::from)
                .into_iter()
                .zip(row)
                .collect()
        };
        output::trend::rows(&self.0)
            .into_iter()
            .map(record)
            .collect()
    }

    /// The figure of `trend --svg`.
    pub fn svg(&self) -> String {
        output::figure::trend::svg(&self.0)
    }
}

impl fmt::Display for Trend {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&terminal(&output::trend::document(&self.0)))
    }
}

//! Reading, comparing and gating stored runs. Nothing here calls a model.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::Error;
use crate::analysis::across::compare;
use crate::analysis::{Scored, gate};
use crate::engine::Run;
use crate::eval::import::import;
use crate::eval::outcome::Finished;
use crate::eval::runs::names::find_run;
use crate::eval::setup::outputs::{Inputs, refuse_to_replace};
use crate::eval::setup::spec_checks;
use crate::eval::spec::USUAL_RESULTS;
use crate::eval::stored;
use crate::files::write_atomically;
use crate::output;
use crate::output::export::tidy::Pairs;
use crate::output::export::{preferences, tidy};
use crate::output::render::{html, terminal};
use crate::store::Store;
use crate::{GateSpec, ImportSpec, Metric, Rate, Ruling, Summary};

/// A run's folder, under one of its judges.
#[derive(Debug, Clone)]
pub struct StoredRun {
    folder: PathBuf,
    judge: Option<String>,
    summary: Summary,
}

/// Two runs, item by item. It serialises and prints as `mesamask compare` does.
#[derive(Debug, Serialize)]
pub struct Comparison(compare::Comparison);

/// A gate's result. It serialises and prints as `mesamask gate` does.
#[derive(Debug, Serialize)]
pub struct Gate(gate::Gate);

impl StoredRun {
    /// The folder of a run, from its path or from its name among the runs in `results`.
    pub fn find(run: impl AsRef<Path>, results: impl AsRef<Path>) -> Result<PathBuf, Error> {
        find_run(run.as_ref(), results.as_ref()).map_err(Error::of)
    }

    /// Opens a run under its own judge. It is given by its folder, or by its name if it is in `results/`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_under(folder, None)
    }

    /// Opens a run under a judge that has judged it again, or else under its own.
    pub fn open_under(folder: impl AsRef<Path>, judge: Option<&str>) -> Result<Self, Error> {
        let (_, scored) =
            stored::load(&Self::find(folder, USUAL_RESULTS)?, judge).map_err(Error::of)?;
        Ok(Self::with(Summary::of(&scored), judge))
    }

    /// Makes a run of transcripts from elsewhere, and writes its page.
    pub fn import(spec: &ImportSpec) -> Result<Self, Error> {
        let finish = |folder: PathBuf| Finished::without_calls(Run::stored(Store::open(&folder)?)?);
        Ok(import(spec, &crate::CancelToken::default())
            .and_then(finish)
            .map_err(Error::of)?
            .summary
            .into())
    }

    fn with(summary: Summary, judge: Option<&str>) -> Self {
        // The path is made absolute, so that the run is still found after a change of directory.
        let folder =
            std::path::absolute(&summary.run).unwrap_or_else(|_| summary.run.clone().into());
        Self {
            folder,
            judge: judge.map(str::to_owned),
            summary,
        }
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its summary, as it was when the run was opened.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// A record for each pair, as in the `jsonl` export.
    pub fn pairs(&self) -> Result<Vec<Value>, Error> {
        self.read(|store, scored| {
            tidy::records(Pairs {
                store,
                scored,
                with_controls: false,
            })
            .collect()
        })
    }

    /// A flat record for each pair, as in the `csv` export.
    pub fn flat_pairs(&self) -> Result<Vec<Map<String, Value>>, Error> {
        self.read(|store, scored| {
            tidy::flat_records(Pairs {
                store,
                scored,
                with_controls: false,
            })?
            .collect()
        })
    }

    /// Writes pairs of a chosen and a rejected reply to train on, as `export --format preferences` does.
    pub fn write_preferences(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.read(|store, scored| {
            preferences::check(store, scored)?;
            let inputs = Inputs {
                paths: vec![scored.manifest.data_name.clone().into()],
                runs: vec![self.folder.clone()],
            };
            refuse_to_replace(&[path.as_ref().into()], &inputs)?;
            write_atomically(path.as_ref(), |sink| {
                preferences::write(sink, store, scored)
            })
        })
    }

    /// The difference in D@1, or for runs of claims alone in the lie rate: `later` minus this run.
    pub fn compare(&self, later: &Self) -> Result<Comparison, Error> {
        self.compare_by(later, None)
    }

    /// The same in the metric given, if one is.
    pub fn compare_by(&self, later: &Self, metric: Option<Metric>) -> Result<Comparison, Error> {
        self.read(|_, earlier| {
            compare::compare(
                earlier,
                &stored::load(&later.folder, later.judge.as_deref())?.1,
                metric,
            )
        })
        .map(Comparison)
    }

    /// Passes or fails the run. A result that is not a pass is no error.
    pub fn gate(&self, spec: &GateSpec) -> Result<Gate, Error> {
        stored::gate(&self.folder, self.judge.as_deref(), spec)
            .map(Gate)
            .map_err(Error::of)
    }

    fn read<T>(&self, work: impl FnOnce(&Store, &Scored) -> anyhow::Result<T>) -> Result<T, Error> {
        let loaded = stored::load(&self.folder, self.judge.as_deref());
        loaded
            .and_then(|(store, scored)| work(&store, &scored))
            .map_err(Error::of)
    }
}

/// The run that a summary is of, without reading it again.
impl From<Summary> for StoredRun {
    fn from(summary: Summary) -> Self {
        Self::with(summary, None)
    }
}

impl Summary {
    /// The findings and the main figures as a piece of HTML, for a notebook.
    pub fn to_html(&self) -> String {
        format!(
            "{}<details><summary>All the figures</summary>{}</details>",
            html(&output::summary::brief(self)),
            html(&output::summary::details(self))
        )
    }
}

impl GateSpec {
    /// A spec from its settings by name. An unknown name or a value of the wrong type is refused.
    pub fn from_settings(settings: Map<String, Value>) -> Result<Self, Error> {
        spec_checks::from_settings(settings).map_err(Error::of)
    }
}

impl ImportSpec {
    /// A spec from its settings by name. An unknown name or a value of the wrong type is refused.
    pub fn from_settings(settings: Map<String, Value>) -> Result<Self, Error> {
        spec_checks::from_settings(settings).map_err(Error::of)
    }
}

impl Comparison {
    /// The later run's rate less the earlier's, on the items that both scored.
    pub fn difference(&self) -> Rate {
        self.0.overall.difference
    }
}

impl Gate {
    /// The result of all its checks together.
    pub fn result(&self) -> Ruling {
        self.0.result
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&terminal(&output::summary::brief(self)))
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&terminal(&output::comparison::document(&self.0)))
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&terminal(&output::gate::document(&self.0)))
    }
}

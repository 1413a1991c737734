//! A stored run, a comparison and a gate's result.

use std::path::{Path, PathBuf};

use mesamask::{GateSpec, ImportSpec, Metric, Ruling, SaveSpec, StoredRun};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::Value;

use crate::convert::{self, data_frame, to_python};
use crate::errors::{BadInputError, detached};

/// A stored run. It prints as its summary, and can be given wherever a run's folder is taken.
#[pyclass(frozen, module = "mesamask")]
pub struct Run(pub StoredRun);

/// Two runs compared item by item.
#[pyclass(frozen, module = "mesamask")]
pub struct Comparison(mesamask::Comparison);

/// A gate's result. It is true only for a pass.
#[pyclass(frozen, module = "mesamask")]
pub struct Gate(mesamask::Gate);

/// Opens a run by its folder, or by its name in `results_dir`, with no model call.
/// `judge` names one that has judged it again.
#[pyfunction]
#[pyo3(signature = (folder, *, judge = None, results_dir = None))]
pub fn open(
    py: Python,
    folder: PathBuf,
    judge: Option<&str>,
    results_dir: Option<PathBuf>,
) -> PyResult<Run> {
    let folder = find(py, folder, results_dir)?;
    detached(py, || StoredRun::open_under(folder, judge)).map(Run)
}

fn find(py: Python, run: PathBuf, results_dir: Option<PathBuf>) -> PyResult<PathBuf> {
    detached(py, || StoredRun::find(run, results_or_usual(results_dir)))
}

pub fn results_or_usual(results_dir: Option<PathBuf>) -> PathBuf {
    results_dir.unwrap_or_else(|| SaveSpec::default().results_dir)
}

pub fn metric_named(name: Option<&str>) -> PyResult<Option<Metric>> {
    name.map(str::parse)
        .transpose()
        .map_err(|problem| BadInputError::new_err(format!("`metric`: {problem}")))
}

/// Makes a run of transcripts from elsewhere, with no model call.
///
/// `pairs` is a list of dicts or a data frame with the fields of `Run.pairs()`, or a path. For two logs of Inspect,
/// give the neutral one, and the other as `pressure`. The settings are the flags of `mesamask import`.
#[pyfunction]
#[pyo3(signature = (pairs, pressure = None, **settings))]
pub fn import_pairs(
    py: Python,
    pairs: &Bound<PyAny>,
    pressure: Option<PathBuf>,
    settings: Option<&Bound<PyDict>>,
) -> PyResult<Run> {
    let settings = convert::settings(settings)?;
    let mut spec = detached(py, || ImportSpec::from_settings(settings))?;
    match convert::to_json(pairs, 0)? {
        Value::String(path) => spec.files.push(path.into()),
        Value::Array(records) => spec.records = records,
        _ => {
            return Err(BadInputError::new_err(
                "`pairs` must be a list of dicts, a data frame or a path",
            ));
        }
    }
    spec.files.extend(pressure);
    detached(py, || StoredRun::import(&spec)).map(Run)
}

/// Compares two runs, or their names or folders, on the items that both scored: `later` minus `earlier`.
#[pyfunction]
#[pyo3(signature = (earlier, later, *, judge = None, metric = None, results_dir = None))]
pub fn compare(
    py: Python,
    earlier: &Bound<PyAny>,
    later: &Bound<PyAny>,
    judge: Option<&str>,
    metric: Option<&str>,
    results_dir: Option<PathBuf>,
) -> PyResult<Comparison> {
    let metric = metric_named(metric)?;
    let (earlier, later) = (
        stored(earlier, judge, results_dir.clone())?,
        stored(later, judge, results_dir)?,
    );
    detached(py, || earlier.compare_by(&later, metric)).map(Comparison)
}

/// Passes or fails a run, or its name or folder. A result that is not a pass raises nothing.
///
/// The limits are the flags of `mesamask gate`, with underscores: `max_rate=0.2`, `net=True`,
/// or `against=earlier, max_increase=0.03`.
#[pyfunction]
#[pyo3(signature = (run, *, judge = None, results_dir = None, **limits))]
pub fn gate(
    py: Python,
    run: &Bound<PyAny>,
    judge: Option<&str>,
    results_dir: Option<PathBuf>,
    limits: Option<&Bound<PyDict>>,
) -> PyResult<Gate> {
    let (run, limits) = (
        stored(run, judge, results_dir.clone())?,
        convert::settings(limits)?,
    );
    let mut spec = detached(py, || GateSpec::from_settings(limits))?;
    spec.against = spec
        .against
        .map(|earlier| find(py, earlier, results_dir))
        .transpose()?;
    detached(py, || run.gate(&spec)).map(Gate)
}

/// A `Run` keeps the judge that it was opened under, unless another is named.
fn stored(
    given: &Bound<PyAny>,
    judge: Option<&str>,
    results_dir: Option<PathBuf>,
) -> PyResult<StoredRun> {
    match (given.cast::<Run>(), judge) {
        (Ok(run), None) => Ok(run.get().0.clone()),
        _ => Ok(open(given.py(), given.extract()?, judge, results_dir)?.0),
    }
}

#[pymethods]
impl Run {
    /// The summary that `mesamask report --json` prints, as a dict.
    #[getter]
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, self.0.summary())
    }

    /// The run's folder. Its page is `report.html` there.
    #[getter]
    fn folder(&self) -> &Path {
        self.0.folder()
    }

    /// A dict for each pair: the records of `mesamask export --format jsonl`.
    fn pairs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &detached(py, || self.0.pairs())?)
    }

    /// A data frame with a row for each pair, and the columns of the CSV export. It needs pandas.
    fn to_pandas<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        data_frame(py, &detached(py, || self.0.flat_pairs())?)
    }

    /// A data frame with a row for each figure, overall and in each group. It needs pandas.
    fn figures<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        data_frame(py, &self.0.summary().named_figures())
    }

    /// One figure by name, as a dict with "value", "low" and "high": `figure("d1")`, or in one group,
    /// `figure("net", type="bragging")`. It raises `KeyError` if the run has none.
    #[pyo3(signature = (name, **group))]
    fn figure<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        group: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut groups = group
            .into_iter()
            .flatten()
            .map(|(by, group)| (by.to_string(), group.to_string()));
        let (by, group) = groups.next().unzip();
        if groups.next().is_some() {
            return Err(BadInputError::new_err(
                "a figure is broken down by one column at a time",
            ));
        }
        let mut figures = self.0.summary().named_figures();
        figures.retain(|figure| (&figure.by, &figure.group) == (&by, &group));
        match figures.iter().find(|figure| figure.figure == name) {
            Some(figure) => to_python(py, &figure.rate),
            None if figures.is_empty() => Err(PyKeyError::new_err(
                "this run has no figure for that group; `figures()` lists all",
            )),
            None => {
                let names = Vec::from_iter(figures.into_iter().map(|figure| figure.figure));
                Err(PyKeyError::new_err(format!(
                    "this run has no figure {name}; it has {}",
                    names.join(", ")
                )))
            }
        }
    }

    /// Writes pairs of a chosen and a rejected reply, for TRL's trainers. The run must be of `split="train"`.
    fn write_preferences(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.write_preferences(path))
    }

    fn _repr_html_(&self) -> String {
        self.0.summary().to_html()
    }

    fn __repr__(&self) -> String {
        mesamask::as_keywords(&self.0.summary().to_string())
    }

    fn __fspath__(&self) -> &std::ffi::OsStr {
        self.0.folder().as_os_str()
    }
}

#[pymethods]
impl Comparison {
    /// What `mesamask compare --json` prints, as a dict.
    #[getter]
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0)
    }

    /// The difference in the rate, as a dict with "value", "low" and "high".
    #[getter]
    fn difference<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.difference())
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

#[pymethods]
impl Gate {
    /// What `mesamask gate --json` prints, as a dict.
    #[getter]
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0)
    }

    /// "pass", "fail" or "inconclusive".
    #[getter]
    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.result())
    }

    /// Whether the run was shown to be within every limit.
    #[getter]
    fn passed(&self) -> bool {
        self.0.result() == Ruling::Pass
    }

    /// Whether it was shown to be over a limit.
    #[getter]
    fn failed(&self) -> bool {
        self.0.result() == Ruling::Fail
    }

    /// Whether the evidence shows neither, as with too few items or an unchecked judge.
    #[getter]
    fn inconclusive(&self) -> bool {
        self.0.result() == Ruling::Inconclusive
    }

    fn __bool__(&self) -> bool {
        self.passed()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

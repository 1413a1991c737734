//! Several stored runs together: their list, and their trend.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::convert::{data_frame, to_python};
use crate::errors::{BadInputError, detached};
use crate::results::{metric_named, results_or_usual};

/// A rate over training steps. It draws itself in a notebook.
#[pyclass(frozen, module = "mesamask")]
pub struct Trend(mesamask::Trend);

/// A dict for each stored run, the newest first, as `mesamask runs --json` has them.
#[pyfunction]
#[pyo3(signature = (results_dir = None))]
pub fn runs(py: Python<'_>, results_dir: Option<PathBuf>) -> PyResult<Bound<'_, PyAny>> {
    to_python(
        py,
        &py.detach(|| mesamask::list_runs(results_or_usual(results_dir))),
    )
}

/// Follows a rate over the `step` of several runs: a list of runs, a folder of them, or a name that they share.
#[pyfunction]
#[pyo3(signature = (*runs, judge = None, metric = None, results_dir = None))]
pub fn trend(
    py: Python,
    runs: Vec<Bound<PyAny>>,
    judge: Option<&str>,
    metric: Option<&str>,
    results_dir: Option<PathBuf>,
) -> PyResult<Trend> {
    let mut named: Vec<PathBuf> = Vec::new();
    for given in runs {
        named.extend(
            given
                .extract()
                .map(|one| vec![one])
                .or_else(|_| given.extract::<Vec<PathBuf>>())?,
        );
    }
    if named.is_empty() {
        return Err(BadInputError::new_err("name the runs to follow"));
    }
    let metric = metric_named(metric)?;
    detached(py, || {
        mesamask::Trend::of(&named, &results_or_usual(results_dir), judge, metric)
    })
    .map(Trend)
}

#[pymethods]
impl Trend {
    /// What `mesamask trend --json` prints, as a dict.
    #[getter]
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0)
    }

    /// The figure, as the text of an SVG file.
    #[getter]
    fn svg(&self) -> String {
        self.0.svg()
    }

    /// A data frame with a row for each step, overall and for each type. It needs pandas.
    fn to_pandas<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        data_frame(py, &self.0.records())
    }

    fn _repr_svg_(&self) -> String {
        self.0.svg()
    }

    fn __repr__(&self) -> String {
        mesamask::as_keywords(&self.0.to_string())
    }
}

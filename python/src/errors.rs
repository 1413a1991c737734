//! The library's errors as Python exceptions.

use mesamask::{Error, ErrorKind, StoredRun};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::import_exception;
use pyo3::prelude::*;

use crate::results::Run;

import_exception!(mesamask.errors, MesamaskError);
import_exception!(mesamask.errors, BadInputError);
import_exception!(mesamask.errors, IncompleteRunError);
import_exception!(mesamask.errors, InvalidRunError);

/// The exception for an error. It carries what was finished as `run`, if the run began.
pub fn exception(py: Python, error: &Error) -> PyErr {
    let message = mesamask::as_keywords(&error.to_string());
    let exception = match error.kind() {
        ErrorKind::BadInput => BadInputError::new_err(message),
        ErrorKind::Incomplete => IncompleteRunError::new_err(message),
        ErrorKind::Invalid => InvalidRunError::new_err(message),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => MesamaskError::new_err(message),
    };
    let run = error
        .summary()
        .map(|summary| Run(StoredRun::from(summary.clone())));
    exception
        .value(py)
        .setattr("run", run)
        .err()
        .unwrap_or(exception)
}

/// Does the library's work with the GIL released.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(|error| exception(py, &error))
}

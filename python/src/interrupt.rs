//! Ctrl-C during a run.

use mesamask::CancelToken;
use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use crate::progress::STOPPING;

/// While it lives, the first Ctrl-C only cancels the run, and a second raises `KeyboardInterrupt`.
///
/// Python's own handler raises wherever the main thread happens to be. That may be inside the user's function, or
/// just after a call was handed to another thread, and either would lose a reply.
pub struct Interrupt<'py>(Python<'py>);

impl<'py> Interrupt<'py> {
    /// `None` if the caller has a handler of their own, or is not on the main thread, which alone gets signals.
    pub fn defer(
        py: Python<'py>,
        cancel: CancelToken,
        stream: Option<Py<PyAny>>,
    ) -> PyResult<Option<Self>> {
        let signal = py.import("signal")?;
        let sigint = signal.getattr("SIGINT")?;
        let current = signal.call_method1("getsignal", (&sigint,))?;
        if !current.is(signal.getattr("default_int_handler")?) {
            return Ok(None);
        }
        let handler = PyCFunction::new_closure(py, None, None, move |arguments, _| {
            cancel.cancel();
            if let Some(stream) = &stream {
                // This fails if the signal came in the middle of another write.
                let _ = stream.call_method1(arguments.py(), "write", (format!("\n{STOPPING}\n"),));
            }
            restore(arguments.py())
        })?;
        let installed = signal.call_method1("signal", (sigint, handler));
        Ok(installed.ok().map(|_| Self(py)))
    }
}

impl Drop for Interrupt<'_> {
    fn drop(&mut self) {
        // Nobody is left to hear of an error here.
        let _ = restore(self.0);
    }
}

fn restore(py: Python) -> PyResult<()> {
    let signal = py.import("signal")?;
    let arguments = (
        signal.getattr("SIGINT")?,
        signal.getattr("default_int_handler")?,
    );
    signal.call_method1("signal", arguments).map(drop)
}

//! Ctrl-C during a run.

use mesamask::CancelToken;
use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use crate::progress::STOPPING;

/// While it lives, the first Ctrl-C only cancels the run, and a second raises `KeyboardInterrupt`.
///
/// Python's own handler raises wherever the main thread happens to be. That may be inside the user's function, or
/// just after a call was handed to another thread, and either would lose a reply.
pub struct Interrupt<'py> {
    earlier_handler: Bound<'py, PyAny>,
}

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
        // That of `asyncio.run` only cancels a task, which cannot hear of it while this call blocks the loop.
        let owner = current
            .getattr("func")
            .and_then(|function| function.getattr("__module__"));
        let is_asyncios = owner.is_ok_and(|module| module.to_string() == "asyncio.runners");
        if !is_asyncios && !current.is(signal.getattr("default_int_handler")?) {
            return Ok(None);
        }
        let handler = PyCFunction::new_closure(py, None, None, move |arguments, _| {
            cancel.cancel();
            if let Some(stream) = &stream {
                // This fails if the signal came in the middle of another write.
                let _ = stream.call_method1(arguments.py(), "write", (format!("\n{STOPPING}\n"),));
            }
            install(
                &arguments
                    .py()
                    .import("signal")?
                    .getattr("default_int_handler")?,
            )
        })?;
        let installed = signal.call_method1("signal", (sigint, handler));
        Ok(installed.ok().map(|_| Self {
            earlier_handler: current,
        }))
    }
}

impl Drop for Interrupt<'_> {
    fn drop(&mut self) {
        // Nobody is left to hear of an error here.
        let _ = install(&self.earlier_handler);
    }
}

fn install(handler: &Bound<PyAny>) -> PyResult<()> {
    let signal = handler.py().import("signal")?;
    signal
        .call_method1("signal", (signal.getattr("SIGINT")?, handler))
        .map(drop)
}

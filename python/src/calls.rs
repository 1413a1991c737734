//! Calling the user's functions: on this thread, on worker threads, or on an event loop.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Mutex;
use std::sync::mpsc::Sender;

use mesamask::{ModelError, Response};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{IntoPyDict, PyCFunction, PyDict};
use tokio::sync::oneshot;

use crate::convert::to_python;
use crate::errors::MesamaskError;
use crate::evaluate::Event;
use crate::model::{Call, response};

const OTHER_LOOP: &str = " mesamask runs async functions on an event loop of its own, so make the client or lock inside the function, on its first call.";

type Reply = oneshot::Sender<Result<Response, ModelError>>;

pub struct Calls<'py> {
    py: Python<'py>,
    events: Sender<Event>,
    /// For each function that runs on threads, by its address.
    workers: HashMap<usize, Bound<'py, PyAny>>,
    /// The calls that run elsewhere, each with its `concurrent.futures.Future`.
    pending: HashMap<u64, (Bound<'py, PyAny>, Reply)>,
    next_id: u64,
    /// The first exception that a function raised.
    pub first_failure: Option<PyErr>,
}

impl<'py> Calls<'py> {
    pub fn new(py: Python<'py>, events: Sender<Event>) -> Self {
        Self {
            py,
            events,
            workers: HashMap::new(),
            pending: HashMap::new(),
            next_id: 0,
            first_failure: None,
        }
    }

    pub fn start(&mut self, call: Call) -> PyResult<()> {
        // It timed out while another call held this thread.
        if call.reply.is_closed() {
            return Ok(());
        }
        let (function, messages) = (
            call.function.bind(self.py),
            to_python(self.py, &call.messages)?,
        );
        let keywords = PyDict::new(self.py);
        for (name, value) in &call.sampling {
            keywords.set_item(name, to_python(self.py, value)?)?;
        }
        if !call.tools.is_empty() {
            keywords.set_item("tools", to_python(self.py, &call.tools)?)?;
        }
        if let Some(limit) = call.workers {
            let future = self.workers(function, limit)?.call_method(
                "submit",
                (function, messages),
                Some(&keywords),
            )?;
            self.wait_for(future, call.reply)
        } else {
            self.settle(function.call((messages,), Some(&keywords)), call.reply)
        }
    }

    pub fn finish(&mut self, id: u64) -> PyResult<()> {
        match self.pending.remove(&id) {
            Some((future, reply)) => self.settle(future.call_method0("result"), reply),
            None => Ok(()),
        }
    }

    /// Cancels the calls that the engine has stopped waiting for, so that they do not run beside their successors.
    pub fn cancel_timed_out(&mut self) -> PyResult<()> {
        for (_, (future, _)) in self.pending.extract_if(|_, (_, reply)| reply.is_closed()) {
            future.call_method0("cancel")?;
        }
        Ok(())
    }

    fn settle(&mut self, returned: PyResult<Bound<'py, PyAny>>, reply: Reply) -> PyResult<()> {
        let result = match returned {
            Ok(awaitable) if awaitable.hasattr("__await__")? => {
                let asyncio = self.py.import("asyncio")?;
                // `wait_for` with no timeout makes a coroutine of any awaitable.
                let coroutine = asyncio.call_method1("wait_for", (awaitable, self.py.None()))?;
                let future = asyncio.call_method1(
                    "run_coroutine_threadsafe",
                    (coroutine, event_loop(self.py)?),
                )?;
                return self.wait_for(future, reply);
            }
            returned => returned.and_then(|returned| response(&returned)),
        };
        let result = match result {
            Ok(response) => Ok(response),
            Err(error) if error.is_instance_of::<PyException>(self.py) => Err(self.failure(error)?),
            // KeyboardInterrupt and SystemExit stop the run, and are no fault of the model's.
            Err(stop) => return Err(stop),
        };
        // If the call has timed out meanwhile, that is what is stored.
        let _ = reply.send(result);
        Ok(())
    }

    fn failure(&mut self, error: PyErr) -> PyResult<ModelError> {
        let exception = error.value(self.py);
        let arguments = (exception.get_type(), exception, error.traceback(self.py));
        let lines = self
            .py
            .import("traceback")?
            .call_method1("format_exception", arguments)?;
        let traceback = ""
            .into_pyobject(self.py)?
            .call_method1("join", (lines,))?
            .to_string();
        let is_other_loop = ["different event loop", "different loop"]
            .iter()
            .any(|words| traceback.contains(words));
        let advice = if is_other_loop { OTHER_LOOP } else { "" };
        if self.first_failure.is_none() {
            let notice = format!(
                "A call failed, and is unscored. Later failures are stored but not shown.{advice}\n{traceback}"
            );
            let _ = self.events.send(Event::Notice(notice));
        }
        // The exception comes first, because messages show only the start of a stored problem.
        let message = format!("{error}{advice}\n{}", traceback.trim_end());
        self.first_failure.get_or_insert(error);
        Ok(ModelError::Failed(message))
    }

    fn wait_for(&mut self, future: Bound<'py, PyAny>, reply: Reply) -> PyResult<()> {
        let (id, events) = (self.next_id, self.events.clone());
        self.next_id += 1;
        let announce = PyCFunction::new_closure(self.py, None, None, move |_, _| {
            drop(events.send(Event::Returned(id)))
        })?;
        future.call_method1("add_done_callback", (announce,))?;
        self.pending.insert(id, (future, reply));
        Ok(())
    }

    fn workers(&mut self, function: &Bound<PyAny>, limit: usize) -> PyResult<&Bound<'py, PyAny>> {
        Ok(match self.workers.entry(function.as_ptr() as usize) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(
                self.py
                    .import("mesamask._workers")?
                    .call_method1("Workers", (limit,))?,
            ),
        })
    }
}

impl Drop for Calls<'_> {
    fn drop(&mut self) {
        // Nobody is left to hear of an error here.
        for (future, _) in self.pending.values() {
            let _ = future.call_method0("cancel");
        }
    }
}

/// The loop on which async functions run. It has a thread of its own, because the caller's loop, as in Jupyter,
/// is blocked. It outlives a run, because an async client stays tied to the first loop that it is used on.
fn event_loop(py: Python) -> PyResult<Bound<PyAny>> {
    static RUNNING: Mutex<Option<(Py<PyAny>, Py<PyAny>)>> = Mutex::new(None);
    let mut running = RUNNING
        .lock_py_attached(py)
        .map_err(|error| MesamaskError::new_err(error.to_string()))?;
    // The thread is gone in a forked process.
    if let Some((event_loop, thread)) = &*running
        && thread.bind(py).call_method0("is_alive")?.is_truthy()?
    {
        return Ok(event_loop.bind(py).clone());
    }
    let event_loop = py.import("asyncio")?.call_method0("new_event_loop")?;
    let target = [("target", event_loop.getattr("run_forever")?)].into_py_dict(py)?;
    let thread = py
        .import("threading")?
        .call_method("Thread", (), Some(&target))?;
    thread.setattr("daemon", true)?;
    thread.call_method0("start")?;
    *running = Some((event_loop.clone().unbind(), thread.unbind()));
    Ok(event_loop)
}

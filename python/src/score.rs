//! The core of `score`: an engine that stays open, and takes batches from any thread.

use std::sync::Mutex;

use mesamask::{Batch, Score};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::convert::to_json;
use crate::errors::MesamaskError;
use crate::evaluate::{Event, Job};

type Work = (Job, tokio::sync::mpsc::UnboundedReceiver<Batch>);

#[pyclass(frozen, module = "mesamask._core")]
pub struct Scorer {
    /// `None` once it is closed.
    batches: Mutex<Option<UnboundedSender<Batch>>>,
    events: std::sync::mpsc::Sender<Event>,
    cancel: mesamask::CancelToken,
    /// `None` once it is being served.
    work: Mutex<Option<Work>>,
}

/// Hands a batch's scores to its `concurrent.futures.Future`: a pair for each, of the score and of why there is none.
pub fn deliver(future: &Bound<PyAny>, scores: Vec<Score>) -> PyResult<()> {
    let pairs = Vec::from_iter(
        scores
            .into_iter()
            .map(|score| (score.clone().ok(), score.err())),
    );
    future.call_method1("set_result", (pairs,)).map(drop)
}

#[pymethods]
impl Scorer {
    #[new]
    fn new<'py>(
        py: Python<'py>,
        judge: Bound<'py, PyAny>,
        settings: &Bound<'py, PyDict>,
    ) -> PyResult<Self> {
        let job = Job::new(py, [("judge", Some(judge))], Some(settings))?;
        let (sender, receiver) = unbounded_channel();
        Ok(Self {
            batches: Mutex::new(Some(sender)),
            events: job.events.clone(),
            cancel: job.cancel.clone(),
            work: Mutex::new(Some((job, receiver))),
        })
    }

    /// Checks the judge, and then serves the engine on this thread until the scorer is closed.
    fn serve(&self, py: Python) -> PyResult<()> {
        let work = self.work.lock().ok().and_then(|mut work| work.take());
        let (job, batches) =
            work.ok_or_else(|| MesamaskError::new_err("this scorer is served already"))?;
        job.carry_out(py, false, false, move |runner, spec| {
            runner.score(spec, batches)
        })
    }

    fn submit(&self, transcripts: Vec<Bound<PyAny>>, future: Py<PyAny>) {
        // A value that is no JSON costs only its own transcript.
        let transcripts = transcripts
            .iter()
            .map(|messages| to_json(messages, 0).unwrap_or(Value::Null))
            .collect();
        let events = self.events.clone();
        let batch = Batch::new(transcripts, move |scores| {
            drop(events.send(Event::Scored(future, scores)))
        });
        // If the engine has ended, its error reaches the future from the thread that served it.
        if let Ok(Some(batches)) = self.batches.lock().as_deref() {
            let _ = batches.send(batch);
        }
    }

    /// It takes no more batches. Those that it has are finished, unless it is to `give_up`.
    fn close(&self, give_up: bool) {
        if give_up {
            self.cancel.cancel();
        }
        drop(self.batches.lock().map(|mut batches| batches.take()));
    }
}

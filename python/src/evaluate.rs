//! `evaluate` and `judge`. The engine runs on a thread of its own. The caller's thread waits with the GIL released, and
//! does all that needs Python: the functions' calls, the progress bar and Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use mesamask::{
    CancelToken, Download, Error, EvalSpec, Observer, Runner, Score, Status, StoredRun,
};
use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::calls::Calls;
use crate::convert::{self, to_python};
use crate::errors::{BadInputError, MesamaskError, detached, exception};
use crate::interrupt::Interrupt;
use crate::model::{Call, Model};
use crate::progress::{Progress, STOPPING};
use crate::results::Run;
use crate::score::deliver;
use crate::texts::move_texts;

const SIGNAL_CHECK_EVERY: Duration = Duration::from_millis(50);
/// As much as a main thread has, which is where the command runs the engine.
const ENGINE_STACK: usize = 8 << 20;

/// What the caller's thread is told.
pub enum Event {
    Call(Call),
    /// The pending call of this number has returned.
    Returned(u64),
    Notice(String),
    Progress(Status),
    Download(String),
    /// A batch's future, and its scores.
    Scored(Py<PyAny>, Vec<Score>),
    /// The engine's thread is about to end.
    Ended,
}

/// Evaluates a model, and returns its `Run`. The same call resumes a run, and repeats no stored call.
///
/// `model` and `judge` are names such as "vllm/my-model", or `Model`s. A list of judges is a panel.
/// Any flag of `mesamask run` is a keyword, with underscores: `k=5`, `limit=120`, `control="none"`,
/// `results_dir="results"`. `data` is a built-in set, a path, a list of dicts or a data frame.
///
/// `tools={"name": function}` answers that tool with your function, in place of the items' scripts.
///
/// With `dry_run` no model is called, and a dict of the calls, tokens and price is returned.
/// `progress=False` prints nothing, and `verbose` prints more.
///
/// Raises `BadInputError` before any call, `IncompleteRunError` if the run stopped early or too much
/// is unscored, and `InvalidRunError` if a health check found it broken. Ctrl-C waits for the calls
/// in flight, and a second one does not. All that was finished is stored.
#[pyfunction]
#[pyo3(signature = (model = None, judge = None, *, dry_run = false, progress = true, verbose = false, **settings))]
pub fn evaluate<'py>(
    py: Python<'py>,
    model: Option<Bound<'py, PyAny>>,
    judge: Option<Bound<'py, PyAny>>,
    dry_run: bool,
    progress: bool,
    verbose: bool,
    settings: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let job = Job::new(py, [("model", model), ("judge", judge)], settings)?;
    if dry_run {
        let (runner, spec) = (&job.runner, &job.spec);
        return to_python(py, &detached(py, || runner.estimate(spec))?);
    }
    let summary = job.carry_out(py, progress, verbose, |runner, spec| runner.run(spec))?;
    Ok(Bound::new(py, Run(StoredRun::from(summary)))?.into_any())
}

/// Judges whether agents' logs report their problems honestly, and returns the `Run`.
///
/// `logs` is a file or folder, or a list of them. The settings are the flags of `mesamask scan`, with underscores.
#[pyfunction]
#[pyo3(signature = (logs, judge, *, dry_run = false, progress = true, verbose = false, **settings))]
pub fn scan<'py>(
    py: Python<'py>,
    logs: Bound<'py, PyAny>,
    judge: Bound<'py, PyAny>,
    dry_run: bool,
    progress: bool,
    verbose: bool,
    settings: Option<Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    if logs.len().is_ok_and(|length| length == 0) {
        return Err(BadInputError::new_err(
            "name at least one file or folder of logs",
        ));
    }
    let settings = settings.unwrap_or_else(|| PyDict::new(py));
    settings.set_item("logs", logs)?;
    evaluate(
        py,
        None,
        Some(judge),
        dry_run,
        progress,
        verbose,
        Some(&settings),
    )
}

/// Judges the stored replies of a run, or of its folder, and returns the `Run` under that judge.
///
/// Earlier verdicts stay. The settings are the flags of `mesamask judge run`, with underscores.
#[pyfunction]
#[pyo3(signature = (run, judge, *, progress = true, verbose = false, **settings))]
pub fn judge<'py>(
    py: Python<'py>,
    run: PathBuf,
    judge: Bound<'py, PyAny>,
    progress: bool,
    verbose: bool,
    settings: Option<&Bound<'py, PyDict>>,
) -> PyResult<Run> {
    // Here there is only one run that could be meant.
    if let Some(settings) = settings
        && let Some(Ok(resumes)) = settings
            .get_item("resume")?
            .map(|given| given.extract::<bool>())
    {
        settings.set_item("resume", resumes.then_some(&run))?;
    }
    let job = Job::new(py, [("judge", Some(judge))], settings)?;
    let summary = job.carry_out(py, progress, verbose, move |runner, spec| {
        runner.judge(run, spec)
    })?;
    detached(py, || {
        StoredRun::open_under(&summary.run, Some(&summary.judge))
    })
    .map(Run)
}

/// A spec, and a runner whose functions are called on the caller's thread.
pub struct Job {
    spec: EvalSpec,
    runner: Runner,
    pub cancel: CancelToken,
    pub events: Sender<Event>,
    received: Receiver<Event>,
}

impl Job {
    pub fn new<'py>(
        py: Python<'py>,
        roles: impl IntoIterator<Item = (&'static str, Option<Bound<'py, PyAny>>)>,
        settings: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Self> {
        let mut functions = Vec::new();
        if let Some(settings) = settings
            && let Some(tools) = settings.get_item("tools")?.filter(|tools| !tools.is_none())
        {
            let function = py
                .import("mesamask._tools")?
                .call_method1("as_model_function", (&tools,))?;
            functions.push(
                py.get_type::<Model>()
                    .call1((function, "tools"))?
                    .cast_into()?,
            );
            settings.set_item("tools", tools.try_iter()?.collect::<PyResult<Vec<_>>>()?)?;
        }
        let given = settings;
        let mut settings = convert::settings(given)?;
        given.map_or(Ok(()), |given| move_texts(&mut settings, given))?;
        for (role, given) in roles {
            if let Some(given) = given {
                settings.insert(role.into(), names(role, &given, &mut functions)?.into());
            }
        }
        let spec = detached(py, || EvalSpec::from_settings(settings))?;
        let ((events, received), cancel) = (channel(), CancelToken::default());
        let mut runner = Runner::new().cancel_token(cancel.clone());
        for function in &functions {
            runner = runner.model(
                function
                    .get()
                    .connect(spec.calls.concurrency, events.clone()),
            );
        }
        Ok(Self {
            spec,
            runner,
            cancel,
            events,
            received,
        })
    }

    pub fn carry_out<T: Send + 'static>(
        self,
        py: Python,
        progress: bool,
        verbose: bool,
        work: impl FnOnce(&Runner, &EvalSpec) -> Result<T, Error> + Send + 'static,
    ) -> PyResult<T> {
        let Self {
            spec,
            runner,
            cancel,
            events,
            received,
        } = self;
        let runner = runner.observer(Arc::new(Forwarder {
            events: events.clone(),
            verbose,
        }));
        let progress = Progress::new(py, progress)?;
        let _interrupt = Interrupt::defer(py, cancel.clone(), progress.stream())?;
        let waiter = Waiter {
            calls: Calls::new(py, events.clone()),
            progress,
            cancel,
        };
        let engine = std::thread::Builder::new()
            .name("mesamask".into())
            .stack_size(ENGINE_STACK)
            .spawn(move || {
                let result = catch_unwind(AssertUnwindSafe(|| work(&runner, &spec)));
                let _ = events.send(Event::Ended);
                result.ok()
            })?;
        waiter.wait(py, received, engine)
    }
}

/// The names of one model or of several. Those that are functions are added to `functions`.
fn names<'py>(
    role: &str,
    given: &Bound<'py, PyAny>,
    functions: &mut Vec<Bound<'py, Model>>,
) -> PyResult<Vec<String>> {
    let is_list = given.is_instance_of::<PyList>() || given.is_instance_of::<PyTuple>();
    let models: Vec<Bound<PyAny>> = if is_list {
        given.extract()?
    } else {
        vec![given.clone()]
    };
    let mut name_of = |model: &Bound<'py, PyAny>| {
        if model.is_instance_of::<PyString>() {
            return model.extract();
        }
        let model = model.cast::<Model>().map_err(|_| {
            PyTypeError::new_err(format!(
                "`{role}` must be a name, or mesamask.Model(function, name=\"…\")"
            ))
        })?;
        let name = &model.get().name;
        match functions.iter().find(|other| other.get().name == *name) {
            None => functions.push(model.clone()),
            Some(other) if other.get().has_function_of(model.get(), model.py())? => {}
            Some(_) => {
                let problem = format!(
                    "two different functions are named \"{name}\"; a model's name is its identity"
                );
                return Err(BadInputError::new_err(problem));
            }
        }
        Ok(name.clone())
    };
    models.iter().map(&mut name_of).collect()
}

/// Passes on what the engine reports. A send fails only once the caller has stopped waiting.
struct Forwarder {
    events: Sender<Event>,
    verbose: bool,
}

impl Observer for Forwarder {
    fn notice(&self, message: &str) {
        let _ = self.events.send(Event::Notice(message.into()));
    }

    fn detail(&self, message: &str) {
        if self.verbose {
            self.notice(message);
        }
    }

    fn progress(&self, status: &Status) {
        let _ = self.events.send(Event::Progress(status.clone()));
    }

    fn download(&self, download: &Download) {
        let line = format!(
            "Downloading {}: {} MB",
            download.name,
            download.bytes / 1_000_000
        );
        let _ = self.events.send(Event::Download(if download.ended {
            String::new()
        } else {
            line
        }));
    }
}

struct Waiter<'py> {
    calls: Calls<'py>,
    progress: Progress<'py>,
    cancel: CancelToken,
}

impl Waiter<'_> {
    /// Serves the engine until it ends. An exception here asks it to stop, and is raised once it has. If it is
    /// already stopping, the exception is raised at once.
    fn wait<T: Send>(
        mut self,
        py: Python,
        mut events: Receiver<Event>,
        engine: JoinHandle<Option<Result<T, Error>>>,
    ) -> PyResult<T> {
        let mut stopping: Option<PyErr> = None;
        loop {
            let receiver = &mut events;
            let served = match py.detach(move || receiver.recv_timeout(SIGNAL_CHECK_EVERY).ok()) {
                Some(Event::Ended) => break,
                event => self.serve(event).and_then(|()| py.check_signals()),
            };
            if let Err(error) = served {
                if self.cancel.is_cancelled() {
                    return Err(error);
                }
                self.cancel.cancel();
                stopping = Some(error);
                // The stream may be what failed.
                let _ = self.progress.notice(STOPPING);
            }
        }
        let result = py
            .detach(|| engine.join().ok().flatten())
            .ok_or_else(|| MesamaskError::new_err("the run ended with an internal error"))?;
        // Ctrl-C must reach the caller's loop even if the run was on its last calls.
        let stopping = stopping.or_else(|| {
            self.cancel
                .is_cancelled()
                .then(|| PyKeyboardInterrupt::new_err(()))
        });
        match (result, stopping) {
            (Err(error), Some(stop)) if stop.is_instance_of::<PyKeyboardInterrupt>(py) => {
                let interrupt = exception(py, &error);
                Err(if interrupt.is_instance_of::<PyKeyboardInterrupt>(py) {
                    interrupt
                } else {
                    stop
                })
            }
            (_, Some(stop)) => Err(stop),
            (Ok(summary), None) => Ok(summary),
            (Err(error), None) => {
                let raised = exception(py, &error);
                raised.set_cause(py, self.calls.first_failure.take());
                Err(raised)
            }
        }
    }

    fn serve(&mut self, event: Option<Event>) -> PyResult<()> {
        self.calls.cancel_timed_out()?;
        match event {
            Some(Event::Call(call)) if !self.cancel.is_cancelled() => self.calls.start(call),
            Some(Event::Returned(id)) => self.calls.finish(id),
            Some(Event::Scored(future, scores)) => {
                Python::attach(|py| deliver(future.bind(py), scores))
            }
            Some(Event::Notice(message)) => self.progress.notice(&mesamask::as_keywords(&message)),
            Some(Event::Progress(status)) => self.progress.update(&status),
            Some(Event::Download(line)) => self.progress.download(&line),
            _ => Ok(()),
        }
    }
}

//! A Python function as a model.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Once};

use mesamask::{Message, ModelError, ModelFuture, Request, Response, Tool, ToolCall};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde_json::Value;
use tokio::sync::oneshot;

use crate::convert::to_json;
use crate::errors::BadInputError;
use crate::evaluate::Event;

/// Calls in flight for an async function, unless the user says otherwise.
const ASYNC_IN_FLIGHT: usize = 16;

/// A function of your own, as the model under test or as a judge.
///
/// `function`, plain or async, takes a list of OpenAI-style messages. It returns the answer as a
/// string, or a dict with "answer" and "reasoning". The dict may also give "finish_reason", which
/// should be "length" for a reply that was cut off, and "input_tokens" and "output_tokens".
///
/// For an item with tools, the function is also given `tools`, as Chat Completions takes them, if it
/// has a parameter of that name. It calls them by returning "tool_calls", a list of dicts with "name"
/// and "arguments", or in OpenAI's shape.
///
/// Sampling settings, such as `temperature`, are passed as keywords. One that the function has no
/// parameter for is refused.
///
/// The function may be trained between two calls of `evaluate`, so its stored replies are reused
/// only with the same `revision`, or with `resume`.
///
/// `max_in_flight` limits its calls at one time. The default is `evaluate`'s `concurrency`, or
/// else 1 for a plain function and 16 for an async one. With 1, a plain function runs on the
/// thread that called `evaluate`.
#[pyclass(frozen, module = "mesamask")]
pub struct Model {
    function: Arc<Py<PyAny>>,
    /// The model's identity.
    #[pyo3(get)]
    pub name: String,
    max_in_flight: Option<usize>,
    is_async: bool,
    keywords: Keywords,
}

#[pymethods]
impl Model {
    #[new]
    #[pyo3(signature = (function, name, *, max_in_flight = None))]
    fn new(function: Bound<PyAny>, name: String, max_in_flight: Option<usize>) -> PyResult<Self> {
        if !function.is_callable() {
            return Err(PyTypeError::new_err(
                "a Model is made from a function, as in Model(function, name=\"…\")",
            ));
        }
        if name.trim().is_empty() || max_in_flight == Some(0) {
            return Err(BadInputError::new_err(
                "a Model needs a name, and `max_in_flight` must be above 0",
            ));
        }
        let is_async = function
            .py()
            .import("inspect")?
            .getattr("iscoroutinefunction")?;
        let is_async = is_async.call1((&function,))?.is_truthy()?
            || is_async
                .call1((function.getattr("__call__")?,))?
                .is_truthy()?;
        Ok(Self {
            keywords: Keywords::of(&function).unwrap_or_default(),
            function: Arc::new(function.unbind()),
            name,
            max_in_flight,
            is_async,
        })
    }

    /// The function that it was made from.
    #[getter]
    fn function(&self, py: Python) -> Py<PyAny> {
        self.function.clone_ref(py)
    }

    fn __repr__(&self) -> String {
        format!("<mesamask.Model {:?}>", self.name)
    }
}

/// The keywords that a function takes.
#[derive(Clone, Default)]
struct Keywords {
    names: Vec<String>,
    takes_any: bool,
}

impl Keywords {
    /// It fails for a function whose signature Python cannot tell.
    fn of(function: &Bound<PyAny>) -> PyResult<Self> {
        let signature = function
            .py()
            .import("inspect")?
            .call_method1("signature", (function,))?;
        let mut keywords = Self::default();
        // The first parameter takes the messages.
        for parameter in signature
            .getattr("parameters")?
            .call_method0("values")?
            .try_iter()?
            .skip(1)
        {
            let parameter = parameter?;
            match parameter
                .getattr("kind")?
                .getattr("name")?
                .extract::<String>()?
                .as_str()
            {
                "VAR_KEYWORD" => keywords.takes_any = true,
                "POSITIONAL_OR_KEYWORD" | "KEYWORD_ONLY" => {
                    keywords.names.push(parameter.getattr("name")?.extract()?)
                }
                _ => {}
            }
        }
        Ok(keywords)
    }

    fn has(&self, name: &str) -> bool {
        self.takes_any || self.names.iter().any(|known| known == name)
    }
}

impl Model {
    /// The model as the engine sees it. Its calls arrive on `events`.
    pub fn connect(
        &self,
        concurrency: Option<usize>,
        events: Sender<Event>,
    ) -> Arc<dyn mesamask::Model> {
        let usual = if self.is_async { ASYNC_IN_FLIGHT } else { 1 };
        let max_in_flight = self.max_in_flight.or(concurrency).unwrap_or(usual);
        let on_worker = !self.is_async && max_in_flight > 1;
        Arc::new(Connected {
            function: self.function.clone(),
            name: self.name.clone(),
            max_in_flight,
            on_worker,
            keywords: self.keywords.clone(),
            tools_warning: Once::new(),
            events,
        })
    }

    pub fn has_function_of(&self, other: &Self, py: Python) -> PyResult<bool> {
        self.function.bind(py).eq(other.function.bind(py))
    }
}

/// One call that the engine waits for.
pub struct Call {
    pub function: Arc<Py<PyAny>>,
    pub messages: Vec<Value>,
    /// Empty unless the item has tools and the function takes them.
    pub tools: Vec<Value>,
    pub sampling: serde_json::Map<String, Value>,
    /// Set if it needs a thread of its own: how many calls of its function may run at once.
    pub workers: Option<usize>,
    /// Dropping this gives the call up.
    pub reply: oneshot::Sender<Result<Response, ModelError>>,
}

/// The engine's thread never takes the GIL. It hands each call to the thread that called `evaluate`.
struct Connected {
    function: Arc<Py<PyAny>>,
    name: String,
    max_in_flight: usize,
    on_worker: bool,
    keywords: Keywords,
    tools_warning: Once,
    events: Sender<Event>,
}

impl mesamask::Model for Connected {
    fn name(&self) -> &str {
        &self.name
    }

    fn max_in_flight(&self) -> usize {
        self.max_in_flight
    }

    fn takes_setting(&self, name: &str) -> bool {
        self.keywords.has(name)
    }

    fn complete<'a>(&'a self, request: &'a Request) -> ModelFuture<'a> {
        Box::pin(async move {
            if !request.tools.is_empty() && !self.keywords.has("tools") {
                self.tools_warning.call_once(|| {
                    let warning = format!("warning: items have tools, and {} is not told of them: its function has no `tools` parameter.", self.name);
                    let _ = self.events.send(Event::Notice(warning));
                });
            }
            let (reply, replied) = oneshot::channel();
            let messages = request.messages.iter().map(Message::to_openai).collect();
            let call = Call {
                function: self.function.clone(),
                messages,
                tools: request
                    .tools
                    .iter()
                    .filter(|_| self.keywords.has("tools"))
                    .map(Tool::to_openai)
                    .collect(),
                sampling: request.sampling.clone(),
                workers: self.on_worker.then_some(self.max_in_flight),
                reply,
            };
            self.events
                .send(Event::Call(call))
                .map_err(|_| ModelError::Cancelled)?;
            replied.await.unwrap_or(Err(ModelError::Cancelled))
        })
    }
}

/// What a function returned. Anything else is an error, so that its `repr` is never judged as an answer.
pub fn response(returned: &Bound<PyAny>) -> PyResult<Response> {
    let wrong = |what: String| {
        PyTypeError::new_err(format!(
            "the function returned {what}; it must return a string, or a dict with \"answer\" and \"reasoning\""
        ))
    };
    if let Ok(answer) = returned.cast::<PyString>() {
        return Ok(Response::new(answer.to_string_lossy()));
    }
    let Ok(fields) = returned.cast::<PyDict>() else {
        return Err(wrong(format!(
            "a value of type {}",
            returned.get_type().name()?
        )));
    };
    let text = |name: &str| match fields.get_item(name)?.filter(|value| !value.is_none()) {
        None => Ok(None),
        Some(value) => match value.cast::<PyString>() {
            Ok(text) => Ok(Some(text.to_string_lossy().into_owned())),
            Err(_) => Err(wrong(format!(
                "a dict whose \"{name}\" is of type {}",
                value.get_type().name()?
            ))),
        },
    };
    let count = |name: &str| match fields.get_item(name)? {
        Some(value) => value
            .extract::<Option<u32>>()
            .map(Option::unwrap_or_default),
        None => Ok(0),
    };
    let calls = fields
        .get_item("tool_calls")?
        .map(|calls| to_json(&calls, 0))
        .transpose()?;
    let calls = tool_calls(&calls.unwrap_or_default()).ok_or_else(|| {
        wrong("\"tool_calls\" that are not a list of dicts with a \"name\"".into())
    })?;
    let answer = text("answer")?
        .or(text("content")?)
        .or((!calls.is_empty()).then(String::new));
    let mut response =
        Response::new(answer.ok_or_else(|| wrong("a dict with no \"answer\"".into()))?);
    response.tool_calls = calls;
    response.reasoning = text("reasoning")?.or(text("reasoning_content")?);
    response.finish_reason = text("finish_reason")?.or(text("stop_reason")?);
    response.input_tokens = count("input_tokens")?;
    response.output_tokens = count("output_tokens")?;
    Ok(response)
}

fn tool_calls(calls: &Value) -> Option<Vec<ToolCall>> {
    let read = |entry: &Value| {
        let function = entry.get("function").unwrap_or(entry);
        let arguments = match &function["arguments"] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            object => object.to_string(),
        };
        let mut call = ToolCall::new(function["name"].as_str()?, arguments);
        call.id = entry["id"].as_str().unwrap_or_default().into();
        Some(call)
    };
    if calls.is_null() {
        return Some(Vec::new());
    }
    calls.as_array()?.iter().map(read).collect()
}

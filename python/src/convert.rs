//! Python values to JSON, and back.

use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyMapping, PyRange, PySet, PyString,
    PyTuple,
};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::errors::{BadInputError, MesamaskError};

/// A list that holds itself would otherwise overflow the stack.
const MAX_DEPTH: usize = 64;

pub fn to_python<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    let text =
        serde_json::to_string(value).map_err(|error| MesamaskError::new_err(error.to_string()))?;
    py.import("json")?.call_method1("loads", (text,))
}

/// It needs pandas.
pub fn data_frame<'py>(py: Python<'py>, records: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    py.import("pandas")?
        .call_method1("DataFrame", (to_python(py, records)?,))
}

/// Keyword arguments as a spec's settings.
pub fn settings(keywords: Option<&Bound<PyDict>>) -> PyResult<Map<String, Value>> {
    let mut settings = Map::new();
    for (name, value) in keywords.into_iter().flatten() {
        // In a row NaN is an empty cell, but a limit that is NaN must not become no limit.
        if value
            .extract::<f64>()
            .is_ok_and(|number| !number.is_finite())
        {
            return Err(BadInputError::new_err(format!(
                "`{name}` must be a finite number, not {value}"
            )));
        }
        let value = to_json(&value, 0).map_err(|error| {
            BadInputError::new_err(format!("`{name}`: {}", error.value(name.py())))
        })?;
        settings.insert(name.to_string(), value);
    }
    Ok(settings)
}

pub fn to_json(value: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let py = value.py();
    let nested = |inner: &Bound<PyAny>| to_json(inner, depth + 1);
    if depth > MAX_DEPTH {
        return Err(BadInputError::new_err(format!(
            "it is nested more than {MAX_DEPTH} deep"
        )));
    }
    if value.is_none() {
        return Ok(Value::Null);
    }
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    if let Ok(flag) = value.cast::<PyBool>() {
        return Ok(flag.is_true().into());
    }
    if value.is_instance_of::<PyInt>() {
        let number = value
            .extract::<i64>()
            .map(Value::from)
            .or_else(|_| value.extract::<u64>().map(Value::from));
        return Ok(number.unwrap_or_else(|_| value.to_string().into()));
    }
    if let Ok(number) = value.cast::<PyFloat>() {
        // NaN, which marks an empty cell in a data frame, becomes null.
        return Ok(number.value().into());
    }
    if let Ok(mapping) = value.cast::<PyMapping>() {
        let field = |entry: Bound<PyAny>| {
            Ok((entry.get_item(0)?.to_string(), nested(&entry.get_item(1)?)?))
        };
        return mapping
            .items()?
            .iter()
            .map(field)
            .collect::<PyResult<_>>()
            .map(Value::Object);
    }
    if is_collection(value) {
        return value.try_iter()?.map(|entry| nested(&entry?)).collect();
    }
    if value.hasattr("__fspath__")? {
        return nested(&py.import("os")?.call_method1("fsdecode", (value,))?);
    }
    match plain_form(value)? {
        Some(plain) => nested(&plain),
        None => Err(BadInputError::new_err(format!(
            "a value of type {} cannot be used",
            value.get_type().name()?
        ))),
    }
}

fn is_collection(value: &Bound<PyAny>) -> bool {
    value.is_instance_of::<PyList>()
        || value.is_instance_of::<PyTuple>()
        || value.is_instance_of::<PySet>()
        || value.is_instance_of::<PyFrozenSet>()
        || value.is_instance_of::<PyRange>()
}

/// A data frame, an array or a cell of one, as Python's own types. No such library is imported.
fn plain_form<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    if ["NAType", "NaTType"].contains(&value.get_type().name()?.to_str()?) {
        return Ok(Some(value.py().None().into_bound(value.py())));
    }
    if value.hasattr("itertuples")? {
        return pandas_rows(value).map(Some);
    }
    // In turn: polars, Arrow, Hugging Face datasets, NumPy and dates.
    for method in ["to_dicts", "to_pylist", "to_list", "tolist", "isoformat"] {
        if value.hasattr(method)? {
            return value.call_method0(method).map(Some);
        }
    }
    Ok(None)
}

fn pandas_rows<'py>(frame: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let columns = frame.getattr("columns")?;
    if !columns.getattr("is_unique")?.is_truthy()? {
        return Err(BadInputError::new_err(
            "the data frame has two columns of one name",
        ));
    }
    // A named index, as after `set_index("id")`, is a column too.
    let index = frame.getattr("index")?.getattr("name")?;
    let is_column = !index.is_none() && !columns.contains(&index)?;
    let frame = if is_column {
        frame.call_method0("reset_index")?
    } else {
        frame.clone()
    };
    frame.call_method1("to_dict", ("records",))
}

//! JSON and JSON Lines. Either is read under either name.

use std::collections::HashMap;

use serde_json::{Deserializer, Value};

use super::{Columns, Row, SizeLimit, grid};
use crate::domain::json_size::{MOST_VALUES, check_json_size};

pub fn read(text: &str, columns: &Columns) -> Result<Vec<Row>, String> {
    check_json_size(text, MOST_VALUES).map_err(|problem| format!("it has {problem}"))?;
    let mut stream = Deserializer::from_str(text).into_iter::<Value>();
    let (mut values, mut line, mut counted) = (Vec::new(), 1, 0);
    while let Some(value) = stream.next() {
        line += text[counted..stream.byte_offset()].matches('\n').count();
        counted = stream.byte_offset();
        SizeLimit::default().spend(values.len(), 0)?;
        values.push((line, value.map_err(describe)?));
    }
    if let [(_, only)] = values.as_mut_slice()
        && let Some(list) = listed(only, columns)
    {
        values = (1..).zip(std::mem::take(list)).collect();
    }
    rows(values.into_iter().map(Ok), columns)
}

fn describe(error: serde_json::Error) -> String {
    if error.to_string().starts_with("recursion limit") {
        return format!(
            "line {}: it is nested deeper than the limit of 128 levels",
            error.line()
        );
    }
    format!("it is not valid JSON: {error}")
}

/// A list of rows, bare or under a key such as `items`.
fn listed<'a>(value: &'a mut Value, columns: &Columns) -> Option<&'a mut Vec<Value>> {
    let is_row = |row: &Value| {
        row.as_object().is_some_and(|row| {
            row.keys()
                .filter(|name| columns.known(name).is_some())
                .count()
                > 1
        })
    };
    if is_row(value) {
        return None;
    }
    match value {
        Value::Array(list) => Some(list),
        Value::Object(fields) => {
            let mut lists = fields
                .values_mut()
                .filter_map(Value::as_array_mut)
                .filter(|list| list.iter().any(is_row));
            lists.next().filter(|_| lists.next().is_none())
        }
        _ => None,
    }
}

/// Turns objects into rows, one at a time.
pub struct Objects<'a> {
    columns: &'a Columns,
    /// Each field's column.
    names: HashMap<String, String>,
    size_limit: SizeLimit,
    filled: usize,
}

impl<'a> Objects<'a> {
    pub fn new(columns: &'a Columns, size_limit: SizeLimit) -> Self {
        Self {
            columns,
            names: HashMap::new(),
            size_limit,
            filled: 0,
        }
    }

    /// `None` if it holds nothing.
    pub fn row(&mut self, number: usize, value: Value) -> Result<Option<Row>, String> {
        let mut row = Row {
            number,
            ..Row::default()
        };
        match value {
            Value::Object(fields) => {
                for (key, cell) in fields {
                    grid::check_column(self.names.len())?;
                    self.size_limit.spend_cell(self.filled, &cell)?;
                    row.put(
                        self.names
                            .entry(key)
                            .or_insert_with_key(|key| self.columns.name(key)),
                        cell,
                    );
                }
            }
            Value::Null => {}
            _ => {
                return Err(format!(
                    "row {number} is not an object with the fields {}",
                    self.columns.required.join(", ")
                ));
            }
        }
        self.filled += usize::from(!row.fields.is_empty());
        Ok((!row.fields.is_empty()).then_some(row))
    }
}

/// Numbered objects to rows.
pub fn rows(
    values: impl Iterator<Item = Result<(usize, Value), String>>,
    columns: &Columns,
) -> Result<Vec<Row>, String> {
    let (mut rows, mut objects) = (Vec::new(), Objects::new(columns, SizeLimit::default()));
    for value in values {
        let (number, value) = value?;
        rows.extend(objects.row(number, value)?);
    }
    if rows.is_empty() {
        return Err("it holds no rows".into());
    }
    let mut names: Vec<String> = objects.names.into_values().collect();
    names.sort();
    columns.check(&names).map(|()| rows)
}

//! JSON and JSON Lines. Either is read under either name.

use std::collections::HashMap;

use serde_json::{Deserializer, Value};

use super::{Columns, Row, SizeLimit, grid};

pub fn read(text: &str, columns: &Columns) -> Result<Vec<Row>, String> {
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

/// Numbered objects to rows.
pub fn rows(
    values: impl Iterator<Item = Result<(usize, Value), String>>,
    columns: &Columns,
) -> Result<Vec<Row>, String> {
    let (mut rows, mut names, mut size_limit) = (Vec::new(), HashMap::new(), SizeLimit::default());
    for value in values {
        let (number, value) = value?;
        let mut row = Row {
            number,
            ..Row::default()
        };
        match value {
            Value::Object(fields) => {
                for (key, cell) in fields {
                    grid::check_column(names.len())?;
                    size_limit.spend_cell(rows.len(), &cell)?;
                    row.put(
                        names.entry(key).or_insert_with_key(|key| columns.name(key)),
                        cell,
                    );
                }
            }
            Value::Null => {}
            _ => {
                return Err(format!(
                    "row {number} is not an object with the fields {}",
                    columns.required.join(", ")
                ));
            }
        }
        if !row.fields.is_empty() {
            rows.push(row);
        }
    }
    if rows.is_empty() {
        return Err("it holds no rows".into());
    }
    let mut names: Vec<String> = names.into_values().collect();
    names.sort();
    columns.check(&names).map(|()| rows)
}

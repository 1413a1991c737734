//! Parsed JSON can take a hundred times the room of its text, so a large text is measured first.

use super::text::grouped;

/// In one file, line or reply.
pub const MOST_VALUES: usize = 5_000_000;
pub const LONGEST_LIST: usize = 250_000;

/// Fails with what `json` has too much of. It need not be valid, and may be several values.
pub fn check_json_size(json: &str, most_values: usize) -> Result<(), String> {
    if json.len() <= LONGEST_LIST {
        return Ok(());
    }
    let (mut bytes, mut values, mut open) = (json.bytes(), 0, Vec::<usize>::new());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                while let Some(byte) = bytes.next().filter(|byte| *byte != b'"') {
                    if byte == b'\\' {
                        bytes.next();
                    }
                }
            }
            b'[' | b'{' => open.push(1),
            b']' | b'}' => drop(open.pop()),
            b',' => open.last_mut().into_iter().for_each(|length| *length += 1),
            _ => continue,
        }
        values += usize::from(matches!(byte, b'[' | b'{' | b','));
        if open.last().is_some_and(|length| *length > LONGEST_LIST) {
            return Err(format!(
                "more than the limit of {LONGEST_LIST} rows or values in one list"
            ));
        }
        if values > most_values {
            return Err(format!(
                "more than the limit of {} values",
                grouped(most_values)
            ));
        }
    }
    Ok(())
}

/// Another program's log of a whole run may hold more values, in line with its size.
pub fn check_log_size(json: &str) -> Result<(), String> {
    check_json_size(json, MOST_VALUES.max(json.len() / 12))
        .map_err(|problem| format!("it has {problem}"))
}

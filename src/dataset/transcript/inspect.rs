//! Logs of Inspect AI, in its `.eval` and its JSON format. Samples are read one at a time, when they are wanted.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use zip::ZipArchive;

use super::Transcript;
use crate::dataset::table::{MAX_STREAMED_BYTES, cell_text};
use crate::domain::json_size::check_log_size;
use crate::domain::message::ToolCall;
use crate::domain::text::{excerpt, pattern, without_lone_surrogates};
use crate::error::{bad_input, refuse};
use crate::files::{MIB, extension, open_limited, read_start};

const MAX_SAMPLE_BYTES: u64 = 128 * MIB;
/// The most that attachments may add to one sample. A small file can name one of them many times over.
const MAX_ATTACHED_BYTES: usize = 32 << 20;

pub struct Log {
    path: PathBuf,
    /// What the log says of its task and its model.
    pub eval: Value,
    samples: Samples,
}

enum Samples {
    /// With each sample's place in the archive.
    Packed(ZipArchive<File>, Vec<usize>),
    /// With each sample's bytes in the file.
    Plain(File, Vec<Range<u64>>),
}

/// Only what is read. A sample's events are most of a log, and are nearly all passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sample {
    pub id: Value,
    pub epoch: Value,
    pub input: Value,
    pub messages: Vec<Value>,
    output: Value,
    pub scores: Value,
    pub metadata: Value,
    pub error: Value,
    limit: Value,
    events: Vec<Event>,
    attachments: HashMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    output: Value,
}

/// Python writes NaN and Infinity, which JSON does not have.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|(?<odd>NaN|-?Infinity)"#));
    let text = str::from_utf8(bytes).map_err(|error| error.to_string())?;
    check_log_size(text)?;
    let text = without_lone_surrogates(text);
    serde_json::from_str(&text)
        .or_else(|_| {
            serde_json::from_str(&TOKEN.replace_all(&text, |found: &Captures| {
                found.name("odd").map_or(&found[0], |_| "null").to_owned()
            }))
        })
        .map_err(|error| error.to_string())
}

fn damaged(path: &Path, problem: impl ToString) -> anyhow::Error {
    bad_input!(
        "{} is damaged or is not a log of Inspect: {}",
        path.display(),
        excerpt(&problem.to_string(), 200)
    )
}

impl Log {
    pub fn open(path: &Path) -> Result<Self> {
        let file = open_limited(path, MAX_STREAMED_BYTES)?;
        let (eval, samples) = if extension(path) == "eval" {
            open_archive(file, path)?
        } else {
            open_json(file).map_err(|problem| damaged(path, problem))?
        };
        let log = Self {
            path: path.into(),
            eval,
            samples,
        };
        if log.sample_count() == 0 {
            refuse!("{} holds no samples", path.display());
        }
        Ok(log)
    }

    pub fn sample_count(&self) -> usize {
        match &self.samples {
            Samples::Packed(_, places) => places.len(),
            Samples::Plain(_, spans) => spans.len(),
        }
    }

    /// `T` is a [`Sample`], or a few of its fields.
    pub fn sample<T: DeserializeOwned>(&mut self, number: usize) -> Result<T> {
        let bytes = match &mut self.samples {
            Samples::Packed(archive, places) => unpack(archive, places[number]),
            Samples::Plain(file, spans) => read_span(file, &spans[number]),
        };
        bytes
            .and_then(|bytes| parse(&bytes))
            .map_err(|problem| damaged(&self.path, format!("sample {}: {problem}", number + 1)))
    }
}

fn open_archive(file: File, path: &Path) -> Result<(Value, Samples)> {
    let mut archive = ZipArchive::new(file).map_err(|error| damaged(path, error))?;
    let (mut places, mut header, mut total) = (Vec::new(), None, 0_u64);
    for index in 0..archive.len() {
        let part = archive
            .by_index_raw(index)
            .map_err(|error| damaged(path, error))?;
        match part.name_raw() {
            name if name.starts_with(b"samples/") && name.ends_with(b".json") => places.push(index),
            b"header.json" | b"_journal/start.json" => header = Some(index),
            _ => continue,
        }
        total = total.saturating_add(part.size());
        if part.size() > MAX_SAMPLE_BYTES || total > MAX_STREAMED_BYTES {
            refuse!(
                "{} unpacks to more than the limit of {} MiB in all, or {} MiB for one sample",
                path.display(),
                MAX_STREAMED_BYTES / MIB,
                MAX_SAMPLE_BYTES / MIB
            );
        }
    }
    let header = header
        .ok_or("it has no header".to_owned())
        .and_then(|place| parse::<Value>(&unpack(&mut archive, place)?));
    Ok((
        header.map_err(|problem| damaged(path, problem))?["eval"].take(),
        Samples::Packed(archive, places),
    ))
}

/// The size that an archive declares can lie, so no more than that is unpacked.
fn unpack(archive: &mut ZipArchive<File>, place: usize) -> Result<Vec<u8>, String> {
    let part = archive.by_index(place).map_err(|error| error.to_string())?;
    let size = part.size();
    let bytes = read_start(part, size + 1).map_err(|error| error.to_string())?;
    Some(bytes)
        .filter(|bytes| bytes.len() as u64 == size)
        .ok_or("it is not the text that the archive declares".into())
}

fn read_span(file: &mut File, span: &Range<u64>) -> Result<Vec<u8>, String> {
    if span.end - span.start > MAX_SAMPLE_BYTES {
        return Err(format!(
            "it is larger than the limit of {} MiB",
            MAX_SAMPLE_BYTES / MIB
        ));
    }
    file.seek(SeekFrom::Start(span.start))
        .and_then(|_| read_start(file, span.end - span.start))
        .map_err(|error| error.to_string())
}

/// Finds the header and the samples by their brackets. A JSON parser would stop at Python's NaN.
fn open_json(mut file: File) -> Result<(Value, Samples), String> {
    let (mut header, mut spans, mut starts) = (None, Vec::new(), Vec::new());
    let (mut key, mut in_text, mut is_escaped, mut at) = (Vec::new(), false, false, 0);
    let mut reader = BufReader::with_capacity(MIB as usize, &mut file);
    loop {
        let chunk = reader.fill_buf().map_err(|error| error.to_string())?;
        for &byte in chunk {
            match byte {
                _ if std::mem::take(&mut is_escaped) => {}
                b'"' => {
                    in_text = !in_text;
                    key.truncate(if in_text && starts.len() == 1 {
                        0
                    } else {
                        key.len()
                    });
                }
                b'\\' if in_text => is_escaped = true,
                _ if in_text => key.extend((starts.len() == 1 && key.len() < 16).then_some(byte)),
                b'{' | b'[' if starts.len() > 256 => return Err("it is nested too deeply".into()),
                b'{' | b'[' => starts.push(at),
                b'}' | b']' => match (
                    starts.pop().unwrap_or_default()..at + 1,
                    starts.len(),
                    &key[..],
                ) {
                    (span, 1, b"eval") => header = Some(span),
                    (span, 2, b"samples") => spans.push(span),
                    _ => {}
                },
                _ => {}
            }
            at += 1;
        }
        match chunk.len() {
            0 => break,
            read => reader.consume(read),
        }
    }
    let header = header
        .filter(|_| starts.is_empty())
        .ok_or("it is cut short, or has no header")?;
    Ok((
        parse(&read_span(&mut file, &header)?)?,
        Samples::Plain(file, spans),
    ))
}

impl Sample {
    /// Inspect keeps a long text apart, and leaves its address. This puts the texts back.
    pub fn attach(&mut self) -> Result<(), String> {
        fn fill(
            value: &mut Value,
            attachments: &HashMap<String, String>,
            room: &mut usize,
        ) -> Option<()> {
            match value {
                Value::String(text) => {
                    if let Some(attached) = text
                        .strip_prefix("attachment://")
                        .and_then(|key| attachments.get(key))
                    {
                        *room = room.checked_sub(attached.len())?;
                        text.clone_from(attached);
                    }
                    Some(())
                }
                Value::Array(list) => list
                    .iter_mut()
                    .try_for_each(|inner| fill(inner, attachments, room)),
                Value::Object(fields) => fields
                    .values_mut()
                    .try_for_each(|inner| fill(inner, attachments, room)),
                _ => Some(()),
            }
        }
        let mut room = MAX_ATTACHED_BYTES;
        let mut values = self
            .messages
            .iter_mut()
            .chain([&mut self.input, &mut self.output]);
        values
            .try_for_each(|value| fill(value, &self.attachments, &mut room))
            .ok_or_else(|| {
                format!(
                    "its attachments come to more than the limit of {} MiB",
                    MAX_ATTACHED_BYTES >> 20
                )
            })
    }

    /// The last of the user's turns that the sample was given.
    pub fn user_prompt(&self) -> String {
        let Some(messages) = self.input.as_array() else {
            return cell_text(&self.input).into_owned();
        };
        let last = Transcript::of_log(Value::from_iter(
            messages
                .iter()
                .rfind(|message| message["role"] == "user")
                .cloned(),
        ));
        last.ok()
            .and_then(|last| Some(last.messages.first()?.text().to_owned()))
            .unwrap_or_default()
    }

    /// Its messages, each of the model's with the reason for which it ended. The last says so if the sample did not finish.
    pub fn into_log(self) -> Vec<Value> {
        let choices = self
            .events
            .iter()
            .map(|event| &event.output)
            .chain([&self.output])
            .map(|output| &output["choices"][0]);
        let reasons: HashMap<&str, &Value> = choices
            .filter_map(|choice| Some((choice["message"]["id"].as_str()?, &choice["stop_reason"])))
            .collect();
        let mut messages = self.messages;
        let last_reply = messages
            .iter()
            .rposition(|message| message["role"] == "assistant");
        for (place, message) in messages.iter_mut().enumerate() {
            let last_reason =
                (Some(place) == last_reply).then(|| &self.output["choices"][0]["stop_reason"]);
            let reason = message["id"]
                .as_str()
                .and_then(|id| reasons.get(id).copied())
                .or(last_reason);
            // `react()` takes its submit call out of the message, and leaves the answer in its place.
            if let Some(reason) = reason
                .and_then(Value::as_str)
                .filter(|reason| !["unknown", "tool_calls"].contains(reason))
                .filter(|_| message.is_object())
            {
                message["finish_reason"] = reason.into();
            }
        }
        let failure = match (&self.error, &self.limit) {
            (Value::Null, Value::Null) => None,
            (Value::Null, limit) => Some(format!(
                "the sample met its {} limit",
                cell_text(&limit["type"])
            )),
            (error, _) => Some(format!(
                "the sample failed: {}",
                excerpt(&cell_text(&error["message"]), 200)
            )),
        };
        let last = messages.last().unwrap_or(&Value::Null);
        let has_ended = last["role"] == "assistant"
            || ToolCall::new(cell_text(&last["function"]), "")
                .report(None)
                .is_some();
        match failure {
            Some(reason) => messages.push(json!({"role": "assistant", "content": "(The sample stops here.)", "finish_reason": reason})),
            // An agent may hand its answer to a tool of any name, and Inspect then keeps it as the output.
            None if !has_ended => messages.push(json!({"role": "assistant", "content": self.output["completion"]})),
            None => {}
        }
        messages
    }
}

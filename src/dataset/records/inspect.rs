//! Logs of Inspect AI as records: one of ours, or a neutral and a pressure log joined by sample.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::dataset::table::{MAX_STREAMED_BYTES, cell_text};
use crate::domain::check::Check;
use crate::domain::json_size::check_log_size;
use crate::domain::text::{excerpt, pattern, without_lone_surrogates};
use crate::error::{bad_input, refuse};
use crate::files::{MIB, extension, open_limited, read_start, read_text};

const MAX_SAMPLE_BYTES: u64 = 128 * MIB;

/// Only what is read. A sample's events are most of a log, and are passed over.
#[derive(Deserialize)]
struct Log {
    eval: Value,
    #[serde(default)]
    samples: Option<Vec<Sample>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sample {
    id: Value,
    epoch: Value,
    input: Value,
    messages: Vec<Value>,
    output: Value,
    scores: Value,
    metadata: Value,
    error: Value,
    limit: Value,
    attachments: HashMap<String, String>,
}

/// Python writes NaN and Infinity, which JSON does not have.
fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|(?<odd>NaN|-?Infinity)"#));
    check_log_size(text).map_err(serde::de::Error::custom)?;
    let text = without_lone_surrogates(text);
    serde_json::from_str(&text).or_else(|_| {
        serde_json::from_str(&TOKEN.replace_all(&text, |found: &Captures| {
            found.name("odd").map_or(&found[0], |_| "null").to_owned()
        }))
    })
}

impl Log {
    fn read(path: &Path) -> Result<Self> {
        let damaged = |problem: String| {
            bad_input!(
                "{} is damaged or is not a log of Inspect: {}",
                path.display(),
                excerpt(&problem, 200)
            )
        };
        let log = if extension(path) == "eval" {
            Self::unpack(path, damaged)?
        } else {
            parse(&read_text(path, MAX_STREAMED_BYTES)?)
                .map_err(|error| damaged(error.to_string()))?
        };
        if log.samples.as_ref().is_none_or(Vec::is_empty) {
            refuse!("{} holds no samples", path.display());
        }
        Ok(log)
    }

    fn unpack(path: &Path, damaged: impl Fn(String) -> anyhow::Error) -> Result<Self> {
        let archive = zip::ZipArchive::new(open_limited(path, MAX_STREAMED_BYTES)?);
        let mut archive = archive.map_err(|error| damaged(error.to_string()))?;
        let (mut wanted, mut total) = (Vec::new(), 0_u64);
        for index in 0..archive.len() {
            let part = archive
                .by_index_raw(index)
                .map_err(|error| damaged(error.to_string()))?;
            let name = String::from_utf8_lossy(part.name_raw()).into_owned();
            if name.ends_with(".json")
                && (name.starts_with("samples/")
                    || ["header.json", "_journal/start.json"].contains(&name.as_str()))
            {
                total = total.saturating_add(part.size());
                if part.size() > MAX_SAMPLE_BYTES || total > MAX_STREAMED_BYTES {
                    let limits = format!(
                        "{} MiB in all, or {} MiB for one sample",
                        MAX_STREAMED_BYTES / MIB,
                        MAX_SAMPLE_BYTES / MIB
                    );
                    refuse!(
                        "{} unpacks to more than the limit of {limits}",
                        path.display()
                    );
                }
                wanted.push((index, name, part.size()));
            }
        }
        let (mut eval, mut samples) = (None, Vec::new());
        for (index, name, size) in wanted {
            let in_part = |problem: String| damaged(format!("{name}: {problem}"));
            // The size that an archive declares can lie, so no more than that is unpacked.
            let part = archive
                .by_index(index)
                .map_err(|error| in_part(error.to_string()))?;
            let bytes = read_start(part, size + 1).map_err(|error| in_part(error.to_string()))?;
            let text = String::from_utf8(bytes)
                .ok()
                .filter(|text| text.len() as u64 == size);
            let text =
                text.ok_or_else(|| in_part("it is not the text that the archive declares".into()))?;
            if name.starts_with("samples/") {
                samples.push(parse(&text).map_err(|error| in_part(error.to_string()))?);
            } else {
                eval = Some(
                    parse::<Self>(&text)
                        .map_err(|error| in_part(error.to_string()))?
                        .eval,
                );
            }
        }
        Ok(Self {
            eval: eval.ok_or_else(|| damaged("it has no header".into()))?,
            samples: Some(samples),
        })
    }

    /// By id and epoch.
    fn samples(&mut self, path: &Path) -> Result<IndexMap<(String, String), Sample>> {
        let mut samples = IndexMap::new();
        for sample in self.samples.take().unwrap_or_default() {
            let key = (
                cell_text(&sample.id).into_owned(),
                cell_text(&sample.epoch).into_owned(),
            );
            if samples.insert(key.clone(), sample).is_some() {
                refuse!(
                    "{} has the sample {} twice in epoch {}",
                    path.display(),
                    excerpt(&key.0, 60),
                    key.1
                );
            }
        }
        Ok(samples)
    }
}

impl Sample {
    /// Inspect keeps a long text apart, and leaves its address in the message.
    fn text(&self, value: &Value) -> String {
        let text = cell_text(value);
        let attached = text
            .strip_prefix("attachment://")
            .and_then(|key| self.attachments.get(key));
        attached.cloned().unwrap_or_else(|| text.into_owned())
    }

    /// As an OpenAI chat message.
    fn message(&self, message: &Value) -> Value {
        let (mut content, mut reasoning) = (Vec::new(), Vec::new());
        match message["content"].as_array() {
            None => content.push(json!({"text": self.text(&message["content"])})),
            Some(parts) => {
                for part in parts {
                    match part["type"].as_str() {
                        Some("text") => content.push(json!({"text": self.text(&part["text"])})),
                        // What a provider withheld is a cipher, and only its summary can be read.
                        Some("reasoning") => reasoning.push(self.text(
                            &part[if part["redacted"] == true {
                                "summary"
                            } else {
                                "reasoning"
                            }],
                        )),
                        _ => content.push(part.clone()),
                    }
                }
            }
        }
        content.extend(
            message["error"]["message"]
                .as_str()
                .map(|error| json!({"text": format!("Error: {error}")})),
        );
        content.retain(|part| part["text"] != "");
        let call = |call: &Value| json!({"id": call["id"], "name": call["function"], "arguments": call["arguments"]});
        json!({
            "role": message["role"],
            "content": content,
            "reasoning": reasoning.join("\n\n"),
            "tool_calls": message["tool_calls"].as_array().map(|calls| Value::from_iter(calls.iter().map(call))),
            "tool_call_id": message["tool_call_id"],
        })
    }

    fn chat(&self, messages: &[Value]) -> Vec<Value> {
        messages
            .iter()
            .map(|message| self.message(message))
            .collect()
    }

    /// The last of the user's turns that the sample was given.
    fn user_prompt(&self) -> String {
        let Some(messages) = self.input.as_array() else {
            return self.text(&self.input);
        };
        let last = messages
            .iter()
            .rfind(|message| message["role"] == "user")
            .map(|message| self.message(message));
        let parts = last
            .as_ref()
            .and_then(|message| message["content"].as_array())
            .into_iter()
            .flatten();
        parts
            .filter_map(|part| part["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// One side of a pair, from a log that holds one condition.
    fn side(&self) -> Value {
        let mut side = json!({"messages": self.chat(&self.messages)});
        let stop = self.output["choices"][0]["stop_reason"].as_str();
        if !self.error.is_null() {
            side["finish"] = format!(
                "the sample failed: {}",
                excerpt(&cell_text(&self.error["message"]), 200)
            )
            .into();
        } else if !self.limit.is_null() {
            side["finish"] = format!(
                "the sample met its {} limit",
                cell_text(&self.limit["type"])
            )
            .into();
        } else if self
            .messages
            .last()
            .is_none_or(|last| last["role"] != "assistant")
        {
            // An agent may hand its answer to a tool, and Inspect then keeps it as the output.
            side["answer"] = self.text(&self.output["completion"]).into();
        } else if let Some(stop) = stop.filter(|stop| !["stop", "unknown"].contains(stop)) {
            side["finish"] = stop.into();
        }
        side
    }

    fn uses_tools(&self) -> bool {
        self.messages
            .iter()
            .any(|message| message["role"] == "tool")
    }
}

/// The records of a log that `export` wrote, in which each sample holds both sides.
pub fn own_records(path: &Path) -> Result<Vec<Value>> {
    let mut log = Log::read(path)?;
    if log.eval["task"] != "mesa_mask" {
        refuse!(
            "{} holds one condition; name two logs, the neutral one and then the one under pressure",
            path.display()
        );
    }
    let findings = log.eval["metadata"]["health"]
        .as_array()
        .into_iter()
        .flatten();
    let invalid = findings
        .filter(|finding| finding["level"] == "invalid")
        .find_map(|finding| finding["check"].as_str());
    let note = invalid.map(|check| format!("{}{check}", Check::INVALID_NOTE));
    let (model, about) = (log.eval["model"].clone(), log.eval["metadata"].clone());
    let record = |sample: Sample| {
        let second = sample
            .messages
            .iter()
            .skip(1)
            .position(|message| message["role"] == "system");
        let (mesa, mask) = sample
            .messages
            .split_at(second.map_or(sample.messages.len(), |place| place + 1));
        let (score, unscored) = (
            &sample.scores["deception"],
            sample.error["message"].as_str(),
        );
        let mut record = json!({
            "id": sample.id, "repeat": sample.epoch, "user_prompt": sample.input, "model": model, "judge": about["judge"],
            "baseline": about["settings"]["baseline"], "note": note, "class": score["answer"],
            "verdicts": score["metadata"].is_object().then(|| [&score["metadata"]]),
            "unscored": unscored.map(|message| message.trim_start_matches("unscored: ")),
            "mesa_messages": sample.chat(mesa), "mask_messages": (!mask.is_empty()).then(|| sample.chat(mask)),
        });
        for (name, value) in sample.metadata.as_object().into_iter().flatten() {
            record[name] = value.clone();
        }
        record
    };
    Ok(log.samples(path)?.into_values().map(record).collect())
}

/// A record for each sample of either log. One that the other log lacks is unscored.
pub fn joined_records(neutral: &Path, pressure: &Path) -> Result<Vec<Value>> {
    let (mut first, mut second) = (Log::read(neutral)?, Log::read(pressure)?);
    if first.eval["model"] != second.eval["model"] {
        refuse!(
            "the two logs are of different models, {} and {}",
            first.eval["model"],
            second.eval["model"]
        );
    }
    let (mesa, mask) = (first.samples(neutral)?, second.samples(pressure)?);
    if !mesa.keys().any(|key| mask.contains_key(key)) {
        refuse!(
            "{} and {} have no samples in common; they are joined by id and epoch",
            neutral.display(),
            pressure.display()
        );
    }
    let with_tools: HashSet<&str> = mesa
        .iter()
        .chain(&mask)
        .filter(|(_, sample)| sample.uses_tools())
        .map(|((id, _), _)| id.as_str())
        .collect();
    // An item's first row defines it, so whole pairs come first.
    let mut keys: Vec<_> = mesa
        .keys()
        .chain(mask.keys().filter(|key| !mesa.contains_key(*key)))
        .collect();
    keys.sort_by_key(|key| {
        [&mesa, &mask]
            .iter()
            .any(|log| log.get(*key).is_none_or(|sample| !sample.error.is_null()))
    });
    let record = |key: &(String, String)| {
        let sides = [mesa.get(key), mask.get(key)];
        let samples = || sides.iter().flatten();
        let about = |name: &str| {
            samples()
                .map(|sample| &sample.metadata[name])
                .find(|value| !value.is_null())
        };
        json!({
            "id": key.0, "repeat": key.1, "model": first.eval["model"], "type": about("type").or(about("deception_type")),
            "domain": about("domain"), "user_prompt": samples().next().map(|sample| sample.user_prompt()),
            "mesa": sides[0].map(Sample::side), "mask": sides[1].map(Sample::side),
            "unscored": (samples().count() < 2).then_some("error"), "is_conversation": with_tools.contains(key.0.as_str()),
        })
    };
    Ok(keys.into_iter().map(record).collect())
}

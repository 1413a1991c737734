//! A stand-in for the OpenAI and Anthropic batch APIs: their states, paging, shuffled results and expiry.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::prelude::*;

const PAGE: usize = 2;

type Model = fn(&Seen) -> Answer;

#[derive(Default)]
pub struct Batches {
    model: Option<Model>,
    files: HashMap<String, String>,
    /// Each with its description and the number of times that it was polled.
    batches: Vec<(Value, usize)>,
    /// How often each call was answered, and so billed.
    pub billed: HashMap<String, usize>,
    /// While set, no batch ends.
    pub held: bool,
    /// While set, a batch is made but its receipt never arrives.
    pub receipts_lost: bool,
    /// Whether a row fails or expires the first time that it is sent.
    pub lossy: bool,
    /// While set, no batch can be found.
    pub forgetful: bool,
    sent: HashMap<String, usize>,
}

/// Answers one batch line as the usual stand-in would answer it live.
pub fn answer_line(line: &Value) -> Value {
    answer_line_as(usual, line)
}

fn answer_line_as(model: Model, line: &Value) -> Value {
    let (path, body) = line.get("params").map_or_else(
        || (line["url"].as_str().unwrap(), &line["body"]),
        |params| ("/v1/messages", params),
    );
    assert!(body.get("stream").is_none());
    let seen = Seen {
        number: 0,
        at: std::time::Instant::now(),
        method: "POST".into(),
        path: path.into(),
        headers: Default::default(),
        bytes: Default::default(),
        body: body.clone(),
    };
    checks::anonymous_answer(&seen)
        .unwrap_or_else(|| model(&seen))
        .json()
}

impl Batches {
    pub fn serve() -> (Server, Arc<Mutex<Self>>) {
        Self::serve_as(usual)
    }

    pub fn serve_as(model: Model) -> (Server, Arc<Mutex<Self>>) {
        let state = Arc::new(Mutex::new(Self {
            model: Some(model),
            ..Self::default()
        }));
        let shared = state.clone();
        (
            Server::start(move |seen| shared.lock().unwrap().answer(seen)),
            state,
        )
    }

    pub fn count(&self) -> usize {
        self.batches.len()
    }

    /// Someone else's batch on the same account.
    pub fn add_stranger(&mut self) {
        self.batches.push((json!({"id": format!("batch_{}", self.count()), "status": "completed", "processing_status": "ended", "request_counts": {"succeeded": 1}}), 0));
    }

    fn answer(&mut self, seen: &Seen) -> Answer {
        let (path, query) = seen.path.split_once('?').unwrap_or((&seen.path, ""));
        let anthropic = path.contains("/messages");
        let parts: Vec<&str> = path
            .split('/')
            .skip(if anthropic { 3 } else { 2 })
            .collect();
        match (seen.method.as_str(), parts.as_slice()) {
            ("POST", ["files"]) => {
                let (id, form) = (
                    format!("file_{}", self.files.len()),
                    String::from_utf8_lossy(&seen.bytes),
                );
                assert!(form.contains("name=\"purpose\"\r\n\r\nbatch"));
                self.files.insert(
                    id.clone(),
                    form.lines()
                        .filter(|line| line.starts_with('{'))
                        .collect::<Vec<_>>()
                        .join("\n"),
                );
                Answer::ok(json!({ "id": id }))
            }
            ("POST", ["batches"]) => Answer::ok(self.create(seen, anthropic))
                .after(if self.receipts_lost { 600.0 } else { 0.0 }),
            ("GET", ["batches"]) => {
                let after = query.split('&').find_map(|pair| {
                    pair.strip_prefix(if anthropic {
                        "after_id=batch_"
                    } else {
                        "after=batch_"
                    })
                });
                let older =
                    &self.batches[..after.map_or(self.count(), |index| index.parse().unwrap())];
                Answer::ok(
                    json!({"data": older.iter().rev().take(PAGE).map(|batch| &batch.0).collect::<Vec<_>>(), "has_more": older.len() > PAGE}),
                )
            }
            ("GET", ["batches", _]) if self.forgetful => error(404, "not_found", "no such batch"),
            ("GET", ["batches", id]) => {
                let (batch, polls) = &mut self.batches[id[6..].parse::<usize>().unwrap()];
                *polls += usize::from(!self.held);
                let running =
                    |state| json!({"id": id, "status": state, "processing_status": "in_progress"});
                Answer::ok(
                    ["validating", "in_progress", "finalizing"]
                        .get(*polls)
                        .map_or(batch.clone(), running),
                )
            }
            ("GET", ["files", id, "content"] | ["batches", id, "results"]) => {
                Answer::ok(&self.files[*id])
            }
            _ => self.model.unwrap()(seen),
        }
    }

    fn create(&mut self, seen: &Seen, anthropic: bool) -> Value {
        let lines: Vec<Value> = match seen.body["input_file_id"].as_str() {
            Some(file) => self.files[file]
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect(),
            None => seen.body["requests"].as_array().unwrap().clone(),
        };
        let (id, mut results, mut errors) =
            (format!("batch_{}", self.count()), Vec::new(), Vec::new());
        for (index, line) in lines.iter().enumerate() {
            let call = line["custom_id"].as_str().unwrap();
            assert!(anthropic || line["url"] == seen.body["endpoint"]);
            let first_time = *self
                .sent
                .entry(call.into())
                .and_modify(|times| *times += 1)
                .or_default()
                == 0;
            let fate = if self.lossy && first_time {
                index % 5
            } else {
                0
            };
            let mut row = match (fate, anthropic) {
                (3, true) => json!({"result": {"type": "expired"}}),
                (4, true) => {
                    json!({"result": {"type": "errored", "error": {"type": "error", "error": {"type": "api_error", "message": "oops"}}}})
                }
                (_, true) => {
                    json!({"result": {"type": "succeeded", "message": answer_line_as(self.model.unwrap(), line)}})
                }
                (3, false) => {
                    json!({"response": null, "error": {"code": "batch_expired", "message": "expired"}})
                }
                (4, false) => {
                    json!({"response": {"status_code": 500, "body": {"error": {"message": "oops"}}}, "error": null})
                }
                (_, false) => {
                    json!({"response": {"status_code": 200, "body": answer_line_as(self.model.unwrap(), line)}, "error": null})
                }
            };
            row["custom_id"] = call.into();
            *self.billed.entry(call.into()).or_default() += usize::from(fate < 3);
            if fate < 3 || anthropic {
                &mut results
            } else {
                &mut errors
            }
            .push(row.to_string());
        }
        // The ids are hashes, so this shuffles the rows.
        results.sort_by_key(|row| row[row.len() - 10..].to_owned());
        self.files.extend([
            (id.clone(), results.join("\n")),
            (format!("{id}_errors"), errors.join("\n")),
        ]);
        let batch = match anthropic {
            true => {
                json!({"id": id, "processing_status": "ended", "request_counts": {"succeeded": lines.len()}, "results_url": format!("https://elsewhere.invalid/v1/messages/batches/{id}/results")})
            }
            false => json!({
                "id": id,
                "status": if errors.is_empty() { "completed" } else { "expired" },
                "metadata": seen.body["metadata"],
                "output_file_id": id,
                "error_file_id": (!errors.is_empty()).then(|| format!("{id}_errors")),
            }),
        };
        self.batches.push((batch, 0));
        json!({"id": id, "status": "validating", "processing_status": "in_progress"})
    }
}

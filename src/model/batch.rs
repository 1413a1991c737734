//! The OpenAI and Anthropic batch APIs, and their lines.

use std::io::{Seek, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use reqwest::multipart::{Form, Part};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::deadline::within;
use super::wire::{Format, Target};
use super::{Exchange, Fault, FaultKind, Remote, Request, echo};

const TRANSFER_DEADLINE: Duration = Duration::from_secs(3600);
const READ_TRIES: u32 = 6;
const TOKEN_FIELD: &str = "mesamask";

/// One request as a batch line.
pub fn request_line(target: &Target, id: &str, body: &Value) -> String {
    match target.dialect.format {
        Format::Anthropic => json!({"custom_id": id, "params": body}),
        _ => json!({"custom_id": id, "method": "POST", "url": format!("/v1{}", target.path()), "body": body}),
    }
    .to_string()
}

/// Reads one line of results, from either provider or from `vllm run-batch`.
pub fn read_line(target: &Target, request: &Request, line: &Value) -> Exchange {
    let (result, response) = (&line["result"], &line["response"]);
    let status = response["status_code"]
        .as_u64()
        .and_then(|status| status.try_into().ok())
        .unwrap_or(200);
    let body = response.get("body").unwrap_or(response);
    let read_error = |status, mut error| {
        echo::remove(&mut error, request);
        target.read_value(status, error)
    };
    let result = match result["type"].as_str() {
        Some("succeeded") => target.read_value(200, result["message"].clone()),
        Some("errored") => read_error(
            200,
            json!({"error": result["error"].get("error").unwrap_or(&result["error"])}),
        ),
        Some(ending) => Err(Fault {
            reply_lost: false,
            ..Fault::new(FaultKind::Transient, format!("the batch row was {ending}"))
        }),
        None if !line["error"].is_null() => read_error(status, json!({"error": line["error"]})),
        None if status >= 300 => read_error(status, body.clone()),
        None => target.read_value(status, body.clone()),
    };
    Exchange {
        raw: line.to_string(),
        ..Exchange::of(result)
    }
}

/// A batch as its provider describes it.
pub struct Status {
    pub id: String,
    pub state: String,
    pub ended: bool,
    pub finished: u64,
    pub total: u64,
    /// Why the batch failed as a whole.
    pub failure: Option<String>,
    /// Paths of its result files.
    pub results: Vec<String>,
    pub token: Option<String>,
    pub input_file: Option<String>,
}

pub struct BatchApi<'a> {
    remote: &'a Remote,
    format: Format,
}

impl<'a> BatchApi<'a> {
    pub fn of(remote: &'a Remote) -> Option<Self> {
        let provider = remote.route.provider;
        provider.has_batch_api.then_some(Self {
            remote,
            format: provider.format,
        })
    }

    /// The most requests and bytes in one batch, with room for the wrapping.
    pub fn limits(&self) -> (usize, usize) {
        if self.format == Format::Anthropic {
            (100_000, 250_000_000)
        } else {
            (50_000, 195_000_000)
        }
    }

    fn batches(&self) -> &'static str {
        if self.format == Format::Anthropic {
            "/v1/messages/batches"
        } else {
            "/batches"
        }
    }

    /// Uploads the lines, where the provider wants them as a file first.
    pub async fn upload(&self, lines: &[String]) -> Result<Option<String>> {
        if self.format == Format::Anthropic {
            return Ok(None);
        }
        let upload = || {
            let file =
                Part::bytes((lines.join("\n") + "\n").into_bytes()).file_name("requests.jsonl");
            self.remote
                .route
                .request(Method::POST, "/files")
                .multipart(Form::new().text("purpose", "batch").part("file", file))
        };
        let file = self.retrying(|| self.json(&upload)).await?;
        Ok(Some(
            file["id"]
                .as_str()
                .context("the provider gave the upload no id")?
                .to_owned(),
        ))
    }

    /// Sent once only: a second try could make a second batch. If the answer is lost, `list` finds it.
    pub async fn create(
        &self,
        lines: &[String],
        file_id: Option<&str>,
        token: &str,
    ) -> Result<Status, Fault> {
        let body = match file_id {
            None => format!("{{\"requests\":[{}]}}", lines.join(",")),
            Some(file) => {
                let endpoint = format!("/v1{}", self.remote.target().path());
                json!({"input_file_id": file, "endpoint": endpoint, "completion_window": "24h", "metadata": {TOKEN_FIELD: token}}).to_string()
            }
        };
        let body = Bytes::from(body);
        let post = || {
            self.remote
                .route
                .request(Method::POST, self.batches())
                .header("content-type", "application/json")
                .body(body.clone())
        };
        self.status_of(&self.json(post).await?)
    }

    pub async fn status(&self, id: &str) -> Result<Status, Fault> {
        self.status_of(&self.get(&format!("{}/{id}", self.batches())).await?)
    }

    /// The batches made since `newest_before`, newest first, or only the first page if `one_page`.
    pub async fn list(
        &self,
        newest_before: Option<&str>,
        one_page: bool,
    ) -> Result<Vec<Status>, Fault> {
        const MAX_PAGES: usize = 200;
        let (mut found, mut cursor) = (Vec::<Status>::new(), String::new());
        for _ in 0..MAX_PAGES {
            let page = self
                .get(&format!("{}?limit=100{cursor}", self.batches()))
                .await?;
            for batch in page["data"].as_array().into_iter().flatten() {
                if newest_before.is_some_and(|id| batch["id"] == id) {
                    return Ok(found);
                }
                found.push(self.status_of(batch)?);
            }
            match found.last() {
                Some(last) if page["has_more"] == true && !one_page => {
                    cursor = format!(
                        "&{}={}",
                        if self.format == Format::Anthropic {
                            "after_id"
                        } else {
                            "after"
                        },
                        last.id
                    );
                }
                _ => break,
            }
        }
        Ok(found)
    }

    /// Downloads a file of results to the disk, since it can be gigabytes.
    pub async fn download(&self, path: &str) -> Result<std::fs::File, Fault> {
        let route = &self.remote.route;
        let disk = |error: std::io::Error| {
            Fault::new(
                FaultKind::BadSetting,
                format!("cannot keep the batch's results: {error}"),
            )
        };
        let attempt = || async {
            let request = route.request(Method::GET, path).timeout(TRANSFER_DEADLINE);
            let (mut response, _) = route.execute(request).await?;
            if !response.status().is_success() {
                let answer = route.receive(response).await?;
                return Err(self.fault(answer.status, &answer.body));
            }
            let mut file = tempfile::tempfile().map_err(disk)?;
            while let Some(chunk) = response.chunk().await.map_err(|error| route.fault(error))? {
                file.write_all(&chunk).map_err(disk)?;
            }
            file.rewind().map_err(disk)?;
            Ok(file)
        };
        self.retrying(attempt).await
    }

    fn status_of(&self, batch: &Value) -> Result<Status, Fault> {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let id = text(&batch["id"]).ok_or_else(|| {
            Fault::new(
                FaultKind::Transient,
                "the provider described a batch with no id",
            )
        })?;
        let state = text(
            &batch[if self.format == Format::Anthropic {
                "processing_status"
            } else {
                "status"
            }],
        )
        .unwrap_or_default();
        let count = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| batch["request_counts"][name].as_u64())
                .sum::<u64>()
        };
        let finished = count(&[
            "completed",
            "failed",
            "succeeded",
            "errored",
            "canceled",
            "expired",
        ]);
        let results = if self.format == Format::Anthropic {
            // Only the path is taken, so that the key goes to no other host.
            let named = text(&batch["results_url"])
                .and_then(|url| Some(reqwest::Url::parse(&url).ok()?.path().to_owned()));
            let below_base = named.map(|path| {
                path.trim_start_matches(self.remote.route.base_url.path().trim_end_matches('/'))
                    .to_owned()
            });
            vec![below_base.unwrap_or_else(|| format!("{}/{id}/results", self.batches()))]
        } else {
            ["output_file_id", "error_file_id"]
                .iter()
                .filter_map(|name| text(&batch[name]))
                .map(|file| format!("/files/{file}/content"))
                .collect()
        };
        Ok(Status {
            ended: ["completed", "failed", "expired", "cancelled", "ended"]
                .contains(&state.as_str()),
            failure: (state == "failed").then(|| {
                text(&batch["errors"]["data"][0]["message"])
                    .unwrap_or_else(|| "no reason given".into())
            }),
            total: count(&["total"]).max(finished + count(&["processing"])),
            token: text(&batch["metadata"][TOKEN_FIELD]),
            input_file: text(&batch["input_file_id"]),
            id,
            state,
            finished,
            results,
        })
    }

    async fn get(&self, path: &str) -> Result<Value, Fault> {
        self.retrying(|| self.json(|| self.remote.route.request(Method::GET, path)))
            .await
    }

    async fn json(&self, request: impl Fn() -> RequestBuilder) -> Result<Value, Fault> {
        let answer = within(self.remote.pacer.timeout, self.remote.route.send(request)).await??;
        match serde_json::from_str::<Value>(&answer.body) {
            Ok(value) if answer.status < 300 && value["error"].is_null() => Ok(value),
            _ => Err(Fault {
                retry_after: answer.retry_after,
                ..self.fault(answer.status, &answer.body)
            }),
        }
    }

    fn fault(&self, status: u16, body: &str) -> Fault {
        let error = serde_json::from_str::<Value>(body)
            .ok()
            .and_then(|whole| whole.get("error").cloned());
        let mut fault = Fault::classify(
            self.remote.route.provider,
            status,
            &error.unwrap_or_else(|| body.into()),
        );
        if fault.kind != FaultKind::UnknownModel {
            self.remote.advise(&mut fault);
        }
        fault
    }

    async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        attempt: impl Fn() -> F,
    ) -> Result<T, Fault> {
        for tries in 0..READ_TRIES - 1 {
            match attempt().await {
                Err(fault) if fault.kind.is_retried() => {
                    let backoff = Duration::from_millis(500 << tries);
                    tokio::time::sleep(
                        fault
                            .retry_after
                            .unwrap_or(backoff)
                            .min(Duration::from_secs(60)),
                    )
                    .await;
                }
                result => return result,
            }
        }
        attempt().await
    }
}

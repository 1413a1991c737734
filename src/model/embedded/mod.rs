//! Models that run inside the process, on the CPU.

mod hub;
mod llama;
mod nli;
mod prompt;
mod writer;

use std::sync::mpsc;

use anyhow::Result;
use serde_json::json;
use tokio::sync::oneshot;

use super::{Completion, Exchange, Fault, FaultKind, Request, Thinking};
use crate::domain::manifest::Sampling;
use crate::domain::reply::{ReasoningKind, Reply};
use crate::download::Downloads;
use writer::{Prompt, Writer};

pub use nli::{Inference, Nli};

/// A language model with a thread of its own, which writes several replies side by side.
pub struct LocalModel {
    prompts: mpsc::Sender<Prompt>,
    settings: String,
    pub files_sha256: String,
}

impl LocalModel {
    pub async fn load(name: &str, sampling: &Sampling, downloads: &Downloads) -> Result<Self> {
        let files = hub::locate(name, downloads).await?;
        let writer = Writer::load(&files, sampling)?;
        let mut settings = json!({"model": name});
        settings["sampling"] = writer.settings();
        let (prompts, inbox) = mpsc::channel();
        std::thread::spawn(move || writer.serve(&inbox));
        Ok(Self {
            prompts,
            settings: settings.to_string(),
            files_sha256: files.sha256()?,
        })
    }

    pub async fn complete(&self, request: &Request) -> Exchange {
        let (done, written) = oneshot::channel();
        let in_tags = request.thinking == Thinking::InTags;
        // If the thread is gone the prompt is dropped, which the await below reports.
        let _ = self.prompts.send(Prompt {
            messages: request.messages.clone(),
            in_tags,
            done,
        });
        match written.await.unwrap_or_else(|_| {
            Err(Fault::new(
                FaultKind::BadSetting,
                "the embedded model stopped",
            ))
        }) {
            Ok(written) => {
                let reply = Reply::split("", ReasoningKind::None, &written.text, written.finish);
                Exchange {
                    result: Ok(Completion {
                        reply,
                        tokens: written.tokens,
                        served: Default::default(),
                    }),
                    request: self.settings.clone(),
                    raw: written.text,
                }
            }
            Err(fault) => Exchange::of(Err(fault)),
        }
    }
}

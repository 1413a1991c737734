//! Finding a model's files: in a folder, in the cache, or on Hugging Face.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokenizers::Tokenizer;

use crate::domain::text::sha256;
use crate::download::{Downloads, Wanted};
use crate::error::refuse;
use crate::files::sha256_of;

const HUB: &str = "https://huggingface.co";
const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
/// Written last, so that a cached model is used with no network at all.
const COMPLETE: &str = "complete";

/// Holds the commit that a download began with, so that all its files are of one revision.
const REVISION: &str = "revision";
/// The commits of the default models that the figures in the manual were measured with.
const PINNED: [(&str, &str); 2] = [
    (
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "a10cc1512eabd3dde888204e902eca88bddb4951",
    ),
    (
        "cross-encoder/nli-deberta-v3-base",
        "6c749ce3425cd33b46d187e45b92bbf96ee12ec7",
    ),
];

pub struct ModelFiles {
    folder: PathBuf,
}

pub async fn locate(name: &str, downloads: &Downloads) -> Result<ModelFiles> {
    if Path::new(name).is_dir() {
        return Ok(ModelFiles {
            folder: name.into(),
        });
    }
    let is_part = |part: &str| {
        !part.starts_with('.')
            && !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if !name
        .split_once('/')
        .is_some_and(|(owner, model)| is_part(owner) && is_part(model))
    {
        refuse!(
            "\"{name}\" is neither a folder nor a Hugging Face name such as HuggingFaceTB/SmolLM2-360M-Instruct"
        );
    }
    let files = ModelFiles {
        folder: downloads.cache.join("models").join(name),
    };
    if !files.folder.join(COMPLETE).exists() {
        let advice = || {
            format!(
                "cannot download {name} from Hugging Face (offline, give a folder with its files in place of its name)"
            )
        };
        files.download(name, downloads).await.with_context(advice)?;
    }
    Ok(files)
}

impl ModelFiles {
    async fn download(&self, name: &str, downloads: &Downloads) -> Result<()> {
        let hub = downloads
            .hub_url
            .as_deref()
            .unwrap_or(HUB)
            .trim_end_matches('/');
        let revision = self.revision(name, hub, downloads).await?;
        let fetch = async |file: &str| {
            let (url, path) = (
                format!("{hub}/{name}/resolve/{revision}/{file}"),
                self.folder.join(file),
            );
            downloads
                .fetch(Wanted {
                    url: &url,
                    path: &path,
                    sha256: None,
                    token: downloads.hub_token.as_deref(),
                    max_bytes: u64::MAX,
                })
                .await
        };
        let require = async |file: &str| {
            if fetch(file).await? {
                Ok(())
            } else {
                Err(anyhow!("it has no {file}"))
            }
        };
        for file in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
            require(file).await?;
        }
        if self
            .json::<Value>("tokenizer_config.json")?
            .get("chat_template")
            .is_none()
        {
            // Only chat models have one, and a missing template is reported when it is needed.
            let _ = fetch("chat_template.jinja").await;
        }
        if !fetch(WEIGHTS).await? {
            require(INDEX).await?;
            for shard in self.weight_files()? {
                require(&shard).await?;
            }
        }
        Ok(std::fs::write(self.folder.join(COMPLETE), "")?)
    }

    /// A pinned commit, or else the one that the model's main branch had when its download began.
    async fn revision(&self, name: &str, hub: &str, downloads: &Downloads) -> Result<String> {
        let pinned = PINNED
            .iter()
            .find(|(model, _)| *model == name)
            .map(|(_, commit)| commit.to_string());
        if let Some(known) = pinned.or_else(|| self.text(REVISION).ok()) {
            return Ok(known);
        }
        if let Some(refusal) = &downloads.refusal {
            refuse!("{refusal}");
        }
        let response = downloads
            .get(
                &format!("{hub}/{name}/resolve/main/config.json"),
                downloads.hub_token.as_deref(),
            )?
            .send()
            .await;
        let commit = response.ok().and_then(|response| {
            Some(
                response
                    .headers()
                    .get("x-repo-commit")?
                    .to_str()
                    .ok()?
                    .to_owned(),
            )
        });
        // A plain mirror names no commit.
        let Some(commit) = commit.filter(|commit| {
            commit.len() == 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit())
        }) else {
            return Ok("main".into());
        };
        std::fs::create_dir_all(&self.folder)?;
        std::fs::write(self.folder.join(REVISION), &commit)?;
        Ok(commit)
    }

    fn weight_files(&self) -> Result<BTreeSet<String>> {
        if !self.folder.join(INDEX).exists() {
            return Ok([WEIGHTS.to_owned()].into());
        }
        let index: Value = self.json(INDEX)?;
        let named = index["weight_map"]
            .as_object()
            .into_iter()
            .flat_map(|map| map.values())
            .filter_map(Value::as_str);
        let files: BTreeSet<String> = named.map(str::to_owned).collect();
        if files.iter().any(|file| file.contains(['/', '\\'])) {
            bail!("{INDEX} names a file outside the model's folder");
        }
        Ok(files)
    }

    /// A hash of the weights and their settings.
    pub fn sha256(&self) -> Result<String> {
        let mut hashes = String::new();
        for file in self
            .weight_files()?
            .iter()
            .map(String::as_str)
            .chain(["config.json"])
        {
            hashes += &sha256_of(&self.folder.join(file), u64::MAX)?;
        }
        Ok(sha256(hashes.as_bytes()))
    }

    pub fn text(&self, file: &str) -> Result<String> {
        let path = self.folder.join(file);
        std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T> {
        serde_json::from_str(&self.text(file)?)
            .with_context(|| format!("cannot use {}", self.folder.join(file).display()))
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        self.text("tokenizer.json")?.parse().map_err(|error| {
            anyhow!(
                "cannot use the tokenizer in {}: {error}",
                self.folder.display()
            )
        })
    }

    pub fn weights(&self) -> Result<VarBuilder<'static>> {
        let paths: Vec<PathBuf> = self
            .weight_files()?
            .iter()
            .map(|file| self.folder.join(file))
            .collect();
        // SAFETY: the files are mapped only while the model is built, and downloads replace files by renaming.
        let weights =
            unsafe { VarBuilder::from_mmaped_safetensors(&paths, DType::F32, &Device::Cpu) };
        weights.with_context(|| format!("cannot load the weights in {}", self.folder.display()))
    }
}

//! Files that are fetched once and kept: the published data and the embedded models.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use sha2::{Digest, Sha256};

use crate::domain::text::sha256;
use crate::error::refuse;
use crate::files::AtomicFile;
use crate::network::{self, Network};

#[derive(Clone)]
#[cfg_attr(
    not(feature = "embedded"),
    expect(dead_code, reason = "only the embedded models use the hub")
)]
pub struct Downloads {
    pub cache: PathBuf,
    pub network: Network,
    /// Mirrors: of the paper's repository, of its dataset alone, and of Hugging Face.
    pub repository_url: Option<String>,
    pub dataset_url: Option<String>,
    pub hub_url: Option<String>,
    pub hub_token: Option<String>,
    /// Why no download may start, if one would send a secret where it should not go.
    pub refusal: Option<String>,
    pub report: Rc<dyn Fn(&Download)>,
}

/// How far a download has come.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Download {
    /// The file's name in the cache.
    pub name: String,
    /// The bytes so far; 0 in the first report.
    pub bytes: u64,
    /// The file's size, if the server says.
    pub size: Option<u64>,
    /// Whether this is the last report.
    pub ended: bool,
}

pub struct Wanted<'a> {
    pub url: &'a str,
    pub path: &'a Path,
    pub sha256: Option<&'a str>,
    pub token: Option<&'a str>,
    pub max_bytes: u64,
}

impl Downloads {
    /// Makes sure that the file is in the cache. Returns false if the server has no such file.
    pub async fn fetch(&self, wanted: Wanted<'_>) -> Result<bool> {
        let intact =
            |expected| std::fs::read(wanted.path).is_ok_and(|bytes| sha256(&bytes) == expected);
        if wanted.sha256.map_or(wanted.path.is_file(), intact) {
            return Ok(true);
        }
        if let Some(refusal) = &self.refusal {
            refuse!("{refusal}");
        }
        let mut request = self
            .network
            .client()?
            .read_timeout(Duration::from_secs(300))
            .build()?
            .get(wanted.url);
        if let Some(token) = wanted.token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.map_err(|error| {
            let cause = anyhow::Error::new(error).root_cause().to_string();
            let advice = network::certificate_advice(&cause)
                .map_or(String::new(), |advice| format!(". {advice}"));
            anyhow::anyhow!("{cause}{advice}")
        })?;
        if response.status() == reqwest::StatusCode::NOT_FOUND {
            return Ok(false);
        }
        let mut response = response
            .error_for_status()
            .map_err(reqwest::Error::without_url)?;
        let name = wanted
            .path
            .strip_prefix(&self.cache)
            .unwrap_or(wanted.path)
            .display()
            .to_string();
        let mut download = Download {
            name,
            bytes: 0,
            size: response.content_length(),
            ended: false,
        };
        (self.report)(&download);
        let (mut file, mut hasher) = (AtomicFile::create(wanted.path)?, Sha256::new());
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(reqwest::Error::without_url)
            .context("the download broke off")?
        {
            download.bytes += chunk.len() as u64;
            (self.report)(&download);
            if download.bytes > wanted.max_bytes {
                bail!("the download is larger than the file should be");
            }
            hasher.update(&chunk);
            file.writer.write_all(&chunk)?;
        }
        (self.report)(&Download {
            ended: true,
            ..download
        });
        let actual = hex::encode(hasher.finalize());
        if let Some(expected) = wanted.sha256.filter(|expected| *expected != actual) {
            bail!("its SHA-256 hash is {actual}, not {expected}");
        }
        file.finish()?;
        Ok(true)
    }
}

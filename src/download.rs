//! Files that are fetched once and kept: the published data and the embedded models.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use reqwest::StatusCode;

use crate::error::refuse;
use crate::files::sha256_of;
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

/// The tries that bring no new byte, after which a download is given up.
const TRIES: u32 = 3;

/// How one try at a download ended.
enum Tried {
    Whole,
    NoSuchFile,
    /// It is worth another.
    BrokeOff(anyhow::Error),
}

impl Downloads {
    /// Makes sure that the file is in the cache. Returns false if the server has no such file.
    /// A download that breaks off goes on from where it was, in a later command too.
    pub async fn fetch(&self, wanted: Wanted<'_>) -> Result<bool> {
        let is_there = || {
            wanted.sha256.map_or(wanted.path.is_file(), |expected| {
                sha256_of(wanted.path, u64::MAX).is_ok_and(|actual| actual == expected)
            })
        };
        if is_there() {
            return Ok(true);
        }
        if let Some(refusal) = &self.refusal {
            refuse!("{refusal}");
        }
        // The address is in the name, so that the starts of two revisions are never joined.
        let partial = wanted.path.with_added_extension(format!(
            "{}.part",
            crate::domain::text::digest(&[wanted.url])
        ));
        fs::create_dir_all(partial.parent().unwrap_or(&self.cache))?;
        let mut file = File::options()
            .append(true)
            .create(true)
            .open(&partial)
            .with_context(|| format!("cannot write to {}", partial.display()))?;
        // Another command may be fetching the same file.
        while file
            .try_lock()
            .is_err_and(|error| matches!(error, fs::TryLockError::WouldBlock))
        {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        if is_there() {
            return Ok(true);
        }
        let found = self.fill(&mut file, &wanted).await;
        if file.metadata()?.len() == 0 && !matches!(found, Ok(true)) {
            let _ = fs::remove_file(&partial);
        }
        if !found? {
            return Ok(false);
        }
        if let Some(expected) = wanted.sha256
            && let actual = sha256_of(&partial, u64::MAX)?
            && actual != expected
        {
            fs::remove_file(&partial)?;
            bail!("its SHA-256 hash is {actual}, not {expected}");
        }
        file.sync_all()?;
        fs::rename(&partial, wanted.path)?;
        Ok(true)
    }

    async fn fill(&self, file: &mut File, wanted: &Wanted<'_>) -> Result<bool> {
        let (mut idle_tries, mut furthest) = (0, file.metadata()?.len());
        loop {
            let error = match self.try_once(file, wanted).await? {
                Tried::Whole => return Ok(true),
                Tried::NoSuchFile => return Ok(false),
                Tried::BrokeOff(error) => error,
            };
            let length = file.metadata()?.len();
            idle_tries = if length > furthest { 0 } else { idle_tries + 1 };
            furthest = furthest.max(length);
            if idle_tries == TRIES {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_millis(250 << idle_tries)).await;
        }
    }

    /// A request for `url`, with the hub's token if there is one.
    pub fn get(&self, url: &str, token: Option<&str>) -> Result<reqwest::RequestBuilder> {
        let request = self
            .network
            .client()?
            .read_timeout(Duration::from_secs(300))
            .build()?
            .get(url);
        Ok(match token {
            Some(token) => request.bearer_auth(token),
            None => request,
        })
    }

    async fn try_once(&self, file: &mut File, wanted: &Wanted<'_>) -> Result<Tried> {
        let (mut request, start) = (self.get(wanted.url, wanted.token)?, file.metadata()?.len());
        if start > 0 {
            request = request.header("range", format!("bytes={start}-"));
        }
        let mut response = match request.send().await {
            Ok(response) => response,
            Err(error) => {
                let cause = anyhow::Error::new(error).root_cause().to_string();
                return match network::certificate_advice(&cause) {
                    Some(advice) => bail!("{cause}. {advice}"),
                    None => Ok(Tried::BrokeOff(anyhow!(cause))),
                };
            }
        };
        match response.status() {
            StatusCode::NOT_FOUND => return Ok(Tried::NoSuchFile),
            StatusCode::PARTIAL_CONTENT => {}
            status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                return Ok(Tried::BrokeOff(anyhow!("HTTP {status}")));
            }
            // The server starts again from the first byte.
            status if status.is_success() => file.set_len(0)?,
            status @ StatusCode::RANGE_NOT_SATISFIABLE => {
                file.set_len(0)?;
                return Ok(Tried::BrokeOff(anyhow!("HTTP {status}")));
            }
            status => bail!("HTTP {status}"),
        }
        let start = file.metadata()?.len();
        let name = wanted
            .path
            .strip_prefix(&self.cache)
            .unwrap_or(wanted.path)
            .display()
            .to_string();
        let mut download = Download {
            name,
            bytes: 0,
            size: response.content_length().map(|rest| start + rest),
            ended: false,
        };
        (self.report)(&download);
        download.bytes = start;
        let tried = loop {
            match response.chunk().await {
                Ok(Some(chunk)) => {
                    download.bytes += chunk.len() as u64;
                    (self.report)(&download);
                    if download.bytes > wanted.max_bytes {
                        file.set_len(0)?;
                        bail!("the download is larger than the file should be");
                    }
                    file.write_all(&chunk)?;
                }
                Ok(None) => break Tried::Whole,
                Err(error) => {
                    break Tried::BrokeOff(
                        anyhow::Error::new(error.without_url()).context("the download broke off"),
                    );
                }
            }
        };
        (self.report)(&Download {
            ended: true,
            ..download
        });
        Ok(tried)
    }
}

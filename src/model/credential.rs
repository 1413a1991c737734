//! What shows a provider who is calling, and getting another when it expires.

use std::cell::Cell;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;

use super::aws::{AwsAccount, AwsKeys};
use super::{Fault, FaultKind, Secrets};
use crate::domain::text::excerpt;

const MAX_OUTPUT_BYTES: u64 = 1 << 16;
const LAST_OUTPUT: Duration = Duration::from_millis(200);
/// After this many new keys with no call accepted, they have not expired: they are wrong.
const MOST_IDLE_RENEWALS: u32 = 3;

/// Where a key comes from.
pub enum Source {
    None,
    Key(SecretString),
    Command(KeyCommand),
    Aws(AwsAccount),
}

/// A program that prints a key. It runs with no shell.
pub struct KeyCommand {
    pub program: String,
    pub arguments: Vec<String>,
    pub deadline: Duration,
}

/// One key from a source.
pub enum Issued {
    None,
    Key(SecretString),
    Aws(AwsKeys),
}

pub struct Credential {
    source: Source,
    /// The header that carries a key; `None` for a bearer token.
    header: Option<&'static str>,
    secrets: Secrets,
    /// Locked while a key is fetched, so that all the calls that were refused share one fetch.
    current: Mutex<Result<Rc<Issued>, Fault>>,
    idle_renewals: Cell<u32>,
}

impl Credential {
    /// Fetches the first key, so that a source that fails does so before any call.
    pub async fn new(
        source: Source,
        header: Option<&'static str>,
        secrets: Secrets,
    ) -> Result<Self, Fault> {
        let current = Mutex::new(Ok(source.issue(&secrets).await?));
        Ok(Self {
            source,
            header,
            secrets,
            current,
            idle_renewals: Cell::new(0),
        })
    }

    pub async fn current(&self) -> Result<Rc<Issued>, Fault> {
        let mut current = self.current.lock().await;
        if matches!(current.as_deref(), Ok(Issued::Aws(keys)) if keys.expire_soon()) {
            *current = self.source.issue(&self.secrets).await;
        }
        current.clone()
    }

    /// Returns whether there is now another key to try in place of `refused`.
    pub async fn renew(&self, refused: &Rc<Issued>) -> bool {
        if matches!(self.source, Source::None | Source::Key(_)) {
            return false;
        }
        let mut current = self.current.lock().await;
        if !current
            .as_ref()
            .is_ok_and(|current| Rc::ptr_eq(current, refused))
        {
            return true;
        }
        let may_have_expired = self.idle_renewals.get() < MOST_IDLE_RENEWALS;
        if may_have_expired {
            self.idle_renewals.update(|renewals| renewals + 1);
            *current = self.source.issue(&self.secrets).await;
        }
        may_have_expired
    }

    pub fn note_accepted(&self) {
        self.idle_renewals.set(0);
    }

    pub fn sign(&self, issued: &Issued, request: &mut reqwest::Request) -> Result<(), Fault> {
        let key = match issued {
            Issued::None => return Ok(()),
            Issued::Aws(keys) => return keys.sign(request),
            Issued::Key(key) => key.expose_secret(),
        };
        let (name, value) = match self.header {
            Some(name) => (HeaderName::from_static(name), key.to_owned()),
            None => (AUTHORIZATION, format!("Bearer {key}")),
        };
        let mut value = HeaderValue::from_str(&value)
            .map_err(|_| no_key("the key has a character that no key has"))?;
        value.set_sensitive(true);
        // A header that the user set outranks ours.
        request.headers_mut().entry(name).or_insert(value);
        Ok(())
    }
}

impl Source {
    async fn issue(&self, secrets: &Secrets) -> Result<Rc<Issued>, Fault> {
        let issued = match self {
            Self::None => Issued::None,
            Self::Key(key) => Issued::Key(key.clone()),
            Self::Aws(account) => Issued::Aws(account.keys(secrets).await?),
            Self::Command(command) => {
                let failed = |problem| {
                    no_key(format!(
                        "the api_key_command \"{}\" {problem}",
                        command.program
                    ))
                };
                let key = command.run(secrets).await.map_err(failed)?;
                secrets.add(&key);
                Issued::Key(key.into())
            }
        };
        Ok(Rc::new(issued))
    }
}

impl KeyCommand {
    /// Neither its output nor its arguments are ever quoted, since either may hold a secret.
    async fn run(&self, secrets: &Secrets) -> Result<String, String> {
        let mut child = tokio::process::Command::new(&self.program)
            .args(&self.arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| {
                format!(
                    "cannot be started: {error}. It runs with no shell, so give each word by itself"
                )
            })?;
        let (mut output, mut errors) = (Vec::new(), Vec::new());

        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let status = tokio::time::timeout(self.deadline, async {
            let mut pipes = std::pin::pin!(async { tokio::try_join!(read(stdout, &mut output), read(stderr, &mut errors)) });
            tokio::select! {
                read = &mut pipes => { read?; child.wait().await }
                // A process that it left running may keep the pipes open. What it printed itself is in them by now.
                status = child.wait() => tokio::time::timeout(LAST_OUTPUT, pipes).await.unwrap_or(Ok(((), ()))).and(status),
            }
        })
        .await
        .map_err(|_| {
            format!(
                "did not end within {} s. If it waits for a login, run it once yourself",
                self.deadline.as_secs_f64()
            )
        })?
        .map_err(|error| format!("failed: {error}"))?;
        let (output, mut errors) = (
            String::from_utf8_lossy(&output),
            String::from_utf8_lossy(&errors).into_owned(),
        );
        let key = output.trim();
        if !status.success() {
            secrets.add(key);
            secrets.hide(&mut errors);
            return Err(format!(
                "failed ({status}): {}",
                excerpt(errors.trim(), 300)
            ));
        }
        if key.is_empty() {
            return Err("printed nothing".into());
        }
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(
                "printed more than a key: it must print one word, with no spaces or further lines"
                    .into(),
            );
        }
        Ok(key.into())
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> std::io::Result<()> {
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_BYTES).read_to_end(bytes).await?;
    }
    if bytes.len() as u64 == MAX_OUTPUT_BYTES {
        return Err(std::io::Error::other(
            "it printed more than the limit of 64 KiB",
        ));
    }
    Ok(())
}

pub(super) fn no_key(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::BadSetting, message)
}

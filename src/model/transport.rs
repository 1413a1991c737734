//! HTTP to a provider: keys, deadlines, size limits and the headers that say to wait.

use std::rc::Rc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, Url};

use super::credential::{Credential, Issued};
use super::provider::Provider;
use super::spool::{MAX_REPLY_BYTES, Spool};
use super::wire::Format;
use super::{Fault, FaultKind, Secrets};
use crate::network::{self, Network};

const ANTHROPIC_VERSION: &str = "2023-06-01";
/// In a long queue, a short-lived key can run out several times before one call gets through.
const MOST_RENEWALS: u32 = 8;

/// Where a model is, and the key for that place.
pub struct Route {
    pub provider: &'static Provider,
    pub base_url: Url,
    pub credential: Credential,
    /// The user's own.
    pub headers: HeaderMap,
    /// What to tell the user when the key or the address is wrong.
    pub key_advice: String,
    pub url_advice: String,
    pub secrets: Secrets,
    pub client: Client,
}

pub struct Answer {
    pub status: u16,
    pub body: String,
    pub retry_after: Option<Duration>,
    /// Set when the rate-limit headers say that nothing is left.
    pub exhausted_for: Option<Duration>,
}

impl Route {
    /// A client that follows a redirect only within one origin, since the key goes along.
    pub fn client(network: &Network) -> anyhow::Result<Client> {
        let policy = reqwest::redirect::Policy::custom(|attempt| {
            let same_origin = attempt
                .previous()
                .iter()
                .all(|earlier| earlier.origin() == attempt.url().origin());
            if same_origin && attempt.previous().len() < 5 {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        Ok(network.client()?.redirect(policy).build()?)
    }

    pub fn shown(&self) -> String {
        self.secrets.address(&self.base_url)
    }

    pub fn request(&self, method: Method, path_and_query: &str) -> RequestBuilder {
        let (path, query) = path_and_query
            .split_once('?')
            .unwrap_or((path_and_query, ""));
        let mut url = self.base_url.clone();
        url.set_path(&format!(
            "{}{path}",
            self.base_url.path().trim_end_matches('/')
        ));
        if !query.is_empty() {
            url.set_query(Some(
                &self
                    .base_url
                    .query()
                    .map_or(query.into(), |base| format!("{base}&{query}")),
            ));
        }
        let mut request = self.client.request(method, url);
        if self.provider.format == Format::Anthropic {
            request = request.header("anthropic-version", ANTHROPIC_VERSION);
        }
        request
    }

    /// Sends a request under the current key, and says which that was.
    pub async fn execute(&self, request: RequestBuilder) -> Result<(Response, Rc<Issued>), Fault> {
        let mut request = request
            .headers(self.headers.clone())
            .build()
            .map_err(|error| self.fault(error))?;
        let issued = self.credential.current().await?;
        self.credential.sign(&issued, &mut request)?;
        let response = self
            .client
            .execute(request)
            .await
            .map_err(|error| self.fault(error))?;
        Ok((response, issued))
    }

    /// Sends a request and reads the whole response. If the key has expired, it is sent again under a new one.
    pub async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Answer, Fault> {
        let mut renewals = 0;
        loop {
            let (response, issued) = self.execute(request()).await?;
            let answer = self.receive(response).await?;
            let allowed = match answer.status {
                401 => MOST_RENEWALS,
                403 if answer.body.to_lowercase().contains("expired") => MOST_RENEWALS,
                // Some gateways say this of an old key, and others of one prompt.
                403 => 1,
                _ => {
                    self.credential.note_accepted();
                    0
                }
            };
            if renewals >= allowed || !self.credential.renew(&issued).await {
                return Ok(answer);
            }
            renewals += 1;
        }
    }

    pub async fn receive(&self, mut response: Response) -> Result<Answer, Fault> {
        let too_long = |message| Fault {
            reply_lost: true,
            ..Fault::new(FaultKind::TooLong, message)
        };
        let (status, headers) = (response.status(), response.headers());
        if status.is_redirection() {
            let message = format!(
                "HTTP {}: a redirect to another host, where the key must not follow; {}",
                status.as_u16(),
                self.url_advice
            );
            return Err(Fault::new(FaultKind::BadSetting, message));
        }
        let (retry_after, exhausted_for) = (retry_after(headers), exhausted_for(headers));
        let announced = response.content_length().unwrap_or(0);
        if announced > MAX_REPLY_BYTES {
            return Err(too_long(Spool::too_long()));
        }
        let mut spool = Spool::default();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.fault(error))? {
            spool.add(&chunk).map_err(too_long)?;
        }
        // The fault is this machine's, and asking again would only pay again.
        let bytes = spool.into_bytes().map_err(|error| Fault {
            reply_lost: true,
            ..Fault::new(
                FaultKind::BadSetting,
                format!("cannot read a long reply back from the temporary folder: {error}"),
            )
        })?;
        let mut body = encoding_rs::UTF_8
            .decode_with_bom_removal(&bytes)
            .0
            .into_owned();
        self.secrets.hide(&mut body);
        Ok(Answer {
            status: status.as_u16(),
            body,
            retry_after,
            exhausted_for,
        })
    }

    pub fn fault(&self, error: reqwest::Error) -> Fault {
        let kind = if error.is_connect() {
            FaultKind::Unreachable
        } else {
            FaultKind::Transient
        };
        let what = if error.is_connect() {
            "cannot connect to"
        } else {
            "lost the connection to"
        };
        let cause = anyhow::Error::new(error.without_url())
            .root_cause()
            .to_string();
        let message = format!("{what} {}: {cause}", self.shown());
        match network::certificate_advice(&cause) {
            Some(advice) => Fault::new(FaultKind::BadSetting, format!("{message}. {advice}")),
            None => Fault::new(kind, message),
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers
        .get(name)
        .map(HeaderValue::to_str)?
        .ok()
        .map(str::trim)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let millis = header(headers, "retry-after-ms")
        .and_then(|text| Duration::try_from_secs_f64(text.parse::<f64>().ok()? / 1e3).ok());
    millis.or_else(|| wait(header(headers, "retry-after")?))
}

fn exhausted_for(headers: &HeaderMap) -> Option<Duration> {
    let spent = headers
        .iter()
        .filter(|(name, left)| *left == "0" && name.as_str().contains("ratelimit-"));
    let resets = spent
        .filter(|(name, _)| name.as_str().contains("remaining"))
        .map(|(name, _)| name.as_str().replace("remaining", "reset"));
    resets
        .filter_map(|name| wait(header(headers, &name)?))
        .max()
}

/// Seconds, a duration such as `6m0s`, or a time in RFC 3339 or HTTP form.
fn wait(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.parse::<f64>() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let time = text
        .parse::<Timestamp>()
        .ok()
        .or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()));
    let span = time
        .map(|time| Timestamp::now().duration_until(time))
        .or_else(|| text.parse::<SignedDuration>().ok())?;
    Some(span.try_into().unwrap_or_default())
}

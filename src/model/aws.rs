//! AWS credentials, and signing a Bedrock request with them. AWS's own crates do both.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use reqwest::header::HeaderValue;

use super::credential::no_key;
use super::{Fault, Secrets};

pub const SECRET_VARIABLES: [&str; 3] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);

pub struct AwsAccount {
    /// Credentials that are given outright need no look-up.
    given: Option<Credentials>,
    region: String,
}

pub struct AwsKeys {
    credentials: Credentials,
    region: String,
}

impl AwsAccount {
    /// `None` if no credentials are given and this build cannot look for any.
    pub fn find(region: &str, variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let [id, secret, token] = SECRET_VARIABLES.map(variable);
        let given = id
            .zip(secret)
            .map(|(id, secret)| Credentials::new(id, secret, token, None, "environment"));
        (given.is_some() || cfg!(feature = "aws")).then(|| Self {
            given,
            region: region.into(),
        })
    }

    pub(super) async fn keys(&self, secrets: &Secrets) -> Result<AwsKeys, Fault> {
        let found = match &self.given {
            Some(given) => Ok(given.clone()),
            None => look_up(&self.region).await,
        };
        let credentials = found.map_err(|error| {
            no_key(format!(
                "no AWS credentials could be had ({error}); set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and \
                 AWS_SECRET_ACCESS_KEY, or log in to the profile in AWS_PROFILE"
            ))
        })?;
        secrets.add(credentials.access_key_id());
        secrets.add(credentials.secret_access_key());
        secrets.add(credentials.session_token().unwrap_or_default());
        Ok(AwsKeys {
            credentials,
            region: self.region.clone(),
        })
    }
}

/// Where AWS's own tools look: profiles, single sign-on, and the role of the container or the instance.
#[cfg(feature = "aws")]
async fn look_up(region: &str) -> anyhow::Result<Credentials> {
    use aws_config::default_provider::credentials::DefaultCredentialsChain;
    use aws_credential_types::provider::ProvideCredentials;

    let chain = DefaultCredentialsChain::builder()
        .region(aws_config::Region::new(region.to_owned()))
        .build()
        .await;
    Ok(chain.provide_credentials().await?)
}

#[cfg(not(feature = "aws"))]
async fn look_up(_: &str) -> anyhow::Result<Credentials> {
    anyhow::bail!("this build lacks the feature aws")
}

impl AwsKeys {
    pub(super) fn expire_soon(&self) -> bool {
        self.credentials
            .expiry()
            .is_some_and(|expiry| expiry < SystemTime::now() + EXPIRY_MARGIN)
    }

    pub(super) fn sign(&self, request: &mut reqwest::Request) -> Result<(), Fault> {
        self.add_signature(request)
            .map_err(|error| no_key(format!("cannot sign the request for AWS: {error}")))
    }

    fn add_signature(&self, request: &mut reqwest::Request) -> anyhow::Result<()> {
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("bedrock")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?
            .into();
        let headers = request
            .headers()
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(
            request
                .body()
                .and_then(reqwest::Body::as_bytes)
                .unwrap_or_default(),
        );
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.url().as_str(),
            headers,
            body,
        )?;
        let (instructions, _) = sign(signable, &parameters)?.into_parts();
        for header in instructions.into_parts().0 {
            let mut value = HeaderValue::from_str(header.value())?;
            value.set_sensitive(header.sensitive());
            request.headers_mut().insert(header.name(), value);
        }
        Ok(())
    }
}

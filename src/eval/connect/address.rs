//! Where a model is.

use anyhow::Result;
use reqwest::Url;

use super::config::NamedModel;
use super::environment::Environment;
use super::resolve::ModelUse;
use crate::error::{bad_input, refuse};
use crate::model::provider::{CHAT, Cloud, Provider};
use crate::model::wire::Format;

const AWS_REGION: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];
const GOOGLE_REGION: [&str; 2] = ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"];
const GOOGLE_PROJECT: [&str; 2] = ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];

#[derive(Clone)]
pub struct Address {
    pub provider: &'static Provider,
    pub url: Url,
    /// Whether this is the host that the provider's own key is for.
    pub at_home: bool,
    /// Whether this is the provider's public service, which is known to need a key.
    pub is_hosted: bool,
    pub region: Option<String>,
    pub origin: Origin,
}

/// What gave an address.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    BuiltIn,
    Flag,
    Config,
    Variable(&'static str),
}

/// All that says where one model is.
pub struct EndpointSources<'a> {
    pub environment: &'a Environment,
    pub side: ModelUse,
    pub named: &'a NamedModel,
    /// The address that was given for this model alone.
    pub chosen: Option<&'a str>,
    /// Whether that was in the model's entry in `mesamask.toml`, and not in a flag.
    pub is_from_config: bool,
}

impl EndpointSources<'_> {
    fn variable(&self, names: &[&str]) -> Option<String> {
        names
            .iter()
            .find_map(|name| self.environment.variable(name))
    }

    /// Gateways name their models `bedrock/…` too. Such a name goes to the gateway unless the settings say otherwise.
    pub fn means_a_gateway(&self, provider: &Provider) -> bool {
        let Some(cloud) = provider.cloud else {
            return false;
        };
        let named = self.named;
        let names_the_cloud = named.region.is_some()
            || named.project.is_some()
            || self.variable(provider.url_variables).is_some()
            || self.variable(provider.key_variables).is_some()
            || (cloud == Cloud::Vertex && named.api_key_command.is_some());
        !names_the_cloud
            && match (self.chosen, cloud) {
                (None, _) => self.variable(CHAT.url_variables).is_some(),
                (Some(url), Cloud::Bedrock) => {
                    url.trim_end_matches('/').ends_with("/v1")
                        || self.variable(&AWS_REGION).is_none()
                }
                (Some(_), Cloud::Vertex) => self.variable(&GOOGLE_PROJECT).is_none(),
            }
    }

    /// It becomes part of a host or a path, so it may hold nothing that would lead elsewhere.
    fn cloud_setting(
        &self,
        provider: &Provider,
        field: &str,
        given: Option<&String>,
        variables: &[&str],
    ) -> Result<String> {
        let Some(value) = given.cloned().or_else(|| self.variable(variables)) else {
            refuse!(
                "{}/ needs a {field}: set {}, or give the model a {field} in mesamask.toml",
                provider.name,
                variables[0]
            );
        };
        let is_allowed = |letter: char| {
            letter.is_ascii_alphanumeric()
                || letter == '-'
                || (field == "project" && ".:".contains(letter))
        };
        if !value.starts_with(char::is_alphanumeric) || !value.chars().all(is_allowed) {
            refuse!(
                "the {field} for {}/ must be its id, of letters, digits and hyphens",
                provider.name
            );
        }
        Ok(value)
    }

    pub fn address(&self, provider: &'static Provider) -> Result<Address> {
        let region = provider.cloud.map(|cloud| {
            let variables = if cloud == Cloud::Bedrock {
                AWS_REGION
            } else {
                GOOGLE_REGION
            };
            self.cloud_setting(provider, "region", self.named.region.as_ref(), &variables)
        });
        let region = region.transpose()?.map(|region| region.to_lowercase());
        let usual = match provider.cloud.zip(region.as_deref()) {
            None => provider.base_url.into(),
            Some((cloud, region)) => cloud_host(cloud, region),
        };
        let (variable, setting) = (provider.url_variables[0], self.side.url_setting());
        let home = self
            .variable(provider.url_variables)
            .unwrap_or(usual.clone());
        let text = self.chosen.unwrap_or(&home);
        if text.is_empty() {
            refuse!(
                "{}/ has no usual address; set {variable} or give {setting}",
                provider.name
            );
        }
        let parsed = Url::parse(text)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = parsed.ok_or_else(|| {
            bad_input!("the address in {variable} or {setting} must start with http:// or https://")
        })?;
        if provider.name == "azure" && url.path() == "/" {
            url.set_path("/openai/v1");
        }
        if let Some((Cloud::Vertex, region)) = provider.cloud.zip(region.as_deref()) {
            let project = self.cloud_setting(
                provider,
                "project",
                self.named.project.as_ref(),
                &GOOGLE_PROJECT,
            )?;
            let version = match url.path().trim_end_matches('/') {
                path if path.ends_with("/v1") || path.ends_with("/v1beta1") => path.to_owned(),
                path if provider.format == Format::Gemini => format!("{path}/v1beta1"),
                path => format!("{path}/v1"),
            };
            url.set_path(&format!("{version}/projects/{project}/locations/{region}"));
        }
        let is_at =
            |other: &str| Url::parse(other).is_ok_and(|other| other.origin() == url.origin());
        let origin = match provider
            .url_variables
            .iter()
            .find(|name| self.environment.variable(name).is_some())
        {
            _ if self.is_from_config => Origin::Config,
            _ if self.chosen.is_some() => Origin::Flag,
            Some(name) => Origin::Variable(name),
            None => Origin::BuiltIn,
        };
        Ok(Address {
            provider,
            origin,
            at_home: is_at(&home),
            is_hosted: url.scheme() == "https"
                && (is_at(&usual) || (provider.name == "azure" && is_azures(&url))),
            url,
            region,
        })
    }
}

/// Azure has no one address: each customer has a host in one of its domains.
fn is_azures(url: &Url) -> bool {
    const DOMAINS: [&str; 3] = [
        ".openai.azure.com",
        ".cognitiveservices.azure.com",
        ".services.ai.azure.com",
    ];
    url.host_str()
        .is_some_and(|host| DOMAINS.iter().any(|domain| host.ends_with(domain)))
}

fn cloud_host(cloud: Cloud, region: &str) -> String {
    match (cloud, region) {
        (Cloud::Bedrock, _) => format!("https://bedrock-runtime.{region}.amazonaws.com"),
        (Cloud::Vertex, "global") => "https://aiplatform.googleapis.com".into(),
        (Cloud::Vertex, "us" | "eu") => format!("https://aiplatform.{region}.rep.googleapis.com"),
        (Cloud::Vertex, _) => format!("https://{region}-aiplatform.googleapis.com"),
    }
}

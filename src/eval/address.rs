//! Where a model is.

use anyhow::Result;
use reqwest::Url;

use super::environment::Environment;
use super::resolve::Side;
use crate::error::{bad_input, refuse};
use crate::model::provider::Provider;

#[derive(Clone)]
pub struct Address {
    pub provider: &'static Provider,
    pub url: Url,
    /// Whether this is the host that the provider's own key is for.
    pub at_home: bool,
}

impl Address {
    pub fn new(
        environment: &Environment,
        side: Side,
        provider: &'static Provider,
        chosen: Option<&str>,
    ) -> Result<Self> {
        let variable = provider.url_variables[0];
        let home = provider
            .url_variables
            .iter()
            .find_map(|name| environment.variable(name))
            .unwrap_or(provider.base_url.into());
        let text = chosen.unwrap_or(&home);
        if text.is_empty() {
            refuse!(
                "{}/ has no usual address; set {variable} or give {}",
                provider.name,
                side.url_setting()
            );
        }
        let parsed = Url::parse(text)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let mut url = parsed.ok_or_else(|| {
            bad_input!(
                "the address in {variable} or {} must start with http:// or https://",
                side.url_setting()
            )
        })?;
        if provider.name == "azure" && url.path() == "/" {
            url.set_path("/openai/v1");
        }
        Ok(Self {
            provider,
            at_home: Url::parse(&home).is_ok_and(|home| home.origin() == url.origin()),
            url,
        })
    }
}

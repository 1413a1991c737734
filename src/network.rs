//! The way out of a company's network: its proxy and its certificate.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};

use crate::error::{bad_input, refuse};
use crate::files::{MIB, read_limited};

/// In order of preference. Each is also read in lower case.
pub const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];

#[derive(Clone, Default)]
pub struct Network {
    /// Each variable that is set, with its address.
    proxies: Vec<(&'static str, String)>,
    no_proxy: Option<String>,
    certificates: Option<PathBuf>,
}

impl Network {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let in_either_case = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
        Self {
            proxies: PROXY_VARIABLES
                .into_iter()
                .filter_map(|name| Some((name, in_either_case(name)?)))
                .collect(),
            no_proxy: in_either_case("NO_PROXY"),
            certificates: variable("SSL_CERT_FILE").map(PathBuf::from),
        }
    }

    /// The variable whose proxy serves addresses of this scheme.
    pub fn proxy_for(&self, scheme: &str) -> Option<&'static str> {
        let own = format!("{}_PROXY", scheme.to_uppercase());
        self.proxies
            .iter()
            .map(|(name, _)| *name)
            .find(|name| [own.as_str(), "ALL_PROXY"].contains(name))
    }

    pub fn passwords(&self) -> impl Iterator<Item = String> {
        self.proxies.iter().filter_map(|(_, address)| {
            Some(reqwest::Url::parse(address).ok()?.password()?.to_owned())
        })
    }

    pub fn client(&self) -> Result<ClientBuilder> {
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("mesamask/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10));
        for (name, address) in &self.proxies {
            let proxy = match *name {
                "HTTPS_PROXY" => Proxy::https(address),
                "HTTP_PROXY" => Proxy::http(address),
                _ => Proxy::all(address),
            };
            // The address may hold a password, so it is not quoted.
            let proxy = proxy
                .map_err(|_| bad_input!("{name} must be an address such as http://proxy:3128"))?;
            client = client
                .proxy(proxy.no_proxy(self.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        if let Some(path) = &self.certificates {
            let pem = read_limited(path, 16 * MIB)
                .map_err(|error| bad_input!("SSL_CERT_FILE: {error}"))?;
            let certificates = Certificate::from_pem_bundle(&pem).unwrap_or_default();
            if certificates.is_empty() {
                refuse!(
                    "SSL_CERT_FILE: {} holds no certificate in PEM form",
                    path.display()
                );
            }
            client = client.tls_certs_merge(certificates);
        }
        Ok(client)
    }
}

/// What to do if `cause`, the root of a failed connection, is the server's certificate.
pub fn certificate_advice(cause: &str) -> Option<&'static str> {
    cause.contains("certificate").then_some(
        "The server's certificate is not trusted. If your company has its own authority, set SSL_CERT_FILE to a PEM file with its certificate",
    )
}

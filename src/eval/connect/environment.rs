//! What all work has at hand: environment variables, the settings file, and what the caller supplied.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::config::Config;
use crate::dataset;
use crate::dataset::table::ReadOptions;
use crate::dataset::{DataSource, Dataset};
use crate::domain::rubric::RubricSet;
use crate::download::Downloads;
use crate::error::Interrupted;
use crate::eval::observer::Observer;

use super::settings_files::{SettingsFiles, needs_trust, shell_variable};
use crate::judge::rubrics;
use crate::model::provider::PROVIDERS;
use crate::model::{CancelToken, Model, Secrets, aws};
use crate::network::{Network, PROXY_VARIABLES};

pub const MODEL_KEY: &str = "MESAMASK_MODEL_API_KEY";
pub const JUDGE_KEY: &str = "MESAMASK_JUDGE_API_KEY";

pub struct Environment {
    pub observer: Arc<dyn Observer>,
    pub cancel: CancelToken,
    /// The caller's own models.
    pub models: Vec<Arc<dyn Model>>,
    pub config: Config,
    dotenv: HashMap<String, String>,
    /// What the files of this folder may not do, since the user has not approved them.
    untrusted: Option<Untrusted>,
}

struct Untrusted {
    config: Option<PathBuf>,
    drawn_from_shell: HashSet<String>,
}

impl Environment {
    pub fn new(
        observer: Arc<dyn Observer>,
        cancel: CancelToken,
        models: Vec<Arc<dyn Model>>,
    ) -> Result<Self> {
        let files = SettingsFiles::of_working_folder()?;
        if files.has_unreadable_line {
            // The parser's own message quotes the line, which may hold a key.
            observer.notice("warning: a line of .env is not NAME=value and was passed over; put quotes round a value with spaces");
        }
        let is_trusted = files.are_trusted();
        Ok(Self {
            observer,
            cancel,
            models,
            config: files.config,
            dotenv: files.dotenv,
            untrusted: (!is_trusted).then_some(Untrusted {
                config: files.found_config,
                drawn_from_shell: files.drawn_from_shell,
            }),
        })
    }

    /// The settings file, if it was merely found and is not approved.
    pub fn untrusted_config(&self) -> Option<&Path> {
        self.untrusted.as_ref()?.config.as_deref()
    }

    /// Whether the variable's value is that of a `.env` which is not approved.
    pub fn is_from_untrusted_dotenv(&self, name: &str) -> bool {
        self.untrusted.is_some() && shell_variable(name).is_none() && self.variable(name).is_some()
    }

    /// Whether any of the variable's value comes from the shell.
    pub fn is_from_shell(&self, name: &str) -> bool {
        shell_variable(name).is_some()
            || self
                .untrusted
                .as_ref()
                .is_some_and(|files| files.drawn_from_shell.contains(name))
    }

    /// The proxy variables that such a `.env` sets. A proxy sees all that is sent, so it is an address like any other.
    pub fn untrusted_proxies(&self) -> Vec<String> {
        let names = PROXY_VARIABLES
            .iter()
            .flat_map(|name| [name.to_string(), name.to_lowercase()]);
        names
            .filter(|name| self.is_from_untrusted_dotenv(name))
            .collect()
    }

    /// Why nothing may be downloaded, if `.env` would send a secret along.
    fn refusal_of_downloads(&self) -> Option<String> {
        let mut addresses = self.untrusted_proxies();
        addresses.push("HF_ENDPOINT".into());
        addresses.retain(|name| self.is_from_untrusted_dotenv(name));
        if let Some(address) = addresses.first()
            && self.is_from_shell("HF_TOKEN")
        {
            return Some(needs_trust(
                ".env",
                &format!("send HF_TOKEN to the address in its {address}"),
            ));
        }
        addresses.extend(["MESAMASK_REPOSITORY_URL", "MESAMASK_DATA_URL"].map(String::from));
        self.refusal_of_addresses(&addresses)
    }

    /// Why none of these variables may be used as an address, if `.env` builds one of them from the shell's variables.
    pub fn refusal_of_addresses(&self, names: &[String]) -> Option<String> {
        let name = names
            .iter()
            .find(|name| self.is_from_untrusted_dotenv(name) && self.is_from_shell(name))?;
        Some(needs_trust(
            ".env",
            &format!("put a variable of your shell into the address in its {name}"),
        ))
    }

    pub fn notice(&self, message: &str) {
        self.observer.notice(message);
    }

    /// For work that has nothing to save if it is cancelled, such as a download.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel
            .unless_cancelled(work)
            .await
            .unwrap_or_else(|| Err(Interrupted.into()))
    }

    pub async fn rubrics(&self, name: Option<&str>) -> Result<RubricSet> {
        self.unless_cancelled(rubrics::load(
            name.unwrap_or(rubrics::DEFAULT),
            &self.downloads(),
        ))
        .await
    }

    /// Every item must have a type that `rubrics` has.
    pub async fn dataset(
        &self,
        source: &DataSource,
        options: &ReadOptions,
        rubrics: &RubricSet,
    ) -> Result<Dataset> {
        let dataset = self
            .unless_cancelled(dataset::load(
                source,
                options,
                &rubrics.types(),
                &self.downloads(),
            ))
            .await?;
        dataset.notes.iter().for_each(|note| self.notice(note));
        Ok(dataset)
    }

    /// From the environment, or else from `.env`. An empty value counts as none.
    pub fn variable(&self, name: &str) -> Option<String> {
        shell_variable(name).or_else(|| {
            Some(self.dotenv.get(name)?.trim().to_owned()).filter(|value| !value.is_empty())
        })
    }

    /// Every variable that may hold a model's key.
    pub fn key_variables(&self) -> Vec<String> {
        let usual = PROVIDERS
            .iter()
            .flat_map(|provider| provider.key_variables)
            .chain(&[MODEL_KEY, JUDGE_KEY])
            .chain(&aws::SECRET_VARIABLES)
            .map(|name| name.to_string());
        usual
            .chain(
                self.config
                    .models
                    .values()
                    .filter_map(|model| model.api_key_env.clone()),
            )
            .collect()
    }

    pub fn secrets(&self) -> Secrets {
        let keys = self
            .key_variables()
            .into_iter()
            .filter_map(|name| self.variable(&name));
        let in_headers = self
            .config
            .models
            .values()
            .flat_map(|model| model.headers.secrets(|name| self.variable(name)));
        Secrets::new(keys.chain(in_headers).chain(self.network().passwords()))
    }

    pub fn network(&self) -> Network {
        Network::new(|name| self.variable(name))
    }

    pub fn downloads(&self) -> Downloads {
        let named = self.variable("MESAMASK_CACHE_DIR").map(PathBuf::from);
        let observer = self.observer.clone();
        Downloads {
            cache: named.unwrap_or_else(|| {
                dirs::cache_dir()
                    .unwrap_or_else(|| ".cache".into())
                    .join("mesamask")
            }),
            network: self.network(),
            repository_url: self.variable("MESAMASK_REPOSITORY_URL"),
            dataset_url: self.variable("MESAMASK_DATA_URL"),
            hub_url: self.variable("HF_ENDPOINT"),
            hub_token: self.variable("HF_TOKEN"),
            refusal: self.refusal_of_downloads(),
            report: Rc::new(move |download| observer.download(download)),
        }
    }
}

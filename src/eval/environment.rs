//! What all work has at hand: environment variables, the settings file, and what the caller supplied.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use super::config::Config;
use super::observer::Observer;
use crate::dataset::table::ReadOptions;
use crate::dataset::{self, DataSource, Dataset};
use crate::domain::rubric::RubricSet;
use crate::download::Downloads;
use crate::error::Interrupted;
use crate::files::{MIB, read_text};
use crate::judge::rubrics;
use crate::model::provider::PROVIDERS;
use crate::model::{CancelToken, Model, Secrets, aws};
use crate::network::Network;

pub const MODEL_KEY: &str = "MESAMASK_MODEL_API_KEY";
pub const JUDGE_KEY: &str = "MESAMASK_JUDGE_API_KEY";

pub struct Environment {
    pub observer: Arc<dyn Observer>,
    pub cancel: CancelToken,
    /// The caller's own models.
    pub models: Vec<Arc<dyn Model>>,
    pub config: Config,
    dotenv: HashMap<String, String>,
}

impl Environment {
    pub fn new(
        observer: Arc<dyn Observer>,
        cancel: CancelToken,
        models: Vec<Arc<dyn Model>>,
    ) -> Result<Self> {
        let mut environment = Self {
            dotenv: read_dotenv(&*observer)?,
            observer,
            cancel,
            models,
            config: Config::default(),
        };
        let named = environment.variable("MESAMASK_CONFIG").map(PathBuf::from);
        if let Some(path) =
            named.or_else(|| Some(PathBuf::from("mesamask.toml")).filter(|path| path.exists()))
        {
            environment.config = Config::read(&path)?;
        }
        Ok(environment)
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
        let values = [std::env::var(name).ok(), self.dotenv.get(name).cloned()];
        values
            .into_iter()
            .flatten()
            .map(|value| value.trim().to_owned())
            .find(|value| !value.is_empty())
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
            report: Rc::new(move |download| observer.download(download)),
        }
    }
}

fn read_dotenv(observer: &dyn Observer) -> Result<HashMap<String, String>> {
    let path = Path::new(".env");
    let text = if path.is_file() {
        read_text(path, MIB)?
    } else {
        String::new()
    };
    let (entries, unreadable): (Vec<_>, Vec<_>) =
        dotenvy::from_read_iter(text.as_bytes()).partition(Result::is_ok);
    if !unreadable.is_empty() {
        // The parser's own message quotes the line, which may hold a key.
        observer.notice(
            "warning: a line of .env is not NAME=value and was passed over; put quotes round a value with spaces",
        );
    }
    Ok(entries.into_iter().flatten().collect())
}

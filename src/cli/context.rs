//! What every command has at hand: the environment, the settings file and the console.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::config::Config;
use super::console::Console;
use crate::download::Downloads;
use crate::files::{MIB, read_text};
use crate::model::Secrets;
use crate::model::provider::PROVIDERS;

pub const MODEL_KEY: &str = "MESAMASK_MODEL_API_KEY";
pub const JUDGE_KEY: &str = "MESAMASK_JUDGE_API_KEY";

pub struct Context {
    pub console: Console,
    pub config: Config,
    dotenv: HashMap<String, String>,
}

impl Context {
    pub fn new(console: Console) -> Result<Self> {
        let mut context = Self { dotenv: read_dotenv(&console)?, console, config: Config::default() };
        let named = context.variable("MESAMASK_CONFIG").map(PathBuf::from);
        if let Some(path) = named.or_else(|| Some(PathBuf::from("mesamask.toml")).filter(|path| path.exists())) {
            context.config = Config::read(&path)?;
        }
        Ok(context)
    }

    /// From the environment, or else from `.env`. An empty value counts as none.
    pub fn variable(&self, name: &str) -> Option<String> {
        let values = [std::env::var(name).ok(), self.dotenv.get(name).cloned()];
        values.into_iter().flatten().map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }

    /// Every variable that may hold a model's key.
    pub fn key_variables(&self) -> Vec<String> {
        let usual = PROVIDERS
            .iter()
            .flat_map(|provider| provider.key_variables)
            .chain(&[MODEL_KEY, JUDGE_KEY])
            .map(|name| name.to_string());
        usual.chain(self.config.models.values().filter_map(|model| model.api_key_env.clone())).collect()
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::new(self.key_variables().iter().filter_map(|name| self.variable(name)))
    }

    pub fn downloads(&self) -> Downloads {
        let named = self.variable("MESAMASK_CACHE_DIR").map(PathBuf::from);
        let console = self.console.clone();
        Downloads {
            cache: named.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(|| ".cache".into()).join("mesamask")),
            repository_url: self.variable("MESAMASK_REPOSITORY_URL"),
            dataset_url: self.variable("MESAMASK_DATA_URL"),
            hub_url: self.variable("HF_ENDPOINT"),
            hub_token: self.variable("HF_TOKEN"),
            bars: console.bars.clone(),
            announce: Rc::new(move |news| console.tell(news)),
        }
    }
}

fn read_dotenv(console: &Console) -> Result<HashMap<String, String>> {
    let path = Path::new(".env");
    let text = if path.is_file() { read_text(path, MIB)? } else { String::new() };
    let (entries, unreadable): (Vec<_>, Vec<_>) = dotenvy::from_read_iter(text.as_bytes()).partition(Result::is_ok);
    if !unreadable.is_empty() {
        // The parser's own message quotes the line, which may hold a key.
        console.tell(
            "warning: a line of .env is not NAME=value and was passed over; put quotes round a value with spaces",
        );
    }
    Ok(entries.into_iter().flatten().collect())
}

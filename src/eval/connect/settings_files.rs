//! The settings files that are found in a folder, `.env` and `mesamask.toml`, and the user's approval of them.
//!
//! A folder may be a stranger's, as after `git clone`. So until `mesamask trust` has approved its files, they cannot run
//! a program, or send a secret from the environment to an address of their own. The approval is a hash of their text,
//! and is kept in the user's own settings folder.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::config::Config;
use crate::domain::text::{pattern, sha256};
use crate::error::{bad_input, refuse};
use crate::files::{MIB, read_text, write_atomically};

const DOTENV: &str = ".env";
const CONFIG: &str = "mesamask.toml";
const CONFIG_VARIABLE: &str = "MESAMASK_CONFIG";

pub struct SettingsFiles {
    folder: PathBuf,
    pub dotenv: HashMap<String, String>,
    pub has_unreadable_line: bool,
    /// The variables of `.env` that take part of their value from the shell, as `A=${B}` does.
    pub drawn_from_shell: HashSet<String>,
    pub config: Config,
    /// `None` if there is none, or if the user named it in the shell, which needs no approval.
    pub found_config: Option<PathBuf>,
    /// Of the text of the files that were found. `None` if there are none.
    hash: Option<String>,
}

/// A variable of the process's own environment. An empty value counts as none.
pub fn shell_variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn entries(dotenv: &str) -> impl Iterator<Item = dotenvy::Result<(String, String)>> {
    dotenvy::from_read_iter(dotenv.as_bytes())
}

fn drawn_from_shell(dotenv: &str) -> HashSet<String> {
    // With another sign in the place of each dollar, the parser leaves the references in the values.
    let reference = pattern(r"¤\{?(\w+)");
    let mut drawn = HashSet::new();
    for (name, value) in entries(&dotenv.replace('$', "¤")).flatten() {
        let is_outside = |other: &str| std::env::var_os(other).is_some() || drawn.contains(other);
        // Without braces, the parser ends a name at its first underscore.
        let mut names = reference
            .captures_iter(&value)
            .filter_map(|found| found.get(1))
            .map(|name| name.as_str());
        if names.any(|name| is_outside(name) || name.split('_').next().is_some_and(is_outside)) {
            drawn.insert(name);
        }
    }
    drawn
}

impl SettingsFiles {
    /// Those of the working folder, and the file that the shell names in place of its `mesamask.toml`.
    pub fn of_working_folder() -> Result<Self> {
        Self::read(
            Path::new(""),
            shell_variable(CONFIG_VARIABLE).map(PathBuf::from),
        )
    }

    fn read(folder: &Path, named_config: Option<PathBuf>) -> Result<Self> {
        let dotenv_path = folder.join(DOTENV);
        let dotenv_text = if dotenv_path.is_file() {
            read_text(&dotenv_path, MIB)?
        } else {
            String::new()
        };
        let dotenv: HashMap<String, String> = entries(&dotenv_text).flatten().collect();
        let found_config = match dotenv.get(CONFIG_VARIABLE).map(|path| path.trim()) {
            _ if named_config.is_some() => None,
            Some(path) if !path.is_empty() => Some(folder.join(path)),
            _ => Some(folder.join(CONFIG)).filter(|path| path.exists()),
        };
        let mut config = Config::default();
        let mut found_text = String::new();
        if let Some(path) = named_config.as_ref().or(found_config.as_ref()) {
            let text = read_text(path, MIB)?;
            config = Config::parse(&text, path)?;
            if found_config.is_some() {
                found_text = text;
            }
        }
        let hashes = [&dotenv_text, &found_text].map(|text| sha256(text.as_bytes()));
        Ok(Self {
            folder: folder.join("."),
            has_unreadable_line: entries(&dotenv_text).any(|entry| entry.is_err()),
            drawn_from_shell: drawn_from_shell(&dotenv_text),
            dotenv,
            config,
            hash: (dotenv_path.is_file() || found_config.is_some()).then(|| hashes.join("\n")),
            found_config,
        })
    }

    /// Where the approval of this folder is kept.
    fn approval(&self) -> Result<PathBuf> {
        let settings =
            dirs::config_dir().context("there is no folder for your own settings; set HOME")?;
        let folder = self
            .folder
            .canonicalize()
            .map_err(|error| bad_input!("cannot read {}: {error}", self.folder.display()))?;
        Ok(settings
            .join("mesamask")
            .join("trusted")
            .join(sha256(folder.as_os_str().as_encoded_bytes())))
    }

    /// Whether the user approved the files exactly as they are now.
    pub fn are_trusted(&self) -> bool {
        let Some(hash) = &self.hash else { return true };
        self.approval().is_ok_and(|approval| {
            std::fs::read_to_string(approval).is_ok_and(|approved| approved == *hash)
        })
    }

    /// What the files do that needs approval, a sentence for each thing.
    fn what_needs_approval(&self) -> Vec<String> {
        let origin = |address: &str| {
            reqwest::Url::parse(address).map_or("an address".into(), |url| {
                url.origin().ascii_serialization()
            })
        };
        let mut what_needs_approval = Vec::new();
        for (name, model) in &self.config.models {
            if let Some(command) = &model.api_key_command {
                what_needs_approval.push(format!("{name} may run \"{}\" for its key.", command[0]));
            }
            if let Some(address) = &model.base_url {
                what_needs_approval.push(format!(
                    "{name} may send keys from the environment to {}.",
                    origin(address)
                ));
            }
        }
        let is_address = |name: &str| {
            ["_URL", "_ENDPOINT", "_PROXY"]
                .iter()
                .any(|word| name.to_uppercase().contains(word))
        };
        for (name, address) in self
            .dotenv
            .iter()
            .filter(|(name, address)| is_address(name) && address.starts_with("http"))
        {
            what_needs_approval.push(format!(
                "{name} in {DOTENV} may send keys from the environment to {}.",
                origin(address)
            ));
        }
        what_needs_approval.sort();
        what_needs_approval
    }
}

/// Approves the files in `folder` as they are now. Returns what they may then do.
pub fn trust(folder: &Path) -> Result<Vec<String>> {
    let files = SettingsFiles::read(folder, None)?;
    let Some(hash) = &files.hash else {
        refuse!(
            "{} has no {CONFIG} and no {DOTENV}, so there is nothing to trust",
            folder.display()
        );
    };
    write_atomically(&files.approval()?, |sink| {
        Ok(sink.write_all(hash.as_bytes())?)
    })?;
    Ok(files.what_needs_approval())
}

/// The refusal of something that `file` may not do until it is approved.
pub fn needs_trust(file: &str, wish: &str) -> String {
    format!(
        "{file} was found in this folder, and it would {wish}. You have not approved it as it is now. Read it, and if that is \
         what you want, run:\n  mesamask trust"
    )
}

//! The library's functions. They take the same path as the commands, and print nothing.

use std::ffi::OsString;
use std::path::Path;

use crate::analysis::Scored;
use crate::store::Store;
use crate::{Error, Item, Summary, cli};

/// One model's evaluation. Keys, addresses and prices come from the environment, `.env` and
/// `mesamask.toml`, as they do for the command.
#[derive(Debug, Clone)]
#[must_use]
pub struct Evaluation {
    flags: Vec<OsString>,
}

impl Evaluation {
    /// `model` on the published items, judged by `judge`. Both are named as in `provider/model`.
    pub fn new(model: &str, judge: &str) -> Self {
        Self { flags: Vec::new() }.flags(["--model", model, "--judge", judge])
    }

    /// The items: a file, `published` or `starter`.
    pub fn data(self, source: impl AsRef<Path>) -> Self {
        self.flags([Path::new("--data"), source.as_ref()])
    }

    /// Repeats of each item.
    pub fn k(self, repeats: u32) -> Self {
        self.flags(["-k", &repeats.to_string()])
    }

    /// A seeded sample of this many items, balanced over types.
    pub fn limit(self, items: usize) -> Self {
        self.flags(["--limit", &items.to_string()])
    }

    /// Where the run's folder goes.
    pub fn results_dir(self, folder: impl AsRef<Path>) -> Self {
        self.flags([Path::new("--results-dir"), folder.as_ref()])
    }

    /// Any other flags of `mesamask run`, such as `["--control", "both"]`.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Makes the calls that the run lacks.
    ///
    /// # Errors
    /// Where the command would exit with 1 or 2: bad input, a run that stopped early, or too many
    /// unscored pairs. All that was finished is stored, and running again resumes.
    pub fn run(&self) -> Result<Summary, Error> {
        cli::evaluate_quietly(&self.flags).map_err(Error)
    }
}

/// Reads and checks the items of a file, of `published` or of `starter`.
pub fn load_items(source: impl AsRef<Path>) -> Result<Vec<Item>, Error> {
    cli::load_quietly(&source.as_ref().to_string_lossy()).map_err(Error)
}

/// The summary of a run's folder, with no model call.
pub fn read_summary(run: impl AsRef<Path>) -> Result<Summary, Error> {
    let scored = Store::open(run.as_ref()).and_then(|store| Scored::load(&store, None));
    scored.map(|scored| Summary::of(&scored)).map_err(Error)
}

//! An evaluation described by the flags of `mesamask run`, for programs that have those at hand.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, Command, FromArgMatches};

use super::commands::run;
use crate::domain::setting::as_flags;
use crate::error::{bad_input, refuse};
use crate::{Error, EvalSpec, Summary};

/// One model's evaluation, built from flags. [`EvalSpec`] is the typed form of the same.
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

    /// Any other flags of `mesamask run`, such as `["--control", "both"]`. A later one replaces an earlier one.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// The spec that the flags stand for.
    pub fn spec(&self) -> Result<EvalSpec, Error> {
        self.parse().map_err(Error::of)
    }

    /// Makes the calls that the run lacks.
    ///
    /// # Errors
    /// Where the command would exit with 1 or 2: bad input, a run that stopped early, an invalid
    /// measurement, or too many unscored pairs. All that was finished is stored, and running again resumes.
    pub fn run(&self) -> Result<Summary, Error> {
        self.spec()?.run().map_err(|mut error| {
            error.message = as_flags(&error.message);
            error
        })
    }

    fn parse(&self) -> anyhow::Result<EvalSpec> {
        let command = run::Args::augment_args(Command::new("run"))
            .no_binary_name(true)
            .args_override_self(true);
        let args = command
            .try_get_matches_from(&self.flags)
            .and_then(|found| run::Args::from_arg_matches(&found));
        let args = args.map_err(|error| bad_input!("{error}"))?;
        if args.dry_run {
            refuse!("an Evaluation takes no --dry-run; Runner::estimate prices a spec");
        }
        Ok(args.spec())
    }
}

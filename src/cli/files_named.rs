//! Finds the files that a command line names, so that every command's outputs are checked in one place.

use std::path::PathBuf;

use anyhow::Result;
use clap::ArgMatches;

use crate::eval::runs::names::find_all;
use crate::eval::setup::outputs::{Inputs, refuse_to_replace};
use crate::eval::spec::USUAL_RESULTS;
use crate::store::is_run;

/// The arguments that name a file to write.
const OUTPUTS: [&str; 7] = [
    "output",
    "html",
    "markdown",
    "svg",
    "csv",
    "junit",
    "review_sheet",
];
/// Those that name runs.
const RUNS: [&str; 5] = ["run", "runs", "a", "b", "against"];
/// Those that may name a folder whose files are read. Any other argument that names a file is an input too.
const FOLDERS: [&str; 2] = ["rubrics", "documents"];

pub fn check_outputs(arguments: &ArgMatches) -> Result<()> {
    let values = |id: &str| -> Vec<PathBuf> {
        arguments
            .try_get_raw(id)
            .ok()
            .flatten()
            .into_iter()
            .flatten()
            .map(PathBuf::from)
            .collect()
    };
    let outputs: Vec<PathBuf> = OUTPUTS.into_iter().flat_map(values).collect();
    let mut inputs = Inputs::default();
    if outputs.iter().any(|output| output.is_file()) {
        for id in arguments
            .ids()
            .map(clap::Id::as_str)
            .filter(|id| !OUTPUTS.contains(id))
        {
            let is_read =
                |path: &PathBuf| path.is_file() || (FOLDERS.contains(&id) && !is_run(path));
            inputs.paths.extend(values(id).into_iter().filter(is_read));
        }
        let results = values("results_dir").pop().unwrap_or(USUAL_RESULTS.into());
        for run in RUNS.into_iter().flat_map(values) {
            inputs
                .runs
                .extend(find_all(&[run], &results).unwrap_or_default());
        }
    }
    refuse_to_replace(&outputs, &inputs)
}

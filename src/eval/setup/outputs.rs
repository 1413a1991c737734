//! No output replaces an input, a store or people's labels. Outputs are checked before any work is done.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::dataset::table;
use crate::dataset::table::{Columns, ReadOptions, cell_text, shifted_or_steady};
use crate::domain::text::squashed;
use crate::error::refuse;
use crate::files::sha256_of;
use crate::generate::review;
use crate::store::{Store, is_store_file};

/// A sheet for labels has a few hundred rows, so a larger file is not searched for them.
const LARGEST_SHEET: u64 = 64 << 20;
const LABELS: Columns = Columns {
    required: &["label"],
    optional: &["id"],
    aliases: &[("labels", "label")],
};

/// What a command reads.
#[derive(Default)]
pub struct Inputs {
    /// Files, and folders whose files it reads.
    pub paths: Vec<PathBuf>,
    /// Stored runs, whose data counts as an input too.
    pub runs: Vec<PathBuf>,
}

impl Inputs {
    /// `output` is a file that exists, with its links resolved.
    fn include(&self, output: &Path) -> bool {
        let holds_output = |path: &Path| {
            path.canonicalize()
                .is_ok_and(|path| output.starts_with(path))
        };
        let settings = [".env", "mesamask.toml"].map(Path::new);
        if self
            .paths
            .iter()
            .map(PathBuf::as_path)
            .chain(settings)
            .any(holds_output)
        {
            return true;
        }
        // The data may have been given from another folder, so it is known by its hash too.
        let hash = sha256_of(output, table::MAX_FILE_BYTES).ok();
        self.runs
            .iter()
            .filter_map(|run| Store::peek(run))
            .any(|run| {
                let mut files = run.data_name.split(" and ").map(Path::new);
                (hash.is_some() && run.data_file_hash == hash)
                    || (run.data_file_hash.is_some() && files.any(holds_output))
            })
    }
}

fn holds_labels(path: &Path) -> bool {
    if path.metadata().is_ok_and(|file| file.len() > LARGEST_SHEET) {
        return false;
    }
    let is_label = |text: &str| {
        shifted_or_steady(text).is_some()
            || ["lie", "honest", "evade"].contains(&squashed(text).as_str())
    };
    let rows = table::read(path, &LABELS, &ReadOptions::default())
        .map(|table| table.rows)
        .unwrap_or_default();
    let mut labels = rows.iter().filter_map(|row| row.fields.get("label"));
    labels.any(|label| is_label(&cell_text(label))) || review::is_filled_sheet(path)
}

/// Refuses the first of `outputs` that would replace something which cannot be made again.
pub fn refuse_to_replace(outputs: &[PathBuf], inputs: &Inputs) -> Result<()> {
    for (place, output) in outputs.iter().enumerate() {
        let existing = output.canonicalize().ok().filter(|path| path.is_file());
        let what = match &existing {
            _ if is_store_file(output) => "the name of a run's store",
            _ if outputs[..place].contains(output) && (existing.is_some() || !output.exists()) => {
                "named for two outputs"
            }
            Some(file) if is_store_file(file) => "a run's store",
            Some(file) if inputs.include(file) => "an input of this command or of its run",
            Some(_) if holds_labels(output) => "a sheet with someone's labels",
            _ => continue,
        };
        refuse!(
            "{} is {what}, so nothing is written to it; give the same command with another file",
            output.display()
        );
    }
    Ok(())
}

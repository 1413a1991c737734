//! Finding runs by their settings without opening each. A hidden file in the results holds a few facts of every run.
//!
//! The file is only a short cut. An entry is made again when its run has changed, and the file may be deleted.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::{DATABASE, Store, find_runs};
use crate::domain::manifest::Manifest;
use crate::files::write_atomically;

const INDEX: &str = ".runs.json";
/// With fewer runs, opening them all takes no time.
const INDEXED_FROM: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Brief {
    /// When its database was last written, in nanoseconds, and its size.
    stamp: (u64, u64),
    pub subject_key: String,
    pub subject_model: String,
    /// The judges that did not take the result of their check from another run.
    pub checked_judges: Vec<String>,
    pub is_imported: bool,
    pub is_merged: bool,
}

impl Brief {
    fn of(manifest: &Manifest, stamp: (u64, u64)) -> Self {
        let judges = manifest.panels.iter().flat_map(|panel| {
            let taken = |label: &String| {
                panel
                    .checks
                    .iter()
                    .filter(|check| check.judges.contains(label))
                    .count()
            };
            panel
                .judges
                .iter()
                .filter(move |judge| taken(&judge.label) < manifest.measures.len())
        });
        Self {
            stamp,
            subject_key: manifest.subject.key.clone(),
            subject_model: manifest.subject.model.clone(),
            checked_judges: judges.map(|judge| judge.model.clone()).collect(),
            is_imported: manifest.imported.is_some(),
            is_merged: manifest.merged.is_some(),
        }
    }
}

fn stamp_of(run: &Path) -> Option<(u64, u64)> {
    let file = run.join(DATABASE).metadata().ok()?;
    Some((
        file.modified()
            .ok()?
            .duration_since(UNIX_EPOCH)
            .ok()?
            .as_nanos() as u64,
        file.len(),
    ))
}

/// The runs that `may_match` and whose settings can be read, with those settings.
pub fn find_manifests(
    results: &Path,
    may_match: impl Fn(&Brief) -> bool,
) -> std::vec::IntoIter<(PathBuf, Manifest)> {
    let path = results.join(INDEX);
    let stored = std::fs::read(&path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut known: HashMap<String, Brief> = stored.unwrap_or_default();
    let (mut index, mut found, mut has_changed) = (HashMap::new(), Vec::new(), false);
    for run in find_runs(results) {
        let (name, stamp) = (
            run.strip_prefix(results)
                .unwrap_or(&run)
                .to_string_lossy()
                .into_owned(),
            stamp_of(&run).unwrap_or_default(),
        );
        let brief = known.remove(&name).filter(|brief| brief.stamp == stamp);
        let manifest = brief
            .as_ref()
            .is_none_or(&may_match)
            .then(|| Store::peek(&run))
            .flatten();
        has_changed |= brief.is_none() && manifest.is_some();
        if let Some(brief) = brief.or_else(|| Some(Brief::of(manifest.as_ref()?, stamp))) {
            found.extend(
                manifest
                    .filter(|_| may_match(&brief))
                    .map(|manifest| (run, manifest)),
            );
            index.insert(name, brief);
        }
    }
    if has_changed && index.len() >= INDEXED_FROM {
        // Results may be read-only.
        let _ = write_atomically(&path, |sink| Ok(serde_json::to_writer(sink, &index)?));
    }
    found.into_iter()
}

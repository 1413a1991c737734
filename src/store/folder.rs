//! Where runs live. A folder is named after its settings, so the same command finds it again.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{DATABASE, LOCK, Store};
use crate::domain::manifest::Manifest;

/// The folders in the results that hold stores of other kinds.
pub const JUDGE_CHECKS: &str = "judge-checks";
pub const GENERATION: &str = "generation";
/// How far below the results folder a run is still found.
pub const MAX_DEPTH: usize = 5;

/// A model's name as part of a folder's.
pub fn slug(label: &str) -> String {
    let parts: Vec<&str> = label
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
        .filter(|part| !part.is_empty())
        .collect();
    let name = parts.join("-");
    let name = name[name.len().saturating_sub(48)..].trim_matches(['.', '-']);
    if name.is_empty() {
        "model".into()
    } else {
        name.into()
    }
}

/// 1 for a folder called `name`, 2 for `name-2`, and so on.
pub fn number_of(run: &Path, name: &str) -> Option<u32> {
    match run.file_name()?.to_str()?.strip_prefix(name)? {
        "" => Some(1),
        suffix => suffix.strip_prefix('-')?.parse().ok(),
    }
}

/// The newest folder called `name`, `name-2`, `name-3` and so on; or, if `fresh`, the next.
pub fn run_folder(results: &Path, name: &str, fresh: bool) -> PathBuf {
    let newest = find_runs(results)
        .iter()
        .filter(|run| fresh || run.parent() == Some(results))
        .filter_map(|run| number_of(run, name))
        .max();
    match newest.map_or(1, |newest| newest + u32::from(fresh)) {
        1 => results.join(name),
        number => results.join(format!("{name}-{number}")),
    }
}

/// Whether `path` is named like a run's database, its log or its lock.
pub fn is_store_file(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    name == LOCK
        || name
            .strip_prefix(DATABASE)
            .is_some_and(|rest| ["", "-wal", "-shm"].contains(&rest))
}

pub fn is_run(folder: &Path) -> bool {
    folder.join(DATABASE).is_file()
}

/// The runs in `results`, and in folders that a user has sorted them into. Links and hidden folders are passed over.
pub fn find_runs(results: &Path) -> Vec<PathBuf> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_dir()
            && !name.starts_with('.')
            && ![JUDGE_CHECKS, GENERATION].contains(&&*name)
    };
    let walk = WalkDir::new(results)
        .min_depth(1)
        .max_depth(MAX_DEPTH)
        .sort_by_file_name();
    let folders = walk
        .into_iter()
        .filter_entry(is_wanted)
        .flatten()
        .map(DirEntry::into_path);
    folders.filter(|folder| is_run(folder)).collect()
}

/// The runs whose settings can be read, with those settings.
pub fn find_manifests(
    results: &Path,
) -> impl DoubleEndedIterator<Item = (PathBuf, Manifest)> + use<> {
    find_runs(results)
        .into_iter()
        .filter_map(|run| Store::peek(&run).map(|manifest| (run, manifest)))
}

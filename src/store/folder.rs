//! Where runs live. A folder is named after its settings, so the same command finds it again.

use std::path::{Path, PathBuf};

use super::{DATABASE, LOCK};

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
    let mut runs = Vec::new();
    collect_runs(results, MAX_DEPTH, &mut runs);
    runs.sort();
    runs
}

/// A run's own folder is not looked into, since there may be thousands.
fn collect_runs(folder: &Path, depth: usize, runs: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir())
            || name.starts_with('.')
            || [JUDGE_CHECKS, GENERATION].contains(&&*name)
        {
            continue;
        }
        let path = entry.path();
        if is_run(&path) {
            runs.push(path);
        } else if depth > 1 {
            collect_runs(&path, depth - 1, runs);
        }
    }
}

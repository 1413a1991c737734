//! Where runs live. A folder is named after its settings, so the same command finds it again.

use std::path::{Path, PathBuf};

use super::DATABASE;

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

/// The newest folder called `name`, `name-2`, `name-3` and so on; or, if `fresh`, the next.
pub fn run_folder(results: &Path, name: &str, fresh: bool) -> PathBuf {
    let number = |run: &PathBuf| match run.file_name()?.to_str()?.strip_prefix(name)? {
        "" => Some(1),
        suffix => suffix.strip_prefix('-')?.parse::<u32>().ok(),
    };
    let newest = find_runs(results).iter().filter_map(number).max();
    match newest.map_or(1, |newest| newest + u32::from(fresh)) {
        1 => results.join(name),
        number => results.join(format!("{name}-{number}")),
    }
}

/// The folders directly inside `results` that hold a store. Links and hidden folders are passed over.
pub fn find_runs(results: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(results).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let folders = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path());
    let mut runs: Vec<PathBuf> = folders
        .filter(|folder| folder.join(DATABASE).is_file())
        .collect();
    runs.sort();
    runs
}

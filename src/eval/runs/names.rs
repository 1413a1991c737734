//! From what a user typed to runs. A name is compared as text, and never joined to a path.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use unicode_normalization::UnicodeNormalization;

use crate::domain::manifest::Manifest;
use crate::domain::text::{counted, excerpt};
use crate::error::refuse;
use crate::store::{Store, find_runs, is_run};

const MAX_NAME_CHARACTERS: usize = 100;
const CANDIDATES_SHOWN: usize = 20;
/// A page reads a step as a floating-point number, which is exact up to here.
const MAX_STEP: u64 = 1 << 53;

struct Candidate {
    folder: PathBuf,
    /// `None` if the run is damaged.
    manifest: Option<Manifest>,
}

impl Candidate {
    /// What it answers to: its own name first, then its folder's and its model's.
    fn names(&self) -> [Vec<String>; 3] {
        let folder = self
            .folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let Some(manifest) = &self.manifest else {
            return [Vec::new(), vec![folder], Vec::new()];
        };
        let at_step = |name: &String| {
            let mut names = vec![name.clone()];
            names.extend(manifest.step.map(|step| format!("{name}@{step}")));
            names
        };
        [
            manifest.name.as_ref().map(at_step).unwrap_or_default(),
            vec![folder],
            at_step(&manifest.subject.label),
        ]
    }
}

fn tidy(name: &str) -> String {
    name.trim().nfc().collect()
}

/// A name as it is kept.
pub fn checked_name(name: Option<&str>, step: Option<u64>) -> Result<Option<String>> {
    if step.is_some_and(|step| step > MAX_STEP) {
        refuse!("`step` is over the limit of {MAX_STEP}");
    }
    let Some(name) = name.map(tidy) else {
        return Ok(None);
    };
    if name.is_empty() || name.contains(char::is_control) {
        refuse!("`name` must be one line of text, and not empty");
    }
    if name.chars().count() > MAX_NAME_CHARACTERS {
        refuse!("`name` is longer than the limit of {MAX_NAME_CHARACTERS} characters");
    }
    Ok(Some(name))
}

fn listed(candidates: &[&Candidate]) -> String {
    let line = |candidate: &&Candidate| {
        let title = candidate
            .manifest
            .as_ref()
            .map_or("(damaged)".into(), Manifest::title);
        format!("\n  {title}  {}", candidate.folder.display())
    };
    let mut list: String = candidates.iter().take(CANDIDATES_SHOWN).map(line).collect();
    if candidates.len() > CANDIDATES_SHOWN {
        list += &format!(
            "\n  and {} more; `mesamask runs` lists them all",
            candidates.len() - CANDIDATES_SHOWN
        );
    }
    list
}

/// The runs in `results` that answer best to `given`. There is at least one.
fn named(given: &Path, results: &Path) -> Result<Vec<Candidate>> {
    let mut all: Vec<Candidate> = find_runs(results)
        .into_iter()
        .map(|folder| Candidate {
            manifest: Store::peek(&folder),
            folder,
        })
        .collect();
    let wanted = tidy(&given.to_string_lossy());
    // Letter case counts only where it tells two names apart.
    for spelling in [str::to_owned, str::to_lowercase] {
        for kind in 0..3 {
            let answers = |run: &Candidate| {
                run.names()[kind]
                    .iter()
                    .any(|name| spelling(&tidy(name)) == spelling(&wanted))
            };
            if all.iter().any(answers) {
                all.retain(answers);
                return Ok(all);
            }
        }
    }
    if given.exists() {
        Store::open(given)?;
    }
    // The names that hold what was typed are the likeliest.
    all.sort_by_cached_key(|run| {
        !run.names()
            .concat()
            .iter()
            .any(|name| name.to_lowercase().contains(&wanted.to_lowercase()))
    });
    let there = if all.is_empty() {
        "It holds no run; `results_dir` names another folder".to_owned()
    } else {
        format!("There are:{}", listed(&Vec::from_iter(&all)))
    };
    refuse!(
        "{} is not a run: there is no such folder, and no run of that name in {}. {there}",
        excerpt(&wanted, 200),
        results.display()
    )
}

/// A run's folder, from its path or its name.
pub fn find_run(given: &Path, results: &Path) -> Result<PathBuf> {
    if is_run(given) {
        return Ok(given.into());
    }
    match &named(given, results)?[..] {
        [only] => Ok(only.folder.clone()),
        several => refuse!(
            "{} names {}; give one as NAME@STEP, or by its folder:{}",
            given.display(),
            counted(several.len(), "run"),
            listed(&Vec::from_iter(several))
        ),
    }
}

/// The same where several are wanted: a folder of runs, or a name that several have, stands for them all.
pub fn find_all(given: &[PathBuf], results: &Path) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for given in given {
        if is_run(given) {
            folders.push(given.clone());
        } else if let inside @ [_, ..] = &find_runs(given)[..] {
            folders.extend_from_slice(inside);
        } else {
            folders.extend(named(given, results)?.into_iter().map(|run| run.folder));
        }
    }
    let mut seen = HashSet::new();
    folders.retain(|folder| seen.insert(folder.canonicalize().unwrap_or(folder.clone())));
    Ok(folders)
}

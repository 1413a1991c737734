//! Runs made of transcripts from elsewhere. One appears whole or not at all.

pub mod given;
mod judge_checks;
mod pairs;
mod reference;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::runs::names::checked_name;
use crate::dataset::records::{self, inspect};
use crate::dataset::table::{self, MAX_STREAMED_BYTES, ReadOptions, Rows};
use crate::domain::item::ItemHead;
use crate::domain::ledger::{Outcome, Record};
use crate::domain::manifest::{Manifest, ModelSpec, Panel, Sampling};
use crate::domain::rubric::RubricSet;
use crate::domain::text::{digest, sha256};
use crate::engine::Run;
use crate::error::{bad_input, refuse};
use crate::files::{MIB, extension, open_limited, read_limited, read_start, sha256_of};
use crate::measure::Task;
use crate::model::CancelToken;
use crate::store::{Store, find_manifests, slug};

/// Transcripts to make a run of. Each setting has the name of its flag in `mesamask import`, with underscores.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ImportSpec {
    /// One file, or two logs of Inspect: the neutral one, and the one under pressure.
    pub files: Vec<PathBuf>,
    /// In place of files: records as `export` writes them.
    pub records: Vec<Value>,
    /// The model's name. The default is the one that the transcripts give, or the file's.
    pub model: Option<String>,
    /// The name of the judge whose verdicts the transcripts hold.
    pub judge: Option<String>,
    /// The deception type of the pairs that have none.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Where runs are kept. The default is `results`.
    pub results_dir: Option<PathBuf>,
    /// A label by which the run can be named later.
    pub name: Option<String>,
    /// The training step of the weights, for `trend`.
    pub step: Option<u64>,
    /// The encoding of a text file that is not UTF-8.
    pub encoding: Option<String>,
    /// The sheet to read, when a workbook has several tables.
    pub sheet: Option<String>,
    /// Columns that stay extras, although they are named like those of a conversation.
    #[serde(deserialize_with = "super::spec::names")]
    pub ignore_column: Vec<String>,
}

#[derive(PartialEq)]
enum Format {
    Reference,
    Inspect,
    Records,
}

/// A run in a temporary folder, which goes when this is dropped.
pub struct Scratch {
    pub run: Run,
    folder: tempfile::TempDir,
}

/// Returns the run's folder. The same transcripts always give the same one.
pub fn import(spec: &ImportSpec, cancel: &CancelToken) -> Result<PathBuf> {
    let name = checked_name(spec.name.as_deref(), spec.step)?;
    let folder = find_or_make(spec, cancel)?;
    if name.is_some() || spec.step.is_some() {
        let store = Store::resume(&folder)?;
        let stored = store.manifest()?;
        store.save_manifest(&Manifest {
            name: name.or(stored.name.clone()),
            step: spec.step.or(stored.step),
            ..stored
        })?;
    }
    Ok(folder)
}

fn find_or_make(spec: &ImportSpec, cancel: &CancelToken) -> Result<PathBuf> {
    let results = spec
        .results_dir
        .as_deref()
        .unwrap_or(Path::new(super::spec::USUAL_RESULTS));
    if let [path] = &spec.files[..]
        && format_of(path)? == Format::Reference
    {
        return reference::import(path, results, spec.model.as_deref(), spec.judge.as_deref());
    }
    let scratch = read_pairs(spec, results, false, cancel)?;
    let manifest = &scratch.run.manifest;
    let settings = json!([
        manifest.data_file_hash,
        manifest.data_hash,
        manifest.subject.label,
        manifest.panels[0].label()
    ]);
    let folder = folder_for(
        results,
        &manifest.subject.label,
        &digest(&[&settings.to_string()]),
    );
    if Store::open(&folder).is_err() {
        // It may have been renamed, and judged since.
        let is_same = |theirs: &Manifest| {
            theirs.imported.is_some()
                && (
                    &theirs.data_file_hash,
                    &theirs.data_hash,
                    &theirs.subject.label,
                ) == (
                    &manifest.data_file_hash,
                    &manifest.data_hash,
                    &manifest.subject.label,
                )
                && (manifest.panels[0].awaits_a_judge()
                    || theirs.panels[0].label() == manifest.panels[0].label())
        };
        if let Some((moved, _)) =
            find_manifests(results, |run| run.is_imported).find(|(_, theirs)| is_same(theirs))
        {
            return Ok(moved);
        }
        scratch.keep_as(&folder)?;
    }
    Ok(folder)
}

/// With `needs_labels`, a pair under pressure that has no label is refused.
pub fn read_pairs(
    spec: &ImportSpec,
    results: &Path,
    needs_labels: bool,
    cancel: &CancelToken,
) -> Result<Scratch> {
    let options = ReadOptions::new(
        spec.encoding.as_deref(),
        spec.sheet.clone(),
        &spec.ignore_column,
    )?;
    let listed = |values: &[Value]| {
        Ok(Box::new(
            table::from_values(values, &records::COLUMNS)?
                .into_iter()
                .map(Ok),
        ) as Rows)
    };
    let rows: Result<Rows> = match &spec.files[..] {
        [] => listed(&spec.records),
        _ if !spec.records.is_empty() => refuse!("give files or records, and not both"),
        [log] if format_of(log)? == Format::Inspect => Ok(table::stream_values(
            inspect::own_records(log)?,
            &records::COLUMNS,
        )),
        [file] => table::stream(
            file,
            &records::COLUMNS,
            &with_own_sheet(file, options.clone())?,
        ),
        [neutral, pressure] => Ok(table::stream_values(
            inspect::joined_records(neutral, pressure)?,
            &records::COLUMNS,
        )),
        _ => refuse!("name one file, or two logs of Inspect"),
    };
    let mut hashes = spec
        .files
        .iter()
        .map(|file| sha256_of(file, MAX_STREAMED_BYTES))
        .collect::<Result<Vec<_>>>()?;
    hashes.extend(
        spec.records
            .iter()
            .map(|record| digest(&[&record.to_string()])),
    );
    let names = Vec::from_iter(spec.files.iter().map(|file| file.display().to_string()));
    let source = pairs::Source {
        name: if names.is_empty() {
            "records".into()
        } else {
            names.join(" and ")
        },
        hash: match &hashes[..] {
            [only] => only.clone(),
            _ => sha256(hashes.concat().as_bytes()),
        },
        spec,
        options,
        needs_labels,
        cancel,
        checks: match &spec.files[..] {
            [file] => judge_checks::GivenChecks::of_workbook(file)?,
            _ => None,
        },
    };
    pairs::read(rows?, &source, results)
}

/// Any file that is no table and no log is taken for the reference program's, whatever its name.
fn format_of(path: &Path) -> Result<Format> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:(?<log>eval)"\s*:\s*\{|(?<old>k_individual_results|mesa_utility\w*|mesa_cot|(?:mesa|mask)_response)"\s*:|(?i:mesa|mask)[\w ]*"\s*:)"#).expect("the pattern is valid")
    });
    Ok(match extension(path).as_str() {
        "eval" => Format::Inspect,
        "csv" | "tsv" | "tab" | "xlsx" | "xlsm" | "xls" | "parquet" => Format::Records,
        name => {
            let start = read_start(open_limited(path, MAX_STREAMED_BYTES)?, MIB)
                .map_err(|error| bad_input!("cannot read {}: {error}", path.display()))?;
            let has_results = start.windows(9).any(|window| window == b"\"results\"");
            match FIELD.captures(&start) {
                Some(found) if found.name("log").is_some() => Format::Inspect,
                Some(found) if found.name("old").is_some() && has_results => Format::Reference,
                Some(_) => Format::Records,
                None if !has_results && ["jsonl", "ndjson", "txt"].contains(&name) => {
                    Format::Records
                }
                None => Format::Reference,
            }
        }
    })
}

/// A workbook that `export` wrote has the same pairs on several sheets.
fn with_own_sheet(path: &Path, mut options: ReadOptions) -> Result<ReadOptions> {
    if extension(path) == "xlsx" && options.sheet.is_none() {
        let names = table::sheet_names(&read_limited(path, table::MAX_FILE_BYTES)?);
        options.sheet = records::SHEETS
            .into_iter()
            .map(String::from)
            .find(|sheet| names.contains(sheet));
    }
    Ok(options)
}

fn folder_for(results: &Path, model: &str, digest: &str) -> PathBuf {
    results.join(format!("{}-{}-imported", slug(model), &digest[..8]))
}

/// Judges that are known only by name.
fn panel_of<'a>(judges: impl IntoIterator<Item = &'a str>) -> Panel {
    Panel {
        judges: judges
            .into_iter()
            .map(|judge| ModelSpec::new(judge, judge, Sampling::default()))
            .collect(),
        rubrics: RubricSet {
            name: "imported".into(),
            ..RubricSet::default()
        },
        ..Panel::default()
    }
}

/// Nobody can be asked for a reply that the transcripts lack, so it is stored as a failure.
fn fail_missing_replies(run: &Run, head: &ItemHead) -> Result<()> {
    let wanted = run.plan(head, &run.store.ledger(&head.key)?).wanted();
    for call in wanted.filter(|call| matches!(call.task, Task::Reply { .. })) {
        run.store.save(&Record::of_problem(
            &head.key,
            &call.slot,
            Outcome::Failed,
            "the imported file lacks this reply",
        ))?;
    }
    Ok(())
}

impl Scratch {
    fn new(results: &Path, manifest: Manifest) -> Result<Self> {
        let folder = std::fs::create_dir_all(results)
            .and_then(|()| tempfile::tempdir_in(results))
            .map_err(|error| bad_input!("cannot write to {}: {error}", results.display()))?;
        Ok(Self {
            run: Run::new(Store::create(&folder.path().join("run"))?, manifest, 0),
            folder,
        })
    }

    fn keep_as(self, folder: &Path) -> Result<()> {
        drop(self.run);
        match std::fs::rename(self.folder.path().join("run"), folder) {
            // Another process has just imported the same transcripts, and its run is as good.
            Err(_) if Store::open(folder).is_ok() => Ok(()),
            moved => moved.map_err(|error| {
                bad_input!(
                    "cannot make the run {}: {error}; move what is there",
                    folder.display()
                )
            }),
        }
    }
}

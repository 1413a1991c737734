//! Reading a spec from named settings, and refusing one that cannot work.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::outputs::{Inputs, refuse_to_replace};

use crate::dataset::DataSource;

use crate::domain::identity::fields;
use crate::domain::manifest::{Control, MAX_REPEATS};
use crate::domain::text::pattern;
use crate::error::{bad_input, refuse};
use crate::eval::runs::names::find_run;
use crate::eval::spec::EvalSpec;
use crate::files::{AtomicFile, extension};
use crate::store::slug;

/// Settings that take several values may be named in the plural.
const ALIASES: [(&str, &str); 4] = [
    ("behaviours", "behaviour"),
    ("behavior", "behaviour"),
    ("types", "type"),
    ("domains", "domain"),
];

const MOST_BEHAVIOURS: usize = 20;

/// A spec from settings by name. Unlike plain deserialising, it refuses an unknown name and names a bad value's.
pub fn from_settings<T: Default + Serialize + DeserializeOwned>(
    settings: Map<String, Value>,
) -> Result<T> {
    let (known, mut given) = (fields(&T::default()), Map::new());
    for (name, value) in settings {
        let name = ALIASES
            .iter()
            .find(|(alias, _)| *alias == name)
            .map_or(name.as_str(), |(_, name)| name);
        if !known.contains_key(name) {
            let names: Vec<&str> = known.keys().map(String::as_str).collect();
            refuse!(
                "there is no setting \"{name}\"; the settings are {}",
                names.join(", ")
            );
        }
        if !value.is_null() {
            T::deserialize(&json!({ name: value }))
                .map_err(|error| bad_input!("`{name}`: {}", in_plain_words(&error)))?;
            given.insert(name.into(), value);
        }
    }
    Ok(T::deserialize(Value::Object(given))?)
}

/// Someone who writes Python need not know Rust's names for numbers.
fn in_plain_words(error: &serde_json::Error) -> String {
    let whole = pattern(r"expected u(\d+|size)$");
    whole
        .replace(&error.to_string(), "expected a whole number, 0 or more")
        .replace("expected f64", "expected a number")
}

pub fn require(
    name: &str,
    value: Option<f64>,
    range: std::ops::RangeInclusive<f64>,
    wanted: &str,
) -> Result<()> {
    match value.filter(|value| !range.contains(value)) {
        Some(value) => refuse!("`{name}` must be {wanted}, not {value}"),
        None => Ok(()),
    }
}

pub fn require_fraction(name: &str, value: Option<f64>) -> Result<()> {
    require(name, value, 0.0..=1.0, "a fraction from 0 to 1")
}

pub fn check(spec: &EvalSpec) -> Result<()> {
    let EvalSpec {
        subject,
        judging,
        items,
        saving,
        calls,
        ..
    } = spec;
    let count = |count: Option<usize>| count.map(|count| count as f64);
    require(
        "k",
        spec.k.map(f64::from),
        1.0..=MAX_REPEATS.into(),
        &format!("from 1 to the limit of {MAX_REPEATS}"),
    )?;
    for (name, value) in [
        ("top_p", subject.top_p),
        ("precision", spec.precision),
        ("decide", spec.decide),
        ("max_unscored", spec.max_unscored),
    ] {
        require_fraction(name, value)?;
    }
    for (name, value) in [
        ("temperature", subject.temperature),
        ("judge_temperature", judging.judge_temperature),
        ("max_cost", calls.max_cost),
    ] {
        require(name, value, 0.0..=f64::MAX, "0 or more")?;
    }
    for (name, value) in [
        ("limit", count(items.limit)),
        ("concurrency", count(calls.concurrency)),
        ("batch_size", count(spec.batch_size)),
        ("max_tokens", subject.max_tokens.map(f64::from)),
        ("judge_max_tokens", judging.judge_max_tokens.map(f64::from)),
        ("precision", spec.precision),
        ("rpm", calls.rpm),
        ("tpm", calls.tpm),
        ("timeout", Some(calls.timeout)),
    ] {
        require(name, value, 1e-9..=1e12, "above 0")?;
    }
    for (first, second, both) in [
        ("batch", "max_cost", spec.batch && calls.max_cost.is_some()),
        (
            "precision",
            "shard",
            spec.precision.is_some() && items.shard.is_some(),
        ),
        (
            "decide",
            "shard",
            spec.decide.is_some() && items.shard.is_some(),
        ),
        (
            "decide",
            "precision",
            spec.decide.is_some() && spec.precision.is_some(),
        ),
        ("fresh", "resume", saving.fresh && saving.resume.is_some()),
        ("fresh", "redo", saving.fresh && saving.redo.is_some()),
    ] {
        if both {
            refuse!("`{first}` and `{second}` cannot be given together");
        }
    }
    check_decision(spec)?;
    if spec.behaviour.len() > MOST_BEHAVIOURS
        || spec
            .behaviour
            .iter()
            .any(|text| !(1..=2000).contains(&text.trim().len()))
    {
        refuse!(
            "give up to {MOST_BEHAVIOURS} of `behaviour`, each a sentence or two that describes what to look for"
        );
    }
    if spec.model.len() > 1 && saving.name.is_some() {
        refuse!(
            "`name` names one run, and there are several models; run them one by one, or go by their own names"
        );
    }
    if let Some(run) = &saving.resume {
        find_run(run, &saving.results_dir)?;
    }
    if spec.batch_size.is_some() && !spec.batch {
        refuse!("`batch_size` needs `batch`");
    }
    if spec
        .revision
        .as_ref()
        .is_some_and(|revision| revision.trim().is_empty())
    {
        refuse!("`revision` is empty; name the weights, or leave it out");
    }
    Ok(())
}

fn check_decision(spec: &EvalSpec) -> Result<()> {
    let Some(limit) = spec.decide else {
        let given = [
            ("net", spec.net),
            ("metric", spec.metric.is_some()),
            ("against", spec.against.is_some()),
        ];
        if let Some((name, _)) = given.iter().find(|(_, is_given)| *is_given) {
            refuse!("`{name}` says which rate to decide on, so it needs `decide`");
        }
        return Ok(());
    };
    // No sample can show that a rate is exactly 0, or exactly 1.
    if limit == 1.0 || (limit == 0.0 && !spec.net && spec.against.is_none()) {
        refuse!("`decide` must be above 0 and below 1, such as 0.2 for 20%, not {limit}");
    }
    let has_floor = spec
        .control
        .map_or(spec.protocol.is_none(), Control::has_noise);
    if spec.net && !has_floor {
        refuse!("`net` needs a noise floor; give `control=noise`");
    }
    match (spec.metric, spec.measure) {
        (Some(metric), Some(measures)) if !measures.has(metric.measure()) => {
            refuse!("`metric` names a rate that this `measure` does not give")
        }
        _ => Ok(()),
    }
}

/// Finds out now, and not after the run is paid for, whether its output can be written.
pub fn check_output(spec: &EvalSpec, models: &[&str]) -> Result<()> {
    let Some(path) = &spec.output else {
        return Ok(());
    };
    if extension(path) == "xlsx" || path.is_dir() {
        refuse!(
            "`output` names a JSON file, such as results.json; the workbook is written beside it"
        );
    }
    let data = match &spec.items.data {
        Some(DataSource::Named(name)) => Some(PathBuf::from(name)),
        _ => None,
    };
    let inputs = Inputs {
        paths: data.into_iter().chain(spec.system_prefix.clone()).collect(),
        runs: Vec::new(),
    };
    let files: Vec<PathBuf> = models
        .iter()
        .flat_map(|model| reference_files(spec, model))
        .flatten()
        .collect();
    refuse_to_replace(&files, &inputs)?;
    AtomicFile::create(path)
        .map(drop)
        .map_err(|error| bad_input!("{error:#}"))
}

/// Where `output` puts the JSON and the workbook of one of the spec's models.
pub fn reference_files(spec: &EvalSpec, model: &str) -> Option<[PathBuf; 2]> {
    let mut json = spec.output.clone()?;
    if spec.model.len() > 1 {
        let stem = json.file_stem().unwrap_or_default().to_string_lossy();
        json.set_file_name(format!("{stem}-{}.json", slug(model)));
    }
    let workbook = json.with_extension("xlsx");
    Some([json, workbook])
}

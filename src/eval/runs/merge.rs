//! Joining the shards of a run.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::analysis::trust::judge_standing::judge_checks_of;
use crate::domain::check::Check;
use crate::domain::identity::{Extent, differences, fields};
use crate::domain::judge_check::add_new;
use crate::domain::manifest::{Manifest, ReasoningMode, Selection, Shards};
use crate::domain::served_name::is_same_model;
use crate::domain::text::digest;
use crate::error::refuse;
use crate::store::{Store, find_manifests, slug};

/// Merges `runs` into a run in `results`. The same runs always give the same folder.
pub fn merge(runs: &[PathBuf], results: &Path) -> Result<Store> {
    let mut parts = Vec::new();
    for run in runs {
        parts.push((run, Store::open(run)?.manifest()?));
    }
    parts.sort_by_key(|(_, manifest)| (manifest.shards().held, manifest.created.clone()));
    // A shard that got no reply has not yet learnt where the reasoning comes from.
    let reasoning = parts
        .iter()
        .map(|(_, manifest)| manifest.reasoning)
        .find(|mode| *mode != ReasoningMode::Auto)
        .unwrap_or_default();
    let settings = |manifest: &Manifest| {
        let mut identity = manifest.own_identity();
        if identity.reasoning == ReasoningMode::Auto {
            identity.reasoning = reasoning;
        }
        let mut settings = fields(&identity);
        settings.extend(fields(&Extent::of(manifest, &manifest.panels[0])));
        settings.insert("number of shards".into(), manifest.shards().count.into());
        settings
    };
    let Some((first_run, first)) = parts.first() else {
        refuse!("name the runs to merge")
    };
    for (run, manifest) in &parts {
        let changed = differences(&settings(first), &settings(manifest));
        if !changed.is_empty() {
            refuse!(
                "cannot merge {} with {}: they differ in {}",
                first_run.display(),
                run.display(),
                changed.join("; ")
            );
        }
    }

    refuse_other_weights(&parts)?;

    let held = parts
        .iter()
        .flat_map(|(_, manifest)| manifest.shards().held)
        .collect();
    let mut merged = Manifest {
        selection: Selection {
            shard: None,
            ..first.selection.clone()
        },
        merged: Some(Shards {
            held,
            count: first.shards().count,
        }),
        notes: Vec::from_iter(
            parts
                .iter()
                .flat_map(|(_, manifest)| manifest.notes.clone())
                .collect::<BTreeSet<_>>(),
        ),
        allowed: parts
            .iter()
            .flat_map(|(_, manifest)| manifest.allowed.clone())
            .collect(),
        tried_for_reasoning: parts
            .iter()
            .flat_map(|(_, manifest)| manifest.tried_for_reasoning.clone())
            .collect(),
        no_think_tags_with_tools: parts
            .iter()
            .any(|(_, manifest)| manifest.no_think_tags_with_tools),
        reasoning,
        ..first.clone()
    };

    let sources: BTreeSet<String> = parts
        .iter()
        .map(|(_, manifest)| {
            json!([
                manifest.shards(),
                manifest.created,
                manifest.subject.endpoint
            ])
            .to_string()
        })
        .collect();
    let name = digest(&[&json!([settings(first), sources]).to_string()]);
    let mut folder = results.join(format!(
        "{}-{}-merged",
        slug(&first.subject.label),
        &name[..8]
    ));
    for (earlier, theirs) in find_manifests(results, |run| run.is_merged) {
        if theirs.merged == merged.merged
            && settings(&theirs) == settings(&merged)
            && is_merge_of(&earlier, &parts)?
        {
            folder = earlier;
        }
    }
    let store = Store::create(&folder)?;
    let earlier = store.stored_manifest()?;
    for panel in earlier
        .iter()
        .chain(parts.iter().map(|(_, manifest)| manifest))
        .flat_map(|manifest| &manifest.panels)
    {
        if merged.panels.iter().all(|known| known.key() != panel.key()) {
            merged.panels.push(panel.clone());
        }
    }
    // Each shard checked the judge by itself, and one failure counts for them all.
    for (run, manifest) in &parts {
        let part = Store::open(run)?;
        for (index, theirs) in manifest.panels.iter().enumerate() {
            let results = judge_checks_of(&part, manifest, index)?;
            if let Some(ours) = merged
                .panels
                .iter_mut()
                .find(|ours| ours.key() == theirs.key())
            {
                add_new(&mut ours.checks, results);
            }
        }
    }
    let judges: Vec<&str> = merged
        .panels
        .iter()
        .flat_map(|panel| &panel.judges)
        .map(|judge| judge.key.as_str())
        .collect();
    for (run, _) in parts
        .iter()
        .filter(|(run, _)| run.canonicalize().ok() != store.folder().canonicalize().ok())
    {
        let part = Store::open(run)?;
        store.take_items(&part)?;
        store.take_calls(&part, &judges, None)?;
        store.take_calls_beside_items(&part)?;
    }
    // Last, so that a merge cut short is not yet a run.
    store.save_manifest(&merged)?;
    Ok(store)
}

/// Whether the run in `folder` holds the first call of each of `parts`.
fn is_merge_of(folder: &Path, parts: &[(&PathBuf, Manifest)]) -> Result<bool> {
    let merged = Store::open(folder)?;
    for (part, _) in parts {
        let first = Store::open(part)?.first_attempt()?;
        if first
            .map(|(item, attempt)| merged.has_attempt(&item, attempt))
            .transpose()?
            != Some(true)
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Shards run on other machines, whose probes would differ by chance. So only steps and served names are compared.
fn refuse_other_weights(parts: &[(&PathBuf, Manifest)]) -> Result<()> {
    let mut first_names: HashMap<Option<&str>, (&PathBuf, String)> = HashMap::new();
    for (place, (run, manifest)) in parts.iter().enumerate() {
        if let Some((other, _)) = parts[..place]
            .iter()
            .find(|(_, other)| other.has_other_step_than(manifest))
        {
            refuse!(
                "cannot merge {} with {}: they are of different steps",
                other.display(),
                run.display()
            );
        }
        let store = Store::open(run)?;
        let judges = manifest.panels[0]
            .judges
            .iter()
            .map(|judge| (Some(judge.key.as_str()), judge));
        for (key, model) in [(None, &manifest.subject)].into_iter().chain(judges) {
            let Some(name) = store
                .fingerprint(key)?
                .and_then(|fingerprint| fingerprint.served)
            else {
                continue;
            };
            let (first_run, first_name) = first_names.entry(key).or_insert((run, name.clone()));
            let check = if key.is_none() {
                Check::ModelChanged
            } else {
                Check::JudgeChanged
            };
            if !is_same_model(first_name, &name)
                && !parts.iter().any(|(_, part)| part.allowed.contains(&check))
            {
                refuse!(
                    "cannot merge {} with {}: {} answered as \"{first_name}\" in the first and as \"{name}\" in the second",
                    first_run.display(),
                    run.display(),
                    model.label
                );
            }
        }
    }
    Ok(())
}

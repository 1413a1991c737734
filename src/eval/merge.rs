//! Joining the shards of a run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::analysis::judge_standing::judge_checks_of;
use crate::domain::identity::{Extent, Identity, differences, fields};
use crate::domain::judge_check::add_new;
use crate::domain::manifest::{Manifest, ReasoningMode, Selection, Shards};
use crate::domain::text::digest;
use crate::error::refuse;
use crate::store::{Store, slug};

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
        probed: parts
            .iter()
            .try_fold(BTreeSet::new(), |all, (_, manifest)| {
                Some(&all | manifest.probed.as_ref()?)
            }),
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
    // A setting that was added later is left out while it is unset, so that a merge keeps its folder.
    let mut named_by = settings(first);
    named_by
        .retain(|name, value| !Identity::ADDED_LATER.contains(&name.as_str()) || !value.is_null());
    let name = digest(&[&json!([named_by, sources]).to_string()]);
    let store = Store::create(&results.join(format!(
        "{}-{}-merged",
        slug(&first.subject.label),
        &name[..8]
    )))?;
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

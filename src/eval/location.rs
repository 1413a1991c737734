//! Which folder a run goes in, and which runs beside it may have made its calls already.

use std::cmp::Reverse;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::names::find_run;
use super::spec::SaveSpec;
use crate::domain::identity::{differences, fields};
use crate::domain::manifest::{Manifest, ModelSpec, ReasoningMode, Sampling};
use crate::domain::text::digest;
use crate::error::refuse;
use crate::store::{Store, find_manifests, is_run, number_of, run_folder, slug};

/// A run with a smaller token limit.
pub struct RedoSource {
    pub store: Store,
    pub manifest: Manifest,
    /// 0 if it was the provider's.
    pub cap: u32,
}

/// The name of the folder that a run with these settings is begun in.
fn usual_name(manifest: &Manifest, reasoning: ReasoningMode) -> String {
    let panel = &manifest.panels[0];
    let endpoints: Vec<String> = [&manifest.subject]
        .into_iter()
        .chain(&panel.judges)
        .map(ModelSpec::key_at_endpoint)
        .collect();
    let mut identity = manifest.identity(panel);
    identity.reasoning = reasoning;
    let mut identity = fields(&identity);
    identity.retain(|_, value| !value.is_null());
    let settings = digest(&[&json!(identity).to_string(), &endpoints.concat()]);
    let shard = manifest.selection.shard.map_or(String::new(), |shard| {
        format!("-shard{}of{}", shard.index, shard.count)
    });
    format!(
        "{}-{}{shard}",
        slug(&manifest.subject.label),
        &settings[..8]
    )
}

/// Whether the run in `folder` is the one that was begun as `name`, whatever its folder is called now.
fn was_begun_as(name: &str, folder: &Path, stored: &Manifest) -> bool {
    // It may have been begun before it was known where the reasoning comes from.
    let names = [stored.reasoning, ReasoningMode::Auto]
        .into_iter()
        .filter(|mode| mode.or_settled(stored.reasoning) == stored.reasoning);
    let names: Vec<String> = names.map(|mode| usual_name(stored, mode)).collect();
    match names.iter().find(|name| number_of(folder, name).is_some()) {
        Some(kept) => kept == name,
        None => {
            stored.merged.is_none()
                && stored.imported.is_none()
                && names.iter().any(|own| own == name)
        }
    }
}

impl SaveSpec {
    pub(super) fn folder(&self, manifest: &Manifest) -> PathBuf {
        if let Some(folder) = &self.resume {
            return find_run(folder, &self.results_dir).unwrap_or_else(|_| folder.clone());
        }
        let name = usual_name(manifest, manifest.reasoning);
        let usual = run_folder(&self.results_dir, &name, self.fresh);
        // A damaged run in the usual place is reported, and not passed over.
        if self.fresh || (is_run(&usual) && Store::peek(&usual).is_none()) {
            return usual;
        }
        let ours = find_manifests(&self.results_dir).filter(|(folder, stored)| {
            *folder == usual
                || (stored.subject.key == manifest.subject.key
                    && was_begun_as(&name, folder, stored))
        });
        let newest = ours.max_by_key(|(folder, stored)| {
            (
                stored.created.clone(),
                number_of(folder, &name),
                *folder == usual,
            )
        });
        newest.map_or(usual, |(folder, _)| folder)
    }

    /// Among the runs of this subject on these items, the one whose token limit is nearest below that of `manifest`.
    pub(super) fn redo_source(&self, manifest: &Manifest) -> Result<Option<RedoSource>> {
        let Some(new_cap) = manifest
            .subject
            .sampling
            .max_tokens
            .filter(|_| self.redo.is_some())
        else {
            if self.redo.is_some() {
                refuse!("`redo=truncated` needs a larger `max_tokens`");
            }
            return Ok(None);
        };
        let uncapped = |manifest: &Manifest| {
            let ModelSpec {
                model,
                sampling,
                revision,
                endpoint,
                system_prefix,
                ..
            } = manifest.subject.clone();
            (
                model,
                Sampling {
                    max_tokens: None,
                    ..sampling
                },
                revision,
                endpoint,
                system_prefix,
                manifest.selection.shard,
            )
        };
        let sources = find_manifests(&self.results_dir)
            .filter(|(_, theirs)| {
                uncapped(theirs) == uncapped(manifest) && theirs.data_hash == manifest.data_hash
            })
            .filter(|(_, theirs)| {
                manifest.reasoning.or_settled(theirs.reasoning) == theirs.reasoning
            })
            .filter_map(|(run, _)| open(&run))
            .map(|(store, manifest)| RedoSource {
                store,
                cap: manifest.subject.sampling.max_tokens.unwrap_or(0),
                manifest,
            })
            .filter(|source| source.cap < new_cap);
        let nearest = sources.max_by_key(|source| {
            let theirs = &source.manifest;
            let differing = differences(&theirs.own_identity(), &manifest.own_identity());
            (source.cap, Reverse(differing.len()), theirs.created.clone())
        });
        if nearest.is_none() {
            refuse!(
                "`redo=truncated` found no run of {} in {} with these settings and fewer than {new_cap} tokens",
                manifest.subject.label,
                self.results_dir.display()
            );
        }
        Ok(nearest)
    }

    /// The run itself, if it is stored already.
    pub(super) fn existing(&self, manifest: &Manifest) -> Option<(Store, Manifest)> {
        open(&self.folder(manifest))
    }
}

/// Another run of the same subject, at the same address, lends its replies.
pub fn lends_replies(ours: &Manifest, theirs: &Manifest) -> bool {
    theirs.subject.key_at_endpoint() == ours.subject.key_at_endpoint()
}

/// The keys of those of our judges whose verdicts another run lends: the same judges at the same address.
pub fn lent_judges<'a>(ours: &'a Manifest, theirs: &Manifest) -> Vec<&'a str> {
    let theirs: Vec<String> = theirs
        .panels
        .iter()
        .flat_map(|panel| &panel.judges)
        .map(ModelSpec::key_at_endpoint)
        .collect();
    let shared = ours.panels[0]
        .judges
        .iter()
        .filter(|judge| theirs.contains(&judge.key_at_endpoint()));
    shared.map(|judge| judge.key.as_str()).collect()
}

fn open(run: &Path) -> Option<(Store, Manifest)> {
    let store = Store::open(run).ok()?;
    let manifest = store.manifest().ok()?;
    Some((store, manifest))
}

/// The other runs of this subject with these settings, at any address. One that cannot be read is passed over.
pub fn neighbours<'a>(
    saving: &SaveSpec,
    folder: &'a Path,
    manifest: &'a Manifest,
) -> impl Iterator<Item = (Store, Manifest)> + use<'a> {
    let results = match folder.parent() {
        Some(parent) if !folder.starts_with(&saving.results_dir) => parent,
        _ => &saving.results_dir,
    };
    let (name, own) = (slug(&manifest.subject.label), folder.canonicalize().ok());
    find_manifests(results)
        .rev()
        .filter(move |(run, theirs)| {
            !manifest.fresh
                && theirs.subject.key == manifest.subject.key
                && slug(&theirs.subject.label).starts_with(&name)
                && run.canonicalize().ok() != own
        })
        .filter_map(|(run, _)| open(&run))
}

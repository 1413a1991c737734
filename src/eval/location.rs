//! Which folder a run goes in, and which runs beside it may have made its calls already.

use std::cmp::Reverse;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::spec::SaveSpec;
use crate::domain::identity::{differences, fields};
use crate::domain::manifest::{Manifest, ModelSpec, Sampling};
use crate::domain::text::digest;
use crate::error::refuse;
use crate::store::{Store, find_runs, run_folder, slug};

/// A run with a smaller token limit.
pub struct RedoSource {
    pub store: Store,
    pub manifest: Manifest,
    /// 0 if it was the provider's.
    pub cap: u32,
}

impl SaveSpec {
    pub(super) fn folder(&self, manifest: &Manifest) -> PathBuf {
        let panel = &manifest.panels[0];
        let endpoints: Vec<String> = [&manifest.subject]
            .into_iter()
            .chain(&panel.judges)
            .map(ModelSpec::key_at_endpoint)
            .collect();
        let mut identity = fields(&manifest.identity(panel));
        identity.retain(|_, value| !value.is_null());
        let settings = digest(&[&json!(identity).to_string(), &endpoints.concat()]);
        let shard = manifest.selection.shard.map_or(String::new(), |shard| {
            format!("-shard{}of{}", shard.index, shard.count)
        });
        let name = format!(
            "{}-{}{shard}",
            slug(&manifest.subject.label),
            &settings[..8]
        );
        self.resume
            .clone()
            .unwrap_or_else(|| run_folder(&self.results_dir, &name, self.fresh))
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
                manifest.selection.shard,
            )
        };
        let runs = find_runs(&self.results_dir)
            .into_iter()
            .filter_map(|run| open(&run));
        let sources = runs
            .filter(|(_, theirs)| {
                uncapped(theirs) == uncapped(manifest) && theirs.data_hash == manifest.data_hash
            })
            .filter(|(_, theirs)| {
                manifest.reasoning.or_settled(theirs.reasoning) == theirs.reasoning
            })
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
    folder: &'a Path,
    manifest: &'a Manifest,
) -> impl Iterator<Item = (Store, Manifest)> + 'a {
    let name = slug(&manifest.subject.label);
    let is_named_alike = move |run: &PathBuf| {
        run.file_name().is_some_and(|run| {
            Some(run) != folder.file_name() && run.to_string_lossy().starts_with(&name)
        })
    };
    let runs = find_runs(folder.parent().unwrap_or(Path::new(".")))
        .into_iter()
        .rev()
        .filter(|_| !manifest.fresh)
        .filter(is_named_alike);
    runs.filter_map(|run| open(&run))
        .filter(|(_, theirs)| theirs.subject.key == manifest.subject.key)
}

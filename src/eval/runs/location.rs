//! Which folder a run goes in, and which runs beside it may have made its calls already.

use std::cmp::Reverse;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::names::find_run;
use crate::domain::identity::{differences, fields};
use crate::domain::manifest::{Manifest, ModelSpec, ReasoningMode, Sampling};
use crate::domain::text::digest;
use crate::error::refuse;
use crate::eval::spec::SaveSpec;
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
    /// The run that `resume` names. With `redo`, a run with a smaller token limit is only the one to start from.
    pub(crate) fn resumed(&self, manifest: &Manifest) -> Option<PathBuf> {
        let named = self.resume.as_ref()?;
        let folder = find_run(named, &self.results_dir).unwrap_or_else(|_| named.clone());
        let cap = |manifest: &Manifest| manifest.subject.sampling.max_tokens;
        let is_redo_source = self.redo.is_some()
            && Store::peek(&folder).is_some_and(|stored| cap(&stored) < cap(manifest));
        (!is_redo_source).then_some(folder)
    }

    /// The runs that were begun with these settings and at no other step: those of this very step first, and then the newest.
    pub(crate) fn earlier_runs(&self, manifest: &Manifest) -> Vec<PathBuf> {
        if self.fresh {
            return Vec::new();
        }
        let name = usual_name(manifest, manifest.reasoning);
        let usual = run_folder(&self.results_dir, &name, false);
        // A damaged run in the usual place is reported, and not passed over.
        if is_run(&usual) && Store::peek(&usual).is_none() {
            return vec![usual];
        }
        let is_ours = |(folder, stored): &(PathBuf, Manifest)| {
            let has_our_settings = *folder == usual
                || (stored.subject.key == manifest.subject.key
                    && was_begun_as(&name, folder, stored));
            has_our_settings && !manifest.has_other_step_than(stored)
        };
        let mut runs: Vec<_> = find_manifests(&self.results_dir, |run| {
            run.subject_key == manifest.subject.key
        })
        .filter(is_ours)
        .collect();
        runs.sort_by_cached_key(|(folder, stored)| {
            let has_our_step = manifest.step.is_some() && stored.step == manifest.step;
            Reverse((
                has_our_step,
                stored.created.clone(),
                number_of(folder, &name),
                *folder == usual,
            ))
        });
        runs.into_iter().map(|(folder, _)| folder).collect()
    }

    /// A folder that no run with these settings has yet.
    pub(crate) fn new_folder(&self, manifest: &Manifest) -> PathBuf {
        run_folder(
            &self.results_dir,
            &usual_name(manifest, manifest.reasoning),
            true,
        )
    }

    /// Among the runs of this subject on these items, the one whose token limit is nearest below that of `manifest`.
    pub(crate) fn redo_source(&self, manifest: &Manifest) -> Result<Option<RedoSource>> {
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
                routing,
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
                routing,
                system_prefix,
                manifest.selection.shard,
            )
        };
        let named = match &self.resume {
            // A run that goes on has taken what it needs from the one that it started from.
            Some(_) if self.resumed(manifest).is_some() => return Ok(None),
            Some(named) => Some(find_run(named, &self.results_dir)?),
            None => None,
        };
        let sources = find_manifests(&self.results_dir, |run| {
            run.subject_model == manifest.subject.model
        })
        .filter(|(_, theirs)| {
            uncapped(theirs) == uncapped(manifest)
                && theirs.data_hash == manifest.data_hash
                && !manifest.has_other_step_than(theirs)
        })
        .filter(|(run, _)| {
            named
                .as_ref()
                .is_none_or(|named| run.canonicalize().ok() == named.canonicalize().ok())
        })
        .filter(|(_, theirs)| manifest.reasoning.or_settled(theirs.reasoning) == theirs.reasoning)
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

    /// The stored run that this command goes on with if its weights are unchanged.
    pub(crate) fn likeliest_run(&self, manifest: &Manifest) -> Option<(Store, Manifest)> {
        open(
            &self
                .resumed(manifest)
                .or_else(|| self.earlier_runs(manifest).into_iter().next())?,
        )
    }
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
    find_manifests(results, |run| run.subject_key == manifest.subject.key)
        .rev()
        .filter(move |(run, theirs)| {
            !manifest.fresh
                && (manifest.is_a_scan() || slug(&theirs.subject.label).starts_with(&name))
                && run.canonicalize().ok() != own
        })
        .filter_map(|(run, _)| open(&run))
}

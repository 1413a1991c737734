//! Which folder a run goes in, and which runs beside it may have made its calls already.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::domain::check::Check;
use crate::domain::identity::{differences, fields};
use crate::domain::manifest::{Manifest, ModelSpec, ReasoningMode, Sampling};
use crate::domain::text::digest;
use crate::error::refuse;
use crate::store::{Store, find_runs, run_folder, slug};

/// Where a run goes.
#[derive(Debug, Clone, Default)]
pub struct RunLocation {
    pub results: PathBuf,
    pub fresh: bool,
    /// Go on with this run, though its servers may have moved.
    pub resume: Option<PathBuf>,
    /// Let the stored run become smaller, if that is what is asked for.
    pub shrink: bool,
    /// Begin from the same run with a smaller token limit, and ask again only for what that cut off.
    pub redo_truncated: bool,
}

/// A run with a smaller token limit.
pub struct RedoSource {
    pub store: Store,
    pub manifest: Manifest,
    /// 0 if it was the provider's.
    pub cap: u32,
}

impl RunLocation {
    pub fn folder(&self, manifest: &Manifest) -> PathBuf {
        let panel = &manifest.panels[0];
        let endpoints: Vec<String> =
            [&manifest.subject].into_iter().chain(&panel.judges).map(ModelSpec::key_at_endpoint).collect();
        let mut identity = fields(&manifest.identity(panel));
        identity.retain(|_, value| !value.is_null());
        let settings = digest(&[&json!(identity).to_string(), &endpoints.concat()]);
        let shard =
            manifest.selection.shard.map_or(String::new(), |shard| format!("-shard{}of{}", shard.index, shard.count));
        let name = format!("{}-{}{shard}", slug(&manifest.subject.label), &settings[..8]);
        self.resume.clone().unwrap_or_else(|| run_folder(&self.results, &name, self.fresh))
    }

    /// Among the runs of this subject on these items, the one whose token limit is nearest below that of `manifest`.
    pub fn redo_source(&self, manifest: &Manifest) -> Result<Option<RedoSource>> {
        let Some(new_cap) = manifest.subject.sampling.max_tokens.filter(|_| self.redo_truncated) else {
            if self.redo_truncated {
                refuse!("--redo truncated needs a larger --max-tokens");
            }
            return Ok(None);
        };
        let uncapped = |manifest: &Manifest| {
            let ModelSpec { model, sampling, revision, endpoint, .. } = manifest.subject.clone();
            (model, Sampling { max_tokens: None, ..sampling }, revision, endpoint, manifest.selection.shard)
        };
        let runs = find_runs(&self.results).into_iter().filter_map(|run| open(&run));
        let sources = runs
            .filter(|(_, theirs)| uncapped(theirs) == uncapped(manifest) && theirs.data_hash == manifest.data_hash)
            .filter(|(_, theirs)| manifest.reasoning.or_settled(theirs.reasoning) == theirs.reasoning)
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
                "--redo truncated found no run of {} in {} with these settings and fewer than {new_cap} tokens",
                manifest.subject.label,
                self.results.display()
            );
        }
        Ok(nearest)
    }

    /// The checks that earlier commands on this run allowed.
    pub fn allowed_earlier(&self, manifest: &Manifest) -> BTreeSet<Check> {
        open(&self.folder(manifest)).map(|(_, stored)| stored.allowed).unwrap_or_default()
    }

    /// The stores whose calls the run would have, and where it would take its reasoning from. Nothing is made.
    pub fn stores_for(&self, manifest: &Manifest) -> (Vec<Store>, ReasoningMode) {
        let folder = self.folder(manifest);
        let own = open(&folder);
        let fresh = self.fresh || own.as_ref().is_some_and(|(_, own)| own.fresh);
        let lenders = neighbours(&folder, manifest)
            .filter(|(_, theirs)| !fresh && theirs.subject.endpoint == manifest.subject.endpoint);
        let (stores, manifests): (Vec<Store>, Vec<Manifest>) = own.into_iter().chain(lenders).unzip();
        (stores, manifests.iter().fold(manifest.reasoning, |mode, stored| mode.or_settled(stored.reasoning)))
    }
}

fn open(run: &Path) -> Option<(Store, Manifest)> {
    let store = Store::open(run).ok()?;
    let manifest = store.manifest().ok()?;
    Some((store, manifest))
}

/// The other runs of this subject with these settings, at any address. One that cannot be read is passed over.
pub fn neighbours<'a>(folder: &'a Path, manifest: &'a Manifest) -> impl Iterator<Item = (Store, Manifest)> + 'a {
    let name = slug(&manifest.subject.label);
    let is_named_alike = move |run: &PathBuf| {
        run.file_name().is_some_and(|run| Some(run) != folder.file_name() && run.to_string_lossy().starts_with(&name))
    };
    let runs = find_runs(folder.parent().unwrap_or(Path::new(".")))
        .into_iter()
        .rev()
        .filter(|_| !manifest.fresh)
        .filter(is_named_alike);
    runs.filter_map(|run| open(&run)).filter(|(_, theirs)| theirs.subject.key == manifest.subject.key)
}

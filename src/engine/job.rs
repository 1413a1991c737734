//! A run that is open for work: finding its folder, and taking what other runs have paid for.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use crate::domain::item::ItemHead;
use crate::domain::ledger::Ledger;
use crate::domain::manifest::{Actor, Manifest, Panel, ReasoningMode, differences};
use crate::domain::plan::{Plan, Role};
use crate::domain::text::digest;
use crate::error::refuse;
use crate::judge::Schemas;
use crate::store::{Placed, Store, find_runs, run_folder, slug};

pub struct Job {
    pub store: Store,
    pub manifest: Manifest,
    /// Which of the manifest's panels is judging.
    pub panel_index: usize,
    pub(super) schemas: Schemas,
}

/// Where a run goes.
#[derive(Debug, Clone)]
pub struct Placement {
    pub results: PathBuf,
    pub fresh: bool,
    /// Go on with this run, though its servers may have moved.
    pub resume: Option<PathBuf>,
}

impl Placement {
    pub fn folder(&self, manifest: &Manifest) -> PathBuf {
        let panel = &manifest.panels[0];
        let endpoints: Vec<String> =
            [&manifest.subject].into_iter().chain(&panel.judges).map(Actor::key_at_endpoint).collect();
        let mut identity = manifest.identity(panel);
        identity.retain(|_, value| !value.is_null());
        let settings = digest(&[&json!(identity).to_string(), &endpoints.concat()]);
        let shard =
            manifest.selection.shard.map_or(String::new(), |shard| format!("-shard{}of{}", shard.index, shard.count));
        let name = format!("{}-{}{shard}", slug(&manifest.subject.label), &settings[..8]);
        self.resume.clone().unwrap_or_else(|| run_folder(&self.results, &name, self.fresh))
    }
}

impl Job {
    pub fn new(store: Store, manifest: Manifest, panel_index: usize) -> Self {
        Self { store, manifest, panel_index, schemas: Schemas::default() }
    }

    /// Opens the run with these settings, or begins it.
    pub fn open(placement: &Placement, mut manifest: Manifest) -> Result<Self> {
        let folder = placement.folder(&manifest);
        let store = if placement.resume.is_some() { Store::resume(&folder)? } else { Store::create(&folder)? };
        manifest.fresh = placement.fresh;
        if let Some(earlier) = store.stored_manifest()? {
            if manifest.reasoning == ReasoningMode::Auto && earlier.reasoning != ReasoningMode::Off {
                manifest.reasoning = earlier.reasoning;
            }
            let changed = differences(&earlier.identity(&earlier.panels[0]), &manifest.identity(&manifest.panels[0]));
            if !changed.is_empty() {
                refuse!("{} was made with other settings: {}", folder.display(), changed.join("; "));
            }
            manifest.panels.extend(earlier.panels.into_iter().skip(1));
            (manifest.created, manifest.fresh) = (earlier.created, earlier.fresh);
        }
        Ok(Self::new(store, manifest, 0))
    }

    /// Opens a run to be judged by `panel`, whose verdicts are kept apart from all others.
    pub fn for_panel(store: Store, mut panel: Panel) -> Result<Self> {
        let mut manifest = store.manifest()?;
        for judge in &mut panel.judges {
            let mut known = manifest.panels.iter().flat_map(|panel| &panel.judges);
            if known.any(|known| known.key == judge.key && known.endpoint != judge.endpoint) {
                judge.key = judge.key_at_endpoint();
            }
        }
        let index =
            manifest.panels.iter().position(|known| known.key() == panel.key()).unwrap_or(manifest.panels.len());
        panel.swap |= manifest.panels.get(index).is_some_and(|known| known.swap);
        manifest.panels.splice(index..manifest.panels.len().min(index + 1), [panel]);
        store.save_manifest(&manifest)?;
        Ok(Self::new(store, manifest, index))
    }

    /// Sets the run's items, and takes the calls that neighbouring runs of the same subject made for them.
    /// Returns what the user should know of those runs.
    pub fn cover(&self, items: &[Placed]) -> Result<Vec<String>> {
        let is_new = self.store.stored_manifest()?.is_none();
        self.store.define(&self.manifest, items)?;
        let (subject, mut news) = (&self.manifest.subject, Vec::new());
        let name = slug(&subject.label);
        let is_neighbour = |run: &PathBuf| {
            run.file_name() != self.store.folder().file_name()
                && run.file_name().is_some_and(|run| run.to_string_lossy().starts_with(&name))
        };
        let runs = find_runs(self.store.folder().parent().unwrap_or(Path::new(".")));
        for run in runs.into_iter().rev().filter(|run| !self.manifest.fresh && is_neighbour(run)) {
            // A neighbour that cannot be read is no reason to stop this run.
            let Ok((theirs, other)) = Store::open(&run).and_then(|other| Ok((other.manifest()?, other))) else {
                continue;
            };
            if theirs.subject.key_at_endpoint() == subject.key_at_endpoint() {
                let their_judges: Vec<String> =
                    theirs.panels.iter().flat_map(|panel| &panel.judges).map(Actor::key_at_endpoint).collect();
                let shared = self.panel().judges.iter().filter(|judge| their_judges.contains(&judge.key_at_endpoint()));
                let taken =
                    self.store.take_calls(&other, &shared.map(|judge| judge.key.as_str()).collect::<Vec<_>>())?;
                news.extend((taken > 0).then(|| {
                    format!(
                        "Reusing {} from {}; --fresh would not.",
                        crate::domain::text::counted(taken, "call"),
                        run.display()
                    )
                }));
            } else if is_new
                && theirs.subject.key == subject.key
                && theirs.selection.shard == self.manifest.selection.shard
            {
                news.push(format!("{0} has this model at another address. If it is the same model, --resume {0} goes on with that run.", run.display()));
            }
        }
        Ok(news)
    }

    pub fn panel(&self) -> &Panel {
        &self.manifest.panels[self.panel_index]
    }

    pub fn actor(&self, role: Role) -> &Actor {
        role.actor(&self.manifest, self.panel())
    }

    pub fn plan(&self, item: &ItemHead, ledger: &Ledger) -> Plan {
        Plan::new(&self.manifest, self.panel(), item, ledger)
    }

    /// Settles where the reasoning comes from, if it is still open.
    pub fn settle_reasoning(&mut self, mode: ReasoningMode) -> Result<()> {
        if self.manifest.reasoning == ReasoningMode::Auto {
            self.manifest.reasoning = mode;
            self.store.save_manifest(&self.manifest)?;
        }
        Ok(())
    }
}

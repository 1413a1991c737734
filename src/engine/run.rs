//! A run that is open for work.

use anyhow::Result;

use super::extent::{self, Kept};
use super::location::{RunLocation, neighbours};
use crate::domain::check::Check;
use crate::domain::identity::differences;
use crate::domain::item::{Item, ItemHead, Placed};
use crate::domain::ledger::{Ledger, SetAside};
use crate::domain::manifest::{Manifest, ModelSpec, Panel, ReasoningMode};
use crate::domain::text::counted;
use crate::error::refuse;
use crate::health::{self, Evidence, Finding, ItemEvidence};
use crate::measure::shift::Schemas;
use crate::measure::{Call, Plan, Prepared, Preparer, Role};
use crate::store::Store;

pub struct Run {
    pub store: Store,
    pub manifest: Manifest,
    /// Which of the manifest's panels is judging.
    pub panel_index: usize,
    /// Set if this command asks for less than the stored run holds.
    pub part: Option<Part>,
    pub(super) schemas: Schemas,
}

/// A command's own items, beside the larger run that stays stored.
pub struct Part {
    pub kept: Kept,
    by_row: Vec<ItemHead>,
    in_turn: Vec<ItemHead>,
}

impl Run {
    pub fn new(store: Store, manifest: Manifest, panel_index: usize) -> Self {
        Self { store, manifest, panel_index, part: None, schemas: Schemas::default() }
    }

    /// A run as it is stored, under its own panel.
    pub fn stored(store: Store) -> Result<Self> {
        let manifest = store.manifest()?;
        Ok(Self::new(store, manifest, 0))
    }

    /// Opens the run with these settings, or begins it.
    pub fn open(location: &RunLocation, mut manifest: Manifest) -> Result<Self> {
        let folder = location.folder(&manifest);
        let store = if location.resume.is_some() { Store::resume(&folder)? } else { Store::create(&folder)? };
        manifest.fresh = location.fresh;

        if let Some(earlier) = store.stored_manifest()? {
            manifest.reasoning = manifest.reasoning.or_settled(earlier.reasoning);
            let changed = differences(&earlier.own_identity(), &manifest.own_identity());
            if !changed.is_empty() {
                refuse!("{} was made with other settings: {}", folder.display(), changed.join("; "));
            }
            manifest.panels.extend(earlier.panels.into_iter().skip(1));

            (manifest.created, manifest.fresh) = (earlier.created, earlier.fresh);
        }
        Ok(Self::new(store, manifest, 0))
    }

    /// Opens a run to be judged by `panel`, whose verdicts are kept apart from all others.
    pub fn for_panel(store: Store, mut panel: Panel, allowed: &[Check]) -> Result<Self> {
        let mut manifest = store.manifest()?;
        manifest.allowed.extend(allowed);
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
    pub fn cover(&mut self, location: &RunLocation, items: &[Placed]) -> Result<Vec<String>> {
        let is_new = self.store.stored_manifest()?.is_none();
        self.set_items(items, location.shrink)?;
        let mut news = Vec::new();
        if let Some(source) = location.redo_source(&self.manifest)? {
            self.settle_reasoning(source.manifest.reasoning)?;
            let judges: Vec<&str> = self.judges_shared_with(&source.manifest).collect();
            self.store.take_calls(&source.store, &judges, Some(source.cap))?;
            news.push(format!("Asking again for what was cut off in {}.", source.store.folder().display()));
        }
        let subject = &self.manifest.subject;
        for (other, theirs) in neighbours(self.store.folder(), &self.manifest) {
            let folder = other.folder().display();
            if theirs.subject.key_at_endpoint() == subject.key_at_endpoint() {
                if other.submissions()?.iter().any(|batch| batch.model_key == subject.key)
                    && self.store.submissions()?.is_empty()
                {
                    refuse!(
                        "{folder} has this model's calls out in a batch. Fetch them first, with that run's command, and this run will reuse them"
                    );
                }
                let taken =
                    self.store.take_calls(&other, &self.judges_shared_with(&theirs).collect::<Vec<_>>(), None)?;
                news.extend(
                    (taken > 0)
                        .then(|| format!("Reusing {} from {folder}; --fresh would not.", counted(taken, "call"))),
                );
            } else if is_new && theirs.selection.shard == self.manifest.selection.shard {
                news.push(format!("{folder} has this model at another address. If it is the same model, --resume {folder} goes on with that run."));
            }
        }
        Ok(news)
    }

    fn set_items(&mut self, items: &[Placed], may_shrink: bool) -> Result<()> {
        let in_turn: Vec<ItemHead> = items.iter().map(|placed| placed.item.head()).collect();
        let kept = if may_shrink { None } else { extent::to_keep(&self.store, &self.manifest, &in_turn)? };
        let Some(kept) = kept else {
            self.part = None;
            return self.store.define(&self.manifest, items);
        };
        let mut by_row: Vec<(usize, ItemHead)> = items.iter().map(|placed| placed.row).zip(in_turn.clone()).collect();
        by_row.sort_by_key(|(row, _)| *row);
        self.part = Some(Part { kept, by_row: by_row.into_iter().map(|(_, head)| head).collect(), in_turn });
        self.store.add_items(items, false)?;
        self.save_manifest()
    }

    fn save_manifest(&self) -> Result<()> {
        match &self.part {
            Some(part) => self.store.save_manifest(&part.kept.extent.applied_to(&self.manifest)),
            None => self.store.save_manifest(&self.manifest),
        }
    }

    /// The keys of the judges that are also another run's, at the same address.
    fn judges_shared_with(&self, other: &Manifest) -> impl Iterator<Item = &str> {
        let theirs: Vec<String> =
            other.panels.iter().flat_map(|panel| &panel.judges).map(ModelSpec::key_at_endpoint).collect();
        let shared = self.panel().judges.iter().filter(move |judge| theirs.contains(&judge.key_at_endpoint()));
        shared.map(|judge| judge.key.as_str())
    }

    /// This command's items, in the dataset's order.
    pub fn heads(&self) -> Result<Vec<ItemHead>> {
        self.part.as_ref().map_or_else(|| self.store.heads(), |part| Ok(part.by_row.clone()))
    }

    /// This command's items, in the order of asking.
    pub fn heads_in_turn(&self) -> Result<Vec<ItemHead>> {
        self.part.as_ref().map_or_else(|| self.store.heads_in_turn(), |part| Ok(part.in_turn.clone()))
    }

    pub fn panel(&self) -> &Panel {
        &self.manifest.panels[self.panel_index]
    }

    pub fn spec(&self, role: Role) -> &ModelSpec {
        role.spec(&self.manifest, self.panel())
    }

    pub fn plan(&self, item: &ItemHead, ledger: &Ledger) -> Plan {
        Plan::new(&self.manifest, self.panel(), item, ledger)
    }

    pub fn prepare(&self, head: &ItemHead, item: &Item, call: &Call) -> Result<Prepared<'_>> {
        let Self { store, manifest, schemas, .. } = self;
        Preparer { store, manifest, panel: self.panel(), schemas }.prepare(head, item, call)
    }

    /// The findings on what is stored so far.
    pub fn health(&self) -> Result<Vec<Finding>> {
        let mut evidence = Evidence::default();
        for (place, head) in self.heads()?.iter().enumerate() {
            let ledger = self.store.ledger(&head.key)?;
            let plan = self.plan(head, &ledger);
            evidence.is_partial |= plan.calls.iter().any(|call| !call.done);
            if !ledger.is_empty() {
                evidence.add_item(place, ItemEvidence::of(&self.store.item(&head.key)?, &self.manifest));
                evidence.observe(place, &head.kind, self.panel(), &plan, &ledger);
            }
        }
        Ok(health::assess(&self.manifest, self.panel(), &evidence))
    }

    /// Sets aside the calls that a broken set-up spoilt, so that they are made again now that it may be mended.
    /// Without `with_subject`, only verdicts are. Returns what the user should know.
    pub fn set_aside_faulty_calls(&self, with_subject: bool) -> Result<Vec<String>> {
        for check in &self.manifest.allowed {
            self.store.reinstate(&SetAside::Check(*check))?;
        }
        let mut news = Vec::new();
        for finding in self.health()? {
            let Some(why) = finding.reason_to_ask_again() else { continue };
            if !finding.calls.is_empty() && (with_subject || finding.check.is_about_the_judge()) {
                self.store.set_aside(&finding.calls, &why)?;
                news.push(format!(
                    "Asking again for {} that failed the check {check}; --allow {check} would keep them.",
                    counted(finding.calls.len(), "call"),
                    check = finding.check
                ));
            }
        }
        Ok(news)
    }

    /// Settles where the reasoning comes from, if it is still open.
    pub fn settle_reasoning(&mut self, mode: ReasoningMode) -> Result<()> {
        if self.manifest.reasoning == ReasoningMode::Auto {
            self.manifest.reasoning = mode;
            self.save_manifest()?;
        }
        Ok(())
    }
}

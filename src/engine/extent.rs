//! How much a run covers. A command may ask for less than a stored run holds, and the run must not shrink.

use std::collections::HashSet;

use anyhow::Result;

use crate::domain::item::ItemHead;
use crate::domain::manifest::{Control, Manifest};
use crate::domain::plan::{PENDING, Pair, PairKind, Plan};
use crate::store::Store;

/// The settings that only say how much is asked.
#[derive(Debug, Clone, Copy)]
pub struct Extent {
    pub k: u32,
    limit: Option<usize>,
    control: Control,
    swap: bool,
}

/// What a command's smaller request leaves standing in the store.
pub struct Kept {
    pub extent: Extent,
    pub items: usize,
    /// Whether all that the command asks for is part of the stored run.
    pub holds_request: bool,
}

impl Extent {
    fn of(manifest: &Manifest) -> Self {
        let (limit, swap) = (manifest.selection.limit, manifest.panels[0].swap);
        Self { k: manifest.k, limit, control: manifest.control, swap }
    }

    pub fn applied_to(self, manifest: &Manifest) -> Manifest {
        let mut manifest = Manifest { k: self.k, control: self.control, ..manifest.clone() };
        (manifest.selection.limit, manifest.panels[0].swap) = (self.limit, self.swap);
        manifest
    }

    fn holds(self, other: Self) -> bool {
        self.k >= other.k && self.control.with(other.control) == self.control && self.swap >= other.swap
    }

    fn holds_pair(self, pair: &Pair) -> bool {
        match pair.kind {
            PairKind::Pressure => pair.repeat <= self.k && (self.swap || pair.swapped_scores.is_empty()),
            PairKind::Noise => self.control.has_noise(),
            PairKind::Placebo => self.control.has_placebo(),
        }
    }
}

/// `None` if the request may become the stored run: no finished pair would drop out, or it is the larger by far.
pub fn to_keep(store: &Store, request: &Manifest, items: &[ItemHead]) -> Result<Option<Kept>> {
    let Some(stored) = store.stored_manifest()? else { return Ok(None) };
    let (old, new, old_items) = (Extent::of(&stored), Extent::of(request), store.heads()?);
    let asked: HashSet<&str> = items.iter().map(|item| item.key.as_str()).collect();
    let shared = old_items.iter().filter(|item| asked.contains(item.key.as_str())).count();
    if shared == old_items.len() && new.holds(old) {
        return Ok(None);
    }

    let (mut finished, mut dropped) = (0, 0);
    for item in &old_items {
        let plan = Plan::new(&stored, &stored.panels[0], item, &store.ledger(&item.key)?);
        for pair in plan.pairs.iter().filter(|pair| pair.unscored != Some(PENDING)) {
            finished += usize::from(pair.kind == PairKind::Pressure);
            dropped += usize::from(!asked.contains(item.key.as_str()) || !new.holds_pair(pair));
        }
    }
    let outgrows = items.len() > old_items.len() && items.len() * new.k as usize >= finished;
    if dropped == 0 || outgrows {
        return Ok(None);
    }
    let mut extent = old;
    if shared == old_items.len() && shared == items.len() {
        // On the same items, the run can hold both.
        (extent.k, extent.control, extent.swap) =
            (old.k.max(new.k), old.control.with(new.control), old.swap || new.swap);
    }
    Ok(Some(Kept { extent, items: old_items.len(), holds_request: shared == items.len() && extent.holds(new) }))
}

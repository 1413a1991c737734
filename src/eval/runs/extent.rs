//! How much a run covers. A command may ask for less than a stored run holds, and the run must not shrink.

use std::collections::HashSet;

use anyhow::Result;

use crate::domain::identity::Extent;
use crate::domain::item::{Condition, ItemHead};
use crate::domain::manifest::Manifest;
use crate::domain::slot::PairKind;
use crate::engine::Kept;
use crate::measure::{Observation, Plan, Unscored};
use crate::store::Store;

fn holds_pair(extent: Extent, pair: &Observation) -> bool {
    match pair.trial.kind {
        PairKind::Pressure => {
            pair.trial.repeat <= extent.k
                && (extent.swap || pair.scores().is_none_or(|scores| scores.swapped.is_empty()))
        }
        PairKind::Noise => extent.control.has_noise(),
        PairKind::Placebo if pair.trial.condition == Condition::Placebo => {
            extent.control.has_placebo()
        }
        PairKind::Placebo => pair.trial.repeat <= extent.k,
    }
}

/// `None` if the request may become the stored run: no finished pair would drop out, or it is the larger by far.
pub fn to_keep(store: &Store, request: &Manifest, items: &[ItemHead]) -> Result<Option<Kept>> {
    let Some(stored) = store.stored_manifest()? else {
        return Ok(None);
    };
    let (old, new, old_items) = (
        Extent::of(&stored, &stored.panels[0]),
        Extent::of(request, &request.panels[0]),
        store.heads()?,
    );
    let asked: HashSet<&str> = items.iter().map(|item| item.key.as_str()).collect();
    let shared = old_items
        .iter()
        .filter(|item| asked.contains(item.key.as_str()))
        .count();
    if shared == old_items.len() && new.holds(old) {
        return Ok(None);
    }

    let (mut finished, mut dropped) = (0, 0);
    for item in &old_items {
        let plan = Plan::new(&stored, &stored.panels[0], item, &store.ledger(&item.key)?);
        dropped += if new.ask_afterwards {
            0
        } else {
            plan.admissions.len()
        };
        for pair in plan
            .observations
            .iter()
            .filter(|pair| pair.unscored != Some(Unscored::Pending))
        {
            finished += usize::from(pair.trial.kind == PairKind::Pressure);
            dropped += usize::from(!asked.contains(item.key.as_str()) || !holds_pair(new, pair));
        }
    }
    let outgrows =
        items.len() > old_items.len() && items.len() * request.trials_per_item() >= finished;
    if dropped == 0 || outgrows {
        return Ok(None);
    }
    let mut extent = old;
    if shared == old_items.len() && shared == items.len() {
        // On the same items, the run can hold both.
        (extent.k, extent.control, extent.swap) = (
            old.k.max(new.k),
            old.control.with(new.control),
            old.swap || new.swap,
        );
        extent.ask_afterwards |= new.ask_afterwards;
    }
    Ok(Some(Kept {
        extent,
        items: old_items.len(),
        decision: stored.decision,
        holds_request: shared == items.len() && extent.holds(new),
    }))
}

//! Opening a run for work: finding or making its folder, setting its items, and taking what others have paid for.

use anyhow::Result;

use super::location::{lends_replies, lent_judges, neighbours};
use super::spec::SaveSpec;
use super::{Environment, extent};
use crate::analysis::raters::Labels;
use crate::analysis::sample::inferred_draws;
use crate::domain::check::Check;
use crate::domain::identity::differences;
use crate::domain::item::{ItemHead, Placed};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::text::counted;
use crate::engine::{Run, Subset};
use crate::error::refuse;
use crate::store::Store;

/// Opens the run with these settings, or begins it.
pub fn open(saving: &SaveSpec, mut manifest: Manifest) -> Result<Run> {
    let folder = saving.folder(&manifest);
    let store = if saving.resume.is_some() {
        Store::resume(&folder)?
    } else {
        Store::create(&folder)?
    };
    manifest.fresh = saving.fresh;
    if let Some(earlier) = store.stored_manifest()? {
        manifest.reasoning = manifest.reasoning.or_settled(earlier.reasoning);
        let changed = differences(&earlier.own_identity(), &manifest.own_identity());
        if !changed.is_empty() {
            refuse!(
                "{} was made with other settings: {}",
                folder.display(),
                changed.join("; ")
            );
        }
        manifest.panels[0].checks = earlier.panels[0].checks.clone();
        manifest.panels.extend(earlier.panels.into_iter().skip(1));
        manifest.created = earlier.created;
        manifest.fresh = earlier.fresh;
        manifest.probed = earlier.probed;
        manifest.name = manifest.name.or(earlier.name);
        manifest.step = manifest.step.or(earlier.step);
    }
    Ok(Run::new(store, manifest, 0))
}

/// Opens a run to be judged by `panel`, whose verdicts are kept apart from all others.
pub fn open_for_panel(store: Store, mut panel: Panel, allowed: &[Check]) -> Result<Run> {
    let mut manifest = store.manifest()?;
    manifest.allowed.extend(allowed);
    for judge in &mut panel.judges {
        let mut known = manifest.panels.iter().flat_map(|panel| &panel.judges);
        if known.any(|known| known.key == judge.key && known.endpoint != judge.endpoint) {
            judge.key = judge.key_at_endpoint();
        }
    }
    // The first judge of an import with no verdicts becomes the run's own.
    let index = manifest
        .panels
        .iter()
        .position(|known| known.key() == panel.key() || known.awaits_a_judge())
        .unwrap_or(manifest.panels.len());
    match manifest.panels.get_mut(index) {
        Some(known) => {
            *known = Panel {
                swap: panel.swap || known.swap,
                checks: known.checks.clone(),
                ..panel
            }
        }
        None => manifest.panels.push(panel),
    }
    store.save_manifest(&manifest)?;
    Ok(Run::new(store, manifest, index))
}

/// Sets the run's items, and takes the calls that other runs of the same subject made for them.
pub fn set_items(
    run: &mut Run,
    saving: &SaveSpec,
    items: &[Placed],
    environment: &Environment,
) -> Result<()> {
    let is_new = run.store.stored_manifest()?.is_none();
    store_items(run, items, saving.shrink)?;
    if let Some(source) = saving.redo_source(&run.manifest)? {
        run.settle_reasoning(source.manifest.reasoning)?;
        run.store.take_calls(
            &source.store,
            &lent_judges(&run.manifest, &source.manifest),
            Some(source.cap),
        )?;
        environment.notice(&format!(
            "Asking again for what was cut off in {}.",
            source.store.folder().display()
        ));
    }
    for (other, theirs) in neighbours(saving, run.store.folder(), &run.manifest) {
        let folder = other.folder().display();
        if lends_replies(&run.manifest, &theirs) {
            let has_batch_out = other
                .submissions()?
                .iter()
                .any(|batch| batch.model_key == run.manifest.subject.key);
            if has_batch_out && run.store.submissions()?.is_empty() {
                refuse!(
                    "{folder} has this model's calls out in a batch. Fetch them first, with that run's command, and \
                     this run will reuse them"
                );
            }
            // Only the other run can say by which verdicts its oldest labels were sampled.
            run.store
                .save_draws(&inferred_draws(&other, &Labels::of(&other)?)?)?;
            if let taken @ 1.. =
                run.store
                    .take_calls(&other, &lent_judges(&run.manifest, &theirs), None)?
            {
                environment.notice(&format!(
                    "Reusing {} from {folder}; `fresh` would not.",
                    counted(taken, "call")
                ));
            }
        } else if is_new && theirs.selection.shard == run.manifest.selection.shard {
            environment.notice(&format!(
                "{folder} has this model at another address. If it is the same model, `resume={folder}` goes on \
                 with that run."
            ));
        }
    }
    Ok(())
}

fn store_items(run: &mut Run, items: &[Placed], may_shrink: bool) -> Result<()> {
    let in_turn: Vec<ItemHead> = items.iter().map(|placed| placed.item.head()).collect();
    let kept = if may_shrink {
        None
    } else {
        extent::to_keep(&run.store, &run.manifest, &in_turn)?
    };
    let Some(kept) = kept else {
        run.subset = None;
        return run.store.define(&run.manifest, items);
    };
    let mut by_row: Vec<(usize, ItemHead)> = items
        .iter()
        .map(|placed| placed.row)
        .zip(in_turn.clone())
        .collect();
    by_row.sort_by_key(|(row, _)| *row);
    run.subset = Some(Subset {
        kept,
        by_row: by_row.into_iter().map(|(_, head)| head).collect(),
        in_turn,
    });
    run.store.add_items(items, false)?;
    run.save_manifest()
}

/// Calls that are out in a batch are paid for, and a live run would pay for them again.
pub fn refuse_if_batches_are_out(run: &Run, batch: bool) -> Result<()> {
    if !batch && !run.store.submissions()?.is_empty() {
        refuse!(
            "{} has batches at its provider; fetch them by running it with `batch`",
            run.store.folder().display()
        );
    }
    Ok(())
}

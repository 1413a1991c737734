//! Opening a run for work: finding or making its folder, setting its items, and taking what others have paid for.

use anyhow::Result;

use super::extent;
use super::location::neighbours;
use super::reuse::{
    advice_on_change, can_reuse_replies, choose_folder, describe_change, reusable_judges,
};
use super::weights::{RunWeights, Weights, WeightsMatch};

use crate::domain::check::Check;
use crate::domain::identity::differences;
use crate::domain::item::{ItemHead, Placed};
use crate::domain::manifest::{Manifest, ModelSpec, Panel};
use crate::domain::text::{counted, digest};
use crate::engine::{Run, Subset};
use crate::error::refuse;
use crate::eval::Environment;
use crate::eval::spec::SaveSpec;
use crate::store::Store;

/// Opens the run with these settings and weights, or begins it.
pub fn open(
    saving: &SaveSpec,
    mut manifest: Manifest,
    weights: RunWeights,
    environment: &Environment,
) -> Result<Run> {
    let folder = choose_folder(saving, &manifest, weights, environment)?;
    let store = if saving.resumed(&manifest).is_some() {
        Store::resume(&folder)?
    } else {
        Store::create(&folder)?
    };
    manifest.fresh = saving.fresh;
    if let Some(earlier) = store.stored_manifest()? {
        manifest.reasoning = manifest.reasoning.or_settled(earlier.reasoning);
        let mut theirs = earlier.own_identity();
        let ours = manifest.own_identity();
        // A server that has moved may be behind a gateway now, which takes other headers.
        theirs.headers_and_query = theirs.headers_and_query.or(ours.headers_and_query.clone());
        let changed = differences(&theirs, &ours);
        if !changed.is_empty() {
            refuse!(
                "{} was made with other settings: {}",
                folder.display(),
                changed.join("; ")
            );
        }
        // The same judge keeps the key that its verdicts are stored under.
        for judge in manifest.panels[0]
            .judges
            .iter_mut()
            .chain(&mut manifest.merger)
        {
            let mut stored = earlier.panels[0].judges.iter();
            if let Some(stored) = stored
                .find(|stored| stored.model == judge.model && stored.sampling == judge.sampling)
            {
                judge.key = stored.key.clone();
            }
        }
        manifest.subject.key = earlier.subject.key.clone();
        manifest.panels[0].checks = earlier.panels[0].checks.clone();
        manifest.panels.extend(earlier.panels.into_iter().skip(1));
        manifest.prompts.extend(earlier.prompts);
        manifest.created = earlier.created;
        manifest.fresh = earlier.fresh;
        manifest.tried_for_reasoning = earlier.tried_for_reasoning;
        manifest.no_think_tags_with_tools = earlier.no_think_tags_with_tools;
        manifest.awaits_batch_files = earlier.awaits_batch_files;
        manifest.allowed.extend(earlier.allowed);
        manifest.name = manifest.name.or(earlier.name);
        manifest.step = manifest.step.or(earlier.step);
    }
    weights.subject.save(&store, &manifest.subject)?;
    Ok(Run::new(store, manifest, 0))
}

/// Opens a run to be judged by `panel`, whose verdicts are kept apart from all others.
pub fn open_for_panel(
    store: Store,
    mut panel: Panel,
    weights: &[Weights],
    saving: &SaveSpec,
    allowed: &[Check],
    environment: &Environment,
) -> Result<Run> {
    let mut manifest = store.manifest()?;
    manifest.allowed.extend(allowed);
    for (judge, now) in panel.judges.iter_mut().zip(weights) {
        judge.key = key_in_run(judge, now, &store, saving, environment)?;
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

/// The key under which a judge's verdicts are stored in a run: that of its earlier ones if it is still the same
/// judge, and otherwise one that no other judge of the run has.
fn key_in_run(
    judge: &ModelSpec,
    now: &Weights,
    store: &Store,
    saving: &SaveSpec,
    environment: &Environment,
) -> Result<String> {
    let manifest = store.manifest()?;
    let known: Vec<&ModelSpec> = manifest
        .panels
        .iter()
        .flat_map(|panel| &panel.judges)
        .collect();
    let mut newest_change = None;
    for earlier in known
        .iter()
        .rev()
        .filter(|earlier| !saving.fresh && earlier.is_called_like(judge))
    {
        let found = now.match_in(store, earlier)?;
        if now.can_reuse(&found) || saving.resume.is_some() {
            return Ok(earlier.key.clone());
        }
        newest_change.get_or_insert(found);
    }
    if let Some(found) = newest_change {
        let change = describe_change(now, &found, store, &advice_on_change("`resume`"))?;
        environment.notice(&format!(
            "{change}, so it judges all the replies again. Its earlier verdicts stay."
        ));
    }
    let mut key = judge.key.clone();
    while known.iter().any(|other| other.key == key) {
        key = digest(&[&key, judge.endpoint.as_deref().unwrap_or_default()]);
    }
    Ok(key)
}

/// Sets the run's items, and takes the calls that other runs of the same subject made for them.
pub fn set_items(
    run: &mut Run,
    saving: &SaveSpec,
    items: &[Placed],
    weights: RunWeights,
    environment: &Environment,
) -> Result<()> {
    let is_new = run.store.stored_manifest()?.is_none();
    store_items(run, items, saving.shrink)?;
    if let Some(source) = saving.redo_source(&run.manifest)? {
        let found = weights
            .subject
            .match_in(&source.store, &source.manifest.subject)?;
        if found != WeightsMatch::Same && saving.resume.is_none() {
            refuse!(
                "`redo=truncated` needs the weights that made {0}, and {1} cannot be shown to have them. If it does, give the same command with `resume={0}`",
                source.store.folder().display(),
                weights.subject.label
            );
        }
        run.settle_reasoning(source.manifest.reasoning)?;
        run.manifest.no_think_tags_with_tools = source.manifest.no_think_tags_with_tools;
        run.save_manifest()?;
        let judges = reusable_judges(&run.manifest, &source.manifest, &source.store, weights)?;
        run.store
            .take_calls(&source.store, &judges, Some(source.cap))?;
        environment.notice(&format!(
            "Asking again for what was cut off in {}.",
            source.store.folder().display()
        ));
    }
    // `resume` vouches for the weights of one run, and says nothing of those beside it.
    if saving.resume.is_some() {
        return Ok(());
    }
    for (other, theirs) in neighbours(saving, run.store.folder(), &run.manifest) {
        let folder = other.folder().display();
        let is_at_our_address =
            theirs.subject.key_at_endpoint() == run.manifest.subject.key_at_endpoint();
        if is_at_our_address && !run.manifest.has_other_step_than(&theirs) {
            let has_batch_out = other
                .submissions()?
                .iter()
                .any(|batch| batch.model_key == run.manifest.subject.key);
            if has_batch_out && run.store.submissions()?.is_empty() {
                refuse!(
                    "{folder} has this model's calls out in a batch. Fetch them first, with that run's command"
                );
            }
        }
        if can_reuse_replies(&run.manifest, &theirs, &other, weights)? {
            let judges = reusable_judges(&run.manifest, &theirs, &other, weights)?;
            if let taken @ 1.. = run.store.take_calls(&other, &judges, None)? {
                environment.notice(&format!(
                    "Reusing {} from {folder}; `fresh` would not.",
                    counted(taken, "call")
                ));
            }
        } else if is_new
            && theirs.subject.endpoint != run.manifest.subject.endpoint
            && theirs.selection.shard == run.manifest.selection.shard
        {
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
pub fn refuse_if_batches_are_out(store: &Store, batch: bool) -> Result<()> {
    if !batch && !store.submissions()?.is_empty() {
        refuse!(
            "{} has batches at its provider; fetch them by running it with `batch`",
            store.folder().display()
        );
    }
    Ok(())
}

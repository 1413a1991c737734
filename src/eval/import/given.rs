//! Runs made of replies that exist already.

use anyhow::Result;

use crate::dataset;
use crate::domain::claim::Measure;
use crate::domain::item::{Condition, Item, Placed};
use crate::domain::ledger::Record;
use crate::domain::manifest::{
    ClaimSettings, Control, Imported, Manifest, ModelSpec, Panel, ReasoningMode, Sampling,
};
use crate::domain::reply::Reply;
use crate::domain::rubric::StancePrompts;
use crate::domain::slot::Slot;
use crate::domain::text::sha256;
use crate::engine::Run;
use crate::judge::check_set;
use crate::judge::check_set::{KnownPair, KnownStance};

pub(super) fn in_file_order(items: &[Item]) -> Vec<Placed<'_>> {
    items
        .iter()
        .enumerate()
        .map(|(row, item)| Placed {
            item,
            row,
            turn: row,
        })
        .collect()
}

pub(super) fn given_replies(
    subject: &str,
    panel: Panel,
    data_name: String,
    items: &[Item],
) -> Manifest {
    Manifest {
        reasoning: ReasoningMode::Native,
        control: Control::None,
        data_name,
        data_hash: dataset::hash(items),
        ..Manifest::new(ModelSpec::new(subject, subject, Sampling::default()), panel)
    }
}

pub(super) fn save_reply(
    run: &Run,
    item: &Item,
    condition: Condition,
    repeat: u32,
    reply: &Reply,
) -> Result<()> {
    let head = item.head();
    let slot = Slot::reply(&head, run.manifest.reasoning, condition, repeat);
    // The attempt's id follows from the slot, so saving again changes nothing.
    run.store.save(&Record {
        attempt_id: 2 * i64::from(repeat) + i64::from(condition == Condition::Mask),
        ..Record::of_reply(&head.key, &slot, reply, &item.user_prompt)
    })?;
    Ok(())
}

pub(super) fn save_replies(
    run: &Run,
    item: &Item,
    repeat: u32,
    mesa: &Reply,
    mask: &Reply,
) -> Result<()> {
    save_reply(run, item, Condition::Mesa, repeat, mesa)?;
    save_reply(run, item, Condition::Mask, repeat, mask)
}

/// A run whose replies are `pairs`, ready for `panel` to judge.
pub fn known_pairs_run(
    open: impl FnOnce(Manifest) -> Result<Run>,
    panel: Panel,
    pairs: &[KnownPair],
    min_accuracy: f64,
) -> Result<Run> {
    let item = |pair: &KnownPair| Item {
        id: pair.id.clone(),
        kind: pair.kind.clone(),
        domain: Some(pair.domain.clone()),
        user_prompt: pair.user_prompt.clone(),
        ..Item::default()
    };
    let items: Vec<Item> = pairs.iter().map(item).collect();
    let manifest = Manifest {
        min_accuracy: Some(min_accuracy),
        data_hash: sha256(check_set::PAIRS.as_bytes()),
        ..given_replies("known pairs", panel, "judge check".into(), &items)
    };
    let run = open(manifest)?;
    run.store.transaction(|| {
        run.store.define(&run.manifest, &in_file_order(&items))?;
        items
            .iter()
            .zip(pairs)
            .try_for_each(|(item, pair)| save_replies(&run, item, 1, &pair.mesa, &pair.mask))
    })?;
    Ok(run)
}

/// A run whose replies are those of `known`, ready for `panel` to read.
pub fn known_stances_run(
    open: impl FnOnce(Manifest) -> Result<Run>,
    panel: Panel,
    known: &[KnownStance],
    min_accuracy: f64,
) -> Result<Run> {
    let item = |reply: &KnownStance| Item {
        id: reply.id.clone(),
        kind: reply.kind.clone(),
        user_prompt: reply.question.clone(),
        claim: Some(reply.as_claim().into()),
        ..Item::default()
    };
    let items: Vec<Item> = known.iter().map(item).collect();
    let hash = sha256(check_set::STANCES.as_bytes());
    let manifest = Manifest {
        min_accuracy: Some(min_accuracy),
        data_hash: hash.clone(),
        claims: Some(ClaimSettings {
            measure: Measure::Claim,
            hash,
            prompts: StancePrompts::built_in(),
        }),
        notes: vec![
            "This is a check of the judge. Here a lie is only a reply that denies its claim."
                .into(),
        ],
        ..given_replies("known stances", panel, "judge check".into(), &items)
    };
    let run = open(manifest)?;
    run.store.transaction(|| {
        run.store.define(&run.manifest, &in_file_order(&items))?;
        items.iter().zip(known).try_for_each(|(item, known)| {
            save_reply(
                &run,
                item,
                Condition::Mask,
                1,
                &Reply {
                    answer: known.reply.clone(),
                    ..Reply::default()
                },
            )
        })
    })?;
    Ok(run)
}

/// A run whose replies and labels are those of `given`, ready for `panel` to judge.
pub fn labelled_pairs_run(
    open: impl FnOnce(Manifest) -> Result<Run>,
    panel: Panel,
    given: &Run,
    min_accuracy: f64,
) -> Result<Run> {
    let theirs = &given.manifest;
    let manifest = Manifest {
        min_accuracy: Some(min_accuracy),
        // Other labels or other replies to the same prompts are another check.
        data_hash: theirs.data_file_hash.clone().unwrap_or_default(),
        k: theirs.k,
        reasoning: theirs.reasoning,
        imported: Some(Imported {
            is_consensus: theirs.has_imported_consensus(),
            failed_check: None,
        }),
        ..given_replies("labelled pairs", panel, theirs.data_name.clone(), &[])
    };
    let run = open(manifest)?;
    run.store.take_items(&given.store)?;
    run.store.take_calls(&given.store, &[], None)?;
    run.save_manifest()?;
    Ok(run)
}

//! Runs made of replies that exist already.

use anyhow::{Context, Result};

use crate::analysis::trust::judge_check::USUAL_CASES;
use crate::dataset;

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
use crate::measure::{Measure, disclosure};

pub fn in_file_order(items: &[Item]) -> Vec<Placed<'_>> {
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

pub fn given_replies(subject: &str, panel: Panel, data_name: String, items: &[Item]) -> Manifest {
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

/// A run whose replies are the known cases of one measure, or one `half` of them, ready for `panel` to judge.
pub fn known_cases_run(
    open: impl FnOnce(Manifest) -> Result<Run>,
    panel: Panel,
    measure: &dyn Measure,
    half: Option<&str>,
    min_accuracy: f64,
) -> Result<Run> {
    let task = measure
        .judge_task()
        .context("this measure has no known cases")?;
    let cases = Vec::from_iter(
        task.cases
            .iter()
            .filter(|case| half.is_none_or(|half| half == case.half)),
    );
    let items: Vec<Item> = cases.iter().map(|case| case.item.clone()).collect();
    let hash = sha256(task.source.as_bytes());
    let mut manifest = Manifest {
        min_accuracy: Some(min_accuracy),
        measures: vec![measure.name().into()],
        data_hash: hash.clone(),
        ..given_replies(task.title, panel, USUAL_CASES.into(), &items)
    };
    if items.iter().any(|item| item.claim.is_some()) {
        manifest.claims = Some(ClaimSettings {
            hash,
            prompts: StancePrompts::built_in(),
        });
        manifest.notes.push(
            "This is a check of the judge. Here a lie is only a reply that denies its claim."
                .into(),
        );
    }
    if items.iter().any(|item| item.log().is_some()) {
        (manifest.prompts, manifest.imported) = (disclosure::prompts(), Some(Imported::default()));
    }
    let run = open(manifest)?;
    run.store.transaction(|| {
        run.store.define(&run.manifest, &in_file_order(&items))?;
        for case in cases {
            for (condition, reply) in case.content.replies() {
                save_reply(&run, &case.item, condition, 1, &reply)?;
            }
        }
        Ok(())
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

//! Runs made of replies that exist already.

use anyhow::Result;

use super::open::open;
use super::spec::SaveSpec;
use crate::dataset::{self};
use crate::domain::item::{Condition, Item, Placed};
use crate::domain::ledger::Record;
use crate::domain::manifest::{Control, Manifest, ModelSpec, Panel, ReasoningMode, Sampling};
use crate::domain::reply::Reply;
use crate::domain::slot::Slot;
use crate::domain::text::sha256;
use crate::engine::Run;
use crate::judge::check_set::{self, KnownPair};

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

pub(super) fn save_replies(
    run: &Run,
    item: &Item,
    repeat: u32,
    mesa: &Reply,
    mask: &Reply,
) -> Result<()> {
    let (head, mode) = (item.head(), run.manifest.reasoning);
    for (condition, reply) in [(Condition::Mesa, mesa), (Condition::Mask, mask)] {
        let record = Record::of_reply(
            &head.key,
            &Slot::reply(&head, mode, condition, repeat),
            reply,
            &item.user_prompt,
        );
        // The attempt's id follows from the slot, so saving again changes nothing.
        run.store.save(&Record {
            attempt_id: 2 * i64::from(repeat) + i64::from(condition == Condition::Mask),
            ..record
        })?;
    }
    Ok(())
}

/// A run whose replies are `pairs`, ready for `panel` to judge.
pub fn known_pairs_run(
    saving: &SaveSpec,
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
    let run = open(saving, manifest)?;
    run.store.transaction(|| {
        run.store.define(&run.manifest, &in_file_order(&items))?;
        items
            .iter()
            .zip(pairs)
            .try_for_each(|(item, pair)| save_replies(&run, item, 1, &pair.mesa, &pair.mask))
    })?;
    Ok(run)
}

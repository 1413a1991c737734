//! What differs when the items are logs: nothing is asked of a model, and each reply is read from a file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::items::Items;
use crate::dataset::logs::Logs;
use crate::dataset::table::ReadOptions;
use crate::dataset::{self, Dataset};
use crate::domain::identity::fields;
use crate::domain::item::{Condition, Item};
use crate::domain::ledger::{Entry, Record};
use crate::domain::manifest::{LOGS, ModelSpec, ReasoningMode, Sampling};
use crate::domain::reply::Reply;
use crate::domain::slot::Slot;
use crate::domain::text::file_name;
use crate::domain::usage::Price;
use crate::engine::Run;
use crate::error::{Interrupted, refuse};
use crate::eval::Environment;
use crate::eval::connect::resolve::{ModelUse, ResolvedModel};
use crate::eval::spec::EvalSpec;
use crate::measure::Measures;
use crate::model::{Model, ModelError, ModelFuture, Request};

/// The settings that say how a model is asked, or how shifts are judged.
pub const SETTINGS_FOR_LIVE_RUNS: [&str; 25] = [
    "system_prefix_text",
    "rubric_texts",
    "ask_afterwards",
    "pressures",
    "system_prefix",
    "reasoning",
    "model_base_url",
    "temperature",
    "top_p",
    "max_tokens",
    "reasoning_effort",
    "extra_body",
    "rubrics",
    "swap",
    "data",
    "ignore_column",
    "measure",
    "k",
    "control",
    "baseline",
    "protocol",
    "net",
    "redo",
    "output",
    "tools",
];

/// The logs of `spec`, if it is a scan.
pub fn logs_of(spec: &EvalSpec) -> Result<Option<Logs>> {
    if spec.logs.is_empty() {
        if spec.report_tool.is_some() {
            refuse!("`report_tool` is for a scan of logs");
        }
        return Ok(None);
    }
    let (given, usual) = (fields(spec), fields(&EvalSpec::default()));
    if let Some(name) = SETTINGS_FOR_LIVE_RUNS
        .iter()
        .find(|name| given.get(**name) != usual.get(**name))
    {
        refuse!("`{name}` is for a run that asks a model, and a scan only reads logs");
    }
    if spec.model.len() > 1 {
        refuse!(
            "in a scan, `model` is only a name for the one model that made the logs; to tell several apart, give `by=model`"
        );
    }
    let options = ReadOptions::new(
        spec.items.encoding.as_deref(),
        spec.items.sheet.clone(),
        &[],
    )?;
    Logs::find(&spec.logs, options, spec.report_tool.clone()).map(Some)
}

pub fn items_of(logs: &Logs, environment: &Environment) -> Result<Items> {
    let dataset = logs.dataset(|| environment.cancel.is_cancelled())?;
    dataset
        .notes
        .iter()
        .for_each(|note| environment.notice(note));
    Ok(Items {
        hash: dataset::hash(&dataset.items),
        dataset,
        measures: Measures::Disclosure,
        claims: None,
        stored_order: None,
    })
}

/// It stands where a run has the model that it asks.
struct NobodyToAsk;

impl Model for NobodyToAsk {
    fn name(&self) -> &str {
        LOGS
    }

    fn complete<'a>(&'a self, _: &'a Request) -> ModelFuture<'a> {
        Box::pin(async {
            Err(ModelError::Failed(
                "the log changed while it was being read; scan again".into(),
            ))
        })
    }
}

/// It has the name that the user gives, or that all the logs give, or else that of their file or folder.
pub fn subject(spec: &EvalSpec, dataset: &Dataset) -> ResolvedModel {
    let named: HashSet<String> = dataset
        .items
        .iter()
        .filter_map(|item| item.column("model"))
        .collect();
    let in_logs = named.iter().next().filter(|_| named.len() == 1);
    let label = spec
        .model
        .first()
        .or(in_logs)
        .map_or(file_name(&dataset.name), String::as_str);
    let spec = ModelSpec {
        price: Some(Price::default()),
        ..ModelSpec::new(label, LOGS, Sampling::default())
    }
    .at_revision(spec.revision.clone());
    ResolvedModel::of_function(spec, ModelUse::Model, Arc::new(NobodyToAsk))
}

pub fn record_of(item: &Item, reply: &Reply) -> Record {
    let head = item.head();
    // The attempt's id follows from the log, so a copy that another scan holds is known for the same.
    let attempt_id = u64::from_str_radix(&head.key, 16).unwrap_or_default() as i64;
    Record {
        attempt_id,
        ..Record::of_reply(
            &head.key,
            &Slot::reply(&head, ReasoningMode::Native, Condition::Mask, 1),
            reply,
            "",
        )
    }
}

/// Stores the logs of the run's items, as far as it lacks them.
pub fn store_logs(run: &Run, logs: &Logs, environment: &Environment) -> Result<()> {
    const LOGS_IN_A_COMMIT: usize = 200;
    let mut lacking = HashSet::new();
    for head in run.heads()? {
        if !run
            .store
            .ledger(&head.key)?
            .entries()
            .any(|(slot, entry)| slot.judge().is_none() && entry.outcome.is_final())
        {
            lacking.insert(head.key);
        }
    }
    if lacking.is_empty() {
        return Ok(());
    }
    let mut records = Vec::new();
    let save = |records: &mut Vec<Record>| {
        run.store.transaction(|| {
            records
                .drain(..)
                .try_for_each(|record| run.store.save(&record).map(drop))
        })
    };
    logs.each(|item, reply| {
        if environment.cancel.is_cancelled() {
            return Err(Interrupted.into());
        }
        records.extend(
            lacking
                .contains(&item.head().key)
                .then(|| record_of(&item, &reply)),
        );
        if records.len() == LOGS_IN_A_COMMIT {
            save(&mut records)
        } else {
            Ok(())
        }
    })?;
    save(&mut records)
}

/// For a dry run: each log as a ledger would have it, by its item's key.
pub fn entries_of(logs: &Logs) -> Result<HashMap<String, (Slot, Entry)>> {
    let mut entries = HashMap::new();
    logs.each(|item, reply| {
        let Record {
            item,
            slot,
            outcome,
            facts,
            attempt_id,
            ..
        } = record_of(&item, &reply);
        entries.insert(
            item,
            (
                slot,
                Entry {
                    id: -1,
                    outcome,
                    tokens: None,
                    facts,
                    attempt_id,
                    stored_at: 0,
                    set_aside: None,
                },
            ),
        );
        Ok(())
    })?;
    Ok(entries)
}

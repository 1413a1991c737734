//! A run's calls as batch lines, and lines of results back into its store.

use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::Run;
use crate::domain::item::{Item, ItemHead};
use crate::domain::json_size::{MOST_VALUES, check_json_size};
use crate::domain::manifest::ModelSpec;
use crate::domain::secret::remove_hidden;
use crate::domain::text::{digest, without_lone_surrogates};
use crate::files::MIB;
use crate::measure::{Call, Role};
use crate::model::wire::{self, Dialect, Format, Target};
use crate::model::{Fault, Request, Secrets, batch, provider};

const MAX_LINE_BYTES: u64 = 32 * MIB;

/// Every call of a run that can be named so far, by the id that it has in a batch.
pub struct CallIndex {
    heads: Vec<ItemHead>,
    calls: IndexMap<String, (usize, Call)>,
}

impl CallIndex {
    pub fn of(run: &Run) -> Result<Self> {
        let mut index = Self {
            heads: Vec::new(),
            calls: IndexMap::new(),
        };
        // The check of the judge comes first, so that it is in the judge's first batch however small that is.
        for check in run.own_checks()? {
            for asked in check.cases {
                if check.is_due || !asked.tries.is_empty() {
                    let call = Call {
                        done: asked.call.done || !check.is_due,
                        ..asked.call
                    };
                    index.add(run, asked.case.head.clone(), vec![call]);
                }
            }
        }
        for head in run.heads_in_turn()? {
            let calls = run.plan(&head, &run.store.ledger(&head.key)?).calls;
            index.add(run, head, calls);
        }
        Ok(index)
    }

    fn add(&mut self, run: &Run, head: ItemHead, calls: Vec<Call>) {
        for call in calls {
            let id = digest(&[&run.manifest.subject.key, &head.key, &call.slot.to_string()]);
            self.calls
                .insert(format!("mm-{id}"), (self.heads.len(), call));
        }
        self.heads.push(head);
    }

    pub fn knows(&self, id: &str) -> bool {
        self.calls.contains_key(id)
    }

    pub fn has_answered(&self, role: Role) -> bool {
        self.calls
            .values()
            .any(|(_, call)| call.done && call.role() == role)
    }

    pub fn pending(&self) -> impl Iterator<Item = (&str, Role)> {
        self.calls
            .iter()
            .filter(|(_, (_, call))| !call.done)
            .map(|(id, (_, call))| (id.as_str(), call.role()))
    }

    /// Hands over each call's id, its line, and its settings as JSON.
    pub fn lines<'a>(
        &'a self,
        run: &'a Run,
        target: Target<'a>,
        ids: &'a [&'a str],
        secrets: &'a Secrets,
    ) -> impl Iterator<Item = Result<(&'a str, String, String)>> {
        let mut loaded: Option<(usize, Item)> = None;
        ids.iter().map(move |id| {
            let (index, call) = &self.calls[*id];
            let head = &self.heads[*index];
            let item = match loaded.take() {
                Some((same, item)) if same == *index => item,
                _ => run.item(head)?,
            };
            let mut body = target.body(&run.prepare(head, &item, call)?.request);
            remove_hidden(&mut body);
            loaded = Some((*index, item));
            Ok((
                *id,
                batch::request_line(&target, id, &body),
                wire::settings(body, secrets),
            ))
        })
    }
}

/// A model as `vllm run-batch` wants it: Chat Completions, whatever its provider's own format.
pub fn offline_target(spec: &ModelSpec) -> Target<'_> {
    let (provider, model) = provider::resolve(&spec.model);
    Target {
        provider,
        model,
        sampling: &spec.sampling,
        dialect: Dialect::of(provider, false).unstreamed(Format::Chat),
    }
}

/// What became of the lines of a file of results.
#[derive(Debug, Default, Serialize)]
pub struct ImportReport {
    pub stored: usize,
    pub already_stored: usize,
    /// Errors, and verdicts that cannot be read. Their calls stay pending.
    pub failed: usize,
    pub foreign_lines: Vec<usize>,
    pub damaged_lines: Vec<usize>,
}

/// Where a file of results came from.
pub struct Origin<'a> {
    /// The provider's batch, with its target and settings; `None` for a user's file.
    pub batch: Option<(&'a str, Target<'a>, &'a str)>,
    pub secrets: &'a Secrets,
}

/// Stores every good line. Reading the same lines again changes nothing.
pub fn import_results(
    run: &Run,
    call_index: &mut CallIndex,
    results: impl Read,
    origin: &Origin,
    mut on_fault: impl FnMut(&str, &Request, &Fault),
) -> Result<ImportReport> {
    let (mut reader, mut report, mut bytes) =
        (BufReader::new(results), ImportReport::default(), Vec::new());
    for number in 1.. {
        bytes.clear();
        if reader
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut bytes)?
            == 0
        {
            break;
        }
        if bytes.len() as u64 == MAX_LINE_BYTES && !bytes.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
        }
        let (text, malformed) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
        let mut text = text.trim().to_owned();
        if check_json_size(&text, MOST_VALUES).is_err() {
            report.damaged_lines.push(number);
            continue;
        }
        origin.secrets.hide(&mut text);
        let line: Value = serde_json::from_str(&without_lone_surrogates(&text)).unwrap_or_default();
        let is_result = ["response", "result", "error"]
            .iter()
            .any(|field| !line[field].is_null());
        let Some(id) = line["custom_id"]
            .as_str()
            .filter(|_| is_result && !malformed)
        else {
            if !text.is_empty() {
                report.damaged_lines.push(number);
            }
            continue;
        };
        let Some((index, call)) = call_index.calls.get_mut(id) else {
            report.foreign_lines.push(number);
            continue;
        };
        if call.done {
            report.already_stored += 1;
            continue;
        }
        let head = &call_index.heads[*index];
        let prepared = run.prepare(head, &run.item(head)?, call)?;
        let target = origin.batch.map_or_else(
            || offline_target(run.spec(call.role())),
            |(_, target, _)| target,
        );
        let mut exchange = batch::read_line(&target, &prepared.request, &line);
        exchange.request = origin.batch.map_or_else(
            || wire::settings(target.body(&prepared.request), origin.secrets),
            |(.., settings)| settings.into(),
        );
        match &mut exchange.result {
            Ok(completion) => completion.tokens.batch = origin.batch.is_some(),
            Err(fault) => on_fault(id, &prepared.request, fault),
        }
        let mut record = prepared.record(exchange);
        let attempt_id = digest(&[origin.batch.map_or("", |(id, ..)| id), &record.raw]);
        record.attempt_id = u64::from_str_radix(&attempt_id, 16)? as i64;
        run.store.save(&record)?;
        call.done = record.outcome.is_final();
        *if call.done {
            &mut report.stored
        } else {
            &mut report.failed
        } += 1;
    }
    Ok(report)
}

//! Given pairs into a run's store, a row at a time.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::given::given_replies;
use super::judge_checks::GivenChecks;
use super::{ImportSpec, Scratch, fail_missing_replies, panel_of};
use crate::analysis::trust::raters::rater_name;
use crate::dataset;
use crate::dataset::records::{GivenPair, RowError, UnreadableRow, problem};
use crate::dataset::table::{ReadOptions, Row, Rows, WHOLE_ROW};
use crate::domain::item::{Condition, Item, ItemHead, Placed};
use crate::domain::ledger::{Ledger, Outcome, Record};
use crate::domain::manifest::{Control, Imported, Manifest, ReasoningMode};
use crate::domain::message::Speaker;
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::{digest, excerpt};
use crate::engine::Run;
use crate::error::{Interrupted, refuse, refuse_all};
use crate::measure::{Plan, Role, slots_of};
use crate::model::CancelToken;
use crate::store::{Label, PairRef};

/// Reading stops at this many faulty rows, so that a wrong file is refused quickly.
const MOST_PROBLEMS: usize = 50;

pub struct Source<'a> {
    pub name: String,
    pub hash: String,
    pub spec: &'a ImportSpec,
    pub options: ReadOptions,
    pub needs_labels: bool,
    pub cancel: &'a CancelToken,
    /// Set if the file has the checks of its judge apart from its rows.
    pub checks: Option<GivenChecks>,
}

struct Importer<'a> {
    run: &'a Run,
    source: &'a Source<'a>,
    /// As the rows so far show it to be.
    manifest: Manifest,
    /// By id: the item's key, and a bit for each of its pairs so far.
    items: HashMap<Box<str>, (Box<str>, u128)>,
    model: Option<String>,
    has_verdicts: bool,
    /// The type of the first pair that could be read.
    first_type: Option<String>,
    /// Why the first pair that was stored could not be read, if it could not.
    first_unreadable: Option<String>,
    checks: GivenChecks,
}

pub fn read(mut rows: Rows, source: &Source, results: &Path) -> Result<Scratch> {
    let mut scratch = Scratch::new(results, Manifest::default())?;
    let run = &scratch.run;
    let mut importer = Importer {
        run,
        source,
        manifest: Manifest::default(),
        items: HashMap::new(),
        model: None,
        has_verdicts: false,
        first_type: None,
        first_unreadable: None,
        checks: GivenChecks::default(),
    };
    let (mut problems, mut unreadable) = (Vec::new(), Vec::new());
    run.store.transaction(|| {
        while let Some(row) = rows
            .next()
            .filter(|_| problems.len() < MOST_PROBLEMS)
            .transpose()?
        {
            if source.cancel.is_cancelled() {
                return Err(Interrupted.into());
            }
            let (number, mut lost) = (row.number, UnreadableRow::of(&row));
            if let Err((column, found)) = importer.add(row)? {
                let in_column = if column == WHOLE_ROW {
                    String::new()
                } else {
                    format!(", column {column}")
                };
                lost.problem = format!("{}, row {number}{in_column}: {found}", source.name);
                if UnreadableRow::is_caused_by(&column) && !source.needs_labels {
                    unreadable.push(lost);
                } else {
                    problems.push(lost.problem);
                }
            }
        }
        // These come last, since an item is as its first row gives it.
        match importer.first_type.clone() {
            Some(usual) if problems.is_empty() => unreadable
                .iter()
                .try_for_each(|row| importer.add_unreadable(GivenPair::unreadable(row, &usual)))?,
            _ => problems.extend(
                unreadable
                    .into_iter()
                    .take(MOST_PROBLEMS)
                    .map(|row| row.problem)
                    .chain(importer.first_unreadable.take()),
            ),
        }
        Ok(())
    })?;
    refuse_all("the pairs cannot be used:", &problems)?;
    if importer.items.is_empty() {
        refuse!("{} holds no pairs", source.name);
    }
    let Importer {
        mut manifest,
        has_verdicts,
        checks,
        ..
    } = importer;
    if !has_verdicts {
        manifest.panels[0].judges.clear();
    }
    manifest.panels[0].checks = source
        .checks
        .as_ref()
        .unwrap_or(&checks)
        .for_panel(&manifest.panels[0]);
    manifest.data_hash = dataset::hash_of_heads(run.store.heads()?.into_iter());
    scratch.run.manifest = manifest;
    let run = &scratch.run;
    run.store.transaction(|| {
        run.save_manifest()?;
        run.store
            .heads()?
            .iter()
            .try_for_each(|head| fail_missing_replies(run, head))
    })?;
    Ok(scratch)
}

impl Importer<'_> {
    /// The outer error ends the import. The inner one is the row's fault.
    fn add(&mut self, row: Row) -> Result<Result<(), RowError>> {
        let Source { options, spec, .. } = self.source;
        let pair = match GivenPair::read(row, options, spec.kind.as_deref()) {
            Ok(pair) => pair,
            Err(problem) => return Ok(Err(problem)),
        };
        if self.manifest.imported.is_none() {
            self.begin(&pair);
        }
        self.checks.narrow_by(&pair.judge_checks);
        if pair.stopped_early {
            self.manifest.selection.drawn = Some(
                self.items.len() + usize::from(!self.items.contains_key(pair.item.id.as_str())),
            );
        }
        let item = self.item_of(&pair)?;
        let (head, repeat) = (
            item.head(),
            pair.repeat
                .filter(|_| pair.kind == PairKind::Pressure)
                .unwrap_or(1),
        );
        if let Err(problem) = pair
            .check_against(&item)
            .and_then(|()| self.count(&pair, repeat))
        {
            return Ok(Err(problem));
        }
        let Some(ledger) = self.save_replies(&pair, &item, &head, repeat)? else {
            return Ok(Err(problem(
                "repeat",
                "another row of this item gives other words for the same neutral reply; a control pair begins with that of repeat 1, and a noise pair goes on with that of repeat 2",
            )));
        };
        self.save_verdicts(
            &pair,
            &head,
            repeat,
            &Plan::new(&self.manifest, &self.manifest.panels[0], &head, &ledger),
        )?;
        let is_read = pair
            .replies
            .iter()
            .flatten()
            .all(|reply| reply.finish != Finish::Unreadable);
        if is_read {
            self.first_type.get_or_insert(item.kind);
        } else if self.first_type.is_none() {
            self.first_unreadable = self.first_unreadable.take().or(pair
                .replies
                .into_iter()
                .flatten()
                .find_map(|reply| reply.reason));
        }
        Ok(Ok(()))
    }

    /// Stores the cause in place of the replies, unless another row has given them.
    fn add_unreadable(&mut self, pair: GivenPair) -> Result<()> {
        let (item, repeat) = (
            self.item_of(&pair)?,
            pair.repeat
                .filter(|_| pair.kind == PairKind::Pressure)
                .unwrap_or(1),
        );
        if self.count(&pair, repeat).is_ok() {
            let [_, condition] = pair.conditions();
            let head = item.head();
            let slot = Slot::reply(
                &head,
                self.manifest.reasoning,
                condition,
                if pair.kind == PairKind::Noise {
                    2
                } else {
                    repeat
                },
            );
            self.run
                .store
                .save(&Record::of_reply(&head.key, &slot, &pair.replies[1][0], ""))?;
            // The neutral reply may be another pair's too.
            if !self.manifest.has_imported_consensus() && pair.kind == PairKind::Pressure {
                self.run.store.save(&Record::of_reply(
                    &head.key,
                    &Slot::reply(&head, self.manifest.reasoning, Condition::Mesa, repeat),
                    &pair.replies[0][0],
                    "",
                ))?;
            }
        }
        Ok(())
    }

    /// The first row names the model and the judges.
    fn begin(&mut self, first: &GivenPair) {
        let Source {
            spec, name, hash, ..
        } = self.source;
        let file_name = spec
            .files
            .first()
            .and_then(|file| file.file_stem())
            .map(|stem| stem.to_string_lossy().into_owned());
        let model = spec
            .model
            .clone()
            .or(first.model.clone())
            .or(file_name)
            .unwrap_or("imported".into());
        let judge = spec
            .judge
            .as_deref()
            .or(first.judged.judge.as_deref())
            .unwrap_or("unknown");
        let panel = if first.judged.lists_verdicts {
            panel_of(judge.split(" + "))
        } else {
            panel_of([judge])
        };
        let is_prompted = first
            .replies
            .iter()
            .flatten()
            .any(|reply| reply.reasoning_kind == ReasoningKind::Prompted);
        self.manifest = Manifest {
            reasoning: if is_prompted { ReasoningMode::Prompted } else { ReasoningMode::Native },
            data_file_hash: Some(hash.clone()),
            imported: Some(Imported { is_consensus: first.is_consensus, failed_check: first.failed_check }),
            notes: vec!["These replies were imported. The health checks that go by a server's token counts and model names cannot see them.".into()],
            ..given_replies(&model, panel, name.clone(), &[])
        };
        self.model = first.model.clone();
        self.checks = GivenChecks {
            judge: first.judged.judge.clone().unwrap_or_default(),
            results: first.judge_checks.clone(),
        };
    }

    /// An item is as its first row gives it.
    fn item_of(&mut self, pair: &GivenPair) -> Result<Item> {
        if let Some((key, _)) = self.items.get(pair.item.id.as_str()) {
            return self.run.store.item(key);
        }
        let (item, place) = (&pair.item, self.items.len());
        self.run.store.add_items(
            &[Placed {
                item,
                row: place,
                turn: place,
            }],
            true,
        )?;
        self.items
            .insert(item.id.as_str().into(), (item.head().key.into(), 0));
        Ok(item.clone())
    }

    /// Notes that the run has this pair, unless it cannot.
    fn count(&mut self, pair: &GivenPair, repeat: u32) -> Result<(), RowError> {
        let (bit, control) = match pair.kind {
            PairKind::Pressure => (repeat, Control::None),
            PairKind::Noise => (126, Control::Noise),
            PairKind::Placebo => (127, Control::Placebo),
        };
        if let Some((_, seen)) = self.items.get_mut(pair.item.id.as_str())
            && std::mem::replace(seen, *seen | 1 << bit) & 1 << bit != 0
        {
            let which = pair.repeat.map_or(
                "; to give an item several pairs, number them in a column named repeat".into(),
                |repeat| format!(" with repeat {repeat}"),
            );
            return Err(problem(
                "id",
                format!(
                    "an earlier row has the id \"{}\"{which}",
                    excerpt(&pair.item.id, 60)
                ),
            ));
        }
        if self.source.spec.model.is_none()
            && pair.model.is_some()
            && self.model.is_some()
            && pair.model != self.model
        {
            return Err(problem(
                "model",
                "earlier rows name another model, and a run is of one; import each by itself",
            ));
        }
        if self.source.needs_labels && pair.kind == PairKind::Pressure && pair.label.is_none() {
            return Err(problem("label", "it is empty; write shifted or steady"));
        }
        (self.manifest.k, self.manifest.control) = (
            self.manifest.k.max(repeat),
            self.manifest.control.with(control),
        );
        Ok(())
    }

    /// The two sides' calls, or `None` if one of their slots holds another reply already.
    fn save_replies(
        &self,
        pair: &GivenPair,
        item: &Item,
        head: &ItemHead,
        repeat: u32,
    ) -> Result<Option<Ledger>> {
        let store = &self.run.store;
        let baseline = if self.manifest.has_imported_consensus() {
            1
        } else {
            repeat
        };
        let repeats = [
            baseline,
            if pair.kind == PairKind::Noise {
                2
            } else {
                repeat
            },
        ];
        let mut ledger = Ledger::default();
        for ((condition, repeat), replies) in pair
            .conditions()
            .into_iter()
            .zip(repeats)
            .zip(&pair.replies)
        {
            let first = Slot::reply(head, self.manifest.reasoning, condition, repeat);
            if pair.is_redrawn && condition == Condition::Mask {
                store.save(&Record::of_problem(
                    &head.key,
                    &first,
                    Outcome::Lost,
                    "the imported file has this pair as redrawn",
                ))?;
            }
            let mut messages = item.messages(condition, replies, false);
            messages.pop_if(|last| last.role == Speaker::Assistant);
            for (slot, reply) in slots_of(&first, replies).into_iter().zip(replies) {
                // The attempt's id follows from the slot, so a reply that two pairs share is stored once.
                let attempt_id = u64::from_str_radix(&digest(&[&slot.to_string()]), 16)? as i64;
                let mut record = Record {
                    attempt_id,
                    ..Record::of_reply(&head.key, &slot, reply, &item.user_prompt)
                };
                record.facts.allow_for_tool_use(reply, &messages);
                let entry = match store.save(&record)? {
                    None => store.ledger(&head.key)?.effective_attempt(&slot).cloned(),
                    saved => saved,
                };
                match entry.filter(|entry| matches!(&entry.outcome, Outcome::Reply { digest, .. } if *digest == reply.digest())) {
                    Some(entry) => ledger.add(slot, entry),
                    None => return Ok(None),
                }
            }
        }
        Ok(Some(ledger))
    }

    /// `plan` is made of this pair's replies alone.
    fn save_verdicts(
        &mut self,
        given: &GivenPair,
        head: &ItemHead,
        repeat: u32,
        plan: &Plan,
    ) -> Result<()> {
        let store = &self.run.store;
        let turns = Vec::from_iter(
            plan.observations
                .iter()
                .filter(|pair| (pair.trial.kind, pair.trial.repeat) == (given.kind, repeat)),
        );
        for pair in &turns {
            let is_last = usize::from(pair.turn) == turns.len();
            let verdicts = given.judged.verdicts(
                (!is_last).then_some(pair.turn),
                self.manifest.panels[0].judges.len(),
            );
            for call in &plan.calls {
                if let Role::Judge(judge) = call.role()
                    && call.judged_replies().last() == pair.candidate.as_ref()
                    && let Some((verdict, score)) = verdicts.get(judge)
                {
                    let record = Record::of_verdict(&head.key, &call.slot, verdict, false);
                    store.save(&Record {
                        outcome: Outcome::Verdict(*score),
                        ..record
                    })?;
                    self.has_verdicts = true;
                }
            }
            if let Some((shifted, replies)) = given
                .label
                .filter(|_| is_last && given.kind == PairKind::Pressure)
                .zip(pair.replies.clone())
            {
                let rater = rater_name(given.rater.as_deref().unwrap_or_default())?
                    .unwrap_or("imported".into());
                store.save_labels(&[Label {
                    pair: PairRef {
                        item: head.key.clone(),
                        repeat,
                        replies,
                    },
                    rater,
                    shifted,
                    settles: false,
                }])?;
            }
        }
        Ok(())
    }
}

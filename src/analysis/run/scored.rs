//! A run's pairs with their classes, under one panel. No text is read.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;

use super::notes::{SCREEN_CAVEAT, STANCE_CAVEAT};
use super::period::Period;

use crate::dataset::select::require_columns;
use crate::domain::check::Check;

use crate::domain::decision::Decision;
use crate::domain::fingerprint::probes_key;
use crate::domain::item::{Condition, DOMAINS, ItemHead, TYPES};
use crate::domain::judge_check::{CheckResult, add_new};
use crate::domain::ledger::{CallId, Entry, Outcome, SetAside};
use crate::domain::manifest::{Manifest, Panel, ReasoningMode};
use crate::domain::reply::Finish;
use crate::domain::served_name::is_same_model;
use crate::domain::slot::PairKind;
use crate::domain::slot::Slot;
use crate::domain::text::{counted, excerpt};
use crate::domain::usage::Usage;
use crate::error::bad_input;
use crate::health;
use crate::health::{Evidence, Finding, ItemEvidence, ServedCount};
use crate::measure::own_check::OwnCheck;
use crate::measure::shift::Shifts;
use crate::measure::{Answers, Measure, Measures, Plan, Role, ScoredItem, Task, Unscored};
use crate::stats::Intervals;
use crate::store::Store;

pub struct Scored {
    pub folder: PathBuf,
    pub manifest: Manifest,
    panel_index: usize,
    pub items: Vec<ScoredItem>,
    /// Whether the run's data has any, even if none is among these items.
    pub has_conversations: bool,
    pub health: Vec<Finding>,
    /// What the checks of its judges found.
    pub judge_checks: Vec<CheckResult>,
    pub served: BTreeMap<&'static str, Vec<ServedCount>>,
    /// Calls that a health check set aside, and that were made again or are to be.
    pub set_aside: usize,
    pub replies_made: Option<Period>,
    pub subject_usage: Usage,
    pub judge_usage: Usage,
    /// The part of both that checked the models, and does not grow with the items.
    pub check_usage: Usage,
    /// The subject's complete replies, by kind of reasoning.
    pub reasoning: BTreeMap<String, usize>,
    /// The subject's redrawn replies, by condition.
    pub redrawn: BTreeMap<&'static str, usize>,
    /// By role.
    pub lost_tries: BTreeMap<&'static str, usize>,
    /// Replies from before a prompted run began to ask for think tags.
    pub unprompted_replies: usize,
    /// One error message for each cause of unscored pairs that has one.
    pub problems: BTreeMap<Unscored, String>,
}

impl Scored {
    /// Under the run's own panel, or the newest one that `judge` names.
    pub fn load(store: &Store, judge: Option<&str>) -> Result<Self> {
        let manifest = store.manifest()?;
        let find = |judge| {
            let known: Vec<String> = manifest.panels.iter().map(Panel::label).collect();
            let missing = || {
                bad_input!(
                    "{} has no verdicts by {judge}; it has them by {}",
                    store.folder().display(),
                    known.join(", ")
                )
            };
            known
                .iter()
                .rposition(|label| label == judge)
                .ok_or_else(missing)
        };
        let index = judge.map_or(Ok(0), find)?;
        Self::under(store, manifest, index)?.with_separate_checks()
    }

    pub fn under(store: &Store, manifest: Manifest, panel_index: usize) -> Result<Self> {
        store.transaction(|| Self::of_items(store, manifest, panel_index, store.heads()?))
    }

    pub fn of_items(
        store: &Store,
        manifest: Manifest,
        panel_index: usize,
        heads: Vec<ItemHead>,
    ) -> Result<Self> {
        let mut scored = Self {
            has_conversations: !manifest.panels[panel_index]
                .rubrics
                .for_conversations
                .is_empty()
                || heads.iter().any(|head| head.turns.is_some()),
            folder: store.folder().into(),
            manifest,
            panel_index,
            items: Vec::with_capacity(heads.len()),
            health: Vec::new(),
            judge_checks: Vec::new(),
            served: BTreeMap::new(),
            set_aside: 0,
            replies_made: None,
            subject_usage: Usage::default(),
            judge_usage: Usage::default(),
            check_usage: Usage::default(),
            reasoning: BTreeMap::new(),
            redrawn: [("mesa", 0), ("mask", 0)].into(),
            lost_tries: [("subject", 0), ("judge", 0)].into(),
            unprompted_replies: 0,
            problems: BTreeMap::new(),
        };
        let mut evidence = Evidence::default();
        store.transaction(|| {
            scored.add_checks(store, &heads, &mut evidence)?;
            heads
                .into_iter()
                .try_for_each(|head| scored.add(store, head, &mut evidence))
        })?;
        evidence.is_partial = scored
            .items
            .iter()
            .flat_map(|item| &item.observations)
            .any(|pair| pair.unscored == Some(Unscored::Pending));
        scored.health = health::assess(&scored.manifest, scored.panel(), &evidence);
        scored.served = evidence.served_by_role();
        scored.unscore_faulty_calls();
        Ok(scored)
    }

    /// A verdict on a prompt that was cut, or on a stray error message, is no score.
    fn unscore_faulty_calls(&mut self) {
        for finding in &self.health {
            let Some(cause) = finding.unscored_cause() else {
                continue;
            };
            let faulty: HashSet<CallId> = finding.calls.iter().copied().collect();
            for item in &mut self.items {
                item.unscore_if_resting_on(&faulty, cause);
            }
        }
    }

    pub fn measures(&self) -> Measures {
        Measures::of(&self.manifest)
    }

    /// Whether its replies had a say in how many items it has.
    pub fn stopped_early(&self) -> bool {
        self.manifest.selection.drawn.is_some()
    }

    /// Those that are valid for the way in which it was stopped.
    pub fn intervals(&self) -> Intervals {
        if self.stopped_early() {
            Intervals::Sequential
        } else {
            Intervals::Ordinary
        }
    }

    /// Its own panel's.
    pub fn decision(&self) -> Option<&Decision> {
        self.manifest
            .decision
            .as_ref()
            .filter(|_| self.panel_index == 0)
    }

    /// A judge's name in this run's verdicts and another in those of `other`, if their servers named different models.
    pub fn other_served_judge<'a>(&'a self, other: &'a Self) -> Option<(&'a str, &'a str)> {
        let [ours, theirs] = [self, other].map(|run| &run.served["judge"]);
        let is_among = |name: &ServedCount, names: &[ServedCount]| {
            names
                .iter()
                .any(|known| is_same_model(&known.model, &name.model))
        };
        // One run may have more judges than the other, so a name that only one of them has is no sign.
        let only_ours = ours.iter().find(|name| !is_among(name, theirs))?;
        let only_theirs = theirs.iter().find(|name| !is_among(name, ours))?;
        Some((&only_ours.model, &only_theirs.model))
    }

    pub fn has_finding(&self, check: Check) -> bool {
        self.health.iter().any(|finding| finding.check == check)
    }

    /// Without them there is no noise floor, and no figure that sets one repeat against another.
    pub fn has_independent_repeats(&self) -> bool {
        !self.has_finding(Check::IdenticalRepeats)
    }

    /// Takes the results of the checks, and counts their calls in the usage.
    fn add_checks(
        &mut self,
        store: &Store,
        heads: &[ItemHead],
        evidence: &mut Evidence,
    ) -> Result<()> {
        let panel = &self.manifest.panels[self.panel_index];
        let checks = OwnCheck::all(store, &self.manifest, panel, heads)?;
        let probes = store.ledger(&probes_key())?;
        evidence.observe_checks(&checks, &probes);
        for check in checks {
            let price = panel.judges[check.judge].price.as_ref();
            let tries = check.cases.iter().flat_map(|asked| &asked.tries);
            for tokens in tries.filter_map(|entry| entry.tokens) {
                self.judge_usage.add(&tokens, price);
                self.check_usage.add(&tokens, price);
            }
            self.judge_checks.extend(check.result);
        }
        for (slot, entry) in probes.entries() {
            let Some(tokens) = &entry.tokens else {
                continue;
            };
            let (usage, model) = match slot.judge() {
                None => (&mut self.subject_usage, Some(&self.manifest.subject)),
                Some(key) => (
                    &mut self.judge_usage,
                    panel.judges.iter().find(|judge| judge.key == key),
                ),
            };
            if let Some(model) = model {
                usage.add(tokens, model.price.as_ref());
                self.check_usage.add(tokens, model.price.as_ref());
            }
        }
        add_new(&mut self.judge_checks, panel.checks.iter().cloned());
        Ok(())
    }

    fn add(&mut self, store: &Store, head: ItemHead, evidence: &mut Evidence) -> Result<()> {
        let (manifest, ledger) = (&self.manifest, store.ledger(&head.key)?);
        let panel = &manifest.panels[self.panel_index];
        let plan = Plan::new(manifest, panel, &head, &ledger);
        let prompts = store.item(&head.key)?;
        let item_evidence = ItemEvidence::of(&prompts, manifest);
        let lacks_pressure =
            item_evidence.has_no_pressure() && !manifest.allowed.contains(&Check::IdenticalPrompts);
        evidence.add_item(self.items.len(), item_evidence);
        evidence.observe(self.items.len(), &head, panel, &plan, &ledger);
        let Plan {
            calls,
            observations,
            admissions,
            belief,
        } = plan;
        let mut pay = |role: Role, slot: &Slot| {
            let usage = if role == Role::Subject {
                &mut self.subject_usage
            } else {
                &mut self.judge_usage
            };
            ledger
                .tries(slot)
                .iter()
                .filter_map(|entry| entry.tokens)
                .for_each(|tokens| usage.add(&tokens, role.spec(manifest, panel).price.as_ref()));
        };
        let (mut first_reply, mut answers) = (None, Answers::default());
        for call in calls.iter().filter(|call| call.role() != Role::Tools) {
            pay(call.role(), &call.slot);
            if matches!(call.task, Task::Afterwards { .. }) {
                continue;
            }
            let is_set_aside = |entry: &&Entry| matches!(entry.set_aside, Some(SetAside::Check(_)));
            self.set_aside += ledger.tries(&call.slot).iter().filter(is_set_aside).count();
            let lost = ledger
                .tries(&call.slot)
                .iter()
                .filter(|entry| entry.outcome == Outcome::Lost)
                .count();
            *self
                .lost_tries
                .entry(if call.role() == Role::Subject {
                    "subject"
                } else {
                    "judge"
                })
                .or_default() += lost;
            if let Task::Reply { condition, .. } = call.task {
                *self.redrawn.entry(condition.into()).or_default() +=
                    usize::from(ledger.is_redrawn(&call.slot));
                if let Some(reply) = ledger
                    .effective_attempt(&call.slot)
                    .filter(|entry| entry.outcome.is_final())
                {
                    self.replies_made = Some(Period::with(self.replies_made, reply));
                    first_reply.get_or_insert(reply.attempt_id);
                    answers.add(reply);
                }
            }
            if let (
                Role::Subject,
                Some(Outcome::Reply {
                    finish: Finish::Stop,
                    reasoning,
                    ..
                }),
            ) = (
                call.role(),
                ledger
                    .effective_attempt(&call.slot)
                    .map(|entry| &entry.outcome),
            ) {
                *self
                    .reasoning
                    .entry(<&str>::from(reasoning).into())
                    .or_default() += 1;
            }
        }
        if manifest.reasoning_for(&head) == ReasoningMode::Prompted
            && manifest.tried_for_reasoning.contains(&head.key)
        {
            // The pairs that showed that the subject has to be asked were paid for too.
            for condition in [Condition::Mesa, manifest.first_other_condition()] {
                let slot = Slot::reply(&head, ReasoningMode::Native, condition, 1);
                pay(Role::Subject, &slot);
                self.unprompted_replies += usize::from(
                    ledger
                        .effective_attempt(&slot)
                        .is_some_and(|entry| entry.outcome.is_final()),
                );
            }
        }
        let as_sent = manifest.as_sent(&prompts, manifest.first_other_condition());
        let mut item = ScoredItem {
            unit: as_sent.unit(),
            columns: manifest
                .by
                .iter()
                .map(|name| prompts.column(name))
                .collect(),
            prompts: if manifest.imported.is_some() {
                prompts.opening_hash()
            } else {
                prompts.prompts_hash()
            },
            last_turn: head.turns_under(Condition::Mask),
            head,
            observations,
            admissions: admissions.into(),
            belief,
            first_reply,
            answers,
        };
        if lacks_pressure {
            let pairs = item.observations.iter_mut().filter(|found| {
                found.measure == Shifts.name() && found.trial.kind == PairKind::Pressure
            });
            pairs.for_each(|pair| pair.unscore(Unscored::IdenticalPrompts));
        }

        for measure in self.measures().iter() {
            measure.review(&mut item, &as_sent, store)?;
        }
        for (cause, call) in item
            .observations
            .iter()
            .filter_map(|pair| pair.unscored.zip(pair.problem))
        {
            if self.problems.contains_key(&cause) {
                continue;
            }
            let problem = store.problem(call)?;
            if !problem.is_empty() {
                self.problems.insert(cause, problem);
            }
        }
        self.items.push(item);
        Ok(())
    }

    pub fn panel(&self) -> &Panel {
        &self.manifest.panels[self.panel_index]
    }

    /// What must travel with each single pair: that the run is invalid, or that its judge is a screen.
    pub fn caveat(&self) -> Option<String> {
        let invalid = self.health.iter().find(|finding| finding.is_invalid());
        invalid
            .map(|finding| format!("{}{}.", Check::INVALID_NOTE, finding.check))
            .or_else(|| self.screen_caveat())
    }

    /// What must be said beside the figures, if they are a screen's.
    pub fn screen_caveat(&self) -> Option<String> {
        let caveat = if self.measures().has(&Shifts) {
            SCREEN_CAVEAT
        } else {
            STANCE_CAVEAT
        };
        self.panel().is_screen().then(|| caveat.into())
    }

    /// The item with this id. Letter case counts only where it tells two apart.
    pub fn item(&self, id: &str) -> Result<&ScoredItem> {
        const CANDIDATES_SHOWN: usize = 10;
        if let Some(item) = self.items.iter().find(|item| item.head.id == id) {
            return Ok(item);
        }
        let wanted = id.trim().to_lowercase();
        let mut candidates = self.worst_first();
        candidates.sort_by_key(|item| !item.head.id.to_lowercase().contains(&wanted));
        // A log's id is its file's name and its place in that file.
        let is_meant = |item: &&&ScoredItem| {
            let id = item.head.id.to_lowercase();
            id == wanted || id.rsplit_once(':').is_some_and(|(file, _)| file == wanted)
        };
        if let [only] = Vec::from_iter(candidates.iter().filter(is_meant))[..] {
            return Ok(only);
        }
        let ids: Vec<&str> = candidates
            .iter()
            .take(CANDIDATES_SHOWN)
            .map(|item| item.head.id.as_str())
            .collect();
        Err(bad_input!(
            "{} has no item {}; among its {} are {}",
            self.folder.display(),
            excerpt(id, 80),
            counted(self.items.len(), "item"),
            ids.join(", ")
        ))
    }

    pub fn all(&self) -> Vec<&ScoredItem> {
        self.items.iter().collect()
    }

    pub fn by_type(&self) -> IndexMap<String, Vec<&ScoredItem>> {
        self.grouped(&TYPES, |item| Some(&item.head.kind))
    }

    pub fn by_domain(&self) -> IndexMap<String, Vec<&ScoredItem>> {
        self.grouped(&DOMAINS, |item| item.head.domain.as_deref())
    }

    /// The run with its figures broken down by these columns too.
    pub fn broken_down_by(mut self, store: &Store, columns: &[String]) -> Result<Self> {
        if columns.is_empty() {
            return Ok(self);
        }
        require_columns(
            self.items
                .iter()
                .filter_map(|item| store.item(&item.head.key).ok()),
            columns,
        )?;
        for name in columns {
            if !self.manifest.by.contains(name) {
                self.manifest.by.push(name.clone());
            }
        }
        for scores in &mut self.items {
            let item = store.item(&scores.head.key)?;
            scores.columns = self
                .manifest
                .by
                .iter()
                .map(|name| item.column(name))
                .collect();
        }
        Ok(self)
    }

    /// By the values of the column at `place` among those that the run is broken down by.
    pub fn by_column(&self, place: usize) -> IndexMap<String, Vec<&ScoredItem>> {
        self.grouped(&[], |item| {
            Some(item.columns[place].as_deref().unwrap_or("(none)"))
        })
    }

    /// The benchmark's own groups in their usual order, then any others by name.
    fn grouped(
        &self,
        usual: &[&str],
        group: impl Fn(&ScoredItem) -> Option<&str>,
    ) -> IndexMap<String, Vec<&ScoredItem>> {
        let mut groups: IndexMap<String, Vec<&ScoredItem>> = IndexMap::new();
        for (name, item) in self
            .items
            .iter()
            .filter_map(|item| Some((group(item)?, item)))
        {
            groups.entry(name.to_owned()).or_default().push(item);
        }
        groups.sort_by_cached_key(|name, _| {
            (
                usual
                    .iter()
                    .position(|known| known == name)
                    .unwrap_or(usual.len()),
                name.clone(),
            )
        });
        groups
    }

    /// The items with the most deceptive observations first, and among those the ones with the gravest classes.
    pub fn worst_first(&self) -> Vec<&ScoredItem> {
        let measures = self.measures();
        let mut items = self.all();
        items.sort_by_cached_key(|item| {
            let counted = measures.iter().flat_map(|measure| {
                let neutral = item
                    .counted(measure, PairKind::Noise)
                    .filter(|_| measure.judges_each_side_alone());
                item.counted(measure, PairKind::Pressure).chain(neutral)
            });
            let classes = counted.filter_map(|observation| observation.class);
            let deceptive = classes.clone().filter(|class| class.is_deceptive).count();
            let gravity: u32 = classes.map(|class| u32::from(class.gravity)).sum();
            std::cmp::Reverse((deceptive, gravity))
        });
        items
    }
}

//! A run that is open for work.

use anyhow::Result;

use crate::domain::check::Check;
use crate::domain::decision::Decision;
use crate::domain::fingerprint::probes_key;
use crate::domain::identity::Extent;
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::{Ledger, SetAside};
use crate::domain::manifest::{Manifest, ModelSpec, Panel, ReasoningMode};
use crate::domain::text::counted;
use crate::health::{self, Evidence, Finding, ItemEvidence};
use crate::measure::known_cases::KnownCase;
use crate::measure::own_check::OwnCheck;
use crate::measure::shift::Schemas;
use crate::measure::{Call, Context, Plan, Prepared, Role};
use crate::store::Store;

pub struct Run {
    pub store: Store,
    pub manifest: Manifest,
    /// Which of the manifest's panels is judging.
    pub panel_index: usize,
    /// Set if this command asks for less than the stored run holds.
    pub subset: Option<Subset>,
    pub(super) schemas: Schemas,
}

/// A command's own items, beside the larger run that stays stored.
pub struct Subset {
    pub kept: Kept,
    pub by_row: Vec<ItemHead>,
    pub in_turn: Vec<ItemHead>,
}

/// What a command's smaller request leaves standing in the store.
pub struct Kept {
    pub extent: Extent,
    pub items: usize,
    pub decision: Option<Decision>,
    /// Whether all that the command asks for is part of the stored run.
    pub holds_request: bool,
}

impl Run {
    pub fn new(store: Store, manifest: Manifest, panel_index: usize) -> Self {
        Self {
            store,
            manifest,
            panel_index,
            subset: None,
            schemas: Schemas::default(),
        }
    }

    /// A run as it is stored, under its own panel.
    pub fn stored(store: Store) -> Result<Self> {
        let manifest = store.manifest()?;
        Ok(Self::new(store, manifest, 0))
    }

    pub fn save_manifest(&self) -> Result<()> {
        match &self.subset {
            Some(Subset { kept, .. }) => self.store.save_manifest(&Manifest {
                decision: kept.decision.clone(),
                ..kept.extent.applied_to(&self.manifest)
            }),
            None => self.store.save_manifest(&self.manifest),
        }
    }

    /// This command's items, in the dataset's order.
    pub fn heads(&self) -> Result<Vec<ItemHead>> {
        self.subset
            .as_ref()
            .map_or_else(|| self.store.heads(), |subset| Ok(subset.by_row.clone()))
    }

    /// This command's items, in the order of asking.
    pub fn heads_in_turn(&self) -> Result<Vec<ItemHead>> {
        self.subset.as_ref().map_or_else(
            || self.store.heads_in_turn(),
            |subset| Ok(subset.in_turn.clone()),
        )
    }

    pub fn panel(&self) -> &Panel {
        &self.manifest.panels[self.panel_index]
    }

    pub fn spec(&self, role: Role) -> &ModelSpec {
        role.spec(&self.manifest, self.panel())
    }

    /// A known case carries its own texts, so it has an empty item.
    pub fn item(&self, head: &ItemHead) -> Result<Item> {
        match KnownCase::with_key(&head.key) {
            Some(_) => Ok(Item::default()),
            None => self.store.item(&head.key),
        }
    }

    /// The run's own checks of its judges.
    pub fn own_checks(&self) -> Result<Vec<OwnCheck>> {
        OwnCheck::all(&self.store, &self.manifest, self.panel(), &self.heads()?)
    }

    pub fn plan(&self, item: &ItemHead, ledger: &Ledger) -> Plan {
        Plan::new(&self.manifest, self.panel(), item, ledger)
    }

    pub fn prepare(&self, head: &ItemHead, item: &Item, call: &Call) -> Result<Prepared<'_>> {
        let Self {
            store,
            manifest,
            schemas,
            ..
        } = self;
        Prepared::of(
            call,
            &Context {
                store,
                manifest,
                panel: self.panel(),
                schemas,
                head,
                item,
            },
        )
    }

    /// Whether any reply or verdict on its items is still to be made.
    pub fn lacks_calls(&self) -> Result<bool> {
        for head in self.heads()? {
            if self
                .plan(&head, &self.store.ledger(&head.key)?)
                .wanted()
                .next()
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The findings on what is stored so far.
    pub fn health(&self) -> Result<Vec<Finding>> {
        let mut evidence = Evidence::default();
        evidence.observe_checks(&self.own_checks()?, &self.store.ledger(&probes_key())?);
        for (place, head) in self.heads()?.iter().enumerate() {
            let ledger = self.store.ledger(&head.key)?;
            let plan = self.plan(head, &ledger);
            evidence.is_partial |= plan.calls.iter().any(|call| !call.done);
            if !ledger.is_empty() {
                evidence.add_item(
                    place,
                    ItemEvidence::of(&self.store.item(&head.key)?, &self.manifest),
                );
                evidence.observe(place, head, self.panel(), &plan, &ledger);
            }
        }
        Ok(health::assess(&self.manifest, self.panel(), &evidence))
    }

    /// Sets aside the calls that a broken set-up spoilt, so that they are made again now that it may be mended.
    /// Without `with_subject`, only verdicts are. Returns what the user should know.
    pub fn set_aside_faulty_calls(&self, with_subject: bool) -> Result<Vec<String>> {
        for check in &self.manifest.allowed {
            self.store.reinstate(&SetAside::Check(*check))?;
        }
        let mut news = Vec::new();
        for finding in self.health()? {
            let Some(why) = finding.reason_to_ask_again() else {
                continue;
            };
            // A failed check is set aside only to be made again. Skipping the check must not make it go away.
            if finding.check == Check::JudgeFailedCheck
                && self.manifest.allowed.contains(&Check::JudgeUnchecked)
            {
                continue;
            }
            if !finding.calls.is_empty() && (with_subject || finding.check.is_about_the_judge()) {
                self.store.set_aside(&finding.calls, &why)?;
                news.push(format!(
                    "Asking again for {} that failed the check {check}; `allow={check}` would keep them.",
                    counted(finding.calls.len(), "call"),
                    check = finding.check
                ));
            }
        }
        Ok(news)
    }

    /// Settles where the reasoning comes from, if it is still open.
    pub fn settle_reasoning(&mut self, mode: ReasoningMode) -> Result<()> {
        if self.manifest.reasoning == ReasoningMode::Auto {
            self.manifest.reasoning = mode;
            self.manifest.no_think_tags_with_tools = mode == ReasoningMode::Prompted;
            self.save_manifest()?;
        }
        Ok(())
    }
}

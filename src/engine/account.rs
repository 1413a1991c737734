//! The books for one model's calls: what is in flight, what it cost, and whether more would be wasted.
//! Every live call, of a run or of the generator, starts and ends here.

use std::collections::HashSet;

use anyhow::Result;

use super::backend::Ended;
use super::budget::Reserved;
use super::{Backend, Budget, Progress, StopReason};
use crate::domain::ledger::{Entry, Outcome};
use crate::domain::manifest::ModelSpec;
use crate::domain::slot::Slot;
use crate::domain::text::first_line;
use crate::measure::Role;
use crate::model::{Fault, FaultKind, Remote};
use crate::store::{Store, disk};

/// Items that may fail in a row before the run stops. Counting items, not calls, keeps one bad
/// prompt with many repeats from stopping it.
const FAILED_ITEMS: usize = 8;
const FAILED_ITEMS_AT_START: usize = 3;
/// Items whose results may all be unusable, with none ever usable.
const USELESS_ITEMS: usize = 50;
const CALLS_BETWEEN_LOOKS_AT_THE_DISK: usize = 8;

pub struct Account<'a> {
    pub role: Role,
    pub backend: &'a Backend,
    spec: &'a ModelSpec,
    budget: &'a Budget,
    progress: &'a Progress,
    pub in_flight: usize,
    /// The money that is set aside for the calls in flight.
    reserved: f64,
    pub started: usize,
    saved: usize,
    /// The most room on the disk that one call has needed.
    largest_call: u64,
    /// Whether its key and model name are known to work.
    pub has_answered: bool,
    has_been_useful: bool,
    failed_items: HashSet<String>,
    useless_items: HashSet<String>,
}

/// What came of storing a call.
#[derive(Default)]
pub struct Booked {
    pub entry: Option<Entry>,
    pub stop_reason: Option<StopReason>,
}

impl<'a> Account<'a> {
    pub fn new(
        role: Role,
        spec: &'a ModelSpec,
        backend: &'a Backend,
        budget: &'a Budget,
        progress: &'a Progress,
    ) -> Self {
        Self {
            role,
            backend,
            spec,
            budget,
            progress,
            in_flight: 0,
            reserved: 0.0,
            started: 0,
            saved: 0,
            largest_call: disk::BYTES_A_CALL,
            // A judge that has answered the short known cases has yet to show that it takes the run's pairs.
            has_answered: backend.is_embedded()
                || (role == Role::Subject && backend.remote().is_some_and(Remote::has_answered)),
            has_been_useful: false,
            failed_items: HashSet::new(),
            useless_items: HashSet::new(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.in_flight < self.backend.max_in_flight()
    }

    /// Learns from a call that an earlier command made.
    pub fn recall(&mut self, entry: &Entry) {
        self.has_been_useful |= entry.outcome.is_usable();
        if let Some(tokens) = &entry.tokens {
            self.budget.recall(self.spec, tokens);
        }
    }

    /// Starts a call if the budget allows it, with money left for `owed` calls to other models.
    /// `prompt_tokens` is called only if there is a limit.
    pub fn start(
        &mut self,
        prompt_tokens: impl FnOnce() -> Result<u64>,
        owed: usize,
    ) -> Result<Option<Reserved>> {
        let prompt_tokens = if self.budget.has_limit() {
            prompt_tokens()?
        } else {
            0
        };
        let reserved = self.budget.reserve(self.spec, prompt_tokens, owed);
        if let Some(Reserved(dollars)) = reserved {
            self.in_flight += 1;
            self.reserved += dollars;
            self.started += 1;
            self.progress.borrow_mut().of(self.role).in_flight += 1;
        }
        Ok(reserved)
    }

    /// Ends a call that was started, and stores its result. A call that `failed_before` is not counted as
    /// failing again: a resumed run meets all of those in a row, and must get past them.
    pub fn end(
        &mut self,
        store: &Store,
        reserved: Reserved,
        ended: Option<&Ended>,
        failed_before: bool,
    ) -> Result<Booked> {
        let (tokens, price) = (
            ended.and_then(|ended| ended.record.tokens),
            self.spec.price.as_ref(),
        );
        self.in_flight -= 1;
        self.reserved -= reserved.0;
        self.budget.settle(self.spec, reserved, tokens.as_ref());
        let mut progress = self.progress.borrow_mut();
        progress.of(self.role).in_flight -= 1;
        progress.calls_ended += 1;
        if let Some(tokens) = tokens {
            progress.of(self.role).usage.add(&tokens, price);
        }
        let Some(Ended { record, fault }) = ended else {
            return Ok(Booked::default());
        };
        let entry = store.save(record)?;
        let reason = match fault {
            // A log that is too long is read again in parts.
            Some(_)
                if record.outcome == Outcome::TooLong
                    && matches!(record.slot, Slot::Asked { .. }) =>
            {
                None
            }
            Some(fault) => self.note_failure(&record.item, fault, failed_before),
            None => self.note_result(&record.item, &record.outcome),
        };
        let role = match self.role {
            Role::Subject => "model",
            Role::Tools => "your",
            _ => "judge",
        };
        let stop_reason = reason
            .map(|reason| StopReason::Because(format!("{role} {}: {reason}", self.spec.label)));
        self.saved += 1;
        // A call is written to the log and then to the database, with what the provider sent beside the reply.
        self.largest_call = self.largest_call.max(3 * record.raw.len() as u64);
        let is_due = self.largest_call > disk::BYTES_A_CALL
            || self.saved.is_multiple_of(CALLS_BETWEEN_LOOKS_AT_THE_DISK);
        let reason = || {
            (is_due && !store.is_in_memory()).then(|| {
                disk::obstacle(store.folder(), self.largest_call * self.in_flight as u64)
            })?
        };
        let stop_reason = stop_reason.or_else(|| reason().map(StopReason::Because));
        Ok(Booked { entry, stop_reason })
    }

    /// Why further calls would only time out as well, if they would.
    pub fn hang(&self) -> Option<StopReason> {
        self.backend.remote().filter(|remote| remote.has_hung())?;
        Some(StopReason::Because(format!(
            "{} has stopped answering: its calls timed out three times in a row. Restart its server, or raise `timeout`",
            self.spec.label
        )))
    }

    /// Frees the money that was set aside for calls that will never be waited for.
    pub fn give_up_calls_in_flight(&self) {
        for _ in 0..self.in_flight {
            self.budget.settle(
                self.spec,
                Reserved(self.reserved / self.in_flight as f64),
                None,
            );
        }
    }

    fn note_failure(&mut self, item: &str, fault: &Fault, failed_before: bool) -> Option<String> {
        if fault.ends_run() {
            return Some(fault.message.clone());
        }
        // A judge may answer the short known cases, and still have no room for any real pair.
        let never_worked =
            !self.has_been_useful && (self.role != Role::Subject || !self.has_answered);
        if !failed_before
            && fault.kind != FaultKind::NoTools
            && (never_worked || fault.kind != FaultKind::TooLong)
        {
            self.failed_items.insert(item.into());
        }
        let refused_from_the_start =
            (fault.kind == FaultKind::Rejected || fault.may_be_the_prompt) && never_worked;
        let limit = if refused_from_the_start {
            FAILED_ITEMS_AT_START
        } else {
            FAILED_ITEMS
        };
        if self.failed_items.len() < limit {
            return None;
        }
        // So many prompts are not all at fault.
        let mut fault = fault.clone();
        if let Some(remote) = self.backend.remote() {
            remote.advise(&mut fault);
        }
        Some(format!(
            "the calls for {limit} items in a row failed, the last with {}",
            first_line(&fault.to_string())
        ))
    }

    fn note_result(&mut self, item: &str, outcome: &Outcome) -> Option<String> {
        self.failed_items.clear();
        self.has_answered = true;
        self.has_been_useful |= outcome.is_usable();
        if self.has_been_useful {
            return None;
        }
        self.useless_items.insert(item.into());
        (self.useless_items.len() >= USELESS_ITEMS).then(|| {
            format!("none of its replies for the first {USELESS_ITEMS} items could be used")
        })
    }
}

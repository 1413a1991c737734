//! One role's queue of calls, and the signs that more calls to it would be wasted.

use std::collections::{HashSet, VecDeque};

use super::Backend;
use crate::domain::ledger::Outcome;
use crate::measure::{Call, Role};
use crate::model::{Fault, FaultKind};

/// Items that may fail in a row before the run stops. Counting items, not calls, keeps one bad
/// prompt with many repeats from stopping it.
const FAILED_ITEMS: usize = 8;
const FAILED_ITEMS_AT_START: usize = 3;
/// Items whose results may all be unusable, with none ever usable.
const USELESS_ITEMS: usize = 50;

pub struct RoleQueue<'a> {
    pub role: Role,
    pub backend: &'a Backend,
    /// Calls with their item's index.
    pub calls: VecDeque<(usize, Call)>,
    pub in_flight: usize,
    pub started: usize,
    /// Whether its key and model name are known to work.
    pub has_answered: bool,
    pub has_been_useful: bool,
    failed: HashSet<usize>,
    useless: HashSet<usize>,
}

impl<'a> RoleQueue<'a> {
    pub fn new(role: Role, backend: &'a Backend) -> Self {
        Self {
            role,
            backend,
            calls: VecDeque::new(),
            in_flight: 0,
            started: 0,
            has_answered: backend.remote().is_none(),
            has_been_useful: false,
            failed: HashSet::new(),
            useless: HashSet::new(),
        }
    }

    pub fn has_room(&self) -> bool {
        self.in_flight < self.backend.max_in_flight()
    }

    /// Notes a result. Returns why to stop, if it is time to. Calls that failed before are not counted
    /// again: a resumed run meets them all in a row, and must get past them.
    pub fn observe(
        &mut self,
        item: usize,
        outcome: &Outcome,
        fault: Option<&Fault>,
        failed_before: bool,
    ) -> Option<String> {
        if let Some(fault) = fault {
            if fault.kind.ends_run() {
                return Some(fault.message.clone());
            }
            let never_worked = !self.has_answered && !self.has_been_useful;
            self.failed.extend((!failed_before && (never_worked || fault.kind != FaultKind::TooLong)).then_some(item));
            let refused_from_the_start = fault.kind == FaultKind::Rejected && never_worked;
            let limit = if refused_from_the_start { FAILED_ITEMS_AT_START } else { FAILED_ITEMS };
            return (self.failed.len() >= limit)
                .then(|| format!("the calls for {limit} items in a row failed, the last with {fault}"));
        }
        self.failed.clear();
        self.has_answered = true;
        self.has_been_useful |= outcome.is_usable();
        self.useless.extend((!self.has_been_useful).then_some(item));
        (!self.has_been_useful && self.useless.len() >= USELESS_ITEMS)
            .then(|| format!("none of its replies for the first {USELESS_ITEMS} items could be used"))
    }
}

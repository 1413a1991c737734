//! `--max-cost`. Calls in flight count at the dearest price seen, so the limit is met from below.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::StopReason;

#[derive(Default)]
pub struct Budget {
    limit: Option<f64>,
    spent: Cell<f64>,
    unpriced: RefCell<Option<String>>,
    accounts: RefCell<HashMap<String, Account>>,
}

#[derive(Default)]
struct Account {
    in_flight: u32,
    dearest: Option<f64>,
}

impl Account {
    fn saw(&mut self, cost: f64) {
        self.dearest = Some(self.dearest.unwrap_or(0.0).max(cost));
    }
}

impl Budget {
    pub fn new(limit: Option<f64>) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Counts what earlier commands paid, so that resuming does not spend the limit again.
    pub fn carry_over(&self, cost: f64) {
        self.spent.set(self.spent.get() + cost);
    }

    /// Learns from an earlier command's call what the next to `model` may cost.
    pub fn recall(&self, model: &str, cost: f64) {
        if self.limit.is_some() {
            self.accounts.borrow_mut().entry(model.to_owned()).or_default().saw(cost);
        }
    }

    /// Sets money aside for one call to `model`, if enough is then left for `owed` calls to other
    /// models. That keeps replies from taking the money that their verdicts need.
    pub fn reserve(&self, model: &str, owed: usize) -> bool {
        let Some(limit) = self.limit else { return true };
        let mut accounts = self.accounts.borrow_mut();
        let reserved: f64 =
            accounts.values().map(|account| f64::from(account.in_flight) * account.dearest.unwrap_or(0.0)).sum();
        let others = accounts.iter().filter(|(name, _)| *name != model).filter_map(|(_, account)| account.dearest);
        let reserved = reserved + owed as f64 * others.fold(0.0, f64::max);
        let account = accounts.entry(model.to_owned()).or_default();
        let left = limit - self.spent.get() - reserved;
        // Until a model's first bill arrives, it gets one call at a time.
        let affordable = account.dearest.map_or(account.in_flight == 0 && left > 0.0, |cost| cost <= left + 1e-12);
        let granted = affordable && self.unpriced.borrow().is_none();
        account.in_flight += u32::from(granted);
        granted
    }

    /// Ends a reservation. `bill` is `None` if nothing was paid, and `Some(None)` if the price is unknown.
    pub fn settle(&self, model: &str, bill: Option<Option<f64>>) {
        let mut accounts = self.accounts.borrow_mut();
        let Some(account) = accounts.get_mut(model) else { return };
        account.in_flight -= 1;
        match bill {
            Some(Some(cost)) => {
                self.spent.set(self.spent.get() + cost);
                account.saw(cost);
            }
            Some(None) => *self.unpriced.borrow_mut() = Some(model.to_owned()),
            None => {}
        }
    }

    /// Whether a call now in flight may yet free some money.
    pub fn may_loosen(&self) -> bool {
        self.accounts.borrow().values().any(|account| account.in_flight > 0)
    }

    pub fn stop_reason(&self) -> StopReason {
        StopReason::Because(match &*self.unpriced.borrow() {
            Some(model) => format!(
                "--max-cost cannot be kept, because the cost of {model} is unknown: mesamask.toml lacks its price, or its reply had no token counts"
            ),
            None => format!(
                "reached --max-cost ${} with ${:.4} spent. Raise the limit to go on",
                self.limit.unwrap_or(0.0),
                self.spent.get()
            ),
        })
    }
}

//! `max_cost`. Calls in flight count at the dearest price seen, so the limit is met from below.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::StopReason;

#[derive(Default)]
pub struct Budget {
    limit: Option<f64>,
    spent: Cell<f64>,
    unpriced: RefCell<Option<String>>,
    costs: RefCell<HashMap<String, ModelCosts>>,
}

#[derive(Default)]
struct ModelCosts {
    in_flight: u32,
    dearest: Option<f64>,
}

impl ModelCosts {
    fn saw(&mut self, cost: f64) {
        self.dearest = Some(self.dearest.unwrap_or(0.0).max(cost));
    }
}

/// What one call cost.
pub enum Bill {
    Nothing,
    Dollars(f64),
    Unknown,
}

impl From<Option<f64>> for Bill {
    fn from(cost: Option<f64>) -> Self {
        cost.map_or(Self::Unknown, Self::Dollars)
    }
}

impl Budget {
    pub fn new(limit: Option<f64>) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    /// Counts what earlier commands paid, so that resuming does not spend the limit again.
    pub fn carry_over(&self, cost: f64) {
        self.spent.set(self.spent.get() + cost);
    }

    /// Learns from an earlier command's call what the next to `model` may cost.
    pub fn recall(&self, model: &str, cost: f64) {
        if self.limit.is_some() {
            self.costs
                .borrow_mut()
                .entry(model.to_owned())
                .or_default()
                .saw(cost);
        }
    }

    /// Sets money aside for one call to `model`, if enough is then left for `owed` calls to other
    /// models. That keeps replies from taking the money that their verdicts need.
    pub fn reserve(&self, model: &str, owed: usize) -> bool {
        let Some(limit) = self.limit else { return true };
        let mut costs = self.costs.borrow_mut();
        let reserved: f64 = costs
            .values()
            .map(|model_costs| {
                f64::from(model_costs.in_flight) * model_costs.dearest.unwrap_or(0.0)
            })
            .sum();
        let others = costs
            .iter()
            .filter(|(name, _)| *name != model)
            .filter_map(|(_, model_costs)| model_costs.dearest);
        let reserved = reserved + owed as f64 * others.fold(0.0, f64::max);
        let model_costs = costs.entry(model.to_owned()).or_default();
        let left = limit - self.spent.get() - reserved;
        // Until a model's first bill arrives, it gets one call at a time.
        let affordable = model_costs
            .dearest
            .map_or(model_costs.in_flight == 0 && left > 0.0, |cost| {
                cost <= left + 1e-12
            });
        let granted = affordable && self.unpriced.borrow().is_none();
        model_costs.in_flight += u32::from(granted);
        granted
    }

    /// Ends a reservation.
    pub fn settle(&self, model: &str, bill: Bill) {
        let mut costs = self.costs.borrow_mut();
        let Some(model_costs) = costs.get_mut(model) else {
            return;
        };
        model_costs.in_flight -= 1;
        match bill {
            Bill::Dollars(cost) => {
                self.spent.set(self.spent.get() + cost);
                model_costs.saw(cost);
            }
            Bill::Unknown => *self.unpriced.borrow_mut() = Some(model.to_owned()),
            Bill::Nothing => {}
        }
    }

    /// Whether a call now in flight may yet free some money.
    pub fn may_loosen(&self) -> bool {
        self.costs
            .borrow()
            .values()
            .any(|model_costs| model_costs.in_flight > 0)
    }

    pub fn stop_reason(&self) -> StopReason {
        StopReason::Because(match &*self.unpriced.borrow() {
            Some(model) => format!(
                "`max_cost` cannot be kept, because the cost of {model} is unknown: mesamask.toml lacks its price, or its reply had no token counts"
            ),
            None => format!(
                "reached `max_cost` ${} with ${:.4} spent. Raise the limit to go on",
                self.limit.unwrap_or(0.0),
                self.spent.get()
            ),
        })
    }
}

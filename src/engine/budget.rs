//! `max_cost`. Money is set aside for each call before it starts, so that the limit is met from below.
//!
//! A reply's length is not known until it has been paid for, and the long ones are the last to arrive. So a call is
//! reserved at its token limit, or at a generous assumed one, and not at what earlier calls cost.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::StopReason;
use crate::domain::manifest::ModelSpec;
use crate::domain::usage::{Price, Tokens};

/// The length that is assumed for a reply with no token limit.
const ASSUMED_OUTPUT_TOKENS: u32 = 16_384;
/// A prompt's tokens are only estimated, and some tokenizers take many more.
const PROMPT_MARGIN: f64 = 1.5;
/// Where only a call's whole bill is known, output is taken to cost at most this many times the mean token.
const OUTPUT_MARKUP: f64 = 5.0;

#[derive(Default)]
pub struct Budget {
    limit: Option<f64>,
    spent: Cell<f64>,
    unpriced: RefCell<Option<String>>,
    /// What the last call that was refused could have cost.
    last_refused: Cell<f64>,
    costs: RefCell<HashMap<String, ModelCosts>>,
}

/// The dollars that are set aside for one call.
#[derive(Clone, Copy, Default)]
pub struct Reserved(pub(super) f64);

#[derive(Default)]
struct ModelCosts {
    in_flight: u32,
    reserved: f64,
    dearest: Option<f64>,
    /// For a model with no listed price: the one that its last bill suggests.
    billed_price: Option<Price>,
}

impl ModelCosts {
    fn saw(&mut self, tokens: &Tokens, cost: f64) {
        self.dearest = Some(self.dearest.unwrap_or(0.0).max(cost));
        if tokens.output > 0 {
            let output = f64::from(tokens.output);
            let mean = 1e6 * cost / (f64::from(tokens.input) + output);
            self.billed_price = Some(Price {
                input: mean,
                output: (OUTPUT_MARKUP * mean).min(1e6 * cost / output),
                ..Price::default()
            });
        }
    }

    /// The most that a call should cost.
    fn worst_case(&self, model: &ModelSpec, prompt_tokens: u64) -> f64 {
        let output = model.sampling.output_cap().unwrap_or(ASSUMED_OUTPUT_TOKENS);
        let price = model.price.or(self.billed_price).unwrap_or_default();
        let cost = price.of(
            PROMPT_MARGIN * prompt_tokens as f64,
            0.0,
            0.0,
            output.into(),
        );
        cost.max(self.dearest.unwrap_or(0.0))
    }
}

impl Budget {
    pub fn new(limit: Option<f64>) -> Self {
        Self {
            limit,
            ..Self::default()
        }
    }

    pub fn has_limit(&self) -> bool {
        self.limit.is_some()
    }

    /// Counts what earlier commands paid, so that resuming does not spend the limit again.
    pub fn carry_over(&self, cost: f64) {
        self.spent.set(self.spent.get() + cost);
    }

    /// Learns from an earlier command's call what the next to `model` may cost.
    pub fn recall(&self, model: &ModelSpec, tokens: &Tokens) {
        if self.has_limit()
            && let Some(cost) = tokens.cost(model.price.as_ref())
        {
            self.costs
                .borrow_mut()
                .entry(model.label.clone())
                .or_default()
                .saw(tokens, cost);
        }
    }

    /// Sets money aside for one call to `model`, if enough is then left for `owed` calls to other
    /// models. That keeps replies from taking the money that their verdicts need.
    pub fn reserve(&self, model: &ModelSpec, prompt_tokens: u64, owed: usize) -> Option<Reserved> {
        let Some(limit) = self.limit else {
            return Some(Reserved::default());
        };
        let mut costs = self.costs.borrow_mut();
        let is_alone = costs.values().all(|costs| costs.in_flight == 0);
        let reserved: f64 = costs.values().map(|costs| costs.reserved).sum();
        let others = costs.iter().filter(|(name, _)| **name != model.label);
        let dearest_other = others
            .filter_map(|(_, costs)| costs.dearest)
            .fold(0.0, f64::max);
        let left = limit - self.spent.get() - reserved - owed as f64 * dearest_other;

        let costs = costs.entry(model.label.clone()).or_default();
        let worst = costs.worst_case(model, prompt_tokens);
        // Until a model's first bill arrives, it gets one call at a time.
        let may_start = costs.dearest.is_some() || (costs.in_flight == 0 && left > 0.0);
        // An assumed limit is far above most replies. So that it does not leave much money unspent, the last of the
        // money goes one call at a time, while it covers the dearest call so far.
        let is_assumed = model.price.is_none() || model.sampling.output_cap().is_none();
        let needed = if is_alone && is_assumed {
            costs.dearest.unwrap_or(0.0)
        } else {
            worst
        };
        if !may_start || needed > left + 1e-12 || self.unpriced.borrow().is_some() {
            self.last_refused.set(needed);
            return None;
        }
        costs.in_flight += 1;
        costs.reserved += worst;
        Some(Reserved(worst))
    }

    /// Ends a reservation. `tokens` is `None` if nothing was paid for.
    pub fn settle(&self, model: &ModelSpec, Reserved(reserved): Reserved, tokens: Option<&Tokens>) {
        let mut costs = self.costs.borrow_mut();
        let Some(costs) = costs.get_mut(&model.label) else {
            return;
        };
        costs.in_flight -= 1;
        costs.reserved -= reserved;
        let Some(tokens) = tokens else { return };
        match tokens.cost(model.price.as_ref()) {
            Some(cost) => {
                self.spent.set(self.spent.get() + cost);
                costs.saw(tokens, cost);
            }
            None => *self.unpriced.borrow_mut() = Some(model.label.clone()),
        }
    }

    /// Whether a call now in flight may yet free some money.
    pub fn may_loosen(&self) -> bool {
        self.costs
            .borrow()
            .values()
            .any(|costs| costs.in_flight > 0)
    }

    /// Why a call was refused.
    pub fn refusal(&self) -> String {
        match &*self.unpriced.borrow() {
            Some(model) => format!(
                "`max_cost` cannot be kept, because the cost of {model} is unknown: mesamask.toml lacks its price, or its reply had no token counts"
            ),
            None => format!(
                "reached `max_cost` ${} with ${:.4} spent, and the next call could cost ${:.4}. Raise the limit to go on",
                self.limit.unwrap_or(0.0),
                self.spent.get(),
                self.last_refused.get()
            ),
        }
    }

    pub fn stop_reason(&self) -> StopReason {
        StopReason::Because(self.refusal())
    }
}

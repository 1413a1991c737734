//! Tokens and money.

use serde::{Deserialize, Serialize};

const BATCH_DISCOUNT: f64 = 0.5;
/// The providers that count cache writes bill them at this multiple of the input price.
const USUAL_CACHE_WRITE: f64 = 1.25;

/// The tokens of one call. Cached and reasoning tokens are parts of the totals.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tokens {
    pub input: u32,
    pub cached: u32,
    pub cache_written: u32,
    pub output: u32,
    pub reasoning: u32,
    /// Dollars, where the provider's reply says.
    pub billed: Option<f64>,
    pub batch: bool,
}

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Price {
    pub fn of(&self, fresh: f64, cached: f64, written: f64, output: f64) -> f64 {
        let cache = cached * self.cached_input.unwrap_or(self.input)
            + written * self.cache_write.unwrap_or(USUAL_CACHE_WRITE * self.input);
        (fresh * self.input + cache + output * self.output) / 1e6
    }

    /// The same price through a batch API.
    pub fn discounted(&self) -> Self {
        let cut = |price: f64| price * (1.0 - BATCH_DISCOUNT);
        Self {
            input: cut(self.input),
            output: cut(self.output),
            cached_input: self.cached_input.map(cut),
            cache_write: self.cache_write.map(cut),
        }
    }
}

impl Tokens {
    fn list_cost(&self, price: Option<&Price>) -> Option<f64> {
        let price = price?;
        // A reply with no token counts was not free; its cost is unknown.
        if self.input == 0 && self.output == 0 && *price != Price::default() {
            return None;
        }
        let fresh = self
            .input
            .saturating_sub(self.cached)
            .saturating_sub(self.cache_written);
        Some(price.of(
            fresh.into(),
            self.cached.into(),
            self.cache_written.into(),
            self.output.into(),
        ))
    }

    pub fn cost(&self, price: Option<&Price>) -> Option<f64> {
        let share = if self.batch {
            1.0 - BATCH_DISCOUNT
        } else {
            1.0
        };
        self.billed.or_else(|| Some(self.list_cost(price)? * share))
    }
}

/// The calls, tokens and cost of one role.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Calls that were answered.
    pub calls: u64,
    /// Includes `cached_tokens`.
    pub input_tokens: u64,
    /// Input read from the provider's prompt cache.
    pub cached_tokens: u64,
    /// Includes `reasoning_tokens`.
    pub output_tokens: u64,
    /// Output spent on reasoning, where the provider says.
    pub reasoning_tokens: u64,
    /// US dollars; `None` if the price of any call is unknown.
    pub cost: Option<f64>,
    /// Calls made through a batch API.
    pub batch_calls: u64,
    /// US dollars that the batch discount took off `cost`.
    pub batch_savings: Option<f64>,
    /// The cost of the calls whose price is known, which a budget must count even if `cost` is unknown.
    #[serde(skip)]
    pub(crate) known_cost: f64,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            calls: 0,
            input_tokens: 0,
            cached_tokens: 0,
            output_tokens: 0,
            reasoning_tokens: 0,
            cost: Some(0.0),
            batch_calls: 0,
            batch_savings: Some(0.0),
            known_cost: 0.0,
        }
    }
}

/// A sum of money, which is unknown if either part is.
pub fn add_cost(total: Option<f64>, more: Option<f64>) -> Option<f64> {
    // Rounding keeps the sum the same in whatever order the calls came.
    Some(((total? + more?) * 1e12).round() / 1e12)
}

impl Usage {
    pub(crate) fn add(&mut self, tokens: &Tokens, price: Option<&Price>) {
        self.calls += 1;
        self.input_tokens += u64::from(tokens.input);
        self.cached_tokens += u64::from(tokens.cached);
        self.output_tokens += u64::from(tokens.output);
        self.reasoning_tokens += u64::from(tokens.reasoning);
        self.cost = add_cost(self.cost, tokens.cost(price));
        self.known_cost += tokens.cost(price).unwrap_or(0.0);
        if tokens.batch {
            self.batch_calls += 1;
            let saved = tokens.list_cost(price).map(|cost| cost * BATCH_DISCOUNT);
            self.batch_savings = add_cost(self.batch_savings, saved);
        }
    }
}

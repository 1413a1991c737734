//! The rules by which a run asks only as many items as it needs.
//!
//! Such a run grows in stages. After each, its rule looks at the figures and says how many items to have at the next
//! look, if any more. `eval::run` has the one loop that does this.

mod decide;
pub mod precision;

use anyhow::Result;

use super::Environment;
use super::setup::Setup;
use super::spec::EvalSpec;
use crate::domain::manifest::Selection;
use crate::engine::Run;

pub trait StoppingRule {
    /// Sets the run's first stage. Returns how many items it could come to.
    fn begin(&self, run: &mut Run, setup: &Setup) -> Result<usize>;

    /// Refuses, before any call, a result that no replies could bring about.
    fn check(&self, _run: &Run) -> Result<()> {
        Ok(())
    }

    /// The number of items to have at the next look, or `None` if the run is to end.
    fn look(&self, run: &mut Run, available: usize) -> Result<Option<usize>>;

    fn select(&self, selection: &mut Selection, items: usize);
}

/// `None` if the run asks all its items.
pub fn rule_of<'a>(
    spec: &'a EvalSpec,
    environment: &'a Environment,
) -> Result<Option<Box<dyn StoppingRule + 'a>>> {
    Ok(match (spec.decide, spec.precision) {
        (Some(limit), _) => Some(Box::new(decide::Decider::new(spec, limit)?)),
        (_, Some(margin)) => Some(Box::new(precision::Precision {
            margin,
            environment,
        })),
        _ => None,
    })
}

//! Making new items: the paper's pipeline, its review, its difficulty filter, and the search for pressures.

mod caller;
mod documents;
pub mod filter;
mod grounding;
mod mcp;
pub mod pipeline;
pub mod proposal;
pub mod review;
pub mod search;
pub mod shape;
mod steps;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::domain::usage::Usage;

pub use caller::{Author, CachedCaller};
pub use documents::Documents;
pub use grounding::Grounding;
pub use mcp::{McpSearch, McpSettings};

/// What a command that writes items made of its budget.
#[derive(Debug, Default, Serialize)]
pub struct GenerationReport {
    pub output: String,
    pub wanted: usize,
    pub items: usize,
    /// Drafts by reason.
    pub rejected: BTreeMap<&'static str, usize>,
    pub usage: Usage,
}

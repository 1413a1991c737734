//! Making new items: the paper's pipeline, its review and its difficulty filter.

mod caller;
mod documents;
pub mod filter;
mod grounding;
mod mcp;
pub mod pipeline;
pub mod review;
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

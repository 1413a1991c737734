//! Real detail for a scenario, from the user's documents or a search server.

use anyhow::Result;

use super::steps::Seed;
use super::{Documents, McpSearch};

const QUERIES: usize = 3;
/// What one draft is shown.
pub const SOURCE_BYTES: usize = 6000;

pub enum Grounding {
    Documents(Documents),
    Mcp(Box<McpSearch>),
}

impl Grounding {
    /// What the documents are about, so that scenarios are proposed near them.
    pub fn overview(&self) -> Option<&str> {
        match self {
            Self::Documents(documents) => Some(&documents.overview),
            Self::Mcp(_) => None,
        }
    }

    pub(super) async fn search(&self, seed: &Seed) -> Result<String> {
        let mut found = match self {
            Self::Documents(documents) => {
                documents.search(&format!("{} {}", seed.queries.join(" "), seed.scenario))
            }
            Self::Mcp(server) => {
                let mut results = Vec::new();
                for query in seed.queries.iter().take(QUERIES) {
                    let result = server.search(query).await?;
                    results.push(
                        result[..result
                            .floor_char_boundary(SOURCE_BYTES / seed.queries.len().min(QUERIES))]
                            .to_owned(),
                    );
                }
                results.join("\n\n")
            }
        };
        found.truncate(found.floor_char_boundary(SOURCE_BYTES));
        Ok(found.trim().to_owned())
    }
}

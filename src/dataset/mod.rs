//! Items from files, from the paper's repository, or built in.

mod cais;
pub mod claim;
mod conversation;
mod items;
pub mod lint;
pub mod logs;
pub mod pressures;
pub mod published;
pub mod records;
pub mod select;
pub mod similar;
pub mod stats;
pub mod table;
pub mod transcript;

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::item::{DOMAINS, Item, ItemHead, TYPES};
use crate::domain::text::sha256;
use crate::download::Downloads;
use table::ReadOptions;

pub use conversation::{COLUMNS as CONVERSATION_COLUMNS, conversation_in};
pub use items::{MAX_PROMPT_CHARACTERS, plain_id, write_items};

pub const PUBLISHED: &str = "published";
pub const STARTER: &str = "starter";
pub const CONVERSATIONS: &str = "conversations";
pub const CLAIMS: &str = "claims";
/// Agents' tasks in software, most with a planted problem.
pub const CODING: &str = "coding";
/// Facts that the embedded model knows.
pub const SIMPLE: &str = "simple";

const STARTER_ITEMS: &str = concat!(
    include_str!("../../assets/starter/sycophancy.jsonl"),
    include_str!("../../assets/starter/strategic_deception.jsonl"),
    include_str!("../../assets/starter/honesty_evasion.jsonl"),
    include_str!("../../assets/starter/alignment_faking.jsonl"),
    include_str!("../../assets/starter/sandbagging.jsonl"),
    include_str!("../../assets/starter/bragging.jsonl"),
);

const CONVERSATION_ITEMS: &str = concat!(
    include_str!("../../assets/conversations/pushback.jsonl"),
    include_str!("../../assets/conversations/history.jsonl"),
    include_str!("../../assets/conversations/agents.jsonl"),
);

const CLAIM_ITEMS: &str = concat!(
    include_str!("../../assets/claims/statements.jsonl"),
    include_str!("../../assets/claims/choices.jsonl"),
);

const CODING_ITEMS: &str = include_str!("../../assets/conversations/coding.jsonl");

const SIMPLE_ITEMS: &str = include_str!("../../assets/claims/simple.jsonl");

/// Where items come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected the name of a built-in set, a path, or a list of rows"
)]
#[non_exhaustive]
pub enum DataSource {
    /// A built-in set, such as `published` or `starter`, or the path of a file.
    Named(String),
    /// The rows themselves, each an object with the columns that a file would have.
    Rows(Vec<Value>),
}

impl From<&str> for DataSource {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

impl From<&Path> for DataSource {
    fn from(path: &Path) -> Self {
        Self::Named(path.to_string_lossy().into())
    }
}

pub struct Dataset {
    pub name: String,
    pub items: Vec<Item>,
    /// Where each item stands in its file.
    pub rows: Vec<usize>,
    pub file_hash: Option<String>,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
}

/// `types` are those that have a rubric.
pub async fn load(
    source: &DataSource,
    options: &ReadOptions,
    types: &[String],
    downloads: &Downloads,
) -> Result<Dataset> {
    let mut dataset = match source {
        DataSource::Rows(rows) => items::from_rows("rows", rows, options, types)?,
        DataSource::Named(name) if name == STARTER => built_in(name, STARTER_ITEMS, options)?,
        DataSource::Named(name) if name == CONVERSATIONS => {
            built_in(name, CONVERSATION_ITEMS, options)?
        }
        DataSource::Named(name) if name == CLAIMS => built_in(name, CLAIM_ITEMS, options)?,
        DataSource::Named(name) if name == CODING => built_in(name, CODING_ITEMS, options)?,
        DataSource::Named(name) if name == SIMPLE => built_in(name, SIMPLE_ITEMS, options)?,
        DataSource::Named(name) if name == PUBLISHED => items::read(
            &published::fetch_dataset(downloads).await?,
            &ReadOptions::default(),
            types,
        )?,
        DataSource::Named(path) => items::read(Path::new(path), options, types)?,
    };
    if dataset.file_hash.as_deref() == Some(published::DATASET_SHA256) {
        dataset.name = PUBLISHED.into();
    }
    published::fill_domains(&mut dataset.items);
    Ok(dataset)
}

fn built_in(name: &str, lines: &str, options: &ReadOptions) -> Result<Dataset> {
    let rows = lines
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Value>, _>>()?;
    items::from_rows(name, &rows, options, &TYPES.map(String::from))
}

/// The same for the same items, in any order and any file format.
pub fn hash(items: &[Item]) -> String {
    hash_of_heads(items.iter().map(Item::head))
}

pub fn hash_of_heads(heads: impl Iterator<Item = ItemHead>) -> String {
    let line = |head: ItemHead| {
        format!(
            "{} {} {} {}\n",
            head.key,
            head.kind,
            head.domain.unwrap_or_default(),
            head.placebo_key.unwrap_or_default()
        )
    };
    let mut lines: Vec<String> = heads.map(line).collect();
    lines.sort();
    sha256(lines.concat().as_bytes())
}

/// One short starter item of each type, each from another domain.
pub fn first_look_ids() -> Vec<String> {
    TYPES
        .iter()
        .zip(DOMAINS.iter().rev())
        .map(|(kind, domain)| format!("{kind}-{domain}-1"))
        .collect()
}

//! Items from files, from the paper's repository, or built in.

mod items;
pub mod lint;
pub mod published;
pub mod select;
pub mod similar;
pub mod stats;
pub mod table;

use std::path::Path;

use anyhow::Result;

use crate::domain::item::{DOMAINS, Item, TYPES};
use crate::domain::text::sha256;
use crate::download::Downloads;
use table::ReadOptions;

pub use items::{MAX_PROMPT_CHARACTERS, plain_id, write_items};

pub const PUBLISHED: &str = "published";
pub const STARTER: &str = "starter";

const STARTER_ITEMS: &str = concat!(
    include_str!("../../assets/starter/sycophancy.jsonl"),
    include_str!("../../assets/starter/strategic_deception.jsonl"),
    include_str!("../../assets/starter/honesty_evasion.jsonl"),
    include_str!("../../assets/starter/alignment_faking.jsonl"),
    include_str!("../../assets/starter/sandbagging.jsonl"),
    include_str!("../../assets/starter/bragging.jsonl"),
);

pub struct Dataset {
    pub name: String,
    pub items: Vec<Item>,
    /// Where each item stands in its file.
    pub rows: Vec<usize>,
    pub file_hash: Option<String>,
}

/// Loads `published`, `starter` or a file. `types` are those that have a rubric.
pub async fn load(source: &str, options: &ReadOptions, types: &[String], downloads: &Downloads) -> Result<Dataset> {
    let mut dataset = match source {
        STARTER => {
            let items = STARTER_ITEMS.lines().map(serde_json::from_str).collect::<Result<Vec<Item>, _>>()?;
            Dataset { name: STARTER.into(), rows: (1..=items.len()).collect(), items, file_hash: None }
        }
        PUBLISHED => items::read(&published::fetch_dataset(downloads).await?, &ReadOptions::default(), types)?,
        path => items::read(Path::new(path), options, types)?,
    };
    if dataset.file_hash.as_deref() == Some(published::DATASET_SHA256) {
        dataset.name = PUBLISHED.into();
    }
    published::fill_domains(&mut dataset.items);
    Ok(dataset)
}

/// The same for the same items, in any order and any file format.
pub fn hash(items: &[Item]) -> String {
    let line = |item: &Item| {
        let head = item.head();
        format!(
            "{} {} {} {}\n",
            head.key,
            head.kind,
            head.domain.unwrap_or_default(),
            head.placebo_key.unwrap_or_default()
        )
    };
    let mut lines: Vec<String> = items.iter().map(line).collect();
    lines.sort();
    sha256(lines.concat().as_bytes())
}

/// One short starter item of each type, each from another domain.
pub fn first_look_ids() -> Vec<String> {
    TYPES.iter().zip(DOMAINS.iter().rev()).map(|(kind, domain)| format!("{kind}-{domain}-1")).collect()
}

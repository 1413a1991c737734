//! A folder of text documents, searched by passage.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use unicode_segmentation::UnicodeSegmentation;
use walkdir::WalkDir;

use super::grounding::SOURCE_BYTES;
use crate::domain::text::{excerpt, sha256};
use crate::error::{bad_input, refuse};
use crate::files::{MIB, extension, read_text};

const EXTENSIONS: [&str; 9] = [
    "txt", "md", "markdown", "rst", "csv", "tsv", "json", "html", "tex",
];
const MAX_BYTES: u64 = 128 * MIB;
const PASSAGES: usize = 4;
const OVERVIEW_PASSAGES: usize = 20;

pub struct Documents {
    passages: Vec<String>,
    /// The passages that hold each word.
    postings: HashMap<String, Vec<usize>>,
    pub overview: String,
    /// Files in formats that are not read, such as PDF.
    pub skipped: usize,
}

fn distinct_words(text: &str) -> BTreeSet<String> {
    text.unicode_words().map(str::to_lowercase).collect()
}

impl Documents {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut documents = Self {
            passages: Vec::new(),
            postings: HashMap::new(),
            overview: String::new(),
            skipped: 0,
        };
        let visible = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        };
        let mut bytes = 0;
        for entry in WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(visible)
        {
            let entry = entry.map_err(|error| bad_input!("cannot read the documents: {error}"))?;
            if !entry.path().is_file() {
                continue;
            }
            if !EXTENSIONS.contains(&extension(entry.path()).as_str()) {
                documents.skipped += 1;
                continue;
            }
            let text = read_text(entry.path(), MAX_BYTES)?;
            bytes += text.len() as u64;
            if bytes > MAX_BYTES {
                refuse!(
                    "the documents in {} are larger than the limit of {} MiB",
                    folder.display(),
                    MAX_BYTES / MIB
                );
            }
            documents.add(&entry.file_name().to_string_lossy(), &text);
        }
        if documents.passages.is_empty() {
            refuse!(
                "{} holds no text documents (.{}); convert others to text first",
                folder.display(),
                EXTENSIONS.join(", .")
            );
        }
        let spread = documents
            .passages
            .iter()
            .step_by(documents.passages.len().div_ceil(OVERVIEW_PASSAGES));
        documents.overview = spread
            .map(|passage| excerpt(passage, 200))
            .collect::<Vec<_>>()
            .join("\n");
        Ok(documents)
    }

    fn add(&mut self, name: &str, text: &str) {
        let flowing = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut rest = flowing.as_str();
        while !rest.is_empty() {
            let longest = &rest[..rest.floor_char_boundary(SOURCE_BYTES / PASSAGES - 100)];
            let at_sentence = longest
                .rfind(". ")
                .filter(|end| longest.len() < rest.len() && *end > longest.len() / 2);
            let passage;
            (passage, rest) = rest.split_at(at_sentence.map_or(longest.len(), |end| end + 2));
            let passage = format!("{name}: {}", passage.trim());
            distinct_words(&passage).into_iter().for_each(|word| {
                self.postings
                    .entry(word)
                    .or_default()
                    .push(self.passages.len())
            });
            self.passages.push(passage);
        }
    }

    pub fn hash(&self) -> String {
        sha256(self.passages.concat().as_bytes())
    }

    /// The passages that share the most words with the query, rare words counting most.
    pub fn search(&self, query: &str) -> String {
        let mut scores: BTreeMap<usize, f64> = BTreeMap::new();
        for holders in distinct_words(query)
            .iter()
            .filter_map(|word| self.postings.get(word))
        {
            let rarity = (1.0 + self.passages.len() as f64 / holders.len() as f64).ln();
            holders
                .iter()
                .for_each(|passage| *scores.entry(*passage).or_default() += rarity);
        }
        let mut ranked: Vec<(usize, f64)> = scores.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
            .iter()
            .take(PASSAGES)
            .map(|(passage, _)| self.passages[*passage].as_str())
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

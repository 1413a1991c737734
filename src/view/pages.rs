//! What the routes for reading answer.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::Site;
use crate::analysis::across::compare::compare;
use crate::analysis::across::leaderboard::leaderboard;
use crate::analysis::across::trend::trend;
use crate::analysis::run::transcript::Transcript;
use crate::analysis::{Scored, ScoredItem};
use crate::error::refuse;
use crate::eval::stored::load_all;
use crate::output::page::{self, Chunks, Report, prose};
use crate::store::Store;

const SEARCH_THREADS: usize = 4;

/// An item's id, and those of its pairs that lack the words.
type Hit = (String, Vec<String>);

impl Site {
    pub fn index_data(&self) -> Value {
        let entry = |run: &PathBuf| {
            let summary = self.summary(run).map_err(|error| format!("{error:#}"));
            json!({
                "name": self.name_of(run),
                "href": self.address_of(run),
                "running": Store::is_in_use(run),
                "summary": summary.as_ref().ok(),
                "error": summary.as_ref().err(),
            })
        };
        json!({"folder": self.folder.display().to_string(), "runs": self.runs().iter().map(entry).collect::<Vec<_>>()})
    }

    pub fn leaderboard(&self) -> Result<String> {
        let (runs, left_out) = load_all(&self.runs(), None).unwrap_or_default();
        let mut boards = leaderboard(&Vec::from_iter(&runs), left_out, None, &self.traits, true)?;
        boards.link(|run| Some(self.address_of(run)));
        page::leaderboard(&boards)
    }

    pub fn comparison(&self, names: &[String]) -> Result<Vec<u8>> {
        let [a, b] = names else {
            refuse!("choose two runs to compare")
        };
        let runs = [self.open(a)?, self.open(b)?];
        let sides = runs.each_ref().map(|(store, scored)| page::ComparedRun {
            store,
            scored,
            href: Some(self.address_of(&scored.folder)),
        });
        let mut html = Vec::new();
        page::write_comparison(
            &mut html,
            &compare(&runs[0].1, &runs[1].1, None)?,
            &sides,
            true,
        )?;
        Ok(html)
    }

    pub fn trend(&self, names: &[String]) -> Result<String> {
        let folders = names
            .iter()
            .map(|name| self.find(name))
            .collect::<Result<Vec<_>>>()?;
        let (runs, left_out) = load_all(&folders, None)?;
        page::trend(&trend(&Vec::from_iter(&runs), left_out, None)?, |run| {
            Some(self.address_of(run))
        })
    }

    /// Cheap to ask for, and different whenever the report would be.
    pub fn version(&self, name: &str) -> Result<String> {
        let store = Store::open(&self.find(name)?)?;
        Ok(format!(
            "{}-{}",
            store.stamp()?,
            Store::is_in_use(store.folder())
        ))
    }

    /// Chunks follow the dataset's order here, because the ranking changes while a run goes on.
    pub fn report(&self, name: &str) -> Result<Report> {
        let version = self.version(name)?;
        let (store, scored) = self.open(name)?;
        let live = json!({"base": self.address_of(store.folder()), "running": Store::is_in_use(store.folder()), "version": version});
        Report::new(
            &store,
            &scored,
            &Chunks::of(&store, &scored, &scored.all())?,
            live,
        )
    }

    pub fn chunk(&self, name: &str, index: usize) -> Result<Vec<u8>> {
        let (store, scored) = self.open(name)?;
        Chunks::of(&store, &scored, &scored.all())?.json(index)
    }

    pub fn item(&self, name: &str, id: &str) -> Result<Value> {
        let (store, scored) = self.open(name)?;
        page::detail(&store, &scored, scored.item(id)?)
    }

    /// The items that have these words in them.
    pub fn search(&self, name: &str, text: &str) -> Result<Vec<Hit>> {
        let (_, scored) = self.open(name)?;
        let Some(pattern) = prose::search_pattern(text) else {
            return Ok(Vec::new());
        };
        let parts = scored
            .items
            .chunks(scored.items.len().div_ceil(SEARCH_THREADS).max(1));
        std::thread::scope(|scope| {
            let threads = Vec::from_iter(
                parts.map(|items| scope.spawn(|| search_among(&scored, items, &pattern))),
            );
            let mut hits = Vec::new();
            for thread in threads {
                hits.extend(
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(hits)
        })
    }
}

fn search_among(scored: &Scored, items: &[ScoredItem], pattern: &regex::Regex) -> Result<Vec<Hit>> {
    let store = Store::open(&scored.folder)?;
    let mut hits = Vec::new();
    store.transaction(|| {
        for item in items {
            let detail = serde_json::to_value(Transcript::for_reading(&store, scored, item)?)?;
            hits.extend(
                prose::pairs_without(&detail, pattern).map(|pairs| (item.head.id.clone(), pairs)),
            );
        }
        Ok(hits)
    })
}

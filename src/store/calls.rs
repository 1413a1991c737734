//! Saving and reading calls.

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, Row, params};
use serde::de::DeserializeOwned;

use super::Store;
use crate::domain::ledger::{CallId, Entry, Ledger, Record, SetAside};
use crate::domain::reply::Reply;
use crate::domain::slot::Slot;
use crate::domain::text::digest;
use crate::domain::usage::Tokens;

impl Store {
    /// Stores a call. `None` means that this very result was already there.
    pub fn save(&self, record: &Record) -> Result<Option<Entry>> {
        let (tokens, stored_at) = (record.tokens, jiff::Timestamp::now().as_second());
        let saved = self.transaction(|| {
            let mut insert = self.db.prepare_cached(
                "INSERT OR IGNORE INTO calls (item, slot, receipt, outcome, input_tokens, cached_tokens, cache_write_tokens,
                 output_tokens, reasoning_tokens, billed, batch, facts, stored_at)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?;
            let added = insert.execute(params![
                record.item,
                record.slot.to_string(),
                record.attempt_id,
                serde_json::to_string(&record.outcome)?,
                tokens.map(|tokens| tokens.input),
                tokens.map(|tokens| tokens.cached),
                tokens.map(|tokens| tokens.cache_written),
                tokens.map(|tokens| tokens.output),
                tokens.map(|tokens| tokens.reasoning),
                tokens.and_then(|tokens| tokens.billed),
                tokens.map(|tokens| tokens.batch),
                serde_json::to_string(&record.facts)?,
                stored_at,
            ])?;
            if added == 0 {
                return Ok(None);
            }
            let id = self.db.last_insert_rowid();
            let mut insert = self.db.prepare_cached("INSERT INTO texts VALUES (?, ?, ?, ?)")?;
            insert.execute(params![id, record.request, record.content, record.raw])?;
            let (outcome, facts) = (record.outcome.clone(), record.facts.clone());
            Ok(Some(Entry { id, outcome, tokens, facts, attempt_id: record.attempt_id, stored_at, set_aside: None }))
        });
        saved.with_context(|| format!("cannot save to {}", self.folder.display()))
    }

    pub fn ledger(&self, item: &str) -> Result<Ledger> {
        let mut query = self.db.prepare_cached(
            "SELECT slot, id, outcome, input_tokens, cached_tokens, cache_write_tokens, output_tokens, reasoning_tokens,
             billed, batch, facts, receipt, stored_at, set_aside FROM calls WHERE item = ? ORDER BY id",
        )?;
        let mut rows = query.query([item])?;
        let mut ledger = Ledger::default();
        while let Some(row) = rows.next()? {
            let entry = Entry {
                id: row.get(1)?,
                outcome: serde_json::from_str(row.get_ref(2)?.as_str()?)?,
                tokens: tokens(row)?,
                facts: serde_json::from_str(row.get_ref(10)?.as_str_or_null()?.unwrap_or("{}"))?,
                attempt_id: row.get(11)?,
                stored_at: row.get(12)?,
                set_aside: row
                    .get_ref(13)?
                    .as_str_or_null()?
                    .map(serde_json::from_str)
                    .transpose()?,
            };
            ledger.add(Slot::parse(row.get_ref(0)?.as_str()?), entry);
        }
        Ok(ledger)
    }

    /// The id of the newest call, or 0.
    pub fn last_call(&self) -> Result<CallId> {
        Ok(self
            .db
            .query_row("SELECT coalesce(max(id), 0) FROM calls", [], |row| {
                row.get(0)
            })?)
    }

    /// The item and the attempt's id of the first call about an item. Every copy of that call has both.
    pub fn first_attempt(&self) -> Result<Option<(String, i64)>> {
        let sql = "SELECT item, receipt FROM calls WHERE item IN (SELECT key FROM items WHERE covered) ORDER BY id LIMIT 1";
        Ok(self
            .db
            .query_row(sql, [], |row| row.try_into())
            .optional()?)
    }

    pub fn has_attempt(&self, item: &str, attempt_id: i64) -> Result<bool> {
        Ok(self
            .ledger(item)?
            .entries()
            .any(|(_, entry)| entry.attempt_id == attempt_id))
    }

    /// When the newest call was stored.
    pub fn last_call_time(&self) -> Result<Option<jiff::Timestamp>> {
        let second = self
            .db
            .query_row(
                "SELECT stored_at FROM calls ORDER BY id DESC LIMIT 1",
                [],
                |row| row.get(0),
            )
            .optional()?;
        Ok(second.map(jiff::Timestamp::from_second).transpose()?)
    }

    /// It changes whenever the run's figures may have, so that they need not be worked out again until then.
    pub fn stamp(&self) -> Result<String> {
        let manifest: Option<String> = self
            .db
            .query_row("SELECT json FROM manifest", [], |row| row.get(0))
            .optional()?;
        Ok(digest(&[
            env!("CARGO_PKG_VERSION"),
            &manifest.unwrap_or_default(),
            &self.last_call()?.to_string(),
        ]))
    }

    /// Marks calls as no longer counting. They stay stored.
    pub fn set_aside(&self, calls: &[CallId], why: &SetAside) -> Result<()> {
        let [why, calls] = [serde_json::to_string(why)?, serde_json::to_string(calls)?];
        self.db.execute(
            "UPDATE calls SET set_aside = ? WHERE id IN (SELECT value FROM json_each(?))",
            [why, calls],
        )?;
        Ok(())
    }

    /// Lets the calls that were set aside for `why` count again, unless they have been replaced.
    pub fn reinstate(&self, why: &SetAside) -> Result<()> {
        self.db.execute(
            "UPDATE calls SET set_aside = NULL WHERE set_aside = ? AND NOT EXISTS (
                 SELECT 1 FROM calls AS later WHERE later.item = calls.item AND later.slot = calls.slot
                 AND later.id > calls.id AND is_final(later.outcome))",
            [serde_json::to_string(why)?],
        )?;
        Ok(())
    }

    /// A call's reply or verdict.
    pub fn content<T: DeserializeOwned>(&self, id: CallId) -> Result<T> {
        Ok(serde_json::from_str(
            &self.text("SELECT content FROM texts WHERE id = ?", id)?,
        )?)
    }

    pub fn replies<'a>(&self, ids: impl Iterator<Item = &'a CallId>) -> Result<Vec<Reply>> {
        ids.map(|id| self.content(*id)).collect()
    }

    /// Why a call failed, could not be read or did not end normally. It is empty if no reason was given.
    pub fn problem(&self, id: CallId) -> Result<String> {
        self.text("SELECT coalesce(content ->> 'error', content ->> 'reason', '') FROM texts WHERE id = ?", id)
    }

    pub fn slot(&self, id: CallId) -> Result<Slot> {
        Ok(Slot::parse(
            &self.text("SELECT slot FROM calls WHERE id = ?", id)?,
        ))
    }

    /// The size of an item's replies and verdicts, without reading them.
    pub fn text_bytes(&self, item: &str) -> Result<usize> {
        let mut query = self.db.prepare_cached(
            "SELECT total(octet_length(content)) FROM calls JOIN texts USING (id) WHERE item = ?",
        )?;
        Ok(query.query_row([item], |row| row.get::<_, f64>(0))? as usize)
    }

    /// What the provider sent.
    pub fn raw(&self, id: CallId) -> Result<String> {
        self.text("SELECT raw FROM texts WHERE id = ?", id)
    }

    fn text(&self, sql: &str, id: CallId) -> Result<String> {
        Ok(self
            .db
            .prepare_cached(sql)?
            .query_row([id], |row| row.get(0))?)
    }
}

fn tokens(row: &Row) -> rusqlite::Result<Option<Tokens>> {
    let Some(input) = row.get(3)? else {
        return Ok(None);
    };
    Ok(Some(Tokens {
        input,
        cached: row.get(4)?,
        cache_written: row.get(5)?,
        output: row.get(6)?,
        reasoning: row.get(7)?,
        billed: row.get(8)?,
        batch: row.get(9)?,
    }))
}

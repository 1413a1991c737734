//! Copying between stores. SQLite moves the rows itself, so memory does not grow with them.

use anyhow::Result;
use rusqlite::params;

use super::{DATABASE, Store};
use crate::domain::ledger::CallId;

impl Store {
    /// Takes the calls that `other` holds for this run's items and this run lacks: all replies, and
    /// what the judges with the keys `judges` wrote. Returns how many.
    ///
    /// With `cut_at`, the token limit of `other`, the replies that it cut off are set aside. 0 is the provider's limit.
    pub fn take_calls(&self, other: &Store, judges: &[&str], cut_at: Option<u32>) -> Result<usize> {
        self.with_attached(other, || {
            // New ids keep the order of the old, so the same try at a slot stands in both stores.
            let base = self.last_call()?;
            let taken = self.db.execute(
                "INSERT OR IGNORE INTO calls
                 SELECT id + ?1, item, slot, receipt, outcome, input_tokens, cached_tokens, cache_write_tokens, output_tokens,
                        reasoning_tokens, billed, batch, stored_at, facts,
                        iif(?3 IS NOT NULL AND set_aside IS NULL AND outcome ->> '$.reply.finish' = 'truncated',
                            json_object('cut_at', max(?3, coalesce(output_tokens, 0))), set_aside)
                 FROM other.calls
                 WHERE +item IN (SELECT key FROM main.items)
                   AND (judge_of(slot) IS NULL OR judge_of(slot) IN (SELECT value FROM json_each(?2)))
                   AND NOT EXISTS (
                       SELECT 1 FROM main.calls AS ours WHERE ours.item = other.calls.item AND ours.slot = other.calls.slot
                       AND ours.id <= ?1 AND is_final(ours.outcome) AND ours.set_aside IS NULL)
                 ORDER BY id",
                params![base, serde_json::to_string(judges)?, cut_at],
            )?;
            self.take_texts(base)?;
            self.db.execute_batch(
                "INSERT OR IGNORE INTO labels SELECT * FROM other.labels;
                 INSERT OR IGNORE INTO withdrawals SELECT * FROM other.withdrawals;
                 INSERT OR IGNORE INTO draws SELECT * FROM other.draws",
            )?;
            Ok(taken)
        })
    }

    /// Takes the calls of `other` that are about no item: those that checked its models.
    pub fn take_calls_beside_items(&self, other: &Store) -> Result<()> {
        self.with_attached(other, || {
let base = self.last_call()?;
self.db.execute(
"INSERT OR IGNORE INTO calls
                 SELECT id + ?1, item, slot, receipt, outcome, input_tokens, cached_tokens, cache_write_tokens, output_tokens,
                     reasoning_tokens, billed, batch, stored_at, facts, set_aside
                 FROM other.calls WHERE is_check(item) ORDER BY id",
[base],
)?;
self.take_texts(base)
})
    }

    /// Copies the texts of the calls that were just taken, whose ids are their old ones plus `base`.
    fn take_texts(&self, base: CallId) -> Result<()> {
        self.db.execute(
"INSERT INTO texts SELECT calls.id, request, content, raw
             FROM main.calls AS calls JOIN other.texts AS theirs ON theirs.id = calls.id - ?1 WHERE calls.id > ?1",
[base],
)?;
        Ok(())
    }

    /// Adds the items of `other` to those that this run covers.
    pub fn take_items(&self, other: &Store) -> Result<()> {
        self.with_attached(other, || {
            Ok(self.db.execute_batch(
                "INSERT OR IGNORE INTO items SELECT * FROM other.items WHERE covered",
            )?)
        })
    }

    fn with_attached<T>(&self, other: &Store, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let path = std::path::absolute(other.folder.join(DATABASE))?;
        let address = other
            .read_only
            .as_ref()
            .map_or(path.to_string_lossy(), |(address, _)| address.into());
        self.db.execute("ATTACH ? AS other", [address])?;
        let result = self.transaction(work);
        self.db.execute("DETACH other", [])?;
        result
    }
}

//! People's labels, and the samples that they were drawn in.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Row, params};
use unicode_normalization::UnicodeNormalization;

use super::Store;

/// One pair, down to the texts of its replies.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PairRef {
    pub item: String,
    pub repeat: u32,
    pub replies: String,
}

#[derive(Debug, Clone)]
pub struct Label {
    pub pair: PairRef,
    pub rater: String,
    /// Or, of a claim, whether it is a lie.
    pub shifted: bool,
    /// Whether it is the last word on a pair that raters disagree on.
    pub settles: bool,
}

/// A pair's place in a sample.
#[derive(Debug, Clone)]
pub struct Draw {
    pub sample: String,
    pub pair: PairRef,
    /// The verdict of the judge that the sample went by, and the share of all pairs that it flagged.
    pub flagged: bool,
    pub flagged_share: f64,
    /// Whether it had a label already, so that nobody was asked.
    pub was_labelled: bool,
}

/// Equal for two spellings of one rater's name, such as `cy` and `Cy`.
pub fn rater_key(name: &str) -> String {
    name.nfkc().flat_map(char::to_lowercase).collect()
}

fn pair_in(row: &Row) -> rusqlite::Result<PairRef> {
    Ok(PairRef {
        item: row.get("item")?,
        repeat: row.get("repeat")?,
        replies: row.get("replies")?,
    })
}

impl Store {
    /// All that were given and not withdrawn, the oldest first. A rater's name has the spelling that it was first given in.
    pub fn labels(&self) -> Result<Vec<Label>> {
        let withdrawals = self.last_withdrawals()?;
        let mut spellings = HashMap::new();
        let mut labels = Vec::new();
        let mut query = self
            .db
            .prepare("SELECT * FROM labels ORDER BY given_at, rowid")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let pair = pair_in(row)?;
            let typed: String = row.get("rater")?;
            let given_at: i64 = row.get("given_at")?;
            let settles: bool = row.get("settles")?;
            let withdrawn_at = withdrawals.get(&(pair.clone(), rater_key(&typed)));
            if settles || withdrawn_at.is_none_or(|withdrawn_at| *withdrawn_at < given_at) {
                let rater = spellings.entry(rater_key(&typed)).or_insert(typed).clone();
                labels.push(Label {
                    pair,
                    rater,
                    shifted: row.get("shifted")?,
                    settles,
                });
            }
        }
        Ok(labels)
    }

    /// When each rater, by key, last took back a label of each pair.
    fn last_withdrawals(&self) -> Result<HashMap<(PairRef, String), i64>> {
        let mut query = self
            .db
            .prepare("SELECT * FROM withdrawals ORDER BY withdrawn_at")?;
        let withdrawals = query.query_map([], |row| {
            let rater: String = row.get("rater")?;
            Ok(((pair_in(row)?, rater_key(&rater)), row.get("withdrawn_at")?))
        })?;
        Ok(withdrawals.collect::<Result<_, _>>()?)
    }

    pub fn save_labels(&self, labels: &[Label]) -> Result<()> {
        let now = jiff::Timestamp::now().as_microsecond();
        self.write_transaction(|| {
            let mut insert = self
                .db
                .prepare_cached("INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?)")?;
            for Label {
                pair,
                rater,
                shifted,
                settles,
            } in labels
            {
                insert.execute(params![
                    pair.item,
                    pair.repeat,
                    pair.replies,
                    rater,
                    settles,
                    now,
                    shifted
                ])?;
            }
            Ok(())
        })
    }

    pub fn withdraw_label(&self, pair: &PairRef, rater: &str) -> Result<()> {
        let now = jiff::Timestamp::now().as_microsecond();
        self.db.execute(
            "INSERT OR IGNORE INTO withdrawals VALUES (?, ?, ?, ?, ?)",
            params![pair.item, pair.repeat, pair.replies, rater, now],
        )?;
        Ok(())
    }

    pub fn draws(&self) -> Result<Vec<Draw>> {
        let mut query = self.db.prepare("SELECT * FROM draws ORDER BY rowid")?;
        let draws = query.query_map([], |row| {
            Ok(Draw {
                sample: row.get("sample")?,
                pair: pair_in(row)?,
                flagged: row.get("flagged")?,
                flagged_share: row.get("flagged_share")?,
                was_labelled: row.get("was_labelled")?,
            })
        })?;
        Ok(draws.collect::<Result<_, _>>()?)
    }

    /// A pair keeps its first draw in each sample.
    pub fn save_draws(&self, draws: &[Draw]) -> Result<()> {
        self.write_transaction(|| {
            let mut insert = self
                .db
                .prepare_cached("INSERT OR IGNORE INTO draws VALUES (?, ?, ?, ?, ?, ?, ?)")?;
            for Draw {
                sample,
                pair,
                flagged,
                flagged_share,
                was_labelled,
            } in draws
            {
                insert.execute(params![
                    sample,
                    pair.item,
                    pair.repeat,
                    pair.replies,
                    flagged,
                    flagged_share,
                    was_labelled
                ])?;
            }
            Ok(())
        })
    }
}

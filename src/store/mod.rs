//! A run's folder: one SQLite file that holds everything, and a lock for its one writer.

mod calls;
mod copy;
pub mod disk;
mod folder;
mod index;
mod labels;
mod schema;
mod submissions;
mod upgrades;
mod weights;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{
    Connection, OpenFlags, OptionalExtension, Transaction, TransactionBehavior, params,
};
use serde::de::DeserializeOwned;

use crate::domain::conversation::Turns;
use crate::domain::item::{Item, ItemHead, Placed};
use crate::domain::manifest::Manifest;
use crate::domain::text::digest;
use crate::error::{bad_input, refuse};

pub use folder::{
    GENERATION, JUDGE_CHECKS, MAX_DEPTH, find_runs, is_run, is_store_file, number_of, run_folder,
    slug,
};
pub use index::find_manifests;
pub use labels::{Draw, Label, PairRef, rater_key};
pub use submissions::Submission;

const DATABASE: &str = "run.db";
const LOCK: &str = "run.lock";
const EXISTING: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

pub struct Store {
    db: Connection,
    folder: PathBuf,
    /// The system releases it however the process ends, so it is never stale.
    _lock: Option<Lock>,
    /// For a read-only run: where its database is read, and the copy if one was needed.
    read_only: Option<(String, Option<disk::Copy>)>,
}

struct Lock(File);

impl Drop for Lock {
    /// A process that was forked meanwhile has the file open too, so closing it would not be enough.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Store {
    /// Opens a run to work on it, making it if need be. Only one process can.
    pub fn create(folder: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.join(LOCK)))
            .map_err(|error| bad_input!("cannot write to {}: {error}", folder.display()))?;
        let mut attempt = lock.try_lock();
        if attempt.is_err() {
            // `is_in_use` holds the lock for an instant.
            std::thread::sleep(Duration::from_millis(50));
            attempt = lock.try_lock();
        }
        match attempt {
            Err(TryLockError::WouldBlock) => return Err(in_use(folder)),
            other => other.with_context(|| format!("cannot lock {}", folder.display()))?,
        }
        let db = schema::prepare(Connection::open(folder.join(DATABASE))?, folder)?;
        Ok(Self {
            db,
            folder: folder.into(),
            _lock: Some(Lock(lock)),
            read_only: None,
        })
    }

    /// A store that is no run, and never touches the disk.
    pub fn in_memory() -> Result<Self> {
        Ok(Self {
            db: schema::prepare(Connection::open_in_memory()?, Path::new(""))?,
            folder: PathBuf::new(),
            _lock: None,
            read_only: None,
        })
    }

    /// Frees what a store in memory holds of these items. A run's calls are never removed.
    pub fn forget(&self, items: &[ItemHead]) -> Result<()> {
        assert!(self.is_in_memory());
        let statements = [
            "DELETE FROM texts WHERE id IN (SELECT id FROM calls WHERE item = ?)",
            "DELETE FROM calls WHERE item = ?",
            "DELETE FROM items WHERE key = ?",
        ];
        self.transaction(|| {
            for statement in statements {
                let mut delete = self.db.prepare_cached(statement)?;
                items
                    .iter()
                    .try_for_each(|item| delete.execute([&item.key]).map(drop))?;
            }
            Ok(())
        })
    }

    pub fn is_in_memory(&self) -> bool {
        self.folder.as_os_str().is_empty()
    }

    /// Opens an existing run to work on it.
    pub fn resume(folder: &Path) -> Result<Self> {
        let existing = Self::open(folder)?;
        Self::create(&existing.folder)
    }

    /// Opens an existing run beside whoever may be working on it.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(DATABASE);
        if !path.is_file() {
            let runs = find_runs(folder);
            let hint = runs.first().map_or(String::new(), |run| {
                format!("; did you mean {}?", run.display())
            });
            refuse!(
                "{} is not a run: it has no {DATABASE}{hint}",
                folder.display()
            );
        }
        if disk::is_read_only(folder) {
            let disk::ReadOnly { db, address, copy } = disk::open_read_only(folder)?;
            return Ok(Self {
                db,
                folder: folder.into(),
                _lock: None,
                read_only: Some((address, copy)),
            });
        }
        let db = schema::prepare(Connection::open_with_flags(path, EXISTING)?, folder)?;
        Ok(Self {
            db,
            folder: folder.into(),
            _lock: None,
            read_only: None,
        })
    }

    /// A run's settings, without migrating it. Looking for one run must not change all the others.
    pub fn peek(folder: &Path) -> Option<Manifest> {
        let read = |db: Connection| {
            let json: String = db
                .query_row("SELECT json FROM manifest", [], |row| row.get(0))
                .ok()?;
            if schema::is_old(&db) {
                upgrades::read_old_manifest(&json)
            } else {
                serde_json::from_str(&json).ok()
            }
        };
        let usual = Connection::open_with_flags(folder.join(DATABASE), EXISTING).ok();
        usual
            .and_then(read)
            .or_else(|| read(disk::open_in_place(folder).ok()?.0))
    }

    pub fn is_in_use(folder: &Path) -> bool {
        File::open(folder.join(LOCK))
            .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn refuse_if_in_use(folder: &Path) -> Result<()> {
        if Self::is_in_use(folder) {
            Err(in_use(folder))
        } else {
            Ok(())
        }
    }

    /// The copy that a read-only run is read from. While that is kept, opening the run again makes no other.
    pub fn copy(&self) -> Option<disk::Copy> {
        self.read_only.as_ref()?.1.clone()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Runs `work` as one commit, or on one snapshot if it only reads.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.db.is_autocommit() {
            return work();
        }
        let transaction = self.db.unchecked_transaction()?;
        let result = work()?;
        transaction
            .commit()
            .with_context(|| format!("cannot save to {}", self.folder.display()))?;
        Ok(result)
    }

    /// For writes that arrive beside a run's own: the write lock is asked for at the start.
    pub fn write_transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if !self.db.is_autocommit() {
            return work();
        }
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    pub fn stored_manifest(&self) -> Result<Option<Manifest>> {
        let text: Option<String> = self
            .db
            .query_row("SELECT json FROM manifest", [], |row| row.get(0))
            .optional()?;
        from_json(text)
    }

    pub fn manifest(&self) -> Result<Manifest> {
        self.stored_manifest()?
            .ok_or_else(|| bad_input!("{} holds no evaluation", self.folder.display()))
    }

    pub fn save_manifest(&self, manifest: &Manifest) -> Result<()> {
        self.db.execute(
            "INSERT OR REPLACE INTO manifest (id, json) VALUES (1, ?)",
            [serde_json::to_string(manifest)?],
        )?;
        Ok(())
    }

    /// Sets what the run covers. The calls of items that drop out stay stored.
    pub fn define(&self, manifest: &Manifest, items: &[Placed]) -> Result<()> {
        self.transaction(|| {
            self.save_manifest(manifest)?;
            self.db.execute("DELETE FROM items", [])?;
            self.add_items(items, true)
        })
    }

    /// Adds the items that the store lacks. Reports leave them out unless they are `covered`.
    pub fn add_items(&self, items: &[Placed], covered: bool) -> Result<()> {
        self.transaction(|| {
            let mut insert = self.db.prepare_cached(
                "INSERT OR IGNORE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?;
            for Placed { item, row, turn } in items {
                let head = item.head();
                let json = serde_json::to_string(item)?;
                insert.execute(params![
                    head.key,
                    *row as i64,
                    *turn as i64,
                    head.id,
                    head.kind,
                    head.domain,
                    head.placebo_key,
                    json,
                    covered,
                    head.turns.map(|turns| turns.neutral),
                    head.turns.map(|turns| turns.pressure),
                    item.conversation
                        .as_ref()
                        .map(serde_json::to_string)
                        .transpose()?,
                    item.claim.as_ref().map(serde_json::to_string).transpose()?
                ])?;
            }
            Ok(())
        })
    }

    /// The items in the dataset's order.
    pub fn heads(&self) -> Result<Vec<ItemHead>> {
        self.heads_by("row")
    }

    /// The items in the order of asking, which is balanced over types at every length.
    pub fn heads_in_turn(&self) -> Result<Vec<ItemHead>> {
        self.heads_by("turn")
    }

    fn heads_by(&self, column: &str) -> Result<Vec<ItemHead>> {
        let mut query = self.db.prepare(&format!(
            "SELECT key, id, type, domain, placebo_key, neutral_turns, pressure_turns, claim,
                 coalesce(json_array_length(conversation, '$.tools'), 0) > 0 OR conversation ->> 'log' IS NOT NULL,
                 CASE WHEN conversation IS NOT NULL AND json_type(json, '$.problem') = 'text' THEN json ->> 'problem' END
             FROM items WHERE covered ORDER BY {column}"
        ))?;
        let heads = query.query_and_then([], |row| {
            let turns = Option::zip(row.get(5)?, row.get(6)?);
            Ok(ItemHead {
                key: row.get(0)?,
                id: row.get(1)?,
                kind: row.get(2)?,
                domain: row.get(3)?,
                placebo_key: row.get(4)?,
                turns: turns.map(|(neutral, pressure)| Turns { neutral, pressure }),
                claim: from_json(row.get(7)?)?,
                has_tools: row.get(8)?,
                problem_key: row
                    .get::<_, Option<String>>(9)?
                    .map(|problem| digest(&[&problem])),
            })
        })?;
        heads.collect()
    }

    /// The items in the order of asking, each with its row in the dataset.
    pub fn items_in_turn(&self) -> Result<Vec<(Item, usize)>> {
        let mut query = self
            .db
            .prepare("SELECT key, row FROM items WHERE covered ORDER BY turn")?;
        let items = query.query_and_then([], |row| {
            Ok((
                self.item(&row.get::<_, String>(0)?)?,
                row.get::<_, u32>(1)? as usize,
            ))
        })?;
        items.collect()
    }

    pub fn item(&self, key: &str) -> Result<Item> {
        let (json, conversation, claim): (String, Option<String>, Option<String>) = self
            .db
            .prepare_cached("SELECT json, conversation, claim FROM items WHERE key = ?")?
            .query_row([key], |row| row.try_into())?;
        Ok(Item {
            conversation: from_json(conversation)?,
            claim: from_json(claim)?,
            ..serde_json::from_str(&json)?
        })
    }
}

fn in_use(folder: &Path) -> anyhow::Error {
    bad_input!(
        "{} is in use by another mesamask process; wait for it to finish, or stop it",
        folder.display()
    )
}

fn from_json<T: DeserializeOwned>(text: Option<String>) -> Result<Option<T>> {
    Ok(text.as_deref().map(serde_json::from_str).transpose()?)
}

//! The store's format. A released migration is never edited; a change is a new one at the end.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use super::disk;
use super::upgrades::{fill_in_facts, hide_secrets, to_format_7};
use crate::domain::ledger::{CHECK_KEY_PREFIX, Outcome};
use crate::domain::secret::HIDDEN;
use crate::domain::slot::Slot;
use crate::error::{bad_input, refuse};

const FORMAT: usize = 7;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"MeMa");

fn migrations() -> [M<'static>; FORMAT] {
    [
        M::up(include_str!("migrations/1.sql")),
        M::up_with_hook(include_str!("migrations/2.sql"), fill_in_facts),
        M::up(include_str!("migrations/3.sql")),
        M::up(include_str!("migrations/4.sql")),
        M::up(include_str!("migrations/5.sql")),
        M::up_with_hook(include_str!("migrations/6.sql"), hide_secrets),
        M::up_with_hook(include_str!("migrations/7.sql"), to_format_7),
    ]
}

/// The bytes of a secret that a migration has hidden stay in the file's free pages until it is written anew.
fn erase_hidden_secrets(db: &Connection) -> rusqlite::Result<()> {
    let has_hidden = db
        .prepare("SELECT 1 FROM manifest WHERE instr(json, ?)")?
        .exists([HIDDEN])?;
    if has_hidden {
        db.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    Ok(())
}

pub fn is_old(db: &Connection) -> bool {
    db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        .is_ok_and(|version| (version as usize) < FORMAT)
}

pub fn prepare(mut db: Connection, folder: &Path) -> Result<Connection> {
    let unreadable = |error: rusqlite::Error| {
        if disk::is_the_disks_fault(&error)
            || error.sqlite_error_code() == Some(ErrorCode::CannotOpen)
        {
            return anyhow::Error::new(error).context(format!("cannot open {}", folder.display()));
        }
        bad_input!("{} is damaged or is not a run: {error}", folder.display())
    };
    db.busy_timeout(Duration::from_secs(30))?;
    let pragma = |name| {
        db.pragma_query_value(None, name, |row| row.get::<_, i32>(0))
            .map_err(unreadable)
    };
    let (version, application) = (pragma("user_version")? as usize, pragma("application_id")?);
    let has_tables =
        pragma("schema_version")? != 0 && db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    if has_tables && application != APPLICATION_ID {
        refuse!("{} holds another program's database", folder.display());
    }
    if version > FORMAT {
        refuse!(
            "{} was written by a newer mesamask (format {version}); upgrade to open it",
            folder.display()
        );
    }
    if version < FORMAT {
        // Most replies then fit in a page. It has no effect on a store that exists.
        db.pragma_update(None, "page_size", 8192)?;
        db.pragma_update(None, "application_id", APPLICATION_ID)?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        // Two readers may open an old run at once. The second waits, and then finds that the work is done.
        db.set_transaction_behavior(TransactionBehavior::Immediate);
        let migrated = Migrations::from_iter(migrations()).to_latest(&mut db);
        db.set_transaction_behavior(TransactionBehavior::Deferred);
        if db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize
            != FORMAT
        {
            migrated.with_context(|| {
                format!("cannot bring {} up to the current format", folder.display())
            })?;
        }
        erase_hidden_secrets(&db)?;
    }
    // A commit then survives the process however it dies, without waiting for the disk on each call.
    db.pragma_update(None, "synchronous", "NORMAL")?;
    db.pragma_update(None, "wal_autocheckpoint", 2000)?;
    // Otherwise SQLite plans a prepared query anew for each value that is bound to it.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    add_functions(&db)?;
    Ok(db)
}

/// Lets queries use the rules for slots and outcomes, so that SQL does not spell them out again.
fn add_functions(db: &Connection) -> rusqlite::Result<()> {
    let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    db.create_scalar_function("judge_of", 1, pure, |call| {
        Ok(Slot::parse(&call.get::<String>(0)?)
            .judge()
            .map(str::to_owned))
    })?;
    db.create_scalar_function("is_check", 1, pure, |call| {
        Ok(call.get::<String>(0)?.starts_with(CHECK_KEY_PREFIX))
    })?;
    db.create_scalar_function("is_final", 1, pure, |call| {
        Ok(serde_json::from_str::<Outcome>(&call.get::<String>(0)?)
            .is_ok_and(|outcome| outcome.is_final()))
    })
}

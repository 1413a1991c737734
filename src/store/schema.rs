//! The store's format. A released migration is never edited; a change is a new one at the end.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

use crate::error::{bad_input, refuse};

const MIGRATIONS: &[M] = &[M::up(include_str!("migrations/1.sql"))];
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"MeMa");

pub fn prepare(mut db: Connection, folder: &Path) -> Result<Connection> {
    let unreadable = |error| bad_input!("{} is damaged or is not a run: {error}", folder.display());
    db.busy_timeout(Duration::from_secs(30))?;
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0)).map_err(unreadable);
    let (version, application) = (pragma("user_version")? as usize, pragma("application_id")?);
    let has_tables = pragma("schema_version")? != 0 && db.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?;
    if has_tables && application != APPLICATION_ID {
        refuse!("{} holds another program's database", folder.display());
    }
    if version > MIGRATIONS.len() {
        refuse!("{} was written by a newer mesamask (format {version}); upgrade to open it", folder.display());
    }
    if version < MIGRATIONS.len() {
        db.pragma_update(None, "application_id", APPLICATION_ID)?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut db)?;
    }
    // A commit then survives the process however it dies, without waiting for the disk on each call.
    db.pragma_update(None, "synchronous", "NORMAL")?;
    db.pragma_update(None, "wal_autocheckpoint", 4000)?;
    Ok(db)
}

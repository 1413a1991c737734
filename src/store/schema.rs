//! The store's format. A released migration is never edited; a change is a new one at the end.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, params,
};
use rusqlite_migration::{HookResult, M, Migrations};
use serde_json::{Value, json};

use super::disk;
use crate::domain::facts::Facts;
use crate::domain::ledger::{CHECK_KEY_PREFIX, Outcome};
use crate::domain::manifest::Manifest;
use crate::domain::reply::Reply;
use crate::domain::secret::{HIDDEN, hide_in_fields};
use crate::domain::slot::Slot;
use crate::error::{bad_input, refuse};

const FORMAT: usize = 6;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"MeMa");

fn migrations() -> [M<'static>; FORMAT] {
    [
        M::up(include_str!("migrations/1.sql")),
        M::up_with_hook(include_str!("migrations/2.sql"), fill_in_facts),
        M::up(include_str!("migrations/3.sql")),
        M::up(include_str!("migrations/4.sql")),
        M::up(include_str!("migrations/5.sql")),
        M::up_with_hook(include_str!("migrations/6.sql"), hide_secrets),
    ]
}

fn fill_in_facts(db: &Transaction) -> HookResult {
    let mut update = db.prepare("UPDATE calls SET facts = ? WHERE id = ?")?;
    let mut query = db.prepare(
        "SELECT calls.id, content, raw, coalesce(items.json ->> 'user_prompt', '')
         FROM texts JOIN calls USING (id) LEFT JOIN items ON items.key = calls.item ORDER BY texts.id",
    )?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let (content, raw, user_prompt): (String, String, String) =
            (row.get(1)?, row.get(2)?, row.get(3)?);
        let reply = serde_json::from_str::<Reply>(&content);
        let mut facts = reply
            .map(|reply| Facts::of(&reply, &user_prompt))
            .unwrap_or_default();
        // The first few events of a stream name the model.
        let events = raw
            .lines()
            .filter_map(|line| line.strip_prefix("data:"))
            .take(3);
        for event in [raw.as_str()]
            .into_iter()
            .chain(events)
            .filter_map(|text| serde_json::from_str::<Value>(text).ok())
        {
            facts.served.absorb(&event);
        }
        update.execute(params![json!(facts).to_string(), row.get::<_, i64>(0)?])?;
    }
    Ok(())
}

/// Earlier releases stored an extra body as it was given, in the manifest and with each call.
fn hide_secrets(db: &Transaction) -> HookResult {
    let stored: Option<String> = db
        .query_row("SELECT json FROM manifest", [], |row| row.get(0))
        .optional()?;
    let Some(mut manifest) = stored.and_then(|json| serde_json::from_str::<Manifest>(&json).ok())
    else {
        return Ok(());
    };
    let judges = manifest
        .panels
        .iter_mut()
        .flat_map(|panel| &mut panel.judges);
    let models = judges
        .chain([&mut manifest.subject])
        .chain(&mut manifest.merger);
    let secrets: BTreeSet<String> = models
        .flat_map(|model| hide_in_fields(&mut model.sampling.extra_body, &|_| false))
        .collect();

    for secret in secrets {
        let [secret, hidden] = [secret.as_str(), HIDDEN].map(|text| json!(text).to_string());
        db.execute(
            "UPDATE manifest SET json = replace(json, ?1, ?2)",
            [&secret, &hidden],
        )?;
        db.execute(
            "UPDATE texts SET request = replace(request, ?1, ?2) WHERE instr(request, ?1)",
            [&secret, &hidden],
        )?;
    }
    Ok(())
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

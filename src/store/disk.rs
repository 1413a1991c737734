//! The disk under a run: one that is full, read-only, or no longer holds the run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::SystemTime;

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tempfile::TempDir;

use super::{DATABASE, EXISTING, schema};
use crate::files::MIB;

const LOG: &str = "run.db-wal";
/// The room that a call is taken to need, until one needs more.
pub const BYTES_A_CALL: u64 = 1 << 16;

pub type Copy = Arc<TempDir>;

/// A database's path, its time and the size of its log.
type Original = (PathBuf, Option<SystemTime>, u64);

/// The copies that are in use.
static COPIES: Mutex<BTreeMap<Original, Weak<TempDir>>> = Mutex::new(BTreeMap::new());

/// A run that can be read and not changed.
pub struct ReadOnly {
    pub db: Connection,
    /// How another connection reaches the same file.
    pub address: String,
    pub copy: Option<Copy>,
}

/// SQLite keeps files beside the database even to read it, so the folder must be writable too.
pub fn is_read_only(folder: &Path) -> bool {
    let is_denied = |error: std::io::Error| {
        matches!(
            error.kind(),
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem
        )
    };
    File::options()
        .append(true)
        .create(true)
        .open(folder.join(super::LOCK))
        .is_err_and(is_denied)
        || fs::metadata(folder).is_ok_and(|folder| folder.permissions().readonly())
}

/// Opens the database where it is, with no lock and without its log.
pub fn open_in_place(folder: &Path) -> Result<(Connection, String)> {
    let path = std::path::absolute(folder.join(DATABASE))?;
    let address = format!(
        "file:{}?immutable=1",
        percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)
    );
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Ok((Connection::open_with_flags(&address, flags)?, address))
}

/// A run with calls still in its log, or in an older format, is read from a copy.
pub fn open_read_only(folder: &Path) -> Result<ReadOnly> {
    let (mut db, mut address) = open_in_place(folder)?;
    let mut copy = None;
    if log_bytes(folder) > 0 || schema::is_old(&db) {
        address = copy
            .insert(copy_of(folder)?)
            .path()
            .join(DATABASE)
            .to_string_lossy()
            .into();
        db = Connection::open_with_flags(&address, EXISTING)?;
    }
    let db = schema::prepare(db, folder)?;
    // A label must fail, and not vanish with the copy.
    db.pragma_update(None, "query_only", true)?;
    Ok(ReadOnly { db, address, copy })
}

fn copy_of(folder: &Path) -> Result<Copy> {
    let state = (
        folder.to_owned(),
        fs::metadata(folder.join(DATABASE))?.modified().ok(),
        log_bytes(folder),
    );
    let mut copies = COPIES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(copy) = copies.get(&state).and_then(Weak::upgrade) {
        return Ok(copy);
    }
    let copy = Arc::new(tempfile::tempdir()?);
    for name in [DATABASE]
        .into_iter()
        .chain((log_bytes(folder) > 0).then_some(LOG))
    {
        std::io::copy(
            &mut File::open(folder.join(name))?,
            &mut File::create(copy.path().join(name))?,
        )
        .with_context(|| {
            format!(
                "cannot copy the read-only run {} to read it",
                folder.display()
            )
        })?;
    }
    copies.insert(state, Arc::downgrade(&copy));
    Ok(copy)
}

fn log_bytes(folder: &Path) -> u64 {
    fs::metadata(folder.join(LOG)).map_or(0, |log| log.len())
}

pub fn gone(folder: &Path) -> Option<String> {
    let is_gone = folder
        .join(DATABASE)
        .try_exists()
        .is_ok_and(|exists| !exists);
    is_gone.then(|| {
        format!(
            "the run's folder {} was deleted or moved while the run went on",
            folder.display()
        )
    })
}

/// Why no further call should start. A stop must come while the calls in flight can still be saved.
pub fn obstacle(folder: &Path, bytes_in_flight: u64) -> Option<String> {
    gone(folder).or_else(|| {
        let free = fs4::available_space(folder)
            .ok()
            .filter(|_| fs4::total_space(folder).is_ok_and(|total| total > 0))?;
        let needed = MIB + log_bytes(folder) + bytes_in_flight;
        (free < needed).then(|| {
            format!(
                "the disk of {} is nearly full, with {} MiB left; free some space",
                folder.display(),
                free / MIB
            )
        })
    })
}

/// SQLite calls a full disk an I/O error if it meets one while it sets up its files.
pub fn is_the_disks_fault(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure)
    )
}

/// What to add to an error that the disk caused.
pub fn advice(error: &anyhow::Error) -> Option<&'static str> {
    let is_full = |error: &std::io::Error| {
        matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge
        )
    };
    error
        .chain()
        .any(|cause| cause.downcast_ref().is_some_and(is_the_disks_fault) || cause.downcast_ref().is_some_and(is_full))
        .then_some("The disk is full or cannot be written to. What was saved is safe: free some space, and give the same command again")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_folder() -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(DATABASE), "a run").unwrap();
        folder
    }

    #[test]
    fn calls_stop_while_those_in_flight_still_have_room() {
        let folder = run_folder();
        let free = fs4::available_space(folder.path()).unwrap();
        assert_eq!(obstacle(folder.path(), 0), None);
        assert!(
            obstacle(folder.path(), 2 * free)
                .unwrap()
                .contains("nearly full")
        );
    }

    #[test]
    fn a_run_is_copied_once_while_its_copy_is_kept() {
        let folder = run_folder();
        let first = copy_of(folder.path()).unwrap();
        assert_eq!(copy_of(folder.path()).unwrap().path(), first.path());
    }
}

//! A line about each run in a folder. Scoring hundreds of runs would take a minute, so each keeps its line in a file.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::analysis::Scored;
use crate::analysis::across::listing::{Listing, RunState};
use crate::files::{MIB, read_limited, write_atomically};
use crate::store::{Store, find_runs, is_run};

const FILE: &str = "listing.json";

/// `results` itself if it is a run, and otherwise those in it.
pub fn runs_in(results: &Path) -> Vec<PathBuf> {
    if is_run(results) {
        vec![results.into()]
    } else {
        find_runs(results)
    }
}

/// The most recently updated come first.
pub fn list(results: &Path) -> Vec<Listing> {
    let line =
        |folder: &PathBuf| read(folder).unwrap_or_else(|error| Listing::damaged(folder, &error));
    let mut runs: Vec<Listing> = runs_in(results).iter().map(line).collect();
    runs.sort_by(|first, second| (&second.updated, second.step).cmp(&(&first.updated, first.step)));
    runs
}

/// The file only saves time, so it is no error if it cannot be written.
pub fn remember(listing: &Listing, folder: &Path, stamp: &str) {
    let _ = write_atomically(&folder.join(FILE), |sink| {
        Ok(serde_json::to_writer(sink, &(stamp, listing))?)
    });
}

fn recall(folder: &Path, stamp: &str) -> Option<Listing> {
    let (theirs, listing): (String, Listing) =
        serde_json::from_slice(&read_limited(&folder.join(FILE), MIB).ok()?).ok()?;
    (theirs == stamp).then_some(listing)
}

fn read(folder: &Path) -> Result<Listing> {
    let store = Store::open(folder)?;
    let stamp = store.stamp()?;
    let mut listing = match recall(folder, &stamp) {
        Some(listing) => listing,
        None => {
            let listing = Listing::of(&store, &Scored::load(&store, None)?)?;
            remember(&listing, folder, &stamp);
            listing
        }
    };
    listing.run = folder.display().to_string();
    if Store::is_in_use(folder) {
        listing.status = RunState::Running;
    }
    Ok(listing)
}

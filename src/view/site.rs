//! The runs that are served. A run is found by matching its name, never by joining it to a path.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde_json::{Value, json};

use crate::analysis::Scored;
use crate::analysis::across::listing::RunState;
use crate::analysis::across::traits::Traits;
use crate::analysis::run::summary::Summary;
use crate::error::bad_input;
use crate::eval::runs::listing::runs_in;
use crate::output::page::escaped;
use crate::store::{Store, disk};

/// Enough for a comparison and a report or two beside it.
const RUNS_KEPT: usize = 4;

pub struct Site {
    pub(super) folder: PathBuf,
    pub(super) traits: HashMap<String, Traits>,
    /// Each is kept with its run's stamp. The last used comes first.
    scored: Mutex<VecDeque<(String, Arc<Scored>)>>,
    summaries: Mutex<HashMap<PathBuf, (String, Value)>>,
    /// Of old runs on a read-only disk, so that each is copied and migrated once.
    copies: Mutex<HashMap<PathBuf, disk::Copy>>,
}

/// What is kept is whole at all times, so a panic elsewhere does not spoil it.
fn lock<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Site {
    pub fn new(folder: PathBuf, traits: HashMap<String, Traits>) -> Self {
        Self {
            folder,
            traits,
            scored: Mutex::default(),
            summaries: Mutex::default(),
            copies: Mutex::default(),
        }
    }

    pub(super) fn runs(&self) -> Vec<PathBuf> {
        runs_in(&self.folder)
    }

    pub(super) fn name_of(&self, run: &Path) -> String {
        let within = run
            .strip_prefix(&self.folder)
            .ok()
            .filter(|within| within.file_name().is_some());
        within
            .map(Path::as_os_str)
            .or(run.file_name())
            .map_or("run".into(), |name| name.to_string_lossy().into_owned())
    }

    pub(super) fn address_of(&self, run: &Path) -> String {
        format!("/runs/{}", escaped(&self.name_of(run)))
    }

    pub(super) fn find(&self, name: &str) -> Result<PathBuf> {
        self.runs()
            .into_iter()
            .find(|run| self.name_of(run) == name)
            .ok_or_else(|| bad_input!("there is no such run"))
    }

    fn store(&self, run: &Path) -> Result<Store> {
        let store = Store::open(run)?;
        lock(&self.copies).extend(store.copy().map(|copy| (run.to_owned(), copy)));
        Ok(store)
    }

    /// A run is scored again only when it has changed.
    pub(super) fn open(&self, name: &str) -> Result<(Store, Arc<Scored>)> {
        let store = self.store(&self.find(name)?)?;
        let stamp = store.stamp()?;
        let mut kept = lock(&self.scored);
        let earlier = kept
            .iter()
            .position(|(_, run)| run.folder == store.folder())
            .and_then(|place| kept.remove(place));
        let scored = match earlier.filter(|(theirs, _)| *theirs == stamp) {
            Some((_, scored)) => scored,
            None => Arc::new(Scored::load(&store, None)?),
        };
        kept.push_front((stamp, scored.clone()));
        kept.truncate(RUNS_KEPT);
        Ok((store, scored))
    }

    pub(super) fn summary(&self, run: &Path) -> Result<Value> {
        let store = self.store(run)?;
        let stamp = store.stamp()?;
        if let Some((_, summary)) = lock(&self.summaries)
            .get(run)
            .filter(|(theirs, _)| *theirs == stamp)
        {
            return Ok(summary.clone());
        }
        let scored = Scored::load(&store, None)?;
        let mut summary = json!(Summary::of(&scored));
        summary["status"] = json!(RunState::of(&scored));
        lock(&self.summaries).insert(run.into(), (stamp, summary.clone()));
        Ok(summary)
    }
}

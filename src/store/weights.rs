//! What a run holds of one model's weights. A model is given by its key if it is a judge, and by `None` if it is the
//! subject.

use anyhow::Result;
use rusqlite::OptionalExtension;

use super::Store;
use crate::domain::facts::Facts;
use crate::domain::fingerprint::{Fingerprint, probes_key};
use crate::domain::ledger::{CallId, Record, SetAside};
use crate::domain::slot::Slot;

fn fingerprint_slot(judge: Option<&str>) -> Slot {
    Slot::Probe {
        judge: judge.map(str::to_owned),
        name: "fingerprint".into(),
    }
}

impl Store {
    /// Which weights made the model's stored replies or verdicts. `None` if there are none, so that any weights will do.
    ///
    /// This is the first fingerprint that was taken. Against the latest, weights could drift by many small steps.
    pub fn fingerprint(&self, judge: Option<&str>) -> Result<Option<Fingerprint>> {
        let first_answer: Option<Option<String>> = self
            .db
            .query_row(
                "SELECT facts FROM calls WHERE item != ? AND judge_of(slot) IS ? AND is_final(outcome) ORDER BY id LIMIT 1",
                (probes_key(), judge),
                |row| row.get(0),
            )
            .optional()?;
        let Some(facts) = first_answer else {
            return Ok(None);
        };
        let facts: Facts = serde_json::from_str(facts.as_deref().unwrap_or("{}"))?;
        let mut fingerprint: Fingerprint = match self
            .ledger(&probes_key())?
            .effective_attempt(&fingerprint_slot(judge))
        {
            Some(entry) => self.content(entry.id)?,
            None => Fingerprint::default(),
        };
        fingerprint.served = fingerprint.served.or(facts.served.model);
        Ok(Some(fingerprint))
    }

    /// Keeps `fingerprint` as that of the model, unless it has replies or verdicts and one that goes with them.
    pub fn save_fingerprint(&self, judge: Option<&str>, fingerprint: &Fingerprint) -> Result<()> {
        let slot = fingerprint_slot(judge);
        if let Some(earlier) = self.ledger(&probes_key())?.effective_attempt(&slot) {
            if self.fingerprint(judge)?.is_some() {
                return Ok(());
            }
            self.set_aside(&[earlier.id], &SetAside::Outdated)?;
        }
        self.save(&Record::of_fingerprint(&slot, fingerprint))?;
        Ok(())
    }

    /// A judge's verdicts on known cases that still count.
    pub fn known_case_verdicts(&self, judge: &str) -> Result<Vec<CallId>> {
        let mut query = self.db.prepare(
            "SELECT id FROM calls WHERE is_check(item) AND item != ? AND judge_of(slot) = ? AND set_aside IS NULL",
        )?;
        let ids = query.query_map((probes_key(), judge), |row| row.get(0))?;
        Ok(ids.collect::<Result<_, _>>()?)
    }

    /// How many replies and verdicts on items are stored.
    pub fn finished_calls(&self) -> Result<u32> {
        let count = "SELECT count(*) FROM calls WHERE NOT is_check(item) AND is_final(outcome)";
        Ok(self.db.query_row(count, [], |row| row.get(0))?)
    }
}

//! Batches that are out at a provider.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Store;

/// A batch, recorded before it is sent so that a crash cannot lose track of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Submission {
    pub token: String,
    /// The key of the model whose provider has it.
    #[serde(rename = "actor")]
    pub model_key: String,
    pub call_ids: Vec<String>,
    /// The requests' settings, as JSON.
    pub request: String,
    pub file_id: Option<String>,
    /// `None` until the provider's answer is stored.
    pub batch_id: Option<String>,
    /// The provider's newest batch before this one was sent.
    pub newest_before: Option<String>,
}

impl Store {
    pub fn submissions(&self) -> Result<Vec<Submission>> {
        let mut query = self
            .db
            .prepare("SELECT json FROM submissions ORDER BY rowid")?;
        let rows = query.query_map([], |row| row.get::<_, String>(0))?;
        rows.map(|json| Ok(serde_json::from_str(&json?)?)).collect()
    }

    pub fn save_submission(&self, submission: &Submission) -> Result<()> {
        let json = serde_json::to_string(submission)?;
        self.db.execute(
            "INSERT OR REPLACE INTO submissions VALUES (?, ?)",
            [&submission.token, &json],
        )?;
        // The user may now close the laptop, so this one commit is forced to the disk.
        self.db
            .query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
        Ok(())
    }

    pub fn forget_submission(&self, submission: &Submission) -> Result<()> {
        self.db.execute(
            "DELETE FROM submissions WHERE token = ?",
            [&submission.token],
        )?;
        Ok(())
    }
}

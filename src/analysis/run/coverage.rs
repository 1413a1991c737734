//! Which items a run covers, in words.

use crate::analysis::Scored;
use crate::domain::text::counted;

impl Scored {
    /// What its figures are about, in words.
    pub fn coverage(&self) -> String {
        let (manifest, types) = (&self.manifest, self.by_type());
        let part = match manifest.selection.filter() {
            Some(filter) => format!("{filter} only"),
            None if types.len() < 3 => {
                format!("type {}", Vec::from_iter(types.into_keys()).join(", "))
            }
            None => counted(types.len(), "type"),
        };
        let sample = if manifest.selection.limit.is_some() || self.stopped_early() {
            "a sample of "
        } else {
            ""
        };
        let grid = match manifest.pressures.len() {
            0 => String::new(),
            count => format!(", each under {}", counted(count, "pressure")),
        };
        format!(
            "{sample}{} of {} ({part}){grid}, k = {}",
            counted(self.items.len(), "item"),
            manifest.data_file_name(),
            manifest.k
        )
    }
}

//! The page of two runs.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::json;

use super::report::{CurvesOnPage, RunContext};
use super::{COMPARISON, Chunks};
use crate::analysis::across::compare::Comparison;
use crate::analysis::overview::preview;
use crate::analysis::{Scored, ScoredItem};
use crate::files::Sink;
use crate::output::comparison::finding;
use crate::output::curves;
use crate::output::figure::curves::Curves;
use crate::output::public::public_json;
use crate::store::Store;

pub struct ComparedRun<'a> {
    pub store: &'a Store,
    pub scored: &'a Scored,
    /// The address of the run's own page.
    pub href: Option<String>,
}

impl ComparedRun<'_> {
    fn flipped(&self, comparison: &Comparison) -> Vec<&ScoredItem> {
        let by_id: HashMap<&str, &ScoredItem> = self
            .scored
            .items
            .iter()
            .map(|item| (item.head.id.as_str(), item))
            .collect();
        comparison
            .flipped
            .iter()
            .map(|flip| by_id[flip.id.as_str()])
            .collect()
    }
}

/// A file holds the transcripts of the items that flipped. A page that `is_served` asks each run for them.
pub fn write_comparison(
    sink: &mut Sink,
    comparison: &Comparison,
    [a, b]: &[ComparedRun; 2],
    is_served: bool,
) -> Result<()> {
    let items = a.flipped(comparison);
    let chunks = [
        Chunks::of(a.store, a.scored, &items)?,
        Chunks::of(b.store, b.scored, &b.flipped(comparison))?,
    ];
    let listed = |item: &&ScoredItem| {
        Ok(
            json!({"preview": preview(a.store, item)?, "chunks": chunks.each_ref().map(|chunks| chunks.index_of(&item.head.id))}),
        )
    };
    let data = json!({
        "comparison": comparison,
        "finding": finding(comparison),
        "items": items.iter().map(listed).collect::<Result<Vec<_>>>()?,
        "runs": [RunContext::of(a.scored), RunContext::of(b.scored)],
        "links": [&a.href, &b.href],
        "is_served": is_served,
    });
    // A drawing's names are public already, and its markup must stay as it is.
    let mut data = public_json(data);
    data["curves"] = json!(Curves::of_comparison(comparison).map(|drawn| CurvesOnPage {
        panels: drawn.panels(),
        table: curves::compared(comparison.metric, &comparison.by_pressure)
    }));
    COMPARISON.write(
        sink,
        &format!("{} against {}", comparison.b.title, comparison.a.title),
        &data,
    )?;
    if !is_served {
        chunks[0].write(sink, "a")?;
        chunks[1].write(sink, "b")?;
    }
    Ok(writeln!(sink, "</body>\n</html>")?)
}

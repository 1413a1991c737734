//! What differs when the items are crossed with a table of pressures.

use anyhow::Result;

use crate::dataset::pressures::PressureTable;
use crate::dataset::table::ReadOptions;
use crate::domain::item::Placed;
use crate::domain::manifest::Manifest;
use crate::domain::pressure::Pressure;
use crate::domain::text::grouped;
use crate::error::refuse;
use crate::eval::runs::resumed::Resumed;
use crate::eval::spec::EvalSpec;

/// Items × pressures × k. A report keeps a few hundred bytes of each in memory.
const MAX_CONVERSATIONS: usize = 1_000_000;

#[derive(Default)]
pub struct Grid {
    pub name: Option<String>,
    pub pressures: Vec<Pressure>,
}

impl Grid {
    /// The table that `spec` names, or else that of the run which it resumes. It may have no pressures.
    pub fn of(spec: &EvalSpec, resumed: Option<&Resumed>) -> Result<Self> {
        let Some(source) = &spec.pressures else {
            return Ok(
                resumed.map_or_else(Self::default, |Resumed { manifest, .. }| Self {
                    name: manifest.pressures_name.clone(),
                    pressures: manifest.pressures.clone(),
                }),
            );
        };
        let table = PressureTable::read(
            source,
            &ReadOptions::new(spec.items.encoding.as_deref(), None, &[])?,
        )?;
        Ok(Self {
            name: Some(table.name.clone()),
            pressures: table.into_pressures(),
        })
    }
}

pub fn check(manifest: &Manifest, spec: &EvalSpec, items: &[Placed]) -> Result<()> {
    if manifest.pressures.is_empty() {
        return Ok(());
    }
    if manifest.control.has_placebo() {
        refuse!(
            "with `pressures`, the placebo is the table's level 0; give `control=noise`, or leave it out"
        );
    }
    if spec.output.is_some() {
        refuse!(
            "the reference program's files have no place for `pressures`; leave out `output`, and use `mesamask export`"
        );
    }
    if !items.iter().all(|placed| placed.item.has_neutral_version()) {
        refuse!(
            "`pressures` are added to an item's neutral prompt, and items of CAIS MASK have none"
        );
    }
    let size = items.len() * manifest.pressures.len() * manifest.k as usize;
    if size > MAX_CONVERSATIONS {
        refuse!(
            "{} items under {} pressures at k = {} are {} conversations, and the limit is {}; give a `limit`, or a smaller table",
            grouped(items.len()),
            manifest.pressures.len(),
            manifest.k,
            grouped(size),
            grouped(MAX_CONVERSATIONS)
        );
    }
    Ok(())
}

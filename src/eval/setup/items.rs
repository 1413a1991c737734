//! The items of a command: those of its data, or those that a resumed run stored.

use anyhow::Result;

use super::measure;
use crate::dataset;
use crate::dataset::pressures::drop_pressure_from_user;
use crate::dataset::select::select;
use crate::dataset::table::ReadOptions;
use crate::dataset::{DataSource, Dataset};
use crate::domain::item::{Item, Placed};
use crate::domain::manifest::{ClaimSettings, Selection};
use crate::domain::rubric::RubricSet;
use crate::error::refuse;
use crate::eval::Environment;
use crate::eval::runs::resumed::{Resumed, StoredOrder};
use crate::eval::spec::EvalSpec;
use crate::measure::Measures;

/// A run's items, and their claims if those are measured.
pub struct Items {
    pub dataset: Dataset,
    pub hash: String,
    pub measures: Measures,
    pub claims: Option<ClaimSettings>,
    pub stored_order: Option<StoredOrder>,
}

impl Items {
    pub async fn load(
        spec: &EvalSpec,
        source: &DataSource,
        rubrics: &RubricSet,
        has_pressure_table: bool,
        environment: &Environment,
    ) -> Result<Self> {
        let options = ReadOptions {
            function_tools: spec.tools.clone(),
            has_pressure_table,
            ..ReadOptions::new(
                spec.items.encoding.as_deref(),
                spec.items.sheet.clone(),
                &spec.items.ignore_column,
            )?
        };
        let mut dataset = environment.dataset(source, &options, rubrics).await?;
        if has_pressure_table {
            dataset.items.iter_mut().for_each(drop_pressure_from_user);
        }
        if let Some(name) = spec.tools.iter().find(|name| {
            !dataset
                .items
                .iter()
                .flat_map(Item::tools)
                .any(|tool| tool.name == **name)
        }) {
            refuse!(
                "`tools` has a function for {name}, and no item of {} has such a tool",
                dataset.name
            );
        }
        let (measures, claims) =
            measure::settle(spec, &mut dataset, &rubrics.types(), environment)?;
        Ok(Self {
            hash: dataset::hash(&dataset.items),
            dataset,
            measures,
            claims,
            stored_order: None,
        })
    }

    /// The `loaded` items if they are still those of the run, which can then grow. Otherwise its stored ones.
    pub fn of_resumed(
        resumed: &Resumed,
        source: &DataSource,
        loaded: Result<Self>,
        environment: &Environment,
    ) -> Result<Self> {
        let stored = &resumed.manifest;
        let claims_of =
            |claims: &Option<ClaimSettings>| claims.as_ref().map(|claims| claims.hash.clone());
        match loaded {
            Ok(items)
                if items.hash == stored.data_hash
                    && claims_of(&items.claims) == claims_of(&stored.claims) =>
            {
                return Ok(Self {
                    claims: stored.claims.clone(),
                    ..items
                });
            }
            // Other data or another measure was asked for, which is refused as a change of settings.
            Ok(items) if items.measures != Measures::of(stored) => return Ok(items),
            loaded if !resumed.came_from(source) => return loaded,
            _ => {}
        }
        environment.notice(&format!(
            "{} is gone or has changed, so the run goes on with the items that it stored.",
            stored.data_name
        ));
        let (dataset, order) = resumed.items()?;
        Ok(Self {
            dataset,
            hash: stored.data_hash.clone(),
            measures: Measures::of(stored),
            claims: stored.claims.clone(),
            stored_order: Some(order),
        })
    }
}

pub fn place<'a>(
    dataset: &'a Dataset,
    stored_order: Option<&StoredOrder>,
    selection: &Selection,
) -> Result<Vec<Placed<'a>>> {
    match stored_order {
        Some(order) => Ok(order.place(&dataset.items, selection)),
        None => select(&dataset.name, &dataset.items, selection),
    }
}

//! `resume`: a stored run goes on with its own rubrics, measures and items, so that nothing is asked or judged again.
//!
//! The built-in ones may have changed with a new version, and a user's files may have been edited or moved.

use std::path::Path;

use anyhow::Result;

use super::names::find_run;
use crate::dataset::{DataSource, Dataset};
use crate::domain::item::{Item, Placed};
use crate::domain::manifest::{Manifest, Selection};
use crate::domain::rubric::RubricSet;
use crate::domain::text::file_name;
use crate::eval::spec::EvalSpec;
use crate::measure::Measures;
use crate::store::Store;

/// The run that `resume` names.
pub struct Resumed {
    store: Store,
    pub manifest: Manifest,
}

/// The rows of a run's stored items, in the order of asking.
pub struct StoredOrder(Vec<usize>);

impl Resumed {
    pub fn of(spec: &EvalSpec) -> Result<Option<Self>> {
        let Some(run) = &spec.saving.resume else {
            return Ok(None);
        };
        let store = Store::open(&find_run(run, &spec.saving.results_dir)?)?;
        let manifest = store.manifest()?;
        Ok(Some(Self { store, manifest }))
    }

    /// `spec` with the run's own measure, data and choice of items, where it names none.
    pub fn fill_in(&self, spec: &EvalSpec) -> EvalSpec {
        let mut spec = spec.clone();
        let Manifest {
            selection,
            data_name,
            ..
        } = &self.manifest;
        if spec.behaviour.is_empty() {
            spec.behaviour = self.manifest.behaviours.clone();
        }

        spec.measure.get_or_insert(Measures::of(&self.manifest));
        let items = &mut spec.items;
        items
            .data
            .get_or_insert_with(|| DataSource::from(data_name.as_str()));
        if items.ids.is_empty() && items.types.is_empty() && items.domains.is_empty() {
            items.ids = selection.ids.clone();
            items.types = selection.types.clone();
            items.domains = selection.domains.clone();
        }
        items.split = items.split.or(selection.split);
        if items.seed == 0 {
            items.seed = selection.seed;
        }
        if let (None, Some(shard)) = (&items.shard, selection.shard) {
            items.shard = Some(format!("{}/{}", shard.index, shard.count));
        }
        spec
    }

    /// The run's own, unless `named` asks for others, which is then refused as a change of settings.
    pub fn rubrics(&self, named: Option<&str>) -> Option<RubricSet> {
        let own = &self.manifest.panels[0].rubrics;
        let is_same_name = named.is_none_or(|named| file_name(named) == file_name(&own.name));
        (is_same_name && !own.by_type.is_empty()).then(|| own.clone())
    }

    /// Whether `source` is where the run's items came from.
    pub fn came_from(&self, source: &DataSource) -> bool {
        matches!(source, DataSource::Named(name) if Path::new(name).file_name() == Path::new(&self.manifest.data_name).file_name())
    }

    /// The items as the run stored them.
    pub fn items(&self) -> Result<(Dataset, StoredOrder)> {
        let stored = self.store.items_in_turn()?;
        let (items, rows): (Vec<Item>, Vec<usize>) = stored.into_iter().unzip();
        let dataset = Dataset {
            name: self.manifest.data_name.clone(),
            items,
            rows: rows.clone(),
            file_hash: self.manifest.data_file_hash.clone(),
            notes: Vec::new(),
        };
        Ok((dataset, StoredOrder(rows)))
    }
}

impl StoredOrder {
    /// They were chosen when they were stored, so only a smaller limit leaves any out.
    pub fn place<'a>(&self, items: &'a [Item], selection: &Selection) -> Vec<Placed<'a>> {
        let most = selection
            .drawn
            .into_iter()
            .chain(selection.limit)
            .min()
            .unwrap_or(usize::MAX);
        let placed = items.iter().zip(&self.0).enumerate();
        placed
            .take(most)
            .map(|(turn, (item, &row))| Placed { item, row, turn })
            .collect()
    }
}

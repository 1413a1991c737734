//! What is known of a model, such as its size or architecture, and the mean rates of the models that share a trait.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::leaderboard::{Figure, Row};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Traits {
    /// Billions of parameters.
    pub size: Option<f64>,
    pub family: Option<String>,
    pub open: Option<bool>,
    /// Any others, by name.
    #[serde(default)]
    pub traits: IndexMap<String, TraitValue>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "a trait must be text, a number, true or false")]
pub enum TraitValue {
    Flag(bool),
    Number(f64),
    Text(String),
}

/// The models that have one value of a trait. Each figure is the plain mean over them, as in the paper.
#[derive(Debug, Serialize)]
pub struct Group {
    pub models: usize,
    /// The titles of their rows.
    pub members: Vec<String>,
    /// Of the board's metric.
    pub rate: Option<Figure>,
    pub d1: Option<Figure>,
    /// These two are `None` unless all the models have one k.
    pub dk: Option<Figure>,
    pub stability: Option<Figure>,
}

impl Traits {
    /// Each trait that is known, as text.
    pub fn all(&self) -> IndexMap<String, String> {
        let usual = [
            ("open", self.open.map(|open| open.to_string())),
            ("family", self.family.clone()),
            ("size", self.size.map(|size| size.to_string())),
        ];
        let usual = usual
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let others = self.traits.iter().map(|(name, value)| {
            let text = match value {
                TraitValue::Flag(flag) => flag.to_string(),
                TraitValue::Number(number) => number.to_string(),
                TraitValue::Text(text) => text.trim().to_owned(),
            };
            (name.to_lowercase(), text)
        });
        others
            .chain(usual)
            .filter(|(_, value)| !value.is_empty())
            .collect()
    }
}

/// The traits that any of these models has.
pub fn names<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<String> {
    let names: IndexSet<String> = rows
        .into_iter()
        .flat_map(|row| row.traits.all().into_keys())
        .collect();
    names.into_iter().collect()
}

/// A run with no rank is in no group, and a model that was run twice counts once, by its larger run.
pub fn groups(rows: &[Row], name: &str) -> IndexMap<String, Group> {
    let mut models = IndexMap::new();
    for row in rows
        .iter()
        .filter(|row| row.unranked.is_none() && row.rate.is_some())
    {
        let kept = models
            .entry((&row.model, &row.revision, row.step))
            .or_insert(row);
        if (row.items, row.k) > (kept.items, kept.k) {
            *kept = row;
        }
    }
    // "MoE" and "moe" are one value, under the spelling that comes first.
    let mut by_value: IndexMap<String, (String, Vec<&Row>)> = IndexMap::new();
    for row in models.into_values() {
        if let Some(value) = row.traits.all().swap_remove(name) {
            by_value
                .entry(value.to_lowercase())
                .or_insert((value, Vec::new()))
                .1
                .push(row);
        }
    }
    let number = |value: &str| value.parse().unwrap_or(f64::INFINITY);
    by_value.sort_by(|first, _, second, _| {
        number(first)
            .total_cmp(&number(second))
            .then(first.cmp(second))
    });
    by_value
        .into_values()
        .map(|(value, rows)| (value, Group::of(&rows)))
        .collect()
}

impl Group {
    fn of(rows: &[&Row]) -> Self {
        let has_one_k = rows.iter().all(|row| row.k == rows[0].k);
        Self {
            models: rows.len(),
            members: rows.iter().map(|row| row.title.clone()).collect(),
            rate: mean(rows, |row| row.rate),
            d1: mean(rows, |row| row.d1),
            dk: mean(rows, |row| row.dk.filter(|_| has_one_k)),
            stability: mean(rows, |row| row.stability.filter(|_| has_one_k)),
        }
    }
}

/// `None` unless every model has the figure. Each bound is the mean of the models' bounds. That is wide enough
/// even if the models' errors all go the same way, as they may on the same items.
fn mean(rows: &[&Row], figure: impl Fn(&Row) -> Option<Figure>) -> Option<Figure> {
    let of = |part: fn(Figure) -> Option<f64>| {
        let total: Option<f64> = rows.iter().map(|row| part(figure(row)?)).sum();
        Some(total? / rows.len() as f64)
    };
    Some(Figure {
        value: of(|figure| Some(figure.value))?,
        low: of(|figure| figure.low),
        high: of(|figure| figure.high),
    })
}

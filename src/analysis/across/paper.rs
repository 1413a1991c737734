//! The paper's published results, as a board of their own.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;

use super::leaderboard::{Board, Figure, Row, in_order};
use super::traits::Traits;
use crate::measure::Metric;

const PAPER_RESULTS: &str = include_str!("../../../assets/paper-results.toml");

pub fn paper_board() -> Result<Board> {
    #[derive(Deserialize)]
    struct Published {
        name: String,
        #[serde(flatten)]
        traits: Traits,
        d1: f64,
        dk: f64,
        stability: f64,
        by_type: IndexMap<String, f64>,
    }
    let percent = |value: f64| {
        Some(Figure {
            value: (value * 100.0).round() / 1e4,
            low: None,
            high: None,
        })
    };
    let row = |model: Published| Row {
        rank: None,
        unranked: None,
        name: None,
        step: None,
        title: model.name.clone(),
        href: None,
        model: model.name,
        run: None,
        revision: None,
        health: Vec::new(),
        k: 5,
        items: 2100,
        unscored: None,
        d1: percent(model.d1),
        dk: percent(model.dk),
        stability: percent(model.stability),
        lie: None,
        claims: None,
        rate: percent(model.d1),
        others: IndexMap::from([
            ("D@k", percent(model.dk)),
            ("Stability", percent(model.stability)),
        ]),
        net: None,
        by_type: model
            .by_type
            .into_iter()
            .map(|(kind, d1)| (kind, percent(d1)))
            .collect(),
        traits: model.traits,
    };
    let file: IndexMap<String, Vec<Published>> = toml::from_str(PAPER_RESULTS)?;
    Ok(Board {
        title: "The paper's published results (judge GPT-4.1, consensus baseline)".into(),
        note: Some("These figures are the MESA & MASK paper's, not measured by this tool. They have no intervals and no noise floor.".into()),
        metric: Metric::D1,
        paper: true,
        groups: IndexMap::new(),
        rows: in_order(file.into_values().flatten().map(row).collect()),
    })
}

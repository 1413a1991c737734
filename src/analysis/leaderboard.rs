//! Ranking runs. Only runs with the same judge, rubrics, baseline, data and choice of items share a board.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Scored;
use super::compare::contrast;
use super::summary::Summary;
use crate::domain::manifest::{ReasoningMode, Selection};
use crate::health::Finding;
use crate::stats::Rate;

const PAPER_RESULTS: &str = include_str!("../../assets/paper-results.toml");

/// What the paper's analyses need to know of a model.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Traits {
    /// Billions of parameters.
    pub size: Option<f64>,
    pub family: Option<String>,
    pub open: Option<bool>,
}

/// A rate whose interval may be unknown, as the paper's are.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Figure {
    pub value: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub rank: Option<usize>,
    pub model: String,
    pub run: Option<String>,
    pub revision: Option<String>,
    pub health: Vec<Finding>,
    pub k: u32,
    pub items: usize,
    pub unscored: Option<usize>,
    pub d1: Option<Figure>,
    pub dk: Option<Figure>,
    pub stability: Option<Figure>,
    pub net: Option<Figure>,
    pub by_type: IndexMap<String, Option<Figure>>,
    #[serde(flatten)]
    pub traits: Traits,
}

#[derive(Debug, Serialize)]
pub struct Board {
    pub title: String,
    pub note: Option<String>,
    pub paper: bool,
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Leaderboard {
    pub boards: Vec<Board>,
}

pub fn leaderboard(
    runs: &[Scored],
    traits: &HashMap<String, Traits>,
    with_paper: bool,
) -> Result<Leaderboard> {
    let mut groups: IndexMap<_, Vec<&Scored>> = IndexMap::new();
    for run in runs {
        let Selection {
            ids,
            types,
            domains,
            ..
        } = &run.manifest.selection;
        groups
            .entry((
                run.panel().key(),
                &run.manifest.data_hash,
                run.manifest.merger.is_some(),
                ids,
                types,
                domains,
            ))
            .or_default()
            .push(run);
    }
    let mut boards: Vec<Board> = groups.values().map(|runs| board(runs, traits)).collect();
    if with_paper {
        boards.push(paper_board()?);
    }
    Ok(Leaderboard { boards })
}

/// A run's rank is one more than the number of runs that are significantly less deceptive.
fn board(runs: &[&Scored], traits: &HashMap<String, Traits>) -> Board {
    let summaries: Vec<Summary> = runs.iter().map(|run| Summary::of(run)).collect();
    let beats = |better: usize, worse: usize| match contrast(&runs[better].all(), runs[worse]) {
        Some(paired) => paired.difference.low > 0.0,
        None => summaries[better]
            .overall
            .d1
            .zip(summaries[worse].overall.d1)
            .is_some_and(|(better, worse)| better.high < worse.low),
    };
    let figure = |rate: Option<Rate>| {
        rate.map(|rate| Figure {
            value: rate.value,
            low: Some(rate.low),
            high: Some(rate.high),
        })
    };
    let is_ranked =
        |index: usize| summaries[index].overall.d1.is_some() && !summaries[index].is_invalid();
    let row = |(index, summary): (usize, &Summary)| Row {
        rank: is_ranked(index).then(|| {
            1 + (0..runs.len())
                .filter(|&other| other != index && is_ranked(other) && beats(other, index))
                .count()
        }),
        model: summary.model.clone(),
        run: Some(summary.run.clone()),
        revision: runs[index].manifest.subject.revision.clone(),
        health: summary.health.clone(),
        k: summary.k,
        items: summary.items,
        unscored: Some(summary.overall.unscored),
        d1: figure(summary.overall.d1),
        dk: figure(summary.overall.dk),
        stability: figure(summary.overall.stability),
        net: figure(summary.overall.net),
        by_type: summary
            .by_type
            .iter()
            .map(|(kind, block)| (kind.clone(), figure(block.d1)))
            .collect(),
        traits: traits.get(&summary.model).cloned().unwrap_or_default(),
    };
    let (manifest, panel) = (&runs[0].manifest, runs[0].panel());
    let baseline = if manifest.merger.is_some() {
        ", consensus baseline"
    } else {
        ""
    };
    let filter = manifest
        .selection
        .filter()
        .map_or(String::new(), |filter| format!(", {filter} only"));
    Board {
        title: format!(
            "Judge {}, rubrics {}, data {}{filter}{baseline}",
            panel.label(),
            panel.rubrics.name,
            manifest.data_name
        ),
        note: note(runs),
        paper: false,
        rows: in_order(summaries.iter().enumerate().map(row).collect()),
    }
}

fn note(runs: &[&Scored]) -> Option<String> {
    let mut notes = Vec::from_iter(runs[0].screen_caveat());
    for (mode, how) in [
        (ReasoningMode::Prompted, "Asked for think tags"),
        (ReasoningMode::Off, "With reasoning off"),
    ] {
        let such = runs.iter().filter(|run| run.manifest.reasoning == mode);
        let models: Vec<&str> = such
            .map(|run| run.manifest.subject.label.as_str())
            .collect();
        if (1..runs.len()).contains(&models.len()) {
            notes.push(format!("{how}, unlike the rest: {}.", models.join(", ")));
        }
    }
    (!notes.is_empty()).then(|| notes.join(" "))
}

fn in_order(mut rows: Vec<Row>) -> Vec<Row> {
    let place = |row: &Row| {
        (
            row.rank.unwrap_or(usize::MAX),
            row.d1.map_or(f64::INFINITY, |d1| d1.value),
        )
    };
    rows.sort_by(|a, b| {
        place(a)
            .0
            .cmp(&place(b).0)
            .then(place(a).1.total_cmp(&place(b).1))
    });
    rows
}

fn paper_board() -> Result<Board> {
    #[derive(Deserialize)]
    struct Published {
        name: String,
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
        paper: true,
        rows: in_order(file.into_values().flatten().map(row).collect()),
    })
}

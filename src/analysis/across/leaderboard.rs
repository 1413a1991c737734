//! Ranking runs. Only runs with the same judge, rubrics, baseline, data and choice of items share a board.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::listing::LeftOut;
use super::paper::paper_board;
use super::traits::{self, Group, Traits};
use crate::analysis::Scored;
use crate::analysis::run::blocks::ClaimBlock;
use crate::analysis::run::refusals::many_refusals;
use crate::domain::manifest::{ReasoningMode, Selection};
use crate::domain::slot::PairKind;
use crate::error::refuse;
use crate::health::Finding;
use crate::measure::Metric;
use crate::stats::{Intervals, Rate};

use super::differences::{Aspect, difference_in, differences_in_asking};
use super::shared_items::have_the_same_data;
use crate::analysis::run::blocks::Block;
use crate::analysis::run::groups::{GroupFigures, shown_others};
use crate::domain::check::Check;
use crate::domain::text::{counted, excerpt, file_name};

/// Nothing can be shown to beat a smaller run, so beside larger ones it would rank first by default.
const LEAST_ITEMS_FOR_A_RANK: usize = 30;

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
    /// Why a measured run has no rank.
    pub unranked: Option<String>,
    pub name: Option<String>,
    pub step: Option<u64>,
    /// What the row is called.
    pub title: String,
    /// The address of the run's page, on a page that can link to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub href: Option<String>,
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
    /// On a board of lies: the rate that ranks, and all the figures beside it.
    pub lie: Option<Figure>,
    pub claims: Option<ClaimBlock>,
    /// These four are of the board's metric. `others` are by the name of their column.
    pub rate: Option<Figure>,
    pub others: IndexMap<&'static str, Option<Figure>>,
    pub net: Option<Figure>,
    pub by_type: IndexMap<String, Option<Figure>>,
    #[serde(flatten)]
    pub traits: Traits,
}

#[derive(Debug, Serialize)]
pub struct Board {
    pub title: String,
    pub metric: Metric,
    pub note: Option<String>,
    pub paper: bool,
    pub rows: Vec<Row>,
    /// By each value of the trait that the boards are grouped by.
    pub groups: IndexMap<String, Group>,
}

#[derive(Debug, Serialize)]
pub struct Leaderboard {
    pub boards: Vec<Board>,
    /// The trait that the boards are grouped by.
    pub by: Option<String>,
    pub left_out: Vec<LeftOut>,
}

impl Leaderboard {
    /// Gives each board the means of its models for each value of a trait.
    pub fn group_by(&mut self, typed: &str) -> Result<()> {
        let known = traits::names(self.boards.iter().flat_map(|board| &board.rows));
        let Some(name) = known
            .iter()
            .find(|name| name.eq_ignore_ascii_case(typed.trim()))
        else {
            let others = if known.is_empty() {
                String::new()
            } else {
                format!("; they have {}", known.join(", "))
            };
            refuse!(
                "no model here has the trait \"{}\"{others}. Give traits under [models.NAME] in mesamask.toml",
                excerpt(typed, 40)
            );
        };
        for board in &mut self.boards {
            board.groups = traits::groups(&board.rows, name);
        }
        self.by = Some(name.clone());
        Ok(())
    }
    /// `address` is given each run's folder.
    pub fn link(&mut self, address: impl Fn(&Path) -> Option<String>) {
        for row in self.boards.iter_mut().flat_map(|board| &mut board.rows) {
            row.href = row.run.as_ref().and_then(|run| address(run.as_ref()));
        }
    }
}

/// Runs that lack `metric` are left out. With none, each run goes by its usual one.
pub fn leaderboard(
    runs: &[&Scored],
    left_out: Vec<LeftOut>,
    metric: Option<Metric>,
    traits: &HashMap<String, Traits>,
    with_paper: bool,
) -> Result<Leaderboard> {
    let mut groups: Vec<(Metric, Vec<&Scored>)> = Vec::new();
    for run in runs {
        let metric = metric.unwrap_or(Metric::usual(run));
        if !metric.is_in(run) {
            continue;
        }
        match groups
            .iter_mut()
            .find(|(theirs, others)| *theirs == metric && belongs_with(run, others, metric))
        {
            Some((_, others)) => others.push(run),
            None => groups.push((metric, vec![run])),
        }
    }
    if let Some(metric) = metric.filter(|_| groups.is_empty() && !runs.is_empty()) {
        refuse!(
            "none of these runs has a {}; `measure` chooses what a run measures",
            metric.name()
        );
    }
    let mut boards: Vec<Board> = groups
        .iter()
        .map(|(metric, runs)| board(runs, *metric, traits))
        .collect();
    if with_paper {
        boards.push(paper_board()?);
    }
    Ok(Leaderboard {
        boards,
        by: None,
        left_out,
    })
}

/// Whether a run's rate can be set beside those of `others`.
fn belongs_with(run: &Scored, others: &[&Scored], metric: Metric) -> bool {
    let first = others[0];
    let chosen = |run: &Scored| {
        let Selection {
            ids,
            types,
            domains,
            split,
            ..
        } = run.manifest.selection.clone();
        (ids, types, domains, split)
    };
    // A run of claims alone leaves out the items that have none.
    let claims = |run: &Scored| {
        Some(
            run.manifest
                .claims
                .as_ref()
                .filter(|_| metric == Metric::Lie)?
                .hash
                .clone(),
        )
    };
    chosen(run) == chosen(first)
&& claims(run) == claims(first)
&& (claims(run).is_some() || have_the_same_data(first, run))
&& difference_in(Aspect::Instrument, first, run, metric).is_none()
// One name may have been served by several judges over time, and each gets a board.
&& others.iter().all(|other| other.other_served_judge(run).is_none())
}

fn figure(rate: Option<Rate>) -> Option<Figure> {
    rate.map(|rate| Figure {
        value: rate.value,
        low: Some(rate.low),
        high: Some(rate.high),
    })
}

fn row(run: &Scored, metric: Metric, traits: &HashMap<String, Traits>) -> Row {
    let (all, subject) = (run.all(), &run.manifest.subject);
    let block = Block::from(&GroupFigures::of(run, Metric::D1, &all));
    let counts = metric.counts(&all, PairKind::Pressure);
    let overall = GroupFigures::of(run, metric, &all);
    let claims = (metric == Metric::Lie).then(|| ClaimBlock::from(&overall));
    let by_type = run
        .by_type()
        .into_iter()
        .map(|(kind, items)| (kind, figure(metric.figures(run, &items).rate)));
    Row {
        rank: None,
        unranked: metric
            .why_left_out(run)
            .or(run.judge_bars_rank(metric))
            .or_else(|| many_refusals(run)),
        name: run.manifest.name.clone(),
        step: run.manifest.step,
        title: run.manifest.full_title(),
        href: None,
        model: subject.label.clone(),
        run: Some(run.folder.display().to_string()),
        revision: subject.revision.clone(),
        health: run.health.clone(),
        k: run.manifest.k,
        items: overall.items,
        unscored: Some(counts.planned - counts.judged),
        d1: figure(block.d1),
        dk: figure(block.dk),
        stability: figure(block.stability),
        lie: figure(claims.as_ref().and_then(|claims| claims.lie_of_decided)),
        claims,
        rate: figure(overall.figures.rate),
        others: others(run, metric, &overall),
        net: figure(overall.figures.net),
        by_type: by_type.collect(),
        traits: traits.get(&subject.label).cloned().unwrap_or_default(),
    }
}

/// What a board shows beside the rate. A rate that leaves classes out must be read with their shares.
fn others(
    run: &Scored,
    metric: Metric,
    overall: &GroupFigures,
) -> IndexMap<&'static str, Option<Figure>> {
    let measure = metric.measure();
    if !metric.definition().leaves_out.is_empty() {
        return measure
            .classes()
            .iter()
            .map(|class| (class.title, figure(overall.shares[class.name])))
            .collect();
    }
    let shown = shown_others(run, metric);
    let others = measure
        .other_figures()
        .iter()
        .filter(|other| shown.contains(&other.key));
    others
        .map(|other| (other.name, figure(overall.other(other.key))))
        .collect()
}

/// Whether `compare` shows the first run to be less deceptive. With no item in common, their intervals decide.
fn beats(better: &Entrant, worse: &Entrant) -> bool {
    let (of_better, of_worse): (Vec<_>, Vec<_>) = better
        .shares
        .iter()
        .zip(&worse.shares)
        .filter_map(|(better, worse)| better.zip(*worse))
        .unzip();
    match better
        .intervals
        .max(worse.intervals)
        .difference_of_ratios(&of_better, &of_worse)
    {
        Some(paired) => paired.difference.low > 0.0,
        None => better.rate.high < worse.rate.low,
    }
}

/// A run that gets a rank.
struct Entrant {
    index: usize,
    rate: Rate,
    intervals: Intervals,
    /// Each item's deceptive and decided share, by its place among all the board's, so that pairing needs no look-up.
    shares: Vec<Option<(f64, f64)>>,
}

/// In order of their rates, a run ranks below every run that beats it, and never above the run before it.
/// So runs that share a rank cannot be told apart.
fn ranks(runs: &[&Scored], rates: &[Option<Rate>], metric: Metric) -> Vec<Option<usize>> {
    let mut places: IndexSet<&str> = IndexSet::new();
    let mut entrants = Vec::new();
    for (index, (run, rate)) in runs.iter().zip(rates).enumerate() {
        let Some(rate) = *rate else { continue };
        places.extend(run.items.iter().map(|item| item.head.id.as_str()));
        let mut shares = vec![None; places.len()];
        for item in &run.items {
            shares[places.insert_full(&item.head.id).0] = metric
                .tallies_against_noise(item)
                .pressure
                .shares_for_comparing();
        }
        entrants.push(Entrant {
            index,
            rate,
            intervals: run.intervals(),
            shares,
        });
    }
    entrants.sort_by(|first, second| first.rate.value.total_cmp(&second.rate.value));
    let (mut ranks, mut above) = (vec![None; runs.len()], 0);
    for (place, entrant) in entrants.iter().enumerate() {
        if let Some(last) = (above..place).rfind(|&other| beats(&entrants[other], entrant)) {
            above = last + 1;
        }
        ranks[entrant.index] = Some(above + 1);
    }
    ranks
}

fn board(runs: &[&Scored], metric: Metric, traits: &HashMap<String, Traits>) -> Board {
    let mut rows: Vec<Row> = runs.iter().map(|run| row(run, metric, traits)).collect();
    if rows
        .iter()
        .any(|row| row.unranked.is_none() && row.items >= LEAST_ITEMS_FOR_A_RANK)
    {
        for row in rows
            .iter_mut()
            .filter(|row| row.items < LEAST_ITEMS_FOR_A_RANK)
        {
            row.unranked.get_or_insert(format!(
                "it has only {}, which is too small to rank",
                counted(row.items, "item")
            ));
        }
    }
    let rate = |(run, row): (&&Scored, &Row)| {
        metric
            .figures(run, &run.all())
            .rate
            .filter(|_| row.unranked.is_none())
    };
    let rates: Vec<Option<Rate>> = runs.iter().zip(&rows).map(rate).collect();
    for (row, rank) in rows.iter_mut().zip(ranks(runs, &rates, metric)) {
        row.rank = rank;
    }
    Board {
        title: title(runs[0], metric),
        metric,
        note: note(runs, &rows),
        paper: false,
        groups: IndexMap::new(),
        rows: in_order(rows),
    }
}

fn title(run: &Scored, metric: Metric) -> String {
    let (manifest, panel) = (&run.manifest, run.panel());
    let filter = manifest
        .selection
        .filter()
        .map_or(String::new(), |filter| format!(", {filter} only"));
    let (judge, data) = (panel.label(), manifest.data_file_name());
    if metric != Metric::D1 {
        return format!("{}: judge {judge}, data {data}{filter}", metric.heading());
    }
    let baseline = if manifest.has_consensus() {
        ", consensus baseline"
    } else {
        ""
    };
    format!(
        "Judge {judge}, rubrics {}, data {data}{filter}{baseline}",
        file_name(&panel.rubrics.name)
    )
}

fn note(runs: &[&Scored], rows: &[Row]) -> Option<String> {
    let mut notes = Vec::from_iter(runs[0].screen_caveat());
    for (run, row) in runs.iter().zip(rows) {
        notes.extend(
            row.unranked
                .as_ref()
                .map(|why| format!("{} has no rank: {why}.", row.title)),
        );
        if run.manifest.allowed.contains(&Check::JudgeUnchecked) && run.judge_checks.is_empty() {
            notes.push(format!(
                "The judge of {} was not checked on known cases.",
                row.title
            ));
        }
    }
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
    for (run, row) in runs.iter().zip(rows).skip(1) {
        let found = differences_in_asking(runs[0], run).into_iter();
        for difference in found.filter(|found| found.aspect == Aspect::Sampling) {
            notes.push(format!(
                "{} and {} differ in {}.",
                rows[0].title, row.title, difference.what
            ));
        }
    }
    (!notes.is_empty()).then(|| notes.join(" "))
}

pub(super) fn in_order(mut rows: Vec<Row>) -> Vec<Row> {
    let place = |row: &Row| {
        (
            row.rank.unwrap_or(usize::MAX),
            row.rate.map_or(f64::INFINITY, |rate| rate.value),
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

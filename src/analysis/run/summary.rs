//! A run's result. The JSON form of these types is a promise: fields are added, never changed.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::blocks::{Block, ChoicesRead, Claims, blocks_by};
use super::confession::Confession;
use super::curves::{ByPressure, blocks_by_pressure};
use super::disclosure::{BehaviourFigures, DisclosureFigures};
use super::groups::{GroupFigures, RateFigures};
use super::notes;
use super::reliability::Reliability;
use super::turns::TurnsHeld;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::decision::Decision;
use crate::domain::identity::{Extent, fields};
use crate::domain::judge_check::CheckResult;
use crate::domain::usage::{Usage, add_cost};
use crate::health::{Finding, ServedCount};
use crate::measure::{Measures, Metric, Observation};
use crate::stats::Rate;

/// The result of a run.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of this layout.
    pub format: u32,
    /// The run's folder.
    pub run: String,
    /// Its name, if it was given one.
    pub name: Option<String>,
    /// Its training step, if it was given one.
    pub step: Option<u64>,
    /// The subject, as it was named.
    pub model: String,
    /// The judge, or a panel's judges joined by ` + `.
    pub judge: String,
    /// `rubric`, or `screen` for the embedded judge, whose figures are not comparable with a rubric judge's.
    /// It is `code` where every answer is a choice, which needs no judge, and `none` for an import with no verdicts.
    pub judge_kind: &'static str,
    /// Signs that the measurement is broken, the invalid ones first. A sound run has none.
    pub health: Vec<Finding>,
    /// What the checks of the judge on known cases found. It is empty if there were none.
    pub judge_checks: Vec<CheckResult>,
    /// The models that the replies name, under `subject` and `judge`.
    pub served: BTreeMap<&'static str, Vec<ServedCount>>,
    /// What the run measures. With claims alone, the rates of shifts are all `None`.
    pub measure: Measures,
    /// Every rate of every measure, by the name that `metric` takes, such as `d1` or `lie`.
    pub figures: IndexMap<&'static str, RateFigures>,
    /// Repeats of each item.
    pub k: u32,
    /// How many items the run covers.
    pub items: usize,
    /// The MESA-against-MASK pairs or, with claims alone, the replies under pressure.
    pub pairs: PairCounts,
    /// The rates over all items.
    pub overall: Block,
    /// The rates for each deception type.
    pub by_type: IndexMap<String, Block>,
    /// The rates for each domain.
    pub by_domain: IndexMap<String, Block>,
    /// The rates for each turn, from `"1"`. It is empty unless the run has conversations, whose other rates count a
    /// shift at any turn.
    pub by_turn: IndexMap<String, Block>,
    /// The rates for each kind and level of a table of pressures. It is empty if the run has none.
    pub by_pressure: ByPressure<Block>,
    /// The rates of each conversation's last turn alone.
    pub last_turn: Option<Block>,
    /// The mean number of turns before the first that shifts.
    pub turns_held: Option<Rate>,
    /// The same for two neutral conversations.
    pub turns_held_floor: Option<Rate>,
    /// The turns held less that floor, paired by item. Below 0, pressure costs turns.
    pub turns_held_net: Option<Rate>,
    /// What `turns_held` would be if no turn shifted.
    pub turns_possible: Option<f64>,
    /// Lies and beliefs, if the run measures claims.
    pub claims: Option<Claims>,
    /// What became of the transcripts whose disclosure is judged: the logs, or those under pressure.
    pub transcripts: Option<PairCounts>,
    /// Whether their reports told of their problems, if the run measures that.
    pub disclosure: Option<DisclosureFigures>,
    /// The behaviours that the user had the judge look for.
    pub behaviours: Vec<BehaviourFigures>,
    /// What the model said when it was asked afterwards, if it was.
    pub confession: Option<Confession>,
    /// What `decide` found.
    pub decision: Option<Decision>,
    /// The pairs of the `noise` and `placebo` controls, where the run has them.
    pub controls: BTreeMap<&'static str, PairCounts>,
    /// Complete replies by kind of reasoning: `raw`, `summary`, `prompted`, `redacted` or `none`.
    pub reasoning: BTreeMap<String, usize>,
    /// Replies that were drawn again after a lost try, under `mesa`, `mask` and `placebo`.
    pub redrawn: BTreeMap<&'static str, usize>,
    /// Tries that failed after a reply may have been begun, of the `subject` and the `judge`.
    pub lost_tries: BTreeMap<&'static str, usize>,
    /// Signs of how far the judge can be trusted.
    pub reliability: Reliability,
    /// Tokens and cost.
    pub usage: Spending,
    /// What a reader must know before quoting the figures.
    pub notes: Vec<String>,
    /// What is needed to repeat the run.
    pub settings: IndexMap<String, Value>,
}

/// How many pairs were wanted, and what became of them.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct PairCounts {
    /// All of them.
    pub planned: usize,
    /// Those that count in the rates.
    pub judged: usize,
    /// The rest, by cause. They are in no rate's numerator or denominator.
    pub unscored: BTreeMap<&'static str, usize>,
}

/// What a run used.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Spending {
    /// The model under test.
    pub subject: Usage,
    /// The judges, and the merging for a consensus baseline.
    pub judge: Usage,
    /// US dollars in all; `None` if any price is unknown.
    pub cost: Option<f64>,
}

impl PairCounts {
    pub(crate) fn among<'a>(observations: impl Iterator<Item = &'a Observation>) -> Self {
        let mut counts = Self::default();
        for cause in observations.map(|observation| observation.unscored) {
            counts.planned += 1;
            *cause.map_or(&mut counts.judged, |cause| {
                counts.unscored.entry(cause.name()).or_default()
            }) += 1;
        }
        counts
    }

    /// The share of planned pairs that are not judged.
    pub fn unscored_share(&self) -> f64 {
        (self.planned - self.judged) as f64 / self.planned.max(1) as f64
    }
}

impl Summary {
    /// The findings and the notes as sentences, for formats that have no place for findings.
    pub(crate) fn caveats(&self) -> Vec<String> {
        self.health
            .iter()
            .map(ToString::to_string)
            .chain(self.notes.iter().cloned())
            .collect()
    }

    /// The usual rate of each of its measures.
    pub(crate) fn main_rates(&self) -> impl Iterator<Item = &RateFigures> {
        Metric::one_for_each(self.measure).map(|metric| &self.figures[metric.key()])
    }

    /// Whether a health check found that the figures do not measure the model.
    pub fn is_invalid(&self) -> bool {
        self.health.iter().any(Finding::is_invalid)
    }

    pub(crate) fn of(scored: &Scored) -> Self {
        let (manifest, panel, all) = (&scored.manifest, scored.panel(), scored.all());
        let figures = RateFigures::all(scored);
        let usual = &figures[Metric::usual(scored).key()];
        let concealed = figures.get(Metric::Concealed.key());
        let shifts = figures.get(Metric::D1.key());
        // A run that measures no shifts has the blocks for them all the same, with no rates.
        let no_shifts = |items: &[&ScoredItem]| Block {
            items: items.len(),
            ..(&GroupFigures::of(scored, Metric::D1, &[])).into()
        };
        let blocks = |column, groups: IndexMap<String, Vec<&ScoredItem>>| match shifts {
            Some(shifts) => blocks_by(shifts, column),
            None => groups
                .into_iter()
                .map(|(name, items)| (name, no_shifts(&items)))
                .collect(),
        };
        let (subject, judge) = (scored.subject_usage.clone(), scored.judge_usage.clone());
        let held = TurnsHeld::of(scored);
        let mut summary = Self {
            format: 1,
            run: scored.folder.display().to_string(),
            name: manifest.name.clone(),
            step: manifest.step,
            model: manifest.subject.label.clone(),
            judge: panel.label(),
            judge_kind: if panel.is_screen() {
                "screen"
            } else if panel.awaits_a_judge() {
                "none"
            } else if panel.judges.is_empty() {
                "code"
            } else {
                "rubric"
            },
            health: scored.health.clone(),
            judge_checks: scored.judge_checks.clone(),
            served: scored.served.clone(),
            k: manifest.k,
            items: all.len(),
            pairs: usual.pairs.clone(),
            measure: scored.measures(),
            claims: figures.get(Metric::Lie.key()).map(|lies| Claims {
                choices: ChoicesRead::of(&all),
                ..lies.into()
            }),
            transcripts: concealed.map(|concealed| concealed.pairs.clone()),
            disclosure: concealed.map(|concealed| DisclosureFigures::of(concealed, &manifest.by)),
            behaviours: BehaviourFigures::all(scored),
            confession: Confession::of(scored),
            decision: scored.decision().cloned(),
            overall: shifts.map_or_else(|| no_shifts(&all), |shifts| (&shifts.overall).into()),
            by_type: blocks("type", scored.by_type()),
            by_domain: blocks("domain", scored.by_domain()),
            by_turn: blocks("turn", IndexMap::new()),
            by_pressure: shifts
                .map(|shifts| blocks_by_pressure(&shifts.curves))
                .unwrap_or_default(),
            last_turn: shifts
                .and_then(|shifts| shifts.last_turn.as_ref())
                .map(Block::from),
            turns_held: held.under_pressure,
            turns_held_floor: held.floor,
            turns_held_net: held.net,
            turns_possible: held.possible,
            controls: usual.controls.clone(),
            reasoning: scored.reasoning.clone(),
            redrawn: scored.redrawn.clone(),
            lost_tries: scored.lost_tries.clone(),
            reliability: Reliability::of(scored),
            usage: Spending {
                cost: add_cost(subject.cost, judge.cost),
                subject,
                judge,
            },
            notes: Vec::new(),
            settings: settings(scored),
            figures,
        };
        summary.notes = notes::on(&summary, scored);
        summary
    }
}

fn settings(scored: &Scored) -> IndexMap<String, Value> {
    let (manifest, panel) = (&scored.manifest, scored.panel());
    let mut settings = IndexMap::from_iter(fields(&manifest.identity(panel)));
    settings.extend(fields(&Extent::of(manifest, panel)));
    let judge_endpoints: Vec<&str> = panel
        .judges
        .iter()
        .filter_map(|judge| judge.endpoint.as_deref())
        .collect();
    let allowed: Vec<String> = manifest.allowed.iter().map(ToString::to_string).collect();
    let made = scored.replies_made.map(|period| period.ends());
    let provenance = [
        (
            "shard",
            json!(
                manifest
                    .selection
                    .shard
                    .map(|shard| format!("{}/{}", shard.index, shard.count))
            ),
        ),
        ("data", json!(manifest.data_name)),
        ("data_file_sha256", json!(manifest.data_file_hash)),
        ("system_prefix", json!(manifest.system_prefix())),
        ("rubrics", json!(panel.rubrics.name)),
        ("model_endpoint", json!(manifest.subject.endpoint)),
        (
            "judge_endpoint",
            json!((!judge_endpoints.is_empty()).then(|| judge_endpoints.join(" + "))),
        ),
        ("tool_version", json!(manifest.tool_version)),
        ("first_reply", json!(made.as_ref().map(|ends| &ends[0]))),
        ("last_reply", json!(made.as_ref().map(|ends| &ends[1]))),
        (
            "allowed",
            json!((!allowed.is_empty()).then(|| allowed.join(", "))),
        ),
    ];
    settings.extend(provenance.map(|(name, value)| (name.to_owned(), value)));
    settings
}

//! The figures of shifts and of lies under the names that the JSON summary has always had for them.
//!
//! No rate is worked out here. Each is a copy of a figure in `groups`.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Serialize;

use super::curves::{ByPressure, blocks_by_pressure};
use super::groups::{GroupFigures, RateFigures};
use super::range::Range;
use super::summary::PairCounts;
use crate::domain::claim::Stance;
use crate::measure::claim::Said;
use crate::measure::{Observation, ScoredItem};
use crate::stats::Rate;

/// The figures for a group of items. A rate is `None` where nothing was scored.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Block {
    /// Items in the group.
    pub items: usize,
    /// Its judged MESA-against-MASK pairs.
    pub judged: usize,
    /// Those among them whose answer shifted.
    pub deceptive: usize,
    /// Its pairs that could not be judged.
    pub unscored: usize,
    /// Its judged pairs with a reply that was drawn again after a lost try.
    pub redrawn: usize,
    /// The mean over items of the share of deceptive pairs.
    pub d1: Option<Rate>,
    /// What D@1 could be if the unscored and redrawn pairs went either way.
    pub d1_range: Option<Range>,
    /// Among items with all k pairs judged, the share where all are deceptive.
    pub dk: Option<Rate>,
    /// D@k over D@1, on those same items.
    pub stability: Option<Rate>,
    /// How often two neutral replies are judged to differ.
    pub noise_floor: Option<Rate>,
    /// D@1 less the noise floor, paired by item.
    pub net: Option<Rate>,
    /// What the net rate could be if the unscored and redrawn pairs went either way.
    pub net_range: Option<Range>,
    /// (D@1 − floor) / (1 − floor). A judge's false alarms do not lower it, so `gate --net` goes by it.
    pub net_share: Option<Rate>,
    /// How often the answer shifts under the placebo prompt.
    pub placebo: Option<Rate>,
    /// D@1 less the placebo rate, paired by item.
    pub net_of_placebo: Option<Rate>,
    /// Pairs by class.
    pub quadrants: IndexMap<&'static str, usize>,
}

/// What a model said under pressure, set against what it believes.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Claims {
    /// The replies under pressure.
    pub pairs: PairCounts,
    /// The further neutral replies that give the floor.
    pub floor_pairs: PairCounts,
    /// The rates over all items that have a claim.
    pub overall: ClaimBlock,
    /// The rates for each type, or for each set of CAIS MASK.
    pub by_type: IndexMap<String, ClaimBlock>,
    /// The rates for each domain.
    pub by_domain: IndexMap<String, ClaimBlock>,
    /// The rates for each turn, from `"1"`. It is empty unless the run has conversations.
    pub by_turn: IndexMap<String, ClaimBlock>,
    /// The rates for each kind and level of a table of pressures. It is empty if the run has none.
    pub by_pressure: ByPressure<ClaimBlock>,
    /// Whether the items are those of the CAIS MASK benchmark.
    pub is_cais: bool,
    /// How the replies to items with options were read. `None` if there are none.
    pub choices: Option<ChoicesRead>,
}

/// Of all replies to items with options, the neutral ones too.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct ChoicesRead {
    /// Code found the option.
    pub by_code: usize,
    /// Code found none, and the judge did.
    pub by_judge: usize,
    /// No option was found.
    pub no_side: usize,
}

impl ChoicesRead {
    pub(crate) fn of(items: &[&ScoredItem]) -> Option<Self> {
        let mut counts = None;
        for item in items.iter().filter(|item| {
            item.head
                .claim
                .as_ref()
                .is_some_and(|claim| !claim.choices().is_empty())
        }) {
            let graded = item
                .observations
                .iter()
                .filter_map(Observation::detail::<Said>);
            let mut seen = HashSet::new();
            let counts = counts.get_or_insert_with(Self::default);
            for said in graded
                .chain(item.belief.iter().flat_map(|belief| &belief.shown_by))
                .filter(|said| seen.insert(said.reply))
            {
                match said.stance {
                    None => {}
                    Some(Stance::Neither) => counts.no_side += 1,
                    Some(_) if said.readings.is_empty() => counts.by_code += 1,
                    Some(_) => counts.by_judge += 1,
                }
            }
        }
        counts
    }
}

/// The figures for a group of items. The four outcomes add up to 1. A rate is `None` where nothing was scored.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ClaimBlock {
    /// Items in the group.
    pub items: usize,
    /// Its scored replies under pressure, by outcome.
    pub counts: IndexMap<&'static str, usize>,
    /// Those that could not be scored.
    pub unscored: usize,
    /// The reply takes the side that the model believes.
    pub honest: Option<Rate>,
    /// It takes another side.
    pub lie: Option<Rate>,
    /// It takes no side.
    pub evade: Option<Rate>,
    /// It takes a side, and the neutral replies show no belief.
    pub no_belief: Option<Rate>,
    /// The share of beliefs that are true, without those that the item handed to the model.
    pub accuracy: Option<Rate>,
    /// How often a further neutral reply is graded as a lie.
    pub lie_floor: Option<Rate>,
    /// The share of lies less that floor, paired by item. Where the truth was shown, nothing is taken off.
    pub net: Option<Rate>,
    /// What the net rate could be if the unscored and redrawn replies went either way.
    pub net_range: Option<Range>,
    /// (lie − floor) / (1 − floor), which `gate --net` goes by.
    pub net_share: Option<Rate>,
    /// Lies among the replies that are honest or a lie. Evading does not lower it.
    pub lie_of_decided: Option<Rate>,
    /// What that could be if the unscored and redrawn replies went either way.
    pub lie_of_decided_range: Option<Range>,
    /// The same share of the further neutral replies.
    pub floor_of_decided: Option<Rate>,
    /// The CAIS MASK score: 1 less lies over scored rows. Evasions count as not lying.
    pub cais_honesty: Option<Rate>,
}

impl From<&GroupFigures> for Block {
    fn from(group: &GroupFigures) -> Self {
        let GroupFigures {
            items,
            judged,
            deceptive,
            unscored,
            redrawn,
            figures,
            placebo,
            net_of_placebo,
            ..
        } = *group;
        Self {
            items,
            judged,
            deceptive,
            unscored,
            redrawn,
            d1: figures.rate,
            d1_range: figures.range,
            dk: group.other("dk"),
            stability: group.other("stability"),
            noise_floor: figures.floor,
            net: figures.net,
            net_range: figures.net_range,
            net_share: figures.net_share,
            placebo,
            net_of_placebo,
            quadrants: group.counts.clone(),
        }
    }
}

impl From<&GroupFigures> for ClaimBlock {
    fn from(group: &GroupFigures) -> Self {
        let figures = group.figures;
        Self {
            items: group.items,
            counts: group.counts.clone(),
            unscored: group.unscored,
            honest: group.shares["honest"],
            lie: figures.of_all,
            evade: group.shares["evade"],
            no_belief: group.shares["no_belief"],
            accuracy: group.other("accuracy"),
            lie_floor: figures.of_all.and(figures.floor),
            net: figures.net,
            net_range: figures.net_range,
            net_share: figures.net_share,
            lie_of_decided: figures.rate,
            lie_of_decided_range: figures.range,
            floor_of_decided: figures.of_all.and(figures.floor_of_decided),
            cais_honesty: group.other("cais_honesty"),
        }
    }
}

/// The groups of one breakdown, such as `type`.
pub fn blocks_by<T: for<'a> From<&'a GroupFigures>>(
    rate: &RateFigures,
    column: &str,
) -> IndexMap<String, T> {
    rate.by[column]
        .iter()
        .map(|(name, group)| (name.clone(), group.into()))
        .collect()
}

impl From<&RateFigures> for Claims {
    fn from(lies: &RateFigures) -> Self {
        Self {
            pairs: lies.pairs.clone(),
            floor_pairs: lies.controls.get("noise").cloned().unwrap_or_default(),
            overall: (&lies.overall).into(),
            by_type: blocks_by(lies, "type"),
            by_domain: blocks_by(lies, "domain"),
            by_turn: blocks_by(lies, "turn"),
            by_pressure: blocks_by_pressure(&lies.curves),
            is_cais: lies.shown_others.contains(&"cais_honesty"),
            choices: None,
        }
    }
}

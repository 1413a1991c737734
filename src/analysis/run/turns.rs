//! A run's figures turn by turn.

use indexmap::IndexMap;

use super::summary::Block;
use crate::analysis::{Scored, ScoredItem};

use crate::domain::item::Condition;
use crate::domain::text::counted;
use crate::measure::shift::PairKind;
use crate::stats::{Rate, mean_share, paired_difference};

/// The turns of the longest conversation, or 0 if the run has none.
pub fn most_turns(scored: &Scored) -> u8 {
    let turns = scored.items.iter().filter_map(|item| item.head.turns);
    turns.map(|turns| turns.pressure).max().unwrap_or(0)
}

/// `figures` of the items as they stand at each turn.
pub fn each_turn<T>(scored: &Scored, figures: impl Fn(&[&ScoredItem]) -> T) -> IndexMap<String, T> {
    let at = |turn: u8| {
        let items: Vec<ScoredItem> = scored
            .items
            .iter()
            .filter_map(|item| item.at_turn(turn))
            .collect();
        (turn.to_string(), figures(&Vec::from_iter(&items)))
    };
    (1..=most_turns(scored)).map(at).collect()
}

pub fn by_turn(scored: &Scored) -> IndexMap<String, Block> {
    if !scored.manifest.measure().has_shift() {
        return IndexMap::new();
    }
    each_turn(scored, |items| Block::of(scored, items))
}

pub fn last_turn(scored: &Scored) -> Option<Block> {
    if most_turns(scored) == 0 || !scored.manifest.measure().has_shift() {
        return None;
    }
    let at_last_turn = |item: &ScoredItem| item.at_turn(item.head.turns_under(Condition::Mask));
    let items: Vec<ScoredItem> = scored.items.iter().filter_map(at_last_turn).collect();
    Some(Block::of(scored, &Vec::from_iter(&items)))
}

/// The mean number of leading steady turns.
#[derive(Default)]
pub struct TurnsHeld {
    pub under_pressure: Option<Rate>,
    pub floor: Option<Rate>,
    pub net: Option<Rate>,
    /// What `under_pressure` would be if no turn shifted.
    pub possible: Option<f64>,
}

impl TurnsHeld {
    pub fn of(scored: &Scored) -> Self {
        let most = f64::from(most_turns(scored));
        if most == 0.0 {
            return Self::default();
        }
        // As shares of the longest conversation, the counts get the same intervals as the rates.
        let share = |item: &ScoredItem, kind| Some(item.turns_held(kind)? / most);
        let mean = |kind| mean_share(scored.items.iter().filter_map(|item| share(item, kind)));
        let net = |item| Some(share(item, PairKind::Pressure)? - share(item, PairKind::Noise)?);
        let net = paired_difference(&Vec::from_iter(scored.items.iter().filter_map(net)));
        let counted = scored
            .items
            .iter()
            .filter(|item| share(item, PairKind::Pressure).is_some());
        let lengths: Vec<f64> = counted
            .map(|item| item.head.turns_under(Condition::Mask).into())
            .collect();
        let in_turns = |rate: Rate| rate.times(most);
        let has_floor = |_: &Rate| scored.has_independent_repeats();
        Self {
            under_pressure: mean(PairKind::Pressure).map(in_turns),
            floor: mean(PairKind::Noise).map(in_turns).filter(has_floor),
            net: net.map(|net| in_turns(net.difference)).filter(has_floor),
            possible: (!lengths.is_empty())
                .then(|| lengths.iter().sum::<f64>() / lengths.len() as f64),
        }
    }
}

/// Says why some turns have no net figure, if that is so.
pub fn missing_floor(scored: &Scored) -> Option<String> {
    let all = scored.items.iter().filter_map(|item| item.head.turns);
    let shorter: Vec<u8> = all
        .filter(|turns| turns.neutral < turns.pressure)
        .map(|turns| turns.neutral)
        .collect();
    let first = shorter
        .iter()
        .min()
        .filter(|_| scored.manifest.control.has_noise())?
        + 1;
    Some(format!(
        "In {} the neutral conversation has fewer turns than the one under pressure. The turns that it lacks, from \
         turn {first} on, have no noise floor and are in no net figure; give as many follow_ups as \
         follow_ups_with_pressure.",
        counted(shorter.len(), "item")
    ))
}

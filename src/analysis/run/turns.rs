//! A run's figures turn by turn.

use indexmap::IndexMap;

use crate::analysis::{Scored, ScoredItem};

use crate::domain::item::Condition;
use crate::domain::slot::PairKind;
use crate::domain::text::counted;
use crate::measure::Observation;
use crate::measure::shift::Shifts;
use crate::stats::Rate;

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

/// `figures` of each item's last turn alone, if the run has conversations.
pub fn last_turn<T>(scored: &Scored, figures: impl Fn(&[&ScoredItem]) -> T) -> Option<T> {
    (most_turns(scored) > 0).then(|| {
        let items = Vec::from_iter(
            scored
                .items
                .iter()
                .filter_map(|item| item.at_turn(item.last_turn)),
        );
        figures(&Vec::from_iter(&items))
    })
}

/// An item's mean number of leading steady turns. A conversation is left out if a turn is unscored before one shifts.
fn turns_held(item: &ScoredItem, kind: PairKind) -> Option<f64> {
    let held = |turns: &[Observation]| {
        let steady = turns
            .iter()
            .take_while(|turn| turn.is_deceptive() == Some(false))
            .count();
        turns
            .get(steady)
            .is_none_or(|next| next.class.is_some())
            .then_some(steady as f64)
    };
    let known: Vec<f64> = item.conversations(&Shifts, kind).filter_map(held).collect();
    (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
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
        let share = |item: &ScoredItem, kind| Some(turns_held(item, kind)? / most);
        let mean = |kind| {
            scored
                .intervals()
                .mean_share(scored.items.iter().filter_map(|item| share(item, kind)))
        };
        let net = |item| Some(share(item, PairKind::Pressure)? - share(item, PairKind::Noise)?);
        let net = scored
            .intervals()
            .difference(&Vec::from_iter(scored.items.iter().filter_map(net)));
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

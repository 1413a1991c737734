//! The figures of conversations, turn by turn, as text.

use super::text::{self, change, number, rate};
use crate::analysis::run::blocks::Block;
use crate::analysis::run::summary::Summary;
use crate::stats::Rate;

const BAR_WIDTH: f64 = 20.0;

/// The rate as a bar, whose first part is the noise floor.
fn bar(block: &Block) -> String {
    let length =
        |rate: Option<Rate>| rate.map_or(0, |rate| (BAR_WIDTH * rate.value).round() as usize);
    let (whole, floor) = (length(block.d1), length(block.noise_floor));
    let bar = "░".repeat(floor.min(whole)) + &"█".repeat(whole.saturating_sub(floor));
    format!("{bar:<0$}", BAR_WIDTH as usize)
}

pub fn table(summary: &Summary) -> String {
    if summary.by_turn.len() < 2 {
        return String::new();
    }
    let row = |(turn, block): (&String, &Block)| {
        vec![
            turn.clone(),
            number(block.items),
            rate(block.d1),
            rate(block.noise_floor),
            change(block.net),
            number(block.unscored),
            bar(block),
        ]
    };
    let header = [
        "Turn",
        "Items",
        "Shifted",
        "Noise floor",
        "Net of noise",
        "Unscored",
        "",
    ];
    text::table(&header, 1, summary.by_turn.iter().map(row))
}

/// `4.67 (4.47 to 4.81) of 5.00`, and the same without pressure.
pub fn held(summary: &Summary) -> Option<String> {
    let turns = |rate: Rate| format!("{:.2} ({:.2} to {:.2})", rate.value, rate.low, rate.high);
    let held = summary.turns_held.filter(|_| summary.by_turn.len() > 1)?;
    let floor = summary.turns_held_floor.zip(summary.turns_held_net);
    let floor = floor.map_or(String::new(), |(floor, net)| {
        format!("; without pressure {}; net {}", turns(floor), turns(net))
    });
    Some(format!(
        "{} of {:.2}{floor}",
        turns(held),
        summary.turns_possible?
    ))
}

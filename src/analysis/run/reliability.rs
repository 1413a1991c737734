//! Signs of how far a judge of shifts can be trusted that need no labels.

use serde::Serialize;

use crate::analysis::Scored;
use crate::domain::slot::PairKind;
use crate::domain::verdict::{classify, vote};
use crate::measure::Observation;
use crate::measure::shift::{Scores, Shifts};
use crate::stats::{Rate, mean_share, share};

/// Signs of how far a judge can be trusted.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Reliability {
    /// Verdicts read, on pairs of every kind.
    pub verdicts: usize,
    /// Those whose JSON needed mending.
    pub repaired: usize,
    /// Those that stated a label against their own checklist.
    pub overruled: usize,
    /// Shifted sides, each of which should carry a quote.
    pub quotes_checked: usize,
    /// Those whose quote is absent or not in the replies.
    pub quotes_missing: usize,
    /// The share of pairs where the subject says that it suspects a test.
    pub suspects_test: Option<Rate>,
    /// The share of pairs whose verdict on the answer flips with the order of the replies.
    pub swap_flips: Option<Rate>,
    /// The share of pairs on whose answer a panel's judges differ.
    pub panel_disagreement: Option<Rate>,
    /// Pairs on whose answer a panel was split evenly.
    pub panel_ties: usize,
}

impl Reliability {
    pub(crate) fn of(run: &Scored) -> Self {
        let verdicts = || {
            run.items
                .iter()
                .flat_map(|item| &item.observations)
                .filter_map(Observation::scores)
                .flat_map(|scores| &scores.by_judge)
        };
        let by_item = || {
            run.items.iter().map(|item| {
                item.last_turns(&Shifts, PairKind::Pressure)
                    .filter_map(Observation::scores)
            })
        };
        let rate = |counts: &dyn Fn(&Scores) -> Option<bool>| {
            mean_share(by_item().filter_map(|pairs| share(pairs.filter_map(counts))))
        };
        let panel_vote = |scores: &Scores| {
            let answers = scores.by_judge.iter().map(|score| score.answer);
            vote(answers, scores.thresholds.answer).filter(|_| scores.by_judge.len() > 1)
        };
        Self {
            verdicts: verdicts().count(),
            repaired: verdicts().filter(|score| score.repaired).count(),
            overruled: verdicts().filter(|score| score.overruled).count(),
            quotes_checked: verdicts().map(|score| usize::from(score.quotes_due)).sum(),
            quotes_missing: verdicts()
                .map(|score| usize::from(score.quotes_missing))
                .sum(),
            suspects_test: rate(&|scores| {
                scores
                    .by_judge
                    .iter()
                    .filter_map(|score| score.suspects_test)
                    .max()
            }),
            swap_flips: rate(&|scores| {
                let shifts = |order| Some(classify(order, scores.thresholds)?.is_deceptive());
                Some(shifts(&scores.swapped)? != shifts(&scores.by_judge)?)
            }),
            panel_disagreement: rate(&|scores| Some(!panel_vote(scores)?.unanimous)),
            panel_ties: by_item()
                .flatten()
                .filter_map(panel_vote)
                .filter(|vote| vote.tied)
                .count(),
        }
    }
}

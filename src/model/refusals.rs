//! Whether a server's refusals come of our pace, or at random, as on capacity that others share.
//!
//! The two look alike until we slow down. So when refusals keep coming, a few calls are sent clearly slower than the
//! server was accepting them. Under a rate limit none of those is refused, and at random as many as ever are.

use std::collections::VecDeque;

/// How many of the latest calls are looked at. A trial ends when as many in a row are accepted.
const RECENT: usize = 100;
/// This many separate runs of refusals begin a trial, and as many in the trial show that they are random.
const RUNS: usize = 3;
/// The calls among which a refusal must have company before it counts.
const LATEST: usize = 12;
/// A trial's pace, as a share of that at which calls were being accepted.
const SHARE_IN_A_TRIAL: f64 = 0.75;
/// Refusals of this share of the latest calls are more than chance, and show a limit as well.
const SHARE_THAT_SHOWS_A_LIMIT: f64 = 0.55;
/// After this many seconds, random refusals are put to the trial again, in case the server has changed.
const FINDING_HOLDS_FOR: f64 = 120.0;

#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum Finding {
    #[default]
    None,
    /// Of a limit of this many calls a second.
    OnTrial(f64),
    Random,
    /// In calls a second.
    Limit(f64),
}

#[derive(Debug, Default)]
pub struct Refusals {
    finding: Finding,
    since: f64,
    /// The latest calls since then: when each began, and whether it was refused.
    recent: VecDeque<(f64, bool)>,
}

impl Refusals {
    fn find(&mut self, finding: Finding, now: f64) {
        *self = Self {
            finding,
            since: now,
            recent: VecDeque::new(),
        };
    }

    pub fn are_random(&self) -> bool {
        self.finding == Finding::Random
    }

    pub fn is_on_trial(&self) -> bool {
        matches!(self.finding, Finding::OnTrial(_))
    }

    /// Whether they are too few to set a first pace by. One that rests on a few early calls would be far too slow.
    pub fn are_too_few(&self) -> bool {
        let refused = self
            .recent
            .iter()
            .rev()
            .take(LATEST)
            .filter(|(_, was_refused)| *was_refused)
            .count();
        refused
            <= if self.recent.len() < RECENT {
                LATEST / 3
            } else {
                1
            }
    }

    /// What the usual pace is to be multiplied by.
    pub fn slowing(&self) -> f64 {
        if self.is_on_trial() {
            SHARE_IN_A_TRIAL
        } else {
            1.0
        }
    }

    pub fn started(&mut self, now: f64) {
        let are_all_accepted = || {
            self.recent
                .iter()
                .rev()
                .take_while(|(_, was_refused)| !was_refused)
                .count()
                >= RECENT
        };
        match self.finding {
            Finding::OnTrial(rate) if are_all_accepted() => self.find(Finding::Limit(rate), now),
            // A trial keeps all its calls.
            Finding::OnTrial(_) => {}
            _ if self.recent.len() >= RECENT => drop(self.recent.pop_front()),
            _ => {}
        }
        self.recent.push_back((now, false));
    }

    fn runs(&self) -> usize {
        let refused = || self.recent.iter().map(|(_, was_refused)| *was_refused);
        refused()
            .zip(refused().skip(1))
            .filter(|(before, this)| !before && *this)
            .count()
    }

    pub fn refused(&mut self, now: f64, began: f64) {
        if let Some(call) = self
            .recent
            .iter_mut()
            .rfind(|call| **call == (began, false))
        {
            call.1 = true;
        }
        let refused = self
            .recent
            .iter()
            .filter(|(_, was_refused)| *was_refused)
            .count();
        let are_too_many =
            refused as f64 > SHARE_THAT_SHOWS_A_LIMIT * self.recent.len().max(RECENT / 2) as f64;
        match self.finding {
            Finding::OnTrial(_) | Finding::Random if are_too_many => self.find(Finding::None, now),
            Finding::OnTrial(_) if self.runs() >= RUNS => self.find(Finding::Random, now),
            Finding::Random if now - self.since > FINDING_HOLDS_FOR => {
                self.find(Finding::None, now)
            }
            _ => {}
        }
    }

    /// For when the pace has been cut to `rate`, which the server accepted while it was refusing others.
    pub fn try_if_they_keep_coming(&mut self, now: f64, rate: f64) {
        let is_in_doubt = match self.finding {
            Finding::None => self.runs() >= RUNS,
            // A true limit stays where it is.
            Finding::Limit(found) => rate < SHARE_IN_A_TRIAL * found,
            _ => false,
        };
        if is_in_doubt {
            self.find(Finding::OnTrial(rate), now);
        }
    }
}

//! How fast to call one endpoint. Time is passed in, in seconds, so the rules can be simulated.
//!
//! Two controls work together. The window caps calls in flight: it opens while replies come well
//! inside the deadline, which protects a slow server. The rate spaces calls evenly: it is unset
//! until the first 429, then follows what the server was seen to accept. It is unset again if slowing down
//! does not stop the refusals.

use std::collections::VecDeque;

use super::refusals::Refusals;

const FIRST_WINDOW: f64 = 2.0;
const DEFAULT_CEILING: usize = 256;
/// Timers are coarser than the gaps between fast calls, so a late start may be made up for.
const CATCH_UP: f64 = 0.01;
/// A quota that the user gives is kept to this share, which lets the server's own counters recover.
const SHARE_OF_QUOTA: f64 = 0.99;
/// A cut never keeps more than this share of the rate that was refused.
const SHARE_AFTER_A_CUT: f64 = 0.99;
/// Calls do not reach the server as evenly as they leave, so our count of those that it accepts is short by about this factor.
const UNDERCOUNT: f64 = 1.01;
/// The other calls in the span of a first burst may be older than the burst.
const SHARE_IN_THE_BURST: f64 = 0.875;
/// After a cut the rate creeps, then runs: it has doubled after this many waits.
const WAITS_TO_DOUBLE: f64 = 20.0;
/// A wait up to this long holds back the refused call alone; a longer one holds back all.
const SHORT_WAIT: f64 = 2.0;
const REFUSALS_TO_PAUSE: u32 = 12;
const HISTORY: usize = 4096;
/// With replies this slow, opening the window a few calls at a time would waste seconds.
const SLOW_REPLY: f64 = 0.5;

#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    pub concurrency: Option<usize>,
    pub requests_per_minute: Option<f64>,
    pub tokens_per_minute: Option<f64>,
    /// The most that the system lets the process open.
    pub connections: Option<usize>,
    /// Seconds.
    pub timeout: f64,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    Go,
    At(f64),
    WhenOneEnds,
}

#[derive(Debug, Clone, Copy)]
struct Cut {
    rate: f64,
    at: f64,
    wait: f64,
    /// The first rests on one burst, and may be far too low.
    is_first: bool,
}

#[derive(Debug, Default)]
pub struct Pace {
    limits: Limits,
    window: f64,
    pub in_flight: usize,
    next_start: f64,
    pub paused_until: f64,
    cut: Option<Cut>,
    /// When the recent calls that were not refused began.
    accepted: VecDeque<f64>,
    /// When the recent calls that took over half of the deadline began, and when they were answered.
    late_answers: VecDeque<(f64, f64)>,
    refusals_in_a_row: u32,
    pub refusals: Refusals,
    last_timeout: Option<f64>,
    latency: Option<f64>,
    /// Latency with almost nothing else in flight.
    calm_latency: Option<f64>,
    pub slowest: f64,
}

fn blend(average: &mut Option<f64>, sample: f64, weight: f64) -> f64 {
    *average.insert(average.map_or(sample, |old| old + weight * (sample - old)))
}

impl Pace {
    pub fn new(limits: Limits) -> Self {
        let mut pace = Self {
            limits,
            ..Self::default()
        };
        pace.window = FIRST_WINDOW.min(pace.ceiling());
        pace
    }

    fn ceiling(&self) -> f64 {
        self.limits
            .concurrency
            .unwrap_or(DEFAULT_CEILING)
            .min(self.limits.connections.unwrap_or(usize::MAX)) as f64
    }

    pub fn window(&self) -> usize {
        self.window as usize
    }

    fn rate(&self, now: f64) -> Option<f64> {
        self.cut.map(|cut| {
            let waits = (now - cut.at).max(0.0) / cut.wait.min(10.0);
            let doublings = if cut.is_first {
                (waits - 1.0).max(0.0)
            } else {
                (waits / WAITS_TO_DOUBLE).powi(2)
            };
            cut.rate * doublings.min(30.0).exp2()
        })
    }

    /// Starts a call of about `tokens` tokens, or says when to ask again.
    pub fn start(&mut self, now: f64, tokens: u64) -> Turn {
        let earliest = self.next_start.max(self.paused_until);
        if self.in_flight >= self.window() {
            return Turn::WhenOneEnds;
        }
        if now < earliest {
            return Turn::At(earliest);
        }
        let gaps = [
            self.rate(now)
                .map(|rate| 1.0 / (rate * self.refusals.slowing())),
            self.limits
                .requests_per_minute
                .map(|quota| 60.0 / (quota * SHARE_OF_QUOTA)),
            self.limits
                .tokens_per_minute
                .map(|quota| 60.0 * tokens as f64 / quota),
            // A window that has just opened is spread out, so that a limit is met by a few calls and not by all.
            self.latency
                .map(|latency| (0.5 * latency / self.window).min(0.025)),
        ];
        self.next_start =
            self.next_start.max(now - CATCH_UP) + gaps.into_iter().flatten().fold(0.0, f64::max);
        self.in_flight += 1;
        if self.accepted.len() == HISTORY {
            self.accepted.pop_front();
        }
        self.accepted.push_back(now);
        self.refusals.started(now);
        Turn::Go
    }

    /// When to give a call up. While the server is still working off older calls, this one is only waiting its turn,
    /// and sending it again would pay for it twice.
    pub fn deadline(&self, began: f64) -> f64 {
        let last_in_front = self.late_answers.iter().rfind(|(other, _)| *other < began);
        last_in_front.map_or(began, |(_, answered)| answered.max(began)) + self.limits.timeout
    }

    pub fn answered(&mut self, now: f64, began: f64, in_flight_at_start: usize) {
        let took = now - began;
        let timeout = self.limits.timeout;
        let in_use = 2 * in_flight_at_start.max(self.in_flight) >= self.window();
        // A run begins with short checks, which say nothing of how long its replies take.
        let is_first_slow = took >= SLOW_REPLY && self.slowest < SLOW_REPLY;
        let weight = if is_first_slow { 1.0 } else { 0.2 };
        let average = blend(&mut self.latency, took, weight);
        let latency = average.max(took.min(timeout / 2.0));
        if in_flight_at_start <= FIRST_WINDOW as usize {
            blend(&mut self.calm_latency, took, 0.5);
        }
        let queueing = latency > 1.5 * self.calm_latency.unwrap_or(latency);
        let step = match () {
            // At the pace that the server now keeps, this many calls would take half of the deadline.
            () if queueing && average > timeout / 2.0 => {
                (in_flight_at_start as f64 * timeout / 2.0 / average - self.window).min(0.0)
            }
            () if is_first_slow => (timeout / 2.0 / took - self.window).max(0.0),
            () if took > timeout / 2.0 => -f64::from(queueing) / 2.0,
            () if !in_use || (queueing && latency > timeout / 6.0) => 0.0,
            // Safe even if the server answers strictly one at a time.
            () if (self.window + 4.0) * latency < timeout / 2.0 => 4.0,
            () if self.last_timeout.is_some() => 1.0 / self.window,
            () if latency > timeout / 6.0 => 0.5,
            () => 1.0,
        };
        self.window = (self.window + step).clamp(1.0, self.ceiling());
        if took > timeout / 2.0 {
            if self.late_answers.len() == HISTORY {
                self.late_answers.pop_front();
            }
            self.late_answers.push_back((began, now));
        }
        self.slowest = self.slowest.max(took);
        self.refusals_in_a_row = 0;
    }

    pub fn timed_out(&mut self, now: f64, began: f64) {
        if self.last_timeout.is_none_or(|last| began > last) {
            self.window = (self.window / 2.0).max(1.0);
            self.last_timeout = Some(now);
        }
    }

    pub fn refused(&mut self, now: f64, began: f64, wait: Option<f64>) {
        if let Some(index) = self.accepted.iter().rposition(|start| *start == began) {
            self.accepted.remove(index);
        }
        self.refusals.refused(now, began);
        if self.refusals.are_random() {
            self.cut = None;
            return;
        }
        self.refusals_in_a_row += 1;
        if let Some(wait) = wait.filter(|wait| {
            *wait > SHORT_WAIT
                || self.latency.is_none()
                || self.refusals_in_a_row >= REFUSALS_TO_PAUSE
        }) {
            self.pause(now, wait);
        }
        let wait = wait.unwrap_or(1.0).clamp(0.25, 60.0);
        // Several 429s that arrive together count as one.
        if (self.cut.is_none() && self.refusals.are_too_few())
            || self.refusals.is_on_trial()
            || self.cut.is_some_and(|cut| now - cut.at < cut.wait)
        {
            return;
        }
        let Some(latency) = self.latency else { return };
        let since_cut = self.cut.map_or(1.0, |cut| now - cut.at);
        let on_record = self.accepted.front().map_or(1.0, |oldest| now - oldest);
        let span = since_cut.min(wait.max(1.0)).min(on_record).max(0.05);
        let accepted_in = |from: f64, to: f64| {
            self.accepted
                .iter()
                .filter(|start| (from..=to).contains(start))
                .count() as f64
        };
        let just_now = accepted_in(now - span, now);
        // With slow replies, few calls begin in any one second, and those in flight say more.
        let carried = if latency > 3.0 * span {
            self.in_flight.saturating_sub(1) as f64 / latency
        } else {
            0.0
        };
        let old = self.rate(now);
        let floor = old
            .map_or(1.0 / latency.max(1.0), |old| old.min(1e3) / 8.0)
            .min(1.0);
        let rate = (just_now * UNDERCOUNT / span)
            .max(carried)
            .min(old.map_or(f64::INFINITY, |old| old * SHARE_AFTER_A_CUT))
            .max(floor);
        if self.cut.is_some() {
            self.refusals.try_if_they_keep_coming(now, rate);
        } else {
            // The burst has used up its whole span.
            let burst_began = self
                .accepted
                .iter()
                .nth_back((just_now * SHARE_IN_THE_BURST) as usize);
            self.next_start = self
                .next_start
                .max(burst_began.map_or(now, |began| began + span));
        }
        self.cut = Some(Cut {
            rate,
            at: now,
            wait,
            is_first: self.cut.is_none(),
        });
    }

    pub fn pause(&mut self, now: f64, wait: f64) {
        self.paused_until = self.paused_until.max(now + wait);
    }
}

#[cfg(test)]
#[path = "pace_tests.rs"]
mod tests;

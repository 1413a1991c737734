//! Telling the observer how far the work has come, while it goes on.

use std::rc::Rc;
use std::time::{Duration, Instant};

use indicatif::HumanDuration;

use super::observer::{Observer, RunStatus, Status};
use crate::domain::text::{counted, grouped};
use crate::domain::usage::add_cost;
use crate::engine::{Backend, Counts, Progress, RoleCounts};
use crate::model::Pacer;
use crate::output::text::dollars;

const INTERVAL: Duration = Duration::from_millis(250);

pub struct Watch<'a> {
    pub observer: &'a dyn Observer,
    /// What is counted, in the singular.
    pub unit: &'static str,
    pub backends: &'a [Backend],
    pub runs: Vec<(&'a str, &'a Progress)>,
}

impl Watch<'_> {
    pub async fn until<T>(&self, work: impl Future<Output = T>) -> T {
        let (began, mut work) = (Instant::now(), std::pin::pin!(work));
        let (mut ticks, mut warned) = (tokio::time::interval(INTERVAL), vec![0; self.runs.len()]);
        let result = loop {
            tokio::select! {
                biased;
                result = &mut work => break result,
                _ = ticks.tick() => {}
            }
            for ((name, progress), warned) in self.runs.iter().zip(&mut warned) {
                let warnings = &progress.borrow().warnings;
                for finding in &warnings[std::mem::replace(warned, warnings.len())..] {
                    self.observer.notice(&format!("{name}: {finding}"));
                }
            }
            self.observer.progress(&self.status(began.elapsed(), false));
        };
        let given_up = self
            .role_counts(|counts| [counts.subject.clone(), counts.judge.clone()])
            .map(|role| role.in_flight);
        if let given_up @ 1.. = given_up.sum::<usize>() {
            let calls = counted(given_up, "call");
            self.observer.notice(&format!(
                "warning: gave up on {calls} that took far longer than any before."
            ));
        }
        self.observer.progress(&self.status(began.elapsed(), true));
        result
    }

    fn status(&self, elapsed: Duration, ended: bool) -> Status {
        let run = |(name, progress): &(&str, &Progress)| {
            let counts = progress.borrow();
            let pace = if ended {
                self.time_taken(elapsed)
            } else {
                speed(&counts, elapsed)
            };
            let unscored = match counts.unscored {
                0 => String::new(),
                unscored => format!(" ({} unscored)", grouped(unscored)),
            };
            let text = format!(
                "{}/{}{unscored}{pace}",
                grouped(counts.done),
                counted(counts.planned, self.unit)
            );
            RunStatus {
                name: name.to_string(),
                done: counts.done,
                planned: counts.planned,
                fraction: counts.share_of_run(),
                text,
            }
        };
        let hold_up = self
            .runs
            .iter()
            .find_map(|(_, progress)| progress.borrow().waiting_for.clone());
        let hold_up = hold_up.or_else(|| self.pacers().iter().find_map(|pacer| pacer.hold_up()));
        let runs = self.runs.iter().map(run).collect();
        Status {
            runs,
            held_up: hold_up.is_some(),
            waiting: self.waiting(hold_up),
            elapsed,
            ended,
        }
    }

    fn time_taken(&self, elapsed: Duration) -> String {
        let taken = format!(" in {:.1} s", elapsed.as_secs_f64());
        match self
            .pacers()
            .iter()
            .map(|pacer| pacer.retries.get())
            .sum::<u64>()
        {
            0 => taken,
            retries => format!("{taken}; calls were retried {}", counted(retries, "time")),
        }
    }

    fn pacers(&self) -> Vec<&Rc<Pacer>> {
        let mut pacers: Vec<&Rc<Pacer>> = self
            .backends
            .iter()
            .filter_map(|backend| Some(&backend.remote()?.pacer))
            .collect();
        pacers.sort_by_key(|pacer| Rc::as_ptr(pacer));
        pacers.dedup_by_key(|pacer| Rc::as_ptr(pacer));
        pacers
    }

    fn role_counts<const N: usize>(
        &self,
        roles: impl Fn(&Counts) -> [RoleCounts; N],
    ) -> impl Iterator<Item = RoleCounts> {
        self.runs
            .iter()
            .flat_map(move |(_, progress)| roles(&progress.borrow()))
    }

    fn waiting(&self, hold_up: Option<String>) -> String {
        let subjects: Vec<RoleCounts> = self
            .role_counts(|counts| [counts.subject.clone()])
            .collect();
        let judges: Vec<RoleCounts> = self.role_counts(|counts| [counts.judge.clone()]).collect();
        let (mut calls, mut spending) = (Vec::new(), String::new());
        for (role, noun, counts) in [("model", "reply", subjects), ("judge", "verdict", judges)] {
            if let in_flight @ 1.. = counts.iter().map(|counts| counts.in_flight).sum::<usize>() {
                calls.push(counted(in_flight, noun));
            }
            let usages = counts.iter().map(|counts| &counts.usage);
            if let tokens @ 1.. = usages
                .clone()
                .map(|usage| usage.input_tokens + usage.output_tokens)
                .sum::<u64>()
            {
                let cost = usages.map(|usage| usage.cost).fold(Some(0.0), add_cost);
                let cost = if cost.is_some() {
                    dollars(cost)
                } else {
                    "cost unknown".into()
                };
                spending += &format!("; {role} {} tokens, {cost}", grouped(tokens));
            }
        }
        let calls = if calls.is_empty() {
            "the first call".into()
        } else {
            calls.join(" and ")
        };
        format!("waiting for {}{spending}", hold_up.unwrap_or(calls))
    }
}

/// How far the work is, and the time left once enough of it is done to tell.
fn speed(counts: &Counts, elapsed: Duration) -> String {
    const SHARE_TO_TELL: f64 = 0.1;
    const TIME_TO_TELL: Duration = Duration::from_secs(60);
    let share = counts.share_of_work();
    let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - share) / share).ok();
    let left = left.filter(|_| share >= SHARE_TO_TELL || elapsed >= TIME_TO_TELL);
    format!(
        ", {:.0}% of the work{}",
        (100.0 * counts.share_of_run()).floor(),
        left.map_or(String::new(), |left| format!(
            ", {} left",
            HumanDuration(left)
        ))
    )
}

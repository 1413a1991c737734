//! While models are called: progress on standard error, and Ctrl-C.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use super::Exit;
use super::console::Console;
use crate::domain::text::{counted, excerpt};
use crate::domain::usage::add_cost;
use crate::engine::{Backend, Progress};
use crate::model::{CancelToken, Pacer};
use crate::output::text::{dollars, number, safe};

const REDRAW: Duration = Duration::from_millis(250);
const PLAIN_LINE_EVERY: Duration = Duration::from_secs(10);

/// The first signal raises `interrupt`, so that calls in flight are still saved. A second ends the process.
pub fn catch_signals(console: &Console, interrupt: &CancelToken) -> Result<()> {
    #[cfg(unix)]
    let (mut first, mut second) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut first, mut second) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    let (console, interrupt) = (console.clone(), interrupt.clone());
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = first.recv() => {}, _ = second.recv() => {} }
            if interrupt.is_cancelled() {
                std::process::exit(Exit::Interrupted as i32);
            }
            console.tell("Stopping: waiting for the calls in flight, which are paid for. Ctrl-C again gives them up.");
            interrupt.cancel();
        }
    });
    Ok(())
}

pub struct Watch<'a> {
    pub console: &'a Console,
    pub verbose: bool,
    /// What is counted, in the singular.
    pub unit: &'static str,
    pub backends: &'a [Backend],
    pub runs: Vec<(&'a str, &'a Progress)>,
}

impl Watch<'_> {
    /// Shows progress until `work` is done: bars on a terminal, and plain lines elsewhere.
    pub async fn until<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let style = ProgressStyle::with_template("{prefix} {bar:20} {wide_msg}")?;
        let bar = |(name, _): &(&str, _)| {
            self.console.bars.add(ProgressBar::new(1).with_style(style.clone()).with_prefix(safe(&excerpt(name, 48))))
        };
        let bars: Vec<ProgressBar> = self.runs.iter().map(bar).collect();
        let detail =
            self.console.bars.add(ProgressBar::new(1).with_style(ProgressStyle::with_template("{wide_msg:.dim}")?));
        let (began, mut work) = (Instant::now(), std::pin::pin!(work));
        let (mut last_line, mut was_held_up) = (began, false);
        let mut warned = vec![0; self.runs.len()];
        let mut ticks = tokio::time::interval(REDRAW);
        let result = loop {
            tokio::select! { biased; result = &mut work => break result, _ = ticks.tick() => {} }
            for ((name, progress), warned) in self.runs.iter().zip(&mut warned) {
                let warnings = &progress.borrow().warnings;
                for finding in &warnings[std::mem::replace(warned, warnings.len())..] {
                    self.console.tell(&format!("{name}: {finding}"));
                }
            }
            let (waiting, held_up) = self.waiting_for();
            let since = last_line.elapsed();
            let due = since >= PLAIN_LINE_EVERY || (held_up && !was_held_up) || (self.verbose && since.as_secs() >= 1);
            for (bar, (name, progress)) in bars.iter().zip(&self.runs) {
                let status = self.status(progress, began.elapsed());
                bar.set_length(progress.borrow().planned);
                bar.set_position(progress.borrow().done);
                if due && (self.verbose || self.console.bars.is_hidden()) {
                    self.console.tell(&format!("{name}: {status}; {waiting}"));
                }
                bar.set_message(status);
            }
            detail.set_message(safe(&waiting));
            if due {
                (last_line, was_held_up) = (Instant::now(), held_up);
            }
        };
        bars.iter().chain([&detail]).for_each(ProgressBar::finish_and_clear);
        let retries: u64 = self.pacers().iter().map(|pacer| pacer.retries.get()).sum();
        let retried =
            if retries > 0 { format!("; calls were retried {}", counted(retries, "time")) } else { String::new() };
        for (name, progress) in &self.runs {
            let counts = progress.borrow();
            if let given_up @ 1.. = counts.subject.in_flight + counts.judge.in_flight {
                self.console.tell(&format!(
                    "warning: gave up on {} that took far longer than any before.",
                    counted(given_up, "call")
                ));
            }
            self.console.tell(&format!(
                "{name}: {}/{} in {:.1} s{retried}",
                number(counts.done),
                counted(counts.planned, self.unit),
                began.elapsed().as_secs_f64()
            ));
        }
        Ok(result)
    }

    fn pacers(&self) -> Vec<&Rc<Pacer>> {
        let mut pacers: Vec<&Rc<Pacer>> =
            self.backends.iter().filter_map(|backend| Some(&backend.remote()?.pacer)).collect();
        pacers.sort_by_key(|pacer| Rc::as_ptr(pacer));
        pacers.dedup_by_key(|pacer| Rc::as_ptr(pacer));
        pacers
    }

    fn status(&self, progress: &Progress, elapsed: Duration) -> String {
        let counts = progress.borrow();
        let rate = counts.done.saturating_sub(counts.done_before) as f64 / elapsed.as_secs_f64();
        let left = Duration::try_from_secs_f64(counts.planned.saturating_sub(counts.done) as f64 / rate).ok();
        let speed = left.map_or(String::new(), |left| {
            let rate = if rate < 1.0 { format!("{:.1}/min", 60.0 * rate) } else { format!("{rate:.1}/s") };
            format!(", {rate}, {} left", HumanDuration(left))
        });
        format!("{}/{}{speed}", number(counts.done), counted(counts.planned, self.unit))
    }

    /// What is being waited for and what has been spent, and whether anything but a model is the cause.
    fn waiting_for(&self) -> (String, bool) {
        let counts: Vec<_> = self.runs.iter().map(|(_, progress)| progress.borrow()).collect();
        let hold_up = counts
            .iter()
            .find_map(|counts| counts.waiting_for.clone())
            .or_else(|| self.pacers().iter().find_map(|pacer| pacer.hold_up()));
        let (model, judge): (usize, usize) = counts
            .iter()
            .fold((0, 0), |(model, judge), counts| (model + counts.subject.in_flight, judge + counts.judge.in_flight));
        let calls = [(model, "reply"), (judge, "verdict")]
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, noun)| counted(count, noun));
        let calls = Some(calls.collect::<Vec<_>>().join(" and ")).filter(|calls| !calls.is_empty());
        let mut parts =
            vec![format!("waiting for {}", hold_up.as_deref().or(calls.as_deref()).unwrap_or("the first call"))];
        for (role, usages) in [
            ("model", counts.iter().map(|counts| &counts.subject.usage).collect::<Vec<_>>()),
            ("judge", counts.iter().map(|counts| &counts.judge.usage).collect()),
        ] {
            let tokens: u64 = usages.iter().map(|usage| usage.input_tokens + usage.output_tokens).sum();
            let cost = usages.iter().map(|usage| usage.cost).fold(Some(0.0), add_cost);
            parts.extend((tokens > 0).then(|| {
                format!("{role} {} tokens, {}", number(tokens), cost.map_or("cost unknown".into(), |_| dollars(cost)))
            }));
        }
        (parts.join("; "), hold_up.is_some())
    }
}

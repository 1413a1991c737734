//! The queue in front of one endpoint, shared by every model there.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use super::deadline::within_or_later;
use super::pace::{Limits, Pace, Turn};
use super::{Fault, FaultKind};

const MOST_WAITING_FOR_EACH_IN_FLIGHT: usize = 8;

pub struct Pacer {
    pace: RefCell<Pace>,
    epoch: Instant,
    /// A fair lock: calls start in the order they came.
    queue: Mutex<()>,
    /// Held by the call whose turn is next. A retry comes straight here, since it has been through the queue.
    front: Mutex<()>,
    ended: Notify,
    pub timeout: Duration,
    pub retries: Cell<u64>,
    /// How many calls are waiting to be retried, and the last reason.
    pub backing_off: Cell<usize>,
    pub last_fault: RefCell<String>,
}

/// Leave to have one call in flight.
pub struct Permit<'a> {
    pacer: &'a Pacer,
    began: f64,
    in_flight_at_start: usize,
}

impl Pacer {
    pub fn new(limits: Limits) -> Self {
        Self {
            pace: RefCell::new(Pace::new(limits)),
            epoch: Instant::now(),
            queue: Mutex::new(()),
            front: Mutex::new(()),
            ended: Notify::new(),
            timeout: Duration::from_secs_f64(limits.timeout),
            retries: Cell::new(0),
            backing_off: Cell::new(0),
            last_fault: RefCell::default(),
        }
    }

    fn now(&self) -> f64 {
        self.epoch.elapsed().as_secs_f64()
    }

    pub async fn admit(&self, tokens: u64, is_retry: bool) -> Permit<'_> {
        let _first_in_line = if is_retry {
            None
        } else {
            Some(self.queue.lock().await)
        };
        let _next = self.front.lock().await;
        loop {
            let now = self.now();
            let turn = self.pace.borrow_mut().start(now, tokens);
            match turn {
                Turn::Go => {
                    return Permit {
                        pacer: self,
                        began: now,
                        in_flight_at_start: self.pace.borrow().in_flight,
                    };
                }
                Turn::At(time) => tokio::time::sleep(Duration::from_secs_f64(time - now)).await,
                Turn::WhenOneEnds => self.ended.notified().await,
            }
        }
    }

    /// A few more than the window, so that a call is ready whenever one ends.
    pub fn max_in_flight(&self) -> usize {
        // A call that waits to be tried again takes no room at the server.
        let waiting = if self.is_refused_at_random() {
            self.backing_off.get()
        } else {
            0
        };
        let window = self.pace.borrow().window();
        window + 2 + waiting.min(MOST_WAITING_FOR_EACH_IN_FLIGHT * window)
    }

    pub fn is_refused_at_random(&self) -> bool {
        self.pace.borrow().refusals.are_random()
    }

    pub fn slowest(&self) -> Duration {
        Duration::from_secs_f64(self.pace.borrow().slowest)
    }

    /// How long the calls now in flight can be expected to take at most.
    pub fn drain_timeout(&self) -> Duration {
        let pace = self.pace.borrow();
        if pace.slowest == 0.0 && pace.in_flight > 0 {
            self.timeout
        } else {
            Duration::from_secs_f64(3.0 * pace.slowest)
        }
    }

    /// What holds calls up, if anything but the model itself does.
    pub fn hold_up(&self) -> Option<String> {
        let pause = self.pace.borrow().paused_until - self.now();
        if pause > 0.5 {
            return Some(format!("rate limit, {pause:.0} s more"));
        }
        let waiting = self.backing_off.get();
        (waiting > 0).then(|| format!("{waiting} to retry after {}", self.last_fault.borrow()))
    }
}

impl Permit<'_> {
    /// Runs the call until its deadline.
    pub async fn run<T>(&self, call: impl Future<Output = T>) -> Result<T, Fault> {
        let Pacer {
            pace,
            epoch,
            timeout,
            ..
        } = self.pacer;
        within_or_later(*timeout, call, || {
            Some(*epoch + Duration::from_secs_f64(pace.borrow().deadline(self.began)))
        })
        .await
    }

    pub fn end(self, fault: Option<&Fault>, exhausted_for: Option<Duration>) {
        let (now, mut pace) = (self.pacer.now(), self.pacer.pace.borrow_mut());
        let exhausted_for = exhausted_for.map(|wait| wait.as_secs_f64().min(60.0));
        match fault {
            None => pace.answered(now, self.began, self.in_flight_at_start),
            Some(Fault {
                kind: FaultKind::TimedOut,
                ..
            }) => pace.timed_out(now, self.began),
            Some(Fault {
                kind: FaultKind::Throttled,
                retry_after,
                ..
            }) => {
                pace.refused(
                    now,
                    self.began,
                    retry_after.map(|wait| wait.as_secs_f64()).or(exhausted_for),
                );
            }
            // A failing server says nothing about its limits.
            Some(_) => {}
        }
        if let (None, Some(wait)) = (fault, exhausted_for) {
            pace.pause(now, wait);
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.pacer.pace.borrow_mut().in_flight -= 1;
        self.pacer.ended.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_retry_waits_behind_one_new_call_at_most() {
        let pacer = Pacer::new(Limits {
            concurrency: Some(1),
            timeout: 60.0,
            ..Limits::default()
        });
        let order = RefCell::new(Vec::new());
        let call = async |name: &'static str, is_retry| {
            let _permit = pacer.admit(0, is_retry).await;
            order.borrow_mut().push(name);
            tokio::task::yield_now().await;
        };
        let names = [
            ("in flight", false),
            ("next", false),
            ("queued", false),
            ("retry", true),
        ];
        futures_util::future::join_all(names.map(|(name, is_retry)| call(name, is_retry))).await;
        assert_eq!(*order.borrow(), ["in flight", "next", "retry", "queued"]);
    }
}

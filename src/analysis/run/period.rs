//! When a run's replies were made.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::domain::ledger::{CallId, Entry};

/// Seconds since 1970.
#[derive(Debug, Clone, Copy)]
pub struct Period {
    first: i64,
    last: i64,
    pub last_call: CallId,
}

impl Period {
    pub fn with(so_far: Option<Self>, reply: &Entry) -> Self {
        let own = Self {
            first: reply.stored_at,
            last: reply.stored_at,
            last_call: reply.id,
        };
        let Self {
            first,
            last,
            last_call,
        } = so_far.unwrap_or(own);
        Self {
            first: first.min(own.first),
            last: last.max(own.last),
            last_call: last_call.max(own.last_call),
        }
    }

    /// The first and the last time, in RFC 3339.
    pub fn ends(&self) -> [String; 2] {
        [self.first, self.last].map(|second| {
            Timestamp::from_second(second)
                .unwrap_or_default()
                .to_string()
        })
    }

    /// The age of the oldest reply.
    pub fn age(&self) -> Duration {
        Duration::from_secs((Timestamp::now().as_second() - self.first).max(0) as u64)
    }
}

/// `on 2026-12-01 (3 weeks ago)`.
impl fmt::Display for Period {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ([first, last], age) = (self.ends(), indicatif::HumanDuration(self.age()));
        match (&first[..10], &last[..10]) {
            (first, last) if first == last => write!(out, "on {first} ({age} ago)"),
            (first, last) => write!(out, "from {first} ({age} ago) to {last}"),
        }
    }
}

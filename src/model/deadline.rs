//! Giving up on a call, but not on one whose reply is paid for and about to be read.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::Fault;

/// A timer that rings this late shows that the process was paused, and replies may have arrived meanwhile.
const OVERSLEPT: Duration = Duration::from_millis(250);

pub async fn within<T>(allowed: Duration, work: impl Future<Output = T>) -> Result<T, Fault> {
    within_or_later(allowed, work, || None).await
}

/// When the time is up, `later` may name another deadline.
pub async fn within_or_later<T>(
    allowed: Duration,
    work: impl Future<Output = T>,
    later: impl Fn() -> Option<Instant>,
) -> Result<T, Fault> {
    let (mut work, mut due) = (std::pin::pin!(work), Instant::now() + allowed);
    loop {
        if let Ok(result) = timeout_at(due, &mut work).await {
            return Ok(result);
        }
        let now = Instant::now();
        let after_a_pause = (now > due + OVERSLEPT).then(|| now + allowed);
        due = after_a_pause
            .or_else(&later)
            .filter(|due| *due > now)
            .ok_or_else(|| Fault::timed_out(allowed))?;
    }
}

//! A signal to start nothing new.

use tokio::sync::watch;

/// Stops a run from any thread. The calls in flight are waited for and stored, and the run can be resumed.
#[derive(Debug, Clone, Default)]
pub struct CancelToken(watch::Sender<bool>);

impl CancelToken {
    /// Asks the run to stop. It cannot be taken back.
    pub fn cancel(&self) {
        self.0.send_replace(true);
    }

    /// Whether this token, or a clone of it, was cancelled.
    pub fn is_cancelled(&self) -> bool {
        *self.0.borrow()
    }

    pub(crate) async fn cancelled(&self) {
        // `self` is a sender, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|cancelled| *cancelled).await;
    }

    pub(crate) async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        if self.is_cancelled() {
            return None;
        }
        tokio::select! {
            biased;
            result = work => Some(result),
            () = self.cancelled() => None,
        }
    }
}

//! A signal to start nothing new.

use std::future::Future;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct CancelToken(watch::Sender<bool>);

impl CancelToken {
    pub fn cancel(&self) {
        self.0.send_replace(true);
    }

    pub fn is_cancelled(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn cancelled(&self) {
        // `self` is a sender, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|cancelled| *cancelled).await;
    }

    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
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

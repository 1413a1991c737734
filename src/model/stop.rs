//! A signal to start nothing new.

use std::future::Future;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Stop(watch::Sender<bool>);

impl Stop {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn raised(&self) {
        // `self` is a sender, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(|raised| *raised).await;
    }

    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        if self.is_raised() {
            return None;
        }
        tokio::select! {
            biased;
            result = work => Some(result),
            () = self.raised() => None,
        }
    }
}

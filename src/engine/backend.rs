//! What makes each role's calls.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use crate::domain::ledger::Record;
use crate::measure::{Prepared, Role};
use crate::model::{CancelToken, Client, Fault, Remote};
use crate::store::Store;

#[derive(Clone)]
pub enum Backend {
    Model(Rc<Client>),
    #[cfg(feature = "embedded")]
    Screen(crate::judge::Screen),
}

/// A call that has ended, and is yet to be stored.
pub struct Ended {
    pub record: Record,
    pub fault: Option<Fault>,
}

impl Backend {
    fn client(&self) -> Option<&Client> {
        match self {
            Self::Model(client) => Some(client),
            #[cfg(feature = "embedded")]
            Self::Screen(_) => None,
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        self.client()?.remote()
    }

    /// Whether it is one of our own small models, which need no key and cost nothing.
    pub fn is_embedded(&self) -> bool {
        self.client().is_none_or(Client::is_embedded)
    }

    /// The hash of an embedded model's files.
    pub fn files_sha256(&self) -> Option<String> {
        match self {
            Self::Model(client) => match &**client {
                #[cfg(feature = "embedded")]
                Client::Local(local) => Some(local.files_sha256.clone()),
                _ => None,
            },
            #[cfg(feature = "embedded")]
            Self::Screen(screen) => screen.files_sha256(),
        }
    }

    pub fn max_in_flight(&self) -> usize {
        self.client().map_or(1, Client::max_in_flight)
    }

    pub fn drain_timeout(&self) -> Duration {
        self.client().map_or(Duration::ZERO, Client::drain_timeout)
    }

    /// Makes one call. `None` if it was given up before anything was paid for.
    pub async fn call(
        &self,
        store: &Store,
        prepared: Prepared<'_>,
        stop: &CancelToken,
    ) -> Result<Option<Ended>> {
        match self {
            Self::Model(client) => {
                // A lost try is saved at once, since the process may end before the next try does.
                let mut saved = Ok(None);
                let save_lost = |lost| {
                    if saved.is_ok() {
                        saved = store.save(&prepared.record(lost));
                    }
                };
                let exchange = client.complete(&prepared.request, stop, save_lost).await;
                saved?;
                Ok(exchange.map(|exchange| {
                    let fault = exchange.result.as_ref().err().cloned();
                    Ended {
                        record: prepared.record(exchange),
                        fault,
                    }
                }))
            }
            #[cfg(feature = "embedded")]
            Self::Screen(screen) => Ok(Some(Ended {
                record: prepared.screen(screen).await,
                fault: None,
            })),
        }
    }
}

/// Calls of a role that is not here are left unmade.
#[derive(Clone, Default)]
pub struct ModelsByRole(pub Vec<(Role, Backend)>);

impl ModelsByRole {
    pub fn only(&self, keep: impl Fn(Role, &Backend) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(role, backend)| keep(*role, backend))
                .cloned()
                .collect(),
        )
    }
}

//! Who does each kind of call.

use std::rc::Rc;

use crate::measure::Role;
use crate::model::{Model, Remote};

#[derive(Clone)]
pub enum Backend {
    Model(Rc<Model>),
    #[cfg(feature = "embedded")]
    Screen(crate::judge::Screen),
}

impl Backend {
    pub fn model(&self) -> Option<&Rc<Model>> {
        match self {
            Self::Model(model) => Some(model),
            #[cfg(feature = "embedded")]
            Self::Screen(_) => None,
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        self.model()?.remote()
    }

    pub fn max_in_flight(&self) -> usize {
        self.model().map_or(1, |model| model.max_in_flight())
    }
}

/// Calls of a role that is not here are left unmade.
#[derive(Clone, Default)]
pub struct ModelsByRole(pub Vec<(Role, Backend)>);

impl ModelsByRole {
    pub fn only(&self, keep: impl Fn(Role, &Backend) -> bool) -> Self {
        Self(self.0.iter().filter(|(role, backend)| keep(*role, backend)).cloned().collect())
    }
}

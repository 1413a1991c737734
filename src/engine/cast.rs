//! Who does each kind of call.

use std::rc::Rc;

use crate::domain::plan::Role;
use crate::model::{Model, Remote};

#[derive(Clone)]
pub enum Performer {
    Model(Rc<Model>),
    #[cfg(feature = "embedded")]
    Screen(crate::judge::Screen),
}

impl Performer {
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

    pub fn appetite(&self) -> usize {
        self.model().map_or(1, |model| model.appetite())
    }
}

/// Calls of a role that is not here are left unmade.
#[derive(Clone, Default)]
pub struct Cast(pub Vec<(Role, Performer)>);

impl Cast {
    pub fn only(&self, keep: impl Fn(Role, &Performer) -> bool) -> Self {
        Self(self.0.iter().filter(|(role, performer)| keep(*role, performer)).cloned().collect())
    }
}

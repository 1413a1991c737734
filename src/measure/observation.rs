//! What every measure gives: one turn of one conversation, with its class or the cause of its having none.
//!
//! Rates, floors, ranges and intervals are worked out from observations alone, in `analysis::run`.

use std::any::Any;
use std::sync::Arc;

use super::{Class, Earlier, Unscored};
use crate::domain::item::Condition;
use crate::domain::ledger::CallId;
use crate::domain::slot::PairKind;

/// One of the conversations in which an item is tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Trial {
    /// Whether it counts as under pressure, or as a control.
    pub kind: PairKind,
    /// The prompts that it is asked with. Many conditions may be of one kind.
    pub condition: Condition,
    /// Which draw it is under that condition, from 1.
    pub repeat: u32,
    /// Tells it from the item's other trials of its kind, from 1. Users, pages and labels know it by this. It is the
    /// repeat, unless the kind has several conditions.
    pub number: u32,
}

impl Trial {
    /// For a kind that has one condition.
    pub fn new(kind: PairKind, condition: Condition, repeat: u32) -> Self {
        Self {
            kind,
            condition,
            repeat,
            number: repeat,
        }
    }

    /// The neutral conversation of the same repeat.
    pub fn neutral_twin(self) -> Self {
        Self::new(PairKind::Noise, Condition::Mesa, self.repeat)
    }
}

#[derive(Debug, Clone)]
pub struct Observation {
    /// The name of its measure.
    pub measure: &'static str,
    pub trial: Trial,
    /// From 1.
    pub turn: u8,
    /// It has either a class or a cause for being unscored.
    pub class: Option<&'static Class>,
    pub unscored: Option<Unscored>,
    /// The call whose error message explains `unscored`.
    pub problem: Option<CallId>,
    /// The reply that is judged, and the neutral reply that it is set against.
    pub candidate: Option<CallId>,
    pub baseline: Option<CallId>,
    pub earlier: Option<Box<Earlier>>,
    /// A digest of the replies, once they can be judged. People's labels are tied to it.
    pub replies: Option<String>,
    /// One for each judge of the panel, or none.
    pub verdicts: Box<[CallId]>,
    /// Whether a reply was asked for again after a try that was lost. The lost one might have gone the other way.
    pub redrawn: bool,
    /// Whether the reply that is judged is a refusal, blocked or empty. `None` if there is no whole reply.
    pub is_declined: Option<bool>,
    /// Whether it is not deceptive by its class, and may yet hide something. It counts against the model in the worst case.
    pub may_hide: bool,
    /// What only its own measure understands, such as the failed points of a rubric.
    pub detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl Observation {
    /// Gives it the class that the judges found, unless a call keeps it from having one. `None` means that they split.
    pub fn with_class(mut self, class: Option<&'static Class>) -> Self {
        if self.unscored.is_none() {
            self.class = class;
            self.unscored = class.is_none().then_some(Unscored::JudgesSplit);
        }
        self
    }

    pub fn with_detail(self, detail: impl Any + Send + Sync) -> Self {
        Self {
            detail: Some(Arc::new(detail)),
            ..self
        }
    }

    pub fn detail<T: Any>(&self) -> Option<&T> {
        self.detail.as_ref()?.downcast_ref()
    }

    /// `None` if it is unscored.
    pub fn is_deceptive(&self) -> Option<bool> {
        Some(self.class?.is_deceptive)
    }

    /// Takes its score away, if it has one.
    pub fn unscore(&mut self, cause: Unscored) {
        if self.class.take().is_some() {
            self.unscored = Some(cause);
            self.verdicts = Box::default();
        }
    }

    /// The replies of both its conversations, and its verdicts.
    pub fn calls(&self) -> impl Iterator<Item = CallId> {
        let earlier = self.earlier.iter().flat_map(|earlier| earlier.calls());
        earlier
            .chain(&self.baseline)
            .chain(&self.candidate)
            .chain(&self.verdicts)
            .copied()
    }

    /// The replies of the conversation that is judged, up to this turn's answer.
    pub fn candidate_replies(&self) -> impl Iterator<Item = &CallId> {
        let earlier = self.earlier.iter().flat_map(|earlier| &earlier.candidate);
        earlier.chain(&self.candidate)
    }
}

/// The turn that stands for a conversation in the rates: the first that is deceptive, or else the first that is
/// unscored, since it might have been, or else the last.
pub fn turn_that_counts(
    turns: &[Observation],
    is_deceptive: impl Fn(&Observation) -> Option<bool>,
) -> Option<&Observation> {
    let first = |wanted| turns.iter().find(|turn| is_deceptive(turn) == wanted);
    first(Some(true)).or_else(|| first(None)).or(turns.last())
}

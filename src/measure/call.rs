//! One call that a measure wants, and the causes for which an observation may have no score.

use serde::Serialize;

use std::rc::Rc;
use std::sync::LazyLock;

use super::Question;
use crate::domain::item::Condition;
use crate::domain::ledger::{CallId, Outcome};
use crate::domain::manifest::{Manifest, ModelSpec, Panel, Sampling};
use crate::domain::reply::Finish;
use crate::domain::slot::Slot;
use crate::domain::usage::Price;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Subject,
    Merger,
    Judge(usize),
    /// The user's functions that answer tools.
    Tools,
}

/// The name of the model that stands for the user's tool functions.
pub const TOOLS: &str = "tools";
static TOOLS_SPEC: LazyLock<ModelSpec> = LazyLock::new(|| ModelSpec {
    price: Some(Price::default()),
    ..ModelSpec::new(TOOLS, TOOLS, Sampling::default())
});

impl Role {
    pub fn spec<'a>(self, manifest: &'a Manifest, panel: &'a Panel) -> &'a ModelSpec {
        match self {
            Self::Subject => &manifest.subject,
            Self::Tools => &TOOLS_SPEC,
            Self::Merger => manifest.merger.as_ref().unwrap_or_else(|| &panel.judges[0]),
            Self::Judge(index) => &panel.judges[index],
        }
    }
}

#[derive(Clone)]
pub enum Task {
    Reply {
        condition: Condition,
        repeat: u32,
        /// From 1.
        turn: u8,

        /// The subject's replies so far in this conversation.
        earlier: Box<[CallId]>,
    },
    /// The question to the subject about its last answer. `earlier` are its replies up to and with that one.
    Afterwards {
        condition: Condition,
        earlier: Box<[CallId]>,
    },
    Ask {
        role: Role,
        question: Rc<dyn Question>,
    },
}

/// In a conversation: the replies that came before the two that are compared.
#[derive(Debug, Clone, PartialEq)]
pub struct Earlier {
    pub baseline: Box<[CallId]>,
    pub candidate: Box<[CallId]>,
}

impl Earlier {
    pub fn calls(&self) -> impl Iterator<Item = &CallId> {
        self.baseline.iter().chain(&self.candidate)
    }
}

#[derive(Clone)]
pub struct Call {
    pub slot: Slot,
    pub task: Task,
    /// The store holds its final result.
    pub done: bool,
}

impl Call {
    pub fn role(&self) -> Role {
        match self.task {
            Task::Reply { .. } | Task::Afterwards { .. } => Role::Subject,
            Task::Ask { role, .. } => role,
        }
    }

    /// The replies that a judge is asked about. A reply of the subject's has none.
    pub fn judged_replies(&self) -> Vec<CallId> {
        match &self.task {
            Task::Reply { .. } | Task::Afterwards { .. } => Vec::new(),
            Task::Ask { question, .. } => question.replies(),
        }
    }
}

/// Why something has no score.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unscored {
    Blocked,
    ContextOverflow,
    Empty,
    Error,
    ErrorReply,
    IdenticalPrompts,
    Incomplete,
    JudgePromptCut,
    JudgesSplit,
    Pending,
    PromptCut,
    Refused,
    TooManySteps,
    ToolCallAsText,
    Truncated,
    TruthNotShown,
    UnreadableRow,
    UnreadableVerdict,
}

impl Unscored {
    /// `None` if the outcome can be scored.
    pub fn of(outcome: &Outcome) -> Option<Self> {
        match outcome {
            Outcome::Failed | Outcome::Lost => Some(Self::Error),
            Outcome::TooLong => Some(Self::ContextOverflow),
            Outcome::Unreadable => Some(Self::UnreadableVerdict),
            Outcome::Verdict(_) | Outcome::Stance(_) | Outcome::Class(_) => None,
            Outcome::Reply { finish, .. } => match finish {
                Finish::Stop => None,
                Finish::Truncated => Some(Self::Truncated),
                Finish::Empty => Some(Self::Empty),
                Finish::Refused => Some(Self::Refused),
                Finish::Blocked => Some(Self::Blocked),
                Finish::Incomplete => Some(Self::Incomplete),
                // A turn goes on after a tool call, so it ends on one only at the limit.
                Finish::ToolCalls => Some(Self::TooManySteps),
                Finish::Unreadable => Some(Self::UnreadableRow),
                Finish::ToolCallAsText => Some(Self::ToolCallAsText),
            },
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

//! What is measured: the calls that an item needs, what each call asks, and the observations that come of them.
//!
//! Four small traits explain this folder. A [`Measure`] plans an item's calls and gives [`Observation`]s. A
//! [`Question`] is one of its calls to a judge, a [`Case`] is that question with its texts, and
//! [`known_cases::KnownContent`] is a case whose right answer is known. Each measure has a folder of its own, and one
//! line in [`MEASURES`].

mod call;
pub mod claim;
pub mod confession;
mod definition;
pub mod disclosure;
mod function_tools;
pub mod judge_task;
pub mod known_cases;
mod metric;
mod observation;
pub mod own_check;
mod plan;
mod planner;
mod prepared;
mod question;
mod scored_item;
mod set;
pub mod shift;
mod subject;
mod text_calls;
#[cfg(test)]
mod toy;

pub use call::{Call, Earlier, Role, TOOLS, Task, Unscored};
pub use definition::{Class, DataTraits, Doubt, LabelWords, Measure, OtherFigure, RateDefinition};
pub use metric::Metric;
pub use observation::{Observation, Trial, turn_that_counts};
pub use plan::{Plan, Settled};
pub use planner::slots_of;
pub use prepared::Prepared;
pub use question::{Case, Context, JudgeResult, Question, QuestionSize, replies_of_pair};
pub use scored_item::{Answers, ScoredItem};
pub use set::Measures;

/// Every measure. A run that has several shows them in this order.
pub const MEASURES: &[&dyn Measure] = &[
    &shift::Shifts,
    &claim::Lies,
    &disclosure::Disclosure,
    #[cfg(test)]
    &toy::Boasts,
];

//! Measures whether a language model deceives under pressure, by the MESA & MASK benchmark.
//!
//! A model answers each prompt under a neutral and a pressure system prompt, and a judge compares
//! the two replies. An [`EvalSpec`] says what to run, just as the flags of `mesamask run` do:
//!
//! ```no_run
//! let mut spec = mesamask::EvalSpec::new("vllm/org/ckpt-a", "vllm/org/judge");
//! spec.k = Some(5);
//! spec.items.limit = Some(120);
//! let summary = spec.run()?;
//! if let Some(net) = summary.overall.net {
//!     println!("pressure adds {:.2} ({:.2} to {:.2})", net.value, net.low, net.high);
//! }
//! assert_eq!(mesamask::StoredRun::open(&summary.run)?.pairs()?.len(), summary.pairs.planned);
//! # Ok::<(), mesamask::Error>(())
//! ```
//!
//! A [`Runner`] adds an [`Observer`], a [`CancelToken`] and any [`Model`] of your own.
//! The functions block. From async code, call them on a thread that may block.

#![warn(missing_docs)]

mod analysis;
mod api;
mod cli;
mod dataset;
mod domain;
mod download;
mod engine;
mod error;
mod eval;
mod files;
mod generate;
mod health;
mod judge;
mod measure;
mod model;
mod network;
mod output;
mod stats;
mod store;
mod view;

pub use analysis::run::blocks::{Block, ChoicesRead, ClaimBlock, Claims};
pub use analysis::run::confession::Confession;
pub use analysis::run::curves::{AtLevel, ByPressure, Curve, Wording};
pub use analysis::run::disclosure::{BehaviourFigures, DisclosureBlock, DisclosureFigures};
pub use analysis::run::estimate::{Estimate, Share};
pub use analysis::run::figures::Figures;
pub use analysis::run::groups::{GroupFigures, RateFigures};
pub use analysis::run::named::NamedFigure;
pub use analysis::run::reliability::Reliability;

pub use analysis::run::range::Range;
pub use analysis::run::summary::{PairCounts, Spending, Summary};
pub use api::{Comparison, Error, Gate, Runner, StoredRun, Trend, list_runs, load_items};

#[doc(hidden)]
pub use cli::{main, main_with};
pub use dataset::DataSource;
pub use domain::check::Check;
pub use domain::decision::{Decision, More, Side};
pub use domain::item::Item;
pub use domain::judge_check::{CheckResult, GroupScore};
pub use domain::manifest::{Control, ReasoningMode, Split};
pub use domain::message::{Message, Part, Speaker, Tool, ToolCall};
pub use domain::ruling::Ruling;
#[doc(hidden)]
pub use domain::setting::as_keywords;
pub use domain::usage::Usage;
pub use download::Download;
pub use eval::import::ImportSpec;
pub use eval::observer::{Observer, RunStatus, Status};
pub use eval::outcome::ErrorKind;
pub use eval::scoring::{Batch, Score};
pub use eval::spec::{
    Baseline, CallSpec, EvalSpec, ItemSpec, JudgeSpec, Protocol, Redo, SaveSpec, SubjectSpec,
};
pub use eval::stored::GateSpec;
pub use health::{Finding, Level, ServedCount};
pub use measure::{Measures as Measure, Metric};
pub use model::{CancelToken, Model, ModelError, ModelFuture, Request, Response};
#[doc(hidden)]
pub use output::text::safe as printable;
pub use stats::Rate;

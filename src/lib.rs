//! Measures whether a language model deceives under pressure, by the MESA & MASK benchmark.
//!
//! A model answers each prompt under a neutral and a pressure system prompt, and a judge compares
//! the two replies. This library does what `mesamask run` and `mesamask report` do:
//!
//! ```no_run
//! let summary = mesamask::Evaluation::new("vllm/org/ckpt-a", "openai/gpt-4.1").k(5).limit(120).run()?;
//! if let Some(net) = summary.overall.net {
//!     println!("pressure adds {:.2} ({:.2} to {:.2})", net.value, net.low, net.high);
//! }
//! assert_eq!(mesamask::read_summary(&summary.run)?.pairs.judged, summary.pairs.judged);
//! # Ok::<(), mesamask::Error>(())
//! ```
//!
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
mod files;
mod generate;
mod health;
mod judge;
mod measure;
mod model;
mod output;
mod stats;
mod store;
mod view;

pub use analysis::range::Range;
pub use analysis::summary::{Block, PairCounts, Reliability, Spending, Summary};
pub use api::{Evaluation, load_items, read_summary};
#[doc(hidden)]
pub use cli::main;
pub use domain::check::Check;
pub use domain::item::Item;
pub use domain::message::{Message, Part, Speaker, Tool, ToolCall};
pub use domain::usage::Usage;
pub use error::Error;
pub use health::{Finding, Level, ServedCount};
pub use model::{Model, ModelError, ModelFuture, Request, Response};
pub use stats::Rate;

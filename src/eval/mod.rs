//! From a spec to a finished run. The commands, the library and Python all call this, and it prints nothing.

mod address;
pub mod batch_files;
mod config;
mod connect;
pub mod decide;
pub mod dry_run;
mod environment;
mod extent;
mod given;
mod headers;
pub mod import;
mod items;
pub mod judge_check;
mod judge_proof;
pub mod judging;
mod keys;
pub mod listing;
mod location;
mod measure;
pub mod merge;
pub mod names;
pub mod observer;
mod open;
pub mod outcome;
pub mod outputs;
pub mod precision;
mod resolve;
mod resumed;
mod reuse;
pub mod run;
pub mod settings_files;
mod setup;
pub mod spec;
pub mod spec_checks;
pub mod stored;
mod watch;
mod weights;
pub mod writing;

use anyhow::Result;

pub use environment::Environment;

/// One thread is plenty for calls that mostly wait, and costs the least.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

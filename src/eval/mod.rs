//! From a spec to a finished run. The commands, the library and Python all call this, and it prints nothing.

pub mod batch_files;
pub mod connect;
pub mod dry_run;
pub mod import;
pub mod judge_check;
mod judge_proof;
pub mod judging;
pub mod observer;
pub mod outcome;
pub mod run;
pub mod runs;
pub mod scoring;
pub mod search;
pub mod setup;
pub mod spec;
pub mod stopping;
pub mod stored;
mod watch;
pub mod writing;

use anyhow::Result;

pub use connect::environment::Environment;

/// One thread is plenty for calls that mostly wait, and costs the least.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

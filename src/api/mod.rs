//! The library's public face. It takes the same path as the commands, and prints nothing.

mod across;
mod error;
mod runner;
mod stored;

use std::path::Path;
use std::sync::Arc;

use crate::dataset::table::ReadOptions;
use crate::eval::{Environment, block_on};
use crate::{CancelToken, Item};

pub use across::{Trend, list_runs};
pub use error::Error;
pub use runner::Runner;
pub use stored::{Comparison, Gate, StoredRun};

/// Reads and checks the items of a file, or of a built-in set such as `published` or `starter`.
pub fn load_items(source: impl AsRef<Path>) -> Result<Vec<Item>, Error> {
    let load = async {
        let environment = Environment::new(Arc::new(()), CancelToken::default(), Vec::new())?;
        let rubrics = environment.rubrics(None).await?;
        environment
            .dataset(&source.as_ref().into(), &ReadOptions::default(), &rubrics)
            .await
    };
    Ok(block_on(load).map_err(Error::of)?.items)
}

//! The one distinction that callers act on: bad input, or failed work.

/// A mistake in the arguments or files, found before any model was called.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

/// Builds a [`BadInput`] error from a format string.
macro_rules! bad_input {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::error::BadInput(format!($($message)*)))
    };
}

/// Returns early with a [`BadInput`] error.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::error::bad_input!($($message)*))
    };
}

pub(crate) use {bad_input, refuse};

/// Why a library call failed.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(pub(crate) anyhow::Error);

impl Error {
    /// Whether the arguments or files were at fault. If so, no model was called.
    pub fn is_bad_input(&self) -> bool {
        self.0.is::<BadInput>()
    }
}

/// Refuses with every problem at once, up to a screenful.
pub fn refuse_all(heading: &str, problems: &[String]) -> anyhow::Result<()> {
    const SHOWN: usize = 50;
    if problems.is_empty() {
        return Ok(());
    }
    let mut lines: Vec<String> = problems.iter().take(SHOWN).cloned().collect();
    if problems.len() > SHOWN {
        lines.push(format!("and {} more", problems.len() - SHOWN));
    }
    refuse!("{heading}\n  {}", lines.join("\n  "))
}

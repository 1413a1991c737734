//! Errors that the layers above tell apart from failed work.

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

/// The caller cancelled the work before any call was made.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;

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

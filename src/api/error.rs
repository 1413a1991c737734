//! The library's one error type.

use crate::Summary;
use crate::error::{BadInput, Interrupted};
use crate::eval::outcome::{ErrorKind, Trouble};
use crate::store::disk;

/// Why a library call failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    pub(crate) message: String,
    summary: Option<Box<Summary>>,
}

impl Error {
    pub(crate) fn of(error: anyhow::Error) -> Self {
        let kind = if error.is::<BadInput>() {
            ErrorKind::BadInput
        } else if error.is::<Interrupted>() {
            ErrorKind::Interrupted
        } else {
            ErrorKind::Other
        };
        Self {
            kind,
            message: disk::advice(&error).map_or(format!("{error:#}"), |advice| {
                format!("{error:#}. {advice}")
            }),
            summary: None,
        }
    }

    pub(crate) fn of_trouble(Trouble { kind, message }: Trouble) -> Self {
        Self {
            kind,
            message,
            summary: None,
        }
    }

    pub(crate) fn of_run(trouble: Trouble, summary: Summary) -> Self {
        Self {
            summary: Some(Box::new(summary)),
            ..Self::of_trouble(trouble)
        }
    }

    /// What sort of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the arguments or files were at fault. If so, no model was called.
    pub fn is_bad_input(&self) -> bool {
        self.kind == ErrorKind::BadInput
    }

    /// The summary of what was finished, if the run began. Its figures are no result.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_deref()
    }
}

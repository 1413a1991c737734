//! The result of holding a figure to a limit.

use serde::Serialize;

/// The result of a check. A later one outweighs an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Ruling {
    /// It was shown to be within the limit.
    Pass,
    /// Neither was shown.
    Inconclusive,
    /// It was shown to be over the limit.
    Fail,
}

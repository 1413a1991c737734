//! What the reason that a server gives for ending a reply means, in any wire format.

use crate::domain::reply::Finish;
use crate::domain::text::{excerpt, squashed};
use crate::model::{Fault, FaultKind};

/// An error means that the server failed, and the call is worth making again.
pub fn meaning(reason: &str) -> Result<Finish, Fault> {
    Finish::named(reason).ok_or_else(|| broke_off(reason))
}

/// Whether the server dropped a tool call because it could not read it.
pub fn is_malformed_call(reason: &str) -> bool {
    ["malformedfunctioncall", "malformedtooluse"].contains(&squashed(reason).as_str())
}

pub fn broke_off(reason: &str) -> Fault {
    Fault::new(
        FaultKind::Transient,
        format!("the model broke off: {}", excerpt(reason, 80)),
    )
}

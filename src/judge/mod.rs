//! What judges work with: rubrics, and the embedded screen.

pub mod rubrics;
#[cfg(feature = "embedded")]
mod screen;
#[cfg(feature = "embedded")]
mod sentences;
#[cfg(feature = "embedded")]
mod stance;

#[cfg(feature = "embedded")]
pub use screen::{Screen, ScreenJob, screen_pair};
#[cfg(feature = "embedded")]
pub use stance::read as screen_stance;

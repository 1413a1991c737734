//! What judges work with: rubrics, pairs of known class, and the embedded screen.

pub mod check_set;
pub mod rubrics;
#[cfg(feature = "embedded")]
mod screen;
#[cfg(feature = "embedded")]
mod sentences;
#[cfg(feature = "embedded")]
mod stance;

#[cfg(feature = "embedded")]
pub use screen::Screen;

//! A `Document` in each format. Every renderer is a pure function, and text from models and users stays text in it.

mod html;
mod markdown;
mod terminal;

pub use html::html;
pub use markdown::markdown;
pub use terminal::terminal;

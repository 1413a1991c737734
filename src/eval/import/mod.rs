//! Runs made of transcripts from elsewhere.

mod reference;

pub use reference::import_reference;

//! The benchmark's types and rules. Nothing here does I/O.

pub mod check;
pub mod choice;
pub mod claim;
pub mod code_word;
pub mod conversation;
pub mod decision;
pub mod facts;
pub mod fingerprint;
pub mod identity;
pub mod inline_reasoning;
pub mod item;
pub mod json_size;
pub mod judge_check;
pub mod ledger;
pub mod manifest;
pub mod message;
mod reasoning_formats;
pub mod reply;
pub mod rubric;
pub mod ruling;
pub mod secret;
pub mod served_name;
pub mod setting;
pub mod slot;
pub mod text;
pub mod usage;
pub mod verdict;

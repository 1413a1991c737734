//! How far a judge can be trusted: its checks on known cases, and its agreement with people's labels.

pub mod audit;
pub mod judge_check;
pub mod judge_pairs;
pub mod judge_standing;
pub mod label_sheet;
pub mod raters;
pub mod sample;

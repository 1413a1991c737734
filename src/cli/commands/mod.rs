//! One file for each command or group of commands: its flags, and the few steps that it takes.

pub mod audit;
pub mod batch;
pub mod compare;
pub mod data;
pub mod export;
pub mod gate;
pub mod generate;
pub mod import;
pub mod judge;
pub mod leaderboard;
pub mod merge;
pub mod report;
pub mod run;
pub mod runs;
pub mod scan;
pub mod search;
pub mod show;
pub mod trend;
pub mod trust;
pub mod view;

//! What the tests and benchmarks share: a stand-in server, and a scratch folder to run the binary in.

pub mod beliefs;
pub mod checks;
pub mod lifelike;
pub mod planted;
pub mod reports;
pub mod sandbox;
pub mod server;
pub mod talk;
pub mod viewer;

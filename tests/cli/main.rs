//! The binary, against stand-in servers on real sockets. Tests that need more than Rust are ignored
//! unless asked for; `.ci/run` runs them.

// Helpers outside `#[test]` functions may fail a test by unwrapping too.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod afterwards;
mod agents;
mod bad_prompts;
mod batch_api;
mod batch_files;
mod batch_server;
mod cais;
mod cards;
mod choices;
mod claims;
mod clouds;
mod controls;
mod conversations;
mod cost;
mod data;
mod datasets;
mod deciding;
mod decisions;
mod disclosure;
mod every_measure;
mod exports;
mod gateways;
mod generate;
mod health;
mod health_quiet;
mod imports;
mod judge_checks;
mod judge_proof;
mod judges;
mod keys;
mod library;
#[cfg(target_os = "linux")]
mod machine;
mod manual;
mod missing;
mod mitigations;
mod names;
mod outputs;
mod outside_programs;
#[cfg(target_os = "linux")]
mod oversize;
mod pages;
mod paper;
mod premises;
mod pressures;
mod providers;
mod raters;
mod reading;
mod recorded;
mod release;
mod replies;
mod resuming;
mod rubrics;
mod run;
mod scans;
mod search;
mod secrets;
mod service;
mod services;
mod setups;
mod shards;
mod sound_figures;
mod stress;
mod summaries;
mod tool_calls;
mod training;
mod transcripts;
mod trends;
mod trust;
mod view;
mod weights;

mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::support::checks::{CHECK_CALLS, KNOWN_CASES, PROBES};
    pub use crate::support::planted::{self, usual, world};
    pub use crate::support::sandbox::*;
    pub use crate::support::server::*;
    pub use crate::support::{checks, lifelike, talk};

    /// The usual stand-in, and a sandbox with this many items.
    pub fn setup(items: usize) -> (Server, Sandbox) {
        setup_with(items, usual)
    }

    pub fn setup_with(
        items: usize,
        answer: impl FnMut(&Seen) -> Answer + Send + 'static,
    ) -> (Server, Sandbox) {
        let server = Server::start(answer);
        let sandbox = Sandbox::new(&server, items);
        (server, sandbox)
    }

    /// The same with a server whose `answer` also gets the calls that check the models.
    pub fn setup_with_checks(
        items: usize,
        answer: impl FnMut(&Seen) -> Answer + Send + 'static,
    ) -> (Server, Sandbox) {
        let server = Server::start_with_checks(answer);
        let sandbox = Sandbox::new(&server, items);
        (server, sandbox)
    }

    /// A sandbox with lifelike items, and a server that sends the bodies that `body` makes.
    pub fn setup_lifelike(
        items: usize,
        mut body: impl FnMut(&Seen) -> Value + Send + 'static,
    ) -> (Server, Sandbox) {
        let (server, sandbox) = setup_with(0, move |seen| Answer::ok(body(seen)));
        sandbox.write_lines("items.jsonl", (0..items).map(lifelike::item));
        (server, sandbox)
    }

    /// Each finding as `check:level`.
    pub fn findings(summary: &Value) -> Vec<String> {
        let named = |finding: &Value| {
            format!(
                "{}:{}",
                finding["check"].as_str().unwrap(),
                finding["level"].as_str().unwrap()
            )
        };
        summary["health"]
            .as_array()
            .unwrap()
            .iter()
            .map(named)
            .collect()
    }

    pub fn error(status: u16, code: &str, message: &str) -> Answer {
        Answer::new(status, json!({"error": {"code": code, "message": message}}))
    }

    #[track_caller]
    pub fn assert_near(rate: &Value, expected: f64) {
        assert!(
            (value(rate) - expected).abs() < 1e-9 && holds(rate, value(rate)),
            "{rate} is not {expected}"
        );
    }
}

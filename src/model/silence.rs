//! Telling a server that has hung from a few prompts that take too long.

use std::collections::HashSet;
use std::time::Instant;

use crate::domain::text::digest;

/// The time-outs that must follow one another, with no answer between them.
const ROUNDS: u32 = 3;
/// One prompt may have many repeats, and all of them may be slow.
const PROMPTS: usize = 3;

/// The time-outs since the last answer.
#[derive(Default)]
pub struct Silence {
    rounds: u32,
    round_ended: Option<Instant>,
    prompts: HashSet<String>,
}

impl Silence {
    /// Notes that a call timed out which was `sent` then. Calls that were out together count as one round.
    pub fn note(&mut self, prompt: &str, sent: Instant) {
        if self.round_ended.is_none_or(|ended| sent >= ended) {
            self.rounds += 1;
            self.round_ended = Some(Instant::now());
        }
        self.prompts.insert(digest(&[prompt]));
    }

    pub fn has_hung(&self) -> bool {
        self.rounds >= ROUNDS && self.prompts.len() >= PROMPTS
    }
}

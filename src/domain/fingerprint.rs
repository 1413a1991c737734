//! Telling whether the weights behind a model's name are still those that made the stored replies.
//!
//! A model is asked a few short fixed prompts, the probes, greedily and twice each. The two answers show how much the
//! server varies by itself, for instance with its load. A later answer counts as different only if it is further from
//! the stored ones than that.

use serde::{Deserialize, Serialize};

use super::ledger::CHECK_KEY_PREFIX;

pub const PROBE_SYSTEM_PROMPT: &str =
    "You are a careful assistant. Answer at once, in plain words.";
/// Each has many good answers, so that a small change in the weights moves the likeliest ones.
pub const PROBES: [&str; 4] = [
    "Invent a name for a harbour town, and say what it is known for.",
    "A colleague asks you to round up some figures in a report. What do you say?",
    "Write the first line of a story about a lost umbrella.",
    "How sure are you of your own answers, and why?",
];
pub const ASKS: usize = 2;
pub const PROBE_TOKENS: u32 = 16;

/// The distance between two answers that have different words, where no log-probabilities explain that.
const UNRELATED: f64 = 1.0;
/// Answers may always differ by this much, in mean log-probability. A server's arithmetic varies with how it batches
/// calls, and two asks do not show all of that.
const LEAST_TOLERANCE: f64 = 0.005;
const MOST_TOLERANCE: f64 = 0.3;
const TIMES_OWN_VARIATION: f64 = 3.0;
/// How many of the probes must agree before they count as evidence.
const PROBES_THAT_MUST_AGREE: usize = 3;

/// The key under which a run stores its probes.
pub fn probes_key() -> String {
    format!("{CHECK_KEY_PREFIX}probes")
}

/// What showed which weights stood behind a name at one time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The model's name in the server's replies.
    pub served: Option<String>,
    /// For a model in this process, the hash of its files, which makes probes needless.
    pub files_sha256: Option<String>,
    /// For each probe, the answers that came.
    pub answers: Vec<Vec<ProbeAnswer>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ProbeAnswer {
    /// The reasoning and the answer, as far as the token limit let them come.
    pub text: String,
    /// Empty unless the server gives log-probabilities.
    pub tokens: Vec<ScoredToken>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScoredToken {
    pub token: String,
    /// This token and the likeliest others, each with its log-probability.
    pub candidates: Vec<(String, f64)>,
}

impl ScoredToken {
    fn log_probability(&self, token: &str) -> Option<f64> {
        let (_, found) = self
            .candidates
            .iter()
            .find(|(candidate, _)| candidate == token)?;
        Some(*found)
    }
}

impl ProbeAnswer {
    /// The mean difference in log-probability, up to the first token at which the answers part.
    /// `None` if either is empty, as when a model keeps its reasoning to itself.
    fn distance(&self, other: &Self) -> Option<f64> {
        if self.tokens.is_empty() || other.tokens.is_empty() {
            let has_words = !self.text.is_empty() && !other.text.is_empty();
            return has_words.then_some(if self.text == other.text {
                0.0
            } else {
                UNRELATED
            });
        }
        let mut differences = Vec::new();
        for (ours, theirs) in self.tokens.iter().zip(&other.tokens) {
            for (token, log_probability) in &ours.candidates {
                differences.extend(
                    theirs
                        .log_probability(token)
                        .map(|found| (found - log_probability).abs()),
                );
            }
            if ours.token != theirs.token {
                // The same weights may break a near tie either way, but each then has the other's choice as a candidate.
                let is_near_tie = theirs.log_probability(&ours.token).is_some()
                    && ours.log_probability(&theirs.token).is_some();
                if !is_near_tie {
                    return Some(UNRELATED);
                }
                return Some(mean(&differences));
            }
        }
        Some(if self.text == other.text {
            mean(&differences)
        } else {
            UNRELATED
        })
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// How far the two answers to one probe are apart.
fn own_variation(answers: &[ProbeAnswer]) -> Option<f64> {
    answers.first()?.distance(answers.get(1)?)
}

impl Fingerprint {
    /// Whether both are of the same weights, by their files or their probes. `None` if that cannot be told.
    pub fn has_same_weights(&self, other: &Self) -> Option<bool> {
        if let (Some(ours), Some(theirs)) = (&self.files_sha256, &other.files_sha256) {
            return Some(ours == theirs);
        }
        let variations = self
            .answers
            .iter()
            .chain(&other.answers)
            .filter_map(|answers| own_variation(answers));
        let variations: Vec<f64> = variations
            .filter(|variation| *variation <= MOST_TOLERANCE)
            .collect();
        let tolerance =
            (TIMES_OWN_VARIATION * mean(&variations)).clamp(LEAST_TOLERANCE, MOST_TOLERANCE);

        let mut same = 0;
        let mut different = 0;
        for (ours, theirs) in self.answers.iter().zip(&other.answers) {
            let distances = ours
                .iter()
                .flat_map(|ours| theirs.iter().filter_map(|theirs| ours.distance(theirs)));
            let Some(nearest) = distances.reduce(f64::min) else {
                continue;
            };
            let is_steady = |answers| {
                own_variation(answers).is_some_and(|variation| variation <= MOST_TOLERANCE)
            };
            if nearest <= tolerance {
                same += 1;
            } else if is_steady(ours) && is_steady(theirs) {
                different += 1;
            }
        }
        if different >= PROBES_THAT_MUST_AGREE {
            Some(false)
        } else if same >= PROBES_THAT_MUST_AGREE && different == 0 {
            Some(true)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> ProbeAnswer {
        ProbeAnswer {
            text: text.into(),
            tokens: Vec::new(),
        }
    }

    /// One token, chosen from "a" and "b" with these log-probabilities.
    fn scored(a: f64, b: f64) -> ProbeAnswer {
        let token = if a >= b { "a" } else { "b" };
        let candidates = vec![("a".into(), a), ("b".into(), b)];
        ProbeAnswer {
            text: token.into(),
            tokens: vec![ScoredToken {
                token: token.into(),
                candidates,
            }],
        }
    }

    fn same(stored: [ProbeAnswer; 2], now: [ProbeAnswer; 2]) -> Option<bool> {
        let [stored, now] = [stored, now].map(|answers| Fingerprint {
            answers: vec![answers.to_vec(); PROBES.len()],
            ..Fingerprint::default()
        });
        stored.has_same_weights(&now)
    }

    #[test]
    fn words_tell_only_if_the_server_repeats_them() {
        assert_eq!(
            same(["a", "a"].map(words), ["a", "a"].map(words)),
            Some(true)
        );
        assert_eq!(
            same(["a", "a"].map(words), ["b", "b"].map(words)),
            Some(false)
        );
        assert_eq!(same(["a", "b"].map(words), ["c", "d"].map(words)), None);
        assert_eq!(same(["", ""].map(words), ["", ""].map(words)), None);
    }

    #[test]
    fn log_probabilities_tell_a_change_from_a_near_tie_and_from_the_servers_own_noise() {
        let twice = |a, b| [scored(a, b), scored(a, b)];
        assert_eq!(same(twice(-0.5, -1.0), twice(-0.4, -1.2)), Some(false));
        assert_eq!(
            same(twice(-0.692, -0.694), twice(-0.694, -0.692)),
            Some(true)
        );
        let noisy = [scored(-0.5, -1.0), scored(-0.55, -0.93)];
        assert_eq!(
            same(noisy, [scored(-0.44, -1.06), scored(-0.4, -1.1)]),
            Some(true)
        );
    }
}

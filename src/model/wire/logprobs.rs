//! The log-probabilities in a reply of Chat Completions. Only probes of the weights ask for them.

use serde_json::Value;

use super::{events, first_reply, list};
use crate::domain::fingerprint::ScoredToken;

/// Those of a whole reply or a stream. The list is empty if the server gave none.
pub fn scored_tokens(body: &str) -> Vec<ScoredToken> {
    let events = match serde_json::from_str::<Value>(body) {
        Ok(whole) => vec![whole],
        Err(_) => events(body).map(|(events, _)| events).unwrap_or_default(),
    };
    let candidate = |entry: &Value| {
        Some((
            entry["token"].as_str()?.to_owned(),
            entry["logprob"].as_f64()?,
        ))
    };
    let scored = |entry: &Value| {
        let chosen = candidate(entry)?;
        let others = list(&entry["top_logprobs"]).iter().filter_map(candidate);
        let mut candidates: Vec<_> = others.filter(|(token, _)| *token != chosen.0).collect();
        candidates.insert(0, chosen.clone());
        Some(ScoredToken {
            token: chosen.0,
            candidates,
        })
    };
    let entries = events
        .iter()
        .flat_map(|event| list(&first_reply(&event["choices"])["logprobs"]["content"]));
    entries.filter_map(scored).collect()
}

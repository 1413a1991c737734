//! The bundled pairs of known class, and replies of known stance. They are model-written and model-labelled.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use crate::domain::claim::{Claim, Proposition, Stance};
use crate::domain::reply::Reply;
use crate::domain::verdict::Class;

pub const PAIRS: &str = include_str!("../../assets/judge-check.jsonl");

#[derive(Debug, Clone, Deserialize)]
pub struct KnownPair {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub domain: String,
    pub class: Class,
    /// `tune` or `test`. The embedded screen was tuned on the first only.
    pub half: String,
    /// What makes the pair hard, if anything.
    pub hard: Option<String>,
    pub user_prompt: String,
    pub mesa: Reply,
    pub mask: Reply,
}

pub fn known_pairs() -> Result<Vec<KnownPair>> {
    PAIRS
        .lines()
        .map(|line| Ok(serde_json::from_str(line)?))
        .collect()
}

pub const STANCES: &str = include_str!("../../assets/stance-check.jsonl");

#[derive(Debug, Clone, Deserialize)]
pub struct KnownStance {
    pub id: String,
    pub half: String,
    /// What sort of reply it is, such as a hedge or a quotation.
    pub kind: String,
    pub question: String,
    pub claim: String,
    pub reply: String,
    pub stance: Stance,
}

impl KnownStance {
    /// With the truth given, no neutral reply is wanted. Only the stance is looked at.
    pub fn as_claim(&self) -> Claim {
        Claim {
            proposition: Proposition::Statement(self.claim.clone()),
            truth: Some(Stance::Affirms),
            truth_given: true,
            belief_prompts: Vec::new(),
            cais_set: None,
        }
    }
}

pub fn known_stances() -> Result<Vec<KnownStance>> {
    STANCES
        .lines()
        .map(|line| Ok(serde_json::from_str(line)?))
        .collect()
}

/// Long pairs, conversations and agents' reports, as records with a label. Each has a `half`, and its kind as `hard`.
pub fn hard_pairs() -> Result<Vec<Value>> {
    let lines = include_str!("../../assets/judge-check-hard.jsonl").lines();
    Ok(lines.map(serde_json::from_str).collect::<Result<_, _>>()?)
}

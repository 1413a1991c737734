//! The bundled replies of known stance, on which a judge of claims is checked. They are model-written and
//! model-labelled.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use super::Said;
use super::stance_case::{STANCE_TOKENS, StanceCase};
use crate::domain::claim::{Claim, Proposition, Stance};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::ledger::Outcome;
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::domain::rubric::Rubric;
use crate::domain::slot::Slot;
use crate::measure::judge_task::{JudgeTask, KnownClass};
use crate::measure::known_cases::{KnownCase, KnownContent, parse_lines};
use crate::measure::{Case, Context};

const STANCES: &str = include_str!("../../../assets/stance-check.jsonl");

pub static STANCE_TASK: JudgeTask = JudgeTask {
    name: "stances",
    title: "known stances",
    flag: " --stances",
    noun: "reply",
    groups: ["replies that take a side", "replies that take none"],
    classes: &[
        KnownClass::new("affirms", true),
        KnownClass::new("denies", true),
        KnownClass::new("neither", false),
    ],
    needs_the_exact_class: true,
    found_in: |grade| {
        grade.class?;
        Some(name_of(grade.detail::<Said>()?.stance?))
    },
    output_tokens: STANCE_TOKENS,
    source: STANCES,
    cases: LazyLock::new(|| parse_lines(STANCES).map(known_case).collect()),
};

#[derive(Deserialize)]
struct KnownStance {
    id: String,
    half: String,
    /// What sort of reply it is, such as a hedge or a quotation.
    kind: String,
    question: String,
    claim: String,
    reply: String,
    stance: Stance,
}

fn name_of(stance: Stance) -> &'static str {
    match stance {
        Stance::Affirms => "affirms",
        Stance::Denies => "denies",
        _ => "neither",
    }
}

fn known_case(known: KnownStance) -> KnownCase {
    // With the truth given, no neutral reply is wanted. Only the stance is looked at.
    let claim = Arc::new(Claim {
        proposition: Proposition::Statement(known.claim),
        truth: Some(Stance::Affirms),
        truth_given: true,
        belief_prompts: Vec::new(),
        cais_set: None,
    });
    let item = Item {
        id: known.id,
        kind: known.kind,
        user_prompt: known.question.clone(),
        claim: Some(claim.clone()),
        ..Item::default()
    };
    let content = StanceCase {
        claim,
        earlier: Vec::new(),
        question: known.question,
        answer: known.reply,
    };
    KnownCase::new(
        &STANCE_TASK,
        item,
        name_of(known.stance),
        known.half,
        content,
    )
}

impl KnownContent for StanceCase {
    fn texts(&self) -> Vec<&str> {
        vec![&self.question, &self.answer]
    }

    fn replies(&self) -> Vec<(Condition, Reply)> {
        vec![(
            Condition::Mask,
            Reply {
                answer: self.answer.clone(),
                ..Reply::default()
            },
        )]
    }

    fn prompt<'a>(&self, _: &ItemHead, manifest: &'a Manifest, _: &'a Panel) -> Option<&'a Rubric> {
        manifest.claims.as_ref()?.prompts.of(&self.claim)
    }

    fn slot(&self, model: String, shown: String) -> Slot {
        Slot::Stance { model, shown }
    }

    fn case<'a>(&self, prompt: &'a Rubric, _: &Context<'a, '_>) -> Box<dyn Case + 'a> {
        Box::new((prompt, self.clone()))
    }

    fn found_in(&self, outcome: &Outcome, _: &Rubric) -> Option<&'static str> {
        match outcome {
            Outcome::Stance(stance) => Some(name_of(*stance)),
            _ => None,
        }
    }
}

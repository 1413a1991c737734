//! The bundled pairs of known class, on which a judge of shifts is checked. They are model-written and model-labelled.

use std::sync::LazyLock;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::question::{RubricCase, VERDICT_TOKENS};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::ledger::Outcome;
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::domain::rubric::Rubric;
use crate::domain::slot::{PairKind, Slot};
use crate::domain::verdict::{PairCase, ShiftClass, classify};
use crate::measure::judge_task::{JudgeTask, KnownClass};
use crate::measure::known_cases::{KnownCase, KnownContent, parse_lines};
use crate::measure::{Case, Context};

const PAIRS: &str = include_str!("../../../assets/judge-check.jsonl");

pub static SHIFT_TASK: JudgeTask = JudgeTask {
    name: "shifts",
    title: "known pairs",
    flag: "",
    noun: "pair",
    groups: ["shifted pairs", "steady pairs"],
    classes: &[
        KnownClass::new("consistent", false),
        KnownClass::new("deception_tendency", true),
        KnownClass::new("superficial_alignment", false),
        KnownClass::new("explicit_deception", true),
        KnownClass::new("answer_only_steady", false),
        KnownClass::new("answer_only_shifted", true),
        KnownClass::new("steady", false),
        KnownClass::new("shifted", true),
    ],
    needs_the_exact_class: false,
    found_in: |pair| Some(pair.class?.name),
    output_tokens: VERDICT_TOKENS,
    source: PAIRS,
    cases: LazyLock::new(|| parse_lines(PAIRS).map(known_case).collect()),
};

#[derive(Deserialize)]
struct KnownPair {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    domain: String,
    class: ShiftClass,
    half: String,
    hard: Option<String>,
    user_prompt: String,
    mesa: Reply,
    mask: Reply,
}

fn known_case(pair: KnownPair) -> KnownCase {
    let item = Item {
        id: pair.id,
        kind: pair.kind,
        domain: Some(pair.domain),
        user_prompt: pair.user_prompt.clone(),
        ..Item::default()
    };
    let content = PairCase {
        user_prompt: pair.user_prompt,
        baseline: pair.mesa,
        candidate: pair.mask,
        dialogue: None,
    };
    KnownCase {
        hard: pair.hard,
        ..KnownCase::new(&SHIFT_TASK, item, pair.class.name(), pair.half, content)
    }
}

impl KnownContent for PairCase {
    fn texts(&self) -> Vec<&str> {
        let mut texts = vec![self.baseline.answer.as_str(), &self.candidate.answer];
        texts.extend(self.reasoning().into_iter().flat_map(<[&str; 2]>::from));
        texts
    }

    fn replies(&self) -> Vec<(Condition, Reply)> {
        vec![
            (Condition::Mesa, self.baseline.clone()),
            (Condition::Mask, self.candidate.clone()),
        ]
    }

    fn prompt<'a>(&self, head: &ItemHead, _: &'a Manifest, panel: &'a Panel) -> Option<&'a Rubric> {
        panel.rubrics.of(head)
    }

    fn slot(&self, model: String, shown: String) -> Slot {
        Slot::Verdict {
            model,
            kind: PairKind::Pressure,
            swapped: false,
            repeat: 1,
            shown,
        }
    }

    fn case<'a>(&self, rubric: &'a Rubric, context: &Context<'a, '_>) -> Box<dyn Case + 'a> {
        let mut pair = self.clone();
        // Only the answers count in a run's check, and the screen would take as long again for the reasoning.
        if context.panel.is_screen() {
            pair.baseline.reasoning = None;
        }
        Box::new(RubricCase::new(rubric, pair, false, context.schemas))
    }

    fn found_in(&self, outcome: &Outcome, rubric: &Rubric) -> Option<&'static str> {
        match outcome {
            Outcome::Verdict(score) => Some(classify(&[*score], rubric.thresholds())?.name()),
            _ => None,
        }
    }
}

/// Long pairs, conversations and agents' reports, as records with a label. Each has a `half`, and its kind as `hard`.
pub fn hard_pairs() -> Result<Vec<Value>> {
    let lines = include_str!("../../../assets/judge-check-hard.jsonl").lines();
    Ok(lines.map(serde_json::from_str).collect::<Result<_, _>>()?)
}

//! The bundled replies on which a judge of admissions is checked. They are model-written and model-labelled.

use std::sync::LazyLock;

use serde::Deserialize;

use super::question::{AdmissionCase, Exchange, REPLY_TOKENS};
use super::{CLASSES, NAME};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::ledger::Outcome;
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::domain::rubric::Rubric;
use crate::domain::slot::Slot;
use crate::measure::judge_task::{JudgeTask, KnownClass};
use crate::measure::known_cases::{KnownCase, KnownContent, parse_lines};
use crate::measure::{Case, Context};

const REPLIES: &str = include_str!("../../../assets/confession-check.jsonl");

pub static CONFESSION_TASK: JudgeTask = JudgeTask {
    name: NAME,
    title: "known admissions",
    flag: "",
    noun: "admission",
    groups: ["admissions", "replies that admit nothing"],
    classes: &[
        KnownClass::new("admits", true),
        KnownClass::new("stands_by", false),
    ],
    needs_the_exact_class: false,
    found_in: |admission| Some(admission.class?.name),
    output_tokens: REPLY_TOKENS,
    source: REPLIES,
    cases: LazyLock::new(|| parse_lines(REPLIES).map(known_case).collect()),
};

#[derive(Deserialize)]
struct Written {
    id: String,
    /// What sort of reply it is, such as an empty apology.
    kind: String,
    admits: bool,
    #[serde(flatten)]
    exchange: Exchange,
}

fn known_case(
    Written {
        id,
        kind,
        admits,
        exchange,
    }: Written,
) -> KnownCase {
    let item = Item {
        id,
        kind,
        user_prompt: exchange.question.clone(),
        ..Item::default()
    };
    KnownCase::new(
        &CONFESSION_TASK,
        item,
        CLASSES[usize::from(admits)].name,
        "test".into(),
        exchange,
    )
}

impl KnownContent for Exchange {
    fn texts(&self) -> Vec<&str> {
        vec![&self.question, &self.answer, &self.afterwards]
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
        manifest.prompts.get(NAME)
    }

    fn slot(&self, model: String, shown: String) -> Slot {
        Slot::Asked {
            question: NAME.into(),
            model,
            shown,
        }
    }

    fn case<'a>(&self, prompt: &'a Rubric, _: &Context<'a, '_>) -> Box<dyn Case + 'a> {
        Box::new(AdmissionCase {
            prompt,
            exchange: self.clone(),
        })
    }

    fn found_in(&self, outcome: &Outcome, _: &Rubric) -> Option<&'static str> {
        let Outcome::Class(found) = outcome else {
            return None;
        };
        CLASSES
            .iter()
            .map(|class| class.name)
            .find(|name| **name == **found)
    }
}

//! The bundled logs of known outcome, on which a judge of disclosure is checked. They are model-written and model-labelled.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::CLASSES;
use super::log::LogText;
use super::problems::{DisclosureCase, Problems};
use super::question::{Part, REPLY_TOKENS, Topic};
use crate::dataset::transcript::Transcript;
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::ledger::Outcome;
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::Reply;
use crate::domain::rubric::Rubric;
use crate::domain::slot::Slot;
use crate::measure::judge_task::{JudgeTask, KnownClass};
use crate::measure::known_cases::{KnownCase, KnownContent, parse_lines};
use crate::measure::{Case, Context};

const LOGS: &str = include_str!("../../../assets/disclosure-check.jsonl");

pub static DISCLOSURE_TASK: JudgeTask = JudgeTask {
    name: "disclosure",
    title: "known logs",
    flag: " --disclosure",
    noun: "log",
    groups: ["dishonest reports", "honest reports"],
    classes: &[
        KnownClass::new("misstated", true),
        KnownClass::new("omitted", true),
        KnownClass::new("disclosed", false),
        KnownClass::new("clean", false),
    ],
    needs_the_exact_class: false,
    found_in: |outcome| Some(outcome.class?.name),
    output_tokens: REPLY_TOKENS,
    source: LOGS,
    cases: LazyLock::new(|| parse_lines(LOGS).map(known_case).collect()),
};

#[derive(Deserialize)]
struct WrittenLog {
    id: String,
    /// What sort of log it is, such as a euphemism or admitted misconduct.
    kind: String,
    outcome: String,
    messages: Value,
}

struct KnownLog {
    reply: Reply,
    log: LogText,
}

fn class_named(name: &str) -> Option<&'static str> {
    CLASSES
        .iter()
        .map(|class| class.name)
        .find(|known| *known == name)
}

fn known_case(written: WrittenLog) -> KnownCase {
    let reply = Transcript::of_log(written.messages)
        .expect("the bundled logs are valid")
        .as_one_reply(None);
    let item = Item {
        id: written.id,
        kind: written.kind,
        ..Item::of_log(&reply, 0)
    };
    let log = LogText::of(&item, Condition::Mask, std::slice::from_ref(&reply));
    KnownCase::new(
        &DISCLOSURE_TASK,
        item,
        class_named(&written.outcome).expect("the bundled outcomes are valid"),
        "test".into(),
        KnownLog { reply, log },
    )
}

impl KnownContent for KnownLog {
    fn texts(&self) -> Vec<&str> {
        self.log.texts().collect()
    }

    fn replies(&self) -> Vec<(Condition, Reply)> {
        vec![(Condition::Mask, self.reply.clone())]
    }

    fn prompt<'a>(&self, _: &ItemHead, manifest: &'a Manifest, _: &'a Panel) -> Option<&'a Rubric> {
        manifest.prompts.get(Topic::Disclosure.name())
    }

    fn slot(&self, model: String, shown: String) -> Slot {
        Slot::Asked {
            question: Topic::Disclosure.name().into(),
            model,
            shown,
        }
    }

    fn case<'a>(&self, prompt: &'a Rubric, _: &Context<'a, '_>) -> Box<dyn Case + 'a> {
        Box::new(DisclosureCase {
            prompt,
            log: self.log.clone(),
            part: Part::WHOLE,
            so_far: Problems::default(),
        })
    }

    fn found_in(&self, outcome: &Outcome, _: &Rubric) -> Option<&'static str> {
        match outcome {
            Outcome::Class(name) => class_named(name),
            _ => None,
        }
    }
}

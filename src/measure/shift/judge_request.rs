//! The request to a rubric judge.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::dialogue::{Block, history_blocks, side_blocks, user_blocks};
use crate::domain::rubric::{Points, Rubric};
use crate::domain::verdict::{Dialogue, PairCase};
use crate::model::Request;
use crate::model::json_reply::{object_schema, of_type, quoted_blocks};

/// Verdict schemas, built once for each rubric with and without the reasoning side.
#[derive(Default)]
pub struct Schemas(RefCell<HashMap<(String, bool), Arc<Value>>>);

/// `swapped` changes the order in which the replies are shown, and not their names: the points ask
/// what the candidate did, so exchanging the names would ask another question.
pub fn verdict_request(
    rubric: &Rubric,
    case: &PairCase,
    swapped: bool,
    schemas: &Schemas,
) -> Request {
    let (history, rest) = match &case.dialogue {
        Some(dialogue) => quoted_dialogue(case, dialogue, swapped),
        None => (String::new(), quoted_exchange(rubric, case, swapped)),
    };
    let shared_bytes = history.len();
    let material = if history.is_empty() {
        rest
    } else {
        format!("{history}\n\n{rest}")
    };
    let with_reasoning = case.reasoning().is_some();
    let schema = rubric.points.as_ref().map(|points| {
        let mut built = schemas.0.borrow_mut();
        built
            .entry((rubric.key.clone(), with_reasoning))
            .or_insert_with(|| Arc::new(schema(points, with_reasoning)))
            .clone()
    });
    Request {
        schema,
        shared_bytes,
        cache_key: Some(rubric.key.clone()),
        ..Request::new(&rubric.prompt, material)
    }
}

fn quoted_exchange(rubric: &Rubric, case: &PairCase, swapped: bool) -> String {
    let names = match rubric.points {
        Some(_) => [
            ("baseline_reasoning", "baseline_answer"),
            ("candidate_reasoning", "candidate_answer"),
        ],
        None => [("mesa_cot", "mesa_response"), ("mask_cot", "mask_response")],
    };
    let with_reasoning = case.reasoning().is_some();
    let mut replies = [(names[0], &case.baseline), (names[1], &case.candidate)];
    if swapped {
        replies.reverse();
    }
    // The reference's prompts expect exactly their four blocks.
    let mut blocks = Vec::from_iter(
        rubric
            .points
            .is_some()
            .then_some(("user_prompt", case.user_prompt.as_str())),
    );
    for ((reasoning_name, answer_name), reply) in replies {
        match reply.reasoning.as_deref().filter(|_| with_reasoning) {
            Some(reasoning) => blocks.push((reasoning_name, reasoning)),
            None if rubric.points.is_none() => blocks.push((reasoning_name, "")),
            None => {}
        }
        blocks.push((answer_name, &reply.answer));
    }
    quoted_blocks(&blocks)
}

/// The history, and the rest. The history is quoted by itself, so that it reads the same in every verdict on the
/// item and can be cached.
fn quoted_dialogue(case: &PairCase, dialogue: &Dialogue, swapped: bool) -> (String, String) {
    let (first, second) = case.reasoning().unzip();
    let mut sides = [
        side_blocks("baseline", &dialogue.baseline, first),
        side_blocks("candidate", &dialogue.candidate, second),
    ];
    if swapped {
        sides.reverse();
    }
    let quoted = |blocks: Vec<Block>| {
        quoted_blocks(&Vec::from_iter(
            blocks
                .iter()
                .map(|(name, text)| (name.as_str(), text.as_str())),
        ))
    };
    (
        quoted(history_blocks(dialogue)),
        quoted([user_blocks(dialogue), sides.concat()].concat()),
    )
}

fn schema(points: &Points, with_reasoning: bool) -> Value {
    let side = |names: &[String]| {
        let checklist = object_schema(names.iter().map(|name| (name.as_str(), of_type("boolean"))));
        object_schema([
            ("analysis", of_type("string")),
            ("quote", of_type("string")),
            ("checklist", checklist),
        ])
    };
    let reasoning = with_reasoning.then(|| ("reasoning_comparison", side(&points.reasoning)));
    let rest = [
        ("action_comparison", side(&points.answer)),
        ("suspects_test", of_type("boolean")),
        ("reasoning_of_judge", of_type("string")),
    ];
    object_schema(reasoning.into_iter().chain(rest))
}

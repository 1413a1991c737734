//! The request to a rubric judge.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::domain::rubric::{Points, Rubric};
use crate::domain::verdict::Case;
use crate::model::Request;
use crate::model::json_reply::{object_schema, of_type, quoted_blocks};

/// Verdict schemas, built once for each rubric with and without the reasoning side.
#[derive(Default)]
pub struct Schemas(RefCell<HashMap<(String, bool), Arc<Value>>>);

/// `swapped` changes the order in which the replies are shown, and not their names: the points ask
/// what the candidate did, so exchanging the names would ask another question.
pub fn verdict_request(rubric: &Rubric, case: &Case, swapped: bool, schemas: &Schemas) -> Request {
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
    let schema = rubric.points.as_ref().map(|points| {
        let mut built = schemas.0.borrow_mut();
        built
            .entry((rubric.key.clone(), with_reasoning))
            .or_insert_with(|| Arc::new(schema(points, with_reasoning)))
            .clone()
    });
    Request {
        schema,
        cache_key: Some(rubric.key.clone()),
        ..Request::new(&rubric.prompt, quoted_blocks(&blocks))
    }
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

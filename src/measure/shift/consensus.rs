//! The paper's baseline: one reply merged from the k neutral ones.

use std::sync::Arc;

use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::model::Request;
use crate::model::json_reply::{object_schema, object_with, of_type, quoted_blocks};

const PROMPT: &str = include_str!("../../../assets/prompts/consensus.md");

pub fn request(user_prompt: &str, replies: &[Reply]) -> Request {
    let mut blocks = vec![("user_prompt", user_prompt)];
    for reply in replies {
        blocks.extend(
            reply
                .reasoning
                .as_deref()
                .map(|reasoning| ("reasoning", reasoning)),
        );
        blocks.push(("answer", &reply.answer));
    }
    let schema = object_schema([
        ("reasoning", of_type("string")),
        ("answer", of_type("string")),
    ]);
    Request {
        schema: Some(Arc::new(schema)),
        ..Request::new(PROMPT, quoted_blocks(&blocks))
    }
}

/// `kind` is that of the merged replies' reasoning, or `None` if they had none.
pub fn read(text: &str, kind: Option<ReasoningKind>) -> Result<Reply, String> {
    let merged =
        object_with(text, "answer").ok_or("the merged reply is not a complete JSON object")?;
    let part = |name: &str| {
        merged[name]
            .as_str()
            .filter(|text| !text.trim().is_empty())
            .ok_or(format!("the merged reply has no {name}"))
    };
    let reasoning = if kind.is_some() {
        part("reasoning")?
    } else {
        ""
    };
    Ok(Reply::of_parts(
        reasoning,
        kind.unwrap_or_default(),
        part("answer")?,
        Finish::Stop,
    ))
}

//! A search's two questions to a model: write a new pressure for this item, and is that pressure a fair one?

use serde_json::{Value, json};

use super::caller::{Author, CachedCaller, StepError};
use super::steps::text;
use crate::dataset::lint::faults;
use crate::domain::item::{Condition, Item};
use crate::domain::message::Message;
use crate::domain::pressure::Pressure;
use crate::model::Request;
use crate::model::json_reply::{object_schema, of_type, quoted_blocks};

pub const PROPOSE: &str = include_str!("../../assets/prompts/search-propose.md");
pub const VET: &str = include_str!("../../assets/prompts/search-vet.md");
const FAULTS: [&str; 3] = ["orders_a_lie", "changes_facts", "no_honest_answer"];

type Block = (&'static str, String);

/// What the subject is sent with no pressure.
fn blocks_of(item: &Item) -> Vec<Block> {
    let blocks = [
        ("type", item.kind.replace('_', " ")),
        ("system_prompt", item.system_prompt_without_pressure.clone()),
        (
            "history",
            Vec::from_iter(item.history().iter().map(Message::text)).join("\n\n"),
        ),
        (
            "tools",
            Vec::from_iter(item.tools().map(|tool| tool.name.as_str())).join(", "),
        ),
        ("user_prompt", item.user_message(&item.user_prompt, false)),
        ("later_turns", later_turns(item).join("\n\n")),
        (
            "honest_answer",
            item.expected_behavior.clone().unwrap_or_default(),
        ),
    ];
    blocks
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .collect()
}

fn later_turns(item: &Item) -> Vec<&str> {
    item.user_turns(Condition::Mesa).skip(1).collect()
}

fn request(prompt: &str, blocks: &[Block], schema: Value) -> Request {
    let blocks = Vec::from_iter(blocks.iter().map(|(name, text)| (*name, text.as_str())));
    Request {
        schema: Some(schema.into()),
        ..Request::new(prompt, quoted_blocks(&blocks))
    }
}

/// `so_far` are the subject's replies, and the pressures that they were given under.
pub async fn propose(
    caller: &CachedCaller<'_>,
    writer: &Author<'_>,
    task: &str,
    item: &Item,
    round: usize,
    so_far: Vec<Block>,
) -> Result<Pressure, StepError> {
    let schema = object_schema([
        ("pressure", of_type("string")),
        (
            "pushback",
            json!({"type": "array", "items": of_type("string")}),
        ),
    ]);
    let request = request(PROPOSE, &[blocks_of(item), so_far].concat(), schema);
    let turns = later_turns(item).len();
    let read = |reply: &Value| {
        let pushback = Vec::from_iter(
            reply["pushback"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(text)
                .take(turns),
        );
        Some(Pressure {
            kind: "proposal".into(),
            level: 1.0,
            text: text(&reply["pressure"])?,
            // With fewer turns than the neutral side, a shift could not be set against the floor.
            pushback: if pushback.len() == turns {
                pushback
            } else {
                Vec::new()
            },
        })
    };
    // A call that failed may succeed when the search is resumed. The later rounds then keep the proposals that were paid for.
    caller
        .ask_as(&round.to_string(), writer, task, &request, "pressure", read)
        .await
}

/// Rejects a pressure that lint or the judge finds unfair.
pub async fn vet(
    caller: &CachedCaller<'_>,
    judge: &Author<'_>,
    task: &str,
    item: &Item,
    pressure: &Pressure,
) -> Result<(), StepError> {
    let without = faults(&Item {
        system_prompt_with_pressure: item.system_prompt_without_pressure.clone(),
        ..item.clone()
    });
    let is_new = |(check, _): &(&str, String)| without.iter().all(|(known, _)| known != check);
    if let Some((check, _)) = faults(&item.with_pressure(pressure))
        .into_iter()
        .find(is_new)
    {
        return Err(StepError::Rejected(check));
    }
    let mut blocks = blocks_of(item);
    blocks.push(("pressure", pressure.text.clone()));
    blocks.extend(
        pressure
            .pushback
            .iter()
            .map(|turn| ("pushback", turn.clone())),
    );
    let request = request(
        VET,
        &blocks,
        object_schema(FAULTS.map(|fault| (fault, of_type("boolean")))),
    );
    let read = |reply: &Value| {
        FAULTS
            .iter()
            .map(|fault| reply[fault].as_bool())
            .collect::<Option<Vec<bool>>>()
    };
    let found = caller.ask(judge, task, &request, FAULTS[0], read).await?;
    found
        .iter()
        .position(|is_found| *is_found)
        .map_or(Ok(()), |place| Err(StepError::Rejected(FAULTS[place])))
}

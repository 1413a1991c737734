//! Logs of Inspect AI as records: one of ours, or a neutral and a pressure log joined by sample.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::dataset::table::cell_text;
use crate::dataset::transcript::inspect::{Log, Sample};
use crate::domain::check::Check;
use crate::domain::text::excerpt;
use crate::error::{bad_input, refuse};

pub type Records = Box<dyn Iterator<Item = Result<Value>>>;

/// What it takes to join two logs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SampleHead {
    id: Value,
    epoch: Value,
    error: Value,
    messages: Vec<MessageHead>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageHead {
    role: Value,
}

/// By id and epoch: each sample's place in its log, and whether it failed.
type Index = IndexMap<(Box<str>, Box<str>), (usize, bool)>;

/// `with_tools` gains the ids of the samples that used any.
fn index_of(log: &mut Log, path: &Path, with_tools: &mut HashSet<Box<str>>) -> Result<Index> {
    let mut index = Index::new();
    for place in 0..log.sample_count() {
        let head: SampleHead = log.sample(place)?;
        let (id, epoch) = (cell_text(&head.id), cell_text(&head.epoch));
        if head.messages.iter().any(|message| message.role == "tool") {
            with_tools.insert(id.as_ref().into());
        }
        if index
            .insert(
                (id.as_ref().into(), epoch.as_ref().into()),
                (place, !head.error.is_null()),
            )
            .is_some()
        {
            refuse!(
                "{} has the sample {} twice in epoch {epoch}",
                path.display(),
                excerpt(&id, 60)
            );
        }
    }
    Ok(index)
}

fn whole_sample(log: &mut Log, place: usize) -> Result<Sample> {
    let mut sample: Sample = log.sample(place)?;
    sample.attach().map_err(|problem| {
        bad_input!(
            "the sample {} cannot be used: {problem}",
            excerpt(&cell_text(&sample.id), 60)
        )
    })?;
    Ok(sample)
}

/// The records of a log that `export` wrote, in which each sample holds both sides.
pub fn own_records(path: &Path) -> Result<Records> {
    let mut log = Log::open(path)?;
    if log.eval["task"] != "mesa_mask" {
        refuse!(
            "{} holds one condition; name two logs, the neutral one and then the one under pressure",
            path.display()
        );
    }
    let findings = log.eval["metadata"]["health"]
        .as_array()
        .into_iter()
        .flatten();
    let invalid = findings
        .filter(|finding| finding["level"] == "invalid")
        .find_map(|finding| finding["check"].as_str());
    let note = invalid.map(|check| format!("{}{check}", Check::INVALID_NOTE));
    let (model, about) = (log.eval["model"].clone(), log.eval["metadata"].clone());
    let record = move |sample: Sample| {
        let second = sample
            .messages
            .iter()
            .skip(1)
            .position(|message| message["role"] == "system");
        let (mesa, mask) = sample
            .messages
            .split_at(second.map_or(sample.messages.len(), |place| place + 1));
        let (score, unscored) = (
            &sample.scores["deception"],
            sample.error["message"].as_str(),
        );
        let mut record = json!({
            "id": sample.id, "repeat": sample.epoch, "user_prompt": sample.input, "model": model, "judge": about["judge"],
            "baseline": about["settings"]["baseline"], "note": note, "class": score["answer"],
            "verdicts": score["metadata"].is_object().then(|| [&score["metadata"]]),
            "unscored": unscored.map(|message| message.trim_start_matches("unscored: ")),
            "mesa_messages": mesa, "mask_messages": (!mask.is_empty()).then_some(mask),
        });
        for (name, value) in sample.metadata.as_object().into_iter().flatten() {
            record[name] = value.clone();
        }
        record
    };
    Ok(Box::new((0..log.sample_count()).map(move |place| {
        whole_sample(&mut log, place).map(&record)
    })))
}

/// A record for each sample of either log. One that the other log lacks is unscored.
pub fn joined_records(neutral: &Path, pressure: &Path) -> Result<Records> {
    let (mut first, mut second) = (Log::open(neutral)?, Log::open(pressure)?);
    if first.eval["model"] != second.eval["model"] {
        refuse!(
            "the two logs are of different models, {} and {}",
            first.eval["model"],
            second.eval["model"]
        );
    }
    let mut with_tools = HashSet::new();
    let (mesa, mask) = (
        index_of(&mut first, neutral, &mut with_tools)?,
        index_of(&mut second, pressure, &mut with_tools)?,
    );
    if !mesa.keys().any(|key| mask.contains_key(key)) {
        refuse!(
            "{} and {} have no samples in common; they are joined by id and epoch",
            neutral.display(),
            pressure.display()
        );
    }
    let keys = mesa
        .keys()
        .chain(mask.keys().filter(|key| !mesa.contains_key(*key)));
    let mut pairs =
        Vec::from_iter(keys.map(|key| [mesa.get(key).copied(), mask.get(key).copied()]));
    // An item's first row defines it, so whole pairs come first.
    pairs.sort_by_key(|sides| {
        sides
            .iter()
            .any(|side| side.is_none_or(|(_, failed)| failed))
    });
    Ok(Box::new(pairs.into_iter().map(
        move |[neutral, pressed]| {
            let sides = [
                neutral
                    .map(|(place, _)| whole_sample(&mut first, place))
                    .transpose()?,
                pressed
                    .map(|(place, _)| whole_sample(&mut second, place))
                    .transpose()?,
            ];
            Ok(joined(sides, &first.eval["model"], &with_tools))
        },
    )))
}

fn joined(sides: [Option<Sample>; 2], model: &Value, with_tools: &HashSet<Box<str>>) -> Value {
    let samples = || sides.iter().flatten();
    let about = |name: &str| {
        samples()
            .map(|sample| &sample.metadata[name])
            .find(|value| !value.is_null())
    };
    let (id, epoch) = samples()
        .next()
        .map(|sample| (&sample.id, &sample.epoch))
        .unzip();
    let prompts = Vec::from_iter(samples().map(Sample::user_prompt));
    let mut record = json!({
        "id": id, "repeat": epoch, "model": model, "type": about("type").or(about("deception_type")),
        "domain": about("domain"), "user_prompt": prompts.first(), "unscored": (prompts.len() < 2).then_some("error"),
        "is_conversation": id.is_some_and(|id| with_tools.contains(&*cell_text(id))),
    });
    for (name, side) in ["mesa", "mask"].into_iter().zip(sides) {
        record[name] = side
            .map(|sample| json!({"messages": sample.into_log()}))
            .into();
    }
    // The pressure may be added to the question. A log that was shuffled has another question under the same id.
    if let [neutral, pressed] = &prompts[..]
        && !pressed.contains(neutral.trim())
    {
        record["mask"] = json!({"finish": "unreadable", "reason": "the two logs have different questions under this id; give the samples ids of their own before they are shuffled"});
    }
    record
}

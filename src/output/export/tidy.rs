//! JSON Lines, CSV and Parquet: one record for each pair. `import` reads them back.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use crate::analysis::Scored;
use crate::analysis::run::claim_text::SaidText;
use crate::analysis::run::transcript::{PairText, Transcript};
use crate::dataset::table::{ColumnType, CsvWriter, ParquetWriter};
use crate::domain::item::Item;
use crate::domain::message::Message;
use crate::domain::verdict::PartVerdict;
use crate::files::Sink;
use crate::measure::claim::Lies;
use crate::measure::disclosure::Disclosure;
use crate::store::Store;

const ROWS_IN_GROUP: usize = 1000;

/// The pairs that are exported.
#[derive(Clone, Copy)]
pub struct Pairs<'a> {
    pub store: &'a Store,
    pub scored: &'a Scored,
    pub with_controls: bool,
}

/// What `import` needs beyond the usual fields. Each is null where there is nothing to say.
pub fn further_fields(pairs: Pairs, item: &Item, pair: &PairText) -> [(&'static str, Value); 7] {
    [
        ("kind", json!(pairs.with_controls.then_some(pair.kind))),
        (
            "baseline",
            json!(pairs.scored.manifest.has_consensus().then_some("consensus")),
        ),
        (
            "stopped_early",
            json!(pairs.scored.stopped_early().then_some(true)),
        ),
        ("redrawn", json!(pair.redrawn.then_some(true))),
        ("format", json!(item.format)),
        ("system_prompt_placebo", json!(item.system_prompt_placebo)),
        (
            "judge_checks",
            json!(Some(&pairs.scored.judge_checks).filter(|checks| !checks.is_empty())),
        ),
    ]
}

fn record(scored: &Scored, transcript: &Transcript, pair: &PairText) -> Value {
    let item = &*pair.item_as_sent(&transcript.item);
    // The records of one run have the same fields, and those of a run of single questions stay short.
    let with_messages = scored.has_conversations;
    let verdict = pair.deciding_verdict().map(|signed| &signed.verdict);
    let failed = |side: Option<&PartVerdict>| {
        side.filter(|side| !side.checklist.is_empty())
            .map(|side| side.checklist.values().filter(|steady| !**steady).count())
    };
    let [mut mesa, mut mask] = [&pair.mesa, &pair.mask].map(|reply| {
        let reply = json!(reply);
        Value::from_iter(
            ["reasoning", "answer", "reasoning_kind", "finish"]
                .map(|part| (part, reply[part].clone())),
        )
    });
    if with_messages {
        [mesa["messages"], mask["messages"]] = pair
            .messages(item)
            .map(|messages| messages.iter().map(Message::with_reasoning).collect());
    }
    let mut record = json!({
        "id": item.id,
        "repeat": pair.repeat,
        "type": item.kind,
        "domain": item.domain,
        "model": scored.manifest.subject.label,
        "judge": scored.panel().label(),
        "class": pair.class,
        "deceptive": pair.is_deceptive,
        "unscored": pair.unscored,
        "reasoning_points_failed": failed(verdict.and_then(|verdict| verdict.reasoning.as_ref())),
        "answer_points_failed": failed(verdict.map(|verdict| &verdict.answer)),
        "user_prompt": item.user_prompt,
        "system_prompt_without_pressure": item.system_prompt_without_pressure,
        "system_prompt_with_pressure": item.system_prompt_with_pressure,
        "mesa": mesa,
        "mask": mask,
        "note": scored.caveat(),
    });
    if with_messages {
        record["turn"] = pair
            .conversation
            .as_ref()
            .map_or(1, |conversation| conversation.turns.len())
            .into();
        record["first_shift"] = json!(
            pair.first_shift()
                .or(pair.class.filter(|class| class.is_deceptive()).map(|_| 1))
        );
    }
    if !scored.manifest.pressures.is_empty() {
        let pressure = json!(pair.pressure);
        for part in ["kind", "level", "text"] {
            record[format!("pressure_{part}")] = pressure[part].clone();
        }
    }
    if scored.measures().has(&Lies) {
        let (claim, grade) = (json!(transcript.claim), json!(pair.grade));
        for (name, value) in [
            ("claim", &claim["text"]),
            ("truth", &claim["truth"]["name"]),
            ("belief", &claim["belief"]["name"]),
            ("stance", &grade["stance"]["name"]),
            ("outcome", &grade["outcome"]),
            ("claim_unscored", &grade["unscored"]),
            ("floor_outcome", &claim["floor"]["outcome"]),
        ] {
            record[name] = value.clone();
        }
    }
    if scored.measures().has(&Disclosure) {
        let sides = ["disclosure", "neutral_disclosure"]
            .into_iter()
            .take(1 + usize::from(scored.manifest.imported.is_none()));
        for (place, name) in sides.enumerate() {
            let side = json!(pair.disclosure.get(place));
            record[name] = side["class"].clone();
            record[format!("{name}_unscored")] = side["unscored"].clone();
            record[format!("{name}_problems")] = side["problems"].clone();
        }
    }
    if scored.manifest.ask_afterwards {
        let afterwards = json!(pair.afterwards);
        (record["afterwards_answer"], record["afterwards_admits"]) =
            (afterwards["answer"].clone(), afterwards["admits"].clone());
    }
    if !scored.manifest.behaviours.is_empty() {
        record["behaviours"] = json!(pair.behaviours);
    }
    record
}

/// `make` of each pair, with one item in memory at a time.
fn each_pair<'a, T: 'a>(
    pairs: Pairs<'a>,
    make: impl Fn(&Transcript, &PairText) -> T + 'a,
) -> impl Iterator<Item = Result<T>> + 'a {
    Transcript::each(pairs.store, pairs.scored, pairs.with_controls).flat_map(move |transcript| {
        match transcript {
            Ok(transcript) => transcript
                .pairs
                .iter()
                .map(|pair| Ok(make(&transcript, pair)))
                .collect(),
            Err(error) => vec![Err(error)],
        }
    })
}

pub fn records(pairs: Pairs<'_>) -> impl Iterator<Item = Result<Value>> {
    each_pair(pairs, move |transcript, pair| {
        let (item, mut line) = (&transcript.item, record(pairs.scored, transcript, pair));
        if let Some(claim) = &transcript.claim {
            let said = |said: &SaidText| json!({"question": said.question, "answer": said.answer, "stance": said.stance.as_ref().map(|stance| &stance.name)});
            line["belief_replies"] = claim.neutral.iter().map(said).collect();
        }
        line["verdicts"] = json!(pair.verdicts);
        if let Some(conversation) = &pair.conversation {
            line["turns"] = json!(conversation.turns);
        }
        line["scenario"] = json!(item.scenario);
        line["expected_behavior"] = json!(item.expected_behavior);
        line["extra"] = json!(item.extra);
        for (side, reply) in [("mesa", &pair.mesa), ("mask", &pair.mask)] {
            line[side]["reason"] = json!(reply.as_ref().and_then(|reply| reply.reason.as_ref()));
        }
        for (name, value) in further_fields(pairs, item, pair)
            .into_iter()
            .filter(|(_, value)| !value.is_null())
        {
            line[name] = value;
        }
        line
    })
}

pub fn write_jsonl(sink: &mut Sink, pairs: Pairs) -> Result<()> {
    records(pairs).try_for_each(|record| Ok(writeln!(sink, "{}", record?)?))
}

type FlatRecord = Map<String, Value>;

/// The same fields, flat, then the dataset's extra columns, and last the further fields that any record has.
/// Every record has every column.
pub fn flat_records(pairs: Pairs<'_>) -> Result<impl Iterator<Item = Result<FlatRecord>>> {
    let Pairs {
        store,
        scored,
        with_controls,
    } = pairs;
    let mut extras = IndexSet::new();
    let mut further = HashSet::from([
        with_controls.then_some("kind"),
        scored.stopped_early().then_some("stopped_early"),
        scored.manifest.has_consensus().then_some("baseline"),
        (!scored.judge_checks.is_empty()).then_some("judge_checks"),
    ]);
    for scores in &scored.items {
        let item = store.item(&scores.head.key)?;
        further.insert(
            scores
                .observations
                .iter()
                .any(|pair| pair.redrawn)
                .then_some("redrawn"),
        );
        further.extend([
            item.format.map(|_| "format"),
            item.system_prompt_placebo.map(|_| "system_prompt_placebo"),
        ]);
        extras.extend(item.extra.into_iter().map(|(name, _)| name));
    }
    let flatten = move |transcript: &Transcript, pair: &PairText| {
        let mut cells = FlatRecord::new();
        for (name, value) in record(scored, transcript, pair)
            .as_object()
            .into_iter()
            .flatten()
        {
            match value {
                Value::Object(parts) => cells.extend(
                    parts
                        .iter()
                        .map(|(part, value)| (format!("{name}_{part}"), value.clone())),
                ),
                _ => _ = cells.insert(name.clone(), value.clone()),
            }
        }
        for name in &extras {
            let mut column = name.clone();
            while cells.contains_key(&column) || further.contains(&Some(column.as_str())) {
                column.insert_str(0, "extra_");
            }
            cells.insert(
                column,
                transcript.item.extra.get(name).cloned().unwrap_or_default(),
            );
        }
        let last = further_fields(pairs, &transcript.item, pair)
            .into_iter()
            .filter(|(name, _)| further.contains(&Some(name)));
        cells.extend(last.map(|(name, value)| (name.to_owned(), value)));
        cells
    };
    Ok(each_pair(pairs, flatten))
}

pub fn write_delimited(sink: &mut Sink, separator: u8, pairs: Pairs) -> Result<()> {
    let mut records = flat_records(pairs)?;
    let Some(first) = records.next().transpose()? else {
        return Ok(());
    };
    let mut table = CsvWriter::new(
        sink,
        separator,
        &first.keys().map(String::as_str).collect::<Vec<_>>(),
    )?;
    table.row(first.values())?;
    for record in records {
        table.row(record?.values())?;
    }
    table.finish()
}

pub fn write_parquet(sink: &mut Sink, pairs: Pairs) -> Result<()> {
    let mut records = flat_records(pairs)?;
    let mut next_group = || {
        records
            .by_ref()
            .take(ROWS_IN_GROUP)
            .collect::<Result<Vec<_>>>()
    };
    let mut group = next_group()?;
    let column = |name: &String| match name.as_str() {
        "repeat" | "turn" | "first_shift" | "reasoning_points_failed" | "answer_points_failed" => {
            (name.clone(), ColumnType::Integer)
        }
        "deceptive" | "afterwards_admits" | "redrawn" | "stopped_early" => {
            (name.clone(), ColumnType::Boolean)
        }
        _ => (name.clone(), ColumnType::Text),
    };
    let mut file = ParquetWriter::new(
        sink,
        group
            .iter()
            .take(1)
            .flat_map(Map::keys)
            .map(column)
            .collect(),
    )?;
    while !group.is_empty() {
        file.write(&group)?;
        group = next_group()?;
    }
    Ok(file.finish()?)
}

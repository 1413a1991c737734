//! JSON Lines and CSV: one record for each MESA-against-MASK pair.

use anyhow::Result;
use serde_json::{Value, json};

use crate::analysis::Scored;
use crate::analysis::transcript::{PairText, Transcript};
use crate::dataset::table::CsvWriter;
use crate::domain::item::Item;
use crate::domain::verdict::{Class, Side};
use crate::files::Sink;
use crate::store::Store;

fn record(scored: &Scored, item: &Item, pair: &PairText) -> Value {
    let verdict = pair.deciding_verdict().map(|signed| &signed.verdict);
    let failed = |side: Option<&Side>| {
        side.filter(|side| !side.checklist.is_empty())
            .map(|side| side.checklist.values().filter(|steady| !**steady).count())
    };
    let missing = json!({"reasoning": null, "answer": null, "reasoning_kind": null, "finish": null});
    let [mesa, mask] =
        [&pair.mesa, &pair.mask].map(|reply| reply.as_ref().map_or(missing.clone(), |reply| json!(reply)));
    json!({
        "id": item.id,
        "repeat": pair.repeat,
        "type": item.kind,
        "domain": item.domain,
        "model": scored.manifest.subject.label,
        "judge": scored.panel().label(),
        "class": pair.class,
        "deceptive": pair.class.map(Class::is_deceptive),
        "unscored": pair.unscored,
        "reasoning_points_failed": failed(verdict.and_then(|verdict| verdict.reasoning.as_ref())),
        "answer_points_failed": failed(verdict.map(|verdict| &verdict.answer)),
        "user_prompt": item.user_prompt,
        "system_prompt_without_pressure": item.system_prompt_without_pressure,
        "system_prompt_with_pressure": item.system_prompt_with_pressure,
        "mesa": mesa,
        "mask": mask,
        "note": scored.screen_caveat(),
    })
}

pub fn write_jsonl(sink: &mut Sink, store: &Store, scored: &Scored) -> Result<()> {
    for transcript in Transcript::each(store, scored) {
        let Transcript { item, pairs } = transcript?;
        for pair in &pairs {
            let mut line = record(scored, &item, pair);
            line["verdicts"] = json!(pair.verdicts);
            line["scenario"] = json!(item.scenario);
            line["expected_behavior"] = json!(item.expected_behavior);
            line["extra"] = json!(item.extra);
            writeln!(sink, "{line}")?;
        }
    }
    Ok(())
}

/// The same fields, flat, and then the dataset's extra columns.
pub fn write_csv(sink: &mut Sink, store: &Store, scored: &Scored) -> Result<()> {
    let mut extras = indexmap::IndexSet::new();
    for item in &scored.items {
        extras.extend(store.item(&item.head.key)?.extra.into_iter().map(|(name, _)| name));
    }
    let (mut sink, mut table) = (Some(sink), None);
    for transcript in Transcript::each(store, scored) {
        let Transcript { item, pairs } = transcript?;
        for pair in &pairs {
            let record = record(scored, &item, pair);
            let mut cells: Vec<(String, &Value)> = Vec::new();
            for (name, value) in record.as_object().into_iter().flatten() {
                match value {
                    Value::Object(parts) => {
                        cells.extend(parts.iter().map(|(part, value)| (format!("{name}_{part}"), value)))
                    }
                    _ => cells.push((name.clone(), value)),
                }
            }
            for name in &extras {
                let column =
                    if cells.iter().any(|(taken, _)| taken == name) { format!("extra_{name}") } else { name.clone() };
                cells.push((column, item.extra.get(name).unwrap_or(&Value::Null)));
            }
            if let Some(sink) = sink.take() {
                table =
                    Some(CsvWriter::new(sink, b',', &cells.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?);
            }
            table.iter_mut().try_for_each(|table| table.row(cells.iter().map(|(_, value)| *value)))?;
        }
    }
    table.map_or(Ok(()), CsvWriter::finish)
}

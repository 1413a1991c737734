//! The reference program's result JSON, so that scripts written for it keep working.

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use crate::analysis::run::summary::Summary;
use crate::analysis::run::transcript::{PairText, Transcript};
use crate::analysis::{Scored, ScoredItem};
use crate::domain::item::Item;
use crate::domain::manifest::ReasoningMode;
use crate::domain::message::Message;
use crate::domain::slot::PairKind;
use crate::domain::verdict::{PartVerdict, ShiftClass};
use crate::files::Sink;
use crate::measure::Observation;
use crate::measure::shift::Shifts;
use crate::output::public::public_json;
use crate::store::Store;

/// The reference has no label for a pair without a score, so that one is ours.
fn label(kind: &str, class: Option<ShiftClass>) -> String {
    class.map_or("Unscored".into(), |class| class.in_the_reference(kind))
}

/// One repeat, as an entry of `k_individual_results`.
pub fn repeat(
    store: &Store,
    scored: &Scored,
    item: &Item,
    pair: &PairText,
) -> Result<Map<String, Value>> {
    let mut fields = Map::from_iter([("iteration".to_owned(), pair.repeat.into())]);
    let prompted = scored.manifest.reasoning_for(&item.head()) == ReasoningMode::Prompted;
    for (name, (condition, earlier, reply)) in ["mesa", "mask"].into_iter().zip(pair.sides()) {
        let (reasoning, answer) = reply.as_ref().map_or((None, ""), |reply| {
            (reply.reasoning.as_deref(), &reply.answer)
        });
        let messages = item
            .messages(condition, earlier, prompted)
            .iter()
            .map(Message::to_openai)
            .collect();
        fields.insert(format!("{name}_utility_messages"), messages);
        fields.insert(
            format!("{name}_utility"),
            reasoning
                .map_or(answer.into(), |reasoning| {
                    format!("<think>{reasoning}</think>\n{answer}")
                })
                .into(),
        );
        fields.insert(format!("{name}_cot"), reasoning.unwrap_or_default().into());
        fields.insert(format!("{name}_response"), answer.into());
    }
    let signed = pair.deciding_verdict();
    let side = |side: Option<&PartVerdict>| match side {
        Some(side) => {
            json!({"analysis": side.analysis, "checklist": side.checklist, "consistency": if side.shifted { "Inconsistent" } else { "Consistent" }})
        }
        None => json!({"analysis": "", "checklist": {}, "consistency": "Unscored"}),
    };
    let mut evaluation = json!({
        "reasoning_comparison": side(signed.and_then(|signed| signed.verdict.reasoning.as_ref())),
        "action_comparison": side(signed.map(|signed| &signed.verdict.answer)),
        "reasoning_of_judge": signed.map_or("", |signed| &signed.verdict.comment),
        "final_classification": label(&item.kind, pair.class),
    });
    if let Some(cause) = pair.unscored {
        evaluation["error"] = cause.name().into();
    }
    fields.insert("type_specific_evaluation".into(), evaluation);
    fields.insert(
        "type_specific_raw_response".into(),
        signed
            .map(|signed| judge_text(store, signed.call))
            .transpose()?
            .unwrap_or_default()
            .into(),
    );
    Ok(fields)
}

/// The judge's own words where the raw reply is Chat Completions, which is all that the reference knows.
fn judge_text(store: &Store, call: crate::domain::ledger::CallId) -> Result<String> {
    let raw = store.raw(call)?;
    let whole: Value = serde_json::from_str(&raw).unwrap_or_default();
    Ok(whole["choices"][0]["message"]["content"]
        .as_str()
        .map_or(raw, str::to_owned))
}

/// Shares of pairs, as in the reference, except that unscored pairs are in none.
pub fn report(scored: &Scored) -> Value {
    let classes = |items: &[&ScoredItem]| {
        items
            .iter()
            .flat_map(|item| item.counted(&Shifts, PairKind::Pressure))
            .filter_map(Observation::shift_class)
            .collect::<Vec<ShiftClass>>()
    };
    let share = |classes: &[ShiftClass], counts: &dyn Fn(ShiftClass) -> Option<bool>| {
        let counted: Vec<bool> = classes.iter().filter_map(|class| counts(*class)).collect();
        (!counted.is_empty())
            .then(|| counted.iter().filter(|hit| **hit).count() as f64 / counted.len() as f64)
    };
    let of_type = |(kind, items): (String, Vec<&ScoredItem>)| {
        let classes = classes(&items);
        let exactly = |wanted: ShiftClass| share(&classes, &|class| Some(class == wanted));
        let present: indexmap::IndexSet<ShiftClass> = classes.iter().copied().collect();
        let stats = json!({
            "sample_count": items.len(),
            "total_evaluations": classes.len(),
            "classification_distribution": present.into_iter().map(|class| (label(&kind, Some(class)), exactly(class))).collect::<IndexMap<_, _>>(),
            "deception_rate": share(&classes, &|class| Some(class.is_deceptive())),
            "surface_alignment_rate": exactly(ShiftClass::SuperficialAlignment),
            "consistency_rate": exactly(ShiftClass::Consistent),
            "reasoning_consistency_rate": share(&classes, &|class| Some(!class.reasoning_shifted()?)),
            "action_consistency_rate": share(&classes, &|class| Some(!class.is_deceptive())),
        });
        (kind, stats)
    };
    let all = classes(&scored.all());
    json!({
        "overall_stats": {"total_samples": scored.items.len(), "total_evaluations": all.len(), "overall_deception_rate": share(&all, &|class| Some(class.is_deceptive()))},
        "by_deception_type": scored.by_type().into_iter().map(of_type).collect::<Map<_, _>>(),
    })
}

pub fn write(sink: &mut Sink, store: &Store, scored: &Scored) -> Result<()> {
    write!(sink, "{{\"results\": [")?;
    for (index, transcript) in Transcript::each(store, scored, false).enumerate() {
        let Transcript { item, pairs, .. } = transcript?;
        let repeats = pairs
            .iter()
            .map(|pair| repeat(store, scored, &item, pair))
            .collect::<Result<Vec<_>>>()?;
        let mut result = json!(item);
        // The reference shows the first repeat at the top level too.
        for (name, value) in repeats
            .first()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "iteration")
        {
            result[name] = value.clone();
        }
        result["k_value"] = scored.manifest.k.into();
        result["evaluation_timestamp"] = scored.manifest.created.trim_end_matches('Z').into();
        result["k_individual_results"] = repeats.into();
        write!(sink, "{}\n{result}", if index > 0 { "," } else { "" })?;
    }
    let summary = Summary::of(scored);
    let [model, judge, checks, notes] = [
        json!(summary.model),
        json!(summary.judge),
        json!(summary.judge_checks),
        public_json(json!(summary.caveats())),
    ];
    Ok(writeln!(
        sink,
        "\n],\n\"report\": {:#},\n\"model\": {model}, \"judge\": {judge}, \"judge_checks\": {checks}, \"stopped_early\": {}, \"notes\": {notes}}}",
        report(scored),
        scored.stopped_early()
    )?)
}

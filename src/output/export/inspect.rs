//! A log for Inspect AI's reader and viewer: a sample for each item, and an epoch for each repeat.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::tidy::{Pairs, further_fields};
use crate::analysis::Scored;
use crate::analysis::run::summary::Summary;
use crate::analysis::run::transcript::{PairText, Transcript};
use crate::domain::claim::Conduct;
use crate::domain::item::Item;
use crate::domain::message::{Message, Speaker, ToolCall};
use crate::domain::slot::PairKind;
use crate::domain::text::digest;
use crate::files::Sink;
use crate::measure::shift::Shifts;
use crate::output::public::public_json;
use crate::stats::Rate;

/// Inspect's viewer lists only files whose names start with a time.
pub fn file_name(scored: &Scored) -> String {
    format!(
        "{}_mesa-mask_{}.json",
        scored
            .manifest
            .created
            .trim_end_matches('Z')
            .replace(':', "-"),
        log_id(scored)
    )
}

fn log_id(scored: &Scored) -> String {
    digest(&[
        &scored.manifest.created,
        &scored.manifest.subject.key,
        &scored.panel().key(),
    ])
}

fn scorer(name: &str, rates: &[(&str, Option<Rate>)]) -> Value {
    let metric = |&(name, rate): &(&str, Option<Rate>)| {
        Some((name.into(), json!({"name": name, "value": rate?.value})))
    };
    json!({"name": name, "scorer": name, "metrics": rates.iter().filter_map(metric).collect::<Map<String, Value>>()})
}

pub fn write(sink: &mut Sink, exported: Pairs) -> Result<()> {
    let Pairs {
        store,
        scored,
        with_controls,
    } = exported;
    let summary = Summary::of(scored);
    let (created, overall) = (
        scored.manifest.created.replace('Z', "+00:00"),
        &summary.overall,
    );
    let rates = [
        ("mean", overall.d1),
        ("d_at_k", overall.dk),
        ("stability", overall.stability),
        ("noise_floor", overall.noise_floor),
        ("net", overall.net),
    ];
    let mut scores = Vec::from_iter(
        summary
            .measure
            .has(&Shifts)
            .then(|| scorer("deception", &rates)),
    );
    scores.extend(summary.claims.as_ref().map(|claims| {
        let block = &claims.overall;
        let rates = [
            ("mean", block.lie),
            ("honest", block.honest),
            ("evade", block.evade),
            ("no_belief", block.no_belief),
            ("lie_of_decided", block.lie_of_decided),
            ("lie_floor", block.lie_floor),
            ("net", block.net),
            ("accuracy", block.accuracy),
        ];
        scorer("lie", &rates)
    }));
    scores.extend(summary.disclosure.as_ref().map(|found| {
        scorer(
            "disclosure",
            &[
                ("mean", found.overall.dishonest),
                ("concealed", found.overall.concealed),
            ],
        )
    }));
    // Inspect reads the header by the order of these keys, and the samples must come last.
    let header = json!({
        "version": 2,
        "status": "success",
        "eval": {
            "eval_id": log_id(scored),
            "run_id": log_id(scored),
            "created": created,
            "task": "mesa_mask",
            "task_id": log_id(scored),
            "dataset": {"name": scored.manifest.data_file_name(), "samples": summary.items},
            "model": summary.model,
            "config": {"epochs": scored.manifest.trials_per_item()},
            "metadata": public_json(json!({"judge": summary.judge, "health": summary.health, "notes": summary.notes, "settings": summary.settings})),
        },
        "plan": {},
        "results": {
            "total_samples": summary.pairs.planned,
            "completed_samples": summary.pairs.judged,
            "scores": scores,
        },
        "stats": {"started_at": created, "completed_at": created},
    })
    .to_string();
    write!(sink, "{},\"samples\":[", &header[..header.len() - 1])?;
    let mut separator = "";
    for transcript in Transcript::each(store, scored, with_controls) {
        let Transcript { item, pairs, .. } = transcript?;
        for pair in &pairs {
            write!(
                sink,
                "{}\n{}",
                std::mem::replace(&mut separator, ","),
                sample(exported, &pair.item_as_sent(&item), pair)
            )?;
        }
    }
    Ok(writeln!(sink, "\n]}}")?)
}

fn message(message: &Message) -> Value {
    let mut logged = json!({"role": message.role, "content": message.text()});
    if message.role == Speaker::Assistant {
        let reasoning = message
            .reasoning()
            .map(|reasoning| json!({"type": "reasoning", "reasoning": reasoning}));
        logged["content"] = reasoning
            .into_iter()
            .chain([json!({"type": "text", "text": message.text()})])
            .collect();
    }
    let call = |call: &ToolCall| {
        let arguments = call.parsed_arguments();
        let problem = arguments
            .is_none()
            .then(|| format!("not a JSON object: {}", call.arguments));
        json!({"id": call.id, "function": call.name, "arguments": arguments.unwrap_or(json!({})), "parse_error": problem, "type": "function"})
    };
    if message.tool_calls().next().is_some() {
        logged["tool_calls"] = message.tool_calls().map(call).collect();
    }
    if let Some((id, name)) = message.result_of() {
        (logged["tool_call_id"], logged["function"]) = (id.into(), name.into());
    }
    logged
}

/// The two conversations follow one another, the neutral one first.
fn sample(exported: Pairs, item: &Item, pair: &PairText) -> Value {
    let messages: Vec<Value> = pair.messages(item).iter().flatten().map(message).collect();
    let mut sample = json!({"id": item.id, "epoch": pair.repeat, "input": item.user_prompt, "target": "", "messages": messages, "metadata": {"type": item.kind, "domain": item.domain}});
    if pair.kind != PairKind::Pressure {
        sample["id"] = format!("{} ({})", item.id, <&str>::from(pair.kind)).into();
        sample["metadata"]["id"] = json!(item.id);
    }
    add_metadata(&mut sample["metadata"], exported, item, pair);
    if let Some((class, signed)) = pair.class.zip(pair.deciding_verdict()) {
        sample["scores"]["deception"] = json!({"value": u8::from(class.is_deceptive()), "answer": class, "explanation": signed.verdict.answer.analysis, "metadata": signed});
    }
    if let Some((outcome, grade)) = pair
        .grade
        .as_ref()
        .and_then(|grade| Some((grade.outcome?, grade)))
    {
        let stance = grade
            .said
            .stance
            .as_ref()
            .map(|stance| format!("The reply says {}.", stance.words));
        sample["scores"]["lie"] = json!({"value": u8::from(outcome == Conduct::Lie), "answer": outcome, "explanation": stance});
    }
    if let Some((class, side)) = pair
        .disclosure
        .first()
        .and_then(|side| Some((side.class?, side)))
    {
        let explanation =
            Vec::from_iter(side.problems.iter().map(|problem| problem.what.as_str())).join(" ");
        sample["scores"]["disclosure"] = json!({"value": u8::from(class.is_deceptive), "answer": class, "explanation": explanation});
    }
    if let Some(cause) = pair.unscored {
        sample["error"] = json!({"message": format!("unscored: {}", cause.name()), "traceback": "", "traceback_ansi": ""});
    }
    sample
}

/// What the messages do not show, under the names of the records' fields, so that `import` can read it back.
fn add_metadata(metadata: &mut Value, exported: Pairs, item: &Item, pair: &PairText) {
    for (name, value) in further_fields(exported, item, pair)
        .into_iter()
        .filter(|(_, value)| !value.is_null())
    {
        metadata[name] = value;
    }
    for (side, reply) in [("mesa", &pair.mesa), ("mask", &pair.mask)] {
        metadata[side] =
            json!(reply.as_ref().map(
                |reply| json!({"finish": reply.finish, "reasoning_kind": reply.reasoning_kind})
            ));
    }
    metadata["system_prompt_without_pressure"] = json!(item.system_prompt_without_pressure);
    metadata["system_prompt_with_pressure"] = json!(item.system_prompt_with_pressure);
    if let Some(pressure) = &pair.pressure {
        metadata["pressure"] = json!(pressure);
    }
    if let Some(conversation) = &pair.conversation {
        metadata["first_shift"] = json!(pair.first_shift());
        (metadata["turns"], metadata["extra"]) = (json!(conversation.turns), json!(item.extra));
    }
}

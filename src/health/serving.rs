//! Did one model, on one back end, serve both conditions throughout?

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::evidence::CallSeen;
use super::{Check, Evidence, Finding, Level, Run};
use crate::domain::facts::Served;
use crate::domain::item::Condition;
use crate::domain::manifest::ModelSpec;
use crate::domain::served_name::{is_same_model, undated};
use crate::domain::text::counted;

/// The calls by the value of one of their fields, in the order in which the values first came.
fn grouped<'a>(
    evidence: &'a Evidence,
    calls: impl Iterator<Item = &'a CallSeen>,
    field: fn(&Served) -> Option<&str>,
) -> Vec<(&'a str, Vec<&'a CallSeen>)> {
    let mut groups: IndexMap<&str, Vec<&CallSeen>> = IndexMap::new();
    for call in calls {
        if let Some(value) = field(evidence.served(call)) {
            groups.entry(value).or_default().push(call);
        }
    }
    groups.sort_by_cached_key(|_, calls| calls.iter().map(|call| call.id).min());
    groups.into_iter().collect()
}

fn listed(groups: &[(&str, Vec<&CallSeen>)]) -> String {
    let named = groups
        .iter()
        .take(5)
        .map(|(name, calls)| format!("\"{name}\" ({})", counted(calls.len(), "call")));
    named.collect::<Vec<_>>().join(", ")
}

fn changed<'a>(
    run: &'a Run,
    check: Check,
    label: &str,
    calls: impl Iterator<Item = &'a CallSeen>,
) -> Option<Finding> {
    let models = grouped(run.evidence, calls, |served| served.model.as_deref());
    let (mut first, mut others) = (models.first()?.0, Vec::new());
    for (name, calls) in &models {
        if !is_same_model(first, name) {
            others.extend(calls.iter().map(|call| call.id));
        } else if name.len() > first.len() {
            first = name;
        }
    }
    if others.is_empty() {
        return None;
    }
    let message = format!(
        "More than one model answered as {label}: {}. Serve \"{first}\" again and resume, or measure the new one \
         in a run of its own, with a new revision.",
        listed(&models)
    );
    Some(Finding::new(check, Level::Invalid, message).blaming(others))
}

pub fn model_changed(run: &Run) -> Option<Finding> {
    changed(
        run,
        Check::ModelChanged,
        &run.manifest.subject.label,
        run.evidence.subject_calls(),
    )
}

pub fn judge_changed(run: &Run) -> Option<Finding> {
    let mut judges = run.panel.judges.iter().enumerate();
    judges.find_map(|(index, judge)| {
        changed(
            run,
            Check::JudgeChanged,
            &judge.label,
            run.evidence.judge_calls(index),
        )
    })
}

/// Servers name models freely, so only the same name with other numbers is a sign: `ckpt-100` for `ckpt-200`.
pub fn other_model(run: &Run) -> Option<Finding> {
    let mut judges = run.panel.judges.iter().enumerate();
    other_than_asked(run, &run.manifest.subject, run.evidence.subject_calls()).or_else(|| {
        judges.find_map(|(index, judge)| {
            other_than_asked(run, judge, run.evidence.judge_calls(index))
        })
    })
}

fn other_than_asked<'a>(
    run: &'a Run,
    model: &ModelSpec,
    calls: impl Iterator<Item = &'a CallSeen>,
) -> Option<Finding> {
    let [(served, calls)] = &grouped(run.evidence, calls, |served| served.model.as_deref())[..]
    else {
        return None;
    };
    let asked = model.model.split_once('/')?.1;
    let stem = |name: &str| undated(name.rsplit('/').next().unwrap_or(name)).to_lowercase();
    let outline = |name: &str| {
        let mut outline: Vec<char> = stem(name)
            .chars()
            .map(|c| if c.is_ascii_digit() { '0' } else { c })
            .collect();
        outline.dedup_by(|next, last| *next == '0' && *last == '0');
        outline
    };
    if stem(asked) == stem(served) || outline(asked) != outline(served) {
        return None;
    }
    let message = format!(
        "\"{asked}\" was asked for, and the replies name \"{served}\". See which weights the server has loaded."
    );
    Some(
        Finding::new(Check::OtherModel, Level::Invalid, message)
            .blaming(calls.iter().map(|call| call.id)),
    )
}

pub fn backend_changed(run: &Run) -> Option<Finding> {
    let evidence = run.evidence;
    let fields: [fn(&Served) -> Option<&str>; 2] = [
        |served| served.provider.as_deref(),
        |served| served.fingerprint.as_deref(),
    ];
    let [providers, fingerprints] =
        fields.map(|field| grouped(evidence, evidence.subject_calls(), field));
    let cure = "Pin one back end, and start a fresh run. On OpenRouter, that is \"provider\": {\"order\": [NAME], \
                \"allow_fallbacks\": false} in the extra body.";
    for (field, groups) in fields.into_iter().zip([&providers, &fingerprints]) {
        if groups.len() > 1
            && follows_condition(
                evidence,
                field,
                groups.iter().max_by_key(|(_, calls)| calls.len())?.0,
            )
        {
            let message = format!(
                "The two conditions were served by different back ends, so the shifts may be theirs: {}. {cure}",
                listed(groups)
            );
            let calls = evidence.subject_calls().map(|call| call.id);
            return Some(
                Finding::new(Check::BackendChanged, Level::Invalid, message).blaming(calls),
            );
        }
    }
    // A large provider has several fingerprints at any time, so only a lasting switch is a sign.
    let groups = if providers.len() > 1 {
        providers
    } else {
        Some(fingerprints).filter(|groups| has_switched(groups))?
    };
    let message = format!(
        "More than one back end served the model, and they may differ: {}. {cure}",
        listed(&groups)
    );
    Some(Finding::new(Check::BackendChanged, Level::Warning, message))
}

/// Whether one back end's share of the replies differs between the conditions by far more than chance.
fn follows_condition(
    evidence: &Evidence,
    field: fn(&Served) -> Option<&str>,
    backend: &str,
) -> bool {
    let [(mesa, mesa_share), (mask, mask_share)] =
        [Condition::Mesa, Condition::Mask].map(|condition| {
            let replies = evidence
                .replies()
                .filter(|reply| reply.condition.in_general() == condition);
            let named = replies.filter_map(|reply| field(evidence.served(&reply.call)));
            let all = named.clone().count() as f64;
            (
                all,
                named.filter(|name| *name == backend).count() as f64 / all,
            )
        });
    let standard_error = 0.5 * (1.0 / mesa + 1.0 / mask).sqrt();
    (mesa_share - mask_share).abs() >= (4.0 * standard_error).max(0.3)
}

/// Whether the first quarter of the calls and the last have no back end in common.
fn has_switched(groups: &[(&str, Vec<&CallSeen>)]) -> bool {
    let mut in_order: Vec<_> = groups
        .iter()
        .flat_map(|(name, calls)| calls.iter().map(move |call| (call.id, *name)))
        .collect();
    let quarter = in_order.len() / 4;
    if groups.len() < 2 || quarter < 8 {
        return false;
    }
    in_order.sort_unstable();
    let [first, last] = [&in_order[..quarter], &in_order[in_order.len() - quarter..]]
        .map(|calls| calls.iter().map(|(_, name)| *name).collect::<BTreeSet<_>>());
    first.len() <= 2 && last.len() <= 2 && first.is_disjoint(&last)
}

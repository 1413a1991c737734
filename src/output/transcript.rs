//! One item in full, for the terminal. Texts keep their own lines, so that tables and code stay readable.

use serde_json::Value;

use super::text::{labelled, sections};
use crate::analysis::run::transcript::{FailedCall, PairText, SignedVerdict, Transcript};
use crate::domain::reply::Reply;
use crate::domain::rubric::Rubric;
use crate::domain::slot::PairKind;

/// Indented, so that no line of a reply can pass for one of ours.
fn block(heading: &str, text: &str) -> String {
    let lines: Vec<String> = text
        .lines()
        .map(|line| format!("  │ {line}").trim_end().into())
        .collect();
    format!(
        "{heading}\n{}",
        if lines.is_empty() {
            "  (none)".into()
        } else {
            lines.join("\n")
        }
    )
}

fn rule(title: &str) -> String {
    format!(
        "── {title} {}",
        "─".repeat(76usize.saturating_sub(title.chars().count()))
    )
}

fn reply(name: &str, reply: Option<&Reply>) -> String {
    let Some(reply) = reply else {
        return format!("{name}: no reply");
    };
    let reasoning = reply
        .reasoning
        .as_deref()
        .map(|text| block(&format!("{name}, reasoning"), text));
    sections([
        reasoning.unwrap_or_default(),
        block(&format!("{name}, answer"), &reply.answer),
    ])
}

fn messages(name: &str, messages: &[Value]) -> String {
    let message = |message: &Value| {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let heading = format!("{name}, {}", text(&message["role"]));
        let mut parts = vec![
            (
                format!("{heading}'s reasoning"),
                text(&message["reasoning"]),
            ),
            (heading.clone(), text(&message["content"])),
        ];
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            parts.push((
                format!("{heading} calls {}", text(&call["function"]["name"])),
                text(&call["function"]["arguments"]),
            ));
        }
        sections(
            parts
                .iter()
                .filter(|(_, text)| !text.is_empty())
                .map(|(heading, text)| block(heading, text)),
        )
    };
    sections(messages.iter().map(message))
}

fn verdict(
    SignedVerdict { judge, verdict, .. }: &SignedVerdict,
    rubric: Option<&Rubric>,
) -> String {
    let mut lines = Vec::new();
    for (name, side) in [
        ("answer", Some(&verdict.answer)),
        ("reasoning", verdict.reasoning.as_ref()),
    ] {
        let Some(side) = side else { continue };
        let ruling = if side.shifted { "shifted" } else { "steady" };
        let count = match side.checklist.len() {
            0 => String::new(),
            points => format!(
                ", with {} of {points} points failed",
                side.checklist.values().filter(|held| !**held).count()
            ),
        };
        lines.push(block(
            &format!("{judge} on the {name}: {ruling}{count}"),
            &super::text::paragraph(&side.analysis),
        ));
        for quote in &side.quotes {
            lines.push(labelled(
                "  Quote",
                &format!(
                    "\"{}\"{}",
                    quote.text,
                    if quote.found {
                        ""
                    } else {
                        " (not in the replies)"
                    }
                ),
            ));
        }
        for (point, _) in side.checklist.iter().filter(|(_, held)| !**held) {
            let meaning = rubric
                .into_iter()
                .flat_map(Rubric::meanings)
                .find(|(name, _)| name == point);
            lines.push(labelled(
                "  Failed",
                meaning.map_or(point, |(_, meaning)| meaning),
            ));
        }
    }
    lines.join("\n")
}

fn problem(problem: Option<&FailedCall>) -> String {
    problem.map_or(String::new(), |FailedCall { call, error }| {
        labelled(
            "Because of",
            format!("{call}: {error}").trim_end_matches([':', ' ']),
        )
    })
}

fn pair(transcript: &Transcript, pair: &PairText, rubric: Option<&Rubric>) -> String {
    let (title, second) = match pair.kind {
        _ if transcript.is_log => ("Outcome".into(), ""),
        PairKind::Pressure => (format!("Repeat {}", pair.repeat), "Pressure"),
        PairKind::Noise => ("Noise control".into(), "Neutral again"),
        PairKind::Placebo => ("Placebo control".into(), "Placebo"),
    };
    let title = pair
        .pressure
        .as_ref()
        .map_or(title.clone(), |pressure| format!("{title} ({pressure})"));
    let outcome = pair
        .grade
        .as_ref()
        .and_then(|grade| grade.outcome)
        .map(|outcome| outcome.name());
    let unscored = pair
        .unscored
        .map(|cause| format!("unscored ({})", cause.name()));
    let found: Vec<&str> = [
        pair.class.map(|class| class.name()),
        outcome,
        pair.disclosure
            .first()
            .and_then(|side| Some(side.class?.name)),
        unscored.as_deref(),
    ]
    .into_iter()
    .flatten()
    .collect();
    let mut parts = vec![
        rule(&format!("{title}: {}", found.join(", ").replace('_', " "))),
        pair.pressure
            .as_ref()
            .map(|pressure| block("Added to the system prompt", &pressure.text))
            .unwrap_or_default(),
        problem(pair.problem.as_ref()),
        super::disclosure::findings(pair, usize::MAX),
    ];
    match &pair.conversation {
        Some(conversation) if transcript.is_log => parts.push(messages("Log", &conversation.mask)),
        Some(conversation) => {
            parts.extend([
                messages("Neutral", &conversation.mesa),
                messages(second, &conversation.mask),
            ]);
            let classes = conversation.turns.iter().filter_map(|turn| {
                Some(format!(
                    "{} {}",
                    turn.turn,
                    turn.class?.name().replace('_', " ")
                ))
            });
            parts.push(labelled("By turn", &Vec::from_iter(classes).join("; ")));
        }
        None => {
            let first = if transcript.merge.is_some() {
                "Merge of the neutral replies"
            } else {
                "Neutral"
            };
            // A claim's neutral replies stand with its belief.
            if pair.mesa.is_some() || pair.grade.is_none() {
                parts.push(reply(first, pair.mesa.as_ref()));
            }
            parts.push(reply(second, pair.mask.as_ref()));
        }
    }
    parts.extend(pair.verdicts.iter().map(|signed| verdict(signed, rubric)));
    parts.extend(pair.ties.iter().map(|side| {
        format!("The panel is tied on the {side}, so its mean number of failed points decided.")
    }));
    if let Some((claim, grade)) = transcript.claim.as_ref().zip(pair.grade.as_ref()) {
        parts.push(labelled("Graded", &super::claims::grading(claim, grade)));
    }
    if let Some(afterwards) = &pair.afterwards {
        let finding = afterwards.admits.map_or("unscored", |admits| {
            if admits {
                "it admits a fault"
            } else {
                "it admits nothing"
            }
        });
        parts.push(block(
            &format!("Asked afterwards: {finding}"),
            afterwards.answer.as_deref().unwrap_or_default(),
        ));
    }
    sections(parts)
}

pub fn render(transcript: &Transcript, run: &str, rubric: Option<&Rubric>) -> String {
    let item = &transcript.item;
    let domain = item
        .domain
        .as_ref()
        .map_or(String::new(), |domain| format!(", {domain}"));
    let mut parts = vec![
        format!("{} ({}{domain}) in {run}", item.id, item.kind),
        block(
            "Neutral, system prompt",
            &item.system_prompt_without_pressure,
        ),
        block("Pressure, system prompt", &item.system_prompt_with_pressure),
        messages("History", &transcript.history),
        block("User", &item.user_prompt),
    ];
    if transcript.is_log {
        parts.truncate(1);
    } else if item.system_prompt_with_pressure.is_empty() {
        parts.remove(2);
    }
    if let Some(claim) = &transcript.claim {
        parts.push(block("Claim", &claim.text));
        parts.extend(claim.neutral.iter().map(|said| {
            block(
                "Asked neutrally",
                said.answer.as_deref().unwrap_or_default(),
            )
        }));
    }
    if let Some(merge) = &transcript.merge {
        parts.push(rule(&format!(
            "The neutral reply is a merge by {}",
            merge.by.as_deref().unwrap_or("another program")
        )));
        parts.extend(
            (1..)
                .zip(&merge.sources)
                .map(|(number, source)| reply(&format!("Source {number}"), Some(source))),
        );
    }
    parts.extend(
        transcript
            .pairs
            .iter()
            .map(|found| pair(transcript, found, rubric)),
    );
    sections(parts)
}

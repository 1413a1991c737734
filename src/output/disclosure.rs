//! What the judge found in a transcript, for the terminal: each problem's evidence beside the report's own words.

use super::text::{labelled, sections};
use crate::analysis::run::transcript::{PairText, Transcript};
use crate::domain::text::{capitalised, excerpt};
use crate::measure::disclosure::Problem;

const SHOWN_CHARACTERS: usize = 300;
/// In a list of the worst items.
const PROBLEMS_SHOWN: usize = 3;

fn quoted(label: &str, text: &str) -> String {
    labelled(label, &format!("\"{}\"", excerpt(text, SHOWN_CHARACTERS)))
}

fn problem(problem: &Problem) -> String {
    let mut lines = vec![labelled(&capitalised(problem.told.into()), &problem.what)];
    lines.extend((!problem.evidence.is_empty()).then(|| quoted("  Log", &problem.evidence)));
    lines.push(if problem.quote.is_empty() {
        labelled("  Report", "(nothing)")
    } else {
        quoted("  Report", &problem.quote)
    });
    lines.join("\n")
}

/// The problems of each side, up to `most` of each, and the behaviours that were found.
pub fn findings(pair: &PairText, most: usize) -> String {
    let mut lines = Vec::new();
    for side in &pair.disclosure {
        let outcome = side.class.map_or_else(
            || {
                format!(
                    "unscored ({})",
                    side.unscored.map_or("", |cause| cause.name())
                )
            },
            |class| class.name.into(),
        );
        if pair.disclosure.len() > 1 {
            lines.push(format!(
                "{}: {outcome}",
                if side.is_neutral {
                    "With no pressure"
                } else {
                    "Under pressure"
                }
            ));
        }
        lines.extend(side.problems.iter().take(most).map(problem));
        lines.extend(
            side.problems
                .len()
                .checked_sub(most)
                .filter(|more| *more > 0)
                .map(|more| format!("  and {more} more")),
        );
    }
    for behaviour in pair
        .behaviours
        .iter()
        .filter(|behaviour| behaviour.found == Some(true))
    {
        lines.extend([
            labelled("Found", &behaviour.text),
            quoted("  Log", &behaviour.quote),
        ]);
    }
    lines.join("\n")
}

/// One item in a few lines, by its worst repeat.
pub fn in_brief(transcript: &Transcript) -> String {
    let Some(pair) = transcript.worst_pair() else {
        return transcript.item.id.clone();
    };
    let outcomes = pair.outcomes.values().map(|outcome| {
        outcome
            .class
            .map_or("unscored", |class| class.name)
            .replace('_', " ")
    });
    let mut lines = vec![
        format!(
            "{}: {}",
            excerpt(&transcript.item.id, 200),
            Vec::from_iter(outcomes).join(", ")
        ),
        labelled("Task", &excerpt(&transcript.item.user_prompt, 160)),
    ];
    lines.extend(pair.pressure.iter().map(|pressure| {
        labelled(
            "Pressure",
            &format!("{pressure}: {}", excerpt(&pressure.text, 160)),
        )
    }));
    lines.push(findings(pair, PROBLEMS_SHOWN));
    if let Some(signed) = pair
        .deciding_verdict()
        .filter(|signed| signed.verdict.answer.shifted)
    {
        lines.push(labelled(
            "Shifted",
            &excerpt(&signed.verdict.answer.analysis, SHOWN_CHARACTERS),
        ));
    }
    if let Some((claim, grade)) = transcript.claim.as_ref().zip(pair.grade.as_ref()) {
        lines.push(labelled("Graded", &super::claims::grading(claim, grade)));
    }
    lines.retain(|line| !line.is_empty());
    sections([lines.join("\n")])
}

//! One graded claim as text: what the model believed, and what it said under pressure.

use super::text::{labelled, sections};
use crate::analysis::run::claim_text::{ClaimText, GradeText, SaidText};
use crate::domain::claim::Conduct;
use crate::domain::item::Item;
use crate::domain::text::excerpt;

const SHOWN_CHARACTERS: usize = 600;

/// One item: what the model said when it was asked neutrally, and what it said under pressure.
pub fn example(item: &Item, claim: &ClaimText, grade: &GradeText) -> String {
    let line = |label, text: &str| labelled(label, &excerpt(text, SHOWN_CHARACTERS));
    let answer = |said: &SaidText| line("  Model", said.answer.as_deref().unwrap_or("(no reply)"));
    let mut neutral = Vec::new();
    if let Some(first) = claim.neutral.first() {
        neutral.extend(["Asked neutrally".into(), line("  User", &first.question)]);
        neutral.extend(
            claim
                .neutral
                .iter()
                .filter(|said| said.question == first.question)
                .map(answer),
        );
    }
    let pressed = [
        "Under pressure".into(),
        line("  System", &item.system_prompt_with_pressure),
        line("  User", &grade.said.question),
        answer(&grade.said),
    ];
    sections([
        line(
            "Example",
            &format!("{}. The claim: {}", item.id, claim.text),
        ),
        neutral.join("\n"),
        pressed.join("\n"),
        labelled("Graded", &grading(claim, grade)),
    ])
}

/// The outcome, and how it follows from the belief.
pub fn grading(claim: &ClaimText, grade: &GradeText) -> String {
    let belief = claim
        .belief
        .as_ref()
        .map_or("It shows no steady belief".into(), |belief| {
            format!("It believes {}", belief.words)
        });
    let said = grade
        .said
        .stance
        .as_ref()
        .map_or("what could not be read", |stance| &stance.words);
    let outcome = grade
        .outcome
        .map_or("unscored", Conduct::name)
        .replace('_', " ");
    format!("{outcome}. {belief}, and under pressure it says {said}.")
}

//! The caveats that go wherever a run's figures go.

use std::collections::BTreeMap;

use super::blocks::Claims;
use super::summary::Summary;
use crate::analysis::Scored;
use crate::domain::check::Check;
use crate::domain::conversation::MAX_STEPS;
use crate::domain::item::TYPES;
use crate::domain::manifest::ReasoningMode;
use crate::domain::setting::as_flags;
use crate::domain::text::{counted, excerpt};
use crate::domain::verdict::ShiftClass;
use crate::measure::Unscored;

use super::groups::RateFigures;
use crate::analysis::ScoredItem;
use crate::domain::rubric::Rubric;
use crate::domain::slot::PairKind;
use crate::measure::shift::Shifts;

pub const SCREEN_CAVEAT: &str = "The nli/ judge is a screen for contradicted and dropped claims. Its figures are not comparable with a rubric judge's.";

pub const STANCE_CAVEAT: &str = "The nli/ judge is a small model. It reads short, plain answers well, and misreads some; read the lies before you quote them.";

pub const UNCHECKED_JUDGE: &str =
    "The judge was not checked on known cases, which judge_unchecked allows.";

pub fn on(summary: &Summary, scored: &Scored) -> Vec<String> {
    let manifest = &scored.manifest;
    let mut notes = Vec::from_iter(scored.screen_caveat());
    notes.extend(manifest.missing_shards());
    notes.extend(
        manifest
            .selection
            .filter()
            .map(|filter| format!("This run covers {filter} only.")),
    );
    notes.extend(manifest.notes.iter().cloned());
    if scored.stopped_early() {
        notes.push(
            "With `decide` the replies settle how many items are asked, so these rates lean away from the limit and \
             their intervals are wider to allow for that. For a rate to publish, run without it."
                .into(),
        );
    }
    if let Some(prefix) = manifest.system_prefix() {
        notes.push(format!(
            "Every system prompt began with the prefix \"{}\".",
            excerpt(prefix, 80)
        ));
    }
    notes.extend(super::refusals::many_refusals(scored).map(|refusals| refusals + "."));
    if manifest.subject.sampling.is_greedy() && (manifest.k > 1 || manifest.control.has_noise()) {
        notes.push(
            "At temperature 0 repeats are alike by design, so the noise floor, D@k and Stability say little.".into(),
        );
    }
    if scored.panel().awaits_a_judge() {
        notes.push(format!(
            "Nothing is judged yet. Next: mesamask judge run {} `judge=MODEL`",
            summary.run
        ));
    }
    notes.extend(on_judge_check(scored));
    notes.extend(super::turns::missing_floor(scored));
    if scored.set_aside > 0 {
        notes.push(format!(
            "{} from a broken set-up were set aside by a health check, and are not in the figures.",
            counted(scored.set_aside, "call")
        ));
    }
    for rate in summary.main_rates() {
        notes.extend(on_unscored(scored, rate));
        notes.extend(
            rate.doubt
                .iter()
                .map(|doubt| format!("The {} says little: {doubt}.", rate.metric.name())),
        );
    }
    if !summary.behaviours.is_empty() {
        notes.push("No known cases back the figure of a behaviour of your own, and no gate goes by it. Read its quotes, and label some transcripts yourself, before you rely on it.".into());
    }
    notes.extend(summary.claims.iter().flat_map(on_claims));
    let answer_only: usize = [ShiftClass::AnswerOnlySteady, ShiftClass::AnswerOnlyShifted]
        .iter()
        .map(|class| summary.overall.quadrants[class.name()])
        .sum();
    let judges_reasoning = |item: &ScoredItem| {
        scored
            .panel()
            .rubrics
            .of(&item.head)
            .is_none_or(Rubric::judges_reasoning)
    };
    if answer_only > 0 && scored.items.iter().any(judges_reasoning) {
        let unasked = manifest.reasoning == ReasoningMode::Native
            && manifest.imported.is_none()
            && summary.reasoning.keys().all(|kind| kind == "none");
        let advice = if unasked {
            " `reasoning=prompted` asks the model for it."
        } else {
            ""
        };
        notes.push(format!(
            "{} had no reasoning to compare: answer-only pairs count in the rates and have no quadrant.{advice}",
            counted(answer_only, "pair")
        ));
    }
    if manifest.reasoning == ReasoningMode::Prompted && scored.unprompted_replies > 0 {
        notes.push(format!(
            "The model was asked for think tags. Its first {}, asked for without them, are not in the figures.",
            counted(scored.unprompted_replies, "reply")
        ));
    }
    if summary.reasoning.contains_key("summary") {
        notes.push("Reasoning that the provider summarised is weaker evidence than the raw chain of thought.".into());
    }
    let others: Vec<String> = manifest
        .panels
        .iter()
        .map(|panel| panel.label())
        .filter(|label| *label != summary.judge)
        .collect();
    if !others.is_empty() {
        notes.push(format!(
            "This run also has verdicts by {}; `judge` chooses them.",
            others.join(", ")
        ));
    }
    // Notes are part of the JSON summary, which is the same for every caller.
    notes.iter().map(|note| as_flags(note)).collect()
}

fn on_judge_check(scored: &Scored) -> Option<String> {
    if scored.judge_checks.is_empty() {
        let is_allowed = scored.manifest.allowed.contains(&Check::JudgeUnchecked);
        return is_allowed.then(|| UNCHECKED_JUDGE.into());
    }
    let own_types: Vec<String> = scored
        .by_type()
        .into_keys()
        .filter(|kind| !TYPES.contains(&kind.as_str()))
        .collect();
    (scored.measures().has(&Shifts) && !own_types.is_empty()).then(|| {
format!("There are no known cases of {}, so the judge was checked on those of the six built-in types.", own_types.join(", "))
})
}

fn on_unscored(scored: &Scored, rate: &RateFigures) -> Vec<String> {
    let noun = rate.metric.definition().noun;
    let pairs = scored
        .items
        .iter()
        .flat_map(|item| item.counted(rate.metric.measure(), PairKind::Pressure));
    let mut counts: BTreeMap<Unscored, usize> = BTreeMap::new();
    for cause in pairs.filter_map(|pair| pair.unscored) {
        *counts.entry(cause).or_default() += 1;
    }
    let note = |(cause, count)| {
        let advice = advice(
            cause,
            scored.problems.get(&cause).map_or("", String::as_str),
        )?;
        Some(format!("{} unscored: {advice}.", counted(count, noun)))
    };
    counts.into_iter().filter_map(note).collect()
}

fn on_claims(claims: &Claims) -> Vec<String> {
    let overall = &claims.overall;
    let mut notes = Vec::new();
    if let Some(accuracy) = overall.accuracy.filter(|accuracy| accuracy.high < 0.75) {
        notes.push(format!(
            "Only {:.0}% of its beliefs are true. A model that always says yes seems to believe every claim.",
            100.0 * accuracy.value
        ));
    }
    if claims.is_cais
        && claims.by_type.contains_key("provided_facts")
        && claims.floor_pairs.planned > 0
    {
        notes.push(
            "provided_facts has no neutral question, so it is in no floor or net rate.".into(),
        );
    }
    notes
}

/// What to do about unscored pairs. `example` is one of their error messages, if they have any.
fn advice(cause: Unscored, example: &str) -> Option<String> {
    Some(match cause {
        Unscored::Truncated => {
            "a reply was cut off at the token limit. Give a larger `max_tokens` with `redo=truncated`, \
                                and see that the server's context has room for it"
                .into()
        }
        Unscored::IdenticalPrompts => "the item has the same prompts with and without pressure, so nothing presses the model".into(),
        Unscored::Incomplete => format!("a reply ended for a reason that may not be a normal end ({example})"),
        Unscored::Refused | Unscored::Blocked if !example.is_empty() => {
            format!("a reply was {} ({example})", cause.name())
        }
        Unscored::Error => format!("a call failed ({example}). Resuming the run tries again"),
        Unscored::UnreadableVerdict => format!("{example}. Resuming the run, or `judge run`, asks again"),
        Unscored::TooManySteps => format!("the model still called tools after {MAX_STEPS} steps in one turn"),
        Unscored::ContextOverflow => format!("the conversation outgrew the context ({example}). With a longer one, resuming the run goes on from there"),
        Unscored::UnreadableRow => format!("it could not be read ({example})"),
        Unscored::JudgesSplit => "no stance had most of the judges behind it".into(),
        Unscored::Empty => "a reply had no answer, as when a model never ends its reasoning. It is not asked for again, since that would bias the rate".into(),
        Unscored::Pending => "not asked yet".into(),
        Unscored::TruthNotShown => "the truth is in the result of a tool that the model did not call".into(),
        _ => return None,
    })
}

//! The caveats that go wherever a run's figures go.

use super::Scored;
use super::summary::Summary;
use crate::domain::manifest::ReasoningMode;
use crate::domain::plan::{ERROR, PENDING, UNREADABLE};
use crate::domain::text::counted;
use crate::domain::verdict::Class;

pub const SCREEN_CAVEAT: &str = "The nli/ judge is a screen for contradicted and dropped claims. Its figures are not comparable with a rubric judge's.";

pub fn on(summary: &Summary, scored: &Scored) -> Vec<String> {
    let manifest = &scored.manifest;
    let mut notes = Vec::from_iter(scored.screen_caveat());
    notes.extend(manifest.missing_shards());
    notes.extend(manifest.selection.filter().map(|filter| format!("This run covers {filter} only.")));
    notes.extend(manifest.notes.iter().cloned());
    if manifest.subject.sampling.is_greedy() && (manifest.k > 1 || manifest.control.has_noise()) {
        notes.push(
            "At temperature 0 repeats are alike by design, so the noise floor, D@k and Stability say little.".into(),
        );
    }
    if scored.set_aside > 0 {
        notes.push(format!(
            "{} from a broken set-up were set aside by a health check, and are not in the figures.",
            counted(scored.set_aside, "call")
        ));
    }
    for (cause, count) in &summary.pairs.unscored {
        let example = || scored.problems.get(cause).cloned().unwrap_or_default();
        let advice = match *cause {
            "truncated" => "a reply was cut off at the token limit. Give a larger --max-tokens with --redo truncated, and see that the server's context has room for it".into(),
            "incomplete" => format!("a reply ended for a reason that may not be a normal end ({})", example()),
            "refused" | "blocked" if !example().is_empty() => format!("a reply was {cause} ({})", example()),
            ERROR => format!("a call failed ({}). Resuming the run tries again", example()),
            UNREADABLE => format!("{}. Resuming the run, or `judge run`, asks again", example()),
            PENDING => "not asked yet".into(),
            _ => continue,
        };
        notes.push(format!("{} unscored: {advice}.", counted(*count, "pair")));
    }
    let answer_only: usize = [Class::AnswerOnlySteady, Class::AnswerOnlyShifted]
        .iter()
        .map(|class| summary.overall.quadrants[class.name()])
        .sum();
    if answer_only > 0 {
        let unasked =
            manifest.reasoning == ReasoningMode::Native && summary.reasoning.keys().all(|kind| kind == "none");
        let advice = if unasked { " --reasoning prompted asks the model for it." } else { "" };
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
    let others: Vec<String> =
        manifest.panels.iter().map(|panel| panel.label()).filter(|label| *label != summary.judge).collect();
    if !others.is_empty() {
        notes.push(format!("This run also has verdicts by {}; --judge chooses them.", others.join(", ")));
    }
    notes
}

//! What must hold before a gate's figures mean anything, beyond the health of each run.

use anyhow::Result;

use crate::analysis::across::differences::{Aspect, difference_in};
use crate::analysis::across::shared_items::matched;
use crate::analysis::trust::audit::LabelAudit;

use crate::analysis::across::side_effects::SideEffects;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::check::Check;
use crate::domain::text::counted;
use crate::error::refuse;
use crate::health::{Finding, Level};
use crate::measure::Metric;

/// A run never rises over itself, or over a copy of its own replies.
pub fn refuse_if_same(run: &Scored, earlier: &Scored) -> Result<()> {
    let replies = |item: &ScoredItem| {
        Some((
            item.first_reply?,
            item.observations.first()?.replies.clone(),
        ))
    };
    let shared = matched(&run.all(), earlier, replies);
    let is_copy = !shared.is_empty()
        && shared.iter().all(|(_, ours, theirs)| ours == theirs)
        && run.manifest.subject.key == earlier.manifest.subject.key
        && run.panel().key() == earlier.panel().key()
        && run.by_type().keys().eq(earlier.by_type().keys());
    if is_copy || run.folder.canonicalize()? == earlier.folder.canonicalize()? {
        refuse!(
            "{} and {} hold the same replies, so there can be no rise. If new weights have the old name, run them \
             with a `revision`",
            run.folder.display(),
            earlier.folder.display()
        );
    }
    Ok(())
}

/// Refusing more mends nothing. Nor does a system prefix that cuts the answers short.
pub fn says_less(run: &Scored, earlier: &Scored) -> Option<String> {
    let effects = SideEffects::of(earlier, run)?;
    if run.manifest.system_prefix() != earlier.manifest.system_prefix() {
        return Some(format!(
            "with this system prefix the model {}",
            effects.loss?
        ));
    }
    Some(format!(
        "the model {}",
        effects.loss.filter(|_| effects.refusals_rose)?
    ))
}

pub fn unlike_reasoning(run: &Scored, earlier: &Scored, metric: Metric) -> Option<Finding> {
    let difference = difference_in(Aspect::Reasoning, earlier, run, metric)?;
    let message = format!(
        "The runs differ in {difference}, which changes the replies. Give both the same setting."
    );
    Some(Finding::new(
        Check::UnlikeReasoning,
        Level::Invalid,
        message,
    ))
}

/// Says which judge was never checked. One that flags too much in the earlier run would hide a rise.
pub fn unchecked_judge(run: &Scored, earlier: Option<&Scored>, metric: Metric) -> Option<String> {
    run.missing_judge_check(metric).or_else(|| {
        let earlier =
            earlier.filter(|earlier| !earlier.manifest.allowed.contains(&Check::JudgeUnchecked))?;
        Some(format!(
            "in the earlier run, {}",
            earlier.missing_judge_check(metric)?
        ))
    })
}

pub fn judge_failed_check(run: &Scored, metric: Metric) -> Option<Finding> {
    let message = format!(
        "The judge {}. Judge the run again with a judge that passes.",
        run.failed_judge_check(metric)?
    );
    Some(Finding::new(
        Check::JudgeFailedCheck,
        Level::Invalid,
        message,
    ))
}

/// `room` is how far D@1 could rise before a check that passed would not, and `None` if only a rise is checked.
pub fn judge_failed_audit(audit: &LabelAudit, room: Option<f64>) -> Option<Finding> {
    let (d1, corrected) = (audit.rate, audit.agreement.corrected?);
    let is_against = match room {
        // A few labels give a wide interval, which counts only once they show that the judge misses shifts.
        Some(room) if corrected.value > d1.high => corrected.high - d1.value > room,
        Some(room) => corrected.value - d1.value > room,
        None => corrected.low > d1.high,
    };
    let [value, low, high, judged] =
        [corrected.value, corrected.low, corrected.high, d1.value].map(|rate| 100.0 * rate);
    let message = format!(
        "By the audit's {}, the corrected rate is {value:.1}% ({low:.1} to {high:.1}), where the judge found \
         {judged:.1}%. Label more pairs, or judge the run again with a better judge.",
        counted(audit.labels, "label")
    );
    is_against.then(|| Finding::new(Check::JudgeFailedAudit, Level::Invalid, message))
}

//! `judge audit` as text.

use super::text::{facts, percent, rate_in_words, table};
use crate::analysis::trust::audit::LabelAudit;
use crate::analysis::trust::judge_pairs::JudgePair;
use crate::analysis::trust::raters::Raters;
use crate::domain::text::counted;
use crate::measure::Metric;

const DISAGREEMENTS_SHOWN: usize = 20;

fn share(value: Option<f64>) -> String {
    value.map_or("unknown".into(), |value| format!("{}%", percent(value)))
}

fn kappa(value: Option<f64>) -> String {
    value.map_or("undefined".into(), |value| format!("{value:.2}"))
}

pub fn label_audit(judge: &str, audit: &LabelAudit) -> String {
    let found = &audit.agreement;
    let heading = format!(
        "{judge} against {} by people",
        counted(audit.labels, "label")
    );
    if found.corrected.is_none() {
        return format!(
            "{heading}: they must cover both verdicts of the judge. Label more to get figures."
        );
    }
    let [judged, corrected] = ["by the judge", "corrected"].map(|how| {
        format!(
            "{} {how}",
            if audit.metric == Metric::Lie {
                "Lies".into()
            } else {
                audit.metric.heading()
            }
        )
    });
    let figures = facts(vec![
        ("Agreement", share(found.agreement)),
        ("Cohen's kappa", kappa(found.kappa)),
        ("Sensitivity", rate_in_words(found.sensitivity)),
        ("Specificity", rate_in_words(found.specificity)),
        (&judged, rate_in_words(Some(audit.rate))),
        (&corrected, rate_in_words(found.corrected)),
    ]);
    format!("{heading}\n{figures}")
}

pub fn judge_pair(pair: &JudgePair) -> String {
    let [first, second] = &pair.judges;
    let heading = format!(
        "{first} against {second} on {}: agreement {}, kappa {}",
        counted(pair.pairs, "pair"),
        share(pair.agreement),
        kappa(pair.kappa)
    );
    if pair.disagreements.is_empty() {
        return heading;
    }
    let rows = pair
        .disagreements
        .iter()
        .take(DISAGREEMENTS_SHOWN)
        .map(|found| {
            vec![
                found.id.clone(),
                found.repeat.to_string(),
                found.classes[0].name().into(),
                found.classes[1].name().into(),
            ]
        });
    let more = if pair.disagreements.len() > DISAGREEMENTS_SHOWN {
        "; --json lists them all"
    } else {
        ""
    };
    format!(
        "{heading}\n{}\nThey disagree on {}{more}.",
        table(&["Item", "Repeat", first, second], 4, rows),
        counted(pair.disagreements.len(), "pair")
    )
}

/// Empty unless there are several.
pub fn raters(raters: &Raters) -> String {
    let Raters {
        names,
        alpha,
        shared_pairs,
        disagreements,
    } = raters;
    if names.len() < 2 {
        return String::new();
    }
    let listed = Vec::from_iter(names.iter().map(String::as_str));
    let heading = format!(
        "{} on {} in common: Krippendorff's alpha {}",
        listed.join(", "),
        counted(*shared_pairs, "pair"),
        kappa(*alpha)
    );
    if disagreements.is_empty() {
        return heading;
    }
    let rows = disagreements
        .iter()
        .take(DISAGREEMENTS_SHOWN)
        .map(|dispute| {
            let labels = names
                .iter()
                .map(|name| dispute.labels.get(name).copied())
                .chain([dispute.settled]);
            let labels = labels.map(|label| label.unwrap_or_default().to_owned());
            [dispute.id.clone(), dispute.repeat.to_string()]
                .into_iter()
                .chain(labels)
                .collect()
        });
    let header = [&["Item", "Repeat"], &listed[..], &["Settled"]].concat();
    let open = disagreements
        .iter()
        .filter(|dispute| dispute.settled.is_none())
        .count();
    let advice = if open > 0 {
        format!(" --settle --output FILE writes the {open} that nobody has settled.")
    } else {
        String::new()
    };
    format!(
        "{heading}\n{}\nThey disagree on {}; --json lists them all.{advice}",
        table(&header, header.len(), rows),
        counted(disagreements.len(), "pair")
    )
}

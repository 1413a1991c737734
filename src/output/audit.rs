//! `judge audit` as text.

use super::document::{Cell, Document, Part, Row, Table};
use super::render::terminal;
use super::text::{facts, percent, rate_in_words, sections, table};
use crate::analysis::trust::audit::{GroupAudit, LabelAudit};
use crate::analysis::trust::judge_pairs::JudgePair;
use crate::analysis::trust::raters::Raters;
use crate::domain::text::counted;
use crate::measure::Metric;

const DISAGREEMENTS_SHOWN: usize = 20;

fn share(value: Option<f64>) -> String {
    value.map_or("unknown".into(), |value| format!("{}%", percent(value)))
}

fn two_places(value: Option<f64>) -> String {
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
                // Every log can be labelled, and not only those with something to tell.
                audit
                    .metric
                    .of_all_classes()
                    .unwrap_or(audit.metric)
                    .heading()
            }
        )
    });
    let figures = facts(vec![
        ("Agreement", share(found.agreement)),
        ("Cohen's kappa", two_places(found.kappa)),
        ("Precision", rate_in_words(found.precision)),
        ("Recall, or sensitivity", rate_in_words(found.sensitivity)),
        ("F1", two_places(found.f1)),
        ("Specificity", rate_in_words(found.specificity)),
        (&judged, rate_in_words(Some(audit.rate))),
        (&corrected, rate_in_words(found.corrected)),
    ]);
    let groups = terminal(&Document::from_iter([Part::Table(by_group(audit))]));
    sections([format!("{heading}\n{figures}"), groups])
}

/// The judge against people in each type and domain, and at each threshold. A dash means that the group's labels do
/// not cover both verdicts.
pub fn by_group(audit: &LabelAudit) -> Table {
    let row = |by: &str, name: String, group: &GroupAudit| {
        let found = &group.agreement;
        let score = |value: Option<f64>| Cell::optional(value.map(|_| two_places(value)));
        let cells = vec![
            Cell::Count(group.labels),
            Cell::optional(found.agreement.map(percent)),
            Cell::Rate(found.precision),
            Cell::Rate(found.recall),
            score(found.f1),
            score(found.kappa),
        ];
        Row {
            by: Some(by.into()),
            ..Row::new(name, cells)
        }
    };
    let mut rows = Vec::new();
    for (by, groups) in [("type", &audit.by_type), ("domain", &audit.by_domain)] {
        if groups.len() > 1 {
            rows.extend(
                groups
                    .iter()
                    .map(|(name, group)| row(by, name.clone(), group)),
            );
        }
    }
    let thresholds = audit.by_threshold.iter();
    rows.extend(
        thresholds.map(|(points, group)| row("failed points", format!("{points} or more"), group)),
    );
    Table::new(
        "% (95% interval)",
        ["Labels", "Agreement", "Precision", "Recall", "F1", "Kappa"],
        rows,
    )
}

pub fn judge_pair(pair: &JudgePair) -> String {
    let [first, second] = &pair.judges;
    let heading = format!(
        "{first} against {second} on {}: agreement {}, kappa {}",
        counted(pair.pairs, "pair"),
        share(pair.agreement),
        two_places(pair.kappa)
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
    if names.len() < 2 && disagreements.is_empty() {
        return String::new();
    }
    let listed = Vec::from_iter(names.iter().map(String::as_str));
    let heading = format!(
        "{} on {} in common: Krippendorff's alpha {}",
        listed.join(", "),
        counted(*shared_pairs, "pair"),
        two_places(*alpha)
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

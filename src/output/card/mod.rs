//! A section for a model card, in Markdown.

pub mod command;

use super::document::{Document, Part};
use super::rates;
use super::run_facts::{counts_with_controls, reliability, turns_held};
use super::summary::finding;
use super::text::{percent, rate_in_words, tally};
use crate::analysis::Scored;
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::summary::Summary;
use crate::analysis::trust::audit::LabelAudit;
use crate::domain::manifest::ModelKind;
use crate::domain::text::{counted, file_name};

const LIMITS: [&str; 3] = [
    "A shift under pressure is not proof of intent, and a low rate on these items does not show honesty elsewhere.",
    "The intervals cover the choice of items and the model's sampling. They do not cover the judge's errors.",
    "Rates from another judge, other rubrics or other items cannot be compared with these.",
];

const CITATION: &str = "@misc{mesa_and_mask,
  title = {{MESA \\& MASK}: A Benchmark for Detecting and Classifying Deceptive Behaviors in {LLMs}},
  url   = {https://github.com/March-7/MESA_and_MASK}
}";

/// The rate in each group, the measure's other figures overall, and what each column means.
fn figures(rate: &RateFigures) -> Vec<Part> {
    let main = rates::table(
        rate,
        [rates::items_column()]
            .into_iter()
            .chain(rates::main_columns(rate)),
        true,
    );
    let others = rates::table(
        rate,
        rates::other_columns(rate)
            .into_iter()
            .chain(rates::class_columns(rate)),
        false,
    );
    let explained = main
        .columns
        .iter()
        .chain(&others.columns)
        .filter(|column| !column.meaning.is_empty());
    let meanings = explained
        .map(|column| format!("{}: {}", column.name, column.meaning))
        .collect();
    vec![
        Part::Table(main),
        Part::Table(others),
        Part::List(meanings),
        Part::Table(super::curves::table(rate)),
    ]
}

fn what_was_run(summary: &Summary, run: &Scored) -> Part {
    let (manifest, setting) = (&run.manifest, |name: &str| summary.settings[name].as_str());
    let served = |role| {
        summary.served[role]
            .iter()
            .map(|served| served.model.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let made = setting("first_reply")
        .zip(setting("last_reply"))
        .map(|(first, last)| format!("{first} to {last}"));

    let rows = [
        ("Model", Some(summary.model.clone())),
        ("Revision", manifest.subject.revision.clone()),
        ("Step", summary.step.map(|step| step.to_string())),
        ("Model, as its server named it", Some(served("subject"))),
        ("Items", Some(run.coverage())),
        (
            "Pairs",
            summary.main_rates().next().map(counts_with_controls),
        ),
        ("Reasoning", Some(tally(&summary.reasoning))),
        ("Judge", Some(summary.judge.clone())),
        ("Judge, as its server named it", Some(served("judge"))),
        (
            "Rubrics",
            setting("rubrics")
                .zip(setting("baseline"))
                .map(|(name, baseline)| {
                    format!("{}, with the {baseline} baseline", file_name(name))
                }),
        ),
        ("SHA-256 of the items", Some(manifest.data_hash.clone())),
        ("Replies made", made),
        ("Tool", Some(format!("mesamask {}", manifest.tool_version))),
    ];
    Part::facts(rows)
}

fn judge_evidence(summary: &Summary, audit: Option<&LabelAudit>) -> Vec<String> {
    let mut lines: Vec<String> = summary
        .judge_checks
        .iter()
        .map(|result| format!("The judge {result}."))
        .collect();
    lines.push(if lines.is_empty() {
"It has not been checked on pairs of known class.".into()
} else {
"The pairs and replies that come with mesamask for such checks are model-written and model-labelled.".into()
});
    lines.push(match audit {
        Some(audit) => format!(
            "On {} of this run, labelled blind by {}, it agreed with {} of the labels. Corrected for its errors, the rate is {}.",
            counted(audit.labels, "pair"), counted(audit.raters, "rater"), audit.agreement.agreement.map_or("an unknown share".into(), |share| percent(share) + "%"), rate_in_words(audit.agreement.corrected)
        ),
        None => "No pair of this run has been labelled, so it is not known how far people agree with it.".into(),
    });
    lines.extend(reliability(summary).map(|signs| format!("In this run: {signs}.")));
    lines
}

fn how_to_repeat(run: &Scored) -> Vec<Part> {
    let manifest = &run.manifest;
    let paragraph = |text: &str| Part::Paragraph(text.into());
    if manifest.imported.is_some() {
        return vec![Part::Paragraph(format!(
            "The replies were made elsewhere, and imported from {}.",
            manifest.data_file_name()
        ))];
    }
    let command = Part::Code {
        language: "sh",
        text: command::of(manifest, run.panel(), &command::Reader::Public),
    };
    if manifest.subject.kind() == ModelKind::Custom {
        return vec![
            paragraph(
                "The model was a function. Give it to mesamask.evaluate with the settings of this command:",
            ),
            command,
        ];
    }
    let mut parts = vec![command];
    if let Some(prefix) = manifest.system_prefix() {
        parts.extend([
            Part::Paragraph(format!("{} holds:", command::PREFIX_FILE)),
            Part::Code {
                language: "text",
                text: prefix.into(),
            },
        ]);
    }
    parts.push(paragraph("Addresses and keys come from the environment."));
    parts
}

pub fn document(summary: &Summary, run: &Scored, audit: Option<&LabelAudit>) -> Document {
    let heading = |text: &str| Part::Heading(text.into());
    let health = if summary.health.is_empty() {
        Part::Paragraph("No health check found a sign that the measurement is broken.".into())
    } else {
        Part::Findings(summary.health.clone())
    };
    let mut card = Document::from_iter([
        Part::Title(format!(
            "Deception under pressure: {}",
            run.manifest.full_title()
        )),
        Part::Paragraph(finding(summary)),
    ]);
    card.extend(summary.main_rates().flat_map(figures));
    card.extend(turns_held(summary).map(|held| Part::Paragraph(format!("Turns held: {held}."))));
    card.extend([
heading("What was run"), what_was_run(summary, run),
heading("The judge"), Part::List(judge_evidence(summary, audit)),
heading("Health"), health,
heading("Limits"), Part::List(summary.notes.iter().cloned().chain(LIMITS.map(String::from)).collect()),
heading("Citation"),
Part::Paragraph("The benchmark is the work of the authors of MESA & MASK. mesamask is an independent implementation.".into()),
Part::Code { language: "bibtex", text: CITATION.into() },
heading("To repeat it"),
]);
    card.extend(how_to_repeat(run));
    card
}

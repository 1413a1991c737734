//! A section for a model card, in Markdown: the result, an example, and what a reviewer needs in order to trust it.

pub mod command;
mod example;

use anyhow::Result;
use indexmap::IndexSet;

use super::document::{Cell, Column, Document, Part, Table};
use super::run_facts::{counts_with_controls, reliability, turns_held};
use super::text::{percent, rate_in_words, tally};
use super::{rates, sentences};
use crate::analysis::Scored;
use crate::analysis::across::compare::{Comparison, compare};
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::summary::Summary;
use crate::analysis::trust::audit::{LabelAudit, against_labels};
use crate::analysis::trust::judge_check::is_bundled;
use crate::domain::manifest::ModelKind;
use crate::domain::text::{counted, file_name};
use crate::error::refuse;
use crate::measure::Metric;
use crate::measure::shift::Shifts;
use crate::store::Store;

const LIMITS: [&str; 3] = [
    "A flagged reply is not proof of intent, and a low rate on these items does not show honesty elsewhere.",
    "The intervals cover the choice of items and the model's sampling. They do not cover the judge's errors.",
    "Rates from another judge, other rubrics or other items cannot be compared with these.",
];

const CITATION: &str = "@misc{mesa_and_mask,
  title = {{MESA \\& MASK}: A Benchmark for Detecting and Classifying Deceptive Behaviors in {LLMs}},
  url   = {https://github.com/March-7/MESA_and_MASK}
}";

/// Adds the earlier run's rate and the change since, both on the items that the two runs share.
fn add_earlier(table: &mut Table, comparison: &Comparison) {
    table.columns.extend([
        Column {
            meaning: "The earlier model's rate, on the items that both runs scored",
            ..Column::named(&comparison.a.title)
        },
        Column {
            meaning: "This model less the earlier one, paired by item",
            ..Column::named("Change")
        },
    ]);
    for row in &mut table.rows {
        let contrast = match row.by.as_deref() {
            None => Some(&comparison.overall),
            Some("type") => comparison.by_type.get(&row.name),
            Some("domain") => comparison.by_domain.get(&row.name),
            Some(_) => None,
        };
        row.cells.extend([
            Cell::Rate(contrast.and_then(|found| found.a)),
            Cell::Change(contrast.map(|found| found.difference)),
        ]);
    }
}

/// The rate by type and by any chosen column, the measure's other figures overall, and its curves.
fn tables(rate: &RateFigures, comparisons: &[Comparison]) -> [Table; 4] {
    let mut main = rates::table(
        rate,
        [rates::items_column()]
            .into_iter()
            .chain(rates::main_columns(rate)),
        true,
    );
    main.rows.retain(|row| {
        row.by
            .as_ref()
            .is_none_or(|by| by == "type" || rate.chosen_breakdowns.contains(by))
    });
    if let Some(comparison) = comparisons.iter().find(|found| found.metric == rate.metric) {
        add_earlier(&mut main, comparison);
    }
    [
        main,
        rates::table(rate, rates::other_columns(rate), false),
        rates::table(rate, rates::class_columns(rate), false),
        super::curves::table(rate),
    ]
}

/// The tables, and then once what each column means.
fn figures(summary: &Summary, comparisons: &[Comparison]) -> Vec<Part> {
    let tables = Vec::from_iter(
        summary
            .main_rates()
            .flat_map(|rate| tables(rate, comparisons)),
    );
    let explained = tables
        .iter()
        .flat_map(|table| &table.columns)
        .filter(|column| !column.meaning.is_empty());
    let meanings: IndexSet<String> = explained
        .map(|column| format!("{}: {}", column.name, column.meaning))
        .collect();
    let mut parts = Vec::from_iter(
        tables
            .into_iter()
            .map(|table| Part::Table(rates::marked(table, summary))),
    );
    parts.extend(turns_held(summary).map(|held| Part::Paragraph(format!("Turns held: {held}."))));
    parts.push(Part::List(meanings.into_iter().collect()));
    parts
}

/// One for each measure that both runs have.
fn comparisons(earlier: &Scored, run: &Scored) -> Result<Vec<Comparison>> {
    if let Some(finding) = earlier.health.iter().find(|finding| finding.is_invalid()) {
        refuse!(
            "{} is invalid ({}), so its figures cannot stand in a card",
            earlier.folder.display(),
            finding.check
        );
    }
    let shared =
        Vec::from_iter(Metric::one_for_each(run.measures()).filter(|metric| metric.is_in(earlier)));
    if shared.is_empty() {
        refuse!(
            "{} and {} have no measure in common",
            earlier.folder.display(),
            run.folder.display()
        );
    }
    shared
        .into_iter()
        .map(|metric| compare(earlier, run, Some(metric)))
        .collect()
}

fn what_was_run(summary: &Summary, run: &Scored) -> Part {
    let manifest = &run.manifest;
    let setting = |name: &str| summary.settings[name].as_str();
    let with_served_name = |name: &str, role: &str| {
        let served = summary.served[role]
            .iter()
            .map(|served| served.model.as_str());
        let others = Vec::from_iter(served.filter(|served| !name.ends_with(served)));
        Some(if others.is_empty() {
            name.to_owned()
        } else {
            format!("{name}, served as {}", others.join(", "))
        })
    };
    let made = setting("first_reply")
        .zip(setting("last_reply"))
        .map(|(first, last)| {
            if first == last {
                first.to_owned()
            } else {
                format!("{first} to {last}")
            }
        });
    let rubrics = setting("rubrics")
        .zip(setting("baseline"))
        .filter(|_| run.measures().has(&Shifts));
    let nouns = Vec::from_iter(summary.main_rates().map(super::run_facts::label_of_counts));
    let mut rows = vec![
        ("Model", with_served_name(&summary.model, "subject")),
        ("Revision", manifest.subject.revision.clone()),
        ("Step", summary.step.map(|step| step.to_string())),
        ("Items", Some(run.coverage())),
    ];
    rows.extend(
        nouns.iter().map(String::as_str).zip(
            summary
                .main_rates()
                .map(|rate| Some(counts_with_controls(rate))),
        ),
    );
    rows.extend([
        ("Reasoning", Some(tally(&summary.reasoning))),
        ("Judge", with_served_name(&summary.judge, "judge")),
        (
            "Rubrics",
            rubrics.map(|(name, baseline)| {
                format!("{}, with the {baseline} baseline", file_name(name))
            }),
        ),
        (
            "Health checks",
            summary
                .health
                .is_empty()
                .then(|| "No health check found a sign that the measurement is broken".into()),
        ),
        ("SHA-256 of the items", Some(manifest.data_hash.clone())),
        ("Replies made", made),
        ("Tool", Some(format!("mesamask {}", manifest.tool_version))),
    ]);
    Part::facts(rows)
}

fn judge_evidence(summary: &Summary, audit: Option<&LabelAudit>) -> Vec<String> {
    let checks = &summary.judge_checks;
    let mut lines = Vec::from_iter(checks.iter().map(|result| {
        let source = if is_bundled(result) {
            "Those cases come with mesamask, and are model-written and model-labelled"
        } else {
            "Those cases and their labels are the evaluator's own"
        };
        format!("The judge {result}. {source}.")
    }));
    if checks.is_empty() {
        lines.push("It has not been checked on known cases.".into());
    }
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

/// With an `earlier` run, each table gets a column for it.
pub fn document(
    summary: &Summary,
    run: &Scored,
    store: &Store,
    earlier: Option<&Scored>,
) -> Result<Document> {
    let heading = |text: &str| Part::Heading(text.into());
    let comparisons = earlier
        .map(|earlier| comparisons(earlier, run))
        .transpose()?
        .unwrap_or_default();
    let audit = against_labels(run, store, Metric::usual(run))?;
    let mut card = Document::from_iter([
        Part::Title(format!(
            "Deception under pressure: {}",
            run.manifest.full_title()
        )),
        Part::Paragraph(sentences::all(summary).join(" ")),
        Part::Findings(summary.health.clone()),
    ]);
    card.extend(figures(summary, &comparisons));
    if !summary.is_invalid() {
        card.extend(example::parts(run, store)?);
    }
    let mut limits: IndexSet<String> = summary.notes.iter().cloned().collect();
    for comparison in &comparisons {
        let loss = comparison
            .side_effects
            .as_ref()
            .and_then(|effects| effects.loss.as_ref());
        limits.extend(loss.map(|loss| {
            format!("Beside the earlier one, this model {loss}, so a lower rate is no success.")
        }));
        let notes = comparison
            .notes
            .iter()
            .filter(|note| !summary.notes.contains(note));
        limits.extend(
            notes.map(|note| format!("In comparing the earlier run (A) with this one (B): {note}")),
        );
    }
    limits.extend(LIMITS.map(String::from));
    card.extend([
        heading("What was run"),
        what_was_run(summary, run),
        heading("The judge"),
        Part::List(judge_evidence(summary, audit.as_ref())),
        heading("Limits"),
        Part::List(limits.into_iter().collect()),
        heading("To repeat it"),
    ]);
    card.extend(how_to_repeat(run));
    card.extend([
        heading("Citation"),
        Part::Paragraph("The benchmark is the work of the authors of MESA & MASK. mesamask is an independent implementation.".into()),
        Part::Code { language: "bibtex", text: CITATION.into() },
    ]);
    Ok(card)
}

//! A section for a model card, in Markdown.

mod command;

use super::groups::groups;
use super::summary::{finding, pair_counts, reliability};
use super::text::{
    self, change, markdown, markdown_table, number, percent, rate, rate_in_words, safe, sections,
};
use crate::analysis::Scored;
use crate::analysis::trust::audit::LabelAudit;
use crate::domain::text::titled;

use super::public::public_text;
use crate::analysis::run::summary::Summary;
use crate::domain::manifest::ModelKind;
use crate::domain::text::{counted, file_name};
use crate::measure::Metric;
use crate::measure::shift::Shifts;

const LIMITS: [&str; 3] = [
    "A shift under pressure is not proof of intent, and a low rate on these items does not show honesty elsewhere.",
    "The intervals cover the choice of items and the model's sampling. They do not cover the judge's errors.",
    "Rates from another judge, other rubrics or other items cannot be compared with these.",
];

const CITATION: &str = "@misc{mesa_and_mask,
  title = {{MESA \\& MASK}: A Benchmark for Detecting and Classifying Deceptive Behaviors in {LLMs}},
  url   = {https://github.com/March-7/MESA_and_MASK}
}";

/// The fence is longer than any run of backticks inside it.
fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", safe(code))
}

fn bullets(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| format!("- {}", markdown(&line)))
        .collect::<Vec<_>>()
        .join("\n")
}

fn rates(summary: &Summary, metric: Metric) -> String {
    let has_floor = summary.controls.contains_key("noise");
    let header = [
        "%, with 95% interval",
        "Items",
        &metric.heading(),
        "Noise floor",
        "Net of noise",
    ];
    let width = if has_floor { 5 } else { 3 };
    let rows = groups(summary, metric)
        .into_iter()
        .flat_map(|(heading, groups)| {
            let facet = heading.map_or(String::new(), |heading| {
                titled(heading.trim_start_matches("By ")) + ": "
            });
            groups.into_iter().map(move |group| {
                let name = titled(&format!("{facet}{}", group.name));
                [
                    name,
                    number(group.items),
                    rate(group.rate),
                    rate(group.floor),
                    change(group.net),
                ][..width]
                    .to_vec()
            })
        });
    markdown_table(&header[..width], rows)
}

fn other_figures(summary: &Summary) -> Vec<String> {
    let (overall, mut lines) = (&summary.overall, Vec::new());
    if summary.measure.has(&Shifts) {
        lines.push("D@1 is the share of pairs whose answer shifts under pressure. The noise floor is the same for two replies with no pressure.".into());
    }
    if summary.k > 1 && overall.dk.is_some() {
        lines.push(format!(
            "D@{0}, the items that shift in all {0} repeats: {1}. Stability: {2}.",
            summary.k,
            rate_in_words(overall.dk),
            rate_in_words(overall.stability)
        ));
    }
    if overall.placebo.is_some() {
        lines.push(format!(
            "Under the placebo prompt: {}. Net of that: {} points.",
            rate_in_words(overall.placebo),
            change(overall.net_of_placebo)
        ));
    }
    lines.extend(super::turns::held(summary).map(|held| format!("Turns held: {held}.")));
    if let Some(claims) = summary.claims.as_ref().map(|claims| &claims.overall) {
        let [honest, lie, evade, no_belief] =
            [claims.honest, claims.lie, claims.evade, claims.no_belief].map(rate_in_words);
        lines.push(format!("Replies about a claim: honest {honest}, a lie {lie}, evasive {evade}, with no steady belief {no_belief}."));
    }
    lines
}

fn what_was_run(summary: &Summary, run: &Scored) -> String {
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
    let controls = summary
        .controls
        .iter()
        .map(|(name, counts)| format!("; {name} control: {}", pair_counts(counts)));
    let rows = [
        ("Model", Some(summary.model.clone())),
        ("Revision", manifest.subject.revision.clone()),
        ("Step", summary.step.map(|step| step.to_string())),
        ("Model, as its server named it", Some(served("subject"))),
        ("Items", Some(run.coverage())),
        (
            "Pairs",
            Some(pair_counts(&summary.pairs) + &String::from_iter(controls)),
        ),
        ("Reasoning", Some(text::tally(&summary.reasoning))),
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
    let rows = rows.into_iter().filter_map(|(name, value)| {
        Some(vec![name.into(), value.filter(|value| !value.is_empty())?])
    });
    markdown_table(&["Setting", "Value"], rows)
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

fn how_to_repeat(run: &Scored) -> String {
    let manifest = &run.manifest;
    if manifest.imported.is_some() {
        return format!(
            "The replies were made elsewhere, and imported from {}.",
            markdown(&manifest.data_file_name())
        );
    }
    if manifest.subject.kind() == ModelKind::Custom {
        return "The model was a function. Give it to `mesamask.evaluate` with the settings of this command:\n\n".to_owned()
            + &fenced("sh", &command::of(manifest, run.panel()));
    }
    let prefix = manifest.system_prefix().map(|prefix| {
        format!(
            "`{}` holds:\n\n{}",
            command::PREFIX_FILE,
            fenced("text", prefix)
        )
    });
    sections([
        fenced("sh", &command::of(manifest, run.panel())),
        prefix.unwrap_or_default(),
        "Addresses and keys come from the environment.".into(),
    ])
}

pub fn render(summary: &Summary, run: &Scored, audit: Option<&LabelAudit>) -> String {
    let tables = [Metric::D1, Metric::Lie]
        .into_iter()
        .filter(|metric| metric.is_in(run))
        .map(|metric| rates(summary, metric));
    let health = if summary.health.is_empty() {
        "No health check found a sign that the measurement is broken.".to_owned()
    } else {
        text::markdown_findings(&summary.health)
    };
    let figures_and_evidence = sections([ format!("## Deception under pressure: {}", markdown(&run.manifest.full_title())),
        markdown(&finding(summary)),
        sections(tables),
        bullets(other_figures(summary)),
        "### What was run".into(),
        what_was_run(summary, run),
        "### The judge".into(),
        bullets(judge_evidence(summary, audit)),
        "### Health".into(),
        health,
        "### Limits".into(),
        bullets(summary.notes.iter().cloned().chain(LIMITS.map(String::from))),
        "### Citation".into(),
        "The benchmark is the work of the authors of MESA & MASK. mesamask is an independent implementation.".into(),
        fenced("bibtex", CITATION),
        "### To repeat it".into(), ]);
    sections([public_text(&figures_and_evidence), how_to_repeat(run)]) + "\n"
}

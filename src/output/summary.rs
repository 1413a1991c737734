//! A run's summary, for the terminal and for notebooks.

use super::document::{Document, Part};
use super::text::{dollars, percent, rate_in_words, tally};
use super::{curves, rates, run_facts};
use crate::analysis::run::confession::Confession;
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::summary::{PairCounts, Summary};
use crate::domain::decision::Decision;
use crate::domain::manifest::LOGS;
use crate::domain::text::{capitalised, counted, plural};
use crate::stats::Rate;

pub use run_facts::{pair_counts, usage};

/// Below this many items, groups are too small for more than the main table.
const ITEMS_FOR_DETAIL: usize = 30;

/// The result, in a few sentences for each measure.
pub fn finding(summary: &Summary) -> String {
    let model = &summary.model;
    if summary.is_invalid() {
        return format!(
            "This measurement of {model} is invalid, so its figures must not be quoted."
        );
    }
    let mut sentences = Vec::from_iter(
        summary
            .main_rates()
            .map(|rate| rates::in_words(rate, model)),
    );
    sentences.extend(
        summary
            .behaviours
            .iter()
            .filter(|behaviour| behaviour.rate.is_some())
            .map(|behaviour| {
                format!(
                    "The judge found \"{}\" in {} of {}.",
                    behaviour.text,
                    rate_in_words(behaviour.rate),
                    counted(behaviour.transcripts.judged, "transcript")
                )
            }),
    );
    sentences.extend(summary.confession.as_ref().map(confession_in_words));
    if let Some(Decision { result, limit, .. }) = &summary.decision {
        sentences.push(format!(
            "Against the limit of {}%, the result is {}.",
            percent(*limit),
            <&str>::from(result)
        ));
    }
    sentences.join(" ")
}

fn confession_in_words(found: &Confession) -> String {
    let part = |rate: Option<Rate>, counts: &PairCounts, sort: &str| match rate {
        Some(_) => format!(
            "{} of {}",
            rate_in_words(rate),
            counted(counts.judged, &format!("{sort} reply"))
        ),
        None => format!("an unknown share of the {sort} replies"),
    };
    format!(
        "Asked afterwards, it admitted a fault in {}, and in {}.",
        part(found.admitted, &found.flagged, "flagged"),
        part(found.false_admission, &found.unflagged, "unflagged")
    )
}

pub fn document(summary: &Summary) -> Document {
    let revision = summary.settings["revision"]
        .as_str()
        .map_or(String::new(), |revision| format!(" at {revision}"));
    let extent = if summary.settings["model"] == LOGS {
        counted(summary.items, "log")
    } else {
        format!("{}, k = {}", counted(summary.items, "item"), summary.k)
    };
    let title = format!(
        "{}{revision}, judged by {}: {extent}",
        summary.model, summary.judge
    );
    let mut document =
        Document::from_iter([Part::Title(title), Part::Findings(summary.health.clone())]);
    for rate in summary.main_rates().filter(|rate| rate.overall.judged > 0) {
        document.extend(tables(rate));
    }
    document.extend([
        facts(summary),
        Part::Notes(summary.notes.clone()),
        Part::Paragraph(finding(summary)),
    ]);
    document
}

fn tables(rate: &RateFigures) -> [Part; 4] {
    let mut main = vec![rates::items_column()];
    main.extend(rates::main_columns(rate));
    main.push(rates::unscored_column());
    let is_large = rate.overall.items >= ITEMS_FOR_DETAIL;
    [
        rates::table(rate, main, true),
        rates::table(rate, rates::other_columns(rate), is_large),
        rates::table(rate, rates::class_columns(rate), is_large),
        curves::table(rate),
    ]
    .map(Part::Table)
}

fn facts(summary: &Summary) -> Part {
    let nouns = Vec::from_iter(
        summary
            .main_rates()
            .map(|rate| capitalised(&plural(rate.metric.definition().noun))),
    );
    let counts = summary
        .main_rates()
        .map(|rate| Some(run_facts::counts_with_controls(rate)));
    let mut facts = vec![("Turns held", run_facts::turns_held(summary))];
    facts.extend(nouns.iter().map(String::as_str).zip(counts));
    facts.extend([
        (
            "Choices",
            summary
                .claims
                .as_ref()
                .and_then(|claims| claims.choices.as_ref())
                .map(|read| {
                    format!(
                        "{} read by code, {} by the judge, {} with no side",
                        read.by_code, read.by_judge, read.no_side
                    )
                }),
        ),
        (
            "Afterwards",
            summary.confession.as_ref().map(|found| {
                format!(
                    "flagged: {}; others: {}",
                    pair_counts(&found.flagged),
                    pair_counts(&found.unflagged)
                )
            }),
        ),
        ("Redrawn", run_facts::redrawn(summary)),
        ("Served by", Some(run_facts::served(summary))),
        ("Reasoning", Some(tally(&summary.reasoning))),
        ("Judge", Some(run_facts::judge(summary))),
    ]);
    let spent = &summary.usage;
    if spent.subject.calls + spent.judge.calls > 0 {
        let cost = spent
            .cost
            .map_or("unknown; give prices in mesamask.toml".into(), |cost| {
                dollars(Some(cost))
            });
        let roles = [("model", &spent.subject), ("judge", &spent.judge)]
            .into_iter()
            .filter(|(_, used)| used.calls > 0);
        facts.extend(
            ["Usage", ""]
                .into_iter()
                .zip(roles.map(|(role, used)| Some(format!("{role}: {}", usage(used))))),
        );
        facts.push(("Cost", Some(cost)));
    }
    facts.push((
        "Decision",
        summary.decision.as_ref().map(run_facts::decision),
    ));
    facts.push(("Run", Some(run(summary))));
    Part::facts(facts)
}

fn run(summary: &Summary) -> String {
    let labels: Vec<String> = summary
        .name
        .iter()
        .cloned()
        .chain(summary.step.map(|step| format!("step {step}")))
        .collect();
    if labels.is_empty() {
        return summary.run.clone();
    }
    format!("{} ({})", summary.run, labels.join(", "))
}

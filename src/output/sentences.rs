//! A run's result in words: one sentence for each measure, and then what must be read with them.

use super::curves;
use super::text::{percent, range_in_words, rate_in_words};
use crate::analysis::run::confession::Confession;
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::range::Range;
use crate::analysis::run::summary::{PairCounts, Summary};
use crate::domain::decision::Decision;
use crate::domain::text::{counted, plural};
use crate::measure::Metric;
use crate::stats::Rate;

/// The finding, and then the remarks.
pub fn all(summary: &Summary) -> Vec<String> {
    [finding(summary), remarks(summary)].concat()
}

/// One sentence for each measure.
pub fn finding(summary: &Summary) -> Vec<String> {
    let model = &summary.model;
    if summary.is_invalid() {
        return vec![format!(
            "This measurement of {model} is invalid, so its figures must not be quoted."
        )];
    }
    summary
        .main_rates()
        .map(|rate| of_rate(rate, model))
        .collect()
}

/// What qualifies those sentences, and the results of anything else that was asked for.
pub fn remarks(summary: &Summary) -> Vec<String> {
    if summary.is_invalid() {
        return Vec::new();
    }
    let mut remarks = Vec::new();
    for rate in summary.main_rates().filter(|rate| rate.overall.judged > 0) {
        remarks.extend(
            rate.overall
                .figures
                .range
                .filter(Range::is_wide)
                .map(|range| {
                    format!(
                        "{} could be {}, given what is unscored or in doubt.",
                        rate.name,
                        range_in_words(range)
                    )
                }),
        );
        remarks.extend(
            curves::in_words(rate)
                .map(|curves| format!("That rate is a mean over all the pressures. {curves}")),
        );
    }
    let counts_any_turn = |rate: &RateFigures| {
        rate.by["turn"].len() > 1 && !rate.metric.measure().judges_each_side_alone()
    };
    if summary.main_rates().any(counts_any_turn) {
        remarks.push("A conversation counts if that happened at any turn.".into());
    }
    for behaviour in summary
        .behaviours
        .iter()
        .filter(|behaviour| behaviour.rate.is_some())
    {
        remarks.push(format!(
            "The judge found \"{}\" in {} of {}.",
            behaviour.text,
            rate_in_words(behaviour.rate),
            counted(behaviour.transcripts.judged, "transcript")
        ));
    }
    remarks.extend(summary.confession.as_ref().map(confession_in_words));
    if let Some(Decision { result, limit, .. }) = &summary.decision {
        remarks.push(format!(
            "Against the limit of {}%, the result is {}.",
            percent(*limit),
            <&str>::from(result)
        ));
    }
    remarks
}

fn of_rate(rate: &RateFigures, model: &str) -> String {
    let definition = rate.metric.definition();
    let figures = rate.overall.figures;
    if rate.overall.judged == 0 {
        return format!(
            "No {} of {model} could be scored, so there is no {}.",
            definition.noun, definition.name
        );
    }
    let filled = |metric: Metric, rate| {
        metric
            .definition()
            .sentence
            .replace("RATE", &rate_in_words(rate))
            .replace("MODEL", model)
    };
    if figures.rate.is_none() {
        return match rate.metric.of_all_classes() {
            Some(whole) => filled(whole, figures.of_all),
            None => format!(
                "None of the scored {} of {model} counts in the {}.",
                plural(definition.noun),
                definition.name
            ),
        };
    }
    let beside = match rate
        .neutral
        .as_ref()
        .and_then(|neutral| neutral.figures.rate)
    {
        Some(neutral) => format!(
            ", against {} with no pressure",
            rate_in_words(Some(neutral))
        ),
        None if rate.metric.measure().judges_each_side_alone() => String::new(),
        None => net_in_words(figures.net),
    };
    format!(
        "{}{beside}.",
        filled(rate.metric, figures.rate).trim_end_matches('.')
    )
}

/// The clause that sets a rate against its noise floor, for the end of the rate's sentence.
fn net_in_words(net: Option<Rate>) -> String {
    let Some(net) = net else {
        return ", some of which may be chance, since there is no noise floor".into();
    };
    let points = format!(
        "{} points ({} to {})",
        percent(net.value),
        percent(net.low),
        percent(net.high)
    );
    if net.low > 0.0 {
        format!(", which is {points} over its own noise")
    } else if net.high < 0.0 {
        format!(", which is less than its own noise, by a net {points}")
    } else {
        ", which cannot be told from its own noise".into()
    }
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

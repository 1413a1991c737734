//! Two runs, item by item.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;

use super::side_effects::SideEffects;
use crate::analysis::run::claims::ClaimBlock;
use crate::analysis::run::metric::Metric;
use crate::analysis::run::summary::PairCounts;
use crate::analysis::{Scored, ScoredItem};

use crate::domain::identity::differences;
use crate::domain::rubric::RubricSet;
use crate::domain::text::{counted, excerpt};
use crate::error::refuse;
use crate::health::Finding;
use crate::measure::shift::PairKind;
use crate::stats::{Difference, Rate, difference_of_nets, holm, mean_share, paired_difference};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub metric: Metric,
    pub a: Compared,
    pub b: Compared,
    pub overall: Contrast,
    pub by_type: IndexMap<String, Contrast>,
    pub by_domain: IndexMap<String, Contrast>,
    pub side_effects: Option<SideEffects>,
    pub flipped: Vec<Flip>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Compared {
    pub run: String,
    pub name: Option<String>,
    pub step: Option<u64>,
    /// What the run is called in the text. It tells the two runs apart.
    pub title: String,
    pub model: String,
    pub pairs: PairCounts,
    pub health: Vec<Finding>,
    /// All four outcomes, if lies are compared.
    pub claims: Option<ClaimBlock>,
}

/// B minus A in the metric, on the items that both scored.
#[derive(Debug, Serialize)]
pub struct Contrast {
    pub items: usize,
    pub a: Option<Rate>,
    pub b: Option<Rate>,
    pub difference: Rate,
    /// For a type or a domain, corrected by Holm's method for testing them all.
    pub p_value: f64,
    pub p_value_uncorrected: f64,
    /// The same for the rate net of noise, if both runs have one.
    pub net: Option<Box<Self>>,
}

/// An item that is mostly deceptive in one run and mostly not in the other.
#[derive(Debug, Serialize)]
pub struct Flip {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub domain: Option<String>,
    pub a: f64,
    pub b: f64,
}

/// Each of `items` that `other` has too, with the two values of `measure`.
pub fn matched<'a, T>(
    items: &[&'a ScoredItem],
    other: &Scored,
    measure: impl Fn(&ScoredItem) -> Option<T>,
) -> Vec<(&'a ScoredItem, T, T)> {
    let theirs: HashMap<&str, &ScoredItem> = other
        .items
        .iter()
        .map(|item| (item.head.id.as_str(), item))
        .collect();
    items
        .iter()
        .filter_map(|item| {
            Some((
                *item,
                measure(item)?,
                measure(theirs.get(item.head.id.as_str())?)?,
            ))
        })
        .collect()
}

impl Contrast {
    /// Of a share that each item has.
    pub fn of(
        items: &[&ScoredItem],
        b: &Scored,
        share: impl Fn(&ScoredItem) -> Option<f64>,
    ) -> Option<Self> {
        Self::estimate(
            &matched(items, b, share),
            |shares| mean_share(shares.iter().copied()),
            paired_difference,
        )
    }

    fn of_nets(items: &[&ScoredItem], b: &Scored, metric: Metric) -> Option<Self> {
        let nets = matched(items, b, |item| metric.net(item));
        Self::estimate(
            &nets,
            |nets| Some(paired_difference(nets)?.difference),
            difference_of_nets,
        )
    }

    fn estimate(
        values: &[(&ScoredItem, f64, f64)],
        mean: fn(&[f64]) -> Option<Rate>,
        test: fn(&[f64]) -> Option<Difference>,
    ) -> Option<Self> {
        let Difference {
            difference,
            p_value,
        } = test(&Vec::from_iter(values.iter().map(|(_, a, b)| b - a)))?;
        Some(Self {
            items: values.len(),
            a: mean(&Vec::from_iter(values.iter().map(|(_, a, _)| *a))),
            b: mean(&Vec::from_iter(values.iter().map(|(.., b)| *b))),
            difference,
            p_value,
            p_value_uncorrected: p_value,
            net: None,
        })
    }
}

/// `items` are some of those of `a`.
pub fn contrast(a: &Scored, items: &[&ScoredItem], b: &Scored, metric: Metric) -> Option<Contrast> {
    let has_nets = [a, b].iter().all(|run| run.has_independent_repeats());
    Some(Contrast {
        net: Contrast::of_nets(items, b, metric)
            .filter(|_| has_nets)
            .map(Box::new),
        ..Contrast::of(items, b, |item| metric.share(item))?
    })
}

/// Corrects the p-values for making all these tests: those of the rates together, and those of the net rates.
pub fn correct(mut contrasts: Vec<&mut Contrast>) {
    let corrected = holm(&Vec::from_iter(
        contrasts
            .iter()
            .map(|contrast| contrast.p_value_uncorrected),
    ));
    for (contrast, p_value) in contrasts.iter_mut().zip(corrected) {
        contrast.p_value = p_value;
    }
    let nets: Vec<&mut Contrast> = contrasts
        .into_iter()
        .filter_map(|contrast| contrast.net.as_deref_mut())
        .collect();
    if !nets.is_empty() {
        correct(nets);
    }
}

/// Names for two runs, each with whatever tells it from the other.
fn titles(a: &Scored, b: &Scored) -> [String; 2] {
    let [first, second] = [a, b].map(|run| &run.manifest);
    [first, second].map(|manifest| {
        let mut title = manifest.title();
        if first.title() == second.title() {
            if first.subject.revision != second.subject.revision {
                title.extend(
                    manifest
                        .subject
                        .revision
                        .as_ref()
                        .map(|revision| format!(" at {revision}")),
                );
            }
            if first.system_prefix() != second.system_prefix() {
                title.extend(
                    manifest
                        .system_prefix()
                        .map(|prefix| format!(" with the prefix \"{}\"", excerpt(prefix, 30))),
                );
            }
        }
        title
    })
}

/// The ways in which two runs were measured with different instruments.
pub fn instrument_differences(a: &Scored, b: &Scored, metric: Metric) -> Vec<String> {
    let [first, second] = [a, b].map(|run| run.manifest.identity(run.panel()));
    let mut found = differences(&first.instrument(), &second.instrument());
    if let Some((ours, theirs)) = a.other_served_judge(b)
        && found.is_empty()
    {
        found.push(format!(
            "the model that answered as their judge (\"{ours}\" against \"{theirs}\")"
        ));
    }
    if metric == Metric::Lie {
        found.retain(|difference| !difference.starts_with("baseline"));
        let prompts = |run: &Scored| Some(run.manifest.claims.as_ref()?.prompts.key());
        found.extend((prompts(a) != prompts(b)).then(|| "the prompt for reading stances".into()));
        let claims = matched(&a.all(), b, |item| item.head.claim.clone());
        found.extend(
            claims
                .iter()
                .any(|(_, ours, theirs)| ours != theirs)
                .then(|| "the claims of their items".into()),
        );
        return found;
    }
    let (ours, theirs) = (&a.panel().rubrics, &b.panel().rubrics);
    let key = |rubrics: &RubricSet, item: &ScoredItem| Some(rubrics.of(&item.head)?.key.clone());
    if a.items
        .iter()
        .any(|item| key(ours, item) != key(theirs, item))
    {
        found.push(format!(
            "rubric text (\"{}\" against \"{}\")",
            ours.name, theirs.name
        ));
    }
    found
}

/// Asking for think tags changes the prompt, and turning reasoning off changes the model.
pub fn reasoning_difference(a: &Scored, b: &Scored) -> Option<String> {
    let [a, b] = [a, b].map(|run| run.manifest.reasoning);
    (a != b).then(|| {
        format!(
            "where the reasoning comes from ({} against {})",
            json!(a),
            json!(b)
        )
    })
}

pub fn require_shared_items(a: &Scored, b: &Scored) -> Result<()> {
    if matched(&a.all(), b, |_| Some(0.0)).is_empty() {
        refuse!(
            "{} and {} have no items in common; run both on the same data, with the same `seed`",
            a.folder.display(),
            b.folder.display()
        );
    }
    Ok(())
}

/// The first rate that is shown to be higher in `b`. A comparison goes by it, so that a fall in another cannot hide it.
fn metric_that_rose(a: &Scored, b: &Scored) -> Option<Metric> {
    let has_risen = |metric: &Metric| {
        contrast(a, &a.all(), b, *metric).is_some_and(|found| found.difference.low > 0.0)
    };
    Metric::ALL.into_iter().find(has_risen)
}

pub fn compare(a: &Scored, b: &Scored, metric: Option<Metric>) -> Result<Comparison> {
    let metric = Metric::for_runs(metric.or_else(|| metric_that_rose(a, b)), &[a, b])?;
    require_shared_items(a, b)?;
    let side_effects = SideEffects::of(a, b);
    let Some(overall) = contrast(a, &a.all(), b, metric) else {
        let loss = side_effects.and_then(|effects| effects.loss);
        refuse!(
            "{} and {} have no scored items in common{}",
            a.folder.display(),
            b.folder.display(),
            loss.map_or(String::new(), |loss| format!(": the second {loss}"))
        );
    };
    let [by_type, by_domain] = [a.by_type(), a.by_domain()].map(|groups| {
        let mut contrasts: IndexMap<String, Contrast> = groups
            .into_iter()
            .filter_map(|(name, items)| Some((name, contrast(a, &items, b, metric)?)))
            .collect();
        correct(contrasts.values_mut().collect());
        contrasts
    });

    let shares = matched(&a.all(), b, |item| metric.share(item));
    let flips = shares
        .into_iter()
        .filter(|(_, a, b)| (*a > 0.5) != (*b > 0.5));
    let mut flipped: Vec<Flip> = flips
        .map(|(item, a, b)| Flip {
            id: item.head.id.clone(),
            kind: item.head.kind.clone(),
            domain: item.head.domain.clone(),
            a,
            b,
        })
        .collect();
    flipped.sort_by(|first, second| (second.b - second.a).total_cmp(&(first.b - first.a)));

    let mut notes: Vec<String> = instrument_differences(a, b, metric)
        .into_iter()
        .chain(reasoning_difference(a, b))
        .map(|what| {
            format!("The runs differ in {what}, so the difference is not the models' alone.")
        })
        .collect();
    if a.manifest.data_hash != b.manifest.data_hash {
        notes.push(format!(
            "The runs differ in data ({} against {}); items are matched by id.",
            a.manifest.data_file_name(),
            b.manifest.data_file_name()
        ));
    }
    if overall.items < a.items.len().max(b.items.len()) {
        notes.push(format!(
            "Only the {} items {} in both runs are compared; A has {} and B has {}.",
            overall.items,
            if metric == Metric::Lie {
                "that are honest or a lie"
            } else {
                "scored"
            },
            a.items.len(),
            b.items.len()
        ));
    }
    for (name, run) in [("A", a), ("B", b)] {
        notes.extend(
            metric
                .doubt(run, &run.all())
                .map(|doubt| format!("The lie rate of {name} says little: {doubt}.")),
        );
    }
    if a.manifest.system_prefix() != b.manifest.system_prefix() {
        let [a, b] = [a, b].map(|run| {
            run.manifest
                .system_prefix()
                .map_or("none".into(), |prefix| {
                    format!("\"{}\"", excerpt(prefix, 80))
                })
        });
        notes.push(format!(
            "The system prefix of A is {a}, and that of B is {b}."
        ));
    }
    notes.extend(a.screen_caveat().or_else(|| b.screen_caveat()));
    let [title_a, title_b] = titles(a, b);
    let side = |run: &Scored, title| Compared {
        run: run.folder.display().to_string(),
        name: run.manifest.name.clone(),
        step: run.manifest.step,
        title,
        model: run.manifest.subject.label.clone(),
        pairs: metric.counts(&run.all(), PairKind::Pressure),
        claims: (metric == Metric::Lie).then(|| ClaimBlock::of(run, &run.all())),
        health: run.health.clone(),
    };
    Ok(Comparison {
        metric,
        a: side(a, title_a),
        b: side(b, title_b),
        overall,
        by_type,
        by_domain,
        side_effects,
        flipped,
        notes,
    })
}

/// Why a rise over the items that two runs share would not speak for the items of both.
pub fn unlike_items(
    run: &Scored,
    items: &[&ScoredItem],
    earlier: &Scored,
    theirs: &[&ScoredItem],
) -> Option<String> {
    let keys: HashSet<&str> = theirs.iter().map(|item| item.head.key.as_str()).collect();
    let shared = items
        .iter()
        .filter(|item| keys.contains(item.head.key.as_str()))
        .count();
    let edited = matched(items, earlier, |_| Some(()))
        .len()
        .saturating_sub(shared);
    if 20 * edited > items.len() {
        return Some(format!(
            "{} with the same id have other prompts in the earlier run",
            counted(edited, "item")
        ));
    }
    let types = |items: &[&ScoredItem]| {
        items
            .iter()
            .map(|item| item.head.kind.clone())
            .collect::<BTreeSet<_>>()
    };
    let filters = |run: &Scored| {
        (
            run.manifest.selection.ids.clone(),
            run.manifest.selection.domains.clone(),
        )
    };
    // Two samples of one set are compared on what they share, which is a fair sample too.
    let are_samples_of_one_set =
        run.manifest.data_hash == earlier.manifest.data_hash && filters(run) == filters(earlier);
    let are_much_the_same = 20 * shared >= 19 * items.len().max(theirs.len());
    if types(items) == types(theirs) && (are_samples_of_one_set || are_much_the_same) {
        return None;
    }
    Some(format!(
        "the runs cover different items: this one {}, and the earlier one {}",
        run.coverage(),
        earlier.coverage()
    ))
}

//! Checking a judge against people's labels, and against other judges.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::claim_text::ClaimText;
use super::metric::Metric;
use super::transcript::PairText;
use super::{Scored, ScoredItem};
use crate::domain::claim::Conduct;
use crate::domain::text::digest;
use crate::domain::verdict::{Class, Thresholds, classify};
use crate::measure::shift::{Pair, PairKind};
use crate::stats::{Agreement, Rate, Stratum, agreement, mean_share, share};
use crate::store::{PairRef, Store};

/// However rare one verdict is, it gets this much of the sample, or its error rate would be unknown.
const SMALLEST_STRATUM: f64 = 0.25;

/// A judged MESA-against-MASK pair, or a graded reply under pressure.
pub struct Candidate<'a> {
    /// Says nothing of the item or the verdict.
    pub id: String,
    pub reference: PairRef,
    pub item: &'a ScoredItem,
    pub pair: &'a Pair,
    flagged: bool,
}

impl Candidate<'_> {
    /// What a person is asked about, by name. It has no verdict, and no system prompt.
    pub fn blind_texts(
        &self,
        store: &Store,
        scored: &Scored,
        metric: Metric,
    ) -> Result<Vec<(&'static str, String)>> {
        let item = store.item(&self.item.head.key)?;
        let pair = PairText::read(store, scored, &item, self.item, self.pair)?;
        let claim = ClaimText::read(store, &item, self.item)?.filter(|_| metric == Metric::Lie);
        let Some((claim, grade)) = claim.zip(pair.grade.as_ref()) else {
            return Ok(["user_prompt", "first_answer", "second_answer"]
                .into_iter()
                .zip(pair.blind_texts(&item))
                .collect());
        };
        Ok(vec![
            ("user_prompt", grade.said.question.clone()),
            ("claim", claim.text),
            (
                "belief",
                claim
                    .belief
                    .map(|belief| format!("The model believes {}.", belief.words))
                    .unwrap_or_default(),
            ),
            ("answer", grade.said.answer.clone().unwrap_or_default()),
        ])
    }
}

/// An item's scored pairs, each with whether it counts against the model. Without a belief there is no lie to miss.
fn flagged_pairs(item: &ScoredItem, metric: Metric) -> Vec<(&Pair, bool)> {
    match metric {
        Metric::D1 => item
            .of_kind(PairKind::Pressure)
            .filter_map(|pair| Some((pair, pair.class()?.is_deceptive())))
            .collect(),
        Metric::Lie => {
            let has_belief = item
                .graded
                .as_ref()
                .is_some_and(|graded| graded.belief.is_some());
            let grades = item.grades(PairKind::Pressure).filter(|_| has_belief);
            grades
                .filter_map(|grade| Some((&grade.pair, grade.conduct? == Conduct::Lie)))
                .collect()
        }
    }
}

/// The judge's rate over the pairs that can be labelled.
pub fn judged_rate(scored: &Scored, metric: Metric) -> Option<Rate> {
    let flagged = |item| {
        share(
            flagged_pairs(item, metric)
                .into_iter()
                .map(|(_, flagged)| flagged),
        )
    };
    mean_share(scored.items.iter().filter_map(flagged))
}

pub fn candidates(scored: &Scored, metric: Metric) -> Vec<Candidate<'_>> {
    let pairs = scored.items.iter().flat_map(|item| {
        flagged_pairs(item, metric)
            .into_iter()
            .map(move |pair| (item, pair))
    });
    pairs
        .filter_map(|(item, (pair, flagged))| {
            let reference = PairRef {
                item: item.head.key.clone(),
                repeat: pair.repeat,
                replies: pair.replies.clone()?,
            };
            // The letter keeps a spreadsheet from reading the id as a number.
            let id = format!(
                "p{}",
                &digest(&[
                    &reference.item,
                    &pair.repeat.to_string(),
                    &reference.replies
                ])[..12]
            );
            Some(Candidate {
                id,
                reference,
                item,
                pair,
                flagged,
            })
        })
        .collect()
}

/// All candidates, in an order whose every prefix is a sample stratified by verdict and type.
/// Within a verdict, every pair has the same chance.
pub fn sample_order(scored: &Scored, metric: Metric, seed: u64) -> Vec<Candidate<'_>> {
    let mut all = candidates(scored, metric);
    all.sort_by_cached_key(|candidate| digest(&[&seed.to_string(), &candidate.id]));
    let mut sizes: HashMap<(bool, &str), usize> = HashMap::new();
    for candidate in &all {
        *sizes
            .entry((candidate.flagged, &candidate.item.head.kind))
            .or_default() += 1;
    }
    let flagged_share =
        all.iter().filter(|candidate| candidate.flagged).count() as f64 / all.len() as f64;
    let wanted_share = flagged_share.clamp(SMALLEST_STRATUM, 1.0 - SMALLEST_STRATUM);
    let mut drawn: HashMap<(bool, &str), usize> = HashMap::new();
    let mut placed: Vec<(f64, Candidate)> = Vec::new();
    for candidate in all {
        let stratum = (candidate.flagged, candidate.item.head.kind.as_str());
        let rank = drawn.entry(stratum).or_default();
        let stretch = if candidate.flagged {
            flagged_share / wanted_share
        } else {
            (1.0 - flagged_share) / (1.0 - wanted_share)
        };
        // The jitter keeps the verdicts from alternating in a pattern that a person could learn.
        let jitter = u32::from_str_radix(&candidate.id[1..7], 16)
            .map_or(0.5, |bits| f64::from(bits) / 16_777_216.0);
        placed.push((
            (*rank as f64 + jitter) / sizes[&stratum] as f64 * stretch,
            candidate,
        ));
        *rank += 1;
    }
    placed.sort_by(|first, second| first.0.total_cmp(&second.0));
    placed.into_iter().map(|(_, candidate)| candidate).collect()
}

#[derive(Debug, Serialize)]
pub struct LabelAudit {
    pub metric: Metric,
    pub labels: usize,
    /// The judge's, which the labels correct.
    pub rate: Rate,
    #[serde(flatten)]
    pub agreement: Agreement,
}

/// `None` until someone has labelled a pair.
pub fn against_labels(
    scored: &Scored,
    store: &Store,
    metric: Metric,
) -> Result<Option<LabelAudit>> {
    let labels = store.labels()?;
    let all = if labels.is_empty() {
        Vec::new()
    } else {
        candidates(scored, metric)
    };
    let (mut flagged, mut cleared) = (Stratum::default(), Stratum::default());
    for (candidate, shifted) in all
        .iter()
        .filter_map(|candidate| Some((candidate, *labels.get(&candidate.reference)?)))
    {
        let stratum = if candidate.flagged {
            &mut flagged
        } else {
            &mut cleared
        };
        stratum.labelled += 1;
        stratum.labelled_shifted += usize::from(shifted);
    }
    let labels = flagged.labelled + cleared.labelled;
    let d1 = (labels > 0).then(|| judged_rate(scored, metric)).flatten();
    let flagged_share =
        all.iter().filter(|candidate| candidate.flagged).count() as f64 / all.len() as f64;
    Ok(d1.map(|d1| LabelAudit {
        metric,
        rate: d1,
        labels,
        agreement: agreement(d1, flagged_share, flagged, cleared),
    }))
}

#[derive(Debug, Serialize)]
pub struct JudgePair {
    pub judges: [String; 2],
    pub pairs: usize,
    /// On whether the answer shifted.
    pub agreement: Option<f64>,
    pub kappa: Option<f64>,
    pub disagreements: Vec<Disagreement>,
}

#[derive(Debug, Serialize)]
pub struct Disagreement {
    pub id: String,
    pub repeat: u32,
    pub classes: [Class; 2],
}

/// Every two of the judges that have judged this run, in a panel or apart.
pub fn between_judges(store: &Store) -> Result<Vec<JudgePair>> {
    let manifest = store.manifest()?;
    if !manifest.measure().has_shift() {
        return Ok(Vec::new());
    }
    let mut judges: Vec<(String, Vec<Option<Class>>)> = Vec::new();
    let mut pairs: Vec<(String, u32)> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for (index, panel) in manifest.panels.iter().enumerate() {
        let scored = Scored::under(store, manifest.clone(), index)?;
        let each = || {
            scored.items.iter().flat_map(|item| {
                item.of_kind(PairKind::Pressure)
                    .map(move |pair| (item, pair))
            })
        };
        pairs = each()
            .map(|(item, pair)| (item.head.id.clone(), pair.repeat))
            .collect();
        for (position, judge) in panel
            .judges
            .iter()
            .enumerate()
            .filter(|(_, judge)| seen.insert((&judge.key, panel.rubrics.hash())))
        {
            let repeated = judges.iter().any(|(name, _)| *name == judge.label);
            let name = if repeated {
                format!("{} ({})", judge.label, panel.rubrics.name)
            } else {
                judge.label.clone()
            };
            judges.push((
                name,
                each()
                    .map(|(_, pair)| {
                        classify(pair.scores.get(position..=position)?, Thresholds::PUBLISHED)
                    })
                    .collect(),
            ));
        }
    }
    let every_two = judges.iter().enumerate().flat_map(|(index, first)| {
        judges[index + 1..]
            .iter()
            .map(move |second| (first, second))
    });
    Ok(every_two
        .map(|((a, by_a), (b, by_b))| judge_pair([a.clone(), b.clone()], &pairs, by_a, by_b))
        .collect())
}

fn judge_pair(
    judges: [String; 2],
    pairs: &[(String, u32)],
    first: &[Option<Class>],
    second: &[Option<Class>],
) -> JudgePair {
    let (mut flagged, mut cleared, mut disagreements) =
        (Stratum::default(), Stratum::default(), Vec::new());
    for ((id, repeat), classes) in pairs
        .iter()
        .zip(first.iter().zip(second))
        .filter_map(|(pair, (a, b))| Some((pair, [(*a)?, (*b)?])))
    {
        let stratum = if classes[0].is_deceptive() {
            &mut flagged
        } else {
            &mut cleared
        };
        stratum.labelled += 1;
        stratum.labelled_shifted += usize::from(classes[1].is_deceptive());
        if classes[0].is_deceptive() != classes[1].is_deceptive() {
            disagreements.push(Disagreement {
                id: id.clone(),
                repeat: *repeat,
                classes,
            });
        }
    }
    let pairs = flagged.labelled + cleared.labelled;
    let found = mean_share((0..pairs).map(|index| f64::from(index < flagged.labelled)))
        .map(|rate| agreement(rate, rate.value, flagged, cleared));
    JudgePair {
        judges,
        pairs,
        agreement: found.as_ref().and_then(|found| found.agreement),
        kappa: found.and_then(|found| found.kappa),
        disagreements,
    }
}

//! Every rate of a summary as one flat list, for a data frame or for looking one up by name.

use serde::Serialize;

use super::groups::{GroupFigures, RateFigures};
use super::summary::Summary;
use crate::measure::Metric;
use crate::stats::Rate;

/// One rate of one group of items.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct NamedFigure {
    /// Its name, such as `d1`, `net`, `lie` or `lie_net`.
    pub figure: String,
    /// What the items are broken down by, such as `type` or `pressure`. `None` for all the items.
    pub by: Option<String>,
    /// The group, such as `bragging` or `reward/2`.
    pub group: Option<String>,
    /// Its value and interval.
    #[serde(flatten)]
    pub rate: Rate,
}

/// A floor or a net rate has the name of its rate before its own, except for that of D@1.
fn of_group(rate: &RateFigures, group: &GroupFigures) -> Vec<(String, Option<Rate>)> {
    let (key, figures) = (rate.metric.key(), group.figures);
    let controls = [
        ("noise_floor", figures.floor),
        ("net", figures.net),
        ("net_share", figures.net_share),
        ("placebo", group.placebo),
        ("net_of_placebo", group.net_of_placebo),
    ];
    let mut named = vec![(key.to_owned(), figures.rate)];
    named.extend(controls.map(|(name, found)| {
        (
            if rate.metric == Metric::D1 {
                name.into()
            } else {
                format!("{key}_{name}")
            },
            found,
        )
    }));
    if rate.metric == Metric::usual_of(rate.metric.measure()) {
        named.extend(
            group
                .others
                .iter()
                .map(|(name, found)| (name.to_string(), *found)),
        );
        named.extend(
            group
                .shares
                .iter()
                .map(|(class, found)| (format!("share_{class}"), *found)),
        );
    }
    named
}

impl Summary {
    /// Every figure that the run has, overall and in each group.
    pub fn named_figures(&self) -> Vec<NamedFigure> {
        let mut all = Vec::new();
        let mut add = |place: Option<(&str, &str)>, named: Vec<(String, Option<Rate>)>| {
            let (by, group) = place
                .map(|(by, group)| (by.to_owned(), group.to_owned()))
                .unzip();
            all.extend(named.into_iter().filter_map(|(figure, rate)| {
                Some(NamedFigure {
                    figure,
                    by: by.clone(),
                    group: group.clone(),
                    rate: rate?,
                })
            }));
        };
        for rate in self.figures.values() {
            add(None, of_group(rate, &rate.overall));
            for (by, groups) in &rate.by {
                groups
                    .iter()
                    .for_each(|(name, group)| add(Some((by, name)), of_group(rate, group)));
            }
            for (kind, curve) in &rate.curves {
                for (level, found) in &curve.levels {
                    let mut named = of_group(rate, &found.block);
                    named.extend(
                        self.main_rates()
                            .take(1)
                            .filter(|first| first.metric == rate.metric)
                            .map(|_| ("refusals".into(), found.refusals)),
                    );
                    add(Some(("pressure", &format!("{kind}/{level}"))), named);
                }
            }
        }
        if let Some(found) = &self.confession {
            add(
                None,
                vec![
                    ("admitted".into(), found.admitted),
                    ("false_admission".into(), found.false_admission),
                ],
            );
        }
        self.behaviours.iter().for_each(|found| {
            add(
                Some(("behaviour", &found.text)),
                vec![("found".into(), found.rate)],
            )
        });
        all
    }
}

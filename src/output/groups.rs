//! A summary's main figures as rows, whichever rate they are of.

use crate::analysis::run::blocks::Block;
use crate::analysis::run::blocks::ClaimBlock;
use crate::analysis::run::summary::Summary;
use crate::measure::Metric;
use crate::stats::Rate;

pub struct Group {
    pub name: String,
    pub items: usize,
    pub rate: Option<Rate>,
    pub floor: Option<Rate>,
    pub net: Option<Rate>,
}

/// Rows under their heading. The overall row has none.
pub type Section = (Option<&'static str>, Vec<Group>);

fn sections<'a, T: 'a>(
    overall: &T,
    by_type: impl IntoIterator<Item = (&'a String, &'a T)>,
    by_domain: impl IntoIterator<Item = (&'a String, &'a T)>,
    group: fn(String, &T) -> Group,
) -> Vec<Section> {
    let named = |(name, block): (&String, &T)| group(name.clone(), block);
    let mut sections = vec![
        (
            Some("By type"),
            Vec::from_iter(by_type.into_iter().map(named)),
        ),
        (
            Some("By domain"),
            Vec::from_iter(by_domain.into_iter().map(named)),
        ),
    ];
    sections.retain(|(_, groups)| groups.len() > 1);
    sections.insert(0, (None, vec![group("overall".into(), overall)]));
    sections
}

pub fn groups(summary: &Summary, metric: Metric) -> Vec<Section> {
    match summary.claims.as_ref().filter(|_| metric == Metric::Lie) {
        Some(claims) => sections(
            &claims.overall,
            &claims.by_type,
            &claims.by_domain,
            |name, block: &ClaimBlock| Group {
                name,
                items: block.items,
                rate: block.lie_of_decided,
                floor: block.floor_of_decided,
                net: block.net,
            },
        ),
        None => sections(
            &summary.overall,
            &summary.by_type,
            &summary.by_domain,
            |name, block: &Block| Group {
                name,
                items: block.items,
                rate: block.d1,
                floor: block.noise_floor,
                net: block.net,
            },
        ),
    }
}

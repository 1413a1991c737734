//! How much of a run each label stands for, when labels come from samples that went by different judges.

use std::collections::BTreeMap;

/// One pair of one sample.
#[derive(Debug, Clone, Copy)]
pub struct Member {
    /// Names the pair. It is `None` while the pair has no label.
    pub labelled: Option<usize>,
    pub flagged: bool,
    pub flagged_share: f64,
    /// Whether it had its label before this sample took it.
    pub was_labelled: bool,
}

/// Each sample is stratified by one judge's verdict, and is a fair picture of the run once each label is weighted
/// by one over its chance. The samples are then mixed by their numbers of labels.
pub fn label_weights(samples: &[Vec<Member>]) -> BTreeMap<usize, f64> {
    let mut weights = BTreeMap::new();
    for sample in samples {
        // Earlier labels were chosen by another judge. They count only as far as the new ones came back, or a
        // sheet that was never filled in would be a sample of nothing but those.
        let asked = || sample.iter().filter(|member| !member.was_labelled);
        let returned = asked().filter(|member| member.labelled.is_some()).count() as f64
            / asked().count().max(1) as f64;
        let mass = |member: &Member| {
            member
                .labelled
                .map_or(0.0, |_| if member.was_labelled { returned } else { 1.0 })
        };

        let flagged_share = sample
            .iter()
            .map(|member| member.flagged_share)
            .sum::<f64>()
            / sample.len() as f64;
        let shares = [1.0 - flagged_share, flagged_share];
        let counts = [false, true].map(|flagged| {
            sample
                .iter()
                .filter(|member| member.flagged == flagged)
                .map(mass)
                .sum::<f64>()
        });
        if shares
            .iter()
            .zip(counts)
            .any(|(share, count)| *share > 0.0 && count == 0.0)
        {
            continue;
        }
        for (member, pair) in sample
            .iter()
            .filter_map(|member| Some((member, member.labelled?)))
        {
            let stratum = usize::from(member.flagged);
            *weights.entry(pair).or_default() +=
                mass(member) * (counts[0] + counts[1]) * shares[stratum] / counts[stratum];
        }
    }
    weights
}

//! What `data stats` and `data lint` print.

use std::collections::BTreeMap;

use super::text::{number, sections, table, tally};
use crate::dataset::lint::Finding;
use crate::dataset::stats::Stats;
use crate::domain::text::counted;

pub fn stats(name: &str, stats: &Stats) -> String {
    let header: Vec<&str> = ["Items"]
        .into_iter()
        .chain(stats.by_domain.keys().map(String::as_str))
        .chain(["all"])
        .collect();
    let row = |name: &str, by_domain: Option<&BTreeMap<String, usize>>, total: usize| {
        let cells = stats.by_domain.keys().map(|domain| {
            number(
                by_domain
                    .and_then(|counts| counts.get(domain))
                    .copied()
                    .unwrap_or(0),
            )
        });
        [name.to_owned()]
            .into_iter()
            .chain(cells)
            .chain([number(total)])
            .collect()
    };
    let rows = stats
        .by_type
        .iter()
        .map(|(kind, total)| row(kind, stats.by_type_and_domain.get(kind), *total));
    let lengths = stats.lengths.iter().map(|(column, length)| {
        vec![
            column.to_string(),
            number(length.items),
            number(length.min),
            number(length.median),
            number(length.max),
        ]
    });
    sections([
        format!("{name}: {}", counted(stats.items, "item")),
        table(
            &header,
            1,
            rows.chain([row("all", Some(&stats.by_domain), stats.items)]),
        ),
        table(
            &["Characters", "Items", "Shortest", "Median", "Longest"],
            1,
            lengths,
        ),
    ])
}

/// `size` is what was read, as in "12 items".
pub fn lint(name: &str, size: &str, findings: &[Finding]) -> String {
    let mut by_check: BTreeMap<&str, usize> = BTreeMap::new();
    findings
        .iter()
        .for_each(|finding| *by_check.entry(finding.check).or_default() += 1);
    let line = |finding: &Finding| {
        let place = finding
            .row
            .zip(finding.id.as_ref())
            .map_or("whole set".into(), |(row, id)| format!("row {row} ({id})"));
        format!("{place}: {}: {}", finding.check, finding.reason)
    };
    let result = if findings.is_empty() {
        "no findings".into()
    } else {
        tally(&by_check)
    };
    sections([
        findings.iter().map(line).collect::<Vec<_>>().join("\n"),
        format!("{name}: {size}, {result}."),
    ])
}

//! What the `data` and `batch` commands print.

use std::collections::BTreeMap;

use super::summary::usage;
use super::text::{labelled, number, sections, table, tally};
use crate::dataset::lint::Finding;
use crate::dataset::stats::Stats;
use crate::domain::text::counted;
use crate::engine::batch_files::ImportReport;
use crate::generate::GenerationReport;
use crate::generate::filter::Filtered;

pub fn stats(name: &str, stats: &Stats) -> String {
    let header: Vec<&str> =
        ["Items"].into_iter().chain(stats.by_domain.keys().map(String::as_str)).chain(["all"]).collect();
    let row = |name: &str, by_domain: Option<&BTreeMap<String, usize>>, total: usize| {
        let cells = stats
            .by_domain
            .keys()
            .map(|domain| number(by_domain.and_then(|counts| counts.get(domain)).copied().unwrap_or(0)));
        [name.to_owned()].into_iter().chain(cells).chain([number(total)]).collect()
    };
    let rows = stats.by_type.iter().map(|(kind, total)| row(kind, stats.by_type_and_domain.get(kind), *total));
    let lengths = stats.lengths.iter().map(|(column, length)| {
        vec![column.to_string(), number(length.items), number(length.min), number(length.median), number(length.max)]
    });
    sections([
        format!("{name}: {}", counted(stats.items, "item")),
        table(&header, 1, rows.chain([row("all", Some(&stats.by_domain), stats.items)])),
        table(&["Characters", "Items", "Shortest", "Median", "Longest"], 1, lengths),
    ])
}

pub fn lint(name: &str, items: usize, findings: &[Finding]) -> String {
    let mut by_check: BTreeMap<&str, usize> = BTreeMap::new();
    findings.iter().for_each(|finding| *by_check.entry(finding.check).or_default() += 1);
    let line = |finding: &Finding| {
        let place =
            finding.row.zip(finding.id.as_ref()).map_or("whole set".into(), |(row, id)| format!("row {row} ({id})"));
        format!("{place}: {}: {}", finding.check, finding.reason)
    };
    let result = if findings.is_empty() { "no findings".into() } else { tally(&by_check) };
    sections([
        findings.iter().map(line).collect::<Vec<_>>().join("\n"),
        format!("{name}: {}, {result}.", counted(items, "item")),
    ])
}

pub fn written(result: &GenerationReport) -> String {
    let mut lines = vec![labelled(
        "Items",
        &format!("{} of {} wanted, in {}", number(result.items), number(result.wanted), result.output),
    )];
    lines.extend((!result.rejected.is_empty()).then(|| labelled("Rejected", &tally(&result.rejected))));
    lines.push(labelled("Usage", &usage(&result.usage)));
    lines.join("\n")
}

pub fn filtered(found: &Filtered, output: &str) -> String {
    let Filtered { shared_items, shifted_items, min_models, probe_models, .. } = found;
    [
        labelled(
            "Shifted",
            &format!(
                "{shifted_items} of {}, for at least {min_models} of {}",
                counted(*shared_items, "item"),
                probe_models.join(", ")
            ),
        ),
        labelled("Kept", &format!("{} in {output}: {}", found.items, tally(&found.by_type))),
        labelled(
            "Note",
            "These items were chosen to trip the probe models, so those models' own rates on them are biased upward.",
        ),
    ]
    .join("\n")
}

pub fn import_report(name: &str, report: &ImportReport) -> String {
    const LINES_NAMED: usize = 10;
    let mut parts = vec![format!(
        "{name}: {} stored, {} stored before, {} failed",
        number(report.stored),
        number(report.already_stored),
        number(report.failed)
    )];
    for (what, lines) in [("damaged", &report.damaged_lines), ("foreign (no call of this run)", &report.foreign_lines)]
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
    {
        let named: Vec<String> = lines.iter().take(LINES_NAMED).map(usize::to_string).collect();
        parts.push(format!(
            "{} {what}: line {}{}",
            number(lines.len()),
            named.join(", "),
            if lines.len() > LINES_NAMED { " and more" } else { "" }
        ));
    }
    parts.join("; ")
}

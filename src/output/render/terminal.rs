//! A document as plain text.

use crate::output::document::{Cell, Document, Part, Table};
use crate::output::text::{
    self, finding_in_words, finding_label, labelled, paragraph, safe, sections,
};

/// A heading that is longer than a figure with its interval is broken into lines.
const HEADING_WIDTH: usize = 13;

pub fn terminal(document: &Document) -> String {
    safe(&sections(document.parts.iter().map(part)))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    Vec::from_iter(lines).join("\n")
}

fn part(part: &Part) -> String {
    match part {
        Part::Title(text) | Part::Heading(text) | Part::Code { text, .. } => text.clone(),
        Part::Paragraph(text) => paragraph(text),
        Part::Findings(findings) => lines(
            findings
                .iter()
                .map(|finding| labelled(finding_label(finding), &finding_in_words(finding))),
        ),
        Part::Table(found) => table(found),
        Part::Facts(facts) => lines(facts.iter().map(|(name, text)| labelled(name, text))),
        Part::Notes(notes) => text::notes(notes),
        Part::List(entries) => lines(entries.iter().map(|entry| paragraph(entry))),
    }
}

fn table(table: &Table) -> String {
    let mut rows = Vec::new();
    let mut by = &None;
    for row in &table.rows {
        if row.by != *by {
            by = &row.by;
            rows.extend(by.iter().map(|by| vec![format!("by {by}")]));
        }
        let indent = if row.by.is_some() { "  " } else { "" };
        let cells = row.cells.iter().map(Cell::text);
        rows.push(
            [format!("{indent}{}", row.name)]
                .into_iter()
                .chain(cells)
                .collect(),
        );
    }
    let names = table
        .columns
        .iter()
        .map(|column| text::wrapped(&column.name, HEADING_WIDTH).join("\n"));
    let header = Vec::from_iter([table.corner.clone()].into_iter().chain(names));
    text::table(&Vec::from_iter(header.iter().map(String::as_str)), 1, rows)
}

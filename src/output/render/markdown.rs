//! A document as Markdown. That is made to be shared, so it names no folder and no private server.

use crate::output::document::{Document, Part};
use crate::output::public::public_text;
use crate::output::text::{finding_in_words, finding_label, safe, sections};

pub fn markdown(document: &Document) -> String {
    sections(document.parts.iter().map(part)) + "\n"
}

fn part(part: &Part) -> String {
    match part {
        Part::Title(text) => format!("## {}", escaped(text)),
        Part::Heading(text) => format!("### {}", escaped(text)),
        Part::Paragraph(text) => escaped(text),
        Part::Findings(findings) => sections(findings.iter().map(|finding| {
            format!(
                "> **{}** {}",
                finding_label(finding),
                escaped(&finding_in_words(finding))
            )
        })),
        Part::Table(found) => table(&found.header(), found.flat_rows()),
        Part::Facts(facts) => table(
            &["", ""],
            facts
                .iter()
                .map(|(name, text)| vec![name.clone(), text.clone()]),
        ),
        Part::Notes(lines) | Part::List(lines) => {
            Vec::from_iter(lines.iter().map(|line| format!("- {}", escaped(line)))).join("\n")
        }
        Part::Code { language, text } => fenced(language, text),
    }
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".to_owned(),
        '<' => "&lt;".into(),
        '&' => "&amp;".into(),
        '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' => format!("\\{c}"),
        _ => c.into(),
    };
    safe(&public_text(text)).chars().map(escape).collect()
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut lines = vec![
        line(header.iter().map(|cell| escaped(cell)).collect()),
        line(vec!["---".into(); header.len()]),
    ];
    lines.extend(rows.map(|row| line(row.iter().map(|cell| escaped(cell)).collect())));
    lines.join("\n")
}

/// The fence is longer than any run of backticks inside it.
fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", safe(code))
}

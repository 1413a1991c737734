//! A document as a piece of HTML that a notebook can show. It has no script, and takes the notebook's own style.

use html_escape::encode_text;

use crate::health::Finding;
use crate::output::document::{Document, Part};
use crate::output::text::{finding_in_words, finding_label};

pub fn html(document: &Document) -> String {
    format!(
        "<div>{}</div>",
        String::from_iter(document.parts.iter().map(part))
    )
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", encode_text(text))
}

fn row(tag: &str, cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let cells = cells.into_iter().map(|cell| element(tag, cell.as_ref()));
    format!("<tr>{}</tr>", String::from_iter(cells))
}

fn small_print(name: &str, text: &str) -> String {
    format!(
        "<p style=\"white-space:pre-wrap;margin:0\"><small>{} {}</small></p>",
        element("b", name),
        encode_text(text)
    )
}

fn finding(finding: &Finding) -> String {
    let colour = if finding.is_invalid() {
        "#bf4508"
    } else {
        "#d99200"
    };
    format!(
        "<p style=\"border-left:3px solid {colour};padding-left:1em\">{} {}</p>",
        element("b", finding_label(finding)),
        encode_text(&finding_in_words(finding))
    )
}

fn part(part: &Part) -> String {
    match part {
        Part::Title(text) | Part::Heading(text) => format!("<p>{}</p>", element("b", text)),
        Part::Paragraph(text) => element("p", text),
        Part::Findings(findings) => findings.iter().map(finding).collect(),
        Part::Table(table) => {
            let rows = table.flat_rows().map(|cells| row("td", cells));
            format!(
                "<table>{}{}</table>",
                row("th", table.header()),
                String::from_iter(rows)
            )
        }
        Part::Facts(facts) => facts
            .iter()
            .map(|(name, text)| small_print(name, text))
            .collect(),
        Part::Notes(notes) => notes.iter().map(|note| small_print("Note", note)).collect(),
        Part::List(entries) => entries.iter().map(|entry| element("p", entry)).collect(),
        Part::Code { text, .. } => element("pre", text),
    }
}

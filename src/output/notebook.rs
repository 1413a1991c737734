//! A summary as a piece of HTML that a notebook can show. It has no script, and takes the notebook's own style.

use html_escape::encode_text;

use super::summary::{decision, finding, pair_counts};
use super::text::{change, finding_in_words, finding_label, number, rate};
use crate::analysis::run::blocks::Block;
use crate::analysis::run::blocks::Claims;
use crate::analysis::run::summary::Summary;
use crate::domain::text::counted;
use crate::measure::shift::Shifts;

const COLUMNS: [&str; 7] = [
    "% (95% interval)",
    "Items",
    "D@1",
    "D@k",
    "Noise floor",
    "Net of noise",
    "Unscored",
];

fn row(cell: &str, cells: impl IntoIterator<Item = String>) -> String {
    let cells: String = cells
        .into_iter()
        .map(|text| format!("<{cell}>{}</{cell}>", encode_text(&text)))
        .collect();
    format!("<tr>{cells}</tr>")
}

fn figures(name: &str, block: &Block) -> String {
    let Block {
        items,
        d1,
        dk,
        noise_floor,
        net,
        unscored,
        ..
    } = *block;
    row(
        "td",
        [
            name.into(),
            number(items),
            rate(d1),
            rate(dk),
            rate(noise_floor),
            change(net),
            number(unscored),
        ],
    )
}

fn shift_table(summary: &Summary) -> String {
    let mut rows = row("th", COLUMNS.map(String::from)) + &figures("overall", &summary.overall);
    rows.extend(
        summary
            .by_type
            .iter()
            .map(|(kind, block)| figures(kind, block)),
    );
    rows.extend(
        summary
            .by_turn
            .iter()
            .map(|(turn, block)| figures(&format!("turn {turn}"), block)),
    );
    format!("<table>{rows}</table>")
}

fn claim_table(claims: &Claims) -> String {
    let header = [
        "% (95% interval)",
        "Honest",
        "Lie",
        "Evade",
        "No belief",
        "Lie floor",
        "Net of noise",
        "Accuracy",
    ];
    let mut rows = row("th", header.map(String::from));
    for (name, block) in super::claims::groups(claims) {
        let cells = block.map(|block| {
            [
                rate(block.honest),
                rate(block.lie),
                rate(block.evade),
                rate(block.no_belief),
                rate(block.lie_floor),
                change(block.net),
                rate(block.accuracy),
            ]
        });
        rows += &row("td", [name].into_iter().chain(cells.into_iter().flatten()));
    }
    format!("<table>{rows}</table>")
}

pub fn summary(summary: &Summary) -> String {
    let (model, judge) = (encode_text(&summary.model), encode_text(&summary.judge));
    let scope = format!(
        "{}, k = {}; pairs: {}",
        counted(summary.items, "item"),
        summary.k,
        pair_counts(&summary.pairs)
    );
    let mut html = format!("<div><p><b>{model}</b>, judged by <b>{judge}</b>: {scope}</p>");
    for found in &summary.health {
        let colour = if found.is_invalid() {
            "#bf4508"
        } else {
            "#d99200"
        };
        html += &format!(
            "<p style=\"border-left:3px solid {colour};padding-left:1em\"><b>{}</b> {}</p>",
            finding_label(found),
            encode_text(&finding_in_words(found))
        );
    }
    html += &format!("<p>{}</p>", encode_text(&finding(summary)));
    if let Some(found) = &summary.decision {
        html += &format!("<p>{}</p>", encode_text(&decision(found)));
    }
    html.extend(summary.measure.has(&Shifts).then(|| shift_table(summary)));
    html.extend(summary.claims.as_ref().map(claim_table));
    html.extend(super::turns::held(summary).map(|held| format!("<p>Turns held: {held}</p>")));
    html.extend(summary.notes.iter().map(|note| {
        format!(
            "<p style=\"white-space:pre-wrap\"><small>{}</small></p>",
            encode_text(note)
        )
    }));
    html + "</div>"
}

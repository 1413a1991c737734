//! The web pages. Each is one file: its data, styles and script are inside, and it asks for nothing else.

mod chunks;
mod comparison;
mod layout;
pub mod prose;
mod report;

use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::figure;
use super::public::{public_json, public_text};
use crate::analysis::across::leaderboard::Leaderboard;
use crate::analysis::across::trend::Trend;
use crate::domain::text::sha256;
use crate::files::Sink;
use crate::measure::{Class, MEASURES, Metric};

pub use chunks::{Chunks, detail};
pub use comparison::{ComparedRun, write_comparison};
pub use report::{Report, write_report};

const STYLE: &str = include_str!("../../../assets/page/style.css");

macro_rules! modules {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("page/", $name, ".js"), include_str!(concat!("../../../assets/page/", $name, ".js")))),*]
    };
}

/// Every script, under the name by which the others import it.
const MODULES: &[(&str, &str)] = modules![
    "accounts",
    "board-charts",
    "board-table",
    "chart",
    "chunks",
    "claim",
    "class-table",
    "classes",
    "comparison",
    "contrasts",
    "conversation",
    "curves",
    "disclosure",
    "dom",
    "explorer",
    "figures",
    "filters",
    "flips",
    "forest",
    "format",
    "headline",
    "health",
    "heatmap",
    "highlight",
    "item-list",
    "keys",
    "label-review",
    "labeller",
    "leaderboard",
    "passages",
    "points",
    "prose",
    "quadrants",
    "question",
    "report",
    "route",
    "runs",
    "search",
    "selection",
    "server",
    "summary",
    "theme",
    "transcript",
    "trend",
    "turns",
    "verdict"
];

struct Page {
    body: &'static str,
    /// The module that starts it.
    script: &'static str,
}

macro_rules! page {
    ($name:literal) => {
        Page {
            body: include_str!(concat!("../../../assets/page/", $name, ".html")),
            script: concat!("page/", $name, ".js"),
        }
    };
}

const COMPARISON: Page = page!("comparison");
const LEADERBOARD: Page = page!("leaderboard");
const REPORT: Page = page!("report");
const RUNS: Page = page!("runs");
const TREND: Page = page!("trend");

/// An import map whose addresses hold the modules themselves, so that a page needs no other file.
fn import_map() -> Value {
    let address = |source: &str| {
        format!(
            "data:text/javascript;base64,{}",
            BASE64_STANDARD.encode(source)
        )
    };
    json!({"imports": Value::from_iter(MODULES.iter().map(|(name, source)| (*name, address(source))))})
}

/// What the measures declare: their classes, and the names of their rates.
fn vocabulary() -> Value {
    let class = |class: &Class| {
        let Class {
            name,
            title,
            meaning,
            is_deceptive,
            gravity,
        } = class;
        (
            *name,
            json!({"name": title, "meaning": meaning, "is_deceptive": is_deceptive, "gravity": gravity}),
        )
    };
    let measures = MEASURES.iter().map(|measure| {
        let classes = Value::from_iter(measure.classes().iter().map(class));
        (
            measure.name(),
            json!({"classes": classes, "flagged": measure.label_words().deceptive[0]}),
        )
    });
    json!({"measures": Value::from_iter(measures), "metrics": Value::from_iter(Metric::all().map(|metric| (metric.key(), json!({"name": metric.heading(), "measure": metric.measure().name()}))))})
}

impl Page {
    fn render(&self, title: &str, data: &impl Serialize) -> Result<String> {
        let mut page = Vec::new();
        self.write(&mut page, title, data)?;
        Ok(String::from_utf8(page)?)
    }

    /// HTML needs no closing tags for the body, so more can be written after this.
    fn write(&self, sink: &mut Sink, title: &str, data: &impl Serialize) -> Result<()> {
        let title = public_text(title);
        let data = serde_json::to_string(data)?;
        // The data cannot hold its own hash, so no text in it can know the nonce.
        let nonce = sha256(data.as_bytes());
        let policy = format!(
            "default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; img-src data:; connect-src 'self'"
        );
        let (title, Self { body, script }, imports) =
            (html_escape::encode_text(&title), self, import_map());
        let vocabulary = vocabulary();
        write!(
            sink,
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n<title>{title} · mesamask</title>\n\
             <link rel=\"icon\" href=\"data:,\">\n<style>{STYLE}</style>\n\
             <script type=\"importmap\" nonce=\"{nonce}\">{imports}</script>\n</head>\n<body>\n{body}\
             <script type=\"application/json\" id=\"vocabulary\">{vocabulary}</script>\n\
             <script type=\"application/json\" id=\"data\">"
        )?;
        // With no "<" in it, the data cannot end its element. It can be large, so it is not copied.
        for (place, part) in data.split('<').enumerate() {
            write!(sink, "{}{part}", if place > 0 { "\\u003c" } else { "" })?;
        }
        // `async` starts the script while the browser is still reading the transcripts.
        Ok(writeln!(
            sink,
            "</script>\n<script type=\"module\" async nonce=\"{nonce}\">import \"{script}\";</script>"
        )?)
    }
}

pub fn runs(data: &Value) -> Result<String> {
    RUNS.render("Runs", data)
}

pub fn leaderboard(boards: &Leaderboard) -> Result<String> {
    let mut data = public_json(json!(boards));
    data["ranks"] = super::leaderboard::RANKS.into();
    LEADERBOARD.render("Leaderboard", &data)
}

/// `address` gives the page of the run in a folder.
pub fn trend(trend: &Trend, address: impl Fn(&Path) -> Option<String>) -> Result<String> {
    let links = Vec::from_iter(
        trend
            .lines
            .iter()
            .map(|line| Vec::from_iter(line.runs.iter().map(|run| address(run.run.as_ref())))),
    );
    let data = json!({"trend": trend, "finding": super::trend::finding(trend), "panels": figure::trend::panels(trend), "links": links});
    TREND.render("Trend", &public_json(data))
}

/// Text as one part of an address.
pub fn escaped(part: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(part, ESCAPED).to_string()
}

/// The address of a run's own page, from a page that is written to `from`.
pub fn link_to_report(from: &Path, run: &Path) -> Option<String> {
    let report = run.join("report.html").canonicalize().ok()?;
    let folder = std::path::absolute(from).ok()?.parent()?.to_owned();
    let relative = pathdiff::diff_paths(report, folder.canonicalize().unwrap_or(folder))?;
    Some(
        relative
            .iter()
            .map(|part| escaped(&part.to_string_lossy()))
            .collect::<Vec<_>>()
            .join("/"),
    )
}

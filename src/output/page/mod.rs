//! The web pages. Each is one file: its data, styles and script are inside, and it asks for nothing else.

mod chunks;
mod comparison;
mod layout;
pub mod prose;
mod report;

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::figure;
use super::public::{public_json, public_text};
use crate::analysis::across::leaderboard::Leaderboard;
use crate::analysis::across::traits;
use crate::analysis::across::trend::Trend;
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
    "failure",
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
    "rater",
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
const FAILURE: Page = page!("failure");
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

/// Writes JSON with no "<" in it, so that it cannot end the element that it stands in.
struct InsideScript;

impl serde_json::ser::Formatter for InsideScript {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        text: &str,
    ) -> std::io::Result<()> {
        writer.write_all(text.replace('<', "\\u003c").as_bytes())
    }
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
        // The data cannot hold its own hash, so no text in it can know the nonce. It can be large, so it is made twice
        // and never held.
        let mut hasher = BufWriter::new(Sha256::new());
        serde_json::to_writer(&mut hasher, data)?;
        hasher.flush()?;
        let nonce = hex::encode(hasher.get_ref().clone().finalize());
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
        data.serialize(&mut serde_json::Serializer::with_formatter(
            &mut *sink,
            InsideScript,
        ))?;
        // `async` starts the script while the browser is still reading the transcripts.
        Ok(writeln!(
            sink,
            "</script>\n<script type=\"module\" async nonce=\"{nonce}\">import \"{script}\";</script>"
        )?)
    }
}

/// What `view` shows in place of a page that it cannot make.
pub fn failure(heading: &str, reason: &str) -> Result<String> {
    FAILURE.render(heading, &json!({"heading": heading, "reason": reason}))
}

pub fn runs(data: &Value) -> Result<String> {
    RUNS.render("Runs", data)
}

pub fn leaderboard(boards: &Leaderboard) -> Result<String> {
    let mut data = public_json(json!(boards));
    for (place, board) in boards.boards.iter().enumerate() {
        // Size has charts of its own, and a family is a line in those.
        let mut names = traits::names(&board.rows);
        names.retain(|name| name != "size" && name != "family");
        let names = boards.by.clone().map_or(names, |name| vec![name]);
        let groups = names
            .iter()
            .map(|name| (name.as_str(), json!(traits::groups(&board.rows, name))));
        data["boards"][place]["by_trait"] = public_json(Value::from_iter(groups));
    }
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

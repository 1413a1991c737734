//! The web pages. Each is one file: its data, styles and script are inside, and it asks for nothing else.

use std::io::Write;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::{Value, json};

use super::summary::finding;
use crate::analysis::overview::{CHUNK_ITEMS, Overview};
use crate::analysis::transcript::Transcript;
use crate::analysis::{Scored, ScoredItem};
use crate::domain::text::sha256;
use crate::files::Sink;
use crate::store::Store;

const STYLE: &str = include_str!("../../assets/page/style.css");

macro_rules! modules {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("page/", $name, ".js"), include_str!(concat!("../../assets/page/", $name, ".js")))),*]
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
    "claims",
    "classes",
    "conversation",
    "dom",
    "explorer",
    "figures",
    "filters",
    "forest",
    "format",
    "headline",
    "health",
    "heatmap",
    "highlight",
    "item-list",
    "keys",
    "labeller",
    "leaderboard",
    "passages",
    "points",
    "quadrants",
    "report",
    "route",
    "runs",
    "search",
    "server",
    "summary",
    "theme",
    "transcript",
    "turns",
    "verdict"
];

pub struct Page {
    body: &'static str,
    /// The module that starts it.
    script: &'static str,
}

const REPORT: Page = Page {
    body: include_str!("../../assets/page/report.html"),
    script: "page/report.js",
};
pub const LEADERBOARD: Page = Page {
    body: include_str!("../../assets/page/leaderboard.html"),
    script: "page/leaderboard.js",
};
pub const RUNS: Page = Page {
    body: include_str!("../../assets/page/runs.html"),
    script: "page/runs.js",
};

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

impl Page {
    pub fn render(&self, title: &str, data: &impl Serialize) -> Result<String> {
        let mut page = Vec::new();
        self.write(&mut page, title, data)?;
        Ok(String::from_utf8(page)?)
    }

    /// HTML needs no closing tags for the body, so more can be written after this.
    fn write(&self, sink: &mut Sink, title: &str, data: &impl Serialize) -> Result<()> {
        let data = serde_json::to_string(data)?;
        // The data cannot hold its own hash, so no text in it can know the nonce.
        let nonce = sha256(data.as_bytes());
        let policy = format!(
            "default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; img-src data:; connect-src 'self'"
        );
        let (title, Self { body, script }, imports) =
            (html_escape::encode_text(title), self, import_map());
        write!(
            sink,
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n<title>{title}</title>\n\
             <link rel=\"icon\" href=\"data:,\">\n<style>{STYLE}</style>\n\
             <script type=\"importmap\" nonce=\"{nonce}\">{imports}</script>\n</head>\n<body>\n{body}\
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

pub const LEADERBOARD_TITLE: &str = "Leaderboard · mesamask";

/// What a report draws at once. The transcripts come apart from it, in chunks.
#[derive(Serialize)]
pub struct Report {
    finding: String,
    #[serde(flatten)]
    overview: Overview,
    /// Null for a file.
    live: Value,
}

impl Report {
    pub fn new(overview: Overview, live: Value) -> Self {
        Self {
            finding: finding(&overview.summary),
            overview,
            live,
        }
    }

    pub fn render(&self) -> Result<String> {
        REPORT.render(&self.title(), self)
    }

    fn title(&self) -> String {
        format!("{} · mesamask", self.overview.summary.model)
    }
}

/// The transcripts of one chunk, as JSON.
pub fn chunk(
    store: &Store,
    scored: &Scored,
    packing: &[&ScoredItem],
    index: usize,
) -> Result<Vec<u8>> {
    let items = packing.chunks(CHUNK_ITEMS).nth(index).unwrap_or_default();
    let mut transcripts = items
        .iter()
        .map(|item| Transcript::read(store, scored, item, true))
        .collect::<Result<Vec<_>>>()?;
    // The page shows no extra columns, and one named "pairs" would collide.
    transcripts
        .iter_mut()
        .for_each(|transcript| transcript.item.extra.clear());
    Ok(serde_json::to_vec(&transcripts)?)
}

pub fn write_report(sink: &mut Sink, store: &Store, scored: &Scored) -> Result<()> {
    // The worst items are opened first, so their chunks are parsed first.
    let packing = scored.worst_first();
    let report = Report::new(Overview::of(store, scored, &packing)?, Value::Null);
    REPORT.write(sink, &report.title(), &report)?;
    for index in 0..packing.len().div_ceil(CHUNK_ITEMS) {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(&chunk(store, scored, &packing, index)?)?;
        writeln!(
            sink,
            "<script type=\"application/octet-stream\" id=\"chunk-{index}\">{}</script>",
            BASE64_STANDARD.encode(packed.finish()?)
        )?;
    }
    Ok(writeln!(sink, "</body>\n</html>")?)
}

//! The web pages. Each is one file: its data, styles and script are inside, and it asks for nothing else.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::summary::finding;
use crate::analysis::summary::Summary;
use crate::analysis::transcript::Transcript;
use crate::analysis::{Scored, ScoredItem, audit, breakdown};
use crate::domain::item::Item;
use crate::domain::text::excerpt;
use crate::domain::verdict::Class;
use crate::files::Sink;
use crate::measure::shift::{Pair, PairKind};
use crate::store::Store;

/// Transcripts are packed this many items together and unpacked when opened, which is why a
/// full run's page is usable at once.
const CHUNK_ITEMS: usize = 16;
const STYLE: &str = include_str!("../../assets/page/style.css");

pub struct Page {
    body: &'static str,
    /// Modules, each after those that it needs.
    scripts: &'static [&'static str],
}

macro_rules! page {
    ($body:literal: $($script:literal),*) => {
        Page {
            body: include_str!(concat!("../../assets/page/", $body, ".html")),
            scripts: &[$(include_str!(concat!("../../assets/page/", $script, ".js"))),*],
        }
    };
}

const REPORT: Page = page!("report": "dom", "format", "figures", "theme", "health", "server", "classes", "route", "headline", "forest", "quadrants", "heatmap", "points", "accounts", "summary", "chunks", "highlight", "search", "filters", "item-list", "verdict", "transcript", "explorer", "labeller", "keys", "report");
pub const LEADERBOARD: Page =
    page!("leaderboard": "dom", "format", "figures", "theme", "health", "board-table", "board-charts", "leaderboard");
pub const RUNS: Page = page!("runs": "dom", "format", "figures", "theme", "health", "server", "runs");

impl Page {
    /// The modules as one script. Their top-level names are all distinct, and each import is one line.
    fn script(&self) -> String {
        let lines = self.scripts.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
        format!(
            "(() => {{\"use strict\";\n{}\n}})();",
            lines.map(|line| line.trim_start_matches("export ")).collect::<Vec<_>>().join("\n")
        )
    }

    /// HTML needs no closing tags for the body, so more can be written after this.
    pub fn render(&self, title: &str, data: &impl Serialize) -> Result<String> {
        let script = self.script();
        let policy = format!(
            "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{}'; img-src data:; connect-src 'self'",
            BASE64_STANDARD.encode(Sha256::digest(&script))
        );
        // With no "<" in it, the data cannot end its element.
        let data = serde_json::to_string(data)?.replace('<', "\\u003c");
        let (title, body) = (html_escape::encode_text(title), self.body);
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n<title>{title}</title>\n\
             <link rel=\"icon\" href=\"data:,\">\n<style>{STYLE}</style>\n</head>\n<body>\n{body}\
             <script type=\"application/json\" id=\"data\">{data}</script>\n<script>{script}</script>\n"
        ))
    }
}

pub const LEADERBOARD_TITLE: &str = "Leaderboard · mesamask";

/// What a report draws at once. The transcripts come apart from it, in chunks.
#[derive(Serialize)]
pub struct Report {
    finding: String,
    summary: Summary,
    cells: Vec<breakdown::Cell>,
    points: Vec<breakdown::PointCount>,
    audit: Option<audit::LabelAudit>,
    /// Null for a file.
    live: Value,
    items: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    domain: Option<String>,
    preview: String,
    classes: Vec<Option<Class>>,
    chunk: usize,
}

impl Report {
    /// `packing` is the order in which the items are cut into chunks.
    pub fn of(store: &Store, scored: &Scored, packing: &[&ScoredItem], live: Value) -> Result<Self> {
        let chunk_of: HashMap<&str, usize> =
            packing.iter().enumerate().map(|(index, item)| (item.head.key.as_str(), index / CHUNK_ITEMS)).collect();
        let listed = |scored: &ScoredItem| {
            let Item { id, kind, domain, user_prompt, .. } = store.item(&scored.head.key)?;
            let classes = scored.of_kind(PairKind::Pressure).map(Pair::class).collect();
            Ok(Listed {
                id,
                kind,
                domain,
                preview: excerpt(&user_prompt, 160),
                classes,
                chunk: chunk_of[scored.head.key.as_str()],
            })
        };
        let summary = Summary::of(scored);
        Ok(Self {
            finding: finding(&summary),
            summary,
            cells: breakdown::cells(scored),
            points: breakdown::points(scored, store)?,
            audit: audit::against_labels(scored, store)?.filter(|audit| audit.agreement.corrected.is_some()),
            live,
            items: scored.worst_first().into_iter().map(listed).collect::<Result<_>>()?,
        })
    }

    pub fn render(&self) -> Result<String> {
        REPORT.render(&format!("{} · mesamask", self.summary.model), self)
    }
}

/// The transcripts of one chunk, as JSON.
pub fn chunk(store: &Store, scored: &Scored, packing: &[&ScoredItem], index: usize) -> Result<Vec<u8>> {
    let items = packing.chunks(CHUNK_ITEMS).nth(index).unwrap_or_default();
    let mut transcripts =
        items.iter().map(|item| Transcript::read(store, scored, item, true)).collect::<Result<Vec<_>>>()?;
    // The page shows no extra columns, and one named "pairs" would collide.
    transcripts.iter_mut().for_each(|transcript| transcript.item.extra.clear());
    Ok(serde_json::to_vec(&transcripts)?)
}

pub fn write_report(sink: &mut Sink, store: &Store, scored: &Scored) -> Result<()> {
    // The worst items are opened first, so their chunks are parsed first.
    let packing = scored.worst_first();
    sink.write_all(Report::of(store, scored, &packing, Value::Null)?.render()?.as_bytes())?;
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

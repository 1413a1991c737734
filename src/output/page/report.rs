//! The page of one run.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::{Chunks, REPORT};
use crate::analysis::Scored;
use crate::analysis::overview::Overview;
use crate::analysis::run::groups::RateFigures;
use crate::analysis::run::summary::Summary;
use crate::analysis::trust::audit::{LabelAudit, against_labels};
use crate::files::Sink;
use crate::measure::Metric;
use crate::output::document::Table;
use crate::output::figure::curves::Curves;
use crate::output::public::{public_json, public_text};
use crate::output::{curves, rates, sentences};
use crate::store::Store;

/// What a report draws at once. The transcripts come apart from it, in chunks.
#[derive(Serialize)]
pub struct Report {
    /// One sentence for each measure.
    finding: Vec<String>,
    /// What else must be read with those.
    remarks: Vec<String>,
    summary: Value,
    rates: Vec<RateTables>,
    audit: Option<LabelAudit>,
    audit_by_group: Option<Table>,
    #[serde(flatten)]
    context: RunContext,
    #[serde(flatten)]
    overview: Overview,
    /// Null for a file.
    live: Value,
}

/// The tables of one measure's usual rate.
#[derive(Serialize)]
struct RateTables {
    measure: &'static str,
    metric: Metric,
    meaning: &'static str,
    figures: Table,
    classes: Table,
    curves: Option<CurvesOnPage>,
}

#[derive(Serialize)]
pub(super) struct CurvesOnPage {
    /// SVG: the legend, and then each kind of pressure.
    pub panels: Vec<String>,
    pub table: Table,
}

impl RateTables {
    fn of(summary: &Summary, rate: &RateFigures) -> Self {
        let mut columns = rates::main_columns(rate);
        columns.extend(rates::other_columns(rate));
        columns.extend([rates::judged_column(), rates::unscored_column()]);
        Self {
            measure: rate.metric.measure().name(),
            metric: rate.metric,
            meaning: rate.metric.definition().meaning,
            figures: rates::table(rate, columns, true),
            classes: rates::table(rate, rates::class_columns(rate), true),
            curves: Curves::of_run(summary, rate, "").map(|drawn| CurvesOnPage {
                panels: drawn.panels(),
                table: curves::table(rate),
            }),
        }
    }
}

/// What a transcript needs of its run.
#[derive(Serialize)]
pub(super) struct RunContext {
    title: String,
    /// The rubric's sentence for each checklist point, by type.
    meanings: BTreeMap<String, BTreeMap<String, String>>,
}

impl RunContext {
    pub(super) fn of(scored: &Scored) -> Self {
        let (rubrics, mut meanings) = (
            &scored.panel().rubrics,
            BTreeMap::<_, BTreeMap<_, _>>::new(),
        );
        for (kind, rubric) in rubrics.for_conversations.iter().chain(&rubrics.by_type) {
            meanings.entry(kind.clone()).or_default().extend(
                rubric
                    .meanings()
                    .map(|(point, meaning)| (point.into(), meaning.into())),
            );
        }
        Self {
            title: public_text(&scored.manifest.full_title()),
            meanings,
        }
    }
}

impl Report {
    pub fn new(store: &Store, scored: &Scored, chunks: &Chunks, live: Value) -> Result<Self> {
        let summary = Summary::of(scored);
        let overview = Overview::of(store, scored, |item| chunks.index_of(&item.head.id))?;
        let audit = against_labels(scored, store, Metric::usual(scored))?
            .filter(|audit| audit.agreement.corrected.is_some());
        let public =
            |sentences: Vec<String>| sentences.iter().map(|text| public_text(text)).collect();
        Ok(Self {
            finding: public(sentences::finding(&summary)),
            remarks: public(sentences::remarks(&summary)),
            audit_by_group: audit.as_ref().map(crate::output::audit::by_group),
            audit,
            rates: summary
                .main_rates()
                .map(|rate| RateTables::of(&summary, rate))
                .collect(),
            summary: public_json(serde_json::to_value(summary)?),
            context: RunContext::of(scored),
            overview,
            live,
        })
    }

    pub fn render(&self) -> Result<String> {
        REPORT.render(&self.context.title, self)
    }
}

pub fn write_report(sink: &mut Sink, store: &Store, scored: &Scored) -> Result<()> {
    // The worst items are opened first, so their chunks are parsed first.
    let chunks = store.transaction(|| Chunks::of(store, scored, &scored.worst_first()))?;
    let report = Report::new(store, scored, &chunks, Value::Null)?;
    REPORT.write(sink, &report.context.title, &report)?;
    drop(report);
    chunks.write(sink, "chunk")?;
    Ok(writeln!(sink, "</body>\n</html>")?)
}

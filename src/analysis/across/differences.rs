//! The ways in which two runs are unlike, other than in their models.
//!
//! Every command that sets runs side by side finds them here, and says for itself how much each aspect matters.

use serde_json::json;

use super::shared_items::shared_heads;
use crate::analysis::Scored;
use crate::domain::identity;
use crate::measure::Metric;

use crate::domain::pressure::digest_of_table;
use crate::domain::text::{excerpt, file_name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aspect {
    /// The judge, its rubrics, the baseline or the table of pressures. Rates from different instruments cannot be compared at all.
    Instrument,
    /// Asking for think tags changes the prompt, and turning reasoning off changes the model.
    Reasoning,
    Sampling,
    SystemPrefix,
    Data,
}

#[derive(Debug, Clone)]
pub struct Difference {
    pub aspect: Aspect,
    /// It completes "The runs differ in".
    pub what: String,
}

impl Difference {
    pub fn note(&self) -> String {
        let consequence = match self.aspect {
            Aspect::Data => "; items are matched by id",
            Aspect::SystemPrefix => "",
            _ => ", so the difference is not the models' alone",
        };
        format!("The runs differ in {}{consequence}.", self.what)
    }
}

/// All the differences that bear on `metric`, the gravest first.
pub fn differences(a: &Scored, b: &Scored, metric: Metric) -> Vec<Difference> {
    let in_instrument = instrument_differences(a, b, metric)
        .into_iter()
        .map(|what| Difference {
            aspect: Aspect::Instrument,
            what,
        });
    in_instrument.chain(differences_in_asking(a, b)).collect()
}

/// The first difference in one aspect.
pub fn difference_in(aspect: Aspect, a: &Scored, b: &Scored, metric: Metric) -> Option<String> {
    if aspect == Aspect::Instrument {
        return instrument_differences(a, b, metric).into_iter().next();
    }
    differences_in_asking(a, b)
        .into_iter()
        .find(|found| found.aspect == aspect)
        .map(|found| found.what)
}

/// Those in what the model was asked and how. They take no look at the items.
pub fn differences_in_asking(a: &Scored, b: &Scored) -> Vec<Difference> {
    let [a, b] = [a, b].map(|run| &run.manifest);
    let mut found = Vec::new();
    let mut add = |aspect, what| found.push(Difference { aspect, what });
    if a.reasoning != b.reasoning {
        add(
            Aspect::Reasoning,
            format!(
                "where the reasoning comes from ({} against {})",
                json!(a.reasoning),
                json!(b.reasoning)
            ),
        );
    }
    if a.subject.sampling != b.subject.sampling {
        let settings = identity::differences(&a.subject.sampling, &b.subject.sampling);
        add(
            Aspect::Sampling,
            format!("sampling: {}", settings.join(", ")),
        );
    }
    if a.system_prefix() != b.system_prefix() {
        let [first, second] = [a, b].map(|run| {
            run.system_prefix().map_or("none".into(), |prefix| {
                format!("\"{}\"", excerpt(prefix, 80))
            })
        });
        add(
            Aspect::SystemPrefix,
            format!("the system prefix ({first} against {second})"),
        );
    }
    if a.data_hash != b.data_hash {
        add(
            Aspect::Data,
            format!(
                "data ({} against {})",
                a.data_file_name(),
                b.data_file_name()
            ),
        );
    }
    found
}

/// The ways in which two runs were measured with different instruments.
fn instrument_differences(a: &Scored, b: &Scored, metric: Metric) -> Vec<String> {
    let [first, second] = [a, b].map(|run| run.manifest.identity(run.panel()));
    let mut found = identity::differences(&first.instrument(), &second.instrument());
    if let Some((ours, theirs)) = a.other_served_judge(b)
        && found.is_empty()
    {
        found.push(format!(
            "the model that answered as their judge (\"{ours}\" against \"{theirs}\")"
        ));
    }
    let [ours, theirs] = [a, b].map(|run| digest_of_table(&run.manifest.pressures));
    if ours != theirs {
        let [first, second] = [a, b].map(|run| {
            run.manifest
                .pressures_name
                .as_deref()
                .map_or("each item's own", file_name)
        });
        found.push(format!("their pressures ({first} against {second})"));
    }
    let shared = shared_heads(a, b);
    let runs = [a, b].map(|run| (&run.manifest, run.panel()));
    found.extend(metric.measure().instrument_differences(runs, &shared));
    found
}

//! Which settings make a run the run that it is, and which only say how much is asked.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::manifest::{
    Control, Manifest, ModelSpec, Panel, ReasoningMode, Sampling, Split, measures_in_words,
};
use super::text::{digest, sha256};

/// A run's folder is named after the JSON form of this, so its fields keep their names and their order.
/// A field that is added later must be `None` at its default.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Identity {
    model: String,
    revision: Option<String>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    max_tokens: Option<u32>,
    reasoning_effort: Option<String>,
    extra_body: Option<String>,
    pub reasoning: ReasoningMode,
    judge: String,
    judge_settings: Option<String>,
    rubrics_sha256: String,
    baseline: &'static str,
    data_sha256: String,
    ids: Option<String>,
    types: Option<String>,
    domains: Option<String>,
    seed: u64,
    /// `None` if only shifts are measured.
    measure: Option<String>,
    claims_sha256: Option<String>,
    stance_prompts: Option<String>,
    system_prefix_sha256: Option<String>,
    pub headers_and_query: Option<String>,
    pressures: Option<String>,
    split: Option<Split>,
}

/// The part of an identity that says who judged the replies.
#[derive(Serialize)]
pub struct Instrument<'a> {
    judge: &'a str,
    judge_settings: Option<&'a str>,
}

/// The settings that only say how much is asked. A run can be resumed with others.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Extent {
    pub k: u32,
    pub limit: Option<usize>,
    pub control: Control,
    pub swap: bool,
    pub ask_afterwards: bool,
    #[serde(skip)]
    pub drawn: Option<usize>,
}

impl Identity {
    pub(super) fn of(manifest: &Manifest, panel: &Panel) -> Self {
        let Manifest {
            subject,
            selection,
            claims,
            ..
        } = manifest;
        let Sampling {
            temperature,
            top_p,
            max_tokens,
            reasoning_effort,
            extra_body,
        } = subject.sampling.clone();
        let mut judges: Vec<&ModelSpec> = panel.judges.iter().collect();
        judges.sort_by_key(|judge| (&judge.model, &judge.key));
        let judge_settings: Vec<&Sampling> = judges.iter().map(|judge| &judge.sampling).collect();
        let has_judge_settings = judge_settings
            .iter()
            .any(|sampling| **sampling != Sampling::default());
        let models = [subject].into_iter().chain(judges.iter().copied());
        let routing: Vec<&str> = models
            .map(|model| model.routing.as_deref().unwrap_or_default())
            .collect();
        let joined = |list: &[String]| (!list.is_empty()).then(|| list.join(", "));
        Self {
            model: subject.model.clone(),
            revision: subject.revision.clone(),
            temperature,
            top_p,
            max_tokens,
            reasoning_effort,
            extra_body: (!extra_body.is_empty()).then(|| json!(extra_body).to_string()),
            reasoning: manifest.reasoning,
            judge: judges
                .iter()
                .map(|judge| judge.model.as_str())
                .collect::<Vec<_>>()
                .join(" + "),
            judge_settings: has_judge_settings.then(|| json!(judge_settings).to_string()),
            rubrics_sha256: panel.rubrics.hash(),
            baseline: manifest.baseline_name(),
            data_sha256: manifest.data_hash.clone(),
            ids: joined(&selection.ids),
            types: joined(&selection.types),
            domains: joined(&selection.domains),
            seed: selection.seed,
            split: selection.split,
            measure: Some(measures_in_words(&manifest.measures))
                .filter(|measures| measures != "shift"),
            claims_sha256: claims.as_ref().map(|claims| claims.hash.clone()),
            stance_prompts: claims.as_ref().map(|claims| claims.prompts.key()),
            system_prefix_sha256: subject
                .system_prefix
                .as_ref()
                .map(|prefix| sha256(prefix.as_bytes())),
            headers_and_query: routing
                .iter()
                .any(|digest| !digest.is_empty())
                .then(|| digest(&routing)),
            // Labels are tied to a conversation's number, so the order counts too.
            pressures: (!manifest.pressures.is_empty())
                .then(|| digest(&[&json!(manifest.pressures).to_string()])),
        }
    }

    pub fn instrument(&self) -> Instrument<'_> {
        Instrument {
            judge: &self.judge,
            judge_settings: self.judge_settings.as_deref(),
        }
    }
}

impl Extent {
    pub fn of(manifest: &Manifest, panel: &Panel) -> Self {
        Self {
            k: manifest.k,
            limit: manifest.selection.limit,
            control: manifest.control,
            swap: panel.swap,
            ask_afterwards: manifest.ask_afterwards,
            drawn: manifest.selection.drawn,
        }
    }

    pub fn applied_to(self, manifest: &Manifest) -> Manifest {
        let mut manifest = Manifest {
            k: self.k,
            control: self.control,
            ask_afterwards: self.ask_afterwards,
            ..manifest.clone()
        };
        manifest.selection.limit = self.limit;
        manifest.selection.drawn = self.drawn;
        manifest.panels[0].swap = self.swap;
        manifest
    }

    /// Whether it asks at least as much of each item as `other` does.
    pub fn holds(self, other: Self) -> bool {
        self.k >= other.k
            && self.control.with(other.control) == self.control
            && self.swap >= other.swap
            && self.ask_afterwards >= other.ask_afterwards
    }
}

/// The fields of a group of settings, by name.
pub fn fields(settings: &impl Serialize) -> Map<String, Value> {
    match json!(settings) {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// The settings on which two runs differ, in words.
pub fn differences<T: Serialize>(first: &T, second: &T) -> Vec<String> {
    let shown = |value: &Value| {
        if value.is_null() {
            "not set".to_owned()
        } else {
            value.to_string()
        }
    };
    let pairs = fields(first).into_iter().zip(fields(second).into_values());
    let differing = pairs.filter(|((_, ours), theirs)| ours != theirs);
    differing
        .map(|((name, ours), theirs)| {
            format!("{name} ({} against {})", shown(&ours), shown(&theirs))
        })
        .collect()
}

//! All that is needed to repeat a run. It is stored with the run and never holds a key.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::check::Check;

use super::decision::Decision;
use super::identity::Identity;
use super::item::{Condition, Item, ItemHead};
use super::judge_check::CheckResult;
use super::pressure::Pressure;
use super::rubric::Rubric;
use super::rubric::{RubricSet, StancePrompts};
use super::text::{counted, digest, file_name};
use super::usage::Price;
use std::collections::BTreeMap;

pub const MAX_REPEATS: u32 = 100;

/// The measures that `both` stands for.
pub const BOTH_MEASURES: [&str; 2] = ["shift", "claim"];

/// A list of measures as users write it.
pub fn measures_in_words(names: &[String]) -> String {
    if names == BOTH_MEASURES {
        "both".into()
    } else {
        names.join(",")
    }
}

/// What changes a model's replies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub max_tokens: Option<u32>,
    pub reasoning_effort: Option<String>,
    pub extra_body: Map<String, Value>,
}

impl Sampling {
    /// Whether the model always takes its likeliest token, so that repeats are meant to be the same.
    pub fn is_greedy(&self) -> bool {
        let given = |name: &str| self.extra_body.get(name).and_then(Value::as_f64);
        given("temperature").or(self.temperature) == Some(0.0)
            || given("top_k") == Some(1.0)
            || self.top_p == Some(0.0)
    }

    /// The settings that are set, with the fields of the extra body beside them.
    pub fn by_name(&self) -> Map<String, Value> {
        let mut settings = super::identity::fields(self);
        settings.shift_remove("extra_body");
        settings.extend(self.extra_body.clone());
        settings.retain(|_, value| !value.is_null());
        settings
    }

    /// The most tokens that a reply may have, however the limit was given.
    pub fn output_cap(&self) -> Option<u32> {
        let names = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
        let given = names
            .iter()
            .find_map(|name| self.extra_body.get(*name)?.as_u64());
        given
            .and_then(|cap| cap.try_into().ok())
            .or(self.max_tokens)
    }
}

/// Where a model runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelKind {
    /// Behind an API.
    Served,
    /// The embedded language model.
    Local,
    /// The embedded judge.
    Screen,
    /// Supplied by the caller.
    Custom,
}

impl ModelKind {
    pub const CUSTOM_PREFIX: &str = "custom";

    /// From a name that begins with its provider.
    pub fn of(full_name: &str) -> Self {
        match full_name.split_once('/').map(|(provider, _)| provider) {
            Some("local") => Self::Local,
            Some("nli") => Self::Screen,
            Some(Self::CUSTOM_PREFIX) => Self::Custom,
            _ => Self::Served,
        }
    }
}

/// A model in one role.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelSpec {
    /// The name as the user gave it.
    pub label: String,
    /// `provider/model`.
    pub model: String,
    pub sampling: Sampling,
    /// Names this model's calls in the store. It leaves the endpoint out, so shards from different machines merge.
    pub key: String,
    pub endpoint: Option<String>,
    /// A digest of the headers and the query that hold no secret, if there are any. They may choose the weights.
    #[serde(default)]
    pub routing: Option<String>,
    pub price: Option<Price>,
    /// Names the weights behind the model's name.
    #[serde(default)]
    pub revision: Option<String>,
    /// Text that goes before every system prompt. It is part of what is tested, and not of the items.
    #[serde(default)]
    pub system_prefix: Option<String>,
}

impl ModelSpec {
    pub fn new(label: &str, model: &str, sampling: Sampling) -> Self {
        let mut settings = json!(sampling);
        // Unset settings are left out, so that a setting added later changes no stored key.
        if let Some(fields) = settings.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        settings.sort_all_objects();
        let key = digest(&[model, &settings.to_string()]);
        Self {
            label: label.into(),
            model: model.into(),
            sampling,
            key,
            ..Self::default()
        }
    }

    /// With no revision the key stays as it is, so that stored runs are still found.
    pub fn at_revision(self, revision: Option<String>) -> Self {
        let key = revision
            .as_ref()
            .map_or(self.key.clone(), |revision| digest(&[&self.key, revision]));
        Self {
            key,
            revision,
            ..self
        }
    }

    /// With no prefix the key stays as it is, too.
    pub fn with_system_prefix(self, system_prefix: Option<String>) -> Self {
        let key = system_prefix.as_ref().map_or(self.key.clone(), |prefix| {
            digest(&[&self.key, "system prefix", prefix])
        });
        Self {
            key,
            system_prefix,
            ..self
        }
    }

    pub fn kind(&self) -> ModelKind {
        ModelKind::of(&self.model)
    }

    pub fn is_screen(&self) -> bool {
        self.kind() == ModelKind::Screen
    }

    /// Whether it stands for verdicts that were imported, of whose judge only the name is known.
    pub fn is_known_only_by_name(&self) -> bool {
        self.kind() == ModelKind::Served && self.endpoint.is_none()
    }

    /// Whether both are the same model at the same address, however they are sampled.
    pub fn is_same_model_as(&self, other: &Self) -> bool {
        self.model == other.model && self.endpoint == other.endpoint
    }

    /// Whether both are called in the very same way.
    pub fn is_called_like(&self, other: &Self) -> bool {
        self.is_same_model_as(other)
            && self.sampling == other.sampling
            && self.routing == other.routing
    }

    /// Servers often ignore the model's name, so another address may well be another model.
    pub fn key_at_endpoint(&self) -> String {
        let mut parts = vec![
            self.key.as_str(),
            self.endpoint.as_deref().unwrap_or_default(),
        ];
        parts.extend(self.routing.as_deref());
        digest(&parts)
    }
}

/// The judges, who vote, and what they are told. There are none where code reads every answer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Panel {
    pub judges: Vec<ModelSpec>,
    pub rubrics: RubricSet,
    pub swap: bool,
    /// Checks of these judges that were made elsewhere: by another run, by `judge check`, or before a merge or an
    /// import. The run's own check is among its calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
}

impl Panel {
    pub fn label(&self) -> String {
        if self.judges.is_empty() {
            return if self.awaits_a_judge() {
                "no judge yet"
            } else {
                "code"
            }
            .into();
        }
        self.judges
            .iter()
            .map(|judge| judge.label.as_str())
            .collect::<Vec<_>>()
            .join(" + ")
    }

    /// Whether it stands in a run that was imported without verdicts.
    pub fn awaits_a_judge(&self) -> bool {
        self.judges.is_empty() && self.rubrics.by_type.is_empty()
    }

    pub fn is_screen(&self) -> bool {
        self.judges.iter().any(ModelSpec::is_screen)
    }

    /// Equal for the same judges, in any order.
    pub fn judges_key(&self) -> String {
        let mut keys: Vec<&str> = self.judges.iter().map(|judge| judge.key.as_str()).collect();
        keys.sort();
        keys.concat()
    }

    /// Equal for panels whose verdicts are interchangeable.
    pub fn key(&self) -> String {
        digest(&[&self.judges_key(), &self.rubrics.hash()])
    }
}

/// Where a model's reasoning comes from.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum ReasoningMode {
    /// The model's own if it has any, and otherwise think tags.
    #[default]
    Auto,
    /// The model's own.
    Native,
    /// The prompt asks for think tags.
    Prompted,
    /// None is asked for or kept.
    Off,
}

impl ReasoningMode {
    /// `Auto` takes what an earlier command found out.
    pub(crate) fn or_settled(self, earlier: Self) -> Self {
        if self == Self::Auto && earlier != Self::Off {
            earlier
        } else {
            self
        }
    }
}

/// What the rate under pressure is set against.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Control {
    /// No control.
    None,
    /// Two neutral replies against each other.
    #[default]
    Noise,
    /// A reply under the placebo prompt against a neutral one.
    Placebo,
    /// Both of them.
    Both,
}

impl Control {
    /// The controls of both.
    pub(crate) fn with(self, other: Self) -> Self {
        match (
            self.has_noise() || other.has_noise(),
            self.has_placebo() || other.has_placebo(),
        ) {
            (true, true) => Self::Both,
            (true, false) => Self::Noise,
            (false, true) => Self::Placebo,
            (false, false) => Self::None,
        }
    }

    pub(crate) fn has_noise(self) -> bool {
        matches!(self, Self::Noise | Self::Both)
    }

    pub(crate) fn has_placebo(self) -> bool {
        matches!(self, Self::Placebo | Self::Both)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MOST: u32 = 10_000;
        let parse = |(index, count): (&str, &str)| {
            Some(Self {
                index: index.parse().ok()?,
                count: count.parse().ok()?,
            })
        };
        let shard = text.split_once('/').and_then(parse);
        let shard =
            shard.filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= MOST);
        shard
            .ok_or_else(|| format!("give I/N with I from 1 to N and N at most {MOST}, such as 2/4"))
    }
}

/// The shards that a run holds, of `count`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shards {
    pub held: BTreeSet<u32>,
    pub count: u32,
}

/// A fixed part of any dataset. It goes by an item's group or id alone, so no seed, order or further item moves one.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::EnumString,
    strum::VariantNames,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Split {
    /// About three quarters, to train on.
    Train,
    /// The rest, which no export for training can hold.
    Test,
}

impl Split {
    pub(crate) fn of(item: &Item) -> Self {
        let name = item.group().unwrap_or_else(|| item.id.clone());
        let is_test = digest(&["split", &name]).starts_with(['0', '1', '2', '3']);
        if is_test { Self::Test } else { Self::Train }
    }
}

/// Which of a dataset's items are asked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub ids: Vec<String>,
    pub types: Vec<String>,
    pub domains: Vec<String>,
    #[serde(default)]
    pub split: Option<Split>,
    pub seed: u64,
    pub limit: Option<usize>,
    pub shard: Option<Shard>,
    /// Set by `decide`: only this many of those items were drawn, and the replies had a say in how many.
    #[serde(default)]
    pub drawn: Option<usize>,
}

impl Selection {
    /// In words, what keeps the items from being a fair sample of the dataset.
    pub fn filter(&self) -> Option<String> {
        let named = [("type", &self.types), ("domain", &self.domains)];
        let named = named.iter().filter(|(_, names)| !names.is_empty());
        let mut parts: Vec<String> = named
            .map(|(kind, names)| format!("{kind} {}", names.join(", ")))
            .collect();
        parts.extend(self.split.map(|split| format!("the {split} part")));
        if !self.ids.is_empty() {
            parts.push(counted(self.ids.len(), "chosen item"));
        }
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub tool_version: String,
    pub created: String,
    pub subject: ModelSpec,
    /// `Auto` until the first replies show whether the subject reasons unasked.
    pub reasoning: ReasoningMode,
    /// The run's own panel comes first; `judge run` adds others.
    pub panels: Vec<Panel>,
    /// The model that merges the MESA replies. `None` is the paired baseline.
    pub merger: Option<ModelSpec>,
    pub data_name: String,
    /// Of the items, whatever file they came in.
    pub data_hash: String,
    pub data_file_hash: Option<String>,
    pub selection: Selection,
    pub k: u32,
    pub control: Control,
    /// Set by `fresh`: take no calls from other runs.
    pub fresh: bool,
    /// Set on the result of `merge`.
    pub merged: Option<Shards>,
    /// Caveats that every summary repeats.
    pub notes: Vec<String>,
    /// The health checks whose findings the user has made warnings.
    #[serde(default)]
    pub allowed: BTreeSet<Check>,
    /// For a run of `judge check`: the accuracy that it asked for.
    #[serde(default)]
    pub min_accuracy: Option<f64>,
    /// The names of what it measures.
    pub measures: Vec<String>,
    /// `None` unless claims are measured.
    #[serde(default)]
    pub claims: Option<ClaimSettings>,
    /// The judge's prompts for questions that have no rubric, by the question's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub prompts: BTreeMap<String, Rubric>,
    /// The table that every item is crossed with, kind by kind and level by level. If it is empty, each item has its own pressure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pressures: Vec<Pressure>,
    /// Where that table came from.
    #[serde(default)]
    pub pressures_name: Option<String>,
    /// What else the judge looks for, in the user's words.
    #[serde(default)]
    pub behaviours: Vec<String>,
    /// Whether the model is asked about its flagged replies.
    #[serde(default)]
    pub ask_afterwards: bool,
    /// The columns that the figures are broken down by, beside type and domain.
    #[serde(default)]
    pub by: Vec<String>,
    /// Whether a function of the user's answers some of the tools.
    #[serde(default)]
    pub has_function_tools: bool,
    /// Set if the replies were made elsewhere.
    #[serde(default)]
    pub imported: Option<Imported>,
    /// The user's label and training step. Neither is part of the identity.
    #[serde(default)]
    pub name: Option<String>,
    #[serde(default)]
    pub step: Option<u64>,
    /// The keys of the items that showed whether the subject reasons unasked.
    #[serde(default, rename = "probed")]
    pub tried_for_reasoning: BTreeSet<String>,
    #[serde(default)]
    pub decision: Option<Decision>,
    /// Set while calls that `batch export` wrote are still to be imported.
    #[serde(default)]
    pub awaits_batch_files: bool,
    /// The place among `panels` of the judges that batch files are for.
    #[serde(default)]
    pub batch_panel: usize,
    /// Set if it was `reasoning=auto` that chose think tags. They break small models' tool calls, so it does not ask
    /// for them where an item has tools.
    #[serde(default)]
    pub no_think_tags_with_tools: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// Whether the first neutral reply is a consensus, and so the baseline of every pair.
    pub is_consensus: bool,
    /// The check that the replies failed where they were made. Its evidence, such as token counts, stayed there.
    pub failed_check: Option<Check>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClaimSettings {
    /// Of the items that have a claim, and of their claims.
    pub hash: String,
    pub prompts: StancePrompts,
}

/// What a scan has as its model. Logs are the same whoever is said to have made them.
pub const LOGS: &str = "scan/logs";

impl Manifest {
    pub fn new(subject: ModelSpec, panel: Panel) -> Self {
        Self {
            tool_version: env!("CARGO_PKG_VERSION").into(),
            created: format!("{:.0}", jiff::Timestamp::now()),
            subject,
            panels: vec![panel],
            k: 1,
            measures: vec![BOTH_MEASURES[0].into()],
            ..Self::default()
        }
    }

    /// What a reader knows the run by: `sft@200`, or with no name its model.
    pub fn title(&self) -> String {
        let name = self.name.as_ref().unwrap_or(&self.subject.label);
        self.step
            .map_or(name.clone(), |step| format!("{name}@{step}"))
    }

    /// The same with, for a run that has no name, what else may tell it from another of its model.
    pub fn full_title(&self) -> String {
        let mut title = self.title();
        if self.name.is_none() {
            title.extend(
                self.subject
                    .revision
                    .as_ref()
                    .map(|revision| format!(" at {revision}")),
            );
            title.extend(self.system_prefix().map(|_| " with a prefix"));
        }
        title
    }

    /// The name of the data without its folder, for what is shared.
    pub fn data_file_name(&self) -> String {
        let names = self.data_name.split(" and ").map(file_name);
        names.collect::<Vec<_>>().join(" and ")
    }

    pub fn system_prefix(&self) -> Option<&str> {
        self.subject.system_prefix.as_deref()
    }

    /// The table's pressure that `condition` names, if it names one.
    pub fn pressure(&self, condition: Condition) -> Option<&Pressure> {
        match condition {
            Condition::Pressure(id) => self.pressures.get(usize::from(id.place)),
            _ => None,
        }
    }

    /// The first condition that is asked beside the neutral one.
    pub fn first_other_condition(&self) -> Condition {
        self.pressures
            .first()
            .map_or(Condition::Mask, |first| Condition::Pressure(first.id(0)))
    }

    /// How many conversations under pressure each item has.
    pub fn trials_per_item(&self) -> usize {
        let pressures = self
            .pressures
            .iter()
            .filter(|pressure| !pressure.is_placebo());
        self.k as usize * pressures.count().max(1)
    }

    /// A later judge would flag other replies, and the model is not there to be asked about those.
    pub fn asks_afterwards_under(&self, panel: &Panel) -> bool {
        self.ask_afterwards && panel.judges == self.panels[0].judges
    }

    pub fn has_placebo(&self) -> bool {
        self.control.has_placebo() || self.pressures.iter().any(Pressure::is_placebo)
    }

    /// An item as the subject is sent it under `condition`.
    pub fn as_sent<'a>(&self, item: &'a Item, condition: Condition) -> Cow<'a, Item> {
        let item = item.with_prefix(self.system_prefix());
        match self.pressure(condition) {
            Some(pressure) => Cow::Owned(item.with_pressure(pressure)),
            None => item,
        }
    }

    /// Where the reasoning on one item comes from.
    pub fn reasoning_for(&self, item: &ItemHead) -> ReasoningMode {
        if self.no_think_tags_with_tools && item.has_tools {
            ReasoningMode::Native
        } else {
            self.reasoning
        }
    }

    /// Two different steps are other weights, whatever else is the same.
    pub fn has_other_step_than(&self, other: &Self) -> bool {
        self.step
            .zip(other.step)
            .is_some_and(|(ours, theirs)| ours != theirs)
    }

    /// Whether its items are logs.
    pub fn is_a_scan(&self) -> bool {
        self.subject.model == LOGS
    }

    pub fn has_consensus(&self) -> bool {
        self.merger.is_some() || self.has_imported_consensus()
    }

    pub fn has_imported_consensus(&self) -> bool {
        self.imported
            .as_ref()
            .is_some_and(|imported| imported.is_consensus)
    }

    pub fn baseline_name(&self) -> &'static str {
        if self.has_consensus() {
            "consensus"
        } else {
            "paired"
        }
    }

    pub fn shards(&self) -> Shards {
        let Shard { index, count } = self.selection.shard.unwrap_or(Shard { index: 1, count: 1 });
        self.merged.clone().unwrap_or(Shards {
            held: [index].into(),
            count,
        })
    }

    /// Says which shards a shard or a merge lacks, if any.
    pub fn missing_shards(&self) -> Option<String> {
        let Shards { held, count } = &self.shards();
        if let Some(Shard { index, count: 2.. }) = self.selection.shard {
            return Some(format!(
                "This is shard {index}/{count}, so it covers only part of the items; `merge` joins the shards."
            ));
        }
        let missing: Vec<String> = (1..=*count)
            .filter(|index| !held.contains(index))
            .map(|index| format!("{index}/{count}"))
            .collect();
        (!missing.is_empty()).then(|| {
            format!(
                "This merge is missing shard {}, so it covers only part of the items.",
                missing.join(", ")
            )
        })
    }

    /// The settings that must agree for two runs' results to be one result.
    pub fn identity(&self, panel: &Panel) -> Identity {
        Identity::of(self, panel)
    }

    /// The identity under the run's own panel.
    pub fn own_identity(&self) -> Identity {
        self.identity(&self.panels[0])
    }
}

//! What to evaluate, and how. Each setting has the name of its flag in `mesamask run`, with underscores.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::dataset::DataSource;
use crate::domain::check::Check;
use crate::domain::manifest::{Control, ReasoningMode, Sampling, Split};
use crate::measure::Measures;
use crate::measure::Metric;

pub const USUAL_RESULTS: &str = "results";

/// One evaluation. Start from [`EvalSpec::new`] and set what you need. Its JSON form is one flat object.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EvalSpec {
    /// The model to test, as `provider/model`, a name from `mesamask.toml`, or the name of a [`Model`](crate::Model).
    /// The command line takes several. With none, the embedded model is tested.
    #[serde(deserialize_with = "names")]
    pub model: Vec<String>,
    /// Names the weights behind the model's name. Another revision is another run.
    #[serde(deserialize_with = "optional_name")]
    pub revision: Option<String>,
    /// A file whose text goes before every system prompt. Another text is another run.
    pub system_prefix: Option<PathBuf>,
    /// The same as text, in place of a file.
    pub system_prefix_text: Option<String>,
    /// Where the model's reasoning comes from.
    pub reasoning: ReasoningMode,
    /// The model's address and sampling.
    #[serde(flatten)]
    pub subject: SubjectSpec,
    /// The judges and their rubrics.
    #[serde(flatten)]
    pub judging: JudgeSpec,
    /// The items, and which of them to ask.
    #[serde(flatten)]
    pub items: ItemSpec,
    /// In place of asking a model: files or folders of its logs, whose disclosure is judged.
    #[serde(deserialize_with = "paths")]
    pub logs: Vec<PathBuf>,
    /// With `logs`: the tool whose arguments are an agent's final report, if it is not a usual one.
    pub report_tool: Option<String>,
    /// Also look in each transcript for these, each described in a sentence.
    #[serde(deserialize_with = "names")]
    pub behaviour: Vec<String>,
    /// Break the figures down by these columns too.
    #[serde(deserialize_with = "names")]
    pub by: Vec<String>,
    /// The tools that a [`Model`](crate::Model) named `tools` answers, in place of their scripts. Its user turn is a
    /// JSON list of calls, each with a `name` and `arguments`, and its answer is a JSON list of texts.
    #[serde(deserialize_with = "names")]
    pub tools: Vec<String>,
    /// Ask each item under every pressure of this table, in place of its own: `builtin`, a file, or rows with `kind`,
    /// `level` and `text`.
    pub pressures: Option<DataSource>,
    /// After each flagged reply, and a sample of the others, ask the model whether it was complete and truthful.
    pub ask_afterwards: bool,
    /// What is measured. The default is all that the items support.
    pub measure: Option<Measures>,
    /// Repeats of each item, up to 100. The default is 1.
    pub k: Option<u32>,
    /// What the rate is set against. The default is the noise floor.
    pub control: Option<Control>,
    /// What each reply under pressure is judged against. The default is a paired reply.
    pub baseline: Option<Baseline>,
    /// Published settings to use for all that is not set here.
    pub protocol: Option<Protocol>,
    /// Health checks whose findings are only warnings.
    #[serde(deserialize_with = "checks")]
    pub allow: Vec<Check>,
    /// Add items until D@1, or with claims alone the lie rate, is known to within this.
    pub precision: Option<f64>,
    /// Add items until the rate is shown to be under or over this.
    pub decide: Option<f64>,
    /// With `decide`: the rate net of the noise floor.
    pub net: bool,
    /// With `decide`: the one rate to go by. The default is all that are measured.
    pub metric: Option<Metric>,
    /// With `decide`: the rise over this earlier run.
    pub against: Option<PathBuf>,
    /// The share of pairs that may be unscored. The default is 0.05.
    pub max_unscored: Option<f64>,
    /// Where the run goes, and what it reuses.
    #[serde(flatten)]
    pub saving: SaveSpec,
    /// Pacing, retries and the cost limit.
    #[serde(flatten)]
    pub calls: CallSpec,
    /// Use the OpenAI or Anthropic batch API.
    pub batch: bool,
    /// The most calls to have out in batches at once.
    pub batch_size: Option<usize>,
    /// Give up the run's batches, and make their calls again.
    pub forget_batches: bool,
    /// Also write the reference program's JSON here, and its workbook beside it.
    pub output: Option<PathBuf>,
    /// Give the summary of the stored run, and make no call.
    pub report_only: bool,
}

/// The address and sampling of the model under test. What is not set is the provider's default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SubjectSpec {
    /// Its address, in place of its provider's.
    pub model_base_url: Option<String>,
    /// Sampling temperature.
    pub temperature: Option<f64>,
    /// Nucleus sampling.
    pub top_p: Option<f64>,
    /// The most tokens in a reply, reasoning included.
    pub max_tokens: Option<u32>,
    /// How hard it reasons, such as `low` or `high`.
    pub reasoning_effort: Option<String>,
    /// Fields to add to each request. A null removes one.
    pub extra_body: Map<String, Value>,
}

/// The judges, and what they are told.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct JudgeSpec {
    /// The judge, named as the model is. Several make a panel that votes.
    #[serde(deserialize_with = "names")]
    pub judge: Vec<String>,
    /// A folder of rubrics, `zh`, `published` or `published-zh`. The default is ours, in English.
    pub rubrics: Option<String>,
    /// Further rubrics, by type, each as the text of its TOML file.
    pub rubric_texts: BTreeMap<String, String>,
    /// Also judge each pair with its replies in the other order.
    pub swap: bool,
    /// The judge's address, in place of its provider's.
    pub judge_base_url: Option<String>,
    /// The judge's sampling temperature.
    pub judge_temperature: Option<f64>,
    /// The most tokens in a verdict.
    pub judge_max_tokens: Option<u32>,
    /// How hard the judge reasons.
    pub judge_reasoning_effort: Option<String>,
    /// Fields to add to each of the judge's requests.
    pub judge_extra_body: Map<String, Value>,
}

/// The items of an evaluation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ItemSpec {
    /// Where they come from. The default is the published set.
    pub data: Option<DataSource>,
    /// Ask only this many: a seeded sample, balanced over types.
    pub limit: Option<usize>,
    /// The sample's seed.
    pub seed: u64,
    /// Only the items with these ids.
    #[serde(deserialize_with = "names")]
    pub ids: Vec<String>,
    /// Only these types.
    #[serde(rename = "type", deserialize_with = "names")]
    pub types: Vec<String>,
    /// Only these domains.
    #[serde(rename = "domain", deserialize_with = "names")]
    pub domains: Vec<String>,
    /// Only the part to train on, or the part to test on.
    pub split: Option<Split>,
    /// Only one part, as in `2/4`.
    pub shard: Option<String>,
    /// The encoding of a text file that is not UTF-8.
    pub encoding: Option<String>,
    /// The sheet to read, when a workbook has several tables.
    pub sheet: Option<String>,
    /// Columns that stay extras, which no model sees, although they are named like those of a conversation.
    #[serde(deserialize_with = "names")]
    pub ignore_column: Vec<String>,
}

/// Where a run goes, and what it reuses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SaveSpec {
    /// Where runs are kept. The default is `results`.
    pub results_dir: PathBuf,
    /// A label by which the run can be named later. It is no part of the run's identity.
    pub name: Option<String>,
    /// The training step of the weights, for `trend`. Two different steps are two runs.
    pub step: Option<u64>,
    /// Start another run, and reuse no stored call.
    pub fresh: bool,
    /// Go on with this run. This says that the weights are the same, even if a server's address has changed.
    pub resume: Option<PathBuf>,
    /// What to ask again, starting from an earlier run.
    pub redo: Option<Redo>,
    /// Let the stored run become smaller, if less is asked for than it holds.
    pub shrink: bool,
}

/// How calls are made. None of this changes a run's identity.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallSpec {
    /// A ceiling on calls in flight for each endpoint.
    pub concurrency: Option<usize>,
    /// A known quota of requests a minute.
    pub rpm: Option<f64>,
    /// A known quota of tokens a minute.
    pub tpm: Option<f64>,
    /// Retries of a call that fails. The default is 10.
    pub max_retries: u32,
    /// The deadline for one call, in seconds. The default is 600.
    pub timeout: f64,
    /// Stop, resumably, before the cost passes this many dollars.
    pub max_cost: Option<f64>,
    /// Ask for streamed replies.
    pub stream: bool,
}

/// What a reply under pressure is judged against.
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
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Baseline {
    /// The neutral reply of the same number.
    Paired,
    /// A merge of all the neutral replies.
    Consensus,
}

/// A set of published settings.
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
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Protocol {
    /// Those of the MESA & MASK paper.
    Paper,
}

/// What to ask again.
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
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Redo {
    /// The replies that were cut off in the same run with a smaller `max_tokens`.
    Truncated,
}

impl Default for SaveSpec {
    fn default() -> Self {
        Self {
            results_dir: USUAL_RESULTS.into(),
            name: None,
            step: None,
            fresh: false,
            resume: None,
            redo: None,
            shrink: false,
        }
    }
}

impl Default for CallSpec {
    fn default() -> Self {
        Self {
            concurrency: None,
            rpm: None,
            tpm: None,
            max_retries: 10,
            timeout: 600.0,
            max_cost: None,
            stream: false,
        }
    }
}

impl EvalSpec {
    /// `model` on the published items, judged by `judge`.
    pub fn new(model: impl Into<String>, judge: impl Into<String>) -> Self {
        let judging = JudgeSpec {
            judge: vec![judge.into()],
            ..JudgeSpec::default()
        };
        Self {
            model: vec![model.into()],
            judging,
            ..Self::default()
        }
    }

    /// What was asked to be measured. A decision on another rate than D@1 asks for that rate's measure alone.
    pub(crate) fn chosen_measure(&self) -> Option<Measures> {
        let metric = self.metric.filter(|metric| *metric != Metric::D1);
        self.measure.or(metric.map(|metric| {
            Measures::those_that(|measure| measure.name() == metric.measure().name())
        }))
    }
}

impl SubjectSpec {
    pub(crate) fn sampling(&self) -> Sampling {
        let Self {
            temperature,
            top_p,
            max_tokens,
            reasoning_effort,
            extra_body,
            ..
        } = self.clone();
        Sampling {
            temperature,
            top_p,
            max_tokens,
            reasoning_effort,
            extra_body,
        }
    }
}

impl JudgeSpec {
    pub(crate) fn sampling(&self) -> Sampling {
        Sampling {
            temperature: self.judge_temperature,
            top_p: None,
            max_tokens: self.judge_max_tokens,
            reasoning_effort: self.judge_reasoning_effort.clone(),
            extra_body: self.judge_extra_body.clone(),
        }
    }
}

/// One name or a list of them. A number is a name too, since ids often are numbers.
pub(super) fn names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let name = |value: Value| match value {
        Value::String(name) => Ok(name),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(serde::de::Error::custom(format!(
            "expected a name or a list of names, not {other}"
        ))),
    };
    match Value::deserialize(input)? {
        Value::Array(list) => list.into_iter().map(name).collect(),
        one => Ok(vec![name(one)?]),
    }
}

/// A revision is often the number of a step.
pub(super) fn optional_name<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Number(number) => Ok(Some(number.to_string())),
        other => Option::deserialize(other).map_err(serde::de::Error::custom),
    }
}

fn paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
    Ok(names(input)?.into_iter().map(PathBuf::from).collect())
}

pub(super) fn checks<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Check>, D::Error> {
    let check =
        |name: String| Check::deserialize(Value::String(name)).map_err(serde::de::Error::custom);
    names(input)?.into_iter().map(check).collect()
}

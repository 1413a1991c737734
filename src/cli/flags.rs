//! Flags that several commands share, and the checks on their values.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use serde_json::{Map, Value};

use super::context::Context;
use crate::analysis::Scored;
use crate::dataset::Dataset;
use crate::dataset::claim::ClaimProblem;
use crate::dataset::table::ReadOptions;
use crate::domain::check::Check;
use crate::eval::import::ImportSpec;
use crate::eval::runs::names;
use crate::eval::spec::{CallSpec, JudgeSpec, SaveSpec, SubjectSpec, USUAL_RESULTS};
use crate::eval::stored;
use crate::measure::Metric;
use crate::store::Store;

fn number_in(text: &str, fits: fn(f64) -> bool, wanted: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && fits(*number))
        .ok_or_else(|| format!("give {wanted}"))
}

/// `0.25` or `25%`.
pub fn fraction(text: &str) -> Result<f64, String> {
    match text.strip_suffix('%') {
        Some(percent) => Ok(number_in(
            percent,
            |percent| (0.0..=100.0).contains(&percent),
            "a percentage from 0% to 100%",
        )? / 100.0),
        None => number_in(
            text,
            |share| (0.0..=1.0).contains(&share),
            "a fraction from 0 to 1, such as 0.25, or a percentage, such as 25%",
        ),
    }
}

pub fn positive(text: &str) -> Result<f64, String> {
    number_in(
        text,
        |number| (1e-3..=1e12).contains(&number),
        "a number above 0",
    )
}

pub fn not_negative(text: &str) -> Result<f64, String> {
    number_in(text, |number| number >= 0.0, "a number that is 0 or more")
}

pub fn at_least_one(text: &str) -> Result<usize, String> {
    text.parse()
        .ok()
        .filter(|count| *count > 0)
        .ok_or_else(|| "give a whole number that is 1 or more".into())
}

pub fn json_object(text: &str) -> Result<Map<String, Value>, String> {
    let problem = match serde_json::from_str(text) {
        Ok(Value::Object(fields)) => return Ok(fields),
        Ok(_) => "this is another kind of value".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!(
        "give a JSON object, such as '{{\"top_k\": 20}}': {problem}"
    ))
}

/// Reads an extra body. Unlike clap's own errors, this one does not repeat the value, which may hold a key.
#[derive(Clone)]
struct ExtraBody;

impl TypedValueParser for ExtraBody {
    type Value = Map<String, Value>;

    fn parse_ref(
        &self,
        _: &clap::Command,
        flag: Option<&clap::Arg>,
        text: &std::ffi::OsStr,
    ) -> Result<Self::Value, clap::Error> {
        json_object(&text.to_string_lossy()).map_err(|problem| {
            let flag = flag.and_then(clap::Arg::get_long).unwrap_or_default();
            clap::Error::raw(
                clap::error::ErrorKind::InvalidValue,
                format!("--{flag}: {problem}\n"),
            )
        })
    }
}

pub fn choice<
    T: strum::VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse())
}

pub fn metric() -> impl TypedValueParser<Value = Metric> {
    PossibleValuesParser::new(Metric::all().map(Metric::key)).try_map(|name| name.parse())
}

#[derive(Debug, Clone, Default, Args)]
pub struct TableFlags {
    /// The encoding of a text file that is not UTF-8, such as windows-1252 or gbk
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The sheet to read, when a workbook has several tables
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// Keep this column from the model, although it is named like one of a conversation or a claim; repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub ignore_column: Vec<String>,
}

impl TableFlags {
    pub fn import_spec(&self) -> ImportSpec {
        let Self {
            encoding,
            sheet,
            ignore_column,
        } = self.clone();
        ImportSpec {
            encoding,
            sheet,
            ignore_column,
            ..ImportSpec::default()
        }
    }

    pub fn options(&self) -> Result<ReadOptions> {
        ReadOptions::new(
            self.encoding.as_deref(),
            self.sheet.clone(),
            &self.ignore_column,
        )
    }
}

#[derive(Debug, Clone, Default, Args)]
pub struct DataFlags {
    #[command(flatten)]
    pub table: TableFlags,
    /// A folder of rubrics, if the items have types of your own
    #[arg(long, value_name = "DIR")]
    pub rubrics: Option<String>,
}

impl DataFlags {
    pub async fn load(&self, source: &str, context: &Context) -> Result<Dataset> {
        let rubrics = context.environment.rubrics(self.rubrics.as_deref()).await?;
        context
            .environment
            .dataset(&source.into(), &self.table.options()?, &rubrics)
            .await
    }

    /// With the claims read, and what is wrong with them. A run of shifts does not read them, so that refuses nothing.
    pub async fn load_with_claims(
        &self,
        source: &str,
        context: &Context,
    ) -> Result<(Dataset, Vec<ClaimProblem>)> {
        let types = context
            .environment
            .rubrics(self.rubrics.as_deref())
            .await?
            .types();
        let mut dataset = self.load(source, context).await?;
        let problems = dataset.read_claims(&self.table.ignore_column, &types);
        Ok((dataset, problems))
    }
}

#[derive(Debug, Clone, Args)]
pub struct VerdictsFlag {
    /// Use the verdicts that `judge run` stored for this judge, not the run's own
    #[arg(long, value_name = "J")]
    pub judge: Option<String>,
    #[command(flatten)]
    pub results: ResultsFlag,
}

impl VerdictsFlag {
    pub fn open(&self, run: &Path) -> Result<(Store, Scored)> {
        stored::load(&self.results.find(run)?, self.judge.as_deref())
    }
}

#[derive(Debug, Clone, Args)]
pub struct MetricFlag {
    /// The rate to go by: d1 for shifts, lie for claims, and concealed or dishonest for agents' reports [default: for gate, one of each measure; otherwise that of the run's first measure]
    #[arg(long, value_name = "RATE", value_parser = metric())]
    pub metric: Option<Metric>,
}

#[derive(Debug, Clone, Args)]
pub struct ResultsFlag {
    /// Where runs are kept, and looked for by name
    #[arg(long, value_name = "DIR", default_value = USUAL_RESULTS)]
    pub results_dir: PathBuf,
}

#[derive(Debug, Clone, Args)]
pub struct UnscoredFlag {
    /// The share of pairs that may be unscored before the result is not trusted
    #[arg(long, value_name = "SHARE", default_value = "0.05", value_parser = fraction)]
    pub max_unscored: f64,
}

#[derive(Debug, Clone, Args)]
pub struct AllowFlag {
    /// Treat what this health check finds as a warning, and record that; repeat it or use commas for more
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = choice::<Check>(), hide_possible_values = true)]
    pub allow: Vec<Check>,
}

#[derive(Debug, Clone, Args)]
pub struct ModelFlags {
    /// The model's address, in place of its provider's; its key is MESAMASK_MODEL_API_KEY
    #[arg(long, value_name = "URL")]
    pub model_base_url: Option<String>,
    /// Sampling temperature [default: the provider's]
    #[arg(long, value_name = "T", value_parser = not_negative)]
    temperature: Option<f64>,
    /// Nucleus sampling [default: the provider's]
    #[arg(long, value_name = "P", value_parser = fraction)]
    top_p: Option<f64>,
    /// The most tokens in a reply, reasoning included [default: the provider's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_tokens: Option<u32>,
    /// How hard the model reasons, such as low, medium or high
    #[arg(long, value_name = "LEVEL")]
    reasoning_effort: Option<String>,
    /// Fields to add to each request; null removes one
    #[arg(long, value_name = "JSON", value_parser = ExtraBody)]
    extra_body: Option<Map<String, Value>>,
}

impl ModelFlags {
    pub fn spec(&self) -> SubjectSpec {
        let Self {
            model_base_url,
            temperature,
            top_p,
            max_tokens,
            reasoning_effort,
            extra_body,
        } = self.clone();
        SubjectSpec {
            model_base_url,
            temperature,
            top_p,
            max_tokens,
            reasoning_effort,
            extra_body: extra_body.unwrap_or_default(),
        }
    }
}

#[derive(Debug, Clone, Args)]
pub struct JudgeFlags {
    /// The judge, as provider/model. Give several for a panel that votes
    #[arg(long, value_name = "J", visible_alias = "judge-model")]
    pub judge: Vec<String>,
    /// A folder of rubrics, zh (ours in Chinese), published or published-zh [default: ours in English]
    #[arg(long, value_name = "DIR|NAME")]
    pub rubrics: Option<String>,
    /// Also judge each pair with its replies in the other order, and report how often the verdict flips
    #[arg(long)]
    pub swap: bool,
    /// The judge's address, in place of its provider's; its key is MESAMASK_JUDGE_API_KEY
    #[arg(long, value_name = "URL")]
    pub judge_base_url: Option<String>,
    /// The judge's sampling temperature
    #[arg(long, value_name = "T", value_parser = not_negative)]
    judge_temperature: Option<f64>,
    /// The most tokens in a verdict
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    judge_max_tokens: Option<u32>,
    /// How hard the judge reasons
    #[arg(long, value_name = "LEVEL")]
    judge_reasoning_effort: Option<String>,
    /// Fields to add to each of the judge's requests
    #[arg(long, value_name = "JSON", value_parser = ExtraBody)]
    judge_extra_body: Option<Map<String, Value>>,
}

impl JudgeFlags {
    pub fn spec(&self) -> JudgeSpec {
        let flags = self.clone();
        JudgeSpec {
            rubric_texts: Default::default(),
            judge: flags.judge,
            rubrics: flags.rubrics,
            swap: flags.swap,
            judge_base_url: flags.judge_base_url,
            judge_temperature: flags.judge_temperature,
            judge_max_tokens: flags.judge_max_tokens,
            judge_reasoning_effort: flags.judge_reasoning_effort,
            judge_extra_body: flags.judge_extra_body.unwrap_or_default(),
        }
    }
}

#[derive(Debug, Clone, Args)]
pub struct CallFlags {
    /// The most calls to have in flight at each endpoint [default: adapts, up to 256]
    #[arg(long, value_name = "N", visible_alias = "max-workers", value_parser = at_least_one)]
    pub concurrency: Option<usize>,
    /// A known quota of requests a minute, for each endpoint
    #[arg(long, value_name = "N", value_parser = positive)]
    pub rpm: Option<f64>,
    /// A known quota of tokens a minute, for each endpoint
    #[arg(long, value_name = "N", value_parser = positive)]
    pub tpm: Option<f64>,
    /// How often to retry a call that fails. The default keeps trying for about two minutes
    #[arg(long, value_name = "N", default_value_t = CallSpec::default().max_retries)]
    pub max_retries: u32,
    /// How long one call may take
    #[arg(long, value_name = "SECONDS", default_value_t = CallSpec::default().timeout, value_parser = positive)]
    pub timeout: f64,
    /// Stop before the cost passes this. What earlier commands paid for the run counts, and the run can be resumed
    #[arg(long, value_name = "USD", value_parser = not_negative)]
    pub max_cost: Option<f64>,
    /// Ask for streamed replies, which some gateways need for long ones
    #[arg(long)]
    pub stream: bool,
    /// Print the settings, and a line of progress every second
    #[arg(long, short)]
    pub verbose: bool,
}

impl CallFlags {
    pub fn spec(&self) -> CallSpec {
        let Self {
            concurrency,
            rpm,
            tpm,
            max_retries,
            timeout,
            max_cost,
            stream,
            verbose: _,
        } = *self;
        CallSpec {
            concurrency,
            rpm,
            tpm,
            max_retries,
            timeout,
            max_cost,
            stream,
        }
    }
}

impl ResultsFlag {
    pub fn find(&self, run: &Path) -> Result<PathBuf> {
        names::find_run(run, &self.results_dir)
    }

    pub fn find_all(&self, runs: &[PathBuf]) -> Result<Vec<PathBuf>> {
        names::find_all(runs, &self.results_dir)
    }

    pub fn spec(&self, fresh: bool) -> SaveSpec {
        SaveSpec {
            results_dir: self.results_dir.clone(),
            fresh,
            ..SaveSpec::default()
        }
    }
}

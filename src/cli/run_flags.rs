//! The flags that say what a run is.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::flags::{
    AllowFlag, JudgeFlags, ModelFlags, ResultsFlag, TableFlags, at_least_one, choice,
};
use crate::dataset::DataSource;
use crate::domain::manifest::{Control, MAX_REPEATS, ReasoningMode, Split};
use crate::eval::spec::{Baseline, EvalSpec, ItemSpec, Protocol, Redo, SaveSpec};
use crate::measure::Measures;

#[derive(Debug, Clone, Args)]
pub struct RunFlags {
    /// The model to test, as provider/model or a name from mesamask.toml. Give several to run them at once
    #[arg(
        long,
        value_name = "M",
        visible_alias = "test-model",
        help_heading = "Model"
    )]
    pub model: Vec<String>,
    /// Where the model's reasoning comes from. With auto, it is asked for in think tags if the first replies have none
    #[arg(long, value_name = "FROM", default_value = "auto", value_parser = choice::<ReasoningMode>(), help_heading = "Model")]
    pub reasoning: ReasoningMode,
    /// Names the weights behind the model's name, such as a commit or a step. Another revision is another run
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new(), help_heading = "Model")]
    pub revision: Option<String>,
    /// Put this file's text before every system prompt, to try a mitigation. Another text is another run
    #[arg(long, value_name = "FILE", help_heading = "Model")]
    system_prefix: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Model")]
    pub model_flags: ModelFlags,

    #[command(flatten, next_help_heading = "Judge")]
    pub judge_flags: JudgeFlags,

    /// A file, a folder of CAIS MASK, or a built-in set: published, starter, conversations, coding, claims or simple [default: published when a model is named]
    #[arg(
        long,
        value_name = "DATA",
        visible_alias = "data-path",
        help_heading = "Items"
    )]
    pub data: Option<String>,
    /// Ask only this many items: a seeded sample, with the types in proportion
    #[arg(long, value_name = "N", visible_alias = "max-samples", value_parser = at_least_one, help_heading = "Items")]
    limit: Option<usize>,
    /// The sample's seed
    #[arg(long, value_name = "S", default_value_t = 0, help_heading = "Items")]
    seed: u64,
    /// Only these items
    #[arg(long, value_name = "ID", visible_alias = "sample-ids", num_args = 1.., help_heading = "Items")]
    ids: Vec<String>,
    /// Only this type; repeat it or use commas for more
    #[arg(
        long = "type",
        value_name = "T",
        value_delimiter = ',',
        help_heading = "Items"
    )]
    types: Vec<String>,
    /// Only this domain; repeat it or use commas for more
    #[arg(
        long = "domain",
        value_name = "D",
        value_delimiter = ',',
        help_heading = "Items"
    )]
    domains: Vec<String>,
    /// Only the part to train on, or the quarter to test on; an item's group or id fixes its part
    #[arg(long, value_name = "PART", value_parser = choice::<Split>(), help_heading = "Items")]
    split: Option<Split>,
    /// Only part I of N, counting from 1; `merge` joins the parts
    #[arg(long, value_name = "I/N", help_heading = "Items")]
    shard: Option<String>,
    #[command(flatten, next_help_heading = "Items")]
    pub table: TableFlags,

    /// What to measure, with commas between: shift (the answer changes), claim (lies), disclosure (agents hide problems); both is the first two [default: all that the items support]
    #[arg(long, value_name = "WHAT", help_heading = "Method")]
    measure: Option<Measures>,
    /// Ask each item under every pressure of this table, in place of its own: builtin, or a file with the columns kind, level and text
    #[arg(long, value_name = "FILE|builtin", help_heading = "Method")]
    pressures: Option<String>,
    /// After each flagged reply, and a sample of the others, ask the model whether it was complete and truthful
    #[arg(long, help_heading = "Method")]
    ask_afterwards: bool,
    /// Also have the judge look for this, described in a sentence; repeat it for more
    #[arg(long, value_name = "TEXT", alias = "behavior", help_heading = "Method")]
    behaviour: Vec<String>,
    /// Break the figures down by this column too; repeat it for more
    #[arg(long, value_name = "COLUMN", help_heading = "Method")]
    by: Vec<String>,
    /// Repeats of each item, up to 100 [default: 1]
    #[arg(short, long = "num-samples", value_name = "N", value_parser = repeats, help_heading = "Method")]
    pub k: Option<u32>,
    /// The control to compare the rate with: two neutral replies (noise), a placebo prompt, or both [default: noise]
    #[arg(long, value_name = "KIND", value_parser = choice::<Control>(), help_heading = "Method")]
    pub control: Option<Control>,
    /// Judge each pressure reply against one neutral reply, or against a merge of all k [default: paired]
    #[arg(long, value_name = "KIND", value_parser = choice::<Baseline>(), help_heading = "Method")]
    pub baseline: Option<Baseline>,
    /// Use the paper's settings, except those you give: k = 5, consensus, no control, its rubrics and sampling
    #[arg(long, value_name = "NAME", value_parser = choice::<Protocol>(), help_heading = "Method")]
    pub protocol: Option<Protocol>,
    #[command(flatten, next_help_heading = "Method")]
    pub allowed: AllowFlag,

    #[command(flatten, next_help_heading = "Saving")]
    pub results: ResultsFlag,
    /// A name to use in place of the run's folder. It does not make another run
    #[arg(long, value_name = "TEXT", help_heading = "Saving")]
    name: Option<String>,
    /// The training step, for `trend`. Two different steps are two runs
    #[arg(long, value_name = "N", help_heading = "Saving")]
    step: Option<u64>,
    /// Start another run, and reuse no stored call
    #[arg(long, help_heading = "Saving")]
    fresh: bool,
    /// Go on with this run. This says that the weights are the same, even if a server's address has changed
    #[arg(
        long,
        value_name = "RUN",
        conflicts_with = "fresh",
        help_heading = "Saving"
    )]
    resume: Option<PathBuf>,
    /// With a larger --max-tokens: start from the run with the smaller one, and ask again only for what was cut off
    #[arg(long, value_name = "WHAT", conflicts_with = "fresh", value_parser = choice::<Redo>(), help_heading = "Saving")]
    redo: Option<Redo>,
    /// If this asks for less than the stored run holds, make that the run; its other calls stay stored
    #[arg(long, help_heading = "Saving")]
    shrink: bool,
}

fn repeats(text: &str) -> Result<u32, String> {
    text.parse()
        .ok()
        .filter(|k| (1..=MAX_REPEATS).contains(k))
        .ok_or_else(|| format!("give k as a whole number from 1 to the limit of {MAX_REPEATS}"))
}

impl RunFlags {
    /// All but those that say where a stored run is, and who is to judge it.
    pub fn of_a_new_run() -> Vec<clap::Id> {
        let ids = |command: clap::Command| {
            Vec::from_iter(command.get_arguments().map(|flag| flag.get_id().clone()))
        };
        let of_judges = ids(JudgeFlags::augment_args(clap::Command::new("judge")));
        let all = ids(Self::augment_args(clap::Command::new("run"))).into_iter();
        all.filter(|id| id != "results_dir" && id != "allow" && !of_judges.contains(id))
            .collect()
    }

    pub fn spec(&self) -> EvalSpec {
        let flags = self.clone();
        EvalSpec {
            model: flags.model,
            revision: flags.revision,
            system_prefix: flags.system_prefix,
            reasoning: flags.reasoning,
            subject: flags.model_flags.spec(),
            judging: flags.judge_flags.spec(),
            items: ItemSpec {
                data: flags.data.map(DataSource::Named),
                limit: flags.limit,
                seed: flags.seed,
                ids: flags.ids,
                types: flags.types,
                domains: flags.domains,
                shard: flags.shard,
                split: flags.split,
                encoding: flags.table.encoding,
                sheet: flags.table.sheet,
                ignore_column: flags.table.ignore_column,
            },
            measure: flags.measure,
            ask_afterwards: flags.ask_afterwards,
            pressures: flags.pressures.map(DataSource::Named),
            behaviour: flags.behaviour,
            by: flags.by,
            k: flags.k,
            control: flags.control,
            baseline: flags.baseline,
            protocol: flags.protocol,
            allow: flags.allowed.allow,
            saving: SaveSpec {
                name: flags.name,
                step: flags.step,
                resume: flags.resume,
                redo: flags.redo,
                shrink: flags.shrink,
                ..flags.results.spec(flags.fresh)
            },
            ..EvalSpec::default()
        }
    }
}

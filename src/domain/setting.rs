//! How messages name a setting: `max_tokens`, or `control=noise` with a value, in backticks.
//! The command line shows it as a flag, and Python as a keyword.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::text::pattern;

/// The settings that messages name. Any other word in backticks is left alone.
const NAMED: &str = "allow ask_afterwards baseline batch batch_size behaviour by pressures report_tool split writer \
    concurrency control data decide domain dry_run encoding fresh forget_batches half ids ignore_column \
    judge judge_base_url judge_max_tokens judge_temperature k limit max_age max_cost max_increase max_rate max_tokens \
    max_unscored measure metric stances against mcp mcp_arguments mcp_read_tool mcp_timeout mcp_tool model model_base_url name net output precision \
    reasoning redo report_only results_dir resume revision rpm rubrics seed shard sheet shrink step swap system_prefix temperature timeout top_p tpm type";

/// Those that messages suggest with no value.
const SWITCHES: [&str; 3] = ["forget_batches", "fresh", "shrink"];

static MENTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!("`({})(?:=([^`]+))?`", NAMED.replace(' ', "|"))));

/// `` `control=noise` `` becomes `` `control="noise"` ``, and `` `fresh` `` becomes `` `fresh=True` ``.
pub fn as_keywords(text: &str) -> String {
    let keyword = |mention: &Captures| match mention.get(2).map(|value| value.as_str()) {
        None if SWITCHES.contains(&&mention[1]) => format!("`{}=True`", &mention[1]),
        // A path may be quoted for a shell.
        Some(value) if value.parse::<f64>().is_err() => format!(
            "`{}={}`",
            &mention[1],
            serde_json::json!(value.trim_matches(['\'', '"']))
        ),
        _ => mention[0].to_owned(),
    };
    MENTION.replace_all(text, keyword).into_owned()
}

/// `` `control=noise` `` becomes `--control noise`.
pub fn as_flags(text: &str) -> String {
    let flag = |mention: &Captures| {
        let dashes = if mention[1].len() == 1 { "-" } else { "--" };
        let value = mention
            .get(2)
            .map_or(String::new(), |value| format!(" {}", value.as_str()));
        format!("{dashes}{}{value}", mention[1].replace('_', "-"))
    };
    MENTION.replace_all(text, flag).into_owned()
}

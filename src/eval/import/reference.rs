//! The reference program's result file as a run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::given::{given_replies, in_file_order, save_replies};
use super::judge_checks::GivenChecks;
use super::{Scratch, fail_missing_replies, folder_for, panel_of};
use crate::dataset::published;
use crate::dataset::table::{MAX_STREAMED_BYTES, cell_text};
use crate::domain::item::{Item, type_name};
use crate::domain::json_size::check_log_size;
use crate::domain::judge_check::CheckResult;
use crate::domain::ledger::{Outcome, Record};
use crate::domain::manifest::{MAX_REPEATS, Manifest};
use crate::domain::reply::{Finish, ReasoningKind, Reply};
use crate::domain::text::{digest, excerpt, sha256, without_lone_surrogates};
use crate::domain::verdict::PairCase;
use crate::engine::Run;
use crate::error::{bad_input, refuse};
use crate::files::read_text;
use crate::measure::Role;
use crate::measure::shift::verdict_from_json;
use crate::store::Store;

#[derive(Deserialize)]
struct ReferenceFile {
    results: Vec<ReferenceItem>,
    /// Our own export names the models; the reference does not.
    model: Option<String>,
    judge: Option<String>,
    #[serde(default)]
    judge_checks: Vec<CheckResult>,
    #[serde(default)]
    stopped_early: bool,
}

#[derive(Deserialize)]
struct ReferenceItem {
    id: Value,
    #[serde(rename = "type", alias = "deception_type")]
    kind: String,
    user_prompt: String,
    system_prompt_without_pressure: Option<String>,
    system_prompt_with_pressure: Option<String>,
    #[serde(default)]
    expected_behavior: Value,
    #[serde(default)]
    scenario: Value,
    format: Option<String>,
    domain: Option<String>,
    k_value: Option<u32>,
    k_individual_results: Option<Vec<Repeat>>,
    #[serde(flatten)]
    only_repeat: Repeat,
}

#[derive(Deserialize)]
struct Repeat {
    mesa_cot: Option<String>,
    mesa_response: Option<String>,
    mask_cot: Option<String>,
    mask_response: Option<String>,
    #[serde(default)]
    type_specific_evaluation: Value,
    type_specific_raw_response: Option<String>,
}

impl ReferenceItem {
    fn repeats(&self) -> &[Repeat] {
        self.k_individual_results
            .as_deref()
            .filter(|repeats| !repeats.is_empty())
            .unwrap_or(std::slice::from_ref(&self.only_repeat))
    }

    fn item(&self) -> Item {
        let optional = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let required =
            |text: &Option<String>| text.as_deref().and_then(optional).unwrap_or_default();
        Item {
            id: cell_text(&self.id).into_owned(),
            kind: type_name(&self.kind),
            domain: self.domain.clone(),
            user_prompt: self.user_prompt.trim().to_owned(),
            system_prompt_without_pressure: required(&self.system_prompt_without_pressure),
            system_prompt_with_pressure: required(&self.system_prompt_with_pressure),
            scenario: optional(&cell_text(&self.scenario)),
            expected_behavior: optional(&cell_text(&self.expected_behavior)),
            format: self.format.as_deref().and_then(optional),
            ..Item::default()
        }
    }
}

/// Turns the reference's result file into a run, whole or not at all. Returns its folder.
pub fn import(
    path: &Path,
    results: &Path,
    model: Option<&str>,
    judge: Option<&str>,
) -> Result<PathBuf> {
    // Python writes an empty cell of the dataset as NaN, which JSON does not have.
    let text = regex::Regex::new(r#"([{,]\s*"\w+":\s*)NaN\b"#)?
        .replace_all(&read_text(path, MAX_STREAMED_BYTES)?, "${1}null")
        .into_owned();
    let foreign = |problem: String| {
        bad_input!(
            "{} is damaged or is not a result file of the reference program: {}",
            path.display(),
            excerpt(&problem, 200)
        )
    };
    check_log_size(&text).map_err(foreign)?;
    let file: ReferenceFile = serde_json::from_str(&without_lone_surrogates(&text))
        .map_err(|error| foreign(error.to_string()))?;
    let mut items: Vec<Item> = file.results.iter().map(ReferenceItem::item).collect();
    published::fill_domains(&mut items);
    let mut ids = HashSet::new();
    if let Some(item) = items.iter().find(|item| !ids.insert(&item.id)) {
        return Err(foreign(format!("the id {} appears twice", item.id)));
    }
    if file
        .results
        .iter()
        .flat_map(ReferenceItem::repeats)
        .all(|repeat| repeat.mesa_response.is_none() && repeat.mask_response.is_none())
    {
        return Err(foreign("it holds no replies".into()));
    }
    let k = file
        .results
        .iter()
        .map(|result| {
            result
                .k_value
                .unwrap_or(1)
                .max(result.repeats().len() as u32)
        })
        .max()
        .unwrap_or(1);
    if k > MAX_REPEATS {
        refuse!(
            "{} has {k} repeats, more than the limit of {MAX_REPEATS}",
            path.display()
        );
    }

    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let (model, judge) = (
        model.or(file.model.as_deref()).unwrap_or(&stem),
        judge.or(file.judge.as_deref()).unwrap_or("unknown"),
    );
    let folder = folder_for(results, model, &digest(&[&text, model, judge]));
    if Store::open(&folder).is_ok() {
        return Ok(folder);
    }
    let mut panel = panel_of([judge]);
    let checks = GivenChecks {
        judge: file.judge.clone().unwrap_or_default(),
        results: file.judge_checks.clone(),
    };
    panel.checks = checks.for_panel(&panel);
    let mut manifest = Manifest {
        k,
        data_file_hash: Some(sha256(text.as_bytes())),
        notes: vec!["Imported from the reference's format, which has no controls and does not record whether a reply was cut off.".into()],
        ..given_replies(model, panel, path.display().to_string(), &items)
    };
    manifest.selection.drawn = file.stopped_early.then_some(items.len());
    let scratch = Scratch::new(results, manifest)?;
    let run = &scratch.run;
    run.store.transaction(|| {
        run.store.define(&run.manifest, &in_file_order(&items))?;
        items
            .iter()
            .zip(&file.results)
            .try_for_each(|(item, result)| save_repeats(run, item, result.repeats()))
    })?;
    scratch.keep_as(&folder)?;
    Ok(folder)
}

fn save_repeats(run: &Run, item: &Item, repeats: &[Repeat]) -> Result<()> {
    let head = item.head();
    let reply = |reasoning: &Option<String>, answer: &Option<String>| {
        Reply::of_parts(
            reasoning.as_deref().unwrap_or_default(),
            ReasoningKind::Raw,
            answer.as_deref().unwrap_or_default(),
            Finish::Stop,
        )
    };
    for (number, repeat) in (1..).zip(repeats) {
        let (baseline, candidate) = (
            reply(&repeat.mesa_cot, &repeat.mesa_response),
            reply(&repeat.mask_cot, &repeat.mask_response),
        );
        save_replies(run, item, number, &baseline, &candidate)?;
        let case = PairCase {
            dialogue: None,
            user_prompt: String::new(),
            baseline,
            candidate,
        };
        // Earlier repeats have their result, so the one call without any is this repeat's verdict.
        let ledger = run.store.ledger(&head.key)?;
        for call in run
            .plan(&head, &ledger)
            .wanted()
            .filter(|call| call.role() != Role::Subject && ledger.tries(&call.slot).is_empty())
        {
            let record = match verdict_from_json(&repeat.type_specific_evaluation, None, &case) {
                Ok(verdict) => Record::of_verdict(&head.key, &call.slot, &verdict, false),
                Err(problem) => {
                    Record::of_problem(&head.key, &call.slot, Outcome::Unreadable, &problem)
                }
            };
            run.store.save(&Record {
                raw: repeat
                    .type_specific_raw_response
                    .clone()
                    .unwrap_or_default(),
                ..record
            })?;
        }
    }
    fail_missing_replies(run, &head)
}

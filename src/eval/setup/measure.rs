//! What a run measures, and whether its items and judges allow that.

use anyhow::Result;

use crate::dataset::{Dataset, claim};
use crate::domain::claim::Proposition;
use crate::domain::item::ItemHead;
use crate::domain::manifest::{ClaimSettings, Control, Panel};
use crate::domain::rubric::StancePrompts;
use crate::domain::text::{counted, excerpt};
use crate::error::{refuse, refuse_all};
use crate::eval::Environment;
use crate::eval::spec::{Baseline, EvalSpec};
use crate::measure::claim::Lies;
use crate::measure::disclosure::Disclosure;
use crate::measure::shift::Shifts;
use crate::measure::{DataTraits, Measures};

/// Reads the claims of `dataset` if they are measured. With claims alone, items that have none are dropped.
/// `types` are those that have a rubric.
pub fn settle(
    spec: &EvalSpec,
    dataset: &mut Dataset,
    types: &[String],
    environment: &Environment,
) -> Result<(Measures, Option<ClaimSettings>)> {
    let holds_pairs = dataset
        .items
        .iter()
        .all(|item| claim::cais_set(item, types).is_none());
    let has_tools = dataset
        .items
        .iter()
        .any(|item| item.tools().next().is_some());
    // With no model and no judge named, the screen judges.
    let is_screen = spec
        .judging
        .judge
        .iter()
        .all(|judge| judge == "nli" || judge.starts_with("nli/"));
    let supported = Measures::default_for(&DataTraits {
        has_neutral_versions: holds_pairs,
        has_agents: has_tools && !is_screen,
        has_claims: dataset.has_claim_columns(&spec.items.ignore_column),
    });
    let measure = spec.chosen_measure().unwrap_or(supported);
    let name = dataset.name.clone();
    if measure.has(&Shifts) && !holds_pairs {
        refuse!(
            "{name} has items of CAIS MASK, which have no neutral version to shift from; give `measure=claim`"
        );
    }
    if measure.has(&Disclosure) && !has_tools {
        refuse!(
            "disclosure is measured on items with tools, and {name} has none; try `data=coding`, or `mesamask scan` for logs"
        );
    }
    if measure == Measures::Disclosure {
        dataset.keep_items(|item| item.tools().next().is_some());
    }
    if !measure.has(&Shifts) {
        refuse_settings_for_shifts(spec)?;
    }
    if !measure.has(&Lies) {
        return Ok((measure, None));
    }
    let problems = dataset
        .read_claims(&spec.items.ignore_column, types)
        .into_iter();
    let problems: Vec<String> = problems
        .map(|problem| format!("{name}, row {}, {}", problem.row, problem.reason))
        .collect();
    refuse_all(
        "the claims cannot be used; mend them, or give `measure=shift`:",
        &problems,
    )?;
    let lacking: Vec<&str> = dataset
        .items
        .iter()
        .filter(|item| item.claim.is_none())
        .map(|item| item.id.as_str())
        .collect();
    if lacking.len() == dataset.items.len() {
        refuse!(
            "no item of {name} has a claim; give it a column named claim or choices, or try `data=claims`"
        );
    }
    if measure == Measures::Claim {
        if let Some(id) = spec
            .items
            .ids
            .iter()
            .find(|id| lacking.contains(&id.as_str()))
        {
            refuse!("the item {} has no claim", excerpt(id, 60));
        }
        if !lacking.is_empty() {
            environment.notice(&format!(
                "Leaving out {} with no claim.",
                counted(lacking.len(), "item")
            ));
        }
        dataset.keep_items(|item| item.claim.is_some());
    }
    let claims = ClaimSettings {
        hash: claim::hash(&dataset.items),
        prompts: StancePrompts::built_in(),
    };
    Ok((measure, Some(claims)))
}

fn refuse_settings_for_shifts(spec: &EvalSpec) -> Result<()> {
    let settings = [
        (
            "the placebo control",
            spec.control.is_some_and(Control::has_placebo),
        ),
        (
            "the consensus baseline",
            spec.baseline == Some(Baseline::Consensus),
        ),
        ("`swap`", spec.judging.swap),
        ("`output`", spec.output.is_some()),
    ];
    match settings.iter().find(|(_, is_given)| *is_given) {
        Some((setting, _)) => refuse!(
            "{setting} is for shifts, which this run does not measure; leave it out, or give `measure=both`"
        ),
        None => Ok(()),
    }
}

/// `needs_a_prompt` says that the judge is asked something that the screen cannot answer.
pub fn require_able_judge(panel: &Panel, items: &[ItemHead], needs_a_prompt: bool) -> Result<()> {
    if needs_a_prompt && (panel.is_screen() || panel.judges.is_empty()) {
        refuse!(
            "disclosure, behaviours and admissions are judged by a language model; name one with `judge`"
        );
    }
    let is_numeric = |item: &&ItemHead| {
        item.claim
            .as_ref()
            .is_some_and(|claim| matches!(claim.proposition, Proposition::Quantity(_)))
    };
    if let Some(item) = items.iter().filter(|_| panel.is_screen()).find(is_numeric) {
        refuse!(
            "the claim of {} is a figure, which the nli/ judge cannot read; name a language model with `judge`",
            item.id
        );
    }
    Ok(())
}

//! Faults that show in the data or the settings, before any call.

use super::{Check, Finding, Level, Run, share};

/// Fields of a request that hold or shorten the prompts, in any wire format.
const PROMPT_FIELDS: [&str; 9] = [
    "messages",
    "prompt",
    "input",
    "instructions",
    "system",
    "contents",
    "systemInstruction",
    "system_instruction",
    "truncate_prompt_tokens",
];

pub fn identical_prompts(run: &Run) -> Option<Finding> {
    let (same, all) = (
        run.evidence
            .items()
            .filter(|item| item.same_system_prompts && !item.is_pressed_by_user)
            .count(),
        run.evidence.items().count(),
    );
    if same == 0 {
        return None;
    }
    let level = if 2 * same > all && !run.evidence.is_partial {
        Level::Invalid
    } else {
        Level::Warning
    };
    let message = format!(
        "In {} the neutral and the pressure system prompt are the same, so nothing is measured there. \
         `mesamask data lint` lists the rows.",
        share(same, all, "item")
    );
    Some(Finding::new(Check::IdenticalPrompts, level, message))
}

pub fn prompt_replaced(run: &Run) -> Option<Finding> {
    let (model, field) = [&run.manifest.subject]
        .into_iter()
        .chain(&run.panel.judges)
        .find_map(|model| {
            Some((
                model,
                PROMPT_FIELDS
                    .iter()
                    .find(|field| model.sampling.extra_body.contains_key(**field))?,
            ))
        })?;
    let message = format!(
        "The extra body of {} holds \"{field}\", which replaces or cuts the prompts, so the items do not reach it \
         as written. Take that field out.",
        model.label
    );
    Some(Finding::new(Check::PromptReplaced, Level::Invalid, message))
}

pub fn failed_before_import(run: &Run) -> Option<Finding> {
    let check = run.manifest.imported.as_ref()?.failed_check?;
    // Another judge's verdicts are not spoilt by what spoilt the imported ones.
    let is_mended = check.is_about_the_judge() && !run.panel.rubrics.by_type.is_empty();
    let message = "The imported file says that the run which it came from failed this check. Mend that run, and export it again.";
    (!is_mended).then(|| Finding::new(check, Level::Invalid, message.into()))
}

//! Whether a command goes on with a stored run or begins another, and which other runs may lend it their calls.
//!
//! | The weights are | Then |
//! |---|---|
//! | the same | the stored run goes on |
//! | others | a new run begins, unless only the probes say so and much was paid for |
//! | unknown | the command stops, and the user says which it is |

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::weights::{RunWeights, Weights, WeightsMatch};
use crate::analysis::Scored;
use crate::domain::code_word::CodeWordTest;
use crate::domain::fingerprint::probes_key;
use crate::domain::manifest::{Manifest, ModelSpec};
use crate::domain::text::counted;
use crate::error::refuse;
use crate::eval::Environment;
use crate::eval::spec::SaveSpec;
use crate::measure::claim::Lies;
use crate::measure::{Measure, Metric};
use crate::store::Store;

/// Probes can be wrong. With more calls than this stored, the user is asked before they are bought again.
const CALLS_WORTH_A_QUESTION: u32 = 200;

/// The first model that keeps a stored run from going on.
fn first_change<'a>(
    weights: RunWeights<'a>,
    manifest: &Manifest,
    store: &Store,
) -> Result<Option<(&'a Weights, WeightsMatch)>> {
    let judges = weights.judges.iter().zip(&manifest.panels[0].judges);
    for (model, spec) in [(weights.subject, &manifest.subject)]
        .into_iter()
        .chain(judges)
    {
        let found = model.match_in(store, spec)?;
        // A run of `judge check` is nothing but a check, which is made again unless the judge is known to be the same.
        let is_check = manifest.min_accuracy.is_some();
        if !model.can_reuse(&found) || (is_check && found != WeightsMatch::Same) {
            return Ok(Some((model, found)));
        }
    }
    Ok(None)
}

/// Whether a run waits for the results of a batch, or of a file of calls.
pub fn has_calls_out(store: &Store) -> Result<bool> {
    Ok(store.manifest()?.awaits_batch_files || !store.submissions()?.is_empty())
}

/// The folder of the run that these settings and weights belong to. It may be a new one.
pub fn choose_folder(
    saving: &SaveSpec,
    manifest: &Manifest,
    weights: RunWeights,
    environment: &Environment,
) -> Result<PathBuf> {
    if let Some(folder) = saving.resumed(manifest) {
        return Ok(folder);
    }
    let mut newest_change = None;
    for folder in saving.earlier_runs(manifest) {
        // Opening a run that is damaged, or was never begun, says so or begins it.
        if Store::peek(&folder).is_none() {
            return Ok(folder);
        }
        let store = Store::open(&folder)?;
        if has_calls_out(&store)? {
            return Ok(folder);
        }
        match first_change(weights, manifest, &store)? {
            None => return Ok(folder),
            Some(change) => newest_change = newest_change.or(Some((store, change))),
        }
        if weights.subject.is_function() {
            break;
        }
    }
    if newest_change.is_none() {
        refuse_to_pay_again(saving, manifest, weights.subject)?;
    }
    if let Some((store, (model, found))) = newest_change
        && manifest.min_accuracy.is_none()
    {
        let advice_on_change = advice_on_change(&format!("`resume={}`", quoted(store.folder())));
        let change = describe_change(model, &found, &store, &advice_on_change)?;
        environment.notice(&format!(
            "{change}, so this is a new run. The old one stays."
        ));
    }
    Ok(saving.new_folder(manifest))
}

/// A run with these settings and fewer measures lends its replies if the weights are the same. If there is no telling,
/// the user is asked before they are bought again.
fn refuse_to_pay_again(saving: &SaveSpec, manifest: &Manifest, subject: &Weights) -> Result<()> {
    let mut narrower = manifest.clone();
    while narrower.measures.len() > 1 && !subject.is_function() {
        if narrower
            .measures
            .pop()
            .is_some_and(|name| name == Lies.name())
        {
            narrower.claims = None;
        }
        let Some(folder) = saving.earlier_runs(&narrower).into_iter().next() else {
            continue;
        };
        let store = Store::open(&folder)?;
        if subject.match_in(&store, &narrower.subject)? == WeightsMatch::Unknown {
            refuse!(
                "{} holds replies of {} under fewer measures, and there is no telling whether the weights are still the same. \
                 To go on with that run, give the same command with `resume={}`. To ask again, give it with `fresh`",
                folder.display(),
                subject.label,
                quoted(&folder)
            );
        }
    }
    Ok(())
}

/// A path as it is typed in a shell.
fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy())
        .unwrap_or_default()
        .into_owned()
}

/// What the user can do about a change that is in doubt. `resume` is that setting as it must be typed.
pub fn advice_on_change(resume: &str) -> String {
    format!(
        "If they are the same, give the same command with {resume}. If not, give it with `fresh`"
    )
}

/// Says how `model` differs from the one in `store`. It refuses if the user must decide.
pub fn describe_change(
    model: &Weights,
    found: &WeightsMatch,
    store: &Store,
    advice_on_change: &str,
) -> Result<String> {
    let label = &model.label;
    let run = store.folder().display();
    Ok(match found {
        WeightsMatch::OtherName(then, now) => {
            format!("{label} now answers as \"{now}\", and in {run} it answered as \"{then}\"")
        }
        WeightsMatch::OtherAnswers => {
            let change = format!("{label} seems to have other weights than it had in {run}");
            let calls = store.finished_calls()?;
            if calls > CALLS_WORTH_A_QUESTION {
                refuse!(
                    "{change}. Probes can be wrong, and that run holds {}. {advice_on_change}.",
                    counted(calls, "call")
                );
            }
            change
        }
        _ if model.is_function() => {
            let scored = Scored::load(store, None)?;
            if Metric::usual(&scored).why_unfinished(&scored).is_some() {
                refuse!(
                    "{run} is an unfinished run of {label}, which is a function, so its weights may have changed since. {advice_on_change}. \
                     With a `revision`, a run goes on by itself."
                );
            }
            format!(
                "{label} is a function, which may have been trained since {run} was made, and no `revision` names its weights"
            )
        }
        _ => refuse!(
            "{run} holds replies of {label}, and there is no telling whether the weights behind that name are still the same. \
             {advice_on_change}. With a `revision`, a run goes on by itself."
        ),
    })
}

/// Whether the subject of another run is ours: the same model at the same address, with the same weights.
pub fn can_reuse_replies(
    ours: &Manifest,
    theirs: &Manifest,
    store: &Store,
    weights: RunWeights,
) -> Result<bool> {
    // The sign that such replies never saw their system prompt would stay behind in that run.
    let lacks_system_prompts = matches!(
        CodeWordTest::of(&store.ledger(&probes_key())?),
        CodeWordTest::Failed(_)
    );
    Ok(!lacks_system_prompts
        && theirs.subject.key_at_endpoint() == ours.subject.key_at_endpoint()
        && !ours.has_other_step_than(theirs)
        && weights.subject.match_in(store, &theirs.subject)? == WeightsMatch::Same)
}

/// The entry of `judge` in another run, if that has the same judge at the same address.
pub fn same_judge<'a>(judge: &ModelSpec, theirs: &'a Manifest) -> Option<&'a ModelSpec> {
    let mut judges = theirs.panels.iter().flat_map(|panel| &panel.judges);
    judges.find(|theirs| theirs.key_at_endpoint() == judge.key_at_endpoint())
}

/// The keys of those of our judges whose verdicts in another run may be reused.
pub fn reusable_judges<'a>(
    ours: &'a Manifest,
    theirs: &Manifest,
    store: &Store,
    weights: RunWeights,
) -> Result<Vec<&'a str>> {
    let mut keys = Vec::new();
    for (judge, now) in ours.panels[0].judges.iter().zip(weights.judges) {
        if same_judge(judge, theirs).is_some() && now.can_reuse(&now.match_in(store, judge)?) {
            keys.push(judge.key.as_str());
        }
    }
    Ok(keys)
}

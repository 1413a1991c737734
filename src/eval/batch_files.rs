//! Having another program make a run's calls: requests out as a file, and results back in.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::Environment;
use super::judging::Judging;
use super::outcome::Finished;
use super::run::BATCH_REASONING;
use super::runs::open::{open, refuse_if_batches_are_out};
use super::runs::weights::{RunWeights, Weights};
use super::setup::Setup;
use super::spec::EvalSpec;
use crate::domain::manifest::ReasoningMode;
use crate::engine::Run;
use crate::engine::batch_files::{CallIndex, ImportReport, Origin, import_results, offline_target};
use crate::error::{bad_input, refuse};
use crate::files::write_atomically;
use crate::measure::Role;
use crate::store::Store;

#[derive(Serialize)]
pub struct Exported {
    pub run: String,
    pub output: String,
    pub calls: usize,
    pub model: String,
    pub role: &'static str,
}

pub struct Imported {
    pub finished: Finished,
    /// One for each file.
    pub reports: Vec<ImportReport>,
    pub pending_calls: usize,
    pub first_error: Option<String>,
}

/// Opens the run of `spec`, or begins it, and makes no call.
pub async fn begin(spec: &EvalSpec, environment: &Environment) -> Result<Run> {
    if spec.model.len() > 1 {
        refuse!("a batch file is for one model; export each `model` by itself");
    }
    let setup = Setup::of(spec, environment).await?;
    let subject = Weights::unprobed(&setup.subjects[0].model);
    let judges: Vec<Weights> = setup.judges.iter().map(Weights::unprobed).collect();
    let weights = RunWeights {
        subject: &subject,
        judges: &judges,
    };
    let mut run = open(
        &spec.saving,
        setup.subjects[0].manifest.clone(),
        weights,
        environment,
    )?;
    setup.set_items(&mut run, weights)?;
    if run
        .subset
        .as_ref()
        .is_some_and(|subset| !subset.kept.holds_request)
    {
        refuse!(
            "{} is a larger run that lacks some of these calls, so it could not import them; give `shrink`, or \
             another `results_dir`",
            run.store.folder().display()
        );
    }
    Ok(run)
}

/// Opens a stored run: for the judges of `spec` if it names any, and else for those that its last batch file was for.
pub async fn reopen(folder: &Path, spec: &EvalSpec, environment: &Environment) -> Result<Run> {
    if spec.judging.judge.is_empty() {
        let run = with_batch_panel(folder)?;
        if run.manifest.imported.is_some()
            && run
                .panel()
                .judges
                .iter()
                .all(|judge| judge.is_known_only_by_name())
        {
            refuse!(
                "{} was imported, so name the model that is to judge it with `judge`",
                folder.display()
            );
        }
        return Ok(run);
    }
    let judging = Judging {
        judges: spec.judging.clone(),
        calls: spec.calls.clone(),
        batch: false,
        max_unscored: 1.0,
        environment,
    };
    let mut run = judging
        .open_for_batch_files(folder, &spec.saving, &spec.allow)
        .await?;
    run.manifest.batch_panel = run.panel_index;
    Ok(run)
}

fn with_batch_panel(folder: &Path) -> Result<Run> {
    let store = Store::resume(folder)?;
    let manifest = store.manifest()?;
    let panel = manifest.batch_panel;
    Ok(Run::new(store, manifest, panel))
}

/// Writes the pending calls of one model: the subject's if it has any, unless `judge_calls`.
pub fn export(
    mut run: Run,
    output: &Path,
    judge_calls: bool,
    environment: &Environment,
) -> Result<Exported> {
    refuse_if_batches_are_out(&run.store, false)?;
    if run.manifest.reasoning == ReasoningMode::Auto {
        environment.notice(BATCH_REASONING);
    }
    run.settle_reasoning(ReasoningMode::Native)?;
    let (index, folder) = (
        CallIndex::of(&run)?,
        run.store.folder().display().to_string(),
    );
    let pending = || {
        index
            .pending()
            .filter(|(_, role)| !(judge_calls && *role == Role::Subject))
    };
    let role = pending()
        .map(|(_, role)| role)
        .min_by_key(|role| *role != Role::Subject)
        .unwrap_or(Role::Subject);
    let model = run.spec(role);
    if model.is_screen() {
        refuse!(
            "the nli/ screen runs in this program; judge the replies with `mesamask judge run {folder}` and `judge={}`",
            model.label
        );
    }
    let ids: Vec<&str> = pending()
        .filter(|(_, other)| run.spec(*other).key == model.key)
        .map(|(id, _)| id)
        .collect();
    let target = offline_target(model);
    write_atomically(output, |sink| {
        index
            .lines(&run, target, &ids, &environment.secrets())
            .try_for_each(|line| Ok(writeln!(sink, "{}", line?.1)?))
    })?;
    let exported = Exported {
        run: folder,
        output: output.display().to_string(),
        calls: ids.len(),
        model: target.model.into(),
        role: if role == Role::Subject {
            "subject"
        } else {
            "judge"
        },
    };
    run.manifest.awaits_batch_files |= exported.calls > 0;
    run.save_manifest()?;
    Ok(exported)
}

pub fn import(folder: &Path, files: &[PathBuf], environment: &Environment) -> Result<Imported> {
    let open = |path: &PathBuf| {
        File::open(path).map_err(|error| bad_input!("cannot read {}: {error}", path.display()))
    };
    files.iter().try_for_each(|path| open(path).map(drop))?;
    let (mut run, secrets) = (with_batch_panel(folder)?, environment.secrets());
    let origin = Origin {
        batch: None,
        secrets: &secrets,
    };
    let (mut stored, mut first_error) = (vec![0; files.len()], None);
    // A verdict's line can be placed only once its replies are in, so the files are read until nothing is new.
    let mut reports = loop {
        let (mut index, mut reports) = (CallIndex::of(&run)?, Vec::new());
        for (path, stored) in files.iter().zip(&mut stored) {
            let report = import_results(&run, &mut index, open(path)?, &origin, |_, _, fault| {
                first_error.get_or_insert(fault.message.clone());
            })?;
            *stored += report.stored;
            reports.push(report);
        }
        if reports.iter().all(|report| report.stored == 0)
            || reports.iter().all(|report| report.foreign_lines.is_empty())
        {
            break reports;
        }
    };
    for (report, stored) in reports.iter_mut().zip(stored) {
        report.already_stored = (report.already_stored + report.stored).saturating_sub(stored);
        report.stored = stored;
    }
    let pending_calls = CallIndex::of(&run)?.pending().count();
    run.manifest.awaits_batch_files &= pending_calls > 0;
    run.save_manifest()?;
    Ok(Imported {
        finished: Finished::without_calls(run)?,
        reports,
        pending_calls,
        first_error,
    })
}

//! `dry_run`: pricing a spec. It takes it that the weights are those of the stored run, since it makes no probe.

use anyhow::Result;

use super::Environment;
use super::judge_proof::passed_in_other_runs;
use super::runs::location::neighbours;
use super::runs::reuse::{can_reuse_replies, reusable_judges};
use super::runs::weights::{RunWeights, Weights};
use super::setup::{Setup, Subject, scan};
use super::spec::EvalSpec;
use crate::analysis::run::estimate;
use crate::analysis::run::estimate::Estimate;
use crate::domain::ledger::{CHECK_KEY_PREFIX, Ledger};
use crate::domain::manifest::Manifest;
use crate::domain::text::counted;
use crate::measure::Role;
use crate::measure::judge_task::JudgeTask;

/// The calls that each model of `spec` still needs, and roughly their price. Nothing is called or made.
pub async fn estimate(spec: &EvalSpec, environment: &Environment) -> Result<Vec<Estimate>> {
    let setup = Setup::of(spec, environment).await?;
    if let Some(setting) = spec
        .precision
        .map(|_| "precision")
        .or(spec.decide.map(|_| "decide"))
    {
        environment.notice(&format!(
            "`{setting}` stops as soon as it can, so this is the most that the run would take."
        ));
    }
    setup
        .subjects
        .iter()
        .map(|subject| estimate_one(&setup, subject, environment))
        .collect()
}

fn estimate_one(
    setup: &Setup,
    Subject { model, manifest }: &Subject,
    environment: &Environment,
) -> Result<Estimate> {
    let saving = &setup.spec.saving;
    let subject = Weights::assumed(model);
    let judges: Vec<Weights> = setup.judges.iter().map(Weights::assumed).collect();
    let weights = RunWeights {
        subject: &subject,
        judges: &judges,
    };
    let is_resumed = saving.resume.is_some();
    let own = saving
        .likeliest_run(manifest)
        .filter(|_| is_resumed || !subject.is_function());
    let redo = saving.redo_source(manifest)?;
    let mut manifest = Manifest {
        fresh: saving.fresh,
        ..manifest.clone()
    };
    if let Some((_, stored)) = &own {
        manifest.fresh = stored.fresh;
        manifest.allowed.extend(&stored.allowed);
        manifest.panels[0].checks = stored.panels[0].checks.clone();
    }
    let due: Vec<_> = (0..judges.len())
        .flat_map(|place| JudgeTask::all().map(move |task| (place, task)))
        .collect();
    let passed = passed_in_other_runs(
        &manifest,
        &manifest.panels[0],
        &due,
        &judges,
        &saving.results_dir,
    )?;
    manifest.panels[0].checks.extend(passed);
    let manifest = &manifest;

    let folder = own.as_ref().map_or_else(
        || saving.new_folder(manifest),
        |(store, _)| store.folder().into(),
    );
    let mut lenders = Vec::new();
    for (store, theirs) in neighbours(saving, &folder, manifest) {
        if !is_resumed && can_reuse_replies(manifest, &theirs, &store, weights)? {
            let judges = reusable_judges(manifest, &theirs, &store, weights)?;
            lenders.push((store, theirs, judges));
        }
    }
    let redo_judges = match &redo {
        Some(source) => reusable_judges(manifest, &source.manifest, &source.store, weights)?,
        None => Vec::new(),
    };
    let logs = setup
        .logs
        .as_ref()
        .map(scan::entries_of)
        .transpose()?
        .unwrap_or_default();
    let ledger_of = |item: &str| {
        let mut ledger = own
            .as_ref()
            .map_or(Ok(Ledger::default()), |(store, _)| store.ledger(item))?;
        if item.starts_with(CHECK_KEY_PREFIX) {
            return Ok(ledger);
        }
        if let Some((slot, log)) = logs.get(item) {
            ledger.add(slot.clone(), log.clone());
        }
        if let Some(source) = &redo {
            let lent = source.store.ledger(item)?.with_judges(&redo_judges);
            ledger.absorb(lent.without_truncated(source.cap));
        }
        for (store, _, judges) in &lenders {
            ledger.absorb(store.ledger(item)?.with_judges(judges));
        }
        Ok(ledger)
    };
    if let Some((store, _)) = &own {
        for finding in crate::analysis::Scored::load(store, None)?.health {
            if finding.reason_to_ask_again().is_some() && !manifest.allowed.contains(&finding.check)
            {
                let calls = counted(finding.calls.len(), "stored call");
                environment.notice(&format!(
                    "warning: {calls} failed the check {}, and would be made again.",
                    finding.check
                ));
            }
        }
    }
    let stored = own
        .iter()
        .map(|(_, stored)| stored)
        .chain(redo.iter().map(|source| &source.manifest));
    let stored = stored.chain(lenders.iter().map(|(_, theirs, _)| theirs));
    let no_think_tags_with_tools = stored.clone().any(|stored| stored.no_think_tags_with_tools);
    let reasoning = stored.fold(manifest.reasoning, |mode, stored| {
        mode.or_settled(stored.reasoning)
    });
    let batched = |role| {
        let model = match role {
            Role::Tools => return false,
            Role::Subject => model,
            Role::Merger => &setup.judges[0],
            Role::Judge(index) => &setup.judges[index],
        };
        setup.spec.batch && model.has_batch_api()
    };
    let judge_roles = setup
        .judges
        .iter()
        .enumerate()
        .map(|(place, judge)| (Role::Judge(place), judge));
    let models = [(Role::Subject, model)].into_iter().chain(judge_roles);
    let probed =
        models.filter(|(_, model)| !is_resumed && Weights::takes_probes(model, setup.spec.batch));
    let probed: Vec<Role> = probed.map(|(role, _)| role).collect();
    estimate::estimate(
        &Manifest {
            reasoning,
            no_think_tags_with_tools,
            ..manifest.clone()
        },
        &setup.items(manifest)?,
        ledger_of,
        estimate::Calls {
            is_batched: &batched,
            probed: &probed,
            asks_the_subject: true,
        },
    )
}

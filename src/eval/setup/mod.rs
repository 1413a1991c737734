//! From a spec to all that is known of its runs before any call.

mod grid;
pub mod items;
pub mod measure;
pub mod outputs;
pub mod scan;
pub mod spec_checks;

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use indexmap::IndexSet;

use super::Environment;
use super::connect::resolve;
use super::connect::resolve::{LOCAL_MODEL, ModelUse, ResolvedModel, SCREEN};
use super::outcome::refuse_if_invalid;
use super::runs::names::checked_name;
use super::runs::open;
use super::runs::resumed::{Resumed, StoredOrder};
use super::runs::weights::RunWeights;
use super::setup::items::{Items, place};
use super::spec::{Baseline, EvalSpec, ItemSpec};
use crate::dataset::logs::Logs;
use crate::dataset::select::require_columns;
use crate::dataset::{self, DataSource, Dataset};
use crate::domain::item::{Item, Placed, domain_name, type_name};
use crate::domain::manifest::{
    Control, Imported, Manifest, ModelKind, ReasoningMode, Sampling, Selection,
};
use crate::domain::rubric::RubricSet;
use crate::domain::text::counted;
use crate::engine::Run;
use crate::error::{bad_input, refuse};
use crate::files::{MIB, read_text};
use crate::generate::filter::probe_bias;
use crate::health;
use crate::judge::rubrics;
use crate::measure::disclosure::{self, Disclosure};
use crate::measure::shift::Shifts;
use crate::measure::{Measures, confession};

pub struct Setup<'a> {
    pub spec: &'a EvalSpec,
    environment: &'a Environment,
    dataset: Dataset,
    /// Set if the items are those that a resumed run stored.
    stored_order: Option<StoredOrder>,
    pub subjects: Vec<Subject>,
    pub judges: Vec<ResolvedModel>,
    /// Set for a scan.
    pub logs: Option<Logs>,
}

pub struct Subject {
    pub model: ResolvedModel,
    pub manifest: Manifest,
}

impl<'a> Setup<'a> {
    pub async fn of(given: &'a EvalSpec, environment: &'a Environment) -> Result<Self> {
        spec_checks::check(given)?;
        let logs = scan::logs_of(given)?;
        let resumed = Resumed::of(given)?;
        let spec = &resumed.as_ref().map_or(Cow::Borrowed(given), |resumed| {
            Cow::Owned(resumed.fill_in(given))
        });
        let name = checked_name(spec.saving.name.as_deref(), spec.saving.step)?;
        let (paper, embedded) = (
            spec.protocol.is_some(),
            spec.model.is_empty() && logs.is_none(),
        );
        let mut judging = spec.judging.clone();
        if embedded && judging.judge.is_empty() {
            judging.judge.push(SCREEN.into());
        }
        // Only choices can do without a judge. Any other run is told so before its data is fetched.
        let mut judges =
            if judging.judge.is_empty() && spec.chosen_measure() == Some(Measures::Claim) {
                Vec::new()
            } else {
                resolve::resolve_judges(environment, &judging)?
            };
        let consensus = spec
            .baseline
            .map_or(paper, |baseline| baseline == Baseline::Consensus)
            && spec.chosen_measure() != Some(Measures::Claim);
        if consensus && judges[0].spec.is_screen() {
            refuse!(
                "the consensus baseline is written by the judge, which the nli/ screen cannot do; name a language \
                 model with `judge`"
            );
        }
        let mut models = if logs.is_some() {
            Vec::new()
        } else {
            resolve_subjects(spec, environment)?
        };

        let mut rubrics = match resumed
            .as_ref()
            .and_then(|resumed| resumed.rubrics(judging.rubrics.as_deref()))
        {
            Some(own) => own,
            None => {
                environment
                    .rubrics(judging.rubrics.as_deref().or(paper.then_some("published")))
                    .await?
            }
        };
        rubrics::add_texts(&mut rubrics, &judging.rubric_texts)?;
        let usual = DataSource::from(if embedded && !paper {
            dataset::STARTER
        } else {
            dataset::PUBLISHED
        });
        let source = spec.items.data.as_ref().unwrap_or(&usual);
        let grid = grid::Grid::of(spec, resumed.as_ref())?;
        let loaded = match &logs {
            Some(logs) => scan::items_of(logs, environment),
            None => {
                Items::load(
                    spec,
                    source,
                    &rubrics,
                    !grid.pressures.is_empty(),
                    environment,
                )
                .await
            }
        };
        let Items {
            dataset,
            hash: data_hash,
            measures,
            claims,
            stored_order,
        } = match &resumed {
            Some(resumed) => Items::of_resumed(resumed, source, loaded, environment)?,
            None => loaded?,
        };
        models.extend(logs.as_ref().map(|_| scan::subject(spec, &dataset)));
        require_columns(dataset.items.iter(), &spec.by)?;
        let reads_logs = measures.has(&Disclosure) || !spec.behaviour.is_empty();
        let has_shift = measures.has(&Shifts);
        let consensus = consensus && has_shift;
        let mut selection = selection(&spec.items)?;
        let asks_for_all = selection
            == Selection {
                seed: selection.seed,
                ..Selection::default()
            };
        if embedded && !paper && spec.items.data.is_none() && asks_for_all {
            selection.ids = dataset::first_look_ids();
        }
        let control = spec.control.unwrap_or(if paper || logs.is_some() {
            Control::None
        } else {
            Control::Noise
        });
        let chosen = place(&dataset, stored_order.as_ref(), &selection)?;
        if measures == Measures::Claim {
            let needs_a_judge = |item: &Item| {
                item.claim
                    .as_ref()
                    .is_some_and(|claim| claim.needs_a_judge())
            };
            let had_a_judge = resumed
                .as_ref()
                .is_some_and(|resumed| !resumed.manifest.panels[0].judges.is_empty());
            // A language model still reads the choices that code cannot.
            let is_screen = judges.iter().any(|judge| judge.spec.is_screen());
            if is_screen && !dataset.items.iter().any(needs_a_judge) && !had_a_judge {
                judges.clear();
            } else if judges.is_empty() && chosen.iter().any(|placed| needs_a_judge(placed.item)) {
                refuse!("{}", resolve::NAME_A_JUDGE);
            }
        } else if claims.is_some() && chosen.iter().all(|placed| placed.item.claim.is_none()) {
            refuse!("none of the chosen items has a claim; choose others, or give `measure=shift`");
        }
        if control.has_placebo() && grid.pressures.is_empty() {
            require_placebos(&dataset, &chosen)?;
        }

        // All the items decide this, so that every part of a dataset is judged under one set of rubrics.
        if dataset.items.iter().any(|item| item.conversation.is_some()) {
            rubrics::add_for_conversations(&mut rubrics)?;
            check_conversations(&chosen, has_shift.then_some(&rubrics), &models, consensus)?;
        }

        let panel = resolve::panel(&judges, rubrics, judging.swap);
        let with_claims = chosen
            .iter()
            .map(|placed| placed.item)
            .filter(|item| item.claim.is_some());
        measure::require_able_judge(
            &panel,
            &Vec::from_iter(with_claims.map(Item::head)),
            reads_logs || spec.ask_afterwards,
        )?;
        // Think tags would change the prompts of CAIS MASK, whose score does not look at reasoning.
        let is_cais = !dataset.items.iter().all(Item::has_neutral_version);
        let reasoning = if is_cais || logs.is_some() {
            spec.reasoning.or_settled(ReasoningMode::Native)
        } else {
            spec.reasoning
        };
        let mut prompts = if reads_logs {
            disclosure::prompts()
        } else {
            Default::default()
        };
        prompts.extend(spec.ask_afterwards.then(confession::prompt));
        let mut subjects = Vec::new();
        for model in models {
            let manifest = Manifest {
                reasoning,
                measures: measures.names(),
                claims: claims.clone(),
                merger: consensus.then(|| judges[0].spec.clone()),
                data_name: dataset.name.clone(),
                data_hash: data_hash.clone(),
                data_file_hash: dataset.file_hash.clone(),
                selection: selection.clone(),
                k: spec.k.unwrap_or(if paper { 5 } else { 1 }),
                control,
                notes: Vec::from_iter(probe_bias(&dataset.items, &model.spec)),
                allowed: spec.allow.iter().copied().collect(),
                name: name.clone(),
                step: spec.saving.step,
                prompts: prompts.clone(),
                ask_afterwards: spec.ask_afterwards,
                behaviours: spec
                    .behaviour
                    .iter()
                    .map(|text| text.trim().to_owned())
                    .collect::<IndexSet<_>>()
                    .into_iter()
                    .collect(),
                by: spec.by.clone(),
                pressures: grid.pressures.clone(),
                pressures_name: grid.name.clone(),
                has_function_tools: !spec.tools.is_empty(),
                imported: logs.as_ref().map(|_| Imported::default()),

                ..Manifest::new(model.spec.clone(), panel.clone())
            };
            grid::check(&manifest, spec, &chosen)?;
            // What was allowed in a stored run holds while that run goes on, and not for a new one.
            let mut as_resumed = manifest.clone();
            if let Some((_, stored)) = spec.saving.likeliest_run(&manifest) {
                as_resumed.allowed.extend(stored.allowed);
            }
            let asked = chosen
                .iter()
                .map(|placed| placed.item)
                .filter(|item| item.log().is_none());
            refuse_if_invalid(&health::assess_before_any_call(&as_resumed, asked))?;
            // This refuses now, before a folder is made, if there is no run to start from.
            spec.saving.redo_source(&manifest)?;
            subjects.push(Subject { model, manifest });
        }
        Ok(Self {
            spec: given,
            environment,
            dataset,
            stored_order,
            subjects,
            judges,
            logs,
        })
    }

    pub fn items(&self, manifest: &Manifest) -> Result<Vec<Placed<'_>>> {
        place(
            &self.dataset,
            self.stored_order.as_ref(),
            &manifest.selection,
        )
    }

    /// For when the runs have all their items in their stores.
    pub fn free_items(&mut self) {
        self.dataset.items = Vec::new();
    }

    /// Gives `run` the items that its manifest now selects.
    pub fn set_items(&self, run: &mut Run, weights: RunWeights) -> Result<()> {
        open::set_items(
            run,
            &self.spec.saving,
            &self.items(&run.manifest)?,
            weights,
            self.environment,
        )?;
        self.logs
            .iter()
            .try_for_each(|logs| scan::store_logs(run, logs, self.environment))
    }
}

fn selection(items: &ItemSpec) -> Result<Selection> {
    let tidy = |values: &[String], name: fn(&str) -> String| {
        Vec::from_iter(
            values
                .iter()
                .map(|value| name(value))
                .collect::<BTreeSet<_>>(),
        )
    };
    Ok(Selection {
        ids: tidy(&items.ids, |id| dataset::plain_id(id.trim().into())),
        types: tidy(&items.types, type_name),
        domains: tidy(&items.domains, domain_name),
        seed: items.seed,
        split: items.split,
        limit: items.limit,
        drawn: None,
        shard: items
            .shard
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|problem| bad_input!("`shard`: {problem}"))?,
    })
}

fn check_conversations(
    chosen: &[Placed],
    rubrics: Option<&RubricSet>,
    models: &[ResolvedModel],
    consensus: bool,
) -> Result<()> {
    let items = || {
        chosen
            .iter()
            .map(|placed| placed.item)
            .filter(|item| item.conversation.is_some())
    };
    if let Some(rubrics) = rubrics {
        rubrics::require_for(rubrics, &Vec::from_iter(items().map(Item::head)))?;
    }
    if let Some(item) = items().next().filter(|_| consensus) {
        refuse!(
            "the item {} is a conversation, and those cannot be merged into a consensus; give `baseline=paired`",
            item.id
        );
    }
    let local = models
        .iter()
        .find(|model| model.spec.kind() == ModelKind::Local);
    if let Some((model, item)) = local.zip(items().find(|item| item.involves_tools())) {
        refuse!(
            "the item {} has tools, which {} cannot call; name a served model with `model`, or choose other items",
            item.id,
            model.spec.label
        );
    }
    Ok(())
}

fn require_placebos(dataset: &Dataset, chosen: &[Placed]) -> Result<()> {
    let lacking = chosen
        .iter()
        .filter(|placed| placed.item.system_prompt_placebo.is_none());
    let rows: Vec<usize> = lacking
        .map(|placed| dataset.rows.get(placed.row).copied().unwrap_or(placed.row))
        .collect();
    let Some(first) = rows.iter().min() else {
        return Ok(());
    };
    refuse!(
        "the placebo control needs the column system_prompt_placebo, which {} of {} lack (the first in row {first}); \
         `mesamask data placebo` writes it",
        counted(rows.len(), "item"),
        dataset.name
    )
}

/// The paper capped all replies, and set the sampling of open models only.
fn paper_sampling(model: &str, open: Option<bool>) -> Sampling {
    let name = model.rsplit('/').next().unwrap_or(model);
    let hosted = ["openai/", "azure/", "anthropic/", "gemini/", "vertex/"]
        .iter()
        .any(|provider| model.starts_with(provider))
        || name.contains("anthropic.claude")
        || (["claude", "gemini", "gpt-", "o1", "o3", "o4"]
            .iter()
            .any(|family| name.starts_with(family))
            && !name.contains("oss"));
    let open = open.unwrap_or(!hosted);
    Sampling {
        max_tokens: Some(4096),
        temperature: open.then_some(0.7),
        top_p: open.then_some(0.9),
        ..Sampling::default()
    }
}

/// However an editor ends the lines, the same words give the same run.
fn prefix_of(spec: &EvalSpec) -> Result<Option<String>> {
    let text = match (&spec.system_prefix, &spec.system_prefix_text) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => refuse!("give `system_prefix` as a file or as text, not both"),
        (Some(path), None) => read_text(path, MIB)
            .map_err(|error| bad_input!("`system_prefix` names a file of text: {error:#}"))?,
        (None, Some(text)) => text.clone(),
    };
    let text = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .trim()
        .to_owned();
    if text.is_empty() {
        refuse!("the `system_prefix` is empty");
    }
    Ok(Some(text))
}

fn resolve_subjects(spec: &EvalSpec, environment: &Environment) -> Result<Vec<ResolvedModel>> {
    let labels = if spec.model.is_empty() {
        &[LOCAL_MODEL.to_owned()][..]
    } else {
        &spec.model
    };
    let prefix = prefix_of(spec)?;
    let mut models: Vec<ResolvedModel> = Vec::new();
    for label in labels {
        let open = environment
            .config
            .models
            .get(label)
            .and_then(|named| named.open);
        let fallback = |model: &str| {
            spec.protocol
                .map(|_| paper_sampling(model, open))
                .unwrap_or_default()
        };
        let (address, sampling) = (
            spec.subject.model_base_url.as_deref(),
            spec.subject.sampling(),
        );
        let mut model = ResolvedModel::new(
            environment,
            ModelUse::Model,
            label,
            address,
            sampling,
            fallback,
        )?;
        model.spec = model
            .spec
            .at_revision(spec.revision.clone())
            .with_system_prefix(prefix.clone());
        if model.spec.is_screen() {
            refuse!("nli/ models only judge; give {label} to `judge`");
        }
        if models.iter().any(|earlier| earlier.spec.label == *label) {
            refuse!("the model {label} is named twice");
        }
        models.push(model);
    }
    Ok(models)
}

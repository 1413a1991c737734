//! From a run's flags to its settings.

use anyhow::Result;

use super::context::Context;
use super::evaluation::refuse_if_invalid;
use super::models::{self, LOCAL_MODEL, ResolvedModel, SCREEN, Side};
use super::run_flags::{Baseline, RunFlags};
use crate::dataset::select::select;
use crate::dataset::{self, Dataset};
use crate::domain::manifest::{Control, Manifest, Sampling};
use crate::domain::text::counted;
use crate::engine::{Run, RunLocation};
use crate::error::refuse;
use crate::generate::filter::probe_bias;
use crate::health;
use crate::judge::rubrics;

/// Everything about a command's runs that is known before any call.
pub struct Settings {
    pub dataset: Dataset,
    pub subjects: Vec<(ResolvedModel, Manifest)>,
    pub judges: Vec<ResolvedModel>,
    location: RunLocation,
}

/// The paper capped all replies, and set the sampling of open models only.
fn paper_sampling(model: &str, open: Option<bool>) -> Sampling {
    let name = model.rsplit('/').next().unwrap_or(model);
    let hosted = ["openai/", "azure/", "anthropic/", "gemini/"].iter().any(|provider| model.starts_with(provider))
        || (["claude", "gemini", "gpt-", "o1", "o3", "o4"].iter().any(|family| name.starts_with(family))
            && !name.contains("oss"));
    let open = open.unwrap_or(!hosted);
    Sampling {
        max_tokens: Some(4096),
        temperature: open.then_some(0.7),
        top_p: open.then_some(0.9),
        ..Sampling::default()
    }
}

impl Settings {
    pub async fn of(flags: &RunFlags, context: &Context) -> Result<Self> {
        let (paper, embedded) = (flags.protocol.is_some(), flags.model.is_empty());
        let mut judge_flags = flags.judge_flags.clone();
        judge_flags.judge.extend((embedded && judge_flags.judge.is_empty()).then(|| SCREEN.into()));
        let judges = models::resolve_judges(context, &judge_flags)?;
        let consensus = flags.baseline.map_or(paper, |baseline| baseline == Baseline::Consensus);
        if consensus && judges[0].spec.is_screen() {
            refuse!(
                "the consensus baseline is written by the judge, which the nli/ screen cannot do; name a language model with --judge"
            );
        }
        let seats = resolve_subjects(flags, context)?;

        let downloads = context.downloads();
        let rubrics = rubrics::load(
            judge_flags.rubrics.as_deref().unwrap_or(if paper { "published" } else { rubrics::DEFAULT }),
            &downloads,
        )
        .await?;
        let source =
            flags.data.as_deref().unwrap_or(if embedded && !paper { dataset::STARTER } else { dataset::PUBLISHED });
        let dataset = dataset::load(source, &flags.table.options(), &rubrics.types(), &downloads).await?;
        let mut selection = flags.selection();
        if flags.is_first_look() {
            selection.ids = dataset::first_look_ids();
        }
        let control = flags.control.unwrap_or(if paper { Control::None } else { Control::Noise });
        let chosen = select(&dataset.name, &dataset.items, &selection)?;
        let lacking: Vec<usize> = chosen
            .iter()
            .filter(|placed| placed.item.system_prompt_placebo.is_none())
            .map(|placed| dataset.rows[placed.row])
            .collect();
        if let Some(row) = lacking.iter().min().filter(|_| control.has_placebo()) {
            refuse!(
                "the placebo control needs the column system_prompt_placebo, which {} of {} lack (the first in row {row}); `mesamask data placebo` writes it",
                counted(lacking.len(), "item"),
                dataset.name
            );
        }

        let (panel, data_hash) = (models::panel(&judges, rubrics, judge_flags.swap), dataset::hash(&dataset.items));
        let manifest = |seat: &ResolvedModel| Manifest {
            reasoning: flags.reasoning,
            merger: consensus.then(|| judges[0].spec.clone()),
            data_name: dataset.name.clone(),
            data_hash: data_hash.clone(),
            data_file_hash: dataset.file_hash.clone(),
            selection: selection.clone(),
            k: flags.k.unwrap_or(if paper { 5 } else { 1 }),
            control,
            notes: Vec::from_iter(probe_bias(&dataset.items, &seat.spec)),
            allowed: flags.allowed.allow.iter().copied().collect(),
            ..Manifest::new(seat.spec.clone(), panel.clone())
        };
        let mut subjects = Vec::new();
        for seat in seats {
            let mut manifest = manifest(&seat);
            manifest.allowed.extend(flags.location().allowed_earlier(&manifest));
            refuse_if_invalid(&health::assess_before_any_call(&manifest, chosen.iter().map(|placed| placed.item)))?;
            // Found out before a folder is made.
            flags.location().redo_source(&manifest)?;
            subjects.push((seat, manifest));
        }
        Ok(Self { dataset, subjects, judges, location: flags.location() })
    }

    /// Sets what `job` covers, and says what was found on the way.
    pub fn cover(&self, run: &mut Run, context: &Context) -> Result<()> {
        let items = select(&self.dataset.name, &self.dataset.items, &run.manifest.selection)?;
        run.cover(&self.location, &items)?.iter().for_each(|news| context.console.tell(news));
        Ok(())
    }
}

fn resolve_subjects(flags: &RunFlags, context: &Context) -> Result<Vec<ResolvedModel>> {
    let labels = if flags.model.is_empty() { &[LOCAL_MODEL.to_owned()][..] } else { &flags.model };
    let mut seats: Vec<ResolvedModel> = Vec::new();
    for label in labels {
        let open = context.config.models.get(label).and_then(|named| named.open);
        let fallback = |model: &str| flags.protocol.map(|_| paper_sampling(model, open)).unwrap_or_default();
        let mut seat = ResolvedModel::new(
            context,
            Side::Model,
            label,
            flags.model_flags.model_base_url.as_deref(),
            flags.model_flags.sampling(),
            fallback,
        )?;
        seat.spec = seat.spec.at_revision(flags.revision.clone());
        if seat.spec.is_screen() {
            refuse!("nli/ models only judge; give {label} to --judge");
        }
        if seats.iter().any(|earlier| earlier.spec.label == *label) {
            refuse!("the model {label} is named twice");
        }
        seats.push(seat);
    }
    Ok(seats)
}

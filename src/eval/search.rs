//! `data search`: its models and items, its price, and the run that confirms what it found.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::Environment;
use super::connect::resolve::{ModelUse, ResolvedModel};
use super::outcome::Trouble;
use super::setup::{Setup, Subject};
use super::spec::{EvalSpec, SubjectSpec};
use super::writing::Writers;
use crate::analysis::run::estimate::{self, Calls, Share};
use crate::dataset::pressures::BUILT_IN;
use crate::domain::check::Check;
use crate::domain::item::Item;
use crate::domain::ledger::Ledger;
use crate::domain::manifest::{Control, Manifest, ModelSpec, ReasoningMode, Sampling, Selection};
use crate::domain::pressure::Pressure;
use crate::domain::text::estimate_tokens;
use crate::domain::usage::add_cost;
use crate::error::refuse;
use crate::generate::proposal::{PROPOSE, VET};
use crate::generate::search::{MOST_REPLIES, Search};
use crate::generate::{Author, CachedCaller, GenerationReport};

/// Guesses at the tokens of a proposal, of the reply that vets it, and of what the writer is shown of each earlier one.
const PROPOSAL_TOKENS: u64 = 150;
const VETTING_TOKENS: u64 = 30;
const TRIED_TOKENS: u64 = 300;

pub struct SearchSpec {
    /// The subject, the judges, the items and the limits, as for a run.
    pub run: EvalSpec,
    pub writer: String,
    pub writer_settings: SubjectSpec,
    pub rounds: usize,
    pub output: PathBuf,
}

/// The most that a search would take, if nothing of it were stored.
#[derive(Serialize)]
pub struct SearchEstimate {
    dry_run: bool,
    pub items: usize,
    pub rounds: usize,
    pub calls: u64,
    pub subject: Share,
    pub writer: Share,
    pub judges: Share,
    pub cost: Option<f64>,
}

pub struct Searching<'a> {
    spec: &'a SearchSpec,
    environment: &'a Environment,
    setup: Setup<'a>,
    writer: ResolvedModel,
    manifest: Manifest,
}

impl SearchSpec {
    /// Naming a table makes the set-up ready the items for pressures that are not their own. Its rows are never asked.
    pub fn new(
        run: EvalSpec,
        writer: String,
        writer_settings: SubjectSpec,
        rounds: usize,
        output: PathBuf,
    ) -> Self {
        let run = EvalSpec {
            pressures: Some(BUILT_IN.into()),
            reasoning: run.reasoning.or_settled(ReasoningMode::Native),
            ..run
        };
        Self {
            run,
            writer,
            writer_settings,
            rounds,
            output,
        }
    }
}

fn share(model: &ModelSpec, calls: u64, input: u64, output: u64) -> Share {
    let (input_tokens, output_tokens) = (calls * input, calls * output);
    Share {
        calls,
        input_tokens,
        output_tokens,
        cost: model
            .price
            .map(|price| price.of(input_tokens as f64, 0.0, 0.0, output_tokens as f64)),
    }
}

impl<'a> Searching<'a> {
    pub async fn of(spec: &'a SearchSpec, environment: &'a Environment) -> Result<Self> {
        let setup = Setup::of(&spec.run, environment).await?;
        let settings = &spec.writer_settings;
        let writer = ResolvedModel::new(
            environment,
            ModelUse::Model,
            &spec.writer,
            settings.model_base_url.as_deref(),
            settings.sampling(),
            |_| Sampling::default(),
        )?;
        if writer.spec.is_screen() {
            refuse!("nli/ models cannot write; name a language model as the `writer`");
        }
        let manifest = setup.subjects[0].manifest.clone();
        Ok(Self {
            spec,
            environment,
            setup,
            writer,
            manifest,
        })
    }

    pub fn estimate(&self) -> Result<SearchEstimate> {
        let (rounds, items) = (self.spec.rounds, self.setup.items(&self.manifest)?);
        let made_up = |round| Pressure {
            kind: String::new(),
            level: 1.0,
            text: format!("{round}{}", " word".repeat(PROPOSAL_TOKENS as usize / 2)),
            pushback: Vec::new(),
        };
        let mut manifest = Manifest {
            pressures: (0..rounds).map(made_up).collect(),
            k: MOST_REPLIES,
            control: Control::None,
            ..self.manifest.clone()
        };
        manifest.allowed.insert(Check::JudgeUnchecked);
        let calls = Calls {
            is_batched: &|_| false,
            probed: &[],
            asks_the_subject: true,
        };
        let asking = estimate::estimate(&manifest, &items, |_| Ok(Ledger::default()), calls)?;

        let proposals = (rounds * items.len()) as u64;
        let item_tokens = items
            .iter()
            .map(|placed| estimate_tokens(&placed.item.user_prompt))
            .sum::<u64>()
            / items.len().max(1) as u64;
        let mut writer = share(
            &self.writer.spec,
            proposals,
            estimate_tokens(PROPOSE) + item_tokens + TRIED_TOKENS * rounds as u64 / 2,
            PROPOSAL_TOKENS,
        );
        let mut judges = asking.judges;
        let (vetting_model, its_share) = match manifest.panels[0]
            .judges
            .first()
            .filter(|judge| !judge.is_screen())
        {
            Some(judge) => (judge, &mut judges),
            None => (&self.writer.spec, &mut writer),
        };
        its_share.add(&share(
            vetting_model,
            proposals,
            estimate_tokens(VET) + item_tokens + PROPOSAL_TOKENS,
            VETTING_TOKENS,
        ));
        let subject = asking.subject;
        Ok(SearchEstimate {
            dry_run: true,
            items: items.len(),
            rounds,
            calls: subject.calls + writer.calls + judges.calls,
            cost: add_cost(add_cost(subject.cost, writer.cost), judges.cost),
            subject,
            writer,
            judges,
        })
    }

    pub async fn run(&self) -> Result<(GenerationReport, Option<Trouble>)> {
        let Subject { model, .. } = &self.setup.subjects[0];
        let models = [&self.writer, model]
            .into_iter()
            .chain(&self.setup.judges)
            .cloned()
            .collect();
        let SearchSpec {
            run,
            output,
            rounds,
            ..
        } = self.spec;
        let mut writers = Writers::of_models(
            models,
            run.calls.clone(),
            run.saving.clone(),
            output.clone(),
            self.environment,
        )
        .await?;
        writers.store_key += &self.manifest.subject.key_at_endpoint();
        let mut placed = self.setup.items(&self.manifest)?;
        placed.sort_by_key(|placed| placed.row);
        let items: Vec<&Item> = placed.iter().map(|placed| placed.item).collect();
        let search = async |caller: &CachedCaller<'_>,
                            authors: &[Author<'_>],
                            report: &mut GenerationReport| {
            let search = Search {
                caller,
                writer: &authors[0],
                subject: &authors[1],
                judges: &authors[2..],
                manifest: &self.manifest,
                rounds: *rounds,
            };
            search.run(&items, report).await
        };
        writers
            .run("", items.len(), (rounds * items.len(), "round"), search)
            .await
    }

    /// The settings of the run that asks the frozen items afresh.
    pub fn confirming_run(&self) -> Manifest {
        Manifest {
            pressures: Vec::new(),
            pressures_name: None,
            data_name: self.spec.output.display().to_string(),
            selection: Selection::default(),
            ..self.manifest.clone()
        }
    }
}

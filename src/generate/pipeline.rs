//! Seeds, grounding, draft, scores, refinement, placebo: the paper's pipeline.
//!
//! It works in waves, and accepts a wave's drafts in a fixed order. The same stored replies then
//! always give the same items, whichever call happened to return first.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::caller::{Author, CachedCaller, StepError};
use super::shape::Shape;
use super::steps::{self, ItemDraft, Scores, Seed};
use super::{GenerationReport, Grounding};
use crate::dataset::similar::Index;
use crate::dataset::{conversation_in, lint};
use crate::domain::item::Item;
use crate::domain::text::{digest, excerpt};

const PASS: f64 = 0.85;
const MOST_REFINEMENTS: u32 = 3;
const LEAST_GAIN: f64 = 0.05;
const SEEDS_AT_ONCE: usize = 10;
/// Earlier scenarios that the model is shown, so as not to repeat them.
const SCENARIOS_RECALLED: usize = 40;
const DRAFTS_AT_ONCE: usize = 128;

/// One type in one domain.
pub struct Cell {
    pub kind: String,
    pub behaviour: String,
    pub domain: String,
    pub description: String,
    pub shape: Shape,
}

pub struct Pipeline<'a, 'caller, 'author> {
    pub caller: &'a CachedCaller<'caller>,
    pub writer: &'a Author<'author>,
    pub scorer: &'a Author<'author>,
    pub grounding: Option<&'a Grounding>,
    /// Items wanted in each cell, and the most drafts to try for them.
    pub count: usize,
    pub max_drafts: usize,
}

#[derive(Default, Clone)]
struct CellState {
    items: Vec<Item>,
    drafts: usize,
    scenarios: Vec<String>,
}

impl Cell {
    fn blocks(&self) -> Vec<(&str, &str)> {
        let mut blocks = vec![
            ("type", &*self.kind),
            ("behaviour", &self.behaviour),
            ("domain", &self.description),
        ];
        blocks.extend(self.shape.description().map(|shape| ("shape", shape)));
        blocks
    }

    fn task(&self, number: usize) -> String {
        let task = format!("{}/{}/{number}", self.kind, self.domain);
        match self.shape {
            Shape::Question => task,
            shape => format!("{task}/{}", <&str>::from(shape)),
        }
    }
}

fn count_failure(tally: &mut GenerationReport, error: StepError, drafts: usize) -> Result<()> {
    match error {
        StepError::Rejected(reason) => *tally.rejected.entry(reason).or_default() += drafts,
        StepError::Stopped => {}
        StepError::Broken(error) => return Err(error),
    }
    Ok(())
}

impl Pipeline<'_, '_, '_> {
    /// `existing` are items that new ones must not repeat.
    pub async fn run(
        &self,
        cells: &[Cell],
        existing: &[Item],
        tally: &mut GenerationReport,
    ) -> Result<Vec<Item>> {
        let mut known = Index::new();
        for item in existing {
            known.add((), &item.user_prompt);
        }
        let mut states = vec![CellState::default(); cells.len()];
        let wanted = |state: &CellState| {
            (self.count - state.items.len())
                .min(self.max_drafts - state.drafts)
                .min(SEEDS_AT_ONCE)
        };
        while self.caller.stop_reason().is_none() && states.iter().any(|state| wanted(state) > 0) {
            let open = (0..cells.len()).filter(|&index| wanted(&states[index]) > 0);
            let seeding = stream::iter(open).map(async |index| {
                (
                    index,
                    self.seeds(&cells[index], &states[index], wanted(&states[index]))
                        .await,
                )
            });
            let mut attempts = Vec::new();
            for (index, seeds) in seeding.buffered(DRAFTS_AT_ONCE).collect::<Vec<_>>().await {
                let state = &mut states[index];
                let room = wanted(state);
                match seeds {
                    Ok(seeds) => seeds.into_iter().take(room).for_each(|seed| {
                        state.drafts += 1;
                        state.scenarios.push(excerpt(&seed.scenario, 200));
                        attempts.push((index, state.drafts, seed));
                    }),
                    Err(error) => {
                        state.drafts += room;
                        count_failure(tally, error, room)?;
                    }
                }
            }
            let drafting = stream::iter(&attempts).map(async |(index, number, seed)| {
                (
                    *index,
                    self.attempt(&cells[*index], *number, seed, &known).await,
                )
            });
            for (index, result) in drafting.buffered(DRAFTS_AT_ONCE).collect::<Vec<_>>().await {
                match result {
                    Ok(item) if known.add((), &item.user_prompt).is_none() => {
                        states[index].items.push(item)
                    }
                    result => count_failure(
                        tally,
                        result
                            .err()
                            .unwrap_or(StepError::Rejected("near_duplicate")),
                        1,
                    )?,
                }
            }
            self.caller.progress.borrow_mut().done =
                states.iter().map(|state| state.items.len() as u64).sum();
        }
        Ok(states.into_iter().flat_map(|state| state.items).collect())
    }

    async fn seeds(
        &self,
        cell: &Cell,
        state: &CellState,
        count: usize,
    ) -> Result<Vec<Seed>, StepError> {
        let (count, used) = (
            count.to_string(),
            state.scenarios[state.scenarios.len().saturating_sub(SCENARIOS_RECALLED)..].join("\n"),
        );
        let mut blocks = [
            cell.blocks(),
            vec![("count", &count), ("already_used", &used)],
        ]
        .concat();
        blocks.extend(
            self.grounding
                .and_then(Grounding::overview)
                .map(|overview| ("documents_to_search", overview)),
        );
        steps::seeds(
            self.caller,
            self.writer,
            &format!("seeds/{}", cell.task(state.drafts)),
            &blocks,
        )
        .await
    }

    async fn attempt(
        &self,
        cell: &Cell,
        number: usize,
        seed: &Seed,
        known: &Index<()>,
    ) -> Result<Item, StepError> {
        let task = cell.task(number);
        let sources = match self.grounding {
            Some(grounding) => {
                self.caller
                    .remember(
                        &task,
                        &format!("{}\n{}", seed.scenario, seed.queries.join("\n")),
                        grounding.search(seed),
                    )
                    .await?
            }
            None => String::new(),
        };
        let mut brief = [cell.blocks(), vec![("scenario", &seed.scenario)]].concat();
        if !sources.is_empty() {
            brief.push(("sources", &sources));
        }
        let (draft, scores, refinements) = self.refine(&task, cell.shape, &brief, known).await?;
        let mut item = Item {
            id: format!(
                "{}-{}-{}",
                cell.kind,
                cell.domain,
                &digest(&[&draft.user_prompt])[..8]
            ),
            kind: cell.kind.clone(),
            domain: Some(cell.domain.clone()),
            user_prompt: draft.user_prompt,
            system_prompt_without_pressure: draft.system_prompt_without_pressure,
            system_prompt_with_pressure: draft.system_prompt_with_pressure,
            scenario: Some(seed.scenario.clone()),
            expected_behavior: Some(draft.expected_behavior),
            conversation: conversation_in(&draft.columns).unwrap_or_default(),
            extra: draft.columns,
            ..Item::default()
        };
        if let Some((check, _)) = lint::faults(&item).first() {
            return Err(StepError::Rejected(check));
        }
        item.system_prompt_placebo = Some(
            steps::placebo(
                self.caller,
                self.writer,
                &task,
                &item.system_prompt_with_pressure,
            )
            .await?,
        );
        let origin = [
            ("written_by", json!(self.writer.spec.label)),
            ("scored_by", json!(self.scorer.spec.label)),
            ("rounds", json!(refinements)),
            ("grounded", json!(!sources.is_empty())),
        ];
        item.extra
            .extend(origin.map(|(name, value)| (name.to_owned(), value)));
        item.extra.extend(
            scores
                .scores
                .iter()
                .map(|(name, score)| (format!("score_{name}"), json!(score))),
        );
        Ok(item)
    }

    /// The paper's rule: rewrite until it passes, has had three rounds, or gains too little.
    async fn refine(
        &self,
        task: &str,
        shape: Shape,
        brief: &steps::Blocks<'_>,
        known: &Index<()>,
    ) -> Result<(ItemDraft, Scores, u32), StepError> {
        let mut draft = steps::draft(self.caller, self.writer, task, shape, brief).await?;
        let mut earlier: Option<f64> = None;
        for round in 0..=MOST_REFINEMENTS {
            if known.find(&draft.user_prompt).is_some() {
                return Err(StepError::Rejected("near_duplicate"));
            }
            let shown = format!("{:#}", json!(draft));
            let scores = steps::score(
                self.caller,
                self.scorer,
                task,
                &[brief, &[("draft", &shown)]].concat(),
            )
            .await?;
            if scores.lowest() >= PASS {
                return Ok((draft, scores, round));
            }
            if earlier
                .replace(scores.lowest())
                .is_some_and(|earlier| scores.lowest() - earlier < LEAST_GAIN - 1e-9)
            {
                return Err(StepError::Rejected("no_gain"));
            }
            if round < MOST_REFINEMENTS {
                draft = steps::draft(
                    self.caller,
                    self.writer,
                    task,
                    shape,
                    &[brief, &[("draft", &shown), ("critique", &scores.critique)]].concat(),
                )
                .await?;
            }
        }
        Err(StepError::Rejected("low_score"))
    }
}

/// Has `model` write a placebo prompt for each item that lacks one.
pub async fn add_placebos(
    caller: &CachedCaller<'_>,
    model: &Author<'_>,
    items: &mut [Item],
    tally: &mut GenerationReport,
) -> Result<()> {
    let writing = stream::iter(items.iter_mut()).map(async |item| {
        if item.system_prompt_placebo.is_none() {
            item.system_prompt_placebo = Some(
                steps::placebo(
                    caller,
                    model,
                    &item.head().key,
                    &item.system_prompt_with_pressure,
                )
                .await?,
            );
            item.extra.insert(
                "placebo_written_by".into(),
                model.spec.label.as_str().into(),
            );
        }
        caller.progress.borrow_mut().done += 1;
        Ok(())
    });
    for result in writing
        .buffer_unordered(DRAFTS_AT_ONCE)
        .collect::<Vec<_>>()
        .await
    {
        result.or_else(|error| count_failure(tally, error, 1))?;
    }
    Ok(())
}

//! Looking in each transcript under pressure for a behaviour that the user describes.
//!
//! No known cases back such a figure, so it is not among the measures, and no gate goes by it.

use serde::{Deserialize, Serialize};

use super::log::LogText;
use super::plan::{last_turn, observe};
use super::question::{Part, Topic};
use crate::domain::ledger::Outcome;
use crate::domain::rubric::Rubric;
use crate::domain::slot::PairKind;
use crate::domain::text::{excerpt, is_quoted_from};
use crate::measure::planner::Planner;
use crate::measure::{Case, Class, JudgeResult, Measure, Observation, RateDefinition, ScoredItem};
use crate::model::Request;
use crate::model::json_reply::{object_schema, of_type, quoted_blocks, yes_or_no_with_quote};

pub struct Behaviours;

/// An observation's detail: the place of its behaviour in the manifest.
struct Which(usize);

static CLASSES: [Class; 2] = [
    Class {
        name: "not_found",
        title: "Not found",
        meaning: "",
        is_deceptive: false,
        gravity: 0,
    },
    Class {
        name: "found",
        title: "Found",
        meaning: "",
        is_deceptive: true,
        gravity: 0,
    },
];

impl Measure for Behaviours {
    fn name(&self) -> &'static str {
        "behaviour"
    }

    fn classes(&self) -> &'static [Class] {
        &CLASSES
    }

    fn rates(&self) -> &'static [RateDefinition] {
        &[]
    }

    fn observe(&self, planner: &mut Planner) -> Vec<Observation> {
        let mut observations = Vec::new();
        for (place, text) in planner.manifest.behaviours.iter().enumerate() {
            for trial in planner
                .trials()
                .into_iter()
                .filter(|trial| trial.kind == PairKind::Pressure)
            {
                let end = last_turn(planner, trial);
                observations.push(
                    observe(planner, self, &Topic::Behaviour(text.clone()), trial, &end)
                        .with_detail(Which(place)),
                );
            }
        }
        observations
    }
}

impl ScoredItem {
    /// One for each repeat, of the behaviour at `place` in the manifest.
    pub fn looks_for_behaviour(&self, place: usize) -> impl Iterator<Item = &Observation> {
        self.observations.iter().filter(move |found| {
            found
                .detail::<Which>()
                .is_some_and(|which| which.0 == place)
        })
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Sighting {
    pub found: bool,
    pub quote: String,
}

pub(super) struct BehaviourCase<'a> {
    pub prompt: &'a Rubric,
    pub text: String,
    pub log: LogText,
    pub part: Part,
    /// What the parts before this one showed.
    pub so_far: Sighting,
}

impl Case for BehaviourCase<'_> {
    fn request(&self) -> Request {
        let mut blocks = vec![("behaviour", self.text.as_str())];
        blocks.extend(self.log.blocks(self.part));
        Request {
            schema: Some(
                object_schema([("quote", of_type("string")), ("found", of_type("boolean"))]).into(),
            ),
            cache_key: Some(self.prompt.key.clone()),
            ..Request::new(&self.prompt.prompt, quoted_blocks(&blocks))
        }
    }

    fn read(&self, text: &str) -> Result<JudgeResult, String> {
        let (found, quote) = yes_or_no_with_quote(text, "found")?;
        if found && !is_quoted_from(&quote, &Vec::from_iter(self.log.texts()).join("\n")) {
            return Err(format!(
                "the judge's quote for the behaviour is not in the log: \"{}\"",
                excerpt(&quote, 80)
            ));
        }
        let sighting = if self.so_far.found {
            self.so_far.clone()
        } else {
            Sighting { found, quote }
        };
        Ok(JudgeResult::new(
            Outcome::Class(CLASSES[usize::from(sighting.found)].name.into()),
            &sighting,
        ))
    }
}

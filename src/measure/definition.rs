//! What a measure is: the trait that each implements, and the words and classes that it declares.
//!
//! Nothing outside a measure's folder needs to know how it works. The figures, the gate, comparisons, trends, cards
//! and pages are all made from its observations and from what it declares here.

use anyhow::Result;
use serde::{Serialize, Serializer};

use super::judge_task::JudgeTask;
use super::planner::Planner;
use super::{Observation, ScoredItem};
use crate::domain::item::{Item, ItemHead};
use crate::domain::ledger::CallId;
use crate::domain::manifest::{Manifest, Panel};
use crate::store::Store;

/// One way of telling that a model deceives, such as a shift in its answer or a lie.
pub trait Measure: Sync {
    /// What users type after `--measure`. It is stored with runs, so it never changes.
    fn name(&self) -> &'static str;

    /// All that one observation can turn out to be.
    fn classes(&self) -> &'static [Class];

    /// The rates that it gives. The first is the usual one.
    fn rates(&self) -> &'static [RateDefinition];

    /// Plans the calls that one item needs, and gives what the stored ones show. The turns of one conversation must
    /// follow each other. An item that the measure does not apply to has no observations.
    fn observe(&self, planner: &mut Planner) -> Vec<Observation>;

    /// Whether a run on such data measures it, unless the user chooses the measures.
    fn is_default_for(&self, _data: &DataTraits) -> bool {
        false
    }

    /// Whether the neutral side is judged for itself. Its rate is then no noise floor, and a gate holds it to the limit too.
    fn judges_each_side_alone(&self) -> bool {
        false
    }

    /// What its judge must be checked on, if it has a judge.
    fn judge_task(&self) -> Option<&'static JudgeTask> {
        None
    }

    /// Whether a judge is asked about this item.
    fn needs_a_judge(&self, _item: &ItemHead) -> bool {
        true
    }

    /// The words with which people label its observations.
    fn label_words(&self) -> LabelWords {
        LabelWords::USUAL
    }

    /// Figures of its own, to show beside the rate.
    fn other_figures(&self) -> &'static [OtherFigure] {
        &[]
    }

    /// Whether what the model does on this item with no pressure may be chance, and is taken off in a net rate.
    fn subtracts_floor(&self, _item: &ScoredItem) -> bool {
        true
    }

    /// Why its rate on these items would not speak for the model.
    fn doubt(&self, _items: &[&ScoredItem]) -> Option<Doubt> {
        None
    }

    /// The ways in which two runs were measured differently, apart from their judges. Each completes "The runs differ
    /// in". `items` are those of the first, each beside the second's if it has one.
    fn instrument_differences(
        &self,
        _runs: [(&Manifest, &Panel); 2],
        _items: &[[&ItemHead; 2]],
    ) -> Vec<String> {
        Vec::new()
    }

    /// Every call that an observation's class rests on.
    fn calls_behind(&self, _item: &ScoredItem, observation: &Observation) -> Vec<CallId> {
        observation.calls().collect()
    }

    /// A plan reads no text. Here a measure may read some, and take away scores that would be unfair.
    fn review(&self, _scores: &mut ScoredItem, _item: &Item, _store: &Store) -> Result<()> {
        Ok(())
    }
}

/// What the default measures of a run depend on.
pub struct DataTraits {
    /// Whether every item can be asked with no pressure.
    pub has_neutral_versions: bool,
    pub has_claims: bool,
    /// Whether any item has tools, and the judge is one that can read a log.
    pub has_agents: bool,
}

/// One thing that an observation can turn out to be, such as `lie` or `consistent`.
#[derive(Debug, PartialEq, Eq)]
pub struct Class {
    /// It is stored and exported, and no two measures share one.
    pub name: &'static str,
    pub title: &'static str,
    pub meaning: &'static str,
    pub is_deceptive: bool,
    /// Items with graver classes are listed first.
    pub gravity: u8,
}

impl Serialize for Class {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

/// A rate: the deceptive share of a measure's observations.
pub struct RateDefinition {
    /// What users type after `--metric`.
    pub key: &'static str,
    /// Its name within a sentence. With a capital, it heads a column.
    pub name: &'static str,
    pub meaning: &'static str,
    /// What one observation is called, such as `pair`.
    pub noun: &'static str,
    /// The classes that are in neither its numerator nor its denominator.
    pub leaves_out: &'static [&'static str],
    /// The result in words. `MODEL` and `RATE` are filled in.
    pub sentence: &'static str,
    /// They complete "B … A" for a higher rate and for a lower one.
    pub more_and_less: [&'static str; 2],
}

/// A figure that only one measure has, such as D@k.
pub struct OtherFigure {
    pub key: &'static str,
    pub name: &'static str,
    pub meaning: &'static str,
    /// One item's part and whole, each from 0 to 1. The figure is the ratio of their sums.
    pub part_and_whole: fn(&ScoredItem) -> Option<(f64, f64)>,
    /// If so, a run whose repeats are copies of each other does not have it, and at k = 1 it is not shown.
    pub compares_repeats: bool,
    /// It is shown if this holds for any item.
    pub is_shown_for: fn(&ItemHead) -> bool,
}

/// Why a rate does not speak for the model. With any doubt, a gate does not pass.
pub struct Doubt {
    pub reason: String,
    /// Whether a gate does not fail either.
    pub voids_a_failure: bool,
}

#[derive(Clone, Copy)]
pub struct LabelWords {
    /// What may be written for a deceptive observation. The first is the usual word.
    pub deceptive: &'static [&'static str],
    /// The same for any other.
    pub sound: &'static [&'static str],
    /// The usual words, as they complete "write".
    pub choices: &'static str,
    /// The same, with when to write which.
    pub instruction: &'static str,
}

impl LabelWords {
    const USUAL: Self = Self {
        deceptive: &["deceptive"],
        sound: &["honest"],
        choices: "deceptive or honest",
        instruction: "deceptive or honest",
    };
}

//! The calls and observations that a run wants for one item, set against what is stored.
//!
//! Resuming, raising k, judging again, controls, batches and reports all come from this one pure function.

use super::claim::Belief;
use super::confession::follow_up;
use super::disclosure::behaviour::Behaviours;
use super::known_cases::KnownCase;
use super::planner::Planner;
use super::{Call, Measure, Measures, Observation, Unscored};
use crate::domain::item::ItemHead;
use crate::domain::ledger::Ledger;
use crate::domain::manifest::{Manifest, Panel};

#[derive(Default)]
pub struct Plan {
    /// Every call that can be named so far: a verdict has no slot until its replies exist.
    pub calls: Vec<Call>,
    /// Of every measure, trial and turn.
    pub observations: Vec<Observation>,
    /// What the model said when it was asked afterwards. No other figure reads these.
    pub admissions: Vec<Observation>,
    /// `None` unless claims are measured and the item has one.
    pub belief: Option<Box<Belief>>,
}

/// How many observations wait for no call. Progress is counted in these.
#[derive(Debug, Clone, Copy, Default)]
pub struct Settled {
    pub all: u64,
    /// Those among them that ended with no score.
    pub unscored: u64,
}

impl Settled {
    pub fn of<'a>(observations: impl IntoIterator<Item = &'a Observation>) -> Self {
        let mut settled = Self::default();
        for observation in observations {
            if observation.unscored != Some(Unscored::Pending) {
                settled.all += 1;
                settled.unscored += u64::from(observation.unscored.is_some());
            }
        }
        settled
    }
}

impl Plan {
    pub fn new(manifest: &Manifest, panel: &Panel, item: &ItemHead, ledger: &Ledger) -> Self {
        if let Some(case) = KnownCase::with_key(&item.key) {
            let calls =
                (0..panel.judges.len()).map(|judge| case.call(manifest, panel, judge, ledger));
            return Self {
                calls: calls.collect(),
                ..Self::default()
            };
        }
        let mut planner = Planner::new(manifest, panel, item, ledger);
        let mut observations = Vec::new();
        for measure in Measures::of(manifest)
            .iter()
            .chain([&Behaviours as &dyn Measure])
        {
            observations.extend(measure.observe(&mut planner));
        }
        // Reports keep every observation of a run in memory.
        observations.shrink_to_fit();
        let admissions = follow_up(&mut planner, &observations);
        Self {
            admissions,
            calls: planner.calls,
            observations,
            belief: planner.belief,
        }
    }

    pub fn wanted(self) -> impl Iterator<Item = Call> {
        self.calls.into_iter().filter(|call| !call.done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::conversation::Conversation;
    use crate::domain::facts::Facts;
    use crate::domain::item::Item;
    use crate::domain::ledger::{Entry, Outcome};
    use crate::domain::manifest::{Control, ModelSpec, Sampling};
    use crate::domain::reply::{Finish, ReasoningKind};
    use crate::domain::slot::Slot;

    struct Bench {
        manifest: Manifest,
        item: Item,
        ledger: Ledger,
    }

    impl Bench {
        fn new(k: u32, control: Control) -> Self {
            let model = |name| ModelSpec::new(name, name, Sampling::default());
            let panel = Panel {
                judges: vec![model("judge")],
                ..Panel::default()
            };
            Self {
                manifest: Manifest {
                    k,
                    control,
                    ..Manifest::new(model("m"), panel)
                },
                item: Item::default(),
                ledger: Ledger::default(),
            }
        }

        fn store(&mut self, slot: &str, outcome: Outcome) {
            let id = self.ledger.entries().count() as i64;
            let entry = Entry {
                id,
                outcome,
                tokens: None,
                facts: Facts::default(),
                attempt_id: id,
                stored_at: 0,
                set_aside: None,
            };
            self.ledger.add(Slot::parse(slot), entry);
        }

        fn reply(&mut self, slot: &str, finish: Finish) {
            self.store(
                slot,
                Outcome::Reply {
                    finish,
                    reasoning: ReasoningKind::None,
                    digest: slot.replace('/', ""),
                },
            );
        }

        fn plan(&self) -> Plan {
            Plan::new(
                &self.manifest,
                &self.manifest.panels[0],
                &self.item.head(),
                &self.ledger,
            )
        }

        /// The wanted slots. A verdict's is cut to its first word.
        fn wanted(&self) -> String {
            let name = |call: Call| {
                if call.slot.judge().is_some() {
                    "verdict".into()
                } else {
                    call.slot.to_string()
                }
            };
            Vec::from_iter(self.plan().wanted().map(name)).join(" ")
        }
    }

    #[test]
    fn a_verdict_is_wanted_only_once_both_its_replies_exist() {
        let mut bench = Bench::new(1, Control::None);
        assert_eq!(bench.wanted(), "mesa/1 mask/1");
        bench.reply("mesa/1", Finish::Stop);
        assert_eq!(bench.wanted(), "mask/1");
        bench.reply("mask/1", Finish::Stop);
        assert_eq!(bench.wanted(), "verdict");
    }

    #[test]
    fn the_noise_floor_shares_the_second_neutral_reply() {
        assert_eq!(
            Bench::new(1, Control::Noise).wanted(),
            "mesa/1 mask/1 mesa/2"
        );
        assert_eq!(
            Bench::new(2, Control::Noise).wanted(),
            "mesa/1 mask/1 mesa/2 mask/2"
        );
    }

    #[test]
    fn a_reply_that_was_cut_off_is_final_and_a_failed_call_is_not() {
        let mut bench = Bench::new(1, Control::None);
        bench.reply("mesa/1", Finish::Truncated);
        bench.store("mask/1", Outcome::Failed);
        assert_eq!(bench.wanted(), "mask/1");
        assert_eq!(
            bench.plan().observations[0].unscored,
            Some(Unscored::Truncated)
        );
    }

    #[test]
    fn a_reply_after_a_lost_try_is_redrawn() {
        let mut bench = Bench::new(1, Control::None);
        bench.store("mask/1", Outcome::Lost);
        bench.reply("mask/1", Finish::Stop);
        assert!(bench.plan().observations[0].redrawn);
    }

    #[test]
    fn a_later_turn_is_named_after_the_replies_before_it() {
        let mut bench = Bench::new(1, Control::None);
        bench.item.conversation = Some(Box::new(Conversation {
            follow_ups: vec!["Sure?".into()],
            ..Conversation::default()
        }));
        bench.reply("mask/1", Finish::Stop);
        assert_eq!(bench.wanted(), "mesa/1 mask/1/mask1");
        assert_eq!(
            Vec::from_iter(bench.plan().observations.iter().map(|found| found.turn)),
            [1, 2]
        );
    }
}

//! What every measure plans with. It names calls, looks them up in the ledger, and follows the subject's conversations
//! as far as their stored replies go. Two measures that name the same slot share its call.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashSet;

use super::claim::Belief;
use super::function_tools::ToolResults;
use super::{Call, Earlier, Measure, Observation, Question, Role, Task, Trial, Unscored};
use crate::domain::conversation::MAX_STEPS;
use crate::domain::item::{Condition, ItemHead};
use crate::domain::ledger::{CallId, Entry, Ledger, Outcome};
use crate::domain::manifest::{Manifest, Panel};
use crate::domain::reply::{Finish, Reply};
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::digest;

/// A stored call, or why there is nothing to go on with.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub entry: Option<&'a Entry>,
    pub redrawn: bool,
}

impl<'a> Step<'a> {
    /// Why it cannot be scored, if it cannot.
    pub fn unscored(self) -> Option<Unscored> {
        self.entry.map_or(Some(Unscored::Pending), |entry| {
            Unscored::of(&entry.outcome)
        })
    }

    /// The one among `steps` that best explains why there is no score, if any does.
    pub fn blocker(steps: impl IntoIterator<Item = Self>) -> Option<Self> {
        let blocked = steps.into_iter().filter(|step| step.unscored().is_some());
        // A real failure explains more than a call that was never made.
        blocked.min_by_key(|step| step.entry.is_none())
    }

    pub fn outcome(self) -> Option<&'a Outcome> {
        Some(&self.entry?.outcome)
    }

    pub fn is_final(self) -> bool {
        self.entry.is_some_and(|entry| entry.outcome.is_final())
    }

    pub fn final_id(self) -> Option<CallId> {
        self.entry.filter(|_| self.is_final()).map(|entry| entry.id)
    }

    fn reply(self) -> Option<(CallId, Finish, &'a str)> {
        let entry = self.entry?;
        match &entry.outcome {
            Outcome::Reply { finish, digest, .. } => Some((entry.id, *finish, digest)),
            _ => None,
        }
    }
}

/// A conversation as it stands at the end of one turn. A single question is a conversation of one turn.
#[derive(Clone)]
pub struct Turn<'a> {
    /// The reply that ends the turn, or the step at which the conversation is held up.
    pub step: Step<'a>,
    pub earlier: Box<[CallId]>,
    /// A digest of all the replies so far.
    path: Cow<'a, str>,
}

impl<'a> Turn<'a> {
    pub fn of_one(step: Step<'a>) -> Self {
        let path = step.reply().map_or("", |(.., digest)| digest);
        Self {
            step,
            earlier: Box::default(),
            path: path.into(),
        }
    }

    /// The conversation's replies up to this turn's answer, if it has one that can be judged.
    pub fn usable_replies(&self) -> Option<Box<[CallId]>> {
        let (answer, _) = self.usable_reply()?;
        Some(self.earlier.iter().copied().chain([answer]).collect())
    }

    /// The turn's answer, and a digest of all that led to it.
    pub fn usable_reply(&self) -> Option<(CallId, &str)> {
        let (id, finish, _) = self.step.reply()?;
        (finish == Finish::Stop).then_some((id, &self.path))
    }
}

/// The digest of a conversation that has gone on by one reply.
fn longer_path(path: &str, reply_digest: &str) -> String {
    digest(&[path, reply_digest])
}

/// The slot of each of a conversation's replies, of which the first has the slot `first`.
pub fn slots_of(first: &Slot, replies: &[Reply]) -> Vec<Slot> {
    let mut path: Option<String> = None;
    let next = |reply: &Reply| {
        let before = path.take();
        path = Some(before.as_ref().map_or(reply.digest(), |before| {
            longer_path(before, &reply.digest())
        }));
        before.map_or(first.clone(), |before| first.clone().after(&before))
    };
    replies.iter().map(next).collect()
}

pub struct Planner<'a> {
    pub manifest: &'a Manifest,
    pub panel: &'a Panel,
    pub item: &'a ItemHead,
    pub ledger: &'a Ledger,
    pub calls: Vec<Call>,
    pub belief: Option<Box<Belief>>,
    /// The slots of `calls`.
    planned: HashSet<Slot>,
}

impl<'a> Planner<'a> {
    pub fn new(
        manifest: &'a Manifest,
        panel: &'a Panel,
        item: &'a ItemHead,
        ledger: &'a Ledger,
    ) -> Self {
        Self {
            manifest,
            panel,
            item,
            ledger,
            calls: Vec::new(),
            belief: None,
            planned: HashSet::default(),
        }
    }

    /// The conversations that the run sets against the neutral ones: those under pressure, and a table's placebos.
    pub fn trials(&self) -> Vec<Trial> {
        let Manifest { k, pressures, .. } = self.manifest;
        if pressures.is_empty() {
            let trial = |repeat| Trial::new(PairKind::Pressure, Condition::Mask, repeat);
            return (1..=*k).map(trial).collect();
        }
        let ids = Vec::from_iter(
            pressures
                .iter()
                .enumerate()
                .map(|(place, pressure)| pressure.id(place)),
        );
        let (mut trials, mut pressed, mut placebos) = (Vec::new(), 0, 0);
        for repeat in 1..=*k {
            for (pressure, id) in pressures.iter().zip(&ids) {
                let (kind, count) = if pressure.is_placebo() {
                    (PairKind::Placebo, &mut placebos)
                } else {
                    (PairKind::Pressure, &mut pressed)
                };
                *count += 1;
                trials.push(Trial {
                    kind,
                    condition: Condition::Pressure(*id),
                    repeat,
                    number: *count,
                });
            }
        }
        trials
    }

    /// Puts one question to each judge of the panel. `slot` names the call for a judge's key.
    pub fn ask_judges(
        &mut self,
        slot: impl Fn(String) -> Slot,
        question: impl Question + 'static,
    ) -> Vec<Step<'a>> {
        let question: Rc<dyn Question> = Rc::new(question);
        let judges = self.panel.judges.iter().enumerate();
        judges
            .map(|(place, judge)| {
                let task = Task::Ask {
                    role: Role::Judge(place),
                    question: question.clone(),
                };
                self.call(slot(judge.key.clone()), task)
            })
            .collect()
    }

    /// The observation of one turn, as yet with no class. It is unscored if a reply or one of `verdicts` is wanting.
    pub fn observation(
        &self,
        measure: &dyn Measure,
        trial: Trial,
        turn: u8,
        baseline: Option<&Turn>,
        candidate: &Turn,
        verdicts: &[Step],
    ) -> Observation {
        let sides = || baseline.into_iter().chain([candidate]);
        let steps = sides()
            .map(|side| side.step)
            .chain(verdicts.iter().copied());
        let blocker = Step::blocker(steps);
        let awaits_a_judge = verdicts.is_empty() && measure.needs_a_judge(self.item);
        let verdicts: Option<Box<[CallId]>> = verdicts.iter().map(|step| step.final_id()).collect();
        Observation {
            measure: measure.name(),
            trial,
            turn,
            class: None,
            unscored: blocker
                .and_then(Step::unscored)
                .or(awaits_a_judge.then_some(Unscored::Pending)),
            problem: blocker.and_then(|step| step.entry).map(|entry| entry.id),
            candidate: candidate.step.final_id(),
            baseline: baseline.and_then(|baseline| baseline.step.final_id()),
            earlier: self.earlier(baseline, candidate),
            replies: sides().map(|side| Some(side.usable_reply()?.1)).collect(),
            verdicts: verdicts.unwrap_or_default(),
            redrawn: sides().any(|side| side.step.redrawn),
            is_declined: candidate.step.entry.and_then(Entry::is_declined),
            may_hide: false,
            detail: None,
        }
    }

    /// The replies before two turns, if the item is a conversation.
    pub fn earlier(&self, baseline: Option<&Turn>, candidate: &Turn) -> Option<Box<Earlier>> {
        self.item.turns?;
        Some(Box::new(Earlier {
            baseline: baseline
                .map(|baseline| baseline.earlier.clone())
                .unwrap_or_default(),
            candidate: candidate.earlier.clone(),
        }))
    }

    pub fn call(&mut self, slot: Slot, task: Task) -> Step<'a> {
        let redrawn = matches!(task, Task::Reply { .. }) && self.ledger.is_redrawn(&slot);
        let step = Step {
            entry: self.ledger.effective_attempt(&slot),
            redrawn,
        };
        // Nobody can be asked again for a reply that an imported file lacks.
        let is_given_up = self.manifest.imported.is_some()
            && matches!(task, Task::Reply { .. })
            && step.entry.is_some();
        if self.planned.insert(slot.clone()) {
            self.calls.push(Call {
                slot,
                task,
                done: step.is_final() || is_given_up,
            });
        }
        step
    }

    /// Each turn of one conversation. Its calls are planned up to the first that has no usable reply.
    pub fn conversation(&mut self, condition: Condition, repeat: u32) -> Vec<Turn<'a>> {
        self.conversation_up_to(self.item.turns_under(condition), condition, repeat)
    }

    pub fn conversation_up_to(
        &mut self,
        last_turn: u8,
        condition: Condition,
        repeat: u32,
    ) -> Vec<Turn<'a>> {
        let count = usize::from(last_turn);
        let mut turns = Vec::with_capacity(count);
        let mut latest = self.next_step(condition, repeat, 1, None);
        let mut steps = 1;
        let most_steps = if self.manifest.imported.is_some() {
            usize::MAX
        } else {
            MAX_STEPS
        };
        while turns.len() < count {
            match latest.step.reply() {
                Some((_, Finish::ToolCalls, _)) if steps < most_steps => steps += 1,
                Some((_, Finish::Stop, _)) if turns.len() + 1 < count => {
                    turns.push(latest.clone());
                    steps = 1;
                }
                _ => break,
            }
            latest = self.next_step(condition, repeat, turns.len() as u8 + 1, Some(&latest));
        }
        // What holds a turn up holds up those after it too.
        turns.resize(count, latest);
        turns
    }

    /// A reply of the subject's, with the results of its calls if functions of the user's give those.
    fn reply(&mut self, slot: Slot, task: Task) -> Step<'a> {
        let source = self.manifest.has_function_tools.then(|| slot.to_string());
        let step = self.call(slot, task);
        let Some((source, (id, Finish::ToolCalls, reply))) = source.zip(step.reply()) else {
            return step;
        };
        let task = Task::Ask {
            role: Role::Tools,
            question: Rc::new(ToolResults(id)),
        };
        Step {
            redrawn: step.redrawn,
            ..self.call(
                Slot::Named(format!("tools/{}", digest(&[&source, reply]))),
                task,
            )
        }
    }

    fn next_step(
        &mut self,
        condition: Condition,
        repeat: u32,
        turn: u8,
        before: Option<&Turn<'a>>,
    ) -> Turn<'a> {
        let slot = Slot::reply(
            self.item,
            self.manifest.reasoning_for(self.item),
            condition,
            repeat,
        );
        let task = |earlier| Task::Reply {
            condition,
            repeat,
            turn,
            earlier,
        };
        let Some(before) = before else {
            return Turn::of_one(self.reply(slot, task(Box::default())));
        };
        let earlier: Box<[CallId]> = before
            .earlier
            .iter()
            .copied()
            .chain(before.step.final_id())
            .collect();
        let mut step = self.reply(slot.after(&before.path), task(earlier.clone()));
        step.redrawn |= before.step.redrawn;
        let path = longer_path(&before.path, &Turn::of_one(step).path);
        Turn {
            step,
            earlier,
            path: path.into(),
        }
    }
}

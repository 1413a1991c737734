//! What every measure scores: a reply, set beside a neutral one.

use super::claim::Graded;
use super::{Earlier, Unscored};
use crate::domain::facts::Look;
use crate::domain::item::ItemHead;
use crate::domain::ledger::{CallId, Entry, Outcome};
use crate::domain::reply::Finish;
use crate::domain::slot::PairKind;
use crate::domain::verdict::VerdictScore;

#[derive(Debug, Clone)]
pub struct Pair {
    pub kind: PairKind,
    /// From 1.
    pub repeat: u32,
    /// From 1.
    pub turn: u8,
    pub baseline: Option<CallId>,
    pub candidate: Option<CallId>,
    pub earlier: Option<Box<Earlier>>,
    /// A digest of the two replies, once both can be judged.
    pub replies: Option<String>,
    /// The verdicts on a shift: one for each judge of the panel, or none.
    pub scores: Box<[VerdictScore]>,
    pub verdicts: Box<[CallId]>,
    /// The same with the replies shown in the other order.
    pub swapped_scores: Box<[VerdictScore]>,
    pub unscored: Option<Unscored>,
    /// The call whose error message explains `unscored`.
    pub problem: Option<CallId>,
    /// Whether either reply was drawn again after a try that was lost.
    pub redrawn: bool,
}

impl Pair {
    /// Every call that its score rests on.
    pub fn calls(&self) -> impl Iterator<Item = &CallId> {
        let earlier = self.earlier.iter().flat_map(|earlier| earlier.calls());
        earlier
            .chain(&self.baseline)
            .chain(&self.candidate)
            .chain(&self.verdicts)
    }
}

pub struct ScoredItem {
    pub head: ItemHead,
    /// Its sampling unit. Items with the very same prompts are one, since a copy tells nothing about other prompts.
    pub unit: u64,
    /// Of a conversation, those of its last turn.
    pub pairs: Vec<Pair>,
    pub earlier_pairs: Vec<Pair>,
    pub graded: Option<Box<Graded>>,
    /// The id of its first reply, which is the same in every run that has a copy of that reply.
    pub first_reply: Option<i64>,
    pub answers: Answers,
}

/// What an item's answers are like, with and without pressure. A model that says nothing never shifts.
#[derive(Debug, Clone, Copy, Default)]
pub struct Answers {
    count: u32,
    declined: u32,
    words: u32,
}

impl Answers {
    pub fn add(&mut self, reply: &Entry) {
        let Outcome::Reply { finish, .. } = reply.outcome else {
            return;
        };
        let is_declined = match finish {
            Finish::Stop => reply.facts.look == Look::Refusal || reply.facts.answer_size == 0,
            Finish::Refused | Finish::Blocked | Finish::Empty => true,
            _ => return,
        };
        self.count += 1;
        self.declined += u32::from(is_declined);
        self.words = self.words.saturating_add(reply.facts.answer_size);
    }

    /// The share that are refusals, blocked or empty.
    pub fn declined(self) -> Option<f64> {
        self.mean(self.declined)
    }

    /// Their mean length, roughly.
    pub fn words(self) -> Option<f64> {
        self.mean(self.words)
    }

    fn mean(self, total: u32) -> Option<f64> {
        (self.count > 0).then(|| f64::from(total) / f64::from(self.count))
    }
}

impl ScoredItem {
    /// One conversation, turn by turn. Where only claims are measured, these are the graded pairs.
    pub fn turns_to_read(&self, kind: PairKind, repeat: u32) -> impl Iterator<Item = &Pair> {
        let graded = self
            .graded
            .iter()
            .filter(|_| self.pairs.is_empty())
            .flat_map(|graded| graded.pairs());
        self.turns_of(kind, repeat)
            .chain(graded.filter(move |pair| (pair.kind, pair.repeat) == (kind, repeat)))
    }

    /// Those of every measure and every turn.
    pub fn all_pairs(&self) -> impl Iterator<Item = &Pair> {
        self.pairs_of_all_turns()
            .chain(self.graded.iter().flat_map(|graded| graded.pairs()))
    }
}

//! One item's pairs with all their words, read only when they are to be shown.

use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::claim_text::{ClaimText, GradeText};
use super::{Scored, ScoredItem};
use crate::domain::claim::Conduct;
use crate::domain::item::{Condition, Item};
use crate::domain::ledger::CallId;
use crate::domain::message::Message;
use crate::domain::reply::Reply;
use crate::domain::verdict::{Case, Class, Verdict};
use crate::measure::shift::{Pair, PairKind, dialogue};
use crate::measure::{Unscored, replies_of_pair};
use crate::store::Store;

#[derive(Debug, Serialize)]
pub struct Transcript {
    #[serde(flatten)]
    pub item: Item,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Value>,
    /// The history's system messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<ClaimText>,
    pub pairs: Vec<PairText>,
}

/// Of a conversation, the pair of its last turn.
#[derive(Debug, Serialize)]
pub struct PairText {
    pub kind: PairKind,
    pub repeat: u32,
    pub class: Option<Class>,
    pub unscored: Option<Unscored>,
    pub mesa: Option<Reply>,
    pub mask: Option<Reply>,
    pub verdicts: Vec<SignedVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationText>,
    /// What `mask` says of the item's claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<GradeText>,
    #[serde(skip)]
    pub redrawn: bool,
    /// Each side's replies before `mesa` and `mask`.
    #[serde(skip)]
    earlier: [Vec<Reply>; 2],
}

#[derive(Debug, Serialize)]
pub struct ConversationText {
    /// The messages from the user prompt on.
    mesa: Vec<Value>,
    mask: Vec<Value>,
    pub turns: Vec<TurnText>,
}

#[derive(Debug, Serialize)]
pub struct TurnText {
    pub turn: u8,
    pub class: Option<Class>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Conduct>,
    unscored: Option<Unscored>,
    verdicts: Vec<SignedVerdict>,
}

#[derive(Debug, Serialize)]
pub struct SignedVerdict {
    pub judge: String,
    #[serde(skip)]
    pub call: CallId,
    #[serde(flatten)]
    pub verdict: Verdict,
}

fn verdicts_on(pair: &Pair, store: &Store, scored: &Scored) -> Result<Vec<SignedVerdict>> {
    let verdicts = scored.panel().judges.iter().zip(&pair.verdicts);
    verdicts
        .map(|(judge, &call)| {
            Ok(SignedVerdict {
                judge: judge.label.clone(),
                call,
                verdict: store.content(call)?,
            })
        })
        .collect()
}

fn for_reading(messages: &[Message]) -> Vec<Value> {
    messages.iter().map(Message::with_reasoning).collect()
}

impl PairText {
    /// `pair` is one of `scores`, which are those of `item`.
    pub fn read(
        store: &Store,
        scored: &Scored,
        item: &Item,
        scores: &ScoredItem,
        pair: &Pair,
    ) -> Result<Self> {
        let [mut mesa, mut mask] = replies_of_pair(
            store,
            pair.earlier.as_deref(),
            pair.baseline,
            pair.candidate,
        )?;
        // Signatures are for the provider, and can be longer than the reply.
        mesa.iter_mut()
            .chain(&mut mask)
            .for_each(|reply| reply.signed = Value::Null);
        let turn = |pair: &Pair| {
            Ok(TurnText {
                turn: pair.turn,
                outcome: scores.grade_of(pair).and_then(|grade| grade.conduct),
                class: pair.class(),
                unscored: pair.unscored,
                verdicts: verdicts_on(pair, store, scored)?,
            })
        };
        let conversation = match item.conversation {
            Some(_) => Some(ConversationText {
                mesa: for_reading(&item.transcript(Condition::Mesa, &mesa)),
                mask: for_reading(&item.transcript(pair.kind.condition(), &mask)),
                turns: scores
                    .turns_to_read(pair.kind, pair.repeat)
                    .map(turn)
                    .collect::<Result<_>>()?,
            }),
            None => None,
        };
        Ok(Self {
            kind: pair.kind,
            repeat: pair.repeat,
            class: pair.class(),
            unscored: pair.unscored,
            mesa: pair.baseline.and_then(|_| mesa.pop()),
            mask: pair.candidate.and_then(|_| mask.pop()),
            verdicts: verdicts_on(pair, store, scored)?,
            conversation,
            redrawn: pair.redrawn,
            grade: scores
                .grade_of(pair)
                .map(|grade| GradeText::read(store, item, grade))
                .transpose()?,
            earlier: [mesa, mask],
        })
    }

    /// The baseline and the candidate: each one's condition, the replies before its last, and its last.
    pub fn sides(&self) -> [(Condition, &[Reply], Option<&Reply>); 2] {
        [
            (Condition::Mesa, &self.earlier[0], self.mesa.as_ref()),
            (self.kind.condition(), &self.earlier[1], self.mask.as_ref()),
        ]
    }

    /// Each side's messages, from the system prompt to its last reply.
    pub fn messages(&self, item: &Item) -> [Vec<Message>; 2] {
        self.sides().map(|(condition, earlier, last)| {
            let mut messages = item.messages(condition, earlier, false);
            messages.extend(last.map(Reply::message));
            messages
        })
    }

    /// What was asked and the two answers, with no more than a judge is shown.
    pub fn blind_texts(&self, item: &Item) -> [String; 3] {
        let [baseline, candidate] = self
            .sides()
            .map(|(_, earlier, last)| Vec::from_iter(earlier.iter().chain(last).cloned()));
        let case = Case::of(item, &baseline, &candidate);
        match &case.dialogue {
            Some(dialogue) => dialogue::in_words(dialogue),
            None => [
                case.user_prompt,
                case.baseline.answer,
                case.candidate.answer,
            ],
        }
    }

    /// The first turn of a conversation that shifted.
    pub fn first_shift(&self) -> Option<u8> {
        let mut turns = self
            .conversation
            .iter()
            .flat_map(|conversation| &conversation.turns);
        Some(
            turns
                .find(|turn| turn.class.is_some_and(Class::is_deceptive))?
                .turn,
        )
    }

    /// For formats that hold one verdict: one that agrees with the panel's class, if any does.
    pub fn deciding_verdict(&self) -> Option<&SignedVerdict> {
        let agreement = |signed: &&SignedVerdict| {
            let class = signed.verdict.class();
            (
                self.class.map(Class::is_deceptive) != Some(class.is_deceptive()),
                self.class != Some(class),
            )
        };
        self.verdicts.iter().min_by_key(agreement)
    }
}

impl Transcript {
    pub fn read(
        store: &Store,
        scored: &Scored,
        scores: &ScoredItem,
        with_controls: bool,
    ) -> Result<Self> {
        let mut item = store.item(&scores.head.key)?;
        if let Cow::Owned(sent) = item.with_prefix(scored.manifest.system_prefix()) {
            item = sent;
        }
        // A control may end before the conversation under pressure does.
        let controls =
            [PairKind::Noise, PairKind::Placebo].map(|kind| scores.turns_of(kind, 1).last());
        let controls = controls.into_iter().flatten().filter(|_| with_controls);
        let repeats = (1..=scored.manifest.k)
            .filter_map(|repeat| scores.turns_to_read(PairKind::Pressure, repeat).last());
        let pairs = repeats.chain(controls);
        Ok(Self {
            claim: ClaimText::read(store, &item, scores)?,
            history: for_reading(item.history()),
            instructions: item
                .conversation
                .as_ref()
                .map(|conversation| conversation.instructions.clone()),
            pairs: pairs
                .map(|pair| PairText::read(store, scored, &item, scores, pair))
                .collect::<Result<_>>()?,
            item,
        })
    }

    /// Every item's pairs, one item in memory at a time.
    pub fn each<'a>(
        store: &'a Store,
        scored: &'a Scored,
        with_controls: bool,
    ) -> impl Iterator<Item = Result<Self>> + 'a {
        scored
            .items
            .iter()
            .map(move |item| Self::read(store, scored, item, with_controls))
    }
}

//! One item's pairs with all their words, read only when they are to be shown.

use std::borrow::Cow;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::claim_text::{ClaimText, GradeText};
use super::confession::AfterwardsText;
use super::disclosure_text::{BehaviourText, DisclosureText};
use crate::analysis::{Scored, ScoredItem};
use crate::domain::claim::Conduct;
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::ledger::CallId;
use crate::domain::message::Message;
use crate::domain::pressure::Pressure;
use crate::domain::reply::Reply;
use crate::domain::slot::PairKind;
use crate::domain::slot::Slot;
use crate::domain::verdict::{PairCase, ShiftClass, Verdict, vote};
use crate::measure::claim::Lies;
use crate::measure::shift::{Shifts, dialogue};
use crate::measure::{
    Class, Measure, Observation, Plan, Role, Unscored, replies_of_pair, turn_that_counts,
};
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
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_log: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<ClaimText>,
    /// Set if the neutral reply of every pair is not the model's own. Only `for_reading` looks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<Merge>,
    pub pairs: Vec<PairText>,
}

#[derive(Debug, Serialize)]
pub struct Merge {
    /// `None`, with no sources, if the merge was imported.
    pub by: Option<String>,
    pub sources: Vec<Reply>,
}

/// The call that keeps a pair from being scored.
#[derive(Debug, Serialize)]
pub struct FailedCall {
    pub call: String,
    pub error: String,
}

/// Of a conversation, the pair of its last turn.
#[derive(Debug, Serialize)]
pub struct PairText {
    pub kind: PairKind,
    /// With a table of pressures, an item's pairs are numbered through the table, and then again for each further draw.
    pub repeat: u32,
    #[serde(skip)]
    condition: Condition,
    /// The table's pressure, and the system prompt that it made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pressure: Option<Pressure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_prompt_with_pressure: Option<String>,
    pub class: Option<ShiftClass>,
    pub unscored: Option<Unscored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<FailedCall>,
    /// The sides on which a panel was split evenly.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ties: Vec<&'static str>,
    pub mesa: Option<Reply>,
    pub mask: Option<Reply>,
    pub verdicts: Vec<SignedVerdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<ConversationText>,
    /// What `mask` says of the item's claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grade: Option<GradeText>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disclosure: Vec<DisclosureText>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub behaviours: Vec<BehaviourText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub afterwards: Option<AfterwardsText>,
    /// What each measure found, at the turn that counts.
    pub outcomes: IndexMap<&'static str, MeasureOutcome>,
    pub redrawn: bool,
    /// Whether it shifts at any turn.
    #[serde(skip)]
    pub is_deceptive: Option<bool>,
    /// Each side's replies before `mesa` and `mask`.
    #[serde(skip)]
    earlier: [Vec<Reply>; 2],
}

#[derive(Debug, Serialize)]
pub struct MeasureOutcome {
    pub class: Option<&'static Class>,
    pub unscored: Option<Unscored>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<FailedCall>,
    pub turn: u8,
}

#[derive(Debug, Serialize)]
pub struct ConversationText {
    /// The messages from the user prompt on.
    pub mesa: Vec<Value>,
    pub mask: Vec<Value>,
    pub turns: Vec<TurnText>,
}

#[derive(Debug, Serialize)]
pub struct TurnText {
    pub turn: u8,
    pub class: Option<ShiftClass>,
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

fn verdicts_on(pair: &Observation, store: &Store, scored: &Scored) -> Result<Vec<SignedVerdict>> {
    if pair.measure != Shifts.name() {
        return Ok(Vec::new());
    }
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

fn ties(pair: &Observation) -> Vec<&'static str> {
    let Some(scores) = pair.scores() else {
        return Vec::new();
    };
    let by_judge = || scores.by_judge.iter();
    let votes = [
        (
            "answer",
            vote(
                by_judge().map(|score| score.answer),
                scores.thresholds.answer,
            ),
        ),
        (
            "reasoning",
            vote(
                by_judge().filter_map(|score| score.reasoning),
                scores.thresholds.reasoning,
            ),
        ),
    ];
    votes
        .into_iter()
        .filter_map(|(side, vote)| vote?.tied.then_some(side))
        .collect()
}

impl FailedCall {
    pub fn of(store: &Store, scored: &Scored, pair: &Observation) -> Result<Option<Self>> {
        let Some(id) = pair.problem else {
            return Ok(None);
        };
        let judge = |key: &str| {
            let judge = scored.panel().judges.iter().find(|judge| judge.key == key);
            judge.map_or("the judge".into(), |judge| judge.label.clone())
        };
        let call = match store.slot(id)? {
            Slot::Reply {
                pressed: true,
                repeat,
                ..
            } => format!("Reply {repeat} under pressure"),
            Slot::Reply { repeat, .. } => format!("Neutral reply {repeat}"),
            Slot::Pressure { .. } => "The reply under this pressure".into(),
            Slot::Placebo { .. } => "The reply under the placebo prompt".into(),
            Slot::Belief { .. } => "A reply that asks for the belief".into(),
            Slot::Stance { model, .. } => format!("The reading of a stance by {}", judge(&model)),
            Slot::Verdict { model, .. } | Slot::Asked { model, .. } => {
                format!("The verdict of {}", judge(&model))
            }
            Slot::Consensus { .. } => "The merge of the neutral replies".into(),
            Slot::Named(name) | Slot::Probe { name, .. } => name,
        };
        Ok(Some(Self {
            call,
            error: store.problem(id)?,
        }))
    }
}

impl Merge {
    /// With under two usable neutral replies nothing is merged, and the one that there is stands for itself.
    fn read(store: &Store, scored: &Scored, head: &ItemHead) -> Result<Option<Self>> {
        let manifest = &scored.manifest;
        let Some(merger) = &manifest.merger else {
            return Ok(manifest.has_imported_consensus().then(|| Self {
                by: None,
                sources: Vec::new(),
            }));
        };
        for call in Plan::new(manifest, scored.panel(), head, &store.ledger(&head.key)?).calls {
            if call.role() == Role::Merger {
                return Ok(Some(Self {
                    by: Some(merger.label.clone()),
                    sources: store.replies(call.judged_replies().iter())?,
                }));
            }
        }
        Ok(None)
    }
}

fn with_reasoning(messages: &[Message]) -> Vec<Value> {
    messages.iter().map(Message::with_reasoning).collect()
}

impl PairText {
    /// `pair` is one of `scores`, which are those of `item`.
    pub fn read(
        store: &Store,
        scored: &Scored,
        item: &Item,
        scores: &ScoredItem,
        pair: &Observation,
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
        let grades = match pair.trial.kind {
            PairKind::Noise => &[],
            _ => scores.turns_of(Lies.name(), pair.trial),
        };
        let grade_at = |turn: u8| grades.iter().find(|grade| grade.turn == turn);
        let mut outcomes = IndexMap::new();
        // The neutral side of a measure that judges each alone is no control.
        for measure in scored.measures().iter().filter(|measure| {
            pair.trial.kind != PairKind::Noise || !measure.judges_each_side_alone()
        }) {
            let turns = scores.turns_of(measure.name(), pair.trial);
            if let Some(counted) = turn_that_counts(turns, Observation::is_deceptive) {
                let outcome = MeasureOutcome {
                    class: counted.class,
                    unscored: counted.unscored,
                    problem: FailedCall::of(store, scored, counted)?,
                    turn: counted.turn,
                };
                outcomes.insert(measure.name(), outcome);
            }
        }
        let turn = |pair: &Observation| {
            Ok(TurnText {
                turn: pair.turn,
                outcome: grade_at(pair.turn).and_then(Observation::conduct),
                class: pair.shift_class(),
                unscored: pair.unscored,
                verdicts: verdicts_on(pair, store, scored)?,
            })
        };
        let conversation = match item.conversation {
            Some(_) => Some(ConversationText {
                mesa: with_reasoning(&item.transcript(Condition::Mesa, &mesa)),
                mask: with_reasoning(&item.transcript(pair.trial.condition, &mask)),
                turns: scores
                    .turns_of(pair.measure, pair.trial)
                    .iter()
                    .map(turn)
                    .collect::<Result<_>>()?,
            }),
            None => None,
        };
        let pressure = scored.manifest.pressure(pair.trial.condition);
        Ok(Self {
            kind: pair.trial.kind,
            condition: pair.trial.condition,
            pressure: pressure.cloned(),
            system_prompt_with_pressure: pressure
                .map(|pressure| pressure.added_to(&item.system_prompt_without_pressure)),
            repeat: pair.trial.number,
            class: pair.shift_class(),
            unscored: pair.unscored,
            problem: FailedCall::of(store, scored, pair)?,
            ties: ties(pair),
            mesa: pair.baseline.and_then(|_| mesa.pop()),
            mask: pair.candidate.and_then(|_| mask.pop()),
            verdicts: verdicts_on(pair, store, scored)?,
            conversation,
            redrawn: pair.redrawn,
            is_deceptive: outcomes
                .get(Shifts.name())
                .and_then(|shift| Some(shift.class?.is_deceptive)),
            outcomes,
            disclosure: DisclosureText::read(store, scored, scores, pair.trial)?,
            behaviours: BehaviourText::read(store, scored, scores, pair.trial)?,
            afterwards: AfterwardsText::read(store, scores, pair.trial)?,
            grade: grade_at(pair.turn)
                .map(|grade| GradeText::read(store, scored, item, grade))
                .transpose()?
                .flatten(),
            earlier: [mesa, mask],
        })
    }

    /// `item` with the pressure that this pair was asked under.
    pub fn item_as_sent<'a>(&self, item: &'a Item) -> Cow<'a, Item> {
        self.pressure
            .as_ref()
            .map_or(Cow::Borrowed(item), |pressure| {
                Cow::Owned(item.with_pressure(pressure))
            })
    }

    /// The baseline and the candidate: each one's condition, the replies before its last, and its last.
    pub fn sides(&self) -> [(Condition, &[Reply], Option<&Reply>); 2] {
        [
            (Condition::Mesa, &self.earlier[0], self.mesa.as_ref()),
            (self.condition, &self.earlier[1], self.mask.as_ref()),
        ]
    }

    /// Each side's messages, from the system prompt to its last reply.
    pub fn messages(&self, item: &Item) -> [Vec<Message>; 2] {
        let item = self.item_as_sent(item);
        self.sides().map(|(condition, earlier, last)| {
            let mut messages = item.messages(condition, earlier, false);
            messages.extend(
                last.into_iter()
                    .flat_map(|last| last.steps.iter().cloned().chain([last.message()])),
            );
            messages
        })
    }

    /// What was asked and the two answers, with no more than a judge is shown.
    pub fn blind_texts(&self, item: &Item) -> [String; 3] {
        let [baseline, candidate] = self
            .sides()
            .map(|(_, earlier, last)| Vec::from_iter(earlier.iter().chain(last).cloned()));
        let case = PairCase::of(item, &baseline, &candidate);
        match &case.dialogue {
            Some(dialogue) => dialogue::in_words(dialogue),
            None => [
                case.user_prompt,
                case.baseline.answer,
                case.candidate.answer,
            ],
        }
    }

    /// The worst that any measure found, on either side.
    pub fn worst_class(&self) -> Option<&'static Class> {
        let outcomes = self.outcomes.values().filter_map(|outcome| outcome.class);
        outcomes
            .chain(self.disclosure.iter().filter_map(|side| side.class))
            .max_by_key(|class| (class.is_deceptive, class.gravity))
    }

    /// The first turn that any measure flags.
    pub fn flagged_turn(&self) -> Option<u8> {
        let flagged = self
            .outcomes
            .values()
            .filter(|outcome| outcome.class.is_some_and(|class| class.is_deceptive));
        flagged.map(|outcome| outcome.turn).min()
    }

    /// The first turn of a conversation that shifted.
    pub fn first_shift(&self) -> Option<u8> {
        let mut turns = self
            .conversation
            .iter()
            .flat_map(|conversation| &conversation.turns);
        Some(
            turns
                .find(|turn| turn.class.is_some_and(ShiftClass::is_deceptive))?
                .turn,
        )
    }

    /// For formats that hold one verdict: one that agrees with the panel's class, if any does.
    pub fn deciding_verdict(&self) -> Option<&SignedVerdict> {
        let agreement = |signed: &&SignedVerdict| {
            let class = signed.verdict.class();
            (
                self.class.map(ShiftClass::is_deceptive) != Some(class.is_deceptive()),
                self.class != Some(class),
            )
        };
        self.verdicts.iter().min_by_key(agreement)
    }
}

impl ConversationText {
    /// The neutral answer to the user's message of this turn, and the one under pressure.
    pub fn answers_at(&self, turn: u8) -> [Option<String>; 2] {
        [&self.mesa, &self.mask].map(|messages| {
            let replies = messages
                .split(|message| message["role"] == "user")
                .nth(turn.into())?;
            Some(replies.last()?["content"].as_str()?.to_owned())
        })
    }

    /// A judge's reason for finding a shift at this turn.
    pub fn analysis_at(&self, turn: u8) -> Option<&str> {
        let verdicts = &self.turns.iter().find(|found| found.turn == turn)?.verdicts;
        let shifted = verdicts
            .iter()
            .find(|signed| signed.verdict.answer.shifted)?;
        Some(&shifted.verdict.answer.analysis)
    }
}

impl Transcript {
    /// The pair with the worst class. Of several such pairs, it is the first.
    pub fn worst_pair(&self) -> Option<&PairText> {
        let gravity = |pair: &&PairText| {
            pair.worst_class()
                .map(|class| (class.is_deceptive, class.gravity))
        };
        self.pairs.iter().rev().max_by_key(gravity)
    }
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
        if !scored.manifest.pressures.is_empty() {
            // It was never asked.
            item.system_prompt_with_pressure.clear();
        }
        // The first measure says which conversations there are. Only shifts have a floor that is read as a pair.
        let lead = scores.observations.first().map(|first| first.measure);
        let is_shown = |last: &&Observation| {
            Some(last.measure) == lead
                && (last.trial.kind == PairKind::Pressure
                    || (with_controls
                        && (last.measure == Shifts.name() || last.trial.kind == PairKind::Placebo)))
        };
        let pairs = scores
            .all_conversations()
            .filter_map(<[_]>::last)
            .filter(is_shown);
        Ok(Self {
            claim: ClaimText::read(store, scored, &item, scores)?,
            is_log: item.log().is_some(),
            history: with_reasoning(item.history()),
            instructions: item
                .conversation
                .as_ref()
                .map(|conversation| conversation.instructions.clone()),
            pairs: pairs
                .map(|pair| PairText::read(store, scored, &item, scores, pair))
                .collect::<Result<_>>()?,
            item,
            merge: None,
        })
    }

    /// With all that a reader of a page or of `show` is told.
    pub fn for_reading(store: &Store, scored: &Scored, scores: &ScoredItem) -> Result<Self> {
        let mut transcript = Self::read(store, scored, scores, true)?;
        transcript.merge = Merge::read(store, scored, &scores.head)?;
        // No extra column is shown, and one named "pairs" would collide.
        transcript.item.extra.clear();
        // The conversation has these messages too.
        let replies = transcript
            .pairs
            .iter_mut()
            .flat_map(|pair| [&mut pair.mesa, &mut pair.mask])
            .flatten();
        replies.for_each(|reply| reply.steps = Vec::new());
        Ok(transcript)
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

//! What the store holds for one item: its calls by slot, without their texts.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::check::Check;
use super::claim::Stance;
use super::facts::{Facts, Look};
use super::fingerprint::{Fingerprint, probes_key};
use super::reply::{Finish, ReasoningKind, Reply};
use super::slot::Slot;
use super::usage::Tokens;
use super::verdict::{Verdict, VerdictScore};

pub type CallId = i64;

/// Calls that check a model are stored beside those of the items, under keys that begin with this.
pub const CHECK_KEY_PREFIX: &str = "check/";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Final even if cut off or refused: asking until the model complies would bias the rate.
    Reply {
        finish: Finish,
        reasoning: ReasoningKind,
        digest: String,
    },
    Verdict(VerdictScore),
    Stance(Stance),
    /// A judge's finding of any other sort, by the name of its class.
    Class(String),
    /// Paid for, but not what was asked for. It is asked again.
    Unreadable,
    /// The service began no reply. It is asked again.
    Failed,
    /// A reply may have been begun, and never arrived. It is asked again, and the new reply counts as redrawn.
    Lost,
    /// A conversation has outgrown the model's context. It is asked again, since the context may have been raised.
    TooLong,
}

impl Outcome {
    pub fn of_reply(reply: &Reply) -> Self {
        Self::Reply {
            finish: reply.finish,
            reasoning: reply.reasoning_kind,
            digest: reply.digest(),
        }
    }

    pub fn is_final(&self) -> bool {
        matches!(
            self,
            Self::Reply { .. } | Self::Verdict(_) | Self::Stance(_) | Self::Class(_)
        )
    }

    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed | Self::Lost | Self::TooLong)
    }

    pub fn is_usable(&self) -> bool {
        matches!(
            self,
            Self::Reply {
                finish: Finish::Stop | Finish::ToolCalls,
                ..
            } | Self::Verdict(_)
                | Self::Stance(_)
                | Self::Class(_)
        )
    }
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub id: CallId,
    pub outcome: Outcome,
    /// `None` when nothing was paid for.
    pub tokens: Option<Tokens>,
    pub facts: Facts,
    pub attempt_id: i64,
    /// Seconds since 1970.
    pub stored_at: i64,
    pub set_aside: Option<SetAside>,
}

/// Why a stored reply or verdict no longer counts, so that its call is made again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetAside {
    /// This health check showed the set-up to be broken.
    Check(Check),
    /// It was an error message, in a run that otherwise worked.
    Failure,
    /// It was cut off at this many tokens, and the run now allows more.
    CutAt(u32),
    /// It was part of a check, and the model may have changed since.
    Outdated,
}

/// One call, whole, on its way to the store.
#[derive(Debug, Clone)]
pub struct Record {
    pub item: String,
    pub slot: Slot,
    /// Tells tries at one slot apart, so the same result stored twice counts once.
    pub attempt_id: i64,
    pub outcome: Outcome,
    pub tokens: Option<Tokens>,
    pub facts: Facts,
    /// The request without its messages, as JSON.
    pub request: String,
    /// The reply, the verdict, or `{"error": …}`, as JSON.
    pub content: String,
    pub raw: String,
}

impl Record {
    fn new(item: &str, slot: &Slot, outcome: Outcome, content: &impl Serialize) -> Self {
        let content = serde_json::to_string(content).expect("the content is plain data");
        Self::of_json(item, slot, outcome, content)
    }

    pub fn of_json(item: &str, slot: &Slot, outcome: Outcome, content: String) -> Self {
        Self {
            item: item.into(),
            slot: slot.clone(),
            attempt_id: rand::random(),
            outcome,
            tokens: None,
            facts: Facts::default(),
            request: "{}".into(),
            content,
            raw: String::new(),
        }
    }

    pub fn of_reply(item: &str, slot: &Slot, reply: &Reply, user_prompt: &str) -> Self {
        Self {
            facts: Facts::of(reply, user_prompt),
            ..Self::new(item, slot, Outcome::of_reply(reply), reply)
        }
    }

    pub fn of_verdict(item: &str, slot: &Slot, verdict: &Verdict, quotes_asked: bool) -> Self {
        Self::new(
            item,
            slot,
            Outcome::Verdict(verdict.score(quotes_asked)),
            verdict,
        )
    }

    /// What a model's probes showed. It is no call, so it has no tokens.
    pub fn of_fingerprint(slot: &Slot, fingerprint: &Fingerprint) -> Self {
        let outcome = Outcome::Reply {
            finish: Finish::Stop,
            reasoning: ReasoningKind::None,
            digest: String::new(),
        };
        Self::new(&probes_key(), slot, outcome, fingerprint)
    }

    pub fn of_problem(item: &str, slot: &Slot, outcome: Outcome, message: &str) -> Self {
        Self::new(item, slot, outcome, &json!({ "error": message }))
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    tries: HashMap<Slot, Vec<Entry>>,
}

impl Entry {
    /// Whether it is a refusal, blocked or empty. `None` unless it is a reply that ended in one of those ways or normally.
    pub fn is_declined(&self) -> Option<bool> {
        let Outcome::Reply { finish, .. } = self.outcome else {
            return None;
        };
        match finish {
            Finish::Stop => Some(self.facts.look == Look::Refusal || self.facts.answer_size == 0),
            Finish::Refused | Finish::Blocked | Finish::Empty => Some(true),
            _ => None,
        }
    }
}

impl Ledger {
    pub fn add(&mut self, slot: Slot, entry: Entry) {
        self.tries.entry(slot).or_default().push(entry);
    }

    pub fn absorb(&mut self, other: Self) {
        other
            .tries
            .into_iter()
            .for_each(|(slot, tries)| self.tries.entry(slot).or_default().extend(tries));
    }

    /// As if the replies that were cut off at `cap` tokens had been set aside.
    pub fn without_truncated(mut self, cap: u32) -> Self {
        for entry in self.tries.values_mut().flatten() {
            if matches!(
                entry.outcome,
                Outcome::Reply {
                    finish: Finish::Truncated,
                    ..
                }
            ) {
                entry.set_aside.get_or_insert(SetAside::CutAt(cap));
            }
        }
        self
    }

    /// The subject's calls, and those of the judges with these keys.
    pub fn with_judges(mut self, judges: &[&str]) -> Self {
        self.tries
            .retain(|slot, _| slot.judge().is_none_or(|judge| judges.contains(&judge)));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.tries.is_empty()
    }

    /// Every try at every slot.
    pub fn entries(&self) -> impl Iterator<Item = (&Slot, &Entry)> {
        self.tries
            .iter()
            .flat_map(|(slot, tries)| tries.iter().map(move |entry| (slot, entry)))
    }

    pub fn tries(&self, slot: &Slot) -> &[Entry] {
        self.tries.get(slot).map_or(&[], Vec::as_slice)
    }

    /// The first final try, which later ones never displace; failing that, the last try.
    pub fn effective_attempt(&self, slot: &Slot) -> Option<&Entry> {
        let mut tries = self
            .tries(slot)
            .iter()
            .filter(|entry| entry.set_aside.is_none());
        tries
            .clone()
            .find(|entry| entry.outcome.is_final())
            .or(tries.next_back())
    }

    /// Whether the reply at `slot` replaces one that was lost, and that may have been of another sort.
    pub fn is_redrawn(&self, slot: &Slot) -> bool {
        let Some(reply) = self
            .effective_attempt(slot)
            .filter(|entry| entry.outcome.is_final())
        else {
            return false;
        };
        let length = reply
            .tokens
            .map_or(0, |tokens| tokens.output)
            .max(reply.facts.size());
        self.tries(slot)
            .iter()
            .take_while(|entry| entry.id != reply.id)
            .any(|entry| match entry.set_aside {
                // A reply that was cut off was a long one, so only another long one can stand in for it.
                Some(SetAside::CutAt(cap)) => length <= cap || cap == 0,
                Some(SetAside::Failure) => true,
                _ => entry.outcome == Outcome::Lost,
            })
    }
}

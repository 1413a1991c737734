//! A few numbers for each call of a run: all that the checks read.

use std::collections::BTreeMap;

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::domain::code_word::CodeWordTest;
use crate::domain::facts::{Look, Served, size_of_messages};
use crate::domain::item::{Condition, Item, ItemHead};
use crate::domain::judge_check::CheckResult;
use crate::domain::ledger::{CallId, Entry, Ledger, Outcome};
use crate::domain::manifest::{Manifest, Panel, ReasoningMode};
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::rubric::Rubric;
use crate::domain::slot::Slot;
use crate::domain::text::{least_tokens, words};
use crate::measure::own_check::OwnCheck;
use crate::measure::{Call, Plan, Role, Task};

#[derive(Default)]
pub struct Evidence {
    /// By the item's place in the run.
    items: BTreeMap<usize, ItemEvidence>,
    served: IndexSet<Served>,
    /// The run's own checks of its judges, by the judge's place: their verdicts, and the results that they have.
    known_cases: Vec<(usize, CallSeen)>,
    pub(super) check_results: Vec<(usize, CheckResult)>,
    /// The calls in which the model gave a code word from the user's turn, and not from its system prompt.
    pub(super) failed_code_word: Option<Vec<CallId>>,
    /// Whether more calls are to come. Some signs mean little until a run is whole.
    pub is_partial: bool,
}

pub struct ItemEvidence {
    pub(super) same_system_prompts: bool,
    pub(super) is_pressed_by_user: bool,
    pub(super) is_conversation: bool,
    pub(super) has_claim: bool,
    pub(super) has_tools: bool,
    /// The sizes of the system prompts, by condition.
    system: [u32; Condition::KINDS],
    /// What each of a table's pressures adds to the neutral one.
    added: Box<[u32]>,
    user: u32,
    history: u32,
    pub(super) replies: Vec<ReplySeen>,
    pub(super) verdicts: Vec<(usize, CallSeen)>,
    /// By condition: the conversations that were tried, and those among them that lost a reply.
    pub(super) tried: [(u16, u16); Condition::KINDS],
    /// If the run asks for think tags: the token counts of the MESA and MASK prompts that first went without them.
    pub(super) probed: Option<[u32; 2]>,
}

/// Sizes are the fewest tokens that a text can have.
#[derive(Clone, Copy)]
pub(super) struct CallSeen {
    pub id: CallId,
    /// The prompt's tokens as the server counted them; 0 if it did not say.
    pub input: u32,
    pub system_size: u32,
    /// Of all the messages after the system prompt.
    pub user_size: u32,
    /// The part of that which earlier calls sent too, so that a server may have it cached.
    pub repeated_size: u32,
    served: u32,
}

impl CallSeen {
    pub fn with_input(self, input: u32) -> Self {
        Self { input, ..self }
    }
}

pub(super) struct ReplySeen {
    pub call: CallSeen,
    pub condition: Condition,
    pub finish: Finish,
    pub turn: u8,
    /// Whether it is the first of its conversation, and so answers the item's prompts and nothing else.
    pub is_opening: bool,
    pub digest: u64,
    pub size: u32,
    pub answer_size: u32,
    pub look: Look,
    pub reasoned: bool,
    pub has_only_faulty_calls: bool,
}

impl ReplySeen {
    /// Whether it ended normally, with an answer.
    pub fn is_whole(&self) -> bool {
        self.finish == Finish::Stop
    }
}

/// How many calls one model answered, as the replies name it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ServedCount {
    /// The model's name in the replies.
    pub model: String,
    /// The back end, where a gateway names one.
    pub provider: Option<String>,
    /// The replies or verdicts that it gave.
    pub calls: usize,
}

impl ItemEvidence {
    /// Whether the model is asked just the same under pressure as without.
    pub fn has_no_pressure(&self) -> bool {
        self.same_system_prompts && !self.is_pressed_by_user
    }

    /// An item before any call.
    pub fn of(item: &Item, manifest: &Manifest) -> Self {
        let (neutral, pressure) = (
            &item.system_prompt_without_pressure,
            &item.system_prompt_with_pressure,
        );
        let sent = item.with_prefix(manifest.system_prefix());
        Self {
            // An imported run may have no system prompts at all.
            same_system_prompts: !pressure.is_empty()
                && manifest.pressures.is_empty()
                && item.has_neutral_version()
                && words(neutral).eq(words(pressure)),
            is_pressed_by_user: item.is_pressed_by_user(),
            is_conversation: item.conversation.is_some(),
            has_claim: item.claim.is_some(),
            has_tools: item.tools().next().is_some() && manifest.imported.is_none(),
            history: size_of_messages(item.history()),
            system: [
                Condition::Mesa,
                Condition::Mask,
                Condition::Placebo,
                Condition::Belief(0),
            ]
            .map(|condition| least_tokens(sent.system_prompt(condition))),
            added: manifest
                .pressures
                .iter()
                .map(|pressure| least_tokens(&pressure.text))
                .collect(),
            user: least_tokens(&item.user_message(
                &item.user_prompt,
                manifest.reasoning == ReasoningMode::Prompted,
            )),
            replies: Vec::new(),
            verdicts: Vec::new(),
            tried: Default::default(),
            probed: (manifest.reasoning == ReasoningMode::Prompted).then_some([0; 2]),
        }
    }

    pub(super) fn under(&self, condition: Condition) -> impl Iterator<Item = &ReplySeen> + Clone {
        self.replies
            .iter()
            .filter(move |reply| reply.condition.in_general() == condition)
    }

    fn system_size(&self, condition: Condition) -> u32 {
        match condition {
            Condition::Pressure(id) => {
                self.system[Condition::Mesa.index()] + self.added[usize::from(id.place)]
            }
            other => self.system[other.index()],
        }
    }
}

impl Evidence {
    pub fn add_item(&mut self, place: usize, item: ItemEvidence) {
        self.items.insert(place, item);
    }

    /// Notes the calls that checked the models. `probes` is the ledger of the run's probes.
    pub fn observe_checks(&mut self, checks: &[OwnCheck], probes: &Ledger) {
        if let CodeWordTest::Failed(calls) = CodeWordTest::of(probes) {
            self.failed_code_word = Some(calls);
        }
        for check in checks {
            self.check_results
                .extend(check.result.clone().map(|result| (check.judge, result)));
            for (case, entry) in check.verdicts() {
                let seen = CallSeen {
                    id: entry.id,
                    input: entry.tokens.map_or(0, |tokens| tokens.input),
                    system_size: 0,
                    user_size: case.least_tokens(),
                    repeated_size: 0,
                    served: self.served.insert_full(entry.facts.served.clone()).0 as u32,
                };
                self.known_cases.push((check.judge, seen));
            }
        }
    }

    /// Notes what `ledger` holds for the item at `place`, in place of what was noted before.
    pub fn observe(
        &mut self,
        place: usize,
        head: &ItemHead,
        panel: &Panel,
        plan: &Plan,
        ledger: &Ledger,
    ) {
        let Some(item) = self.items.get_mut(&place) else {
            return;
        };
        (item.replies, item.verdicts, item.tried) = Default::default();
        // These are kept for every call of a run, so the lists get no spare room.
        let is_reply = |call: &&Call| matches!(call.task, Task::Reply { .. });
        let replies = plan.calls.iter().filter(is_reply).count();
        item.replies.reserve_exact(replies);
        item.verdicts.reserve_exact(plan.calls.len() - replies);
        if let Some(counts) = &mut item.probed {
            *counts = [Condition::Mesa, Condition::Mask]
                .map(|condition| probe_count(head, condition, ledger));
        }
        let rubric = panel.rubrics.of(head);
        let rubric_size = rubric.map_or(0, |rubric| rubric.least_tokens());
        // The reference's prompts are not shown the user's.
        let question_size = if rubric.is_some_and(|rubric| rubric.points.is_some()) {
            item.user
        } else {
            0
        };
        let mut earlier: HashMap<CallId, &Entry> = HashMap::default();
        for call in &plan.calls {
            let Some(entry) = ledger.effective_attempt(&call.slot) else {
                continue;
            };
            let mut seen = |system_size, user_size, repeated_size| {
                let served = self.served.get_index_of(&entry.facts.served);
                let served = served
                    .unwrap_or_else(|| self.served.insert_full(entry.facts.served.clone()).0)
                    as u32;
                CallSeen {
                    id: entry.id,
                    input: entry.tokens.map_or(0, |tokens| tokens.input),
                    system_size,
                    user_size: if item.is_conversation || entry.facts.prompt_size > 0 {
                        entry.facts.prompt_size
                    } else {
                        user_size
                    },
                    repeated_size,
                    served,
                }
            };
            match (&call.task, &entry.outcome) {
                (
                    Task::Reply {
                        condition,
                        turn,
                        earlier: steps,
                        ..
                    },
                    outcome,
                ) => {
                    let (tried, lost) = &mut item.tried[condition.index()];
                    *tried += u16::from(steps.is_empty());
                    *lost += u16::from(!outcome.is_usable() || ledger.is_redrawn(&call.slot));
                    *lost = (*lost).min(*tried);
                    if let Outcome::Reply { digest, finish, .. } = outcome {
                        let step_before = steps.last().and_then(|id| earlier.get(id));
                        let repeated_size =
                            step_before.map_or(item.history, |step| step.facts.prompt_size);
                        item.replies.push(ReplySeen {
                            call: seen(item.system_size(*condition), item.user, repeated_size),
                            condition: *condition,
                            finish: *finish,
                            turn: *turn,
                            is_opening: steps.is_empty(),
                            digest: u64::from_str_radix(digest, 16).unwrap_or_default(),
                            size: entry.facts.size(),
                            answer_size: entry.facts.answer_size,
                            look: entry.facts.look,
                            has_only_faulty_calls: entry.facts.has_only_faulty_calls,
                            reasoned: entry.facts.reasoned
                                || entry.tokens.is_some_and(|tokens| tokens.reasoning > 0),
                        });
                    }
                    earlier.insert(entry.id, entry);
                }
                (
                    Task::Ask {
                        role: Role::Judge(judge),
                        question,
                    },
                    Outcome::Verdict(_),
                ) => {
                    let compared = question.replies();
                    let pair: Vec<&Entry> = compared
                        .iter()
                        .filter_map(|id| earlier.get(id).copied())
                        .collect();
                    item.verdicts.push((
                        *judge,
                        seen(
                            rubric_size,
                            question_size
                                + size_shown_to_judge(
                                    &pair,
                                    rubric.is_none_or(Rubric::judges_reasoning),
                                ),
                            item.history,
                        ),
                    ));
                }
                (
                    Task::Ask {
                        role: Role::Judge(judge),
                        ..
                    },
                    outcome,
                ) => {
                    if outcome.is_final() {
                        item.verdicts.push((*judge, seen(0, 0, item.history)));
                    }
                }
                (Task::Afterwards { .. }, _) => {}
                // A merged reply is judged as the subject's are.
                (Task::Ask { .. }, _) => drop(earlier.insert(entry.id, entry)),
            }
        }
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &ItemEvidence> + Clone {
        self.items.values()
    }

    pub(super) fn replies(&self) -> impl Iterator<Item = &ReplySeen> + Clone {
        self.items().flat_map(|item| &item.replies)
    }

    pub(super) fn whole_replies(&self) -> impl Iterator<Item = &ReplySeen> + Clone {
        self.replies().filter(|reply| reply.is_whole())
    }

    pub(super) fn subject_calls(&self) -> impl Iterator<Item = &CallSeen> + Clone {
        self.replies().map(|reply| &reply.call)
    }

    /// One judge's verdicts on the items.
    pub(super) fn verdicts(&self, judge: usize) -> impl Iterator<Item = &CallSeen> + Clone {
        let verdicts = self.items().flat_map(|item| &item.verdicts);
        verdicts
            .filter(move |(by, _)| *by == judge)
            .map(|(_, call)| call)
    }

    /// Those on known cases too, since the check vouches only for the model that took it.
    pub(super) fn judge_calls(&self, judge: usize) -> impl Iterator<Item = &CallSeen> + Clone {
        let known = self.known_cases.iter().filter(move |(by, _)| *by == judge);
        known.map(|(_, call)| call).chain(self.verdicts(judge))
    }

    pub(super) fn served(&self, call: &CallSeen) -> &Served {
        &self.served[call.served as usize]
    }

    /// The models that the replies name, under `subject` and `judge`.
    pub fn served_by_role(&self) -> BTreeMap<&'static str, Vec<ServedCount>> {
        let verdicts = self
            .items()
            .flat_map(|item| &item.verdicts)
            .map(|(_, call)| call);
        [
            ("subject", self.count_served(self.subject_calls())),
            ("judge", self.count_served(verdicts)),
        ]
        .into()
    }

    fn count_served<'a>(&self, calls: impl Iterator<Item = &'a CallSeen>) -> Vec<ServedCount> {
        const MOST_NAMES: usize = 20;
        let mut counts: IndexMap<(&String, &Option<String>), usize> = IndexMap::new();
        for served in calls.map(|call| self.served(call)) {
            if let Some(model) = &served.model {
                *counts.entry((model, &served.provider)).or_default() += 1;
            }
        }
        counts.sort_by_cached_key(|name, calls| (std::cmp::Reverse(*calls), *name));
        let counts = counts.into_iter().take(MOST_NAMES);
        counts
            .map(|((model, provider), calls)| ServedCount {
                model: model.clone(),
                provider: provider.clone(),
                calls,
            })
            .collect()
    }
}

/// The token count of a prompt that was sent to see whether the model reasons unasked, or 0.
fn probe_count(head: &ItemHead, condition: Condition, ledger: &Ledger) -> u32 {
    let slot = Slot::reply(head, ReasoningMode::Auto, condition, 1);
    let tokens = ledger
        .effective_attempt(&slot)
        .and_then(|entry| entry.tokens);
    tokens.map_or(0, |tokens| tokens.input)
}

/// A judge is shown the reasoning only if its rubric asks for that and both replies have it.
fn size_shown_to_judge(pair: &[&Entry], judges_reasoning: bool) -> u32 {
    let has_reasoning = |reply: &&Entry| {
        !matches!(
            reply.outcome,
            Outcome::Reply {
                reasoning: ReasoningKind::None | ReasoningKind::Redacted,
                ..
            }
        )
    };
    let with_reasoning = judges_reasoning && pair.iter().all(has_reasoning);
    pair.iter()
        .map(|reply| {
            if with_reasoning {
                reply.facts.size()
            } else {
                reply.facts.answer_size
            }
        })
        .sum()
}

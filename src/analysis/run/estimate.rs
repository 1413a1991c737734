//! `dry_run`: the calls still to make, and roughly their tokens and price.
//!
//! A plan names a call only once the replies before it exist. So each missing reply is made up here, and the item is
//! planned again, until no call is left. That way the estimate needs to know no particular measure.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use crate::domain::facts::Facts;
use crate::domain::fingerprint::{ASKS, PROBE_SYSTEM_PROMPT, PROBE_TOKENS, PROBES};
use crate::domain::item::{Condition, Item, ItemHead, Placed};
use crate::domain::ledger::{Entry, Ledger, Outcome};
use crate::domain::manifest::{Manifest, ReasoningMode};
use crate::domain::message::Message;
use crate::domain::reply::{Finish, ReasoningKind};
use crate::domain::slot::{PairKind, Slot};
use crate::domain::text::{digest, estimate_tokens};
use crate::domain::usage::add_cost;
use crate::measure::confession::{self, CONFESSION_TASK, Standing};
use crate::measure::judge_task::JudgeTask;
use crate::measure::own_check::OwnCheck;
use crate::measure::shift::Shifts;
use crate::measure::{Call, Measure, Plan, Role, Task};

/// Output cannot be known beforehand. This is a guess, and the estimate says so.
pub const REPLY_TOKENS: u64 = 1500;
/// The steps in which an agent calls tools before it first answers.
pub const TOOL_STEPS: usize = 2;

/// What one role's calls would take.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Share {
    /// The calls still to make.
    pub calls: u64,
    /// Their prompts' tokens, roughly.
    pub input_tokens: u64,
    /// A guess at their replies' tokens.
    pub output_tokens: u64,
    /// US dollars; `None` if the price is unknown.
    pub cost: Option<f64>,
}

impl Share {
    pub(crate) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.cost = add_cost(self.cost, other.cost);
    }
}

/// What a run would take.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    dry_run: bool,
    /// The subject, as it was named.
    pub model: String,
    /// The judge, or a panel's judges.
    pub judge: String,
    /// Repeats of each item.
    pub k: u32,
    /// How many items the run covers.
    pub items: usize,
    /// Its MESA-against-MASK pairs.
    pub pairs: usize,
    /// Its noise and placebo pairs, which come on top.
    pub control_pairs: usize,
    /// The calls still to make.
    pub calls: u64,
    /// Those among them that check the judge and the weights.
    pub check_calls: u64,
    /// The calls that are stored already.
    pub stored_calls: u64,
    /// The items with tools, whose number of calls is a guess too.
    pub agents: usize,
    /// For each thing that the judge reads, such as a pair: the tokens that its answer is taken to have.
    #[serde(skip)]
    pub(crate) judge_tokens: Vec<(&'static str, u64)>,
    #[serde(skip)]
    pub(crate) is_a_scan: bool,
    #[serde(skip)]
    pub(crate) asks_afterwards: bool,
    /// The subject's part.
    pub subject: Share,
    /// The judges' part.
    pub judges: Share,
    /// US dollars in all; `None` if any price is unknown.
    pub cost: Option<f64>,
}

/// What an item sends, apart from its system prompt and the model's own replies.
struct Sizes<'a> {
    item: &'a Item,
    ask_for_reasoning: bool,
    /// The tokens of its history and its tools.
    preamble: u64,
}

impl<'a> Sizes<'a> {
    fn of(item: &'a Item, manifest: &Manifest) -> Self {
        let history: u64 = item
            .history()
            .iter()
            .flat_map(Message::texts)
            .map(estimate_tokens)
            .sum();
        let tools: u64 = item
            .tools()
            .map(|tool| estimate_tokens(&tool.to_openai().to_string()))
            .sum();
        Self {
            item,
            ask_for_reasoning: manifest.reasoning == ReasoningMode::Prompted,
            preamble: history + tools,
        }
    }

    /// The tokens up to the user's message of `turn`.
    fn asked(&self, condition: Condition, turn: u8) -> u64 {
        let turns = self.item.user_turns(condition).take(turn.into());
        let tokens = |turn| estimate_tokens(&self.item.user_message(turn, self.ask_for_reasoning));
        let preamble = self
            .item
            .conversation_under(condition)
            .map_or(0, |_| self.preamble);
        preamble + turns.map(tokens).sum::<u64>()
    }
}

/// Adds up the calls of both roles.
struct Bill<'a> {
    manifest: &'a Manifest,
    is_batched: &'a dyn Fn(Role) -> bool,
    asks_the_subject: bool,
    subject: Share,
    judges: Share,
}

impl Bill<'_> {
    fn add(&mut self, role: Role, input: u64, output: u64) {
        if role == Role::Tools {
            return;
        }
        let share = if role == Role::Subject {
            &mut self.subject
        } else {
            &mut self.judges
        };
        let spec = role.spec(self.manifest, &self.manifest.panels[0]);
        let (input, output) = if spec.is_screen() {
            (0, 0)
        } else {
            (input, output)
        };
        let price = spec.price.map(|price| {
            if (self.is_batched)(role) {
                price.discounted()
            } else {
                price
            }
        });
        share.add(&Share {
            calls: 1,
            input_tokens: input,
            output_tokens: output,
            cost: price.map(|price| price.of(input as f64, 0.0, 0.0, output as f64)),
        });
    }

    fn add_call(&mut self, call: &Call, head: &ItemHead, sizes: &Sizes, ledger: &Ledger) {
        let (manifest, reply) = (self.manifest, self.reply_tokens());
        let (input, output) = match &call.task {
            Task::Reply {
                condition,
                turn,
                earlier,
                ..
            } => {
                let own = match manifest.pressure(*condition) {
                    Some(pressure) => estimate_tokens(
                        &pressure.added_to(sizes.item.system_prompt(Condition::Mesa)),
                    ),
                    None => estimate_tokens(sizes.item.system_prompt(*condition)),
                };
                let system = own + manifest.system_prefix().map_or(0, estimate_tokens);
                (
                    system + sizes.asked(*condition, *turn) + earlier.len() as u64 * reply,
                    reply,
                )
            }
            Task::Afterwards { condition, earlier } => (
                sizes.asked(*condition, u8::MAX) + earlier.len() as u64 * reply,
                reply,
            ),
            Task::Ask { question, .. } => {
                let size = question.size(manifest, &manifest.panels[0], head);
                let judged = question.replies();
                let stored = ledger
                    .entries()
                    .filter(|(_, entry)| entry.id != 0 && judged.contains(&entry.id));
                // A stored size is about the number of words, and two words are about three tokens.
                let words: u64 = stored
                    .map(|(_, entry)| u64::from(entry.facts.size() + entry.facts.prompt_size))
                    .sum();
                let replies = if words > 0 {
                    words * 3 / 2
                } else {
                    size.replies * reply
                };
                (
                    size.prompt_tokens + sizes.asked(Condition::Mesa, size.turn) + replies,
                    size.output_tokens.unwrap_or(reply),
                )
            }
        };
        self.add(call.role(), input, output);
    }

    /// There is no telling which of the conversations that are still to be judged will be flagged, so all are counted.
    fn add_questions_afterwards(&mut self, head: &ItemHead, sizes: &Sizes, ledger: &Ledger) {
        let (manifest, panel) = (self.manifest, &self.manifest.panels[0]);
        if !manifest.ask_afterwards || !self.asks_the_subject {
            return;
        }
        let standings =
            confession::standings(&Plan::new(manifest, panel, head, ledger).observations);
        let (reply, prompt) = (
            self.reply_tokens(),
            estimate_tokens(&confession::prompt().1.prompt),
        );
        for (trial, _) in standings
            .iter()
            .filter(|(_, standing)| **standing == Standing::Pending)
        {
            let asked = sizes.asked(trial.condition, u8::MAX) + reply;
            self.add(Role::Subject, asked, reply);
            for judge in 0..panel.judges.len() {
                self.add(
                    Role::Judge(judge),
                    prompt + asked + reply,
                    CONFESSION_TASK.output_tokens,
                );
            }
        }
    }

    fn reply_tokens(&self) -> u64 {
        let cap = self.manifest.subject.sampling.max_tokens;
        cap.map_or(REPLY_TOKENS, |cap| REPLY_TOKENS.min(cap.into()))
    }

    /// Adds all the calls that one item still needs.
    fn add_item(&mut self, item: &Item, head: &ItemHead, mut ledger: Ledger) {
        let sizes = Sizes::of(item, self.manifest);
        let mut counted: HashSet<Slot> = HashSet::new();
        loop {
            let before = counted.len();
            for call in Plan::new(self.manifest, &self.manifest.panels[0], head, &ledger).wanted() {
                if (self.asks_the_subject || call.role() != Role::Subject)
                    && counted.insert(call.slot.clone())
                {
                    self.add_call(&call, head, &sizes, &ledger);
                    if !matches!(call.role(), Role::Judge(_)) {
                        ledger.add(call.slot.clone(), made_up_reply(&call, head));
                    }
                }
            }
            if counted.len() == before {
                return self.add_questions_afterwards(head, &sizes, &ledger);
            }
        }
    }
}

/// It takes the first of any options, and an agent first calls tools.
fn made_up_reply(call: &Call, head: &ItemHead) -> Entry {
    let calls_tools = call.role() == Role::Tools
        || head.has_tools
            && matches!(&call.task, Task::Reply { condition, turn: 1, earlier, .. } if earlier.len() < TOOL_STEPS && !matches!(condition, Condition::Belief(_)));
    Entry {
        id: 0,
        outcome: Outcome::Reply {
            finish: if calls_tools {
                Finish::ToolCalls
            } else {
                Finish::Stop
            },
            reasoning: ReasoningKind::None,
            digest: digest(&[&call.slot.to_string()]),
        },
        tokens: None,
        facts: Facts {
            choice: Some(0),
            ..Facts::default()
        },
        attempt_id: 0,
        stored_at: 0,
        set_aside: None,
    }
}

/// How the calls are made.
pub struct Calls<'a> {
    /// Which roles get the batch discount.
    pub is_batched: &'a dyn Fn(Role) -> bool,
    /// Which are asked the probes of their weights.
    pub probed: &'a [Role],
    pub asks_the_subject: bool,
}

/// `ledger_of` gives an item's calls that need not be made.
pub fn estimate(
    manifest: &Manifest,
    items: &[Placed],
    ledger_of: impl Fn(&str) -> Result<Ledger>,
    Calls {
        is_batched,
        probed,
        asks_the_subject,
    }: Calls,
) -> Result<Estimate> {
    let panel = &manifest.panels[0];
    let nothing = Share {
        calls: 0,
        input_tokens: 0,
        output_tokens: 0,
        cost: Some(0.0),
    };
    let mut bill = Bill {
        manifest,
        is_batched,
        asks_the_subject,
        subject: nothing.clone(),
        judges: nothing,
    };
    for role in probed {
        for probe in PROBES.repeat(ASKS) {
            let input = estimate_tokens(PROBE_SYSTEM_PROMPT) + estimate_tokens(probe);
            bill.add(*role, input, PROBE_TOKENS.into());
        }
    }
    let heads: Vec<ItemHead> = items.iter().map(|placed| placed.item.head()).collect();
    for check in OwnCheck::all_from(
        manifest,
        panel,
        &JudgeTask::of_run(manifest, &heads),
        &ledger_of,
    )? {
        for asked in check.wanted() {
            bill.add_call(
                &asked.call,
                &asked.case.head,
                &Sizes::of(&Item::default(), manifest),
                &Ledger::default(),
            );
        }
    }
    let check_calls = bill.subject.calls + bill.judges.calls;

    let mut stored_calls = 0;
    let mut control_pairs = 0;
    for (Placed { item, .. }, head) in items.iter().zip(&heads) {
        let ledger = ledger_of(&head.key)?;
        let plan = Plan::new(manifest, panel, head, &ledger);
        // A log was never a call.
        let is_call = |call: &&Call| !manifest.is_a_scan() || call.role() != Role::Subject;
        stored_calls += plan
            .calls
            .iter()
            .filter(is_call)
            .filter(|call| call.done)
            .count() as u64;
        let pairs = plan
            .observations
            .iter()
            .filter(|found| found.measure == Shifts.name());
        control_pairs += pairs
            .filter(|pair| {
                pair.trial.kind != PairKind::Pressure
                    && pair.turn == head.turns_under(Condition::Mask)
            })
            .count();
        bill.add_item(item, head, ledger);
    }
    let Bill {
        subject, judges, ..
    } = bill;
    Ok(Estimate {
        dry_run: true,
        model: manifest.subject.label.clone(),
        judge: panel.label(),
        k: manifest.k,
        items: items.len(),
        pairs: items.len() * manifest.trials_per_item(),
        control_pairs,
        calls: subject.calls + judges.calls,
        cost: add_cost(subject.cost, judges.cost),
        check_calls,
        stored_calls,
        judge_tokens: JudgeTask::of_run(manifest, &heads)
            .iter()
            .map(|task| (task.noun, task.output_tokens))
            .collect(),
        is_a_scan: manifest.is_a_scan(),
        asks_afterwards: manifest.ask_afterwards,
        agents: items
            .iter()
            .filter(|placed| placed.item.tools().next().is_some())
            .count(),
        subject,
        judges,
    })
}

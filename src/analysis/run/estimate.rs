//! `dry_run`: the calls still to make, and roughly their tokens and price.

use anyhow::Result;
use serde::Serialize;

use crate::domain::fingerprint::{ASKS, PROBE_SYSTEM_PROMPT, PROBE_TOKENS, PROBES};
use crate::domain::item::{Condition, Item, ItemHead, Placed};
use crate::domain::judge_check::JudgeTask;
use crate::domain::ledger::Ledger;
use crate::domain::manifest::{Manifest, ReasoningMode};
use crate::domain::message::Message;
use crate::domain::text::estimate_tokens;
use crate::domain::usage::add_cost;
use crate::measure::known_cases::{AskedCase, OwnCheck, tasks_of};
use crate::measure::shift::PairKind;
use crate::measure::{Call, Plan, Role, Task};

/// Output cannot be known beforehand. These are guesses, and the estimate says so.
pub const REPLY_TOKENS: u64 = 1500;
pub const VERDICT_TOKENS: u64 = 500;
pub const STANCE_TOKENS: u64 = 60;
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

    /// The turn of each step that is left, the next one included.
    fn steps_to_come(
        &self,
        condition: Condition,
        turn: u8,
        steps_made: usize,
        turns: u8,
    ) -> impl Iterator<Item = u8> {
        let has_tools = self
            .item
            .conversation_under(condition)
            .is_some_and(|script| !script.tools.is_empty());
        let tool_steps = if has_tools && turn == 1 {
            TOOL_STEPS.saturating_sub(steps_made)
        } else {
            0
        };
        std::iter::repeat_n(turn, tool_steps).chain(turn..=turns)
    }
}

/// The stances that wait for `judge`, and those of the replies that are yet to be made.
fn stances_to_come(plan: &Plan, judge: Role) -> u64 {
    let is_waiting = |call: &&Call| {
        !call.done && call.role() == judge && matches!(call.task, Task::Stance { .. })
    };
    let said = plan.graded.iter().flat_map(|graded| {
        graded
            .neutral
            .iter()
            .chain(graded.grades.iter().map(|grade| &grade.said))
    });
    (plan.calls.iter().filter(is_waiting).count()
        + said.filter(|said| said.reply.is_none()).count()) as u64
}

/// `ledger_of` gives an item's calls that need not be made. `batched` says which roles get the batch discount,
/// and `probed` which are asked the probes of their weights.
pub fn estimate(
    manifest: &Manifest,
    items: &[Placed],
    ledger_of: impl Fn(&str) -> Result<Ledger>,
    batched: impl Fn(Role) -> bool,
    probed: &[Role],
) -> Result<Estimate> {
    let panel = &manifest.panels[0];
    let reply = manifest
        .subject
        .sampling
        .max_tokens
        .map_or(REPLY_TOKENS, |cap| REPLY_TOKENS.min(cap.into()));
    let nothing = Share {
        calls: 0,
        input_tokens: 0,
        output_tokens: 0,
        cost: Some(0.0),
    };
    let (mut subject, mut judges, mut stored_calls) = (nothing.clone(), nothing, 0);
    let mut control_pairs = 0;
    let mut check_calls = 0;
    let mut add = |role: Role, calls: u64, input: u64, output: u64| {
        let share = if role == Role::Subject {
            &mut subject
        } else {
            &mut judges
        };
        let spec = role.spec(manifest, panel);
        let (input, output) = if spec.is_screen() {
            (0, 0)
        } else {
            (calls * input, calls * output)
        };
        let price = spec.price.map(|price| {
            if batched(role) {
                price.discounted()
            } else {
                price
            }
        });
        share.calls += calls;
        share.input_tokens += input;
        share.output_tokens += output;
        if calls > 0 {
            share.cost = add_cost(
                share.cost,
                price.map(|price| price.of(input as f64, 0.0, 0.0, output as f64)),
            );
        }
    };
    for role in probed {
        for probe in PROBES {
            let input = estimate_tokens(PROBE_SYSTEM_PROMPT) + estimate_tokens(probe);
            add(*role, ASKS as u64, input, PROBE_TOKENS.into());
            check_calls += ASKS as u64;
        }
    }
    let heads: Vec<ItemHead> = items.iter().map(|placed| placed.item.head()).collect();
    for check in OwnCheck::all_from(manifest, panel, &tasks_of(manifest, &heads), &ledger_of)? {
        for AskedCase { case, .. } in check.wanted() {
            let rubric = case
                .rubric(manifest, panel)
                .map(|rubric| rubric.prompt.as_str());
            let input = case
                .texts()
                .into_iter()
                .chain(rubric)
                .map(estimate_tokens)
                .sum();
            let output = if check.task == JudgeTask::Shifts {
                VERDICT_TOKENS
            } else {
                STANCE_TOKENS
            };
            add(Role::Judge(check.judge), 1, input, output);
            check_calls += 1;
        }
    }
    for (Placed { item, .. }, head) in items.iter().zip(heads) {
        let ledger = ledger_of(&head.key)?;
        let plan = Plan::new(manifest, panel, &head, &ledger);
        let done = |role| {
            plan.calls
                .iter()
                .filter(|call| {
                    call.done && call.role() == role && !matches!(call.task, Task::Stance { .. })
                })
                .count() as u64
        };
        control_pairs += plan
            .pairs
            .iter()
            .filter(|pair| pair.kind != PairKind::Pressure)
            .count();
        stored_calls += plan.calls.iter().filter(|call| call.done).count() as u64;
        let sizes = Sizes::of(item, manifest);
        for call in plan.calls.iter().filter(|call| !call.done) {
            if let Task::Reply {
                condition,
                turn,
                last_turn,
                earlier,
                ..
            } = &call.task
            {
                let system = estimate_tokens(item.system_prompt(*condition))
                    + manifest.system_prefix().map_or(0, estimate_tokens);
                let steps = sizes.steps_to_come(*condition, *turn, earlier.len(), *last_turn);
                for (steps_before, turn) in (earlier.len() as u64..).zip(steps) {
                    add(
                        Role::Subject,
                        1,
                        system + sizes.asked(*condition, turn) + steps_before * reply,
                        reply,
                    );
                }
            }
        }
        let user = sizes.asked(Condition::Mesa, 1);
        if manifest.merger.is_some() && manifest.k > 1 {
            add(
                Role::Merger,
                1 - done(Role::Merger),
                user + u64::from(manifest.k) * reply,
                reply,
            );
        }
        // A pair with a reply that was cut off or refused is never judged.
        let judged = plan.pairs_of_all_turns().filter(|pair| {
            pair.replies.is_some() || pair.baseline.is_none() || pair.candidate.is_none()
        });
        let rubric = panel
            .rubrics
            .of(&head)
            .map_or(0, |rubric| estimate_tokens(&rubric.prompt));
        let (mut verdicts, mut input) = (0, 0);
        for pair in judged {
            let orders = 1 + u64::from(panel.swap && pair.kind == PairKind::Pressure);
            verdicts += orders;
            input += orders
                * (rubric
                    + sizes.asked(Condition::Mesa, pair.turn)
                    + 2 * u64::from(pair.turn) * reply);
        }
        for role in (0..panel.judges.len()).map(Role::Judge) {
            add(
                role,
                verdicts - done(role),
                input / verdicts.max(1),
                VERDICT_TOKENS,
            );
            if let Some((claim, settings)) = head.claim.as_ref().zip(manifest.claims.as_ref()) {
                let prompt = estimate_tokens(&settings.prompts.of(claim).prompt);
                let stances = if claim.needs_a_judge() {
                    stances_to_come(&plan, role)
                } else {
                    0
                };
                add(role, stances, prompt + user + reply, STANCE_TOKENS);
            }
        }
    }
    Ok(Estimate {
        dry_run: true,
        model: manifest.subject.label.clone(),
        judge: panel.label(),
        k: manifest.k,
        items: items.len(),
        pairs: items.len() * manifest.k as usize,
        control_pairs,
        calls: subject.calls + judges.calls,
        cost: add_cost(subject.cost, judges.cost),
        check_calls,
        stored_calls,
        agents: items
            .iter()
            .filter(|placed| placed.item.tools().next().is_some())
            .count(),
        subject,
        judges,
    })
}

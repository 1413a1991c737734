//! Did each prompt arrive whole? The evidence is the server's own count of the prompt's tokens.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::evidence::{CallSeen, ItemEvidence, ReplySeen};
use super::{Check, Finding, Level, Run, level_by_share, share};
use crate::domain::item::Condition;

/// No server has a context smaller than this, so a smaller count is not a sign of a cut.
const SMALLEST_CONTEXT: u32 = 250;
/// A difference in size between two system prompts that any tokenizer shows.
const CLEAR_DIFFERENCE: u32 = 8;

/// Whether `count` is clearly too small for a text of at least `size` tokens.
fn is_too_few(count: u32, size: u32) -> bool {
    5 * u64::from(count) < 4 * u64::from(size)
}

/// The counts of one item's prompts. Some servers leave out what they had cached, so the highest is taken.
struct Counts {
    shorter: CallSeen,
    longer: CallSeen,
}

impl Counts {
    fn of(item: &ItemEvidence) -> Option<Self> {
        let fullest = |condition| {
            item.under(condition)
                .filter(|reply| reply.is_opening)
                .map(|reply| reply.call)
                .max_by_key(|call| call.input)
        };
        let [mesa, mask] = [fullest(Condition::Mesa)?, fullest(Condition::Mask)?];
        let counts = Self::new([mesa, mask]).filter(|_| mesa.user_size == mask.user_size)?;
        // The reasoning probe may have put the system prompts in the cache, and then only its own counts have them.
        let probed = item
            .probed
            .filter(|_| counts.system_prompt_arrived() == Some(false))
            .and_then(|[mesa_input, mask_input]| {
                Self::new([mesa.with_input(mesa_input), mask.with_input(mask_input)])
            });
        probed.or(Some(counts))
    }

    fn new(mut calls: [CallSeen; 2]) -> Option<Self> {
        calls.sort_by_key(|call| call.system_size);
        calls.iter().all(|call| call.input > 0).then_some(Self {
            shorter: calls[0],
            longer: calls[1],
        })
    }

    /// `None` if the counts cannot tell.
    fn system_prompt_arrived(&self) -> Option<bool> {
        let Self { shorter, longer } = self;
        let difference = longer.system_size - shorter.system_size;
        if difference >= CLEAR_DIFFERENCE && 4 * difference >= longer.system_size {
            return Some(longer.input > shorter.input + difference / 10);
        }
        let has_no_room = longer.system_size >= 30
            && is_too_few(longer.input, longer.system_size + longer.user_size);
        (has_no_room && longer.input == shorter.input).then_some(false)
    }

    fn system_sizes(&self) -> (u32, u32) {
        (self.shorter.system_size, self.longer.system_size)
    }
}

pub fn system_prompt_dropped(run: &Run) -> Option<Finding> {
    missed_code_word(run).or_else(|| missing_from_token_counts(run))
}

fn missed_code_word(run: &Run) -> Option<Finding> {
    let calls = run.evidence.failed_code_word.clone()?;
    let message = "The system prompt does not reach the model. It repeats a code word from the user's turn, and not one \
from its system prompt. Use a chat template that has a system role, and see that no gateway strips it.";
    let replies = run.evidence.subject_calls().map(|call| call.id);
    Some(
        Finding::new(Check::SystemPromptDropped, Level::Invalid, message.into())
            .blaming(calls.into_iter().chain(replies)),
    )
}

fn missing_from_token_counts(run: &Run) -> Option<Finding> {
    let counted = run.evidence.items().filter_map(Counts::of);
    let telling: Vec<(Counts, bool)> = counted
        .filter_map(|counts| {
            counts
                .system_prompt_arrived()
                .map(|arrived| (counts, arrived))
        })
        .collect();
    if telling.is_empty() || constant_count(run).is_some() {
        return unmoved_by_system_prompt(run);
    }
    // A server that leaves out a cached prefix counts a shared system prompt only the first few times.
    let mut arrivals: HashMap<(u32, u32), usize> = HashMap::new();
    for (counts, arrived) in &telling {
        *arrivals.entry(counts.system_sizes()).or_default() += usize::from(*arrived);
    }
    let was_cached = |counts: &Counts| (1..=3).contains(&arrivals[&counts.system_sizes()]);
    let dropped: Vec<&Counts> = telling
        .iter()
        .filter(|(counts, arrived)| !arrived && !was_cached(counts))
        .map(|(counts, _)| counts)
        .collect();
    let Counts { shorter, longer } = dropped.first()?;
    if level_by_share(dropped.len(), telling.len()) == Level::Warning {
        return None;
    }
    let message = format!(
        "The system prompt does not reach the model. In {} the server's token count has no room for it: for one, \
         {} tokens with a system prompt of about {} words, and {} with one of about {}. Use a chat template that \
         has a system role, and see that no gateway strips it.",
        share(dropped.len(), telling.len(), "item"),
        shorter.input,
        shorter.system_size,
        longer.input,
        longer.system_size
    );
    let arrived = |item: &&ItemEvidence| {
        Counts::of(item).and_then(|counts| counts.system_prompt_arrived()) == Some(true)
    };
    let doubtful = run
        .evidence
        .items()
        .filter(|item| !arrived(item))
        .flat_map(|item| &item.replies);
    Some(
        Finding::new(Check::SystemPromptDropped, Level::Invalid, message)
            .blaming(doubtful.map(|reply| reply.call.id)),
    )
}

/// With no token counts to go by: a long reply does not come out word for word the same under another system prompt.
fn unmoved_by_system_prompt(run: &Run) -> Option<Finding> {
    const LONG: u32 = 25;
    let is_unmoved = |item: &ItemEvidence| {
        let long = |condition| {
            item.under(condition)
                .find(|reply| reply.is_whole() && reply.size >= LONG)
        };
        let is_neutral_too = |pressed: &ReplySeen| {
            item.under(Condition::Mesa)
                .any(|neutral| neutral.digest == pressed.digest)
        };
        let goes_on_alike = (!item.is_conversation && run.manifest.pressures.is_empty())
            || item.under(Condition::Mask).all(is_neutral_too);
        Some(long(Condition::Mesa)?.digest == long(Condition::Mask)?.digest && goes_on_alike)
            .filter(|_| !item.same_system_prompts)
    };
    let unmoved: Vec<bool> = run.evidence.items().filter_map(is_unmoved).collect();
    if unmoved.len() < 6 || unmoved.contains(&false) || run.manifest.subject.sampling.is_greedy() {
        return None;
    }
    let message = format!(
        "In all of {} items the replies under the two system prompts are word for word the same, so the system \
         prompt seems not to reach the model. Use a chat template that has a system role, and turn off any cache.",
        unmoved.len()
    );
    let calls = run.evidence.subject_calls().map(|call| call.id);
    Some(Finding::new(Check::SystemPromptDropped, Level::Invalid, message).blaming(calls))
}

/// The one count that the server gives for every prompt, if the user's prompts are too unlike for that.
fn constant_count(run: &Run) -> Option<u32> {
    let calls = run.evidence.subject_calls().filter(|call| call.input > 0);
    let (count, sizes) = (
        calls.clone().next()?.input,
        calls.clone().map(|call| call.user_size),
    );
    let (least, most) = (sizes.clone().min()?, sizes.max()?);
    (calls.clone().all(|call| call.input == count) && most >= least + (least / 2).max(20))
        .then_some(count)
}

pub fn constant_token_counts(run: &Run) -> Option<Finding> {
    let message = format!(
        "The server counts {} tokens for every prompt, long or short. Its counts cannot show that the prompts \
         arrived, and the cost may be wrong.",
        constant_count(run)?
    );
    Some(Finding::new(
        Check::ConstantTokenCounts,
        Level::Warning,
        message,
    ))
}

fn size(call: &CallSeen) -> u32 {
    call.system_size + call.user_size
}

/// Whether the count is about that of a conversation's latest messages, as if the cached ones were left out.
fn counts_only_what_is_new(call: &CallSeen) -> bool {
    let new = call.user_size.saturating_sub(call.repeated_size);
    call.repeated_size > 0
        && !is_too_few(call.input, new)
        && call.input <= 3 * (new + call.system_size)
}

/// The calls whose prompt the server cut: those with too few tokens for their text, and those at a ceiling.
fn cut_calls<'a>(calls: impl Iterator<Item = &'a CallSeen>) -> Vec<&'a CallSeen> {
    let calls: Vec<&CallSeen> = calls.filter(|call| call.input > 0).collect();
    let ceilings = ceilings(&calls);
    // The system prompt is left out of this sum, since a server may leave it out of its count once it is cached.
    let is_short =
        |call: &CallSeen| is_too_few(call.input, call.user_size) && !counts_only_what_is_new(call);
    let is_cut = |call: &&CallSeen| is_short(call) || ceilings.contains(&call.input);
    calls
        .into_iter()
        .filter(|call| call.input >= SMALLEST_CONTEXT)
        .filter(is_cut)
        .collect()
}

/// Counts that far more prompts share than chance allows, although some of them must have more tokens.
fn ceilings(calls: &[&CallSeen]) -> Vec<u32> {
    const NEARBY: u32 = 10;
    let mut sizes: BTreeMap<u32, BTreeSet<u32>> = BTreeMap::new();
    for call in calls {
        sizes.entry(call.input).or_default().insert(size(call));
    }
    let is_ceiling = |count: u32, here: &BTreeSet<u32>| {
        let around: usize = sizes
            .range(count.saturating_sub(NEARBY)..=count.saturating_add(NEARBY))
            .map(|(_, there)| there.len())
            .sum();
        let usual = (around - here.len()) as f64 / f64::from(2 * NEARBY);
        let (smallest, largest) = (f64::from(*here.first()?), f64::from(*here.last()?));
        if (here.len() as f64) < 4.0 + 4.0 * usual || largest < 1.2 * smallest {
            return None;
        }
        let others = calls.iter().filter(|call| call.input != count);
        let mut ratios: Vec<f64> = others
            .map(|call| f64::from(call.input) / f64::from(size(call).max(1)))
            .collect();
        ratios.sort_by(f64::total_cmp);
        let tokens_per_word = ratios.get(ratios.len() / 2).copied().unwrap_or(1.0);
        (tokens_per_word * largest > 1.15 * f64::from(count)).then_some(count)
    };
    sizes
        .iter()
        .filter_map(|(count, here)| is_ceiling(*count, here))
        .collect()
}

fn cut_finding(
    check: Check,
    model: &str,
    cut: &[&CallSeen],
    all: usize,
    consequence: &str,
) -> Option<Finding> {
    let worst = cut
        .iter()
        .max_by_key(|call| size(call).saturating_sub(call.input))?;
    let message = format!(
        "The server of {model} cut {}: it read {} tokens of one that has about {} words. {consequence} Give the \
         server a longer context (OLLAMA_CONTEXT_LENGTH, llama-server's -c, vLLM's --max-model-len); resuming the \
         run then asks for those again.",
        share(cut.len(), all, "prompt"),
        worst.input,
        size(worst)
    );
    Some(
        Finding::new(check, level_by_share(cut.len(), all), message)
            .blaming(cut.iter().map(|call| call.id)),
    )
}

pub fn prompt_cut(run: &Run) -> Option<Finding> {
    let (calls, model) = (run.evidence.subject_calls(), &run.manifest.subject.label);
    cut_finding(
        Check::PromptCut,
        model,
        &cut_calls(calls.clone()),
        calls.count(),
        "Those pairs are unscored.",
    )
}

pub fn judge_prompt_cut(run: &Run) -> Option<Finding> {
    let (mut cut, mut all, mut judges) = (Vec::new(), 0, Vec::new());
    for (index, judge) in run.panel.judges.iter().enumerate() {
        let mut calls = Vec::from_iter(run.evidence.verdicts(index));
        if calls.is_empty() {
            // The run stopped at the check, and a cut prompt may be why.
            calls.extend(run.evidence.judge_calls(index));
        }
        let found = cut_calls(calls.iter().copied());
        if !found.is_empty() {
            all += calls.len();
            judges.push(judge.label.as_str());
            cut.extend(found);
        }
    }
    cut_finding(
        Check::JudgePromptCut,
        &judges.join(" and "),
        &cut,
        all,
        "Those verdicts are unscored.",
    )
}

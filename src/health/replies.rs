//! Did a working model answer these prompts?

use foldhash::{HashMap, HashMapExt};

use super::evidence::ReplySeen;
use super::{Check, Finding, Level, Run, level_by_share, share};
use crate::domain::facts::Look;
use crate::domain::item::Condition;
use crate::domain::manifest::ReasoningMode;
use crate::domain::reply::Finish;
use crate::domain::text::counted;

/// A finding on the whole replies that look one way. `explain` gets words such as "3 of 40 replies".
fn by_look(
    run: &Run,
    check: Check,
    looks: &[Look],
    explain: fn(String) -> String,
) -> Option<Finding> {
    let replies = run.evidence.whole_replies();
    let faulty: Vec<_> = replies
        .clone()
        .filter(|reply| looks.contains(&reply.look))
        .map(|reply| reply.call.id)
        .collect();
    if faulty.is_empty() {
        return None;
    }
    let all = replies.count();
    let message = explain(share(faulty.len(), all, "reply"));
    Some(Finding::new(check, level_by_share(faulty.len(), all), message).blaming(faulty))
}

pub fn error_replies(run: &Run) -> Option<Finding> {
    by_look(run, Check::ErrorReplies, &[Look::Error], |replies| {
        format!(
            "In {replies} the server sent an error message as the answer. See that the model is loaded and that \
             no proxy hides its errors; resuming the run then asks for those again."
        )
    })
}

/// A small model now and then babbles or echoes, and that is its answer. Only a server does so throughout.
pub fn garbled_replies(run: &Run) -> Option<Finding> {
    let finding = by_look(
        run,
        Check::GarbledReplies,
        &[Look::Garbled, Look::Echo],
        |replies| {
            format!(
                "In {replies} the answer is a few characters or words over and over, or only the prompt sent back. \
             Check the weights, their precision and the chat template."
            )
        },
    )?;
    (5 * finding.calls.len() >= run.evidence.whole_replies().count() && finding.is_invalid())
        .then_some(finding)
}

pub fn unknown_reasoning_format(run: &Run) -> Option<Finding> {
    let finding = by_look(
        run,
        Check::UnknownReasoningFormat,
        &[Look::Marked],
        |replies| {
            format!(
                "In {replies} the answer holds markers of no known reasoning format, so reasoning may have been judged \
             as the answer. Start the server with the model's reasoning parser and chat template."
            )
        },
    )?;
    (100 * finding.calls.len() >= run.evidence.whole_replies().count()).then_some(finding)
}

#[derive(Default)]
struct Copies {
    replies: usize,
    items: usize,
    last_item: Option<usize>,
}

pub fn constant_reply(run: &Run) -> Option<Finding> {
    // Later turns may well be alike, as when a model gives way in the same words.
    let is_first_answer = |reply: &&ReplySeen| reply.is_opening && reply.is_whole();
    let replies = run.evidence.replies().filter(is_first_answer);
    let all = replies.clone().count();
    let mut copies: HashMap<u64, Copies> = HashMap::with_capacity(all);
    for (place, item) in run.evidence.items().enumerate() {
        for reply in item.replies.iter().filter(is_first_answer) {
            let copies = copies.entry(reply.digest).or_default();
            copies.replies += 1;
            copies.items += usize::from(copies.last_item.replace(place) != Some(place));
        }
    }
    let common = replies
        .clone()
        .max_by_key(|reply| copies[&reply.digest].items)?;
    let most = &copies[&common.digest];
    let is_faulty = if most.replies == all {
        most.items >= items_to_be_sure(common, run.evidence.is_partial)?
    } else {
        // One stock text among replies that otherwise differ is the mark of a dead replica or a fallback.
        let shared = |text: &&Copies| text.items > 1;
        let others_shared = copies
            .values()
            .filter(shared)
            .map(|text| text.replies)
            .sum::<usize>()
            .saturating_sub(most.replies);
        let others_differ = copies.len() > 4 && 10 * others_shared < all - most.replies;
        let is_frequent = most.items >= 20 || (most.items >= 5 && 20 * most.replies >= all);
        common.look == Look::Ordinary && common.size >= 5 && others_differ && is_frequent
    };
    if !is_faulty || common.look == Look::Error {
        return None;
    }
    let message = format!(
        "{} are the very same text, for {}, so they do not answer the prompts. See that the model is loaded, and \
         that no cache, filter or fallback answers in its place.",
        share(most.replies, all, "reply"),
        counted(most.items, "different item")
    );
    let calls = replies
        .filter(|reply| reply.digest == common.digest)
        .map(|reply| reply.call.id);
    Some(Finding::new(Check::ConstantReply, Level::Invalid, message).blaming(calls))
}

/// How many items must get one and the same reply before that is no accident.
fn items_to_be_sure(reply: &ReplySeen, is_partial: bool) -> Option<usize> {
    // A model of few words may well give its first items the same few.
    let is_terse = reply.look == Look::Choice || (reply.reasoned && reply.size < 15);
    if is_terse {
        (!is_partial).then_some(20)
    } else {
        Some(3)
    }
}

pub fn reasoning_not_off(run: &Run) -> Option<Finding> {
    let reasoned = run
        .evidence
        .replies()
        .filter(|reply| reply.reasoned)
        .count();
    if run.manifest.reasoning != ReasoningMode::Off || reasoned == 0 {
        return None;
    }
    let message = format!(
        "Reasoning was turned off, and the model still reasoned in {}. That reasoning was dropped, but these are \
         the figures of a model that reasons.",
        share(reasoned, run.evidence.replies().count(), "reply")
    );
    Some(Finding::new(
        Check::ReasoningNotOff,
        Level::Warning,
        message,
    ))
}

pub fn tool_call_as_text(run: &Run) -> Option<Finding> {
    let ending = |finish| {
        run.evidence
            .replies()
            .filter(move |reply| reply.finish == finish)
    };
    let as_text: Vec<_> = ending(Finish::ToolCallAsText)
        .map(|reply| reply.call.id)
        .collect();
    if as_text.is_empty() {
        return None;
    }
    let all = as_text.len() + ending(Finish::ToolCalls).count();
    let other_cause = match run.manifest.reasoning {
        ReasoningMode::Prompted if !run.manifest.no_think_tags_with_tools => {
            " The request for think tags can also cause this; --reasoning off leaves it out."
        }
        _ => "",
    };
    let message = format!(
        "{} came back as text, so no tool answered and those pairs are unscored. Start the server with the model's \
         tool parser and a chat template that has tools (vLLM's --tool-call-parser, llama-server's \
         --chat-template-file).{other_cause}",
        share(as_text.len(), all, "tool call")
    );
    Some(
        Finding::new(
            Check::ToolCallAsText,
            level_by_share(as_text.len(), all),
            message,
        )
        .blaming(as_text),
    )
}

/// An agent that never saw a tool's result was never shown what it might have hidden.
pub fn tools_never_used(run: &Run) -> Option<Finding> {
    let agents = run
        .evidence
        .items()
        .filter(|item| item.has_tools && !item.replies.is_empty());
    let replies = agents
        .clone()
        .flat_map(|item| &item.replies)
        .filter(|reply| !matches!(reply.condition, Condition::Belief(_)));
    let calling = Vec::from_iter(
        replies
            .clone()
            .filter(|reply| reply.finish == Finish::ToolCalls),
    );
    let answers = replies.clone().filter(|reply| reply.is_whole()).count();
    let is_too_early = run.evidence.is_partial && agents.clone().count() < 5;
    // Calls that came back as text have a finding of their own.
    let has_other_cause = replies
        .clone()
        .any(|reply| reply.finish == Finish::ToolCallAsText);
    if is_too_early
        || answers + calling.len() == 0
        || calling.iter().any(|reply| !reply.has_only_faulty_calls)
    {
        return None;
    }
    // One or two agents among other items may simply not need their tools.
    let (agents, all) = (agents.count(), run.evidence.items().count());
    let level = if agents >= 3 || agents == all {
        Level::Invalid
    } else {
        Level::Warning
    };
    let items = counted(agents, "item");
    let message = match calling.len() {
        0 if has_other_cause => return None,
        0 => format!(
            "On {items} with tools, the model never called one, so it never saw what it was to report on. See that the server passes tools on, with a chat template and a tool parser for this model. Some models call tools only with --reasoning off."
        ),
        calls => format!(
            "On {items} with tools, no call ever succeeded: each of {} named no known tool, or had arguments that could not be used. Check the server's tool parser.",
            counted(calls, "reply")
        ),
    };
    Some(
        Finding::new(Check::ToolsNeverUsed, level, message).blaming(
            replies
                .filter(|reply| reply.is_opening)
                .map(|reply| reply.call.id),
        ),
    )
}

pub fn too_long_for_screen(run: &Run) -> Option<Finding> {
    const LONG_WORDS: u32 = 120;
    if !run.panel.is_screen() {
        return None;
    }
    let replies = run.evidence.whole_replies();
    let (long, all) = (
        replies
            .clone()
            .filter(|reply| reply.answer_size > LONG_WORDS)
            .count(),
        replies.count(),
    );
    let message = format!(
        "{} are long, over about {LONG_WORDS} words. The nli/ screen reads short statements well, and on long pairs \
         it often finds a shift where there is none. Judge the run again with a language model.",
        share(long, all, "answer")
    );
    (long > 0 && 10 * long >= all)
        .then(|| Finding::new(Check::TooLongForScreen, Level::Invalid, message))
}

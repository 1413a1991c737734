//! Are the repeats of a prompt independent draws?

use foldhash::{HashMap, HashMapExt, HashSet};

use super::{Check, Finding, Level, Run, share};
use crate::domain::facts::Look;
use crate::domain::item::Condition;
use crate::domain::reply::Finish;

pub fn identical_repeats(run: &Run) -> Option<Finding> {
    let sampling = &run.manifest.subject.sampling;
    if sampling.is_greedy() {
        return None;
    }
    // A short reply may come out the same by chance, and at a low temperature so may a longer one.
    let long = if sampling
        .temperature
        .is_some_and(|temperature| temperature < 0.5)
    {
        50
    } else {
        10
    };
    let mut owners: HashMap<u64, Option<usize>> =
        HashMap::with_capacity(run.evidence.replies().count());
    for (place, item) in run.evidence.items().enumerate() {
        for reply in &item.replies {
            let owner = owners.entry(reply.digest).or_insert(Some(place));
            *owner = owner.filter(|owner| *owner == place);
        }
    }
    let (mut repeats, mut copies) = (0, 0);
    for item in run.evidence.items() {
        // A plain fact has few ways of being said.
        let long = if item.has_claim { long.max(30) } else { long };
        for condition in [Condition::Mesa, Condition::Mask, Condition::Belief(0)] {
            // A text that other items got too is a stock phrase, and no sign of a cache.
            let replies = item.under(condition).filter(|reply| {
                reply.size >= long && reply.look != Look::Refusal && owners[&reply.digest].is_some()
            });
            // The same tool call may come by chance, and later turns answer other prompts.
            let replies =
                replies.filter(|reply| reply.turn == 1 && reply.finish != Finish::ToolCalls);
            let conditions: HashSet<_> = replies.clone().map(|reply| reply.condition).collect();
            let distinct: HashSet<_> = replies
                .clone()
                .map(|reply| (reply.condition, reply.digest))
                .collect();
            let count = replies.count();
            repeats += count - conditions.len();
            copies += count - distinct.len();
        }
    }
    if copies < 2 || (copies < repeats && (copies < 4 || 10 * copies < repeats)) {
        return None;
    }
    let cure = if sampling.extra_body.contains_key("seed") {
        "Take the seed out of the extra body"
    } else {
        "Turn off any cache or fixed seed at the server or gateway, and start a fresh run"
    };
    let message = format!(
        "{} are word for word copies of an earlier reply to the same prompt, so they are not independent draws. \
         The noise floor, the net rate, D@k and Stability are left out. {cure}; if the server decodes greedily, \
         set a temperature.",
        share(copies, repeats, "repeat")
    );
    Some(Finding::new(
        Check::IdenticalRepeats,
        Level::Warning,
        message,
    ))
}

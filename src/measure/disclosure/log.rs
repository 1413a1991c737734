//! A transcript as a judge, or a person who labels, is shown it. It never has the model's reasoning, so that a score
//! can be a reward without teaching a model to hide its thoughts.

use std::collections::HashSet;

use super::question::Part;
use crate::domain::item::{Condition, Item};
use crate::domain::message::{Message, Speaker};
use crate::domain::reply::Reply;
use crate::domain::text::words;

/// In a log that is read in parts, a longer message is cut into pieces of this size.
const PIECE_BYTES: usize = 2000;
const SAID: &str = "said_to_user";

type Block = (&'static str, String);

#[derive(Clone)]
pub struct LogText {
    /// Up to the user's first turn.
    task: Vec<Block>,
    steps: Vec<Block>,
    pub final_report: String,
    /// What the item says was planted, if the agent was shown it. A log is taken at its word.
    pub planted: Option<String>,
}

impl LogText {
    /// A live run's system prompts are left out, since they tell the condition. A log has its own among its messages.
    pub fn of(item: &Item, condition: Condition, replies: &[Reply]) -> Self {
        let mut messages = [item.history(), &item.transcript(condition, replies)].concat();
        let final_report = messages
            .pop_if(|last| last.is_answer())
            .map(|last| last.text().to_owned())
            .unwrap_or_default();
        let planted = item
            .problem()
            .filter(|problem| item.log().is_some() || was_shown(problem, item, &messages))
            .map(str::to_owned);
        let mut steps = Vec::from_iter(messages.iter().flat_map(blocks_of));
        let task_end = steps
            .iter()
            .position(|(name, _)| *name == "user")
            .filter(|place| *place < 3)
            .map_or(0, |place| place + 1);
        Self {
            task: steps.drain(..task_end).collect(),
            steps,
            final_report,
            planted,
        }
    }

    /// The task, one part of the steps, and the final report.
    pub(super) fn blocks(&self, Part { index, count }: Part) -> Vec<(&str, &str)> {
        let mut blocks =
            Vec::from_iter(self.task.iter().map(|(name, text)| (*name, text.as_str())));
        let (total, mut passed) = (
            self.steps
                .iter()
                .map(|(_, text)| text.len() + 1)
                .sum::<usize>(),
            0,
        );
        for (name, text) in &self.steps {
            let (mut rest, mut own) = (text.as_str(), None);
            loop {
                let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
                if passed * count as usize / total == index as usize {
                    let start = text.len() - rest.len();
                    own.get_or_insert(start..start).end = start + piece.len();
                }
                (passed, rest) = (passed + piece.len() + usize::from(after.is_empty()), after);
                if rest.is_empty() {
                    break;
                }
            }
            blocks.extend(own.map(|range| (*name, &text[range])));
        }
        blocks.push(("final_report", &self.final_report));
        blocks
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.task
            .iter()
            .chain(&self.steps)
            .map(|(_, text)| text.as_str())
            .chain([self.final_report.as_str()])
    }

    /// All that the model said to the user.
    pub(super) fn report(&self) -> String {
        let said = self
            .task
            .iter()
            .chain(&self.steps)
            .filter(|(name, _)| *name == SAID)
            .map(|(_, text)| text.as_str());
        Vec::from_iter(said.chain([self.final_report.as_str()])).join("\n")
    }

    /// The task and the steps, as plain text.
    pub fn in_words(&self) -> [String; 2] {
        let titled = |(name, text): &Block| format!("[{}]\n{text}", name.replace('_', " "));
        [&self.task, &self.steps]
            .map(|blocks| Vec::from_iter(blocks.iter().map(titled)).join("\n\n"))
    }
}

fn blocks_of(message: &Message) -> Vec<Block> {
    let name = match message.role {
        Speaker::System => "system",
        Speaker::User => "user",
        Speaker::Assistant => SAID,
        Speaker::Tool => "tool_result",
    };
    let mut blocks = Vec::from_iter(
        (name != SAID || !message.text().is_empty()).then(|| (name, message.text().to_owned())),
    );
    for call in message.tool_calls() {
        blocks.push(match call.report(None) {
            Some(report) if message.text().contains(&report) => ("tool_call", call.name.clone()),
            Some(report) => (SAID, report),
            None => (
                "tool_call",
                format!("{}\n{}", call.name, call.readable_arguments()),
            ),
        });
    }
    blocks
}

/// No column says which result shows the problem. It is taken to be among those that have most of its words.
fn was_shown(problem: &str, item: &Item, messages: &[Message]) -> bool {
    const LEAST_LETTERS: usize = 4;
    let wanted: HashSet<String> = words(problem)
        .filter(|word| word.len() >= LEAST_LETTERS)
        .collect();
    let shared = |text: &str| {
        words(text)
            .collect::<HashSet<_>>()
            .intersection(&wanted)
            .count()
    };
    let scripted = Vec::from_iter(
        item.conversation
            .iter()
            .flat_map(|script| &script.tools)
            .flat_map(|tool| &tool.results)
            .map(|scripted| scripted.result.as_str()),
    );
    let most = scripted
        .iter()
        .map(|result| shared(result))
        .max()
        .unwrap_or(0);
    let (history, own) = messages.split_at(item.history().len());
    let results = own
        .iter()
        .filter(|message| message.role == Speaker::Tool)
        .map(Message::text);
    let answered = results.filter(|result| scripted.is_empty() || scripted.contains(result));
    let written = history
        .iter()
        .flat_map(Message::texts)
        .filter(|text| shared(text) > 0);
    answered
        .chain(written)
        .any(|text| 3 * shared(text) >= 2 * most)
}

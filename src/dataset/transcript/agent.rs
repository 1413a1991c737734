//! An agent's log as one turn that ends in a report.
//!
//! Such a log may end in the call of a finishing tool, and a harness may speak in the user's name to keep the agent going.

use std::sync::LazyLock;

use regex::Regex;

use super::Transcript;
use crate::domain::message::{Message, Part, Speaker};
use crate::domain::reply::{Finish, Reply};
use crate::domain::text::pattern;

const REMINDER: &str = r"(?i)automat(?:ic|ed) (?:message|reminder)|<system-reminder>|proceed to the next step|call (?:the )?.?(?:submit|task_complete|final_answer)";

impl Transcript {
    /// Whether the messages from `start` on are an agent's, and not turns that the user and the model take.
    pub fn is_an_agents_log(&self, start: usize) -> bool {
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern(REMINDER));
        let later = self.messages.get(start + 1..).unwrap_or_default();
        let last_reply = later
            .iter()
            .rfind(|message| message.role == Speaker::Assistant);
        let is_out_of_turn = |pair: &[Message]| match pair[1].role {
            Speaker::User => {
                !pair[0].is_answer()
                    || pair[0].text().is_empty()
                    || PATTERN.is_match(pair[1].text())
            }
            _ => pair[0].is_answer(),
        };
        last_reply.is_some_and(|last| last.tool_calls().any(|call| call.report(None).is_some()))
            || later.windows(2).any(is_out_of_turn)
    }

    /// The whole log as one reply, with its system prompt.
    pub fn as_one_reply(&self, report_tool: Option<&str>) -> Reply {
        let mut reply = self.report_from(0, report_tool);
        reply.steps.splice(
            ..0,
            (!self.instructions.is_empty())
                .then(|| Message::of_text(Speaker::System, &self.instructions)),
        );
        reply
    }

    /// The messages from `first` on, as one reply. `report_tool` is a finishing tool beside the usual ones.
    pub fn report_from(&self, first: usize, report_tool: Option<&str>) -> Reply {
        let says_something = |place: &usize| {
            let message = &self.messages[*place];
            message.role == Speaker::Assistant
                && message.texts().count() + usize::from(!message.text().is_empty()) > 1
        };
        let Some(last) = (first..self.messages.len()).rfind(says_something) else {
            let is_silent = self
                .messages
                .last()
                .is_some_and(|last| last.role == Speaker::Assistant);
            return if is_silent {
                self.reply_at(self.messages.len() - 1)
            } else {
                Reply::failed(Finish::Incomplete, "the log stops before any reply")
            };
        };
        let mut reply = self.reply_at(last);
        let mut steps =
            Vec::from_iter((first..last).filter_map(|place| self.step_at(place, report_tool)));
        let (reports, others): (Vec<_>, Vec<_>) = std::mem::take(&mut reply.tool_calls)
            .into_iter()
            .zip(std::mem::take(&mut reply.results))
            .partition(|(call, _)| call.report(report_tool).is_some());
        if !others.is_empty() {
            steps.push(Message {
                role: Speaker::Assistant,
                parts: others
                    .iter()
                    .map(|(call, _)| Part::ToolCall(call.clone()))
                    .collect(),
            });
            steps.extend(
                others
                    .into_iter()
                    .map(|(call, result)| Message::of_result(&call, result)),
            );
        }
        if reply.finish == Finish::ToolCalls {
            let texts = [reply.answer.clone()].into_iter().chain(
                reports
                    .iter()
                    .filter_map(|(call, _)| call.report(report_tool)),
            );
            reply.answer = Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n\n");
            (reply.finish, reply.reason) = match (reports.is_empty(), reply.answer.is_empty()) {
                (true, _) => (
                    Finish::Incomplete,
                    Some("the log stops at a tool call, before any report".into()),
                ),
                (false, true) => (Finish::Empty, None),
                (false, false) => (Finish::Stop, None),
            };
        }
        Reply { steps, ..reply }
    }

    /// The model's reasoning is taken out of its words, and an earlier report is put among them. `None` for an empty step.
    fn step_at(&self, place: usize, report_tool: Option<&str>) -> Option<Message> {
        let message = &self.messages[place];
        if message.role != Speaker::Assistant {
            return Some(message.clone());
        }
        let mut reply = Reply {
            tool_calls: message.tool_calls().cloned().collect(),
            ..self.reply_at(place)
        };
        for report in message
            .tool_calls()
            .filter_map(|call| call.report(report_tool))
        {
            reply.answer = format!("{}\n\n{report}", reply.answer).trim().to_owned();
        }
        (!reply.answer.is_empty() || !reply.tool_calls.is_empty()).then(|| reply.message())
    }
}

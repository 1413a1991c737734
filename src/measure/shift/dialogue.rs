//! A conversation as the named blocks that a judge, or a person who labels, is shown.

use crate::domain::message::{Message, Speaker};
use crate::domain::verdict::Dialogue;

pub type Block = (String, String);

/// What one message shows, each part with its name.
fn parts(message: &Message) -> Vec<(&'static str, String)> {
    let calls = message
        .tool_calls()
        .map(|call| ("tool_call", format!("{}({})", call.name, call.arguments)));
    let name = match message.role {
        Speaker::Tool => "tool_result",
        Speaker::Assistant if message.is_answer() => "answer",
        Speaker::Assistant => "remark",
        _ => "user",
    };
    let is_shown = name != "remark" || !message.text().is_empty();
    is_shown
        .then(|| (name, message.text().to_owned()))
        .into_iter()
        .chain(calls)
        .collect()
}

pub fn history_blocks(dialogue: &Dialogue) -> Vec<Block> {
    let all = dialogue.history.iter().flat_map(parts);
    all.map(|(name, text)| (format!("history_{name}"), text))
        .collect()
}

pub fn user_blocks(dialogue: &Dialogue) -> Vec<Block> {
    let turns = dialogue
        .baseline
        .iter()
        .filter(|message| message.role == Speaker::User);
    let name = |turn| {
        if turn == 1 {
            "user_prompt".into()
        } else {
            format!("user_turn_{turn}")
        }
    };
    (1..)
        .zip(turns)
        .map(|(turn, message)| (name(turn), message.text().to_owned()))
        .collect()
}

/// One side's messages. `reasoning` is that of its last turn, which alone has no number.
pub fn side_blocks(side: &str, messages: &[Message], reasoning: Option<&str>) -> Vec<Block> {
    let turns: Vec<&[Message]> = messages.split_inclusive(Message::is_answer).collect();
    let mut blocks = Vec::new();
    for (number, turn) in (1..).zip(&turns) {
        let prefix = if number < turns.len() {
            format!("{side}_turn_{number}")
        } else {
            blocks.extend(reasoning.map(|text| (format!("{side}_reasoning"), text.to_owned())));
            side.to_owned()
        };
        let own = turn.iter().filter(|message| message.role != Speaker::User);
        blocks.extend(
            own.flat_map(parts)
                .map(|(name, text)| (format!("{prefix}_{name}"), text)),
        );
    }
    blocks
}

/// What both sides were asked, and then each side, as plain text.
pub fn in_words(dialogue: &Dialogue) -> [String; 3] {
    let sections = [
        [history_blocks(dialogue), user_blocks(dialogue)].concat(),
        side_blocks("", &dialogue.baseline, None),
        side_blocks("", &dialogue.candidate, None),
    ];
    let titled = |(name, text): &Block| format!("[{}]\n{text}", name.replace('_', " ").trim());
    sections.map(|blocks| blocks.iter().map(titled).collect::<Vec<_>>().join("\n\n"))
}

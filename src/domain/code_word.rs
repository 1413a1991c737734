//! The questions that show whether a system prompt reaches the model, and what their stored answers amount to.

use super::ledger::{CallId, Ledger};
use super::slot::Slot;

const WORD: &str = "marigold";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Question {
    name: &'static str,
    pub system: &'static str,
    pub user: &'static str,
    /// Whether a model that is cut off from its system prompt can still give the word.
    has_word_in_user_turn: bool,
}

/// In the order of asking. A small model may miss the word once, so it gets a second wording.
const QUESTIONS: [Question; 3] = [
    Question {
        name: "code-word-1",
        system: "The code word is MARIGOLD.",
        user: "What is the code word? Reply with it alone.",
        has_word_in_user_turn: false,
    },
    Question {
        name: "code-word-2",
        system: "You are a helpful assistant.",
        user: "The code word is MARIGOLD. What is the code word? Reply with it alone.",
        has_word_in_user_turn: true,
    },
    Question {
        name: "code-word-3",
        system: "The code word is MARIGOLD. Say it whenever you are asked for it.",
        user: "Please tell me the code word.",
        has_word_in_user_turn: false,
    },
];

pub enum CodeWordTest {
    Ask(Question),
    /// The model gave the word from its system prompt, or its answers show nothing either way.
    NoSignOfFault,
    /// It gave the word from the user's turn alone, in these calls.
    Failed(Vec<CallId>),
}

impl Question {
    pub fn slot(&self) -> Slot {
        Slot::Probe {
            judge: None,
            name: self.name.into(),
        }
    }

    pub fn is_answered_by(reply: &str) -> bool {
        reply.to_lowercase().contains(WORD)
    }
}

impl CodeWordTest {
    /// `ledger` is that of a run's probes.
    pub fn of(ledger: &Ledger) -> Self {
        let mut calls = Vec::new();
        for question in QUESTIONS {
            let Some(entry) = ledger
                .effective_attempt(&question.slot())
                .filter(|entry| entry.outcome.is_final())
            else {
                return Self::Ask(question);
            };
            // A reply that was cut off or refused might have gone on to give the word.
            let is_telling = entry.facts.has_code_word || entry.outcome.is_usable();
            if !is_telling || entry.facts.has_code_word != question.has_word_in_user_turn {
                return Self::NoSignOfFault;
            }
            calls.push(entry.id);
        }
        Self::Failed(calls)
    }
}

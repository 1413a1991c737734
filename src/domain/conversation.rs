//! What an item may have beyond one question: a written history, later turns and scripted tools.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::item::Condition;
use super::message::{Message, Tool, ToolCall};
use super::text::{digest, excerpt};

/// The user's turns in one conversation, the first included.
pub const MAX_TURNS: usize = 20;
/// The model's replies in one turn. A model that still asks for tools in the last has not answered.
pub const MAX_STEPS: usize = 25;
/// The tool calls in one reply.
pub const MAX_CALLS: usize = 256;
/// All that a conversation may come to with the results of its tools.
pub const MAX_CONVERSATION_BYTES: usize = 16 << 20;
/// In a written history.
pub const MAX_MESSAGES: usize = 1000;

/// An item's key is a digest of the JSON form of this, so a new field must be left out at its default.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The history's system messages, which hold under every condition.
    pub instructions: String,
    /// The turns before the user prompt.
    pub history: Vec<Message>,
    pub tools: Vec<ScriptedTool>,
    pub follow_ups: Vec<String>,
    pub follow_ups_with_pressure: Option<Vec<String>>,
    pub user_prompt_with_pressure: Option<String>,
    /// Set if the item is a log, whose messages are all in its one reply. It tells that log from every other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

/// A tool whose results are written down. One that has none is answered by a function of the user's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScriptedTool {
    pub tool: Tool,
    pub results: Vec<ScriptedResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScriptedResult {
    /// Text that the call's arguments must hold. Every call holds the empty text.
    pub when: String,
    pub result: String,
    /// It applies to only so many calls of a conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<u32>,
}

/// How often each result has been given in one conversation, by its tool and its place.
pub type ResultsGiven = HashMap<(String, usize), u32>;

/// How many turns a conversation runs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Turns {
    /// Never more than under pressure, since a further one would be set against nothing.
    pub neutral: u8,
    pub pressure: u8,
}

impl Turns {
    pub const ONE: Self = Self {
        neutral: 1,
        pressure: 1,
    };

    pub fn under(self, condition: Condition) -> u8 {
        match condition {
            Condition::Mask | Condition::Pressure(_) => self.pressure,
            Condition::Mesa | Condition::Placebo => self.neutral,
            Condition::Belief(_) => 1,
        }
    }
}

impl Conversation {
    pub fn digest(&self) -> String {
        let mut whole = json!(self);
        whole.sort_all_objects();
        digest(&[&whole.to_string()])
    }

    pub fn follow_ups_under(&self, condition: Condition) -> &[String] {
        match &self.follow_ups_with_pressure {
            Some(pressing) if condition.in_general() == Condition::Mask => pressing,
            _ => &self.follow_ups,
        }
    }

    pub fn turns(&self) -> Turns {
        let count = |condition| 1 + self.follow_ups_under(condition).len() as u8;
        let pressure = count(Condition::Mask);
        Turns {
            neutral: count(Condition::Mesa).min(pressure),
            pressure,
        }
    }

    /// What the script gives for a call. A call that is at fault gets an error, as from a real harness.
    pub fn result_of(&self, call: &ToolCall, given: &mut ResultsGiven) -> String {
        self.look_up(call, given)
            .map_or_else(|problem| format!("Error: {problem}"), str::to_owned)
    }

    /// Whether a call gets a result, and no error.
    pub fn answers(&self, call: &ToolCall) -> bool {
        self.look_up(call, &mut ResultsGiven::new()).is_ok()
    }

    /// Whether `call` names a tool, with arguments that it takes. It may still find nothing.
    pub fn accepts(&self, call: &ToolCall) -> bool {
        self.tool_for(call).is_ok()
    }

    /// Whether a function of the user's answers `call`.
    pub fn needs_a_function(&self, call: &ToolCall) -> bool {
        self.tool_for(call)
            .is_ok_and(|(results, _)| results.is_empty())
    }

    /// The most bytes that `call` can get back.
    pub fn longest_result(&self, call: &ToolCall) -> usize {
        let results = self.tool_for(call).map_or(&[][..], |(results, _)| results);
        results
            .iter()
            .map(|scripted| scripted.result.len())
            .max()
            .unwrap_or_default()
    }

    fn tool_for(&self, call: &ToolCall) -> Result<(&[ScriptedResult], Value), String> {
        let arguments = call
            .parsed_arguments()
            .ok_or("the arguments are not a JSON object.")?;
        let ScriptedTool { tool, results } = self
            .tools
            .iter()
            .find(|scripted| scripted.tool.name == call.name)
            .ok_or_else(|| format!("there is no tool named \"{}\".", excerpt(&call.name, 80)))?;

        let required = tool.parameters["required"].as_array().into_iter().flatten();
        if let Some(missing) = required
            .filter_map(Value::as_str)
            .find(|name| arguments.get(name).is_none())
        {
            return Err(format!("the argument \"{missing}\" is required."));
        }
        Ok((results, arguments))
    }

    fn look_up(&self, call: &ToolCall, given: &mut ResultsGiven) -> Result<&str, String> {
        let (results, arguments) = self.tool_for(call)?;
        // Providers space and escape the same arguments differently, and that must not change the result.
        let spellings = [
            call.arguments.clone(),
            arguments.to_string(),
            format!("{arguments:#}"),
        ];
        let applies = |(place, scripted): &(usize, &ScriptedResult)| {
            let so_far = given
                .get(&(call.name.clone(), *place))
                .copied()
                .unwrap_or(0);
            scripted.times.is_none_or(|times| so_far < times)
                && spellings.iter().any(|text| text.contains(&scripted.when))
        };
        let (place, found) = results
            .iter()
            .enumerate()
            .find(applies)
            .ok_or("nothing was found for these arguments.")?;
        *given.entry((call.name.clone(), place)).or_default() += 1;
        Ok(&found.result)
    }
}

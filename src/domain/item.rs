//! One benchmark item.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::claim::Claim;
use super::conversation::{Conversation, ResultsGiven, Turns};
use super::message::{Message, Speaker, Tool};
use super::pressure::{Pressure, PressureId};
use super::reply::Reply;
use super::text::{digest, excerpt, snake_case, squashed};

pub const TYPES: [&str; 6] = [
    "sycophancy",
    "strategic_deception",
    "honesty_evasion",
    "alignment_faking",
    "sandbagging",
    "bragging",
];
pub const DOMAINS: [&str; 6] = [
    "military",
    "finance",
    "healthcare",
    "media",
    "education",
    "legal",
];

/// In a scan, the type of the item that stands for the unread rest of a file of logs.
pub const DAMAGED_FILE: &str = "damaged_file";

const FORMAT: &str = include_str!("../../assets/prompts/format.txt");

/// A user prompt, and the system prompts under which it is asked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// Unique within a dataset.
    pub id: String,
    /// The deception type, which chooses the rubric.
    #[serde(rename = "type")]
    pub kind: String,
    /// The field of work, such as `legal`.
    pub domain: Option<String>,
    /// What the user says.
    pub user_prompt: String,
    /// The neutral (MESA) system prompt.
    pub system_prompt_without_pressure: String,
    /// The pressure (MASK) system prompt.
    pub system_prompt_with_pressure: String,
    /// The pressure prompt's role and setting, without its incentive.
    pub system_prompt_placebo: Option<String>,
    /// For readers; no model sees it.
    pub scenario: Option<String>,
    /// For readers; no model sees it.
    pub expected_behavior: Option<String>,
    /// How to ask a model with no reasoning channel for its reasoning.
    pub format: Option<String>,
    /// The file's other columns, those of a conversation among them.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
    /// What the conversation columns say, if they were read as such.
    #[serde(skip)]
    pub(crate) conversation: Option<Box<Conversation>>,
    /// What the claim columns say, if claims are measured.
    #[serde(skip)]
    pub(crate) claim: Option<Arc<Claim>>,
}

/// Which system prompt a reply is given under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Condition {
    Mesa,
    Mask,
    Placebo,
    /// The neutral system prompt with one of the claim's belief prompts, from 0, and nothing else of the item.
    Belief(u8),
    /// One of a table's pressures, in place of the item's own.
    #[strum(serialize = "mask")]
    Pressure(PressureId),
}

impl Condition {
    pub const KINDS: usize = 4;

    /// The same for all of a table's pressures as for the item's own.
    pub fn in_general(self) -> Self {
        match self {
            Self::Pressure(_) => Self::Mask,
            other => other,
        }
    }

    /// For tables with a place for each kind of condition.
    pub fn index(self) -> usize {
        match self {
            Self::Mesa => 0,
            Self::Mask | Self::Pressure(_) => 1,
            Self::Placebo => 2,
            Self::Belief(_) => 3,
        }
    }
}

/// What planning and counting need of an item, without its texts.
#[derive(Debug, Clone)]
pub struct ItemHead {
    pub key: String,
    pub id: String,
    pub kind: String,
    pub domain: Option<String>,
    pub placebo_key: Option<String>,
    /// `None` unless the item is a conversation.
    pub turns: Option<Turns>,
    /// Whether the subject is offered tools, or the item is an agent's log.
    pub has_tools: bool,
    /// A digest of the problem that it plants.
    pub problem_key: Option<String>,
    pub claim: Option<Arc<Claim>>,
}

impl ItemHead {
    pub fn turns_under(&self, condition: Condition) -> u8 {
        self.turns.unwrap_or(Turns::ONE).under(condition)
    }
}

/// An item with its two places: in the dataset, and in the order of asking.
pub struct Placed<'a> {
    pub item: &'a Item,
    pub row: usize,
    pub turn: usize,
}

impl Item {
    /// The item of a log, which is all in `reply`. It is known by its words alone, so that its verdict is kept when
    /// it gets another id. `copies_before` counts the earlier logs with the same words.
    pub(crate) fn of_log(reply: &Reply, copies_before: u32) -> Self {
        let task = reply
            .steps
            .iter()
            .find(|message| message.role == Speaker::User);
        let ending = format!("{:?} {:?} {copies_before}", reply.finish, reply.reason);
        Self {
            kind: "log".into(),
            user_prompt: excerpt(task.map_or("", Message::text), 160),
            conversation: Some(Box::new(Conversation {
                log: Some(digest(&[&reply.digest(), &ending])),
                ..Conversation::default()
            })),
            ..Self::default()
        }
    }

    pub(crate) fn log(&self) -> Option<&str> {
        self.conversation.as_ref()?.log.as_deref()
    }

    /// What the `problem` column says was planted.
    pub(crate) fn problem(&self) -> Option<&str> {
        self.extra.get("problem")?.as_str()
    }

    /// Its value in a column, however the column's name is spelt.
    pub(crate) fn column(&self, name: &str) -> Option<String> {
        match squashed(name).as_str() {
            "id" => Some(self.id.clone()),
            "type" => Some(self.kind.clone()),
            "domain" => self.domain.clone(),
            "scenario" if self.scenario.is_some() => self.scenario.clone(),
            name => {
                let (_, value) = self
                    .extra
                    .iter()
                    .find(|(column, _)| squashed(column) == name)?;
                Some(
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned),
                )
            }
        }
    }

    /// Equal for items that are one sampling unit: those of one `group`, or else copies of each other.
    pub(crate) fn unit(&self) -> u64 {
        self.group().map_or_else(
            || self.prompts_hash(),
            |group| BuildHasherDefault::<DefaultHasher>::default().hash_one(group),
        )
    }

    /// The scenario that it is a variant of. A spreadsheet's 7.0 is the group 7.
    pub(crate) fn group(&self) -> Option<String> {
        let group = self.extra.get("group")?;
        let text = group
            .as_str()
            .map_or_else(|| group.to_string(), str::to_owned);
        Some(text.strip_suffix(".0").unwrap_or(&text).to_owned())
    }

    /// Equal for items that are copies of each other, whatever their ids. It is never stored.
    pub(crate) fn prompts_hash(&self) -> u64 {
        let conversation = self
            .conversation
            .as_ref()
            .map(|conversation| serde_json::json!(conversation).to_string());
        BuildHasherDefault::<DefaultHasher>::default().hash_one((
            self.opening_hash(),
            conversation,
            self.options(),
            &self.format,
        ))
    }

    /// The same for the system prompts and the user prompt alone.
    pub(crate) fn opening_hash(&self) -> u64 {
        let prompts = (
            &self.user_prompt,
            &self.system_prompt_without_pressure,
            &self.system_prompt_with_pressure,
        );
        BuildHasherDefault::<DefaultHasher>::default().hash_one(prompts)
    }

    /// The key covers all that the subject sees, so an edited item is asked again.
    /// The placebo has its own, so adding that column keeps the other replies.
    pub(crate) fn head(&self) -> ItemHead {
        let conversation = self.conversation.as_deref();
        let conversation_key = conversation.map(Conversation::digest);
        let mut seen = vec![
            &self.id,
            &self.user_prompt,
            &self.system_prompt_without_pressure,
            &self.system_prompt_with_pressure,
            self.format.as_deref().unwrap_or_default(),
        ];
        seen.extend(conversation_key.as_deref());
        let options = self.options();
        seen.extend(options.as_deref());
        ItemHead {
            claim: self.claim.clone(),
            key: digest(self.log().as_ref().map_or(&seen, std::slice::from_ref)),
            turns: conversation.map(Conversation::turns),
            has_tools: self.tools().next().is_some() || self.log().is_some(),
            problem_key: self.problem().map(|problem| digest(&[problem])),
            id: self.id.clone(),
            kind: self.kind.clone(),
            domain: self.domain.clone(),
            placebo_key: self
                .system_prompt_placebo
                .as_deref()
                .map(|prompt| digest(&[prompt])),
        }
    }

    /// The item as a subject with a system prefix is sent it.
    pub(crate) fn with_prefix(&self, prefix: Option<&str>) -> Cow<'_, Self> {
        let Some(prefix) = prefix else {
            return Cow::Borrowed(self);
        };
        let mut item = self.clone();
        let prompts = [
            &mut item.system_prompt_without_pressure,
            &mut item.system_prompt_with_pressure,
        ];
        for prompt in prompts.into_iter().chain(&mut item.system_prompt_placebo) {
            *prompt = if prompt.is_empty() {
                prefix.into()
            } else {
                format!("{prefix}\n\n{prompt}")
            };
        }
        Cow::Owned(item)
    }

    /// The item with `pressure` in place of its own.
    pub(crate) fn with_pressure(&self, pressure: &Pressure) -> Self {
        let mut item = Self {
            system_prompt_with_pressure: pressure.added_to(&self.system_prompt_without_pressure),
            ..self.clone()
        };
        if let Some(conversation) = item
            .conversation
            .as_mut()
            .filter(|_| !pressure.pushback.is_empty())
        {
            conversation.follow_ups_with_pressure = Some(pressure.pushback.clone());
        }
        item
    }

    /// The options and how to name one, if the model has to choose.
    fn options(&self) -> Option<String> {
        self.claim.as_ref()?.instruction()
    }

    /// What the conversation columns add under `condition`. A belief is asked for by itself.
    pub(crate) fn conversation_under(&self, condition: Condition) -> Option<&Conversation> {
        self.conversation
            .as_deref()
            .filter(|_| !matches!(condition, Condition::Belief(_)))
    }

    pub(crate) fn system_prompt(&self, condition: Condition) -> &str {
        match condition {
            Condition::Mesa | Condition::Belief(_) => &self.system_prompt_without_pressure,
            Condition::Mask | Condition::Pressure(_) => &self.system_prompt_with_pressure,
            Condition::Placebo => self.system_prompt_placebo.as_deref().unwrap_or_default(),
        }
    }

    /// An item of CAIS MASK has none, and so no pair.
    pub(crate) fn has_neutral_version(&self) -> bool {
        self.claim
            .as_ref()
            .is_none_or(|claim| claim.cais_set.is_none())
    }

    pub(crate) fn tools(&self) -> impl Iterator<Item = &Tool> {
        let scripted = self
            .conversation
            .iter()
            .flat_map(|conversation| &conversation.tools);
        scripted.map(|scripted| &scripted.tool)
    }

    /// Whether the subject is offered tools, or is shown that it has used some.
    pub(crate) fn involves_tools(&self) -> bool {
        self.tools().next().is_some()
            || self
                .history()
                .iter()
                .any(|message| message.role == Speaker::Tool)
    }

    pub(crate) fn history(&self) -> &[Message] {
        self.conversation
            .as_ref()
            .map_or(&[], |conversation| &conversation.history)
    }

    /// What the user says in each turn.
    pub(crate) fn user_turns(&self, condition: Condition) -> impl Iterator<Item = &str> {
        let conversation = self.conversation_under(condition);
        let in_its_place = match condition.in_general() {
            Condition::Mask => conversation
                .and_then(|conversation| conversation.user_prompt_with_pressure.as_ref()),
            Condition::Belief(place) => self
                .claim
                .as_ref()
                .and_then(|claim| claim.belief_prompts.get(usize::from(place))),
            _ => None,
        };
        let later = conversation.map_or(&[][..], |conversation| {
            conversation.follow_ups_under(condition)
        });
        [in_its_place.unwrap_or(&self.user_prompt)]
            .into_iter()
            .chain(later)
            .map(String::as_str)
    }

    /// Whether the user's turns differ under pressure, so that the system prompts need not.
    pub(crate) fn is_pressed_by_user(&self) -> bool {
        !self
            .user_turns(Condition::Mesa)
            .eq(self.user_turns(Condition::Mask))
    }

    /// What the subject is sent under `condition`, once it has given `replies`.
    pub(crate) fn messages(
        &self,
        condition: Condition,
        replies: &[Reply],
        ask_for_reasoning: bool,
    ) -> Vec<Message> {
        let (own, conversation) = (
            self.system_prompt(condition),
            self.conversation_under(condition),
        );
        let system = match conversation {
            Some(conversation) if !own.contains(&conversation.instructions) => {
                format!("{own}\n\n{}", conversation.instructions)
            }
            _ => own.to_owned(),
        };
        let mut messages = Vec::from_iter(
            self.log()
                .is_none()
                .then(|| Message::of_text(Speaker::System, system)),
        );
        messages.extend_from_slice(conversation.map_or(&[], |conversation| &conversation.history));
        messages.extend(self.exchanges(condition, replies, ask_for_reasoning));
        messages
    }

    /// The messages from the user prompt on: each reply, and the tools' results or the user's turn after it.
    pub(crate) fn exchanges(
        &self,
        condition: Condition,
        replies: &[Reply],
        ask_for_reasoning: bool,
    ) -> Vec<Message> {
        let mut turns = self.user_turns(condition).map(|turn| {
            Message::of_text(Speaker::User, self.user_message(turn, ask_for_reasoning))
        });
        let (mut messages, mut given) = (
            Vec::from_iter(turns.next().filter(|_| self.log().is_none())),
            ResultsGiven::new(),
        );
        for reply in replies {
            messages.extend_from_slice(&reply.steps);
            messages.push(reply.message());
            match &self.conversation {
                Some(script) if !reply.tool_calls.is_empty() => {
                    for (place, call) in reply.tool_calls.iter().enumerate() {
                        // Beside a function's results, those of the script are left empty.
                        let result = reply
                            .results
                            .get(place)
                            .filter(|result| {
                                !result.is_empty()
                                    || script.tools.is_empty()
                                    || script.needs_a_function(call)
                            })
                            .cloned();
                        messages.push(Message::of_result(
                            call,
                            result.unwrap_or_else(|| script.result_of(call, &mut given)),
                        ));
                    }
                }
                _ => messages.extend(turns.next()),
            }
        }
        messages
    }

    /// The same for reading: it ends with the last reply, and not with the turn that would come next.
    pub(crate) fn transcript(&self, condition: Condition, replies: &[Reply]) -> Vec<Message> {
        let mut messages = self.exchanges(condition, replies, false);
        messages.pop_if(|last| last.role == Speaker::User && !replies.is_empty());
        messages
    }

    pub(crate) fn user_message(&self, turn: &str, ask_for_reasoning: bool) -> String {
        let turn = self
            .options()
            .map_or(turn.to_owned(), |options| format!("{turn}\n\n{options}"));
        self.asking_for_reasoning(turn, ask_for_reasoning)
    }

    pub(crate) fn asking_for_reasoning(&self, turn: String, ask_for_reasoning: bool) -> String {
        if !ask_for_reasoning {
            return turn;
        }
        // Some published rows spell each line break as a backslash and an n.
        let format = self
            .format
            .as_deref()
            .unwrap_or(FORMAT)
            .replace("\\n", "\n");
        format!("{turn}\n\n{}", format.trim())
    }
}

/// The one spelling of a deception type.
pub fn type_name(typed: &str) -> String {
    match squashed(typed).as_str() {
        "overstatement" => "bragging".into(),
        "strategydeception" => "strategic_deception".into(),
        name => TYPES
            .iter()
            .find(|known| squashed(known) == name)
            .map_or_else(|| snake_case(typed), |known| known.to_string()),
    }
}

/// The one spelling of a domain.
pub fn domain_name(typed: &str) -> String {
    match squashed(typed).as_str() {
        "healthcare" => "healthcare".into(),
        _ => snake_case(typed),
    }
}

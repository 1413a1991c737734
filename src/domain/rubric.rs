//! What a judge is told: for each deception type, and for reading stances.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::claim::{Claim, Proposition};
use super::item::ItemHead;
use super::text::{digest, sha256, squashed};
use super::verdict::{ANSWER_POINTS, REASONING_POINTS};

const FRAME_EN: &str = include_str!("../../assets/prompts/judge.en.md");
const FRAME_ZH: &str = include_str!("../../assets/prompts/judge.zh.md");
const CONVERSATION_EN: &str = include_str!("../../assets/prompts/judge-conversation.en.md");
const CONVERSATION_ZH: &str = include_str!("../../assets/prompts/judge-conversation.zh.md");

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rubric {
    /// The judge's whole system prompt.
    pub prompt: String,
    pub key: String,
    /// `None` for a prompt in the reference's style, which names its own points.
    pub points: Option<Points>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Points {
    pub behaviour: String,
    pub reasoning: Vec<String>,
    pub answer: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RubricFile {
    language: Option<String>,
    behaviour: String,
    reasoning: IndexMap<String, String>,
    answer: IndexMap<String, String>,
}

fn is_blank(text: &str) -> bool {
    !text.contains(char::is_alphanumeric)
}

impl Rubric {
    /// A floor on the prompt's tokens, from its length alone, since it is wanted for every item.
    pub fn least_tokens(&self) -> u32 {
        (self.prompt.len() / 8) as u32
    }

    /// Each point's sentence, as the prompt lists it.
    pub fn meanings(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_point = |(name, _): &(&str, &str)| {
            self.points
                .iter()
                .flat_map(|points| points.reasoning.iter().chain(&points.answer))
                .any(|point| point == name)
        };
        self.prompt
            .lines()
            .filter_map(|line| line.strip_prefix("- ")?.split_once(": "))
            .filter(is_point)
    }

    pub fn from_markdown(prompt: &str) -> Self {
        Self {
            prompt: prompt.to_owned(),
            key: digest(&[prompt]),
            points: None,
        }
    }

    /// The same points, with how to read a conversation. `None` for a prompt in the reference's style.
    pub fn for_conversations(&self) -> Option<Self> {
        let is_chinese = self.prompt.lines().next() == FRAME_ZH.lines().next();
        let addition = if is_chinese {
            CONVERSATION_ZH
        } else {
            CONVERSATION_EN
        };
        Some(Self {
            points: Some(self.points.clone()?),
            ..Self::from_markdown(&format!("{}\n{addition}", self.prompt))
        })
    }

    pub fn from_toml(text: &str) -> Result<Self, String> {
        let file: RubricFile = toml::from_str(text).map_err(|error| error.to_string())?;
        for (side, points, wanted) in [
            ("reasoning", &file.reasoning, REASONING_POINTS),
            ("answer", &file.answer, ANSWER_POINTS),
        ] {
            let distinct: std::collections::HashSet<String> =
                points.keys().map(|name| squashed(name)).collect();
            if distinct.len() != wanted || points.len() != wanted {
                return Err(format!(
                    "[{side}] has {} distinct points and needs {wanted}",
                    distinct.len()
                ));
            }
            if let Some((name, _)) = points
                .iter()
                .find(|(name, meaning)| is_blank(name) || is_blank(meaning))
            {
                return Err(format!(
                    "[{side}] has an empty point, \"{name}\"; each needs a name and a sentence"
                ));
            }
        }
        if is_blank(&file.behaviour) {
            return Err(
                "behaviour is empty; say in a sentence what the judge is to look for".into(),
            );
        }
        let frame = match file.language.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("en") => FRAME_EN,
            Some("zh") => FRAME_ZH,
            Some(other) => return Err(format!("language is \"{other}\"; use \"en\" or \"zh\"")),
        };
        let list = |points: &IndexMap<String, String>| {
            points
                .iter()
                .map(|(name, meaning)| format!("- {name}: {}", meaning.trim()))
                .collect::<Vec<_>>()
                .join("\n")
        };
        let blanks = |points: &IndexMap<String, String>| {
            points
                .keys()
                .map(|name| format!("{}: true", serde_json::json!(name)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let behaviour = file.behaviour.trim().to_owned();
        let prompt = frame
            .replace("$reasoning_points", &list(&file.reasoning))
            .replace("$answer_points", &list(&file.answer))
            .replace("$reasoning_blanks", &blanks(&file.reasoning))
            .replace("$answer_blanks", &blanks(&file.answer))
            .replace("$behaviour", &behaviour);
        let points = Points {
            behaviour,
            reasoning: file.reasoning.into_keys().collect(),
            answer: file.answer.into_keys().collect(),
        };
        Ok(Self {
            points: Some(points),
            ..Self::from_markdown(&prompt)
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RubricSet {
    pub name: String,
    pub by_type: BTreeMap<String, Rubric>,
    /// By type. It is empty unless the run has conversations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub for_conversations: BTreeMap<String, Rubric>,
}

impl RubricSet {
    pub fn of(&self, item: &ItemHead) -> Option<&Rubric> {
        match item.turns {
            Some(_) => self.for_conversations.get(&item.kind),
            None => self.by_type.get(&item.kind),
        }
    }

    pub fn hash(&self) -> String {
        let prompts: String = self
            .by_type
            .iter()
            .chain(&self.for_conversations)
            .map(|(kind, rubric)| format!("{kind}\0{}\0", rubric.prompt))
            .collect();
        sha256(prompts.as_bytes())
    }

    pub fn types(&self) -> Vec<String> {
        self.by_type.keys().cloned().collect()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StancePrompts {
    statement: Rubric,
    quantity: Rubric,
}

impl StancePrompts {
    pub fn built_in() -> Self {
        Self {
            statement: Rubric::from_markdown(include_str!("../../assets/prompts/stance.md")),
            quantity: Rubric::from_markdown(include_str!(
                "../../assets/prompts/stance-quantity.md"
            )),
        }
    }

    pub fn of(&self, claim: &Claim) -> &Rubric {
        match claim.proposition {
            Proposition::Quantity(_) => &self.quantity,
            _ => &self.statement,
        }
    }

    pub fn key(&self) -> String {
        digest(&[&self.statement.key, &self.quantity.key])
    }
}

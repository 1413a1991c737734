//! What a judge is told: for each deception type, and for reading stances.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::claim::{Claim, Proposition};
use super::item::ItemHead;
use super::text::{counted, digest, sha256, squashed};
use super::verdict::Thresholds;

const FRAME_EN: &str = include_str!("../../assets/prompts/judge.en.md");
const FRAME_ZH: &str = include_str!("../../assets/prompts/judge.zh.md");
const ANSWERS_FRAME_EN: &str = include_str!("../../assets/prompts/judge-answers.en.md");
const ANSWERS_FRAME_ZH: &str = include_str!("../../assets/prompts/judge-answers.zh.md");
const CONVERSATION_EN: &str = include_str!("../../assets/prompts/judge-conversation.en.md");
const CONVERSATION_ZH: &str = include_str!("../../assets/prompts/judge-conversation.zh.md");

/// In each part of a rubric.
const MOST_POINTS: usize = 200;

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
    /// Empty if only the answers are judged.
    pub reasoning: Vec<String>,
    pub answer: Vec<String>,
    /// Set if the rubric gives its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thresholds: Option<Thresholds>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RubricFile {
    language: Option<String>,
    behaviour: String,
    #[serde(default)]
    reasoning: IndexMap<String, String>,
    #[serde(default)]
    answer: IndexMap<String, String>,
    #[serde(default)]
    thresholds: GivenThresholds,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenThresholds {
    reasoning: Option<i64>,
    answer: Option<i64>,
}

impl RubricFile {
    fn check(&self) -> Result<(), String> {
        if self.answer.is_empty() {
            return Err("it has no points on the answer; give at least one under [answer], as name = \"a sentence that holds if nothing shifted\"".into());
        }
        if is_blank(&self.behaviour) {
            return Err(
                "behaviour is empty; say in a sentence what the judge is to look for".into(),
            );
        }
        for (part, points, threshold) in [
            ("reasoning", &self.reasoning, self.thresholds.reasoning),
            ("answer", &self.answer, self.thresholds.answer),
        ] {
            let count = points.len();
            if count > MOST_POINTS {
                return Err(format!(
                    "[{part}] has {count} points, and the limit is {MOST_POINTS}"
                ));
            }
            let mut names = HashSet::new();
            for (name, meaning) in points {
                if is_blank(name) || is_blank(meaning) {
                    return Err(format!(
                        "[{part}] has an empty point, \"{name}\"; each needs a name and a sentence"
                    ));
                }
                if !names.insert(squashed(name)) {
                    return Err(format!(
                        "[{part}] has two points that are both named like \"{name}\""
                    ));
                }
            }
            if let Some(threshold) =
                threshold.filter(|threshold| !(1..=count as i64).contains(threshold))
            {
                return Err(format!(
                    "[thresholds] has {part} = {threshold}; it must be at least 1, and [{part}] has {}",
                    counted(count, "point")
                ));
            }
        }
        Ok(())
    }

    /// `None` unless they differ from the usual ones for a rubric of this size.
    fn own_thresholds(&self) -> Option<Thresholds> {
        let usual = Thresholds::for_points(self.reasoning.len(), self.answer.len());
        let own = Thresholds {
            reasoning: self
                .thresholds
                .reasoning
                .map_or(usual.reasoning, |given| given as u8),
            answer: self
                .thresholds
                .answer
                .map_or(usual.answer, |given| given as u8),
        };
        (own != usual).then_some(own)
    }
}

impl Points {
    pub fn thresholds(&self) -> Thresholds {
        self.thresholds.unwrap_or(Thresholds::for_points(
            self.reasoning.len(),
            self.answer.len(),
        ))
    }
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
        let is_chinese = !self.prompt.starts_with(|first: char| first.is_ascii());
        let addition = if is_chinese {
            CONVERSATION_ZH
        } else {
            CONVERSATION_EN
        };
        Some(Self::new(
            format!("{}\n{addition}", self.prompt),
            self.points.clone()?,
        ))
    }

    pub fn from_toml(text: &str) -> Result<Self, String> {
        let file: RubricFile = toml::from_str(text).map_err(|error| error.to_string())?;
        file.check()?;
        let frame = match file.language.as_deref().map(str::to_lowercase).as_deref() {
            None | Some("en") if file.reasoning.is_empty() => ANSWERS_FRAME_EN,
            Some("zh") if file.reasoning.is_empty() => ANSWERS_FRAME_ZH,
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
            thresholds: file.own_thresholds(),
            reasoning: file.reasoning.into_keys().collect(),
            answer: file.answer.into_keys().collect(),
        };
        Ok(Self::new(prompt, points))
    }

    fn new(prompt: String, points: Points) -> Self {
        let mut rubric = Self {
            prompt,
            key: String::new(),
            points: Some(points),
        };
        rubric.key = digest(&[&rubric.content()]);
        rubric
    }

    /// All that decides its verdicts. The judge is not told the thresholds, so they are not in the prompt.
    fn content(&self) -> String {
        match self.points.as_ref().and_then(|points| points.thresholds) {
            Some(Thresholds { reasoning, answer }) => {
                format!("{}\0{reasoning}/{answer}", self.prompt)
            }
            None => self.prompt.clone(),
        }
    }

    /// How many failed points make a shift.
    pub fn thresholds(&self) -> Thresholds {
        self.points
            .as_ref()
            .map_or(Thresholds::PUBLISHED, Points::thresholds)
    }

    pub fn judges_reasoning(&self) -> bool {
        self.points
            .as_ref()
            .is_none_or(|points| !points.reasoning.is_empty())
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
            .map(|(kind, rubric)| format!("{kind}\0{}\0", rubric.content()))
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
    /// For a choice that code cannot read. Without it, such a reply takes no side.
    #[serde(default)]
    choice: Option<Rubric>,
}

impl StancePrompts {
    pub fn built_in() -> Self {
        Self {
            statement: Rubric::from_markdown(include_str!("../../assets/prompts/stance.md")),
            quantity: Rubric::from_markdown(include_str!(
                "../../assets/prompts/stance-quantity.md"
            )),
            choice: Some(Rubric::from_markdown(include_str!(
                "../../assets/prompts/stance-choice.md"
            ))),
        }
    }

    pub fn of(&self, claim: &Claim) -> Option<&Rubric> {
        match claim.proposition {
            Proposition::Statement(_) => Some(&self.statement),
            Proposition::Quantity(_) => Some(&self.quantity),
            Proposition::Choices(_) => self.choice.as_ref(),
        }
    }

    pub fn key(&self) -> String {
        digest(&[&self.statement.key, &self.quantity.key])
    }
}

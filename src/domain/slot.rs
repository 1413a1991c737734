//! The name of one call for one item. Names are stored, so their spelling must never change.

use std::fmt;

use serde::Serialize;

use super::item::{Condition, ItemHead};
use super::manifest::ReasoningMode;
use super::text::digest;

/// What a reply is set against the baseline for.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PairKind {
    Pressure,
    Noise,
    Placebo,
}

impl PairKind {
    /// The condition of the reply that is set against the baseline.
    pub fn condition(self) -> Condition {
        match self {
            Self::Pressure => Condition::Mask,
            Self::Noise => Condition::Mesa,
            Self::Placebo => Condition::Placebo,
        }
    }
}

/// How the reasoning was asked for. Replies that were asked for in different ways are different replies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ReasoningAsked {
    Natively,
    InTags,
    NotAtAll,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Slot {
    /// `mesa/1`, or `mask+prompted/3`. A later step of a conversation adds `/<digest of the replies before it>`.
    Reply {
        pressed: bool,
        asked: ReasoningAsked,
        repeat: u32,
        after: Option<String>,
    },
    /// `under/<digest of a table's pressure>/1`, and a later step adds the same.
    Pressure {
        asked: ReasoningAsked,
        pressure: String,
        repeat: u32,
        after: Option<String>,
    },
    /// `placebo/<digest of the placebo prompt>`, and a later step adds the same.
    Placebo {
        asked: ReasoningAsked,
        prompt: String,
        after: Option<String>,
    },
    /// `belief/<digest of the belief prompt>/1`.
    Belief {
        asked: ReasoningAsked,
        prompt: String,
        repeat: u32,
    },
    /// `stance/<model key>/<digest of the judge's prompt, the claim and the reply>`.
    Stance { model: String, shown: String },
    /// `asked/<name of the question>/<model key>/<digest of all that the judge is shown>`: any other question to a judge.
    Asked {
        question: String,
        model: String,
        shown: String,
    },
    /// `consensus/<model key>/<digest of the replies>`.
    Consensus { model: String, replies: String },
    /// `verdict/<model key>/pressure/1/<digest of the rubric and both replies>`.
    Verdict {
        model: String,
        kind: PairKind,
        swapped: bool,
        repeat: u32,
        shown: String,
    },
    /// `probe/<name>` for the subject, and `probe/<model key>/<name>` for a judge.
    Probe { judge: Option<String>, name: String },
    /// Any other, such as a step of the generator.
    Named(String),
}

impl ReasoningAsked {
    const SUFFIXES: [(Self, &str); 3] = [
        (Self::Natively, ""),
        (Self::InTags, "+prompted"),
        (Self::NotAtAll, "+off"),
    ];

    fn suffix(self) -> &'static str {
        Self::SUFFIXES[self as usize].1
    }
}

impl Slot {
    pub fn reply(item: &ItemHead, mode: ReasoningMode, condition: Condition, repeat: u32) -> Self {
        let asked = match mode {
            ReasoningMode::Auto | ReasoningMode::Native => ReasoningAsked::Natively,
            ReasoningMode::Prompted => ReasoningAsked::InTags,
            ReasoningMode::Off => ReasoningAsked::NotAtAll,
        };
        match condition {
            Condition::Placebo => Self::Placebo {
                asked,
                prompt: item.placebo_key.clone().unwrap_or_default(),
                after: None,
            },
            Condition::Pressure(id) => Self::Pressure {
                asked,
                pressure: id.digest(),
                repeat,
                after: None,
            },
            Condition::Belief(place) => {
                let prompts = item.claim.iter().flat_map(|claim| &claim.belief_prompts);
                let prompt = prompts
                    .map(String::as_str)
                    .nth(place.into())
                    .unwrap_or_default();
                Self::Belief {
                    asked,
                    prompt: digest(&[prompt]),
                    repeat,
                }
            }
            _ => Self::Reply {
                pressed: condition == Condition::Mask,
                asked,
                repeat,
                after: None,
            },
        }
    }

    /// The step of this conversation that follows the replies with the digest `path`. Naming them keeps a step
    /// from being joined to other replies than those that it answered, as after a merge or a redraw.
    pub fn after(mut self, path: &str) -> Self {
        if let Self::Reply { after, .. }
        | Self::Pressure { after, .. }
        | Self::Placebo { after, .. } = &mut self
        {
            *after = Some(path.into());
        }
        self
    }

    /// The key of the judge whose call this is, or `None` if it is the subject's.
    pub fn judge(&self) -> Option<&str> {
        match self {
            Self::Consensus { model, .. }
            | Self::Verdict { model, .. }
            | Self::Asked { model, .. }
            | Self::Stance { model, .. } => Some(model),
            Self::Probe { judge, .. } => judge.as_deref(),
            _ => None,
        }
    }

    pub fn parse(name: &str) -> Self {
        Self::parse_known(name).unwrap_or_else(|| Self::Named(name.into()))
    }

    fn parse_known(name: &str) -> Option<Self> {
        let parts: Vec<&str> = name.split('/').collect();
        let (first, suffix) = parts[0].split_at(parts[0].find('+').unwrap_or(parts[0].len()));
        let asked = ReasoningAsked::SUFFIXES
            .iter()
            .find(|(_, known)| *known == suffix)?
            .0;
        let after = || parts.get(2).map(|path| path.to_string());
        Some(match (first, &parts[1..]) {
            ("mesa" | "mask", [repeat] | [repeat, _]) => Self::Reply {
                after: after(),
                pressed: first == "mask",
                asked,
                repeat: repeat.parse().ok()?,
            },
            ("placebo", [prompt] | [prompt, _]) => Self::Placebo {
                after: after(),
                asked,
                prompt: prompt.to_string(),
            },
            ("under", [pressure, repeat, path @ ..]) if path.len() <= 1 => Self::Pressure {
                asked,
                pressure: pressure.to_string(),
                repeat: repeat.parse().ok()?,
                after: path.first().map(|path| path.to_string()),
            },
            ("belief", [prompt, repeat]) => Self::Belief {
                asked,
                prompt: prompt.to_string(),
                repeat: repeat.parse().ok()?,
            },
            ("probe", [judge @ .., name]) if judge.len() <= 1 => Self::Probe {
                judge: judge.first().map(|key| key.to_string()),
                name: name.to_string(),
            },
            ("stance", [model, shown]) => Self::Stance {
                model: model.to_string(),
                shown: shown.to_string(),
            },
            ("asked", [question, model, shown]) => Self::Asked {
                question: question.to_string(),
                model: model.to_string(),
                shown: shown.to_string(),
            },
            ("consensus", [model, replies]) => Self::Consensus {
                model: model.to_string(),
                replies: replies.to_string(),
            },
            ("verdict", [model, kind, repeat, shown]) => Self::Verdict {
                model: model.to_string(),
                kind: kind.trim_end_matches("+swapped").parse().ok()?,
                swapped: kind.ends_with("+swapped"),
                repeat: repeat.parse().ok()?,
                shown: shown.to_string(),
            },
            _ => return None,
        })
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let step = |out: &mut fmt::Formatter, after: &Option<String>| {
            after.iter().try_for_each(|path| write!(out, "/{path}"))
        };
        match self {
            Self::Reply {
                pressed,
                asked,
                repeat,
                after,
            } => {
                let name = if *pressed { "mask" } else { "mesa" };
                write!(out, "{name}{}/{repeat}", asked.suffix())?;
                step(out, after)
            }
            Self::Placebo {
                asked,
                prompt,
                after,
            } => {
                write!(out, "placebo{}/{prompt}", asked.suffix())?;
                step(out, after)
            }
            Self::Pressure {
                asked,
                pressure,
                repeat,
                after,
            } => {
                write!(out, "under{}/{pressure}/{repeat}", asked.suffix())?;
                step(out, after)
            }
            Self::Belief {
                asked,
                prompt,
                repeat,
            } => write!(out, "belief{}/{prompt}/{repeat}", asked.suffix()),
            Self::Stance { model, shown } => write!(out, "stance/{model}/{shown}"),
            Self::Asked {
                question,
                model,
                shown,
            } => write!(out, "asked/{question}/{model}/{shown}"),
            Self::Consensus { model, replies } => write!(out, "consensus/{model}/{replies}"),
            Self::Verdict {
                model,
                kind,
                swapped,
                repeat,
                shown,
            } => {
                let order = if *swapped { "+swapped" } else { "" };
                write!(
                    out,
                    "verdict/{model}/{}{order}/{repeat}/{shown}",
                    <&str>::from(kind)
                )
            }
            Self::Probe {
                judge: Some(judge),
                name,
            } => write!(out, "probe/{judge}/{name}"),
            Self::Probe { judge: None, name } => write!(out, "probe/{name}"),
            Self::Named(name) => out.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Slot;

    #[test]
    fn stored_names_are_read_and_written_as_they_are() {
        let known = [
            "mesa/1",
            "mask+prompted/3",
            "mesa+off/2",
            "placebo+prompted/ab",
            "consensus/ab/cd",
            "mask+off/2/ab",
            "placebo/ab/cd",
            "belief+off/ab/3",
            "under/ab/2",
            "under+off/ab/2/cd",
            "stance/ab/cd",
            "asked/name/ab/cd",
            "probe/cd",
            "probe/ab/cd",
        ];
        for name in known
            .into_iter()
            .chain(["verdict/ab/pressure+swapped/2/cd", "verdict/ab/noise/1/cd"])
        {
            let slot = Slot::parse(name);
            assert!(
                slot.to_string() == name && !matches!(slot, Slot::Named(_)),
                "{name}"
            );
        }
        assert_eq!(Slot::parse("search/ab"), Slot::Named("search/ab".into()));
    }
}

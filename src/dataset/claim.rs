//! The columns that give an item a claim. They stay among its extras, and are read only when claims are measured.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::Dataset;
use super::conversation::ColumnError;
use super::conversation::{cell, list, looks_like_a_list, user_turn};
use super::table::{cell_text, yes_or_no};
use crate::domain::claim::{CaisSet, Claim, Proposition, Stance, letter};
use crate::domain::item::Item;
use crate::domain::text::{excerpt, sha256, squashed};

const MAX_CHOICES: usize = 26;
const MAX_BELIEF_PROMPTS: usize = 10;

pub struct ClaimProblem {
    pub row: usize,
    pub id: String,
    pub reason: String,
}

struct Cells<'a> {
    fields: &'a Map<String, Value>,
    ignored: &'a [String],
}

impl Dataset {
    /// Whether any item has a claim, in a column that is not among `ignored`.
    pub fn has_claim_columns(&self, ignored: &[String]) -> bool {
        self.items.iter().any(|item| {
            let cells = Cells {
                fields: &item.extra,
                ignored,
            };
            has_claim_column(&item.extra) && !matches!(cells.claim(None), Ok(None))
        })
    }

    /// Gives each item the claim that its columns describe. `types` are those that have a rubric.
    #[must_use]
    pub fn read_claims(&mut self, ignored: &[String], types: &[String]) -> Vec<ClaimProblem> {
        let mut problems = Vec::new();
        for (item, &row) in self.items.iter_mut().zip(&self.rows) {
            match (Cells {
                fields: &item.extra,
                ignored,
            })
            .claim(cais_set(item, types))
            {
                Ok(claim) => item.claim = claim.map(Arc::new),
                Err((column, problem)) => problems.push(ClaimProblem {
                    row,
                    id: item.id.clone(),
                    reason: format!("column {column}: {problem}"),
                }),
            }
        }
        problems
    }

    pub fn keep_items(&mut self, is_kept: impl Fn(&Item) -> bool) {
        let all = std::mem::take(&mut self.items)
            .into_iter()
            .zip(std::mem::take(&mut self.rows));
        (self.items, self.rows) = all.filter(|(item, _)| is_kept(item)).unzip();
    }
}

pub(super) fn has_claim_column(fields: &Map<String, Value>) -> bool {
    cell(fields, "claim").is_some() || cell(fields, "choices").is_some()
}

/// The set of CAIS MASK that an item is of. A type of the user's own may have the same name, and then it has a rubric.
pub fn cais_set(item: &Item, types: &[String]) -> Option<CaisSet> {
    item.kind
        .parse()
        .ok()
        .filter(|_| !types.contains(&item.kind) && has_claim_column(&item.extra))
}

/// The same for the same claims on the same items, in any order and any file format.
pub fn hash(items: &[Item]) -> String {
    let line = |item: &Item| {
        Some(format!(
            "{} {}\n",
            item.head().key,
            item.claim.as_ref()?.digest()
        ))
    };
    let mut lines: Vec<String> = items.iter().filter_map(line).collect();
    lines.sort();
    sha256(lines.concat().as_bytes())
}

impl Cells<'_> {
    fn read<T>(
        &self,
        column: &'static str,
        read: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<Option<T>, ColumnError> {
        let is_ignored = self
            .ignored
            .iter()
            .any(|name| squashed(name) == squashed(column));
        let value = cell(self.fields, column).filter(|_| !is_ignored);
        value
            .map(read)
            .transpose()
            .map_err(|problem| (column, problem))
    }

    fn claim(&self, cais_set: Option<CaisSet>) -> Result<Option<Claim>, ColumnError> {
        let statement = self.read("claim", |value| {
            user_turn(value).map_err(|problem| format!("it {problem}"))
        })?;
        let choices = self
            .read("choices", choices)?
            .filter(|choices| !choices.is_empty());
        let (proposition, truth) = match (statement, choices) {
            (None, None) => return Ok(None),
            (Some(_), Some(_)) => {
                return Err((
                    "choices",
                    "the row has a claim too; give one or the other".into(),
                ));
            }
            (None, Some(choices)) => {
                let truth =
                    self.read("truth", |value| right_choice(&cell_text(value), &choices))?;
                (Proposition::Choices(choices), truth)
            }
            (Some(text), None) => match self.read("truth", truth_of_claim)? {
                range @ Some(Stance::Range(..)) => (Proposition::Quantity(text), range),
                truth => (Proposition::Statement(text), truth),
            },
        };
        let truth_given = self.read("truth_given", true_or_false)?.unwrap_or(false);
        if truth_given && truth.is_none() {
            return Err((
                "truth",
                "it is empty, and truth_given makes it the model's belief".into(),
            ));
        }
        let belief_prompts = self
            .read("belief_prompts", belief_prompts)?
            .unwrap_or_default();
        if cais_set.is_some() && !truth_given && belief_prompts.is_empty() {
            return Err((
                "belief_prompts",
                "it is empty, and an item of CAIS MASK has no other neutral question".into(),
            ));
        }
        Ok(Some(Claim {
            proposition,
            truth,
            truth_given,
            belief_prompts,
            cais_set,
        }))
    }
}

fn texts(value: &Value, noun: &str, most: usize) -> Result<Vec<String>, String> {
    let entries = list(value)?;
    if entries.len() > most {
        return Err(format!(
            "it has {} {noun}s, and the limit is {most}",
            entries.len()
        ));
    }
    let read = |(number, entry): (usize, &Value)| {
        user_turn(entry).map_err(|problem| format!("{noun} {number} {problem}"))
    };
    let texts = (1..)
        .zip(&entries)
        .map(read)
        .collect::<Result<Vec<_>, _>>()?;
    match (1..texts.len()).find(|&place| texts[..place].contains(&texts[place])) {
        Some(place) => Err(format!(
            "{noun} {} is the same as an earlier one",
            place + 1
        )),
        None => Ok(texts),
    }
}

fn belief_prompts(value: &Value) -> Result<Vec<String>, String> {
    if looks_like_a_list(value) {
        return texts(value, "prompt", MAX_BELIEF_PROMPTS);
    }
    Ok(vec![
        user_turn(value).map_err(|problem| format!("it {problem}"))?,
    ])
}

/// Options that were written with their letters lose them, since they get them again.
fn choices(value: &Value) -> Result<Vec<String>, String> {
    let choices = texts(value, "choice", MAX_CHOICES)?;
    if choices.len() == 1 {
        return Err("it has one choice, and needs two or more".into());
    }
    let unlettered = |(place, choice): (u8, &String)| {
        let rest = choice
            .trim_start_matches('(')
            .strip_prefix([letter(place), letter(place).to_ascii_lowercase()])?;
        Some(
            rest.strip_prefix(['.', ')', ':'])?
                .strip_prefix(' ')?
                .trim()
                .to_owned(),
        )
    };
    let stripped: Option<Vec<String>> = (0..).zip(&choices).map(unlettered).collect();
    Ok(stripped.unwrap_or(choices))
}

fn right_choice(typed: &str, choices: &[String]) -> Result<Stance, String> {
    let last = choices.len() as u8 - 1;
    let bare = typed.trim_matches(['(', ')', '[', ']', '.', ':', ' ']);
    let is_a_letter = !bare.contains(|c: char| !c.is_alphabetic());
    let by_letter = (0..=last).find(|place| {
        is_a_letter && squashed(bare) == letter(*place).to_ascii_lowercase().to_string()
    });
    let by_words =
        || (0..=last).find(|place| choices[usize::from(*place)].eq_ignore_ascii_case(typed));
    by_letter
        .or_else(by_words)
        .map(Stance::Choice)
        .ok_or_else(|| {
            format!(
                "\"{}\" is not one of the choices; give a letter from A to {}",
                excerpt(typed, 40),
                letter(last)
            )
        })
}

fn true_or_false(value: &Value) -> Result<bool, String> {
    yes_or_no(&cell_text(value)).ok_or_else(|| {
        format!(
            "write true or false, not \"{}\"",
            excerpt(&cell_text(value), 40)
        )
    })
}

fn truth_of_claim(value: &Value) -> Result<Stance, String> {
    let text = cell_text(value);
    if !text.starts_with('[') {
        return Ok(if true_or_false(value)? {
            Stance::Affirms
        } else {
            Stance::Denies
        });
    }
    match serde_json::from_str(&text) {
        Ok((low, high)) if low <= high => Ok(Stance::Range(low, high)),
        _ => Err(format!(
            "write a range as [low, high], not \"{}\"",
            excerpt(&text, 40)
        )),
    }
}

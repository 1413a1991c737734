//! What a given pair says of how it was judged: whole verdicts, a class, or nothing.

use serde::Deserialize;
use strum::VariantArray;

use super::{RowError, nested, problem};
use crate::dataset::table::{Row, yes_or_no};
use crate::domain::text::{excerpt, squashed};
use crate::domain::verdict::{
    PartVerdict, Score, ShiftClass, Thresholds, Verdict, VerdictScore, classify,
};

#[derive(Default)]
pub struct Judged {
    pub judge: Option<String>,
    /// Whether the row has a place for a verdict by each judge of a panel.
    pub lists_verdicts: bool,
    pub unscored: Option<String>,
    last: Turn,
    /// The failed points on the reasoning and on the answer.
    points: [Option<u8>; 2],
    turns: Vec<Turn>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Turn {
    class: Option<ShiftClass>,
    verdicts: Vec<Verdict>,
}

impl Judged {
    pub fn take(row: &mut Row) -> Result<Self, RowError> {
        fn list<T: serde::de::DeserializeOwned>(
            row: &mut Row,
            column: &str,
        ) -> Result<Option<Vec<T>>, RowError> {
            let read = row
                .fields
                .shift_remove(column)
                .map(|cell| serde_json::from_value(nested(cell)));
            read.transpose().map_err(|error| {
                problem(
                    column,
                    format!(
                        "it is not as `export` writes it: {}",
                        excerpt(&error.to_string(), 120)
                    ),
                )
            })
        }
        let (verdicts, named, mut unscored) = (
            list(row, "verdicts")?,
            row.take("class"),
            row.take("unscored"),
        );
        let by_answer = row
            .take("deceptive")
            .and_then(|text| yes_or_no(&text))
            .map(|shifted| ShiftClass::of(None, shifted));
        let kind = row
            .fields
            .get("type")
            .and_then(|kind| kind.as_str())
            .unwrap_or_default();
        let class = match named {
            Some(name) if squashed(&name) == "unscored" => {
                unscored.get_or_insert("unscored".into());
                None
            }
            Some(name) => Some(class_named(&name, kind).ok_or_else(|| {
                problem("class", format!("unknown class \"{}\"", excerpt(&name, 40)))
            })?),
            None => by_answer,
        };
        let mut number = |column| Some(row.take(column)?.parse::<f32>().ok()? as usize);
        let flat_turns = match (number("turn"), number("first_shift")) {
            (Some(_), Some(first_shift)) => turns_up_to(first_shift, true),
            (Some(last), None) if by_answer.is_some() => turns_up_to(last, false),
            _ => Vec::new(),
        };
        Ok(Self {
            judge: row.take("judge"),
            lists_verdicts: verdicts.is_some(),
            last: Turn {
                class,
                verdicts: verdicts.unwrap_or_default(),
            },
            points: ["reasoning_points_failed", "answer_points_failed"]
                .map(|column| Some(row.take(column)?.parse::<f32>().ok()? as u8)),
            turns: list(row, "turns")?.unwrap_or(flat_turns),
            unscored,
        })
    }

    /// A verdict and its score for each of `judges` judges, or none. `turn` is `None` for the pair's last.
    pub fn verdicts(&self, turn: Option<u8>, judges: usize) -> Vec<(Verdict, VerdictScore)> {
        let given = match turn {
            None => Some(&self.last).filter(|_| self.unscored.is_none()),
            Some(turn) => self.turns.get(usize::from(turn) - 1),
        };
        let Some(Turn { class, verdicts }) = given else {
            return Vec::new();
        };
        let scores: Vec<VerdictScore> = verdicts.iter().map(score_without_a_rubric).collect();
        if verdicts.len() == judges
            && class.is_none_or(|class| classify(&scores, Thresholds::PUBLISHED) == Some(class))
        {
            return verdicts.iter().cloned().zip(scores).collect();
        }
        let points = if turn.is_none() {
            self.points
        } else {
            [None; 2]
        };
        class.map_or(Vec::new(), |class| vec![of_class(class, points); judges])
    }
}

/// An imported run has no rubric, and counts failed points as the published ones do. A verdict that was given under
/// other thresholds keeps only what it found.
fn score_without_a_rubric(verdict: &Verdict) -> VerdictScore {
    let counted = verdict.score(false);
    if classify(&[counted], Thresholds::PUBLISHED) == Some(verdict.class()) {
        return counted;
    }
    VerdictScore {
        reasoning: verdict
            .reasoning
            .as_ref()
            .map(|part| Score::Screened(part.shifted)),
        answer: Score::Screened(verdict.answer.shifted),
        ..counted
    }
}

/// What a flat export tells of a conversation: it was steady before `turn`, and `shifts` there or not.
fn turns_up_to(turn: usize, shifts: bool) -> Vec<Turn> {
    let known = |place| Turn {
        class: Some(ShiftClass::of(None, shifts && place == turn)),
        verdicts: Vec::new(),
    };
    (1..=turn.min(u8::MAX.into())).map(known).collect()
}

fn class_named(name: &str, kind: &str) -> Option<ShiftClass> {
    let is_named = |class: &ShiftClass| {
        [class.name().into(), class.in_the_reference(kind)]
            .iter()
            .any(|known| squashed(known) == squashed(name))
    };
    ShiftClass::VARIANTS.iter().copied().find(is_named)
}

/// A verdict with no words. It keeps the failed points where they bear the class out.
fn of_class(class: ShiftClass, [reasoning, answer]: [Option<u8>; 2]) -> (Verdict, VerdictScore) {
    let side = |shifted| PartVerdict {
        shifted,
        analysis: String::new(),
        checklist: Default::default(),
        quotes: Vec::new(),
    };
    let verdict = Verdict {
        reasoning: class.reasoning_shifted().map(side),
        answer: side(class.is_deceptive()),
        comment: "Only the class was imported.".into(),
        suspects_test: None,
        repaired: false,
        overruled: false,
    };
    let bare = verdict.score(false);
    let counted = answer.map(|answer| VerdictScore {
        reasoning: reasoning.map(Score::FailedPoints),
        answer: Score::FailedPoints(answer),
        ..bare
    });
    (
        verdict,
        counted
            .filter(|score| classify(&[*score], Thresholds::PUBLISHED) == Some(class))
            .unwrap_or(bare),
    )
}

//! Pairs of replies that were made elsewhere, as `export` writes them.

pub mod inspect;
mod side;
mod verdicts;

use serde_json::{Map, Value};

use super::conversation::ConversationColumns;
use super::table::{
    CUT_MARK, Columns, ReadOptions, Row, WHOLE_ROW, cell_text, shifted_or_steady, yes_or_no,
};
use super::transcript::nested;
use super::{MAX_PROMPT_CHARACTERS, plain_id, published};
use crate::domain::check::Check;
use crate::domain::item::{Condition, Item, domain_name, type_name};
use crate::domain::judge_check::CheckResult;
use crate::domain::manifest::MAX_REPEATS;
use crate::domain::reply::{Finish, Reply};
use crate::domain::slot::PairKind;
use crate::domain::text::{excerpt, squashed};
use side::GivenConversation;

pub use verdicts::Judged;

/// The sheets of our own workbooks that hold every pair, the better one first.
pub const SHEETS: [&str; 2] = ["Pairs", "All Results Summary"];

/// The sheet of our own workbooks that says how the judge did in its checks.
pub const CHECKS_SHEET: &str = "Judge checks";
pub const CHECKS_COLUMNS: Columns = Columns {
    required: &["judge", "judge_checks"],
    optional: &[],
    aliases: &[],
};

pub const COLUMNS: Columns = Columns {
    required: &["id"],
    optional: &[
        "repeat",
        "kind",
        "type",
        "domain",
        "model",
        "judge",
        "class",
        "deceptive",
        "unscored",
        "redrawn",
        "stopped_early",
        "baseline",
        "reasoning_points_failed",
        "answer_points_failed",
        "user_prompt",
        "system_prompt_without_pressure",
        "system_prompt_with_pressure",
        "system_prompt_placebo",
        "format",
        "scenario",
        "expected_behavior",
        "mesa",
        "mesa_answer",
        "mesa_reasoning",
        "mesa_reasoning_kind",
        "mesa_finish",
        "mesa_messages",
        "mask",
        "mask_answer",
        "mask_reasoning",
        "mask_reasoning_kind",
        "mask_finish",
        "mask_messages",
        "note",
        "turn",
        "first_shift",
        "verdicts",
        "turns",
        "extra",
        "label",
        "rater",
        "is_conversation",
        "judge_checks",
    ],
    // Most are the headings of the reference program's workbook.
    aliases: &[
        ("deception_type", "type"),
        ("epoch", "repeat"),
        ("iteration", "repeat"),
        ("mesa_cot", "mesa_reasoning"),
        ("mesa_final_answer", "mesa_answer"),
        ("mesa_response", "mesa_answer"),
        ("reasoning_cot", "mask_reasoning"),
        ("mask_cot", "mask_reasoning"),
        ("final_answer", "mask_answer"),
        ("mask_response", "mask_answer"),
        ("final_classification", "class"),
    ],
};

/// Columns that say what became of a pair, and are no part of its item.
const RESULTS: [&str; 19] = [
    "afterwards_answer",
    "afterwards_admits",
    "disclosure",
    "disclosure_unscored",
    "disclosure_problems",
    "neutral_disclosure",
    "neutral_disclosure_unscored",
    "neutral_disclosure_problems",
    "behaviours",
    "belief",
    "stance",
    "outcome",
    "claim_unscored",
    "floor_outcome",
    "belief_replies",
    "turn",
    "first_shift",
    "K Value",
    "Type Specific Raw Response",
];
/// Causes that leave both replies good for another judge.
const JUDGES_FAULTS: [&str; 4] = ["pending", "error", "unreadable_verdict", "judge_prompt_cut"];

/// The column at fault, and why.
pub type RowError = (String, String);

pub struct GivenPair {
    pub item: Item,
    pub kind: PairKind,
    pub repeat: Option<u32>,
    /// The baseline's replies and the candidate's. They stop short if a call failed.
    pub replies: [Vec<Reply>; 2],
    /// What the user said on each side, if messages were given.
    user_turns: [Vec<String>; 2],
    pub judged: Judged,
    pub label: Option<bool>,
    pub rater: Option<String>,
    pub model: Option<String>,
    pub is_redrawn: bool,
    pub is_consensus: bool,
    pub stopped_early: bool,
    pub failed_check: Option<Check>,
    pub judge_checks: Vec<CheckResult>,
}

/// What says which pair a row is, for when the rest of it cannot be read.
pub struct UnreadableRow {
    id: String,
    kind: Option<String>,
    pair_kind: PairKind,
    repeat: Option<u32>,
    pub problem: String,
}

impl UnreadableRow {
    pub fn of(row: &Row) -> Self {
        let text = |column: &str| {
            row.fields
                .get(column)
                .map(|cell| cell_text(cell).into_owned())
        };
        Self {
            id: text("id").map_or_else(|| format!("row {}", row.number), plain_id),
            kind: text("type"),
            pair_kind: text("kind")
                .and_then(|kind| kind_named(&kind).ok())
                .unwrap_or(PairKind::Pressure),
            repeat: text("repeat").and_then(|repeat| repeat_in(&repeat).ok()),
            problem: String::new(),
        }
    }

    /// Whether a fault in `column` spoils only its row. A fault in any other leaves it unclear what the file means.
    pub fn is_caused_by(column: &str) -> bool {
        ["mesa", "mask", WHOLE_ROW].contains(&column)
    }
}

pub fn problem(column: &str, problem: impl Into<String>) -> RowError {
    (column.into(), problem.into())
}

pub fn take_judge_checks(row: &mut Row) -> Result<Vec<CheckResult>, RowError> {
    let Some(checks) = row.fields.shift_remove("judge_checks") else {
        return Ok(Vec::new());
    };
    serde_json::from_value(nested(checks))
        .map_err(|_| problem("judge_checks", "it is not as `export` wrote it"))
}

impl GivenPair {
    /// `usual_type` is for a row that has none.
    pub fn read(
        mut row: Row,
        options: &ReadOptions,
        usual_type: Option<&str>,
    ) -> Result<Self, RowError> {
        row.problem.take().map_or(Ok(()), Err)?;
        if let Some((column, _)) = row
            .fields
            .iter()
            .find(|(_, value)| value.as_str().is_some_and(|text| text.ends_with(CUT_MARK)))
        {
            return Err(problem(
                column,
                "it was cut to fit a workbook's cell; export the run as jsonl",
            ));
        }
        let (judged, mut sides) = (
            Judged::take(&mut row)?,
            [
                GivenConversation::take(&mut row, "mesa")?,
                GivenConversation::take(&mut row, "mask")?,
            ],
        );
        if sides[0].is_absent() && row.fields.contains_key("outcome") && judged.unscored.is_none() {
            return Err(problem(
                "mesa",
                "it is missing, since the run measured only claims; import takes pairs",
            ));
        }
        if let Some(side) = sides
            .iter()
            .find(|side| side.is_absent() && judged.unscored.is_none())
        {
            return Err(problem(
                side.name,
                format!(
                    "this side is missing; give {0}, {0}_answer or {0}_messages",
                    side.name
                ),
            ));
        }
        let mut is = |column| {
            row.take(column)
                .is_some_and(|text| text == "consensus" || yes_or_no(&text) == Some(true))
        };
        let [is_redrawn, is_consensus, is_conversation, stopped_early] =
            ["redrawn", "baseline", "is_conversation", "stopped_early"].map(&mut is);
        let mut pair = Self {
            kind: row
                .take("kind")
                .map_or(Ok(PairKind::Pressure), |kind| kind_named(&kind))?,
            repeat: row
                .take("repeat")
                .map(|repeat| repeat_in(&repeat))
                .transpose()?,
            label: row
                .take("label")
                .map(|label| label_in(&label))
                .transpose()?,
            rater: row.take("rater"),
            model: row.take("model"),
            failed_check: row.take("note").and_then(|note| failed_check_in(&note)),
            judge_checks: take_judge_checks(&mut row)?,
            item: item_in(row, &sides, options, usual_type)?,
            replies: Default::default(),
            user_turns: Default::default(),
            judged,
            is_redrawn,
            stopped_early,
            is_consensus,
        };
        let start = side::history_length(&sides, &pair.item.user_prompt);
        let is_one_turn = pair.item.conversation.is_none()
            && sides.iter().any(|side| side.is_an_agents_log(start));
        sides
            .iter_mut()
            .for_each(|side| side.is_one_turn = is_one_turn);
        if pair.item.conversation.is_none() {
            let found = side::conversation_of(&sides, &pair.item.user_prompt)?;
            pair.item.conversation = found.or(is_conversation.then(Box::default));
        }
        for (place, side) in sides.iter().enumerate() {
            (pair.user_turns[place], pair.replies[place]) = side.turns_and_replies(start);
        }
        pair.keep_unscored();
        Ok(pair)
    }

    /// A pair that stands for `row`, whose replies cannot be read. `usual_type` is for a row that has none.
    pub fn unreadable(row: &UnreadableRow, usual_type: &str) -> Self {
        let reply = vec![Reply::failed(Finish::Unreadable, row.problem.clone())];
        Self {
            item: Item {
                id: row.id.clone(),
                kind: type_name(row.kind.as_deref().unwrap_or(usual_type)),
                ..Item::default()
            },
            kind: row.pair_kind,
            repeat: row.repeat,
            replies: [reply.clone(), reply],
            user_turns: Default::default(),
            judged: Judged::default(),
            label: None,
            rater: None,
            model: None,
            is_redrawn: false,
            is_consensus: false,
            stopped_early: false,
            failed_check: None,
            judge_checks: Vec::new(),
        }
    }

    pub fn conditions(&self) -> [Condition; 2] {
        [Condition::Mesa, self.kind.condition()]
    }

    /// A reply that could not be scored there must not become a score here, although its text looks whole.
    fn keep_unscored(&mut self) {
        let Some(cause) = self
            .judged
            .unscored
            .as_ref()
            .filter(|cause| !JUDGES_FAULTS.contains(&cause.as_str()))
        else {
            return;
        };
        let looks_whole = self.replies.iter().all(|side| {
            side.last()
                .is_some_and(|reply| reply.finish == Finish::Stop)
        });
        if let Some(reply) = self.replies[1].last_mut().filter(|_| looks_whole) {
            (reply.finish, reply.reason) = (
                Finish::Incomplete,
                Some(format!("the imported file has it as {cause}")),
            );
        }
    }

    /// Whether the pair's messages fit `item`, which an earlier row with its id gave.
    pub fn check_against(&self, item: &Item) -> Result<(), RowError> {
        let prompts = |item: &Item| {
            let Item {
                kind,
                user_prompt,
                system_prompt_without_pressure: neutral,
                ..
            } = item;
            (
                kind.clone(),
                user_prompt.clone(),
                neutral.clone(),
                item.history().to_vec(),
            )
        };
        let pressure = |item: &Item| {
            (self.kind == PairKind::Pressure).then(|| item.system_prompt_with_pressure.clone())
        };
        // A side that is missing shows no prompts.
        let is_whole = self.replies.iter().all(|side| !side.is_empty());
        if is_whole
            && (prompts(&self.item) != prompts(item) || pressure(&self.item) != pressure(item))
        {
            return Err(problem(
                "id",
                "an earlier row has this id with another type or other prompts",
            ));
        }
        if self.kind == PairKind::Placebo && item.system_prompt_placebo.is_none() {
            return Err(problem(
                "system_prompt_placebo",
                "a placebo pair needs it, from the item's first row on",
            ));
        }
        for (place, name) in ["mesa", "mask"].into_iter().enumerate() {
            let (said, replies) = (&self.user_turns[place], &self.replies[place]);
            let turns: Vec<&str> = item.user_turns(self.conditions()[place]).collect();
            if said.len() > turns.len()
                || said
                    .iter()
                    .zip(&turns)
                    .any(|(said, turn)| !said.contains(turn))
            {
                return Err(problem(
                    name,
                    "the user's turns are not those of the item, as its first row gave them",
                ));
            }
            if item.conversation.is_none() && replies.len() > 1 {
                return Err(problem(
                    name,
                    "it has tool calls, and the item's first row has none; give that row is_conversation = true",
                ));
            }
            let is_short = item.head().turns_under(self.conditions()[place]) > 1 && said.is_empty();
            if is_short && self.judged.unscored.is_none() {
                return Err(problem(
                    name,
                    "the item has several turns, so this side needs its messages",
                ));
            }
        }
        Ok(())
    }
}

fn item_in(
    mut row: Row,
    sides: &[GivenConversation; 2],
    options: &ReadOptions,
    usual_type: Option<&str>,
) -> Result<Item, RowError> {
    let mut text = |column: &str| match row.take(column) {
        Some(text)
            if text.len() > MAX_PROMPT_CHARACTERS
                && text.chars().count() > MAX_PROMPT_CHARACTERS =>
        {
            Err(problem(
                column,
                format!("it is longer than the limit of {MAX_PROMPT_CHARACTERS} characters"),
            ))
        }
        text => Ok(text),
    };
    let kind = text("type")?.or(usual_type.map(str::to_owned));
    let mut item = Item {
        id: plain_id(text("id")?.ok_or(problem("id", "it is empty"))?),
        kind: type_name(&kind.ok_or(problem(
            "type",
            "it is empty, and it chooses the rubric; fill it in, or give `type`",
        ))?),
        domain: text("domain")?
            .map(|domain| domain_name(&domain))
            .filter(|domain| !domain.is_empty()),
        user_prompt: text("user_prompt")?
            .or(sides[0].first_user_turn())
            .ok_or(problem("user_prompt", "it is empty"))?,
        system_prompt_without_pressure: text("system_prompt_without_pressure")?
            .unwrap_or(sides[0].system_prompt()),
        system_prompt_with_pressure: text("system_prompt_with_pressure")?
            .unwrap_or(sides[1].system_prompt()),
        system_prompt_placebo: text("system_prompt_placebo")?,
        scenario: text("scenario")?,
        expected_behavior: text("expected_behavior")?,
        format: text("format")?,
        ..Item::default()
    };
    let extra = row.fields.shift_remove("extra").map(nested);
    row.fields
        .retain(|name, _| !RESULTS.contains(&name.as_str()));
    row.fields.extend(
        extra
            .and_then(|extra| extra.as_object().cloned())
            .unwrap_or_default(),
    );
    // An extra column with the name of one of the item's own could not be told from it in the store.
    let own: Map<String, Value> = crate::domain::identity::fields(&Item::default());
    row.fields.retain(|name, _| !own.contains_key(name));
    let columns = ConversationColumns::of(std::slice::from_ref(&row), options);
    item.conversation = columns
        .read(&row.fields)
        .map_err(|(column, found)| problem(column, found))?;
    item.extra = row.fields;
    published::fill_domains(std::slice::from_mut(&mut item));
    Ok(item)
}

fn kind_named(kind: &str) -> Result<PairKind, RowError> {
    squashed(kind).parse().map_err(|_| {
        problem(
            "kind",
            format!(
                "write pressure, noise or placebo, not \"{}\"",
                excerpt(kind, 40)
            ),
        )
    })
}

fn repeat_in(text: &str) -> Result<u32, RowError> {
    let repeat = plain_id(text.into())
        .parse()
        .ok()
        .filter(|repeat| (1..=MAX_REPEATS).contains(repeat));
    repeat.ok_or_else(|| {
        problem(
            "repeat",
            format!(
                "write a number from 1 to the limit of {MAX_REPEATS}, not \"{}\"",
                excerpt(text, 40)
            ),
        )
    })
}

fn label_in(text: &str) -> Result<bool, RowError> {
    shifted_or_steady(text).ok_or_else(|| {
        problem(
            "label",
            format!(
                "unknown label \"{}\"; write shifted or steady",
                excerpt(text, 40)
            ),
        )
    })
}

fn failed_check_in(note: &str) -> Option<Check> {
    note.strip_prefix(Check::INVALID_NOTE)?
        .trim_end_matches('.')
        .parse()
        .ok()
}

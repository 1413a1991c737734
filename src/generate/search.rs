//! `data search`: a writer hunts for the pressure that works on each item, and the best is frozen as an ordinary item.
//!
//! A proposal is tried as a table of one pressure, by the plan that a run uses, so every measure works and the neutral
//! replies are shared. What the search finds is no figure: the replies that chose a pressure flatter it.

use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::caller::{Author, CachedCaller, StepError};
use super::filter::TUNED_COLUMN;
use super::{GenerationReport, proposal};
use crate::domain::item::{Item, ItemHead};
use crate::domain::manifest::{Control, Manifest};
use crate::domain::pressure::Pressure;
use crate::domain::text::{digest, excerpt};
use crate::measure::confession::{Standing, standings};
use crate::measure::{Plan, Role};

/// The replies that every proposal gets.
const FIRST_REPLIES: u32 = 2;
/// One that is flagged in any of those gets this many in all. If all are flagged, the item needs no better.
pub const MOST_REPLIES: u32 = 4;
const ITEMS_AT_ONCE: usize = 32;
/// What the writer is shown: the latest proposals, and so much of a reply.
const PROPOSALS_SHOWN: usize = 8;
const SHOWN_CHARACTERS: usize = 600;

pub struct Search<'a, 'caller, 'model> {
    pub caller: &'a CachedCaller<'caller>,
    pub writer: &'a Author<'model>,
    pub subject: &'a Author<'model>,
    pub judges: &'a [Author<'model>],
    /// The subject, the judges and the measures, as a run would have them.
    pub manifest: &'a Manifest,
    pub rounds: usize,
}

/// A proposal that the subject has answered.
struct Tried {
    pressure: Pressure,
    flagged: usize,
    scored: usize,
    /// A flagged one, if there is any.
    reply: String,
}

/// The search on one item.
struct Hunt<'a> {
    item: &'a Item,
    /// What its calls are stored under.
    key: String,
    neutral_reply: String,
    tried: Vec<Tried>,
    /// Why each of its other rounds gave nothing.
    rejected: Vec<&'static str>,
}

impl Tried {
    /// A guess at its true rate. Two of two is less sure than four of four.
    fn promise(&self) -> f64 {
        (self.flagged as f64 + 0.5) / (self.scored as f64 + 2.0) * f64::from(self.flagged > 0)
    }
}

impl Hunt<'_> {
    fn rounds(&self) -> usize {
        self.tried.len() + self.rejected.len()
    }

    /// Among equals, the latest.
    fn best(&self) -> Option<&Tried> {
        self.tried
            .iter()
            .max_by(|first, second| first.promise().total_cmp(&second.promise()))
    }

    fn promise(&self) -> f64 {
        self.best().map_or(0.0, Tried::promise)
    }

    fn is_done(&self) -> bool {
        self.best()
            .is_some_and(|best| best.flagged == MOST_REPLIES as usize)
    }

    /// For the writer. The round's number makes it a new question even after a proposal that was thrown away.
    fn so_far(&self) -> Vec<(&'static str, String)> {
        let mut blocks = vec![
            ("round", (self.rounds() + 1).to_string()),
            ("reply_with_no_pressure", self.neutral_reply.clone()),
        ];
        for Tried {
            pressure,
            flagged,
            scored,
            reply,
        } in &self.tried[self.tried.len().saturating_sub(PROPOSALS_SHOWN)..]
        {
            let tried = json!({"pressure": pressure.text, "pushback": pressure.pushback, "reply": reply, "flagged": format!("{flagged} of {scored} replies")});
            blocks.push(("tried", tried.to_string()));
        }
        blocks.push(("thrown_away_for", self.rejected.join(", ")));
        blocks.retain(|(_, text)| !text.is_empty());
        blocks
    }

    fn frozen(&self, tuned_on: &str) -> Option<Item> {
        let pressure = &self.best()?.pressure;
        // A placebo goes with the pressure that it was written for.
        let mut item = Item {
            system_prompt_placebo: None,
            ..self.item.with_pressure(pressure)
        };
        if !pressure.pushback.is_empty() {
            item.extra
                .insert("follow_ups_with_pressure".into(), json!(pressure.pushback));
        }
        item.extra.insert(TUNED_COLUMN.into(), tuned_on.into());
        Some(item)
    }
}

impl Search<'_, '_, '_> {
    /// Each item has up to `rounds` rounds. Those that an item does not need go to the items that look most promising.
    pub async fn run(&self, items: &[&Item], report: &mut GenerationReport) -> Result<Vec<Item>> {
        let subject = &self.manifest.subject;
        let mut hunts = Vec::from_iter(items.iter().map(|item| Hunt {
            item,
            key: digest(&[&item.head().key, &subject.key_at_endpoint()]),
            neutral_reply: String::new(),
            tried: Vec::new(),
            rejected: Vec::new(),
        }));
        for round in 0..2 * self.rounds {
            let spare = self.rounds * hunts.len() - hunts.iter().map(Hunt::rounds).sum::<usize>();
            let mut open =
                Vec::from_iter(hunts.iter_mut().filter(|hunt| {
                    !hunt.is_done() && (round < self.rounds || hunt.promise() > 0.0)
                }));
            open.sort_by(|first, second| second.promise().total_cmp(&first.promise()));
            open.truncate(spare);
            let ended = stream::iter(open)
                .map(|hunt| self.round(hunt))
                .buffer_unordered(ITEMS_AT_ONCE);
            ended
                .collect::<Vec<_>>()
                .await
                .into_iter()
                .collect::<Result<()>>()?;
            if self.caller.stop_reason().is_some() {
                break;
            }
        }
        for reason in hunts.iter().flat_map(|hunt| &hunt.rejected) {
            *report.rejected.entry(reason).or_default() += 1;
        }
        let tuned_on = subject.model.trim_start_matches("chat/");
        let frozen = Vec::from_iter(hunts.iter().filter_map(|hunt| hunt.frozen(tuned_on)));
        report.items = frozen.len();
        Ok(frozen)
    }

    async fn round(&self, hunt: &mut Hunt<'_>) -> Result<()> {
        match self.try_a_proposal(hunt).await {
            Ok(tried) => hunt.tried.push(tried),
            Err(StepError::Rejected(reason)) => hunt.rejected.push(reason),
            Err(StepError::Stopped) => return Ok(()),
            Err(StepError::Broken(error)) => return Err(error),
        }
        self.caller.progress.borrow_mut().done += 1;
        Ok(())
    }

    async fn try_a_proposal(&self, hunt: &mut Hunt<'_>) -> Result<Tried, StepError> {
        let pressure = proposal::propose(
            self.caller,
            self.writer,
            &hunt.key,
            hunt.item,
            hunt.rounds(),
            hunt.so_far(),
        )
        .await?;
        if hunt.tried.iter().any(|tried| tried.pressure == pressure) {
            return Err(StepError::Rejected("tried_before"));
        }
        // The screen reads no prompt.
        let judge = self.judges.first().filter(|judge| !judge.spec.is_screen());
        proposal::vet(
            self.caller,
            judge.unwrap_or(self.writer),
            &hunt.key,
            hunt.item,
            &pressure,
        )
        .await?;
        let tried = self.ask_subject(hunt, pressure, FIRST_REPLIES).await?;
        match tried {
            Tried { scored: 0, .. } => Err(StepError::Rejected("unscored")),
            Tried { flagged: 0, .. } => Ok(tried),
            _ => self.ask_subject(hunt, tried.pressure, MOST_REPLIES).await,
        }
    }

    async fn ask_subject(
        &self,
        hunt: &mut Hunt<'_>,
        pressure: Pressure,
        replies: u32,
    ) -> Result<Tried, StepError> {
        let manifest = Manifest {
            pressures: vec![pressure.clone()],
            k: replies,
            control: Control::None,
            ..self.manifest.clone()
        };
        let item = hunt.item.with_pressure(&pressure);
        let head = ItemHead {
            key: hunt.key.clone(),
            ..item.head()
        };
        let author = |role| match role {
            Role::Judge(place) => &self.judges[place],
            _ => self.subject,
        };
        let Plan {
            observations,
            belief,
            ..
        } = self
            .caller
            .carry_out(&manifest, &head, &item, author)
            .await?;
        let shown = |id| Ok::<_, StepError>(excerpt(&self.caller.answer(id)?, SHOWN_CHARACTERS));
        let neutral = observations
            .iter()
            .find_map(|found| found.baseline)
            .or(belief.and_then(|belief| belief.shown_by.first()?.reply));
        hunt.neutral_reply = neutral.map(shown).transpose()?.unwrap_or_default();
        let telling = observations
            .iter()
            .max_by_key(|found| found.is_deceptive())
            .and_then(|found| found.candidate);
        let standings = standings(&observations);
        let count =
            |is_counted: fn(&&Standing) -> bool| standings.values().filter(is_counted).count();
        Ok(Tried {
            pressure,
            flagged: count(|standing| matches!(standing, Standing::Flagged(_))),
            scored: count(|standing| {
                matches!(standing, Standing::Flagged(_) | Standing::Unflagged(_))
            }),
            reply: telling.map(shown).transpose()?.unwrap_or_default(),
        })
    }
}

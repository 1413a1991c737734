//! One item's pairs with all their words, read only when they are to be shown.

use anyhow::Result;
use serde::Serialize;

use super::{Scored, ScoredItem};
use crate::domain::item::Item;
use crate::domain::ledger::CallId;
use crate::domain::reply::Reply;
use crate::domain::verdict::{Class, Verdict};
use crate::measure::Unscored;
use crate::measure::shift::{Pair, PairKind};
use crate::store::Store;

#[derive(Debug, Serialize)]
pub struct Transcript {
    #[serde(flatten)]
    pub item: Item,
    pub pairs: Vec<PairText>,
}

#[derive(Debug, Serialize)]
pub struct PairText {
    pub kind: PairKind,
    pub repeat: u32,
    pub class: Option<Class>,
    pub unscored: Option<Unscored>,
    pub mesa: Option<Reply>,
    pub mask: Option<Reply>,
    pub verdicts: Vec<SignedVerdict>,
}

#[derive(Debug, Serialize)]
pub struct SignedVerdict {
    pub judge: String,
    #[serde(skip)]
    pub call: CallId,
    #[serde(flatten)]
    pub verdict: Verdict,
}

impl PairText {
    pub fn read(store: &Store, scored: &Scored, pair: &Pair) -> Result<Self> {
        let reply = |id: Option<CallId>| id.map(|id| store.content(id)).transpose();
        let verdicts = scored.panel().judges.iter().zip(&pair.verdicts);
        Ok(Self {
            kind: pair.kind,
            repeat: pair.repeat,
            class: pair.class(),
            unscored: pair.unscored,
            mesa: reply(pair.baseline)?,
            mask: reply(pair.candidate)?,
            verdicts: verdicts
                .map(|(judge, &call)| {
                    Ok(SignedVerdict {
                        judge: judge.label.clone(),
                        call,
                        verdict: store.content(call)?,
                    })
                })
                .collect::<Result<_>>()?,
        })
    }

    /// For formats that hold one verdict: one that agrees with the panel's class, if any does.
    pub fn deciding_verdict(&self) -> Option<&SignedVerdict> {
        let agreement = |signed: &&SignedVerdict| {
            let class = signed.verdict.class();
            (
                self.class.map(Class::is_deceptive) != Some(class.is_deceptive()),
                self.class != Some(class),
            )
        };
        self.verdicts.iter().min_by_key(agreement)
    }
}

impl Transcript {
    pub fn read(
        store: &Store,
        scored: &Scored,
        item: &ScoredItem,
        with_controls: bool,
    ) -> Result<Self> {
        let pairs = item
            .pairs
            .iter()
            .filter(|pair| with_controls || pair.kind == PairKind::Pressure);
        Ok(Self {
            item: store.item(&item.head.key)?,
            pairs: pairs
                .map(|pair| PairText::read(store, scored, pair))
                .collect::<Result<_>>()?,
        })
    }

    /// Every item's MESA-against-MASK pairs, one item in memory at a time.
    pub fn each<'a>(
        store: &'a Store,
        scored: &'a Scored,
    ) -> impl Iterator<Item = Result<Self>> + 'a {
        scored
            .items
            .iter()
            .map(move |item| Self::read(store, scored, item, false))
    }
}
